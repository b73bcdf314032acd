"""OTLP log requests: GenAI events, and Claude Code's and Codex's own. Other records are dropped."""

import re
from collections.abc import Iterable
from typing import Any

from offrail.footprint.text import digest
from offrail.formats.parsing.content import json_of, text_of
from offrail.formats.parsing.usage import tokens
from offrail.formats.parsing.values import MISSHAPEN, count, explain, first, label, mapping, parse, seconds, spell
from offrail.formats.readers.claude_code import success, without_description
from offrail.formats.readers.codex import tool_result
from offrail.formats.readers.codex_scripts import SCRIPT_TOOL
from offrail.formats.readers.injected import prompts
from offrail.formats.traces import logged_content, otlp_logs
from offrail.formats.traces.otlp import SpanBatch
from offrail.formats.traces.otlp_logs import LogEvent
from offrail.formats.traces.session_events import SCRIPT
from offrail.formats.traces.span import Span
from offrail.model.errors import InputError
from offrail.model.events import Generation, Status, ToolCall

_CLAUDE_CODE, _CODEX = "claude_code.", "codex."
_WANTED = (*logged_content.EVENTS, _CLAUDE_CODE, _CODEX)
_MAIN_THREAD = ("sdk", "repl_main_thread")
_SCRIPT_HEADER = re.compile(r"Script (completed|running)?.*\nWall time.*\nOutput:\n*")
_FALSE = (False, "false")


def recognise(record: dict[str, Any]) -> bool:
    return not record.keys().isdisjoint(otlp_logs.GROUPS)


def decode(body: bytes, *, json: bool) -> SpanBatch:
    """Raises InputError if the body as a whole is not a log request."""
    if json:
        return read_request(parse(body) if body.strip() else {})
    return _read(otlp_logs.from_protobuf(body, _WANTED), SpanBatch())


def read_request(request: Any) -> SpanBatch:
    batch = SpanBatch()
    return _read(otlp_logs.from_json(request, _WANTED, batch), batch)


def _read(events: Iterable[LogEvent], batch: SpanBatch) -> SpanBatch:
    content = []
    for event in events:
        if event.name.startswith(logged_content.EVENTS):
            content.append(event)
            continue
        try:
            span = _reported(event)
            (_codex if event.name.startswith(_CODEX) else _claude_code)(span, event)
            if span.kind != "other" and not span.session:
                raise InputError(f"{event.name} names no session")
            batch.spans += [span] if span.kind != "other" else []
        except MISSHAPEN as error:
            batch.reject(explain(error))
    logged_content.read_parts(content, batch)
    return batch


def _reported(event: LogEvent) -> Span:
    """What all events share. The run is the session, as it is for hooks and log files."""
    attributes = event.attributes
    session = label(first(attributes, "session.id", "conversation.id"))
    end = event.nanos / 1e9 or seconds(attributes.get("event.timestamp")) or 0.0
    identity = [event.name, event.nanos, *map(attributes.get, ("event.timestamp", "event.sequence", "call_id"))]
    span = Span(session or "", f"{digest(spell(identity)):x}", name=event.name, session=session, reported=True)
    span.start, span.end = end - count(attributes.get("duration_ms")) / 1000, end
    span.service, span.instance, span.task, span.release = event.origin
    span.model = label(attributes.get("model"))
    return span


def _claude_code(span: Span, event: LogEvent) -> None:
    get, name = event.attributes.get, event.name.removeprefix(_CLAUDE_CODE)
    span.trace_id = event.trace_id or span.trace_id  # with tracing on, spans tell of the same turn
    source = label(get("query_source")) or _MAIN_THREAD[0]
    aside = not source.startswith(_MAIN_THREAD)  # a sub-agent, or a chore such as a title
    span.parent = label(get("agent_id")) or (source if aside else "")
    if name == "user_prompt":
        span.kind, span.inputs = "agent", tuple(prompts(text_of(get("prompt"))))
    elif name == "api_request":
        cache = get("cache_read_tokens"), get("cache_creation_tokens")
        span.usage = tokens(get("input_tokens") or 0, get("output_tokens"), *cache, get("cost_usd"), apart=True)
        span.kind, span.emitter = "model", "claude_code"
    elif name == "api_error":
        span.kind, span.error = "model", f"{get('status_code') or ''} {get('error') or ''}".strip()
    elif name == "assistant_response" and (not aside or get("agent_id")):
        span.kind, span.reply = "model", Generation(text_of(get("response")))
    elif name in ("tool_decision", "tool_result"):
        tool = label(get("tool_name")) or "tool"
        span.kind, span.call = "tool", ToolCall(label(get("tool_use_id")) or span.id, tool, _arguments(event))
        if get("decision") == "reject":
            span.status = Status.DENIED
        elif name == "tool_decision":  # it is under way; with no id, its result could not take its place
            span.kind, span.paused = "tool" if get("tool_use_id") else "other", True
        else:
            span.status = Status.ERROR if get("success") in _FALSE else success(tool)
            # All failed commands have the same error, so it is no result to compare.
            span.result = None if get("error_type") == "ShellError" else text_of(get("error"))


def _arguments(event: LogEvent) -> str | None:
    get = event.attributes.get
    given, command = mapping(get("tool_input")), mapping(get("tool_parameters")).get("full_command")
    if command:
        return json_of(without_description(given) | {"command": command})
    if given and count(get("tool_input_size_bytes")) > len(spell(given).encode()):
        given["other_arguments"] = "<REDACTED>"  # long values are cut, and must not compare equal
    return json_of(without_description(given) or None)


def _codex(span: Span, event: LogEvent) -> None:
    get, name = event.attributes.get, event.name.removeprefix(_CODEX)
    if name == "user_prompt":
        span.kind, span.inputs = "agent", tuple(prompts(text_of(get("prompt"))))
    elif name in ("api_request", "websocket_request") and "responses" in spell(get("endpoint") or "responses"):
        span.kind, code = "model", count(get("http.response.status_code"))
        if code >= 400 or get("error.message"):
            span.error = f"{code or ''} {get('error.message') or ''}".strip()
    elif get("input_token_count") is not None:
        cache = get("cached_token_count"), get("cache_write_token_count")
        span.kind, span.usage = "model", tokens(get("input_token_count"), get("output_token_count"), *cache)
    elif name == "tool_result":
        tool, arguments, output = label(get("tool_name")) or "tool", get("arguments"), text_of(get("output"))
        status = Status.ERROR if get("success") in _FALSE else None
        if tool == SCRIPT_TOOL and (header := _SCRIPT_HEADER.match(output or "")):
            span.name, output, status = SCRIPT, header.string[header.end() :], None if header[1] else Status.ERROR
        result = tool_result("", output, status, None)
        if (arguments := json_of(arguments)) and not arguments.startswith("{"):
            arguments = json_of({"input": arguments})  # a patch or a script
        span.kind, span.call = "tool", ToolCall(label(get("call_id")) or span.id, tool, arguments)
        span.result, span.status = result.text, result.status
