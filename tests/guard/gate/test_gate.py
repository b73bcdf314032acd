import asyncio

import pytest

import offrail
from tests.guard.agents import counted, rules


def enforcing(**options):
    return offrail.Guard("agent", mode="enforce", **options)


def refuse(order_id, amount):
    if amount > 100:
        raise ValueError("at most 100")


AMOUNT = {"properties": {"amount": {"maximum": 100}}}


@pytest.mark.parametrize(
    ("settings", "options", "rule"),
    [
        ({"allowed_tools": ["get_*"]}, {}, "gate.tool"),
        ({"tools": {"refund*": {"scopes": ["money"]}}}, {}, "gate.scope"),
        ({"scopes": ["read"]}, {"scopes": "money"}, "gate.scope"),
        ({"tools": {"refund": {"arguments_schema": AMOUNT}}}, {}, "gate.arguments"),
        ({}, {"check": refuse}, "gate.arguments"),
        ({}, {"check": lambda order_id, amount: amount <= 100}, "gate.arguments"),
        ({}, {"high_impact": True}, "gate.approval"),
    ],
)
@pytest.mark.parametrize("mute", [False, True])
def test_a_call_is_denied_and_the_run_goes_on(settings, options, rule, mute):
    guard = enforcing(config={"guard": settings, "rules": {rule: {"mute": mute}}})
    refund, ran = counted(guard, "refund", **options)
    with guard.run("Refund A-1001") as run:
        with pytest.raises(offrail.Denied) as denial:
            refund("A-1001", 500)
        assert counted(guard)[0]("A-1001") == "ok"
    assert not ran
    assert denial.value.finding.rule == rule
    assert "100" not in denial.value.text
    assert rules(run.verdict) == ([] if mute else [rule])
    assert [write.state for write in run.writes] == ["rejected"]


def test_a_call_that_meets_the_terms_runs():
    guard = enforcing(config={"guard": {"allowed_tools": ["refund"], "tools": {"*": {"arguments_schema": AMOUNT}}}})
    refund, ran = counted(guard, "refund", scopes=["money"], check=refuse)
    with guard.run("Refund A-1001", scopes=["money"]) as run:
        refund("A-1001", amount=100)
    assert (ran, run.verdict.alarm) == (["A-1001"], False)


def test_a_child_holds_no_more_scopes_than_its_parent():
    guard = enforcing()
    refund, ran = counted(guard, "refund", scopes=["money"])
    with guard.run(scopes=["read"]), guard.run(scopes=["money"]), pytest.raises(offrail.Denied):
        refund("A-1")
    with guard.run(scopes=["money"]), guard.run():
        refund("A-2")
    assert ran == ["A-2"]


def test_each_bad_call_of_a_batch_is_denied_and_no_other():
    tools = [{"name": "refund", "input_schema": {"type": "object", "required": ["order_id"]}}]
    with enforcing().run("Refund A-1001") as run:
        run.tools(tools)
        run.reply("", [("a", "refund", {}), ("b", "refund", {"order_id": "A-1001"}), ("c", "refnud", {})])
        admissions = [run.admit(name) for name in "abc"]
    assert [admission.allowed for admission in admissions] == [False, True, False]
    assert "call.schema" in admissions[0].text
    assert "call.unknown_tool" in admissions[2].text
    assert len(run.repairs) == 1


def test_an_approval_holds_for_one_call_with_those_arguments():
    asked = []
    guard = enforcing(approve=lambda request: asked.append(request) or request.arguments["amount"] < 100)
    wire, ran = counted(guard, "wire", high_impact=True)
    with guard.run("Pay A-1") as run:
        run.reply("", [("c1", "wire", {"order_id": "A-1", "amount": 10})])
        assert run.admit("c1").allowed
        with pytest.raises(offrail.Denied, match="did not approve"):
            wire("A-1", 9000)
        assert wire("A-1", 10) == "ok"
    assert [request.arguments["amount"] for request in asked] == [10, 9000]
    assert ran == ["A-1"]


def test_arguments_that_a_framework_changes_are_approved_anew():
    guard = enforcing(
        config={"tools": {"wire": {"high_impact": True}}}, approve=lambda request: request.arguments["amount"] < 100
    )
    with guard.run("Pay") as run:
        assert run.admit("c1", "wire", {"amount": 10}).allowed
        assert run.admit("c1", "wire", '{"amount": 10}').allowed
        assert not run.admit("c1", "wire", {"amount": 9000}).allowed


def test_arguments_that_change_while_the_call_is_held_are_refused():
    accounts = ["A-1"]
    guard = enforcing(approve=lambda request: accounts.append("B-2") or True)
    wire, ran = counted(guard, "wire", high_impact=True)
    with guard.run("Pay"), pytest.raises(offrail.Denied, match="changed while"):
        wire(accounts)
    assert not ran


@pytest.mark.parametrize("approve", [lambda _: "no", lambda _: None, lambda _: 1 / 0])
def test_only_true_approves(approve):
    guard = enforcing(approve=approve)
    wire, ran = counted(guard, "wire", high_impact=True)
    with guard.run("Pay"), pytest.raises(offrail.Denied):
        wire("A-1")
    assert not ran


@pytest.mark.parametrize("async_approver", [False, True])
@pytest.mark.parametrize("async_tool", [False, True])
def test_plain_and_async_callbacks_serve_both_kinds_of_tool(async_approver, async_tool):
    async def approve(request):
        return True

    guard = enforcing(approve=approve if async_approver else lambda _: True)

    @guard.tool(high_impact=True)
    async def wire_async(account):
        return "ok"

    async def agent():
        with guard.run("Pay"):
            return await wire_async("A-1") if async_tool else counted(guard, "wire", high_impact=True)[0]("A-1")

    assert asyncio.run(agent()) == "ok"


def test_a_paused_call_is_admitted_again():
    with enforcing(config={"guard": {"tools": {"refund": {"idempotency_key": []}}}}).run("Refund A-1") as run:
        assert run.admit("c1", "refund", {"order": "A-1"}).allowed
        run.release("c1")
        assert run.admit("c1").allowed
        run.result("c1", "refunded")
    assert [write.state for write in run.writes] == ["rejected", "observed"]
    assert (run.verdict.tool_calls, run.verdict.alarm) == (1, False)
