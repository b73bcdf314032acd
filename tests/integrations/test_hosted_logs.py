"""Tools that the provider runs, in recorded runs."""

import json

import pytest

from offrail.engine.engine import Engine
from offrail.formats.parsing.messages import read_reply
from offrail.formats.parsing.tools import read_tools
from offrail.formats.readers.chat import read_run, write_run
from offrail.formats.traces.dialects.attributes import reply as dialect_reply
from tests.integrations import replies
from tests.integrations.replies import CONTENTS, OUTPUTS, message, text

ASKED = {"role": "user", "content": "Order A-1001 arrived broken. Please refund it."}
TOOLS = [{"type": "function", "name": "get_order", "parameters": {"type": "object"}}]
RUNS = {
    **{f"responses {name}": found for name, found in OUTPUTS.items()},
    **{f"messages {name}": ([{"role": "assistant", "content": parts}], n) for name, (parts, n) in CONTENTS.items()},
    "langchain": ([{"type": "ai", "content": [replies.MCP_CALL, text(replies.REFUNDED)]}], 1),
    "citations": ([{"role": "assistant", "content": replies.FOUND, "annotations": [{"type": "url_citation"}]}], 0),
    "audio": ([{"role": "assistant", "content": None, "audio": {"id": "a", "transcript": "Hello."}}], 0),
    "approval": ([replies.APPROVAL], 0),
    "pause": ([{"role": "assistant", "content": [replies.SEARCH], "stop_reason": "pause_turn"}], 0),
    "gemini": (
        [
            {
                "role": "model",
                "parts": [
                    {"executableCode": {"code": "f()"}},
                    {"codeExecutionResult": {"outcome": "OUTCOME_OK", "output": "ZX-48213"}},
                    {"text": "It is ZX-48213."},
                ],
            }
        ],
        1,
    ),
}


def verdict_of(*messages):
    return Engine().check(read_run({"id": "r", "tools": TOOLS, "messages": [ASKED, *messages]}))


@pytest.mark.parametrize("name", RUNS)
def test_it_is_one_healthy_step_and_survives_a_recording(name):
    messages, calls = RUNS[name]
    verdict = verdict_of(*messages)
    assert (verdict.steps, verdict.tool_calls, verdict.findings) == (1, calls, ())
    recording = read_run({"id": "r", "messages": messages})
    assert read_run(write_run(recording)).events == recording.events


def test_a_result_that_is_shown_is_evidence_and_one_that_is_not_is_said_to_be_missing():
    invented = message("I issued the refund RF-55555.")
    assert "claim.unsupported_id" in {finding.rule for finding in verdict_of(replies.MCP_CALL, invented).findings}
    unchecked = verdict_of(OUTPUTS["web"][0][0], invented).not_checked
    assert ("claim.unsupported_id", "the provider ran tools itself") in {(each.rule, each.reason) for each in unchecked}


def test_a_hosted_call_that_failed_is_an_error():
    failed = replies.MCP_CALL | {"output": None, "error": "The card was declined.", "status": "failed"}
    verdict = verdict_of(failed, message("I have refunded order A-1001."))
    assert (verdict.tool_errors, verdict.alarm) == (1, True)


def test_a_call_for_the_caller_stays_one_beside_a_hosted_call():
    asked = {"type": "function_call", "call_id": "c", "name": "get_order", "arguments": "{}", "namespace": "shop"}
    reply = read_reply({"output": [replies.MCP_CALL, asked]})
    assert ([call.tool for call in reply.calls], [call.tool for call in reply.hosted]) == (["get_order"], ["refund"])


def test_tools_of_a_namespace_are_on_offer_and_an_open_list_is_none():
    other = TOOLS[0] | {"parameters": {"required": ["id"]}}
    groups = [{"type": "namespace", "name": name, "tools": tools} for name, tools in (("a", TOOLS), ("b", [other]))]
    assert read_tools(groups[:1]) == read_tools(TOOLS)
    assert [(spec.name, spec.parameters) for spec in read_tools(groups)] == [("get_order", None)]
    assert read_tools([*TOOLS, {"type": "tool_search", "execution": "client"}]) == ()


def test_a_trace_shows_the_hosted_call_of_its_reply():
    output = [
        {"type": "server_tool_call", "id": "s", "name": "refund", "server_tool_call": {"order_id": "A-1001"}},
        {"type": "server_tool_call_response", "id": "s", "server_tool_call_response": replies.RESULT},
        {"type": "text", "content": replies.REFUNDED},
    ]
    reply = dialect_reply(json.dumps([{"role": "assistant", "parts": output}]))
    assert (reply.text, [(call.tool, call.result) for call in reply.hosted]) == (
        replies.REFUNDED,
        [("refund", replies.RESULT)],
    )
