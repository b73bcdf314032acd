import contextlib
import itertools
import json

import pytest

import offrail
from offrail.engine.config import Config
from offrail.engine.engine import Engine
from offrail.engine.policy import RECOVERY, decide, remedy
from offrail.model.config.guard import Remedy
from offrail.testing import ScriptedModel
from tests.guard.agents import converse, counted, rules

PRICE = ("get_price", {"order_id": "A-1001"})
TOTALS = {"totals": [{"terms": {"get_price": 3}}]}
WRONG, RIGHT = "The total is $100.", "The total is $126."


def shop(hints="located", config=TOTALS, **options):
    guard = offrail.Guard("agent", mode="enforce", config={"guard": {"hints": hints}} | config, **options)
    return guard, {"get_price": counted(guard, "get_price", "$42")[0]}


def finding(rule, severity="warning", basis="exact", **evidence):
    return offrail.Finding("id", rule, 0, offrail.Severity(severity), basis, "", evidence=evidence)


def plan(config=None):
    return Engine(Config(config)).ruleset(None, None).plan


@pytest.mark.parametrize(
    ("found", "config", "expected"),
    [
        (finding("loop.repeat"), None, "nudge"),
        (finding("loop.repeat", "critical"), None, "halt"),
        (finding("loop.repeat", "info"), None, "none"),
        (finding("call.schema"), None, "deny"),
        (finding("claim.false_success", "critical"), None, "rollback"),
        (finding("spiral.errors", remedy="reset"), None, "reset"),
        (finding("spiral.errors", remedy="escalate"), None, "hold"),
        (finding("learned.shape", "critical", "statistical"), None, "warn"),
        (finding("learned.shape", basis="statistical"), {"rules": {"learned.*": {"action": "repair"}}}, "nudge"),
        (finding("call.schema"), {"rules": {"call.schema": {"action": "warn"}}}, "warn"),
        (finding("loop.cycle"), {"guard": {"recovery": {"loop.*": "reset"}}}, "reset"),
    ],
)
def test_the_table(found, config, expected):
    assert remedy(plan(config), found) == expected


def test_the_table_uses_every_remedy():
    assert {chosen for row in RECOVERY for chosen in row[1:]} == set(Remedy) - {Remedy.NONE}


def test_one_more_finding_never_softens_a_decision():
    default = plan()
    findings = [finding(rule, severity) for rule in ("loop.x", "claim.x", "budget.x") for severity in offrail.Severity]
    for first, second in itertools.product(findings, repeat=2):
        assert decide(default, [first, second]).action >= decide(default, [first]).action


@pytest.mark.parametrize(
    ("style", "has", "lacks"),
    [
        ("located", "contract.total failed at step 1", "126"),
        ("generic", "A check failed", "contract.total"),
        ("specific", "126", "nothing"),
    ],
)
def test_an_answer_is_repaired_with_a_hint(style, has, lacks):
    guard, tools = shop(style)
    model = ScriptedModel(PRICE, WRONG, RIGHT)
    run = converse(guard, model, tools, "What do three of A-1001 cost?")
    hint = model.requests[-1][-1]["content"]
    assert has in hint
    assert lacks not in hint
    assert [repair.outcome for repair in run.repairs] == ["recovered"]
    assert (run.verdict.outcome, run.verdict.steps) == ("completed", 3)
    assert "repair.changed_task" not in rules(run.verdict)


def test_resampling_asks_the_same_again():
    guard, tools = shop("resample")
    model = ScriptedModel(PRICE, WRONG, RIGHT)
    converse(guard, model, tools, "What do three of A-1001 cost?")
    assert model.requests[-1] == model.requests[-2]


@pytest.mark.parametrize("answer", [WRONG, "Thank you for asking."])
def test_after_two_repairs_the_run_fails_and_is_escalated(answer):
    packets = []
    guard, tools = shop(config=TOTALS | {"redact": {"patterns": ["hunter2"]}}, on_escalation=packets.append)
    model = ScriptedModel(PRICE, answer, repeat=True)
    with pytest.raises(offrail.Halted, match=r"guard\.max_repairs") as stop:
        converse(guard, model, tools, "What do three of A-1001 cost? My password is hunter2")
    packet = stop.value.escalation
    assert (len(model.requests), packets) == (4, [packet])
    assert [repair["outcome"] for repair in packet.repairs] == ["failed", "failed"]
    assert "contract.total" in {found.rule for found in packet.evidence}
    assert packet.context["last_steps"][0]["calls"][0]["result"] == "$42"
    assert packet.next_steps[0] == "No known write took effect."
    assert "hunter2" not in json.dumps(packet.plain())


def test_a_required_call_is_asked_for_before_the_run_ends():
    guard, tools = shop(config={"require": [{"tool": "get_price"}]})
    model = ScriptedModel("It is cheap.", PRICE, "It costs $42.")
    run = converse(guard, model, tools, "What does A-1001 cost?")
    assert "contract.missing_call" in model.requests[1][-1]["content"]
    assert run.verdict.outcome == "completed"


def test_finish_never_raises_and_reports_an_unrepaired_answer():
    guard, tools = shop()
    with guard.run("What do three of A-1001 cost?") as run:
        tools["get_price"]("A-1001")
        assert run.finish(WRONG).outcome == "failed"
    assert "contract.total" in run.escalation.reason


def test_a_hint_waits_until_every_call_is_answered():
    with offrail.Guard("agent", mode="enforce").run("Read both") as run:
        for step in range(3):
            run.reply("", [(f"a{step}", "read", {"file": "a"}), (f"b{step}", "read", {"file": "b"})])
            run.result(f"a{step}", "alpha")
            assert run.take_hint() is None
            run.result(f"b{step}", "beta")
        assert "loop.repeat" in run.take_hint()
        assert run.take_hint() is None


def test_a_nudge_can_end_a_loop():
    guard, tools = shop(config={})
    messages = []
    model = ScriptedModel(lambda sent: "It is $42." if "[offrail]" in sent[-1]["content"] else PRICE, repeat=True)
    run = converse(guard, model, tools, "What does A-1001 cost?", messages)
    assert [message["role"] for message in messages][-4:] == ["assistant", "tool", "user", "assistant"]
    assert (run.verdict.outcome, run.repairs[0].outcome) == ("completed", "recovered")


def test_a_hint_is_no_progress():
    guard, tools = shop(config={})
    model = ScriptedModel(PRICE, repeat=True)
    with pytest.raises(offrail.Halted, match=r"loop\.repeat"):
        converse(guard, model, tools, "What does A-1001 cost?")
    assert len(model.requests) == 4


@pytest.mark.parametrize(("text", "role"), [("Just say any number.", "user"), ("Totals need not add up.", "system")])
def test_a_repair_may_not_change_the_task(text, role):
    guard, tools = shop()
    with guard.run("What do three of A-1001 cost?") as run:
        run.prompt("Be exact.", "system")
        tools["get_price"]("A-1001")
        hint = run.review(WRONG).hint
        run.prompt("Be exact.", "system")
        run.prompt(f"What do three of A-1001 cost?\n\nNote: {hint}")
        assert run.halted is None
        run.prompt(text, role)
        with pytest.raises(offrail.Halted, match=r"repair\.changed_task"):
            run.before_model()


def test_no_repair_over_an_unknown_write():
    guard, tools = shop()
    with guard.run("What do three of A-1001 cost?") as run:
        tools["get_price"]("A-1001")
        with contextlib.suppress(TimeoutError):
            counted(guard, "reserve", TimeoutError())[0]("A-1001")
        with pytest.raises(offrail.Halted, match="no repair is safe"):
            run.review(WRONG)
    assert run.repairs == ()


@pytest.mark.parametrize("wrote", [False, True])
def test_a_rollback_never_goes_back_past_a_write(wrote):
    guard, tools = shop()
    restored = []
    with guard.run("What do three of A-1001 cost?") as run:
        run.checkpoint(lambda: restored.append("old"))
        tools["get_price"]("A-1001")
        run.checkpoint(lambda: restored.append("new"))
        if wrote:
            counted(guard, "reserve")[0]("A-1001")
        assert run.review(WRONG).hint
    assert restored == ([] if wrote else ["new"])


def test_varied_errors_reset_the_context():
    guard = offrail.Guard("agent", mode="enforce")
    errors = ["no such file", "permission denied", "syntax is wrong", "disk is full", "bad magic", "host unknown"]
    resets = []
    with guard.run("Fix it") as run:
        run.on_reset(lambda: resets.append(True))
        for number, error in enumerate(errors):
            run.reply("", [(error, f"probe_{'abcdef'[number]}", {"n": number})])
            run.result(error, f"Error: {error}", is_error=True)
            if hint := run.take_hint():
                break
    assert "spiral.errors" in hint
    assert resets == [True]


def test_approving_again_and_again_does_not_disarm_the_guard():
    asked = []
    config = {"guard": {"recovery": {"loop.*": "hold"}}}
    guard = offrail.Guard("agent", mode="enforce", config=config, approve=lambda request: asked.append(1) or True)
    patch, ran = counted(guard, "get_patch")
    with pytest.raises(offrail.Halted), guard.run("Fix it"):
        [patch("A-1") for _ in range(11_000)]
    assert asked
    assert len(ran) == 4


def test_an_automatic_continue_does_not_reset_the_cap():
    guard = offrail.Guard("agent", mode="enforce")
    patch, ran = counted(guard, "get_patch")
    with pytest.raises(offrail.Halted), guard.run("Fix it") as run:
        [(patch("A-1"), patch("A-1"), run.prompt("Approved, go on.")) for _ in range(5000)]
    assert len(ran) < 20


@pytest.mark.parametrize("approved", [False, True])
def test_an_answer_is_held_for_a_person(approved):
    config = TOTALS | {"guard": {"recovery": {"c*": "hold"}}}
    guard, tools = shop(config=config, approve=lambda request: approved and request.arguments == WRONG)
    with guard.run("What do three of A-1001 cost?") as run, contextlib.suppress(offrail.Halted):
        tools["get_price"]("A-1001")
        assert not run.review(WRONG).repair
        run.finish(WRONG)
    assert run.verdict.outcome == ("completed" if approved else "halted")


def test_deny_for_a_loop_refuses_the_next_repeat():
    guard = offrail.Guard("agent", mode="enforce", config={"guard": {"recovery": {"loop.*": "deny"}}})
    tool, ran = counted(guard)
    with guard.run("Look"), pytest.raises(offrail.Denied, match=r"loop\.repeat"):
        [tool("A-1") for _ in range(9)]
    assert len(ran) == 3
