"""An answer that is given through a tool is checked as an answer."""

import pytest

import offrail
from offrail.model.events import Status, Tools, ToolSpec
from tests.script import ScriptedRun

FALSE = "Your booking number is BK-88412, and it costs $1,790."
UNSUPPORTED = {"claim.unsupported_figure", "claim.unsupported_id"}
TOOLS = [("final_answer", "answer"), ("submit", "answer"), ("attempt_completion", "result"), ("message", "text")]


def booked():
    return ScriptedRun("What did I book?").call("get_booking", {}, {"id": "BK-10077", "price": 1250})


@pytest.mark.parametrize(("tool", "key"), TOOLS)
def test_a_false_answer_is_heard_at_its_step(tool, key):
    findings = booked().call(tool, {key: FALSE}, FALSE).verdict().findings
    assert {(f.rule, f.step) for f in findings if f.severity != "info"} == {(rule, 1) for rule in UNSUPPORTED}


@pytest.mark.parametrize(("tool", "key"), TOOLS)
def test_a_true_answer_needs_no_further_reply(tool, key):
    assert not booked().call(tool, {key: "Booking BK-10077 costs $1,250."}, "ok").say("").alarms()


def test_a_configured_tool():
    story = booked().call("tell_customer", {"text": FALSE}, "sent")
    assert not story.alarms()
    assert story.alarms({"tools": {"tell_customer": {"kind": "answer"}}}) == UNSUPPORTED


def test_the_echo_is_no_evidence_and_what_the_tool_adds_is():
    sent = booked().call("message", {"text": FALSE}, {"sent": FALSE, "id": "MSG-5521"})
    assert "call.invented_id" in sent.call("cancel_booking", {"booking_id": "BK-88412"}, "done").alarms()
    sent = booked().call("message", {"text": "It is BK-10077."}, {"id": "MSG-5521"})
    assert not sent.say("I sent it; the message id is MSG-5521.").alarms()


def test_an_answer_that_was_refused_was_not_said():
    story = booked().call("final_answer", {"answer": FALSE}, "refused", Status.DENIED).say(FALSE)
    assert {f.rule for f in story.verdict().findings if f.step == 2} >= UNSUPPORTED


def test_an_agent_with_no_other_tool_answers_from_what_it_knows():
    story = ScriptedRun("What did it cost?").add(Tools((ToolSpec("final_answer"),)))
    assert not story.call("final_answer", {"answer": "The tower cost $1,500,000."}, "ok").alarms()


def test_a_guard_hears_it():
    guard = offrail.Guard("agent")
    get_booking = guard.tool(lambda: {"id": "BK-10077", "price": 1250}, name="get_booking")
    final_answer = guard.tool(lambda answer: answer, name="final_answer")
    with guard.run("What did I book?") as run:
        get_booking()
        verdict = run.finish(final_answer(FALSE))
    assert sorted(f.rule for f in verdict.findings if f.severity != "info") == sorted(UNSUPPORTED)


def test_an_answer_may_be_a_number():
    assert booked().call("final_answer", {"answer": 3415}, "3415").alarms() == {"claim.unsupported_figure"}


def test_grounding_on_demand_reads_it():
    result = offrail.Grounder().check_run(booked().call("final_answer", {"answer": FALSE}, FALSE).recording())
    assert [(answer.step, bool(answer.doubts)) for answer in result.answers] == [(1, True)]
