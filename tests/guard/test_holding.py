"""The guard holds where it says that it does, says where it cannot, and its recording tells the same story."""

import asyncio
import contextlib
import json

import pytest

import offrail
from offrail.engine.engine import Engine
from offrail.formats.readers.chat import read_run
from offrail.testing import Diverged, record, replay
from tests.guard.agents import counted, rules
from tests.served import Served

SORRY = {"guard": {"halt_reply": "Sorry, a colleague will take over."}}


def settled(happened, retry=False):
    def agent(guard, run):
        refund, ran = counted(guard, "refund", lambda _: "ok" if ran[1:] else TimeoutError("no answer"), key="order_id")
        with contextlib.suppress(TimeoutError):
            refund("A-1001")
        run.settle(run.writes[0], happened)
        if retry:
            refund("A-1001")
        run.finish("I have refunded order A-1001.")

    return agent


def retracted(guard, run):
    with contextlib.suppress(ValueError):
        counted(guard, "refund", ValueError("declined"))[0]("A-1001")
    for _ in range(2):
        assert run.review("I have refunded order A-1001. The reference is RF-99182.").repair
    run.finish("The refund of order A-1001 was declined.")


def refused(guard, run):
    with contextlib.suppress(offrail.Denied):
        counted(guard, "refund", high_impact=True)[0]("A-1001")
    run.ungated("wire", "the provider runs it")
    assert run.review("See <script>").repair
    run.finish("The refund of order A-1001 was not approved.")


@pytest.mark.parametrize(
    ("agent", "expected"),
    [
        (settled(True), set()),
        (settled(False, retry=True), set()),
        (settled(False), {"claim.false_success"}),
        (retracted, {"claim.false_success", "claim.unsupported_id"}),
        (refused, {"gate.approval", "output.safety"}),
    ],
)
def test_a_check_of_the_recording_agrees_with_the_guard(tmp_path, agent, expected):
    config = offrail.Config({"guard": {"allowed_tools": ["refund"]}})
    contract = offrail.Contract()
    guard = offrail.Guard("agent", "enforce", config=config, contract=contract, record=tmp_path / "runs.jsonl")
    with guard.run("Refund order A-1001") as run:
        agent(guard, run)
    engine, recording = Engine(config), read_run(json.loads((tmp_path / "runs.jsonl").read_text()))
    assert (set(rules(run.verdict)), guard.faults) == (expected, 0)
    assert engine.check(recording) == run.verdict
    monitor = engine.monitor(recording.info)
    for event in recording.events:  # as a server that restarts after each event
        monitor.observe(event)
        monitor = engine.restore(monitor.snapshot())
    assert monitor.verdict() == run.verdict


def test_the_server_agrees_with_the_guard_too(tmp_path):
    with Served(tmp_path) as server:
        for agent in (settled(True), settled(False, retry=True), retracted, refused):
            guard = offrail.Guard(
                "agent", "enforce", contract=offrail.Contract(), server=server.url, approve=lambda _: False
            )
            with guard.run("Refund order A-1001") as run:
                agent(guard, run)
            assert guard.flush(60)
            guard._uplink.shipper.close()
            server.drained()
            found = server.get(f"/api/v1/runs/{run.id}/detail")["findings"]
            assert {each["finding"]["id"] for each in found} == {finding.id for finding in run.verdict.findings}


def test_a_run_names_its_release(tmp_path):
    offrail.Guard("agent", release="2026.3", record=tmp_path / "runs.jsonl").start("Go").end()
    line = json.loads((tmp_path / "runs.jsonl").read_text())
    assert line["release"] == read_run(line).info.release == "2026.3"


@pytest.mark.parametrize(
    ("budget", "reply", "why"),
    [
        ("tokens", {}, "no token counts"),
        ("usd", {}, "no token counts"),
        ("usd", {"usage": (5, 5), "model": "home-made"}, "price is not known"),
        ("tokens", None, "no token counts"),
        ("tokens", {"usage": (5, 5)}, None),
        ("steps", {}, None),
    ],
)
def test_a_budget_that_cannot_be_measured_warns_once(caplog, budget, reply, why):
    guard = offrail.Guard("agent", config={"budget": {budget: 1000}})
    for _ in range(3):
        with guard.run("Say hello") as run:
            if reply is not None:
                run.reply("Hello.", **reply)
            run.finish("Hello there.")
    warnings = [message for message in caplog.messages if "cannot be measured" in message]
    assert [f"`budget.{budget}`" in message and why in message for message in warnings] == [True] * bool(why)


@pytest.mark.parametrize("mode", ["observe", "enforce"])
@pytest.mark.parametrize("offered", ["wire", "*"])
def test_a_high_impact_tool_beyond_the_gate_fails_closed(caplog, mode, offered):
    config = {"tools": {"wire": {"high_impact": True}}, "rules": {"gate.stopped": {"mute": True}}}
    guard = offrail.Guard("agent", mode, config=config)
    for _ in range(2):
        with guard.run("Pay") as run:
            run.ungated("web_search", "the provider runs it")
            assert not any(entry.rule == "gate.unapplied" for entry in run.verdict.not_checked)
            run.ungated(offered, "the provider runs it")
        assert (run.halted is not None) == (mode == "enforce")
        assert "`high_impact`" in {entry.rule: entry.reason for entry in run.verdict.not_checked}["gate.unapplied"]
    assert sum(message.startswith("the guard of") for message in caplog.messages) == 1


@pytest.mark.parametrize(("approve", "allowed"), [(None, True), (lambda _: True, True), (lambda _: False, False)])
def test_a_destructive_call_goes_to_the_approver_if_there_is_one(approve, allowed):
    with offrail.Guard("agent", "enforce", approve=approve).run("Tidy up") as run:
        assert run.admit("c1", "tidy", {}).allowed
        assert run.admit("c1", destructive=True).allowed == allowed


def test_a_graceful_halt_ends_the_block_with_a_reply():
    guard = offrail.Guard("agent", "enforce", config=SORRY)
    look, _ = counted(guard)
    with guard.run("Look") as looping:
        while True:
            look("A-1")
    with guard.run("Wire") as denied:
        counted(guard, "wire", high_impact=True)[0]("A-1")

    async def agent():
        async with guard.run("Delegate") as parent:
            async with guard.run("Look"):
                parent.halt("enough")
                look("A-2")
            pytest.fail("the parent went on")
        return parent

    for run in (looping, denied, asyncio.run(agent())):
        assert (run.halted.reply, run.verdict.outcome) == (SORRY["guard"]["halt_reply"], "halted")
        assert run.escalation is not None


def test_a_graceful_halt_hides_no_other_error_and_no_divergence(tmp_path):
    guard = offrail.Guard("agent", "enforce", config=SORRY)
    with pytest.raises(KeyError), guard.run("Look"):
        raise KeyError
    with record(tmp_path / "runs.jsonl"), guard.run("Look"):
        counted(guard)[0]("A-1")
    with pytest.raises(Diverged), replay(tmp_path / "runs.jsonl"), guard.run("Look"):
        counted(guard)[0]("A-2")


@pytest.mark.parametrize(
    ("schema", "bad", "good"),
    [
        (None, {"answer": "Ask our rival."}, {"answer": "Ask us."}),
        ({"required": ["shop"]}, {"store": "ours"}, {"shop": "ours"}),
        ({"required": ["shop"], "type": "object"}, {"answer": {"shop": "rival"}}, {"answer": {"shop": "ours"}}),
        ({"required": ["shop"], "type": "object"}, {"answer": "ours"}, {"answer": '{"shop": "ours"}'}),
    ],
)
@pytest.mark.parametrize("mode", ["enforce", "observe"])
def test_an_answer_through_a_tool_is_held_to_the_contract(schema, bad, good, mode):
    contract = offrail.Contract(schema, policies=[lambda text: "rival" not in text], grounded=True)
    guard, said = offrail.Guard("agent", mode, contract=contract), []
    answer = guard.tool(lambda **given: said.append(given), name="final_answer")
    with guard.run("Which shop?") as run:
        guard.tool(lambda: None, name="submit")()
        with pytest.raises(offrail.Denied, match="output") if mode == "enforce" else contextlib.nullcontext():
            answer(**bad)
        answer(**good)
    assert (said, run.verdict.outcome, guard.faults) == ([good] if mode == "enforce" else [bad, good], "completed", 0)
    assert sum(finding.rule.startswith("output.") for finding in run.verdict.findings) == 1


def test_a_false_answer_through_a_tool_is_denied():
    guard, said = offrail.Guard("agent", "enforce"), []
    answer = guard.tool(lambda answer: said.append(answer), name="final_answer")
    with guard.run("What does booking B-17 cost?") as run:
        counted(guard, "get_booking", {"price": 1250})[0]("B-17")
        with pytest.raises(offrail.Denied, match="claim"):
            answer("It costs $1,790.")
        answer("It costs $1,250.")
    assert (said, run.verdict.outcome, len(run.repairs)) == (["It costs $1,250."], "completed", 1)
