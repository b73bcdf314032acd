"""The assembler, on what goes wrong with traces in the field."""

import base64
import gzip
import json

import msgspec
import pytest
from google.protobuf.json_format import ParseDict
from hypothesis import given
from hypothesis import strategies as st
from opentelemetry.proto.collector.trace.v1.trace_service_pb2 import ExportTraceServiceRequest

from offrail.formats.parsing.limits import TooLarge, inflate
from offrail.formats.traces import trace as trace_module
from offrail.formats.traces.otlp import decode
from offrail.formats.traces.span import Span
from offrail.formats.traces.trace import Trace
from offrail.model.errors import InputError
from offrail.model.events import Generation, Handoff, Prompt, ToolResult, Usage, Wait
from tests.formats.traces.spans import (
    TRACE,
    Live,
    agent,
    alarms,
    asks,
    assembled,
    chat,
    decoded,
    gets,
    request,
    says,
    span,
    tool,
    verdict,
)

USER = says("user", "Please refund order A-1.")
REQUIRED = {"require": [{"tool": "refund"}]}


def of_kind(recording, kind):
    return [event for event in recording.events if isinstance(event, kind)]


def in_base64(source):
    ids = ("traceId", "spanId", "parentSpanId")
    return source | {key: base64.b64encode(bytes.fromhex(source[key])).decode() for key in ids}


def test_one_span_has_one_id_however_it_is_spelt():
    source = chat(0xABC, 0xDEF, 0, [USER], says("assistant", "Hello."), (5, 2))
    upper = source | {key: source[key].upper() for key in ("traceId", "spanId", "parentSpanId")}
    binary = ParseDict(request([in_base64(source)]), ExportTraceServiceRequest()).SerializeToString()
    assert decoded([upper]) == decoded([in_base64(source)]) == decode(binary, json=False).spans
    assert (decoded([upper])[0].trace_id, decoded([upper])[0].instance) == (TRACE, "pod-1")


def test_gzip_is_inflated_up_to_a_limit():
    assert inflate(gzip.compress(b"x" * 100), 100) == b"x" * 100
    with pytest.raises(TooLarge):
        inflate(gzip.compress(b"x" * 101), 100)
    with pytest.raises(InputError, match="gzip"):
        inflate(gzip.compress(b"x" * 100)[:-9], 100)


def test_a_bad_span_is_rejected_alone():
    spans = [chat(1, 0, 0), chat(2, 0, 1) | {"traceId": ""}, chat(3, 0, 2) | {"spanId": "?"}, 7]
    batch = decode(json.dumps(request(spans)).encode(), json=True)
    assert (len(batch.spans), batch.rejected) == (1, 3)
    assert "trace id" in batch.cause


@pytest.mark.parametrize(("body", "is_json"), [(b"\n\xff", False), (b"{", True), (b"[1]", True), (b"[" * 10**5, True)])
def test_an_undecodable_body_is_refused(body, is_json):
    with pytest.raises(InputError):
        decode(body, json=is_json)


@pytest.mark.parametrize("children", [[(100, 10), (200, 20)], [None, None], []])
@pytest.mark.parametrize("backwards", [False, True])
def test_tokens_that_a_parent_repeats_count_once(children, backwards):
    spans = [chat(2 + n, 1, n, tokens=tokens) for n, tokens in enumerate(children)]
    spans.append(agent(1, 0, 0, 5, tokens=(300, 30)))
    live = Live()
    for one in decoded(spans[::-1] if backwards else spans):
        result = live.add([one])
    assert (result.input_tokens, result.output_tokens, result.steps) == (300, 30, len(children) or 1)


def test_one_call_under_two_instrumentations_counts_once():
    outer = chat(2, 1, 0, [USER], says("assistant", "Hello."), (100, 10), {"gen_ai.usage.cost": 0.5})
    spans = [agent(1, 0, 0, 5), outer, span(3, 2, 0, 0.5), chat(4, 3, 0.01)]
    spans += [tool(5, 1, 1, "search"), tool(6, 5, 1.01, "search", takes=0.1)]
    recording, result = assembled(spans), verdict(spans)
    assert (result.input_tokens, result.cost_usd, result.tool_calls) == (100, 0.5, 1)
    assert [reply.text for reply in of_kind(recording, Generation)] == ["Hello."]


@pytest.mark.parametrize(
    ("reported", "expected"), [((10_000, 9_000, 900), Usage(10_000, 1, 9_000, 900)), ((20, 80, 0), Usage(100, 1, 80))]
)
@pytest.mark.parametrize("written", ["cache_write.input_tokens", "cache_creation.input_tokens", "cache_write_tokens"])
def test_cached_tokens_in_both_conventions(reported, expected, written):
    cache = {"gen_ai.usage.cache_read.input_tokens": reported[1], f"gen_ai.usage.{written}": reported[2]}
    assert decoded([chat(1, 0, 0, tokens=(reported[0], 1), more=cache)])[0].usage == expected


def test_a_loop_fires_though_the_root_never_comes():
    live = Live()
    result = live.add(decoded([tool(n + 2, 1, n, "pay", {"id": 1}, error="declined") for n in range(6)]))
    assert (result.tool_calls, result.outcome) == (6, None)
    assert any(rule.startswith("loop.") for rule in alarms(result))
    closed = live.apply(live.trace.close())
    assert (closed.alarm, closed.outcome) == (True, "abandoned")
    assert live.add(decoded([agent(1, 0, 0, 9)])).outcome == "completed"


def test_late_and_resent_spans_make_one_ordered_run():
    steps = [tool(n + 2, 1, n, "read", {"page": n}, f"text {n}") for n in range(3)]
    first, live = decoded([steps[0], steps[2], agent(1, 0, 0, 9)]), Live()
    for batch in (first, decoded([steps[1]]), first):
        result = live.add(batch)
    assert [event.text for event in live.seen if isinstance(event, ToolResult)] == ["text 0", "text 1", "text 2"]
    assert (result.steps, result.alarm, live.restarts) == (3, False, 1)


def test_a_parent_id_that_is_the_trace_id_means_top_level():
    recording = assembled([tool(n + 1, 0, n, "read", {"page": n}, "ok") | {"parentSpanId": TRACE} for n in range(2)])
    assert [result.lane for result in of_kind(recording, ToolResult)] == ["", ""]
    assert recording.events[-1].outcome == "completed"


def test_parents_in_a_circle_or_a_long_chain_do_no_harm():
    assert verdict([tool(1, 2, 0, "a"), span(2, 1, 0, 1)]).tool_calls == 1
    assert verdict([span(n + 1, n, 0, 9) for n in range(3000)] + [tool(4000, 3000, 1, "a")]).tool_calls == 1


def test_a_huge_image_becomes_a_stub_that_tells_images_apart():
    image = "data:image/png;base64," + "A" * 20_000_000
    results = [image + "B", image + "C", "x " + image[:500], *(f"page {n}" for n in range(48))]
    spans = decoded([tool(n + 2, 1, n, "look", {}, result) for n, result in enumerate(results)])
    assert len({one.result for one in spans}) == 51
    assert max(len(one.result) for one in spans) < 50


def test_odd_values_do_no_harm():
    odd = [tool(2, 1, 0, "a\0b", {"x": 1}, "a\0b \ud800"), span(3, 1, 0, 1, {"x": float("nan")}) | {"kind": 99, "y": 1}]
    odd += [span(4, 1, 0, 1, {"openinference.span.kind": "NEW"}), chat(5, 1, 1, "[{cut", tokens=(float("nan"), -4))]
    spans = decoded([*odd, agent(1, 0, 0, 9, name="x\0")])
    assert msgspec.msgpack.decode(msgspec.msgpack.encode(spans), type=list[Span]) == spans
    assert (spans[0].result, spans[0].call.tool, spans[3].usage) == ("a\0b ?", "a\ufffdb", Usage())
    assert Live().add(spans).tool_calls == 1


def sub_agents():
    spans = [agent(1, 0, 0, 20, "lead"), chat(2, 1, 0, [USER], says("assistant", "Asking the team."))]
    for n in range(3):
        spans.append(agent(10 + n, 1, 1, 10, "worker"))
        spans += [tool(20 + 2 * n + k, 10 + n, 2 + 3 * k + n, "get_config", {}, "same") for k in range(2)]
    return spans


def test_sub_agents_are_kept_apart():
    assert len({result.lane for result in of_kind(assembled(sub_agents()), ToolResult)} - {""}) == 3
    assert not verdict(sub_agents()).alarm
    assert verdict([*sub_agents(), *(tool(40 + k, 10, 8 + k / 2, "get_config", {}, "same") for k in range(3))]).alarm


def test_an_agent_inside_a_tool_has_its_own_lane():
    ask = asks("c1", "research", {"topic": "x"})
    spans = [agent(1, 0, 0, 9), chat(2, 1, 0, [USER], ask), tool(3, 1, 1, "research", {}, "Found.", "c1", takes=3)]
    spans += [chat(4, 3, 2, [says("user", "x")], says("assistant", "Found."))]
    spans += [chat(5, 1, 5, [USER, ask, gets("c1", "Found.")], says("assistant", "Here."))]
    assert [bool(reply.lane) for reply in of_kind(assembled(spans), Generation)] == [False, True, False]


def test_a_handoff_continues_the_lane():
    ask = asks("c1", "transfer_to_billing", {})
    spans = [span(1, 0, 0, 9), agent(2, 1, 0, 1, "triage"), chat(3, 2, 0, [USER], ask), agent(4, 1, 1, 3, "billing")]
    recording = assembled([*spans, chat(5, 4, 1, [USER, ask, gets("c1", "ok")], says("assistant", "Hello."))])
    assert [(event.source, event.target) for event in of_kind(recording, Handoff)] == [("triage", "billing")]
    assert {event.lane for event in recording.events} == {""}


def test_an_approval_interrupt_is_a_wait():
    pause = {"error": "(Interrupt(value='ok?'),)", "exception": "langgraph.errors.GraphInterrupt"}
    spans = [chat(2, 1, 0, [USER], asks("c1", "refund", {})), tool(3, 1, 1, "refund", {}, None, "c1", **pause)]
    spans.append(agent(1, 0, 0, 2, **pause))
    result = verdict(spans, REQUIRED)
    assert (result.alarm, result.tool_errors, result.outcome) == (False, 0, None)
    assert {wait.reason for wait in of_kind(assembled(spans), Wait)} == {"person"}


def test_a_failed_model_call_and_its_retry_share_one_prompt():
    spans = [chat(2, 1, 0, [USER], error="429", exception="openai.RateLimitError"), agent(1, 0, 0, 9)]
    recording = assembled([*spans, chat(3, 1, 3, [USER], says("assistant", "Hello."))])
    assert [reply.finish_reason for reply in of_kind(recording, Generation)] == ["error", None]
    assert (len(of_kind(recording, Prompt)), of_kind(recording, Wait)[0].reason) == (1, "rate_limit")


@pytest.mark.parametrize("hidden", [None, "__REDACTED__"])
def test_with_content_off_nothing_compares_equal_and_the_rest_is_counted(hidden):
    spans = [agent(1, 0, 0, 20), chat(2, 1, 10, hidden, tokens=(10, 1))]
    for n in range(6):
        spans += [chat(10 + n, 1, n, hidden, tokens=(10, 1)), tool(20 + n, 1, n + 0.6, "get_order", hidden, hidden)]
    result = verdict(spans)
    assert (result.steps, result.tool_calls, result.input_tokens, result.alarm) == (7, 6, 70, False)
    assert "loop.repeat" in {skipped.rule for skipped in result.not_checked}
    assert verdict(spans, {"budget": {"calls": 3}}).alarm


def test_rules_of_absence_abstain_on_an_incomplete_trace():
    spans = [chat(2, 1, 0, [USER], says("assistant", "I have issued the refund."))]
    assert verdict([*spans, agent(1, 0, 0, 9)], REQUIRED).alarm
    for incomplete in (spans, [*spans, agent(1, 0, 0, 9), tool(5, 99, 0.7, "other", {}, "ok")]):
        result = verdict(incomplete, REQUIRED)
        assert not result.alarm
        assert "the trace is incomplete" in {skipped.reason for skipped in result.not_checked}


def test_a_service_that_continues_its_callers_trace_is_not_abandoned():
    spans = [chat(2, 1, 0, [USER], says("assistant", "Hello.")), span(1, 77, 0, 9) | {"flags": 0x300}]
    assert verdict(spans).outcome == "completed"


def test_steps_whose_spans_were_lost_come_back_from_history():
    history = [USER, asks("a", "get", {"n": 1}), gets("a", "one"), asks("b", "get", {"n": 2}), gets("b", "two")]
    spans = [agent(1, 0, 0, 9), chat(2, 1, 0, [USER], history[1]), chat(4, 1, 2, history, says("assistant", "Two."))]
    assert [result.text for result in of_kind(assembled(spans), ToolResult)] == ["one", "two"]


def test_earlier_turns_are_context_and_not_calls():
    earlier = [USER, asks("a", "refund", {}), gets("a", "refund R-7731"), says("assistant", "Done.")]
    answer = says("assistant", "I issued the refund; its id is R-7731.")
    result = verdict([agent(1, 0, 0, 9), chat(2, 1, 0, [*earlier, says("user", "Which id?")], answer)])
    assert (result.steps, result.tool_calls, result.alarm) == (1, 0, False)


def test_parallel_calls_with_no_ids_find_their_requests():
    both = {"role": "assistant", "parts": asks("a", "get", {"n": 1})["parts"] + asks("b", "get", {"n": 2})["parts"]}
    spans = [chat(2, 1, 0, [USER], both), tool(3, 1, 1, "get", {"n": 2}, "two"), tool(4, 1, 2, "get", {"n": 1}, "one")]
    results = of_kind(assembled(spans), ToolResult)
    assert [(result.call_id, result.text) for result in results] == [("b", "two"), ("a", "one")]


def test_overlapping_bare_calls_are_one_step():
    result = verdict([agent(1, 0, 0, 9), *(tool(2 + n, 1, n / 100, "get", {"n": n}, error="no") for n in range(8))])
    assert (result.steps, result.tool_calls, result.alarm) == (1, 8, False)


def long_trace(steps):
    """Each call is inside a wrapper span of its own, as in a graph."""
    spans = []
    for n in range(steps):
        first, history = 10 + 4 * n, [USER, asks(f"c{n - 1}", "get", {}), gets(f"c{n - 1}", "ok")] if n else [USER]
        spans += [chat(first, first + 1, n, history, asks(f"c{n}", "get", {"n": n})), span(first + 1, 1, n, n + 0.5)]
        spans += [tool(first + 2, first + 3, n + 0.6, "get", {}, "ok", f"c{n}"), span(first + 3, 1, n + 0.6, n + 0.9)]
    return decoded([*spans, agent(1, 0, 0, steps)])


@pytest.mark.parametrize("backwards", [False, True])
def test_work_is_linear_for_a_long_trace_in_many_batches(monkeypatch, backwards):
    handled, tree = [], trace_module.Tree
    monkeypatch.setattr(trace_module, "Tree", lambda spans: handled.append(len(spans)) or tree(spans))
    spans, trace, given_out = long_trace(1000), Trace(TRACE), 0
    for one in spans[::-1] if backwards else spans:
        given_out += len(trace.add([one]).events)
        assert backwards or not trace.unsettled
    trace.settle()
    assert sum(handled) < 15 * len(spans)
    assert given_out < 15 * len(trace.events)
    whole = Trace(TRACE)
    whole.add(spans)
    assert trace.events == whole.events


@st.composite
def any_trace(draw):
    spans = []
    for number in range(1, draw(st.integers(2, 14))):
        place = number, draw(st.integers(0, 15)), draw(st.integers(0, 6))
        call, name = draw(st.sampled_from([None, "a", "b"])), draw(st.sampled_from(["get", "put"]))
        tokens = draw(st.sampled_from([None, (10, 1)]))
        history = draw(st.sampled_from([None, [USER], [USER, asks(call, name, {}), gets(call, "ok")]]))
        output = draw(st.sampled_from([None, asks(call, name, {}), says("assistant", "Done.")]))
        kinds = [chat(*place, history, output, tokens), tool(*place, name, {}, "ok", call), span(*place, 7)]
        spans.append(draw(st.sampled_from([*kinds, agent(*place, 7, name, tokens)])))
    return decoded(spans)


@given(any_trace(), st.randoms(use_true_random=True))
def test_any_spans_give_the_same_events_in_any_order(spans, random):
    whole, live = Trace(TRACE), Live()
    whole.add(spans)
    for one in random.sample(spans * 2, 2 * len(spans)):
        live.add([one])
    live.apply(live.trace.close())
    assert live.seen == whole.recording().events
    assert not live.monitor.faults


def test_a_tool_span_that_a_wrong_clock_makes_late_is_not_another_call():
    history = [USER, asks("a", "get", {"n": 1}), gets("a", "one")]
    spans = [chat(2, 1, 0, [USER], history[1]), chat(3, 1, 1, history, asks("b", "get", {"n": 2}))]
    spans += [tool(4, 1, 1.2, "get", {"n": 1}, "one", "a"), tool(5, 1, 2, "get", {"n": 2}, "two", "b")]
    assert [(result.call_id, result.text) for result in of_kind(assembled(spans), ToolResult)] == [
        ("a", "one"),
        ("b", "two"),
    ]


def test_a_trace_counts_its_spans_and_knows_when_it_is_self_contained():
    trace = Trace(TRACE)
    trace.add(decoded([chat(2, 1, 0)] * 2))
    assert (len(trace), trace.self_contained) == (1, False)
    trace.add(decoded([agent(1, 77, 0, 9)]))
    assert (len(trace), trace.self_contained) == (2, True)


def test_a_false_success_is_caught_in_a_later_turn_too():
    earlier = [USER, asks("a", "get_order", {}), gets("a", "delivered"), says("assistant", "Shall I refund it?")]
    turn = [*earlier, says("user", "Yes."), asks("b", "refund", {}), gets("b", "Error: declined")]
    spans = [agent(1, 0, 0, 9), chat(2, 1, 0, turn[:-2], turn[-2])]
    spans.append(chat(3, 1, 1, turn, says("assistant", "Your refund has been issued.")))
    assert alarms(verdict(spans, {"require": [{"tool": "get_order"}]})) == {"claim.false_success"}
