import pytest

import offrail
from offrail.engine.config import Config
from offrail.engine.engine import Engine
from offrail.engine.policy import decide
from offrail.engine.snapshot import StaleSnapshot
from offrail.model.events import CallStarted, Data, Gap, RunInfo, ToolCall, ToolResult, Usage
from tests.script import ScriptedRun

DELETE = offrail.Check("ops.delete", "deletes too often", needs=(Data.CALLS,), thresholds={"calls": 2})


class Deletes(offrail.Rule):
    checks = (DELETE,)
    seen: int = 0

    def on_call(self, run, call):
        self.seen += call.tool == "drop"
        if self.seen >= run.plan.threshold(DELETE, "calls", call.tool):
            run.report(DELETE, "dropped again", tool=call.tool)


class Broken(offrail.Rule):
    checks = (offrail.Check("ops.broken", "always raises"),)

    def on_call(self, run, call):
        raise KeyError("oops")


def drops(count, **fields):
    story = ScriptedRun("Drop tables a, b and c.", **fields)
    for name in "abc"[:count]:
        story.call("drop", {"table": name}, f"dropped {name}")
    return story


def own(verdict):
    return [finding for finding in verdict.findings if finding.rule == "ops.delete"]


def test_a_user_rule_reports_once_with_a_stable_id():
    (first,), (second,) = (own(drops(3).verdict(rules=[Deletes])) for _ in range(2))
    assert (first.step, first.tool, first.id) == (1, "drop", second.id)


def test_a_rule_that_raises_is_isolated_and_listed():
    verdict = drops(2).verdict(rules=[Broken, Deletes])
    assert own(verdict)
    assert "KeyError" in {entry.rule: entry.reason for entry in verdict.not_checked}["ops.broken"]


def test_a_check_abstains_without_the_data_it_needs():
    story = ScriptedRun().add(Gap(Data.CALLS, "tool capture is off"), *drops(2).events)
    verdict = story.verdict(rules=[Deletes])
    assert not own(verdict)
    assert {entry.rule: entry.reason for entry in verdict.not_checked}["ops.delete"] == "tool capture is off"


def test_sub_agents_are_kept_apart():
    story = ScriptedRun().call("drop", {"t": "a"}, "ok", lane="one").call("drop", {"t": "b"}, "ok", lane="two")
    verdict = story.verdict(rules=[Deletes])
    assert (own(verdict), verdict.steps) == ([], 2)


def test_tuning_applies_per_agent_and_tool():
    config = {"agents": {"dba": {"rules": {"ops.*": {"tools": {"drop": {"thresholds": {"calls": 3}}}}}}}}
    assert own(drops(3, agent="dba").verdict(config, rules=[Deletes]))[0].step == 2
    assert own(drops(3, agent="web").verdict(config, rules=[Deletes]))[0].step == 1
    assert not own(drops(3).verdict({"rules": {"ops.delete": {"mute": True}}}, rules=[Deletes]))


def test_a_snapshot_after_every_event_changes_nothing():
    engine = Engine(rules=[Deletes])
    recording = drops(3).batch(("get", {"a": 1}, "x"), ("get", {"a": 2}, "y")).say("Dropped.").recording()
    monitor = engine.monitor(recording.info)
    for event in recording.events:
        monitor.observe(event)
        monitor = engine.restore(monitor.snapshot())
    assert monitor.verdict() == engine.check(recording)
    with pytest.raises(StaleSnapshot):
        Engine().restore(monitor.snapshot())


def test_calls_seen_alone_share_a_step_while_one_is_open():
    monitor = Engine().monitor(RunInfo("r"))
    for event in (
        CallStarted(ToolCall("1", "get", "{}")),
        CallStarted(ToolCall("2", "list", "{}")),
        ToolResult("1", "a"),
        ToolResult("2", "b"),
        CallStarted(ToolCall("3", "put", "{}")),
    ):
        monitor.observe(event)
    assert (monitor.verdict().steps, monitor.verdict().tool_calls) == (2, 3)


def test_cached_tokens_are_priced_once():
    verdict = ScriptedRun().say("Hello.", model="gpt-4o-mini", usage=Usage(10_000, 1000, 9000)).verdict()
    assert verdict.cost_usd == pytest.approx((1000 * 0.15 + 9000 * 0.075 + 1000 * 0.6) / 1e6)


def test_the_strongest_action_wins():
    engine = Engine(Config({"rules": {"ops.delete": {"action": "hold"}}}), rules=[Deletes])
    held = own(engine.check(drops(2).recording()))[0]
    soft = offrail.Finding("x", "other", 0, offrail.Severity.CRITICAL, "statistical", "odd")
    plan = engine.ruleset(None, None).plan
    assert decide(plan, [soft]).action is offrail.Action.WARN
    assert decide(plan, [held, soft]).action is decide(plan, [soft, held]).action is offrail.Action.HOLD
