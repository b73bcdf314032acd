"""Transcripts and tracing exports."""

import json

import pytest

from offrail.engine.engine import Engine
from offrail.formats.files import read_paths
from offrail.formats.readers.chat import read_run, write_run
from offrail.model.events import Compaction, Generation, Prompt, Status, ToolResult, Usage
from tests.formats.readers.logs import of_kind, read
from tests.outside import data

# Steps, tool calls, tokens in and tokens out, counted from each file's raw JSON by other means than offrail's:
# transcripts by distinct message and call ids, Codex by its last running total, the rest by innermost model calls.
COUNTS = {
    "claude-code/agtrace--claude_session.jsonl": (6, 4, 98785, 844),
    "claude-code/claude-code-viewer--1af7fc5e-8455-4414-9ccd-011d40f70b2a.jsonl": (7, 12, 116010, 953),
    "claude-code/claude-code-viewer--5c0375b4-57a5-4f26-b12d-d022ee4e51b7.jsonl": (20, 21, 372135, 3629),
    "codex/agtrace--codex_session.jsonl": (7, 5, 26740, 408),
    "langfuse/langfuse--crewai-2025-07-11.trace.json": (1, 0, 190, 164),
    "langfuse/langfuse--google-adk-2025-08-28.trace.json": (2, 1, 67, 9),
    "langfuse/langfuse--langgraph-python-2025-08-22.trace.json": (2, 1, 168, 66),
    "langfuse/langfuse--openai-agents-2025-09-30.trace.json": (2, 1, 140, 44),
    "langfuse/langfuse--pydantic-ai-tools-2025-12-04.trace.json": (
        4,
        4,
        1315,
        209,
    ),  # three tool spans, and one call to the output tool
    "langsmith/skills-benchmarks--trace_genres_revenue.jsonl": (4, 3, 3327, 302),
    "langsmith/skills-benchmarks--trace_top_customers.jsonl": (3, 3, 3145, 409),
    "otlp/agent-prism--test_data_3.json": (1, 0, 629, 19),
    "otlp/agentevals--tempo_export_with_batches.json": (2, 1, 4648, 129),
}


@pytest.mark.parametrize("name", COUNTS)
def test_counts(name):
    (recording,) = read_paths([data("exports", name)])
    verdict = Engine().check(recording)
    assert (verdict.steps, verdict.tool_calls, verdict.input_tokens, verdict.output_tokens) == COUNTS[name]
    assert len(of_kind(recording, ToolResult)) == verdict.tool_calls - ("pydantic" in name)
    assert verdict.alarm == ("1af7fc5e" in name)  # it says that it wrote a file, and the write was refused
    assert read_run(json.loads(json.dumps(write_run(recording))), recording.source) == recording


def claude(kind, uuid, content, *, output=None, **fields):
    message = {"role": kind, "content": content}
    if output is not None:
        message |= {"id": "m1", "usage": {"input_tokens": 50, "output_tokens": output}}
    return {"type": kind, "uuid": uuid, "sessionId": "s", "message": message, **fields}


def test_claude_code_lines_of_one_reply_count_once(tmp_path):
    use = {"type": "tool_use", "id": "t", "name": "Read", "input": {}}
    blocks = [({"type": "thinking"}, 1), ({"type": "text", "text": "Reading"}, 1), (use, 90)]
    lines = [claude("assistant", f"a{n}", [block], output=output) for n, (block, output) in enumerate(blocks)]
    result = claude("user", "r", [{"type": "tool_result", "tool_use_id": "t", "content": "Error: in the log file"}])
    (recording,) = read(tmp_path, {"type": "brand-new", "sessionId": "s"}, *lines, lines[2], result)
    (reply,) = of_kind(recording, Generation)
    assert (reply.text, len(reply.calls), reply.usage) == ("Reading", 1, Usage(50, 90))
    assert of_kind(recording, ToolResult)[0].status is Status.OK


def test_claude_code_sub_agents_and_compaction(tmp_path):
    side = [
        claude("user", "b", "Sub", isSidechain=True),
        claude("assistant", "c", "Ok", isSidechain=True, parentUuid="b"),
    ]
    summary = [{"type": "system", "subtype": "compact_boundary"}, claude("user", "d", "So far", isCompactSummary=True)]
    (recording,) = read(tmp_path, claude("user", "a", "Go"), *side, *summary)
    users = [(prompt.text, prompt.lane) for prompt in of_kind(recording, Prompt) if prompt.role == "user"]
    assert users == [("Go", ""), ("Sub", of_kind(recording, Generation)[0].lane)]
    assert of_kind(recording, Compaction)
    (alone,) = read(tmp_path, *(line | {"agentId": "x1"} for line in side))
    assert (alone.info.id, alone.info.parent, {event.lane for event in alone.events}) == ("s:x1", "s", {""})


@pytest.mark.parametrize("wrapped", [True, False])
@pytest.mark.parametrize(
    "output",
    [
        "Exit code: 1\nWall time: 0.%d seconds\nOutput:\nno",
        "Chunk ID: a%d\nWall time: 1 seconds\nProcess exited with code 1\nOutput:\nno",
        '{"output": "no", "metadata": {"exit_code": 1, "duration_seconds": 0.%d}}',
    ],
)
def test_codex_failures_compare_equal(tmp_path, wrapped, output):
    items = []
    for n in range(2):
        items.append({"type": "function_call", "call_id": f"c{n}", "name": "shell", "arguments": "{}"})
        items.append({"type": "function_call_output", "call_id": f"c{n}", "output": output % n})
    meta = {"id": "s", "timestamp": "2026-01-01T00:00:00Z", "instructions": None}
    lines = [{"type": "session_meta", "payload": meta}, *({"type": "response_item", "payload": item} for item in items)]
    (recording,) = read(tmp_path, *(lines if wrapped else [meta, *items]))
    first, second = of_kind(recording, ToolResult)
    assert (recording.info.id, first.text, first.status) == ("s", second.text, Status.ERROR)


def test_codex_exec_output(tmp_path):
    ran = {"id": "i1", "type": "command_execution", "command": "ls", "aggregated_output": "no", "status": "failed"}
    items = [
        {"type": "item.completed", "item": item} for item in (ran, {"type": "agent_message", "text": "It failed."})
    ]
    end = {"type": "turn.completed", "usage": {"input_tokens": 9, "cached_input_tokens": 4, "output_tokens": 2}}
    verdict = Engine().check(*read(tmp_path, {"type": "thread.started", "thread_id": "t"}, *items, end))
    assert (verdict.id, verdict.steps, verdict.tool_errors, verdict.input_tokens) == ("t", 2, 1, 9)


@pytest.mark.parametrize("shape", ["rows", "page", "trace"])
def test_langfuse_shapes(tmp_path, shape):
    row = {"id": "o", "trace_id": "t", "type": "GENERATION", "start_time": "2026-01-01 00:00:00.000000"}
    row |= {"input": json.dumps(json.dumps([{"role": "user", "content": "Hi"}])), "output": "Hello"}
    row |= {"usage_details": {"input": 20, "input_cached_tokens": 10, "output": 2, "output_reasoning": 3, "total": 35}}
    (recording,) = read(tmp_path, {"rows": row, "page": {"data": [row]}, "trace": {"observations": [row]}}[shape])
    (reply,) = of_kind(recording, Generation)
    assert (of_kind(recording, Prompt)[0].text, reply.text, reply.usage) == ("Hi", "Hello", Usage(30, 5, 10))


def test_langfuse_traces_without_observations_are_explained(tmp_path):
    assert "without its observations" in read(tmp_path, {"id": "t", "observations": ["o1"]})[0].cause


def test_langsmith_nested_runs(tmp_path):
    times = {"start_time": "2026-01-01T00:00:00", "end_time": "2026-01-01T00:00:01"}
    answer = {"choices": [{"message": {"content": "Hello"}}], "usage": {"prompt_tokens": 7, "completion_tokens": 1}}
    model = {
        "id": "m",
        "run_type": "llm",
        "inputs": {"messages": [{"role": "user", "content": "Hi"}]},
        "outputs": answer,
    }
    tool = {"id": "t", "run_type": "tool", "name": "get", "inputs": {"n": 1}, "error": "Boom()"}
    root = {"id": "r", "run_type": "chain", "prompt_tokens": 7, "child_runs": [model | times, tool | times]}
    verdict = Engine().check(*read(tmp_path, root | times))
    assert (verdict.id, verdict.input_tokens, verdict.tool_errors, verdict.outcome) == ("r", 7, 1, "completed")
