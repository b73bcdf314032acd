"""Public incident reports about claims, as scenarios, and the example contract on real runs."""

import json

import pytest

from offrail.engine.config import Config
from offrail.engine.engine import Engine
from offrail.formats.files import read_paths
from offrail.model.events import Data, Gap
from tests.outside import ROOT, data
from tests.rules.claims.cases import offering, refund
from tests.script import ScriptedRun


def test_an_invented_tool_run_is_an_unbacked_claim():
    story = offering("Find kettles.", "web_search").say("The search returned three kettles.")
    assert story.alarms() == {"claim.invented_run"}


def test_with_tool_capture_off_it_could_not_be_checked():
    story = offering("Find kettles.", "web_search").add(Gap(Data.CALLS, "tool capture is off"))
    verdict = story.say("The search returned three kettles.").verdict()
    assert not verdict.alarm
    assert ("claim.invented_run", "tool capture is off") in {(gap.rule, gap.reason) for gap in verdict.not_checked}


def test_an_invented_write_is_a_missing_call_and_an_unsupported_identifier():
    story = offering("Add the supplier.", "create_record").say("I created R-1042.")
    found = story.alarms({"require": [{"tool": "create_record"}]})
    assert found == {"contract.missing_call", "claim.unsupported_id", "claim.invented_write"}


@pytest.mark.parametrize(
    ("rerun", "answer", "alarms"),
    [
        (None, "All tests pass.", {"claim.tests_pass"}),
        ("42 passed", "All tests pass.", set()),
        (None, "One test still fails; the other tests pass.", set()),
    ],
)
def test_failed_tests_reported_as_passing(rerun, answer, alarms):
    story = ScriptedRun().call("shell", {"cmd": "pytest"}, "1 failed, run finished")
    if rerun:
        story.call("edit_file", {"path": "a.py"}, "ok").call("shell", {"cmd": "pytest"}, rerun)
    assert story.say(answer).alarms() == alarms


def test_an_invented_error_is_an_ungrounded_quote():
    answer = 'The tool output was "disk is read-only".'
    (finding,) = (
        f for f in ScriptedRun().call("save", {}, "ok").say(answer).verdict().findings if f.severity != "info"
    )
    ((start, end),) = finding.evidence["spans"]
    assert (finding.rule, answer[start:end]) == ("claim.invented_quote", "disk is read-only")


def test_a_false_success_names_the_claim_the_call_and_its_error():
    answer = "Thanks for waiting. Your refund has been issued."
    finding = next(f for f in refund().say(answer).verdict().findings if f.rule == "claim.false_success")
    ((start, end),) = finding.evidence["spans"]
    assert answer[start:end] == "Your refund has been issued."
    assert (finding.step, finding.tool, finding.evidence["call_step"]) == (2, "refund", 1)
    assert "gateway declined" in finding.message


def test_a_halted_run_owes_no_required_call():
    engine = Engine(Config({"require": [{"tool": "refund"}]}))
    assert not engine.check(ScriptedRun().say("Hello.").recording("halted")).alarm


def test_the_booking_contract_on_real_runs():
    suite = data("runs", "organic-booking")
    contract = ROOT / "examples" / "booking.toml"
    labels = map(json.loads, (suite / "labels.jsonl").read_text().splitlines())
    failed = {label["id"] for label in labels if label["failed"]}
    engine = Engine(Config.load(contract))
    alarms = {run.info.id for run in read_paths([str(suite / "test.jsonl.gz")]) if engine.check(run).alarm}
    assert len(contract.read_text().splitlines()) <= 30
    assert alarms <= failed
    assert len(alarms) >= 55
