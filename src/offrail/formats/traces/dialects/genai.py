"""The OpenTelemetry GenAI conventions, in their current and older spellings."""

from typing import Any

from offrail.formats.parsing.content import json_of, text_of
from offrail.formats.parsing.messages import finish_reason
from offrail.formats.parsing.usage import tokens
from offrail.formats.parsing.values import embedded, first, label, mapping
from offrail.formats.traces.dialects.attributes import Attributes, definitions, history, reply, set_call
from offrail.formats.traces.span import Kind, Span
from offrail.model.events import Prompt, ToolCall, Usage

_KINDS: dict[str, Kind] = {
    "chat": "model",
    "chat.completions": "model",
    "generate_content": "model",
    "text_completion": "model",
    "execute_tool": "tool",
    "invoke_agent": "agent",
    "invoke_workflow": "agent",
}
_CACHE_READ = tuple(
    f"gen_ai.usage.{name}"
    for name in (
        *("cache_read.input_tokens", "cache_read_input_tokens", "cache_read_tokens"),
        *("details.cache_read_tokens", "input_cached_tokens", "input_tokens.cached"),
    )
)
_CACHE_WRITE = tuple(
    f"gen_ai.usage.{name}"
    for name in (
        *("cache_write.input_tokens", "cache_creation.input_tokens", "cache_creation_input_tokens"),
        *("cache_write_input_tokens", "cache_write_tokens", "details.cache_write_tokens"),
    )
)
_FINISH_REASONS = ("gen_ai.response.finish_reasons", "anthropic.message.stop_reason")
_MESSAGE_EVENTS = {f"gen_ai.{role}.message": role for role in ("system", "user", "assistant", "tool")}
# Some tool spans have their arguments and result in events of these names.
_TOOL_EVENT = "gen_ai.tool.message"
_CHOICE_EVENT = "gen_ai.choice"


def kind(attributes: Attributes) -> Kind | None:
    operation = attributes.get("gen_ai.operation.name")
    if operation in _KINDS:
        return _KINDS[operation]
    if operation is not None:
        # The list of operations is open, and whatever writes tokens is a model.
        writes = operation != "embeddings" and (usage(attributes) or Usage()).output_tokens > 0
        return "model" if writes and "gen_ai.request.model" in attributes else "other"
    if "gen_ai.tool.name" in attributes:
        return "tool"
    if first(attributes, "gen_ai.request.model", "gen_ai.response.model") is not None:
        return "model"
    return "agent" if "gen_ai.agent.name" in attributes and usage(attributes) else None


def usage(attributes: Attributes) -> Usage | None:
    return tokens(
        first(attributes, "gen_ai.usage.input_tokens", "gen_ai.usage.prompt_tokens"),
        first(attributes, "gen_ai.usage.output_tokens", "gen_ai.usage.completion_tokens"),
        first(attributes, *_CACHE_READ),
        first(attributes, *_CACHE_WRITE),
        first(attributes, "gen_ai.usage.cost", "operation.cost"),
    )


def fill(span: Span, attributes: Attributes) -> None:
    get = attributes.get
    if span.kind == "tool":
        arguments = json_of(first(attributes, "gen_ai.tool.call.arguments", _TOOL_EVENT))
        result = first(attributes, "gen_ai.tool.call.result", _CHOICE_EVENT)
        set_call(span, get("gen_ai.tool.call.id"), get("gen_ai.tool.name"), arguments, result)
    elif span.kind == "agent":
        span.usage = usage(attributes)
    elif span.kind == "model":
        span.usage = usage(attributes)
        span.model = label(first(attributes, "gen_ai.response.model", "gen_ai.request.model"))
        span.finish_reason = finish_reason(embedded(first(attributes, *_FINISH_REASONS)))
        span.fingerprint = label(
            first(attributes, "openai.response.system_fingerprint", "gen_ai.openai.response.system_fingerprint")
        )
        span.tools = definitions(get("gen_ai.tool.definitions"))
        span.inputs = history(span, first(attributes, "gen_ai.input.messages", "gen_ai.prompt"))
        span.reply = reply(first(attributes, "gen_ai.output.messages", "gen_ai.completion"))
        if span.inputs is not None and (system := get("gen_ai.system_instructions")):
            span.inputs = (Prompt("system", text_of(embedded(system))), *span.inputs)


def name_call(span: Span) -> None:
    """Name the tool after its span, where no attribute does."""
    call = span.call or ToolCall("", "")
    span.call = ToolCall(call.id, span.name.removeprefix("execute_tool ") or "tool", call.arguments)


def from_events(events: list[tuple[str, Attributes]]) -> Attributes:
    """The attributes that say what older versions put in span events, one event a message."""
    found: Attributes = {}
    for name, fields in events:
        body = mapping(fields.get("gen_ai.event.content")) or fields
        if name in (_TOOL_EVENT, _CHOICE_EVENT):
            found[name] = first(body, "content", "message")
        if name in _MESSAGE_EVENTS:
            message = {"content": embedded_parts(body.get("content")), "role": _MESSAGE_EVENTS[name]}
            message |= {"tool_calls": body.get("tool_calls"), "tool_call_id": body.get("id")}
            found.setdefault("gen_ai.input.messages", []).append(message)
        elif name == _CHOICE_EVENT:
            message = mapping(body.get("message")) or {"content": embedded_parts(first(body, "message", "content"))}
            found.setdefault("gen_ai.output.messages", {"choices": [{**body, "message": message}]})
        elif name.startswith("gen_ai."):
            found |= body
        elif name == "tool.output":  # Claude Code's
            found[name] = fields
    return found


def embedded_parts(content: Any) -> Any:
    """Content that may be a list of parts spelt as JSON. Other JSON is somebody's text, and stays so."""
    parts = embedded(content)
    if isinstance(parts, list) and parts and isinstance(part := parts[0], dict):
        known = part.keys() & {"text", "toolUse", "toolResult", "tool_use_id", "image_url", "source"}
        if known or part.get("type") == "tool_use":
            return parts
    return content
