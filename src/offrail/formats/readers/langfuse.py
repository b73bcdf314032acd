"""Langfuse exports as spans: a trace downloaded from its page, API responses, and rows of a batch or blob export."""

from typing import Any

from offrail.formats.parsing.content import json_of
from offrail.formats.parsing.usage import read_usage, tokens
from offrail.formats.parsing.values import count, embedded, first, label, mapping, number, seconds, spell, unquoted
from offrail.formats.readers.reader import Found, Reader
from offrail.formats.traces.dialects import set_error, translate
from offrail.formats.traces.dialects.attributes import conversation, definitions, reply, set_call
from offrail.formats.traces.span import Kind, Span
from offrail.model.errors import InputError
from offrail.model.events import Prompt, Usage

_KINDS: dict[str, Kind] = {"GENERATION": "model", "TOOL": "tool", "AGENT": "agent"}


class LangfuseExport(Reader):
    @staticmethod
    def recognise(record: dict[str, Any]) -> bool:
        if isinstance(rows := record.get("data"), list):
            return bool(rows) and isinstance(rows[0], dict) and LangfuseExport.recognise(rows[0])
        if "observations" in record or "observations" in mapping(record.get("trace")):
            return True
        timed = "startTime" in record or "start_time" in record
        kind = str(record.get("type"))
        known = kind.isupper() or kind.upper() in (*_KINDS, "SPAN")
        return timed and ("traceId" in record or "trace_id" in record) and known

    def add(self, record: dict[str, Any], source: str) -> Found:
        return _spans(record)


def _spans(record: dict[str, Any]) -> list[Span]:
    if isinstance(record.get("data"), list):
        return [span for row in record["data"] for span in _spans(row)]
    trace = mapping(record.get("trace")) or record
    observations = record.get("observations") or trace.get("observations")
    if observations is None and "type" in record:
        return [_span(record, {})]
    if not observations or not all(isinstance(observation, dict) for observation in observations):
        raise InputError("this Langfuse trace comes without its observations; export those too")
    return [_span(observation, trace) for observation in observations]


def _span(row: dict[str, Any], trace: dict[str, Any]) -> Span:
    start = seconds(first(row, "startTime", "start_time")) or 0.0
    metadata = mapping(unquoted(row.get("metadata")))
    span = Span(
        label(first(row, "traceId", "trace_id") or trace["id"]) or "",
        label(row["id"]) or "",
        label(first(row, "parentObservationId", "parent_observation_id")) or "",
        label(row.get("name")) or "",
        start,
        max(seconds(first(row, "endTime", "end_time")) or start, start),
    )
    if not span.trace_id or not span.id:
        raise InputError("a Langfuse observation has no id or no trace id")
    if span.parent == f"t-{span.trace_id}":  # the stand-in for the trace itself
        span.parent = ""
    translate(span, mapping(metadata.get("attributes")))  # what came by OpenTelemetry keeps its attributes
    span.kind = _KINDS.get(str(row.get("type")).upper(), span.kind)
    span.service = label(trace.get("name") or first(row, "traceName", "trace_name"))
    span.session = label(first(trace or row, "sessionId", "session_id")) or span.session
    span.agent = span.agent or label(metadata.get("lc_agent_name"))
    given, output = unquoted(row.get("input")), unquoted(row.get("output"))
    if span.kind == "model":
        _fill_model(span, row, given, output)
    elif span.kind == "tool" and (span.result is None or span.call is None):
        call_id, tool = (span.call.id, span.call.tool) if span.call else (None, span.name or "tool")
        set_call(span, call_id, tool, json_of(given), output)
    if str(row.get("level")).upper() == "ERROR":
        set_error(span, spell(first(row, "statusMessage", "status_message") or ""))
    return span


def _fill_model(span: Span, row: dict[str, Any], given: Any, output: Any) -> None:
    request = embedded(given)
    tools = mapping(request).get("tools") or mapping(output).get("tools")
    if isinstance(request, list):  # the LangChain handler lists tool definitions as messages
        tools = [message["content"] for message in request if _defines_tool(message)] or tools
        request = [message for message in request if not _defines_tool(message)]
    span.tools = span.tools or definitions(tools)
    span.inputs = conversation(request) or span.inputs
    if span.inputs and isinstance(instructions := mapping(output).get("instructions"), str):
        span.inputs = (Prompt("system", instructions), *span.inputs)
    span.reply = span.reply or reply(output)
    span.model = label(first(row, "model", "providedModelName", "provided_model_name")) or span.model
    cost = number(first(row, "totalCost", "total_cost", "calculatedTotalCost")) or None
    usage = span.usage or _usage(row)
    if usage is not None:
        cache = usage.cache_read_tokens, usage.cache_write_tokens
        span.usage = tokens(usage.input_tokens, usage.output_tokens, *cache, usage.usd or cost)


def _defines_tool(message: Any) -> bool:
    if not isinstance(message, dict) or message.get("role") != "tool" or "tool_call_id" in message:
        return False
    return not mapping(message.get("content")).keys().isdisjoint(("function", "input_schema", "parameters"))


def _usage(row: dict[str, Any]) -> Usage | None:
    """Langfuse splits tokens into buckets that do not overlap, such as `input` and `input_cached_tokens`."""
    buckets = mapping(first(row, "usageDetails", "usage_details")) or mapping(row.get("usage"))
    if "input" not in buckets and "output" not in buckets:
        plain = {"input_tokens": row.get("inputUsage") or None, "output_tokens": row.get("outputUsage") or None}
        return read_usage(buckets) or read_usage(row) or read_usage(plain)
    counts = {name: count(value) for name, value in buckets.items()}
    total_input = sum(value for name, value in counts.items() if "input" in name)
    total_output = sum(value for name, value in counts.items() if name.startswith("output"))
    if total_input + total_output > counts.get("total", total_input + total_output):  # older SDKs let them overlap
        total_input, total_output = counts.get("input", 0), counts.get("output", 0)
    read = max((value for name, value in counts.items() if "cache_read" in name or "cached" in name), default=0)
    written = max((value for name, value in counts.items() if "cache_creation" in name or "_write" in name), default=0)
    return tokens(total_input, total_output, read, written)
