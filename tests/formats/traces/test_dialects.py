"""Older and vendor spellings, each saying the same thing."""

import json

import pytest

from offrail.model.events import Generation, Prompt, Status, ToolCall, ToolResult
from tests.formats.traces.spans import decoded, span

ARGUMENTS = '{"id":1}'
CALL = {"id": "c1", "type": "function", "function": {"name": "get", "arguments": ARGUMENTS}}
OLD_USAGE = {"gen_ai.usage.prompt_tokens": 7, "gen_ai.usage.completion_tokens": 3, "gen_ai.request.model": "m"}
EVENTS = [
    ("gen_ai.user.message", {"content": "Hi"}),
    ("gen_ai.assistant.message", {"tool_calls": [CALL]}),
    ("gen_ai.tool.message", {"id": "c1", "content": "one"}),
    ("gen_ai.choice", {"finish_reason": "stop", "message": {"role": "assistant", "content": "Done"}}),
]
HISTORY = [
    {"role": "user", "content": "Hi"},
    {"role": "assistant", "tool_calls": [CALL]},
    {"role": "tool", "tool_call_id": "c1", "content": "one"},
]
MODEL_SPANS = {
    "span events": (OLD_USAGE, EVENTS),
    "content events": (
        OLD_USAGE,
        [
            ("gen_ai.content.prompt", {"gen_ai.prompt": HISTORY}),
            ("gen_ai.content.completion", {"gen_ai.completion": [{"role": "assistant", "content": "Done"}]}),
        ],
    ),
    "early pydantic-ai": (
        OLD_USAGE | {"logfire.json_schema": "{}", "events": [{"event.name": name, **body} for name, body in EVENTS]},
        [],
    ),
    "numbered openllmetry": (
        OLD_USAGE
        | {"llm.request.type": "chat", "gen_ai.prompt.0.role": "user", "gen_ai.prompt.0.content": "Hi"}
        | {"gen_ai.prompt.10.role": "tool", "gen_ai.prompt.10.tool_call_id": "c1", "gen_ai.prompt.10.content": "one"}
        | {"gen_ai.prompt.2.role": "assistant", "gen_ai.prompt.2.tool_calls.0.id": "c1"}
        | {"gen_ai.prompt.2.tool_calls.0.name": "get", "gen_ai.prompt.2.tool_calls.0.arguments": ARGUMENTS}
        | {"gen_ai.completion.0.role": "assistant", "gen_ai.completion.0.content": "Done"},
        [],
    ),
    "openinference with its first attributes dropped": (
        {"openinference.span.kind": "LLM", "llm.model_name": "m", "input.value": {"messages": HISTORY}}
        | {"llm.input_messages.2.message.content": "one", "llm.token_count.prompt": 7, "llm.token_count.completion": 3}
        | {"llm.output_messages.0.message.contents.0.message_content.text": "Done"},
        [],
    ),
    "early vercel": (
        {"ai.operationId": "ai.streamText.doStream", "ai.model.id": "m", "ai.response.text": "Done"}
        | {"ai.usage.promptTokens": 7, "ai.usage.completionTokens": 3}
        | {
            "ai.prompt.messages": [
                HISTORY[0],
                {
                    "role": "assistant",
                    "content": [{"type": "tool-call", "toolCallId": "c1", "toolName": "get", "args": {"id": 1}}],
                },
                {"role": "tool", "content": [{"type": "tool-result", "toolCallId": "c1", "result": "one"}]},
            ]
        },
        [],
    ),
}
WRAPPED = {"type": "tool", "data": {"content": "one", "tool_call_id": "c1", "id": "fresh"}}
TOOL_SPANS = {
    "early pydantic-ai": {"gen_ai.tool.name": "get", "tool_arguments": ARGUMENTS, "tool_response": "one"},
    "openllmetry": {"traceloop.span.kind": "tool", "traceloop.entity.name": "get"}
    | {"traceloop.entity.input": {"args": [], "kwargs": {"id": 1}}, "traceloop.entity.output": "one"},
    "openllmetry with langchain": {"traceloop.span.kind": "tool", "traceloop.entity.name": "get"}
    | {"traceloop.entity.input": {"input_str": "1", "inputs": {"id": 1}, "tags": ["step:7"]}}
    | {"traceloop.entity.output": {"output": {"lc": 1, "kwargs": WRAPPED["data"]}, "kwargs": {}}},
    "openinference": {"openinference.span.kind": "TOOL", "tool.name": "get", "input.value": ARGUMENTS}
    | {"output.value": WRAPPED},
    "vercel": {"ai.operationId": "ai.toolCall", "ai.toolCall.name": "get", "ai.toolCall.args": ARGUMENTS}
    | {"ai.toolCall.result": '"one"'},
    "adk": {"gen_ai.tool.name": "get", "gcp.vertex.agent.tool_call_args": ARGUMENTS}
    | {"gcp.vertex.agent.tool_response": {"content": [{"type": "text", "text": "one"}], "isError": False}},
}


@pytest.mark.parametrize("dialect", MODEL_SPANS)
def test_a_model_span(dialect):
    values, events = MODEL_SPANS[dialect]
    (found,) = decoded([span(1, 0, 0, 1, values, events=events)])
    assert (found.kind, found.model, found.usage.input_tokens, found.usage.output_tokens) == ("model", "m", 7, 3)
    assert found.reply.text == "Done"
    asked = Generation("", (ToolCall("c1", "get", ARGUMENTS),))
    assert found.inputs == (Prompt("user", "Hi"), asked, ToolResult("c1", "one"))


@pytest.mark.parametrize("dialect", TOOL_SPANS)
def test_a_tool_span(dialect):
    (found,) = decoded([span(1, 0, 0, 1, TOOL_SPANS[dialect])])
    assert (found.kind, found.call.tool, found.result) == ("tool", "get", "one")
    assert json.loads(found.call.arguments) == {"id": 1}


def test_an_mcp_error_is_a_failure():
    result = {"content": [{"type": "text", "text": "no"}], "isError": True}
    values = {"gen_ai.operation.name": "execute_tool", "gen_ai.tool.call.result": result}
    (found,) = decoded([span(1, 0, 0, 1, values, name="execute_tool get")])
    assert (found.call.tool, found.status) == ("get", Status.ERROR)


def test_claude_code_counts_its_cache_apart():
    values = {"span.type": "llm_request", "input_tokens": 90, "output_tokens": 1, "cache_read_tokens": 10}
    assert decoded([span(1, 0, 0, 1, values, name="claude_code.llm_request")])[0].usage.input_tokens == 100


@pytest.mark.parametrize(
    "values",
    [
        {"gen_ai.operation.name": "embeddings", "gen_ai.request.model": "e"},
        {"openinference.span.kind": "CHAIN", "llm.input_messages.0.message.role": "user"},
        {"span.type": "tool"},
    ],
)
def test_other_spans_are_no_steps(values):
    assert decoded([span(1, 0, 0, 1, values)])[0].kind == "other"


def test_a_tool_span_with_its_content_in_events():
    events = [("gen_ai.tool.message", {"content": ARGUMENTS}), ("gen_ai.choice", {"message": "one"})]
    (found,) = decoded([span(1, 0, 0, 1, {"gen_ai.tool.name": "get"}, events=events)])
    assert (found.call.arguments, found.result) == (ARGUMENTS, "one")


@pytest.mark.parametrize("spelling", ["A-1001", "{'id': 1}"])
def test_arguments_as_a_framework_spells_them_are_not_broken_json(spelling):
    values = {"openinference.span.kind": "TOOL", "tool.name": "get", "input.value": spelling}
    assert json.loads(decoded([span(1, 0, 0, 1, values)])[0].call.arguments) == {"input": spelling}


@pytest.mark.parametrize("answer", ['[{"type": "fruit"}]', '{"data": [1]}', '{"total": 3}'])
def test_an_answer_in_json_stays_an_answer(answer):
    values = {"openinference.span.kind": "LLM", "output.value": answer}
    assert decoded([span(1, 0, 0, 1, values)])[0].reply.text == answer
