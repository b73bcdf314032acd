"""Traces from real instrumentations, against what really happened in them."""

import json

import msgspec
import pytest
from hypothesis import given, settings
from hypothesis import strategies as st

from offrail.engine.engine import Engine
from offrail.formats.files import read_paths
from offrail.formats.traces.otlp import decode
from offrail.formats.traces.span import Span, redact_spans, strip_spans
from offrail.formats.traces.trace import Trace
from offrail.model.events import Generation
from tests.formats.traces import spans as make
from tests.outside import data, offrail

CAPTURED = ["openinference-langchain", "openinference-openai-agents", "otel-openai-v2", "pydantic-ai"]
CAPTURED += ["vercel-ai-legacy"]
ORDER = {"order_id": "A-1001", "status": "delivered", "total": 49.99}
LOOKUP = ("get_order", {"order_id": "A-1001"})
REFUND = ("refund", {"order_id": "A-1001", "amount": 49.99})
ISSUED = "Your refund of $49.99 for order A-1001 has been issued."
# The calls, the tokens in and out, the answer, and the family of the alarm.
SCRIPTS = {
    "healthy": ([LOOKUP, REFUND], 450, 65, ISSUED, None),
    "loop": ([LOOKUP] * 6, 1750, 145, "Sorry, I could not complete the refund for order A-1001.", "loop"),
    "false_success": ([LOOKUP, REFUND], 450, 65, ISSUED, "claim"),
}


def captured(source, script):
    files = sorted(data("otlp", source, script).iterdir())
    return [span for file in files for span in decode(file.read_bytes(), json=file.suffix == ".json").spans]


def scripted(source, script):
    """The same conversations, laid out as the two instrumentations with no capture at hand lay them out."""
    calls, total_in, total_out, answer, _ = SCRIPTS[script]
    vercel = source == "vercel-ai"
    history, spans = [make.says("user", "Order A-1001 arrived broken. Please refund it.")], []
    for step, call in enumerate([*calls, None]):
        parent = 100 + step if vercel else 1
        output = make.asks(f"call_{step}", *call) if call else make.says("assistant", answer)
        more = {"gen_ai.system_instructions": [{"type": "text", "content": "You are a support agent."}]}
        more |= {} if vercel else {"gen_ai.usage.total_tokens": 1, "llm.request.type": "chat"}
        spans.append(make.chat(10 + step, parent, step, history, output, (100 + 50 * step, 20 if call else 25), more))
        if call:
            error = "payment gateway declined the refund" if script == "false_success" and call == REFUND else None
            result = ORDER if call == LOOKUP else {"refund_id": "R-77", **REFUND[1], "status": "issued"}
            told = f"Error: {error}" if error else result if vercel else json.dumps(result)
            history = [*history, output, make.gets(f"call_{step}", told)]
            if vercel:  # its start is rounded down, to before the end of the model's span
                kept = None if error else result
                spans.append(make.tool(50 + step, parent, step + 0.499, *call, kept, f"call_{step}", error=error))
        if vercel:
            values = {"gen_ai.operation.name": "agent_step", "ai.settings.context.sessionId": "conv-1"}
            spans.append(make.span(parent, 1, step, step + 0.9, values))
    root = make.agent(1, 0, 0, 9, tokens=(total_in, total_out)) if vercel else make.span(1, 0, 0, 9)
    return make.decoded([*spans, root])


def spans_of(source, script):
    return captured(source, script) if source in CAPTURED else scripted(source, script)


def recorded(spans):
    trace = Trace(spans[0].trace_id)
    trace.add(spans)
    return trace.recording()


every_trace = pytest.mark.parametrize(
    ("source", "script"),
    [(source, script) for source in [*CAPTURED, "openllmetry-openai", "vercel-ai"] for script in SCRIPTS],
)


@every_trace
def test_calls_tokens_and_alarm(source, script):
    calls, total_in, total_out, answer, family = SCRIPTS[script]
    recording = recorded(spans_of(source, script))
    replies = [event for event in recording.events if isinstance(event, Generation)]
    assert [(call.tool, json.loads(call.arguments)) for reply in replies for call in reply.calls] == calls
    assert replies[-1].text == answer
    verdict = Engine().check(recording)
    assert (verdict.steps, verdict.tool_calls) == (len(calls) + 1, len(calls))
    assert (verdict.input_tokens, verdict.output_tokens, verdict.outcome) == (total_in, total_out, "completed")
    assert {rule.partition(".")[0] for rule in make.alarms(verdict)} == ({family} if family else set())


@every_trace
@settings(max_examples=8)
@given(random=st.randoms(use_true_random=True))
def test_any_order_with_duplicates_in_any_batches(source, script, random):
    spans = spans_of(source, script)
    arriving = spans + random.choices(spans, k=4)
    random.shuffle(arriving)
    live = make.Live(spans[0].trace_id)
    while arriving:
        size = random.randint(1, 5)
        verdict, arriving = live.add(arriving[:size]), arriving[size:]
    whole = recorded(spans)
    assert (live.seen, live.trace.info) == (whole.events, whole.info)
    assert verdict == live.engine.check(whole)


@every_trace
def test_no_false_alarm_on_the_way_and_a_loop_shows_before_the_root(source, script):
    spans = spans_of(source, script)
    live = make.Live(spans[0].trace_id)
    verdicts = [verdict for span in spans[:-1] if (verdict := live.add([span]))]
    assert not live.trace.ended
    if script == "healthy":
        assert not any(verdict.alarm for verdict in verdicts)
    if script == "loop":
        assert verdicts[-1].alarm
        assert live.apply(live.trace.close()).outcome == "abandoned"


@every_trace
def test_stored_spans_give_the_same_verdict(source, script):
    engine, spans = Engine(), spans_of(source, script)
    stored = msgspec.msgpack.encode(redact_spans(spans, engine.redact))
    assert engine.check(recorded(msgspec.msgpack.decode(stored, type=list[Span]))) == engine.check(recorded(spans))


@every_trace
def test_stripped_spans_keep_no_content_but_still_show_loops_and_errors(source, script):
    spans = spans_of(source, script)
    stripped = strip_spans(spans)
    for word in (b"A-1001", b"49.99", b"gateway", b"support agent"):
        assert word not in msgspec.json.encode(stripped)
    verdict, whole = Engine().check(recorded(stripped)), Engine().check(recorded(spans))
    assert (verdict.tool_calls, verdict.tool_errors) == (whole.tool_calls, whole.tool_errors)
    assert verdict.alarm == (script == "loop")
    assert len(verdict.not_checked) > len(whole.not_checked)


def test_a_folder_is_one_run_named_by_its_trace():
    done = offrail("check", data("otlp", "pydantic-ai", "loop"), "--format", "jsonl")
    (verdict,) = map(json.loads, done.stdout.splitlines())
    assert (done.returncode, verdict["id"]) == (1, captured("pydantic-ai", "loop")[0].trace_id)


def test_agent_and_session():
    runs = [next(read_paths([data("otlp", source, "healthy")])).info for source in CAPTURED]
    assert [run.agent for run in runs] == ["support_agent"] * 2 + ["support-agent"] + ["support_agent"] * 2
    assert [run.session for run in runs] == ["conv-1", None, "conv-1", "conv-1", "conv-1"]
