"""Run files and single messages."""

import json

import msgspec
import pytest
from hypothesis import given
from hypothesis import strategies as st

from offrail.formats.parsing.messages import read_reply
from offrail.formats.parsing.values import seconds
from offrail.formats.readers.chat import read_run, write_run
from offrail.formats.readers.plain_run import read_plain_run
from offrail.model import events as model
from offrail.model.errors import InputError
from offrail.model.events import Event, Generation, Prompt, RunEnded, Status, ToolCall, ToolResult, Tools, Usage
from tests.outside import ROOT

SCHEMA = {"type": "object"}
CALL = ToolCall("c1", "get", '{"id":1}')
OPENAI_CALL = {"id": "c1", "type": "function", "function": {"name": "get", "arguments": '{"id":1}'}}
USE = {"type": "tool_use", "id": "c1", "name": "get", "input": {"id": 1}}
ITEM = {"type": "function_call", "id": "fc_1", "call_id": "c1", "name": "get", "arguments": '{"id":1}'}
SAID = {"type": "message", "role": "assistant", "content": [{"type": "output_text", "text": "Looking"}]}
SHAPES = {
    "openai": {
        "tools": [{"type": "function", "function": {"name": "get", "parameters": SCHEMA}}],
        "messages": [
            {"role": "developer", "content": "Be kind"},
            {"role": "User", "content": [{"type": "text", "text": "Hi"}]},
            {"role": "assistant", "content": "Looking", "tool_calls": [OPENAI_CALL], "annotations": []},
            {"role": "tool", "tool_call_id": "c1", "content": "no", "is_error": True},
        ],
    },
    "anthropic": {
        "system": [{"type": "text", "text": "Be kind"}],
        "tools": [{"name": "get", "input_schema": SCHEMA}],
        "messages": [
            {"role": "user", "content": "Hi"},
            {"role": "assistant", "content": [{"type": "thinking"}, {"type": "text", "text": "Looking"}, USE]},
            {
                "role": "user",
                "content": [
                    {
                        "type": "tool_result",
                        "tool_use_id": "c1",
                        "is_error": True,
                        "content": [{"type": "text", "text": "no"}],
                    }
                ],
            },
        ],
    },
    "responses": {
        "tools": [{"type": "function", "name": "get", "parameters": SCHEMA}],
        "messages": [
            {"role": "system", "content": "Be kind"},
            {"role": "user", "content": [{"type": "input_text", "text": "Hi"}]},
            SAID,
            {"type": "reasoning"},
            ITEM,
            {"type": "function_call_output", "call_id": "c1", "output": "no", "status": "failed"},
        ],
    },
    "langchain": {
        "tools": [{"name": "get", "parameters": SCHEMA}],
        "messages": [
            {"lc": 1, "id": ["langchain", "SystemMessage"], "kwargs": {"content": "Be kind"}},
            {"type": "human", "data": {"content": "Hi"}},
            {"type": "ai", "content": "Looking", "tool_calls": [{"id": "c1", "name": "get", "args": {"id": 1}}]},
            {"type": "tool", "content": "no", "tool_call_id": "c1", "status": "error"},
        ],
    },
}
RESPONSES = {
    "openai": {
        "choices": [{"message": {"content": "Looking", "tool_calls": [OPENAI_CALL]}, "finish_reason": "tool_calls"}],
        "usage": {"prompt_tokens": 10, "completion_tokens": 2, "prompt_tokens_details": {"cached_tokens": 4}},
    },
    "anthropic": {
        "type": "message",
        "role": "assistant",
        "content": [{"type": "text", "text": "Looking"}, USE],
        "stop_reason": "tool_use",
        "usage": {"input_tokens": 6, "output_tokens": 2, "cache_read_input_tokens": 4},
    },
    "responses": {
        "object": "response",
        "output": [{"type": "reasoning"}, SAID, ITEM],
        "usage": {"input_tokens": 10, "output_tokens": 2, "input_tokens_details": {"cached_tokens": 4}},
    },
}


@pytest.mark.parametrize("shape", SHAPES)
def test_each_shape_gives_the_same_events(shape):
    assert read_run(SHAPES[shape]).events == [
        Tools((model.ToolSpec("get", SCHEMA),)),
        Prompt("system", "Be kind"),
        Prompt("user", "Hi"),
        Generation("Looking", (CALL,)),
        ToolResult("c1", "no", Status.ERROR),
        RunEnded(),
    ]


@pytest.mark.parametrize("shape", RESPONSES)
def test_each_response_gives_the_same_generation(shape):
    expected = Generation("Looking", (CALL,), Usage(10, 2, 4), model="m", finish_reason="tool_calls")
    assert read_reply(RESPONSES[shape] | {"model": "m"}) == expected


def test_calls_with_no_ids_are_answered_in_order():
    asked = {"role": "assistant", "function_call": {"name": "get", "arguments": "{}"}}
    events = read_run({"messages": [asked, {"role": "function", "name": "get", "content": "ok"}] * 2}).events
    assert events[0].calls[0].id == events[1].call_id != events[2].calls[0].id == events[3].call_id


def test_an_inline_image_is_stubbed():
    image = {"type": "image", "source": {"type": "base64", "data": "iVBORw0KGgo" * 999}}
    events = read_run({"messages": [{"role": "user", "content": [{"type": "text", "text": "See"}, image]}]}).events
    assert events[0].text.startswith("See\n[media sha256:")
    assert len(events[0].text) < 50


@pytest.mark.parametrize(
    ("message", "cause"),
    [
        ("hello", "must be an object"),
        ({"content": "x"}, "no `role`"),
        ({"role": "robot"}, "'robot'"),
        ({"role": "user", "timestamp": "01/02/2026"}, "ISO 8601"),
        ({"role": "assistant", "tool_calls": 3}, "must be a list"),
        ({"role": "assistant", "tool_calls": [{"function": {}}]}, "no `name`"),
    ],
)
def test_a_bad_message_is_named_with_its_cause(message, cause):
    with pytest.raises(InputError, match=rf"messages\[1\]: .*{cause}"):
        read_run({"messages": [{"role": "user", "content": "Hi"}, message]})


@pytest.mark.parametrize(
    "spelling",
    [
        *("2027-01-15T08:00:00Z", "2027-01-15t08:00:00z", "2027-01-15 08:00:00", "2027-01-15T09:00:00.000000000+01:00"),
        *("2027-01-15 08:00:00 UTC", 1_800_000_000, 1_800_000_000_000, "1800000000000000000"),
    ],
)
def test_times(spelling):
    assert seconds(spelling) == 1_800_000_000


def test_the_quick_reader_agrees_with_the_general_one():
    for line in (ROOT / "examples/runs.jsonl").read_bytes().splitlines():
        assert read_plain_run(line, "here") == read_run(json.loads(line), "here")


def test_both_readers_give_the_release():
    run = {"id": "r", "release": "v2", "messages": []}
    assert read_plain_run(json.dumps(run).encode(), "").info.release == read_run(run).info.release == "v2"


def test_a_newer_version_is_refused():
    with pytest.raises(InputError, match="upgrade"):
        read_run({"messages": [], "offrail": {"version": 2}})


def test_version_1_keeps_opening():
    run = {
        "id": "r",
        "messages": [{"role": "system", "content": "Try again", "offrail": {"role": "monitor", "lane": "a"}}],
        "offrail": {"version": 1, "events": [{"before": 1, "event": {"type": "end", "outcome": "halted"}}]},
    }
    assert read_run(run).events == [Prompt("monitor", "Try again", lane="a"), RunEnded("halted")]


names = st.text(max_size=4)
texts = st.none() | st.text(max_size=9) | st.sampled_from(["__REDACTED__", "data:image/png;base64," + "A" * 300])
times = st.none() | st.floats(0, 4e9)
common = {"at": times, "lane": st.sampled_from(["", "worker"])}
calls = st.builds(ToolCall, names, names, texts)
usages = st.builds(Usage, *[st.integers(0, 99)] * 4, st.none() | st.floats(0, 9))
specs = st.builds(model.ToolSpec, names, st.sampled_from([None, {}, SCHEMA]), names)
KINDS = {
    Tools: [st.lists(specs, max_size=2).map(tuple)],
    Prompt: [st.sampled_from(["system", "user", "monitor"]), texts],
    Generation: [
        *(texts, st.lists(calls, max_size=2).map(tuple), st.none() | usages, st.none() | st.lists(st.floats(-9, 0))),
        *(st.none() | names, st.sampled_from([None, "stop", "END_TURN"]), st.none() | names, times),
    ],
    model.CallStarted: [calls],
    ToolResult: [names, texts, st.sampled_from([None, *Status]), times],
    model.Wait: [st.just("person"), names, times],
    model.Compaction: [],
    model.Handoff: [names, names],
    model.Gap: [st.sampled_from(model.Data), names],
    model.Settled: [names, names, st.sampled_from(Status)],
    model.Retracted: [],
    model.Reported: [names, st.just("warning"), names],
    RunEnded: [st.sampled_from([None, "halted"])],
}


def test_the_round_trip_covers_every_event():
    assert set(KINDS) == set(Event.__args__)


@given(st.lists(st.one_of([st.builds(kind, *fields, **common) for kind, fields in KINDS.items()]), max_size=12))
def test_any_events_survive_a_run_file(events):
    recording = model.Recording(model.RunInfo("r", "agent", "task", "parent", "session", "v2"), events)
    line = msgspec.json.encode(write_run(recording))
    assert read_plain_run(line, "") is None
    assert read_run(json.loads(line)) == recording
