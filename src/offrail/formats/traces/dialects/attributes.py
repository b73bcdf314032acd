"""Shapes of attribute that several dialects share."""

from functools import lru_cache
from itertools import chain
from typing import Any

import msgspec

from offrail.formats.parsing.content import HIDDEN, text_of
from offrail.formats.parsing.messages import Message, read_message, read_messages, read_reply
from offrail.formats.parsing.values import MISSHAPEN, embedded, first, label, parse, spell
from offrail.formats.traces.span import MESSAGE_CHARS, MESSAGES_KEPT, Span
from offrail.model.events import Generation, Prompt, Status, ToolCall, ToolResult

Attributes = dict[str, Any]
_REPLY_KEYS = ("role", "choices", "candidates", "generations", "usage", "usage_metadata")  # no answer has these
_LONG_CHARS = 16_384
_split = msgspec.json.Decoder(list[msgspec.Raw]).decode


def numbered(attributes: Attributes, prefix: str) -> list[Attributes]:
    """A flattened list, ``PREFIX.N.key``, in the order of N. The numbers may have holes."""
    items: dict[str, Attributes] = {}
    skip = len(prefix)
    for key, value in attributes.items():
        if key.startswith(prefix):
            index, _, rest = key[skip:].partition(".")
            if index in items:
                items[index][rest] = value
            elif index.isdecimal():
                items[index] = {rest: value}
    return [items[index] for index in sorted(items, key=int)]


def definitions(value: Any) -> tuple[str, ...]:
    return (spell(value),) if value else ()


def conversation(value: Any) -> tuple[Message, ...] | None:
    """The messages in a model's input: a list of them, a request that holds one, or a bare prompt."""
    request = embedded(value)
    system = None
    if isinstance(request, dict):
        config = request.get("config") if isinstance(request.get("config"), dict) else {}
        system = first(request, "system", "instructions") or (config or {}).get("system_instruction")
        request = [request] if "role" in request else first(request, "messages", "contents", "input", "prompt")
    if not request or (isinstance(request, str) and (request in HIDDEN or request.startswith(("[{", '{"')))):
        return None  # JSON that stayed a string was cut off by a limit on attribute length
    try:
        messages = read_messages(request)
    except MISSHAPEN:
        return None
    return (Prompt("system", text_of(system)), *messages) if system else tuple(messages)


def history(span: Span, value: Any) -> tuple[Message, ...] | None:
    """Like `conversation`, but what an earlier span of the trace held is not parsed again."""
    try:
        items = _split(value) if type(value) is str and len(value) > _LONG_CHARS else ()
        parsed = [(_kept if len(item) < MESSAGE_CHARS else _parsed)(span.trace_id, bytes(item)) for item in items]
    except (*MISSHAPEN, msgspec.DecodeError):
        parsed = []
    return tuple(chain.from_iterable(parsed)) if parsed else conversation(value)


def _parsed(_trace_id: str, item: bytes) -> list[Message]:
    message = parse(item)
    if "type" in message:
        raise ValueError("an item may continue the one before it")
    return read_message(message)


_kept = lru_cache(MESSAGES_KEPT)(_parsed)


def reply(value: Any) -> Generation | None:
    """A model's output: a response, a list of messages, or bare text, which may itself be JSON."""
    response = embedded(value)
    if not response or (isinstance(response, str) and (response in HIDDEN or response.startswith(("[{", '{"')))):
        return None
    try:
        generation = read_reply(response)
    except MISSHAPEN:
        generation = Generation(None)
    understood = generation.text is not None or generation.calls
    message = response[0] if isinstance(response, list) else response
    if understood or (isinstance(message, dict) and not message.keys().isdisjoint(_REPLY_KEYS)):
        return generation
    return Generation(text_of(value))


def set_call(span: Span, call_id: Any, tool: Any, arguments: str | None, output: Any) -> None:
    """Describe a tool span. Wrappers around the result carry fresh ids, which would hide a repeat, so they go."""
    if arguments is not None and not isinstance(embedded(arguments), dict):
        arguments = spell({"input": arguments})  # the framework's own spelling, which is no fault of the model
    wrapped = isinstance(output, dict) or (isinstance(output, str) and _may_wrap(output))
    result = _unwrapped(embedded(output)) if wrapped else None
    span.result, span.status = (result.text, result.status) if result else (text_of(output), None)
    span.call = ToolCall(label(call_id) or (result.call_id if result else ""), label(tool) or "", arguments)


def _may_wrap(text: str) -> bool:
    return text.startswith("{") and ('"tool_call_id"' in text or '"isError"' in text)


def _unwrapped(output: Any) -> ToolResult | None:
    """The result inside a LangChain tool message or an MCP response."""
    if not isinstance(output, dict):
        return None
    if "isError" in output and "content" in output:
        return ToolResult("", text_of(output["content"]), Status.ERROR if output["isError"] else None)
    for message in (output, output.get("data"), output.get("kwargs")):
        if isinstance(message, dict) and "tool_call_id" in message and "content" in message:
            result = read_message({**message, "role": "tool"})[0]
            return result if isinstance(result, ToolResult) else None
    return _unwrapped(output.get("output"))
