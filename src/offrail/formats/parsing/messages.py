"""One message or model response, in any provider's or framework's shape, as events.

The shapes are OpenAI's (chat and Responses), Anthropic's, Gemini's, LangChain's, the Vercel AI SDK's and that of the
OpenTelemetry GenAI conventions. A call that was recorded with no id has the id "".
"""

from typing import Any

from msgspec.structs import replace

from offrail.formats.parsing.content import MEDIA_PARTS, TEXT_PARTS, joined, json_of, part_text, shown, stub, text_of
from offrail.formats.parsing.hosted import SEARCHED, is_callers, paired, read_hosted
from offrail.formats.parsing.usage import read_usage
from offrail.formats.parsing.values import embedded, first, label, mapping, number, spell
from offrail.model.errors import InputError
from offrail.model.events import PAUSED, Generation, HostedCall, Prompt, Status, ToolCall, ToolResult

Message = Prompt | Generation | ToolResult

ROLES = {
    **dict.fromkeys(("system", "developer"), "system"),
    **dict.fromkeys(("user", "human"), "user"),
    **dict.fromkeys(("assistant", "ai", "model"), "assistant"),
    **dict.fromkeys(("tool", "function", "ipython", "tool-response"), "tool"),
}
_FINISH_REASONS = {
    **dict.fromkeys(("end_turn", "stop_sequence", "completed"), "stop"),
    **dict.fromkeys(("tool_use", "tool_call", "tool-calls", "function_call"), "tool_calls"),
    **dict.fromkeys(("max_tokens", "max_output_tokens", "model_context_window_exceeded"), "length"),
    **dict.fromkeys(("content-filter", "content_filtered", "safety", "guardrail_intervened"), "content_filter"),
    **dict.fromkeys(("pause_turn", "compaction"), PAUSED),
    "server_timeout": "error",
    "failed": "error",
    "functioncall": "tool_calls",
    "toolcalls": "tool_calls",
}
_CALL_PARTS = frozenset({"tool_use", "tool_call", "tool-call"})
_RESULT_PARTS = frozenset({"tool_result", "tool_call_response", "tool-result", "tool-error"})
_APPROVAL_REQUEST = "mcp_approval_request"
_RESULT_KEYS = ("function_response", "functionResponse", "toolResult")  # in parts that have no type


def finish_reason(reason: Any) -> str | None:
    if isinstance(reason, list):
        reason = reason[0] if reason else None
    if not reason or not isinstance(reason, str):
        return None
    reason = reason.lower().removeprefix("finishreason.")
    return _FINISH_REASONS.get(reason, reason)


def read_messages(messages: Any) -> list[Message]:
    """A conversation. Neighbouring items of one reply, as the Responses API lists them, become one generation."""
    if isinstance(messages, str):
        return [Prompt("user", shown(messages))]
    events: list[Message] = []
    for message in messages:
        if isinstance(message, list):  # LangChain wraps a conversation in a batch of one
            events += read_messages(message)
        else:
            append_message(events, message, read_message(message))
    return events


def append_message(events: list[Any], message: dict[str, Any], new: list[Message]) -> None:
    """Add the events of a message to a conversation, joining an item to the reply that it is part of."""
    last = events[-1] if new and events and "type" in message else None
    if isinstance(last, Generation) and _continues(last, message, new[0]):
        events[-1] = _with_results(merged([last, *new]), new)
    else:
        events += new


def _continues(reply: Generation, item: dict[str, Any], piece: Message) -> bool:
    if isinstance(piece, ToolResult):
        return any(call.id == piece.call_id for call in reply.hosted)
    if not isinstance(piece, Generation):
        return False
    if "role" in item:
        return "stop_reason" not in item and bool(reply.hosted) and not reply.calls and reply.finish_reason is None
    if piece.hosted:  # a call that was approved runs in the next reply
        return reply.finish_reason != PAUSED and read_hosted(item) is not None
    return is_callers(item) or item["type"] == _APPROVAL_REQUEST


def _with_results(reply: Generation, events: list[Message]) -> Generation:
    """A result that comes within a reply is the provider's, and so is its call."""
    ended = [HostedCall(e.call_id, "", None, e.text, e.status) for e in events if isinstance(e, ToolResult)]
    if not ended:
        return reply
    ids = {result.id for result in ended}
    ran = (HostedCall(call.id, call.tool, call.arguments) for call in reply.calls if call.id in ids)
    calls = tuple(call for call in reply.calls if call.id not in ids)
    return replace(reply, calls=calls, hosted=paired((*reply.hosted, *ran, *ended)))


def read_message(message: dict[str, Any], at: float | None = None, lane: str = "") -> list[Message]:
    """One message, which may hold several events: Anthropic puts tool results in the user's turn."""
    if not isinstance(message, dict):
        raise InputError("a message must be an object")
    events = _message(message) if "role" in message else _unnamed(message)
    return events if at is None and not lane else [replace(event, at=at, lane=lane) for event in events]


def read_reply(response: Any) -> Generation:
    """A model's response, or only its message, with whatever it says of usage, model and finish reason."""
    if isinstance(response, list):
        return merged(
            _message({"role": "assistant", "content": response}) if _are_parts(response) else read_messages(response)
        )
    if not isinstance(response, dict):
        return Generation(text_of(response))
    choices = first(response, "choices", "candidates", "generations")
    choice = choices[0] if choices else response
    choice = choice[0] if isinstance(choice, list) else choice
    message = first(choice, "message", "delta", "content") if choices else response.get("message")
    if isinstance(response.get("output"), list):
        items = read_messages(response["output"])
        reply = _with_results(merged([Generation(""), *items]), items)
    elif isinstance(message, dict):
        reply = merged(_unnamed(message) if "lc" in message else _message({**message, "role": "assistant"}))
    elif isinstance(content := response.get("content"), dict) and "parts" in content:
        reply = merged(_message({**content, "role": "assistant"}))
    elif "lc" in response or "data" in response:
        reply = merged(_unnamed(response))
    elif not choice.keys().isdisjoint(("content", "parts", "tool_calls", "role")):
        reply = merged(_message({**choice, "role": "assistant"}))
    else:
        reply = Generation(text_of(choice.get("text")))
    reason = first(choice, "finish_reason", "finishReason") or mapping(response.get("incomplete_details")).get("reason")
    if reason is None and response.get("object") == "response":
        reason = "tool_calls" if reply.calls else reply.finish_reason or response.get("status")
    if first(choice, "grounding_metadata", "groundingMetadata") or (choices and response.get("citations")):
        reply = replace(reply, hosted=(*reply.hosted, SEARCHED))
    return replace(
        reply,
        usage=read_usage(first(response, "usage", "usage_metadata", "usageMetadata")) or reply.usage,
        logprobs=_logprobs(choice.get("logprobs")) or reply.logprobs,
        model=label(first(response, "model", "model_version", "modelVersion")) or reply.model,
        finish_reason="refusal" if reply.finish_reason == "refusal" else finish_reason(reason) or reply.finish_reason,
        fingerprint=label(response.get("system_fingerprint")) or reply.fingerprint,
    )


def merged(events: list[Message]) -> Generation:
    """The pieces of one reply as one generation. Later pieces have the later word on usage and finish reason."""
    pieces = [event for event in events if isinstance(event, Generation)]
    if len(pieces) < 2:
        return pieces[0] if pieces else Generation(None)
    latest = {
        field: value
        for piece in pieces
        for field in ("usage", "model", "finish_reason", "fingerprint", "at")
        if (value := getattr(piece, field)) is not None
    }
    calls = tuple(call for piece in pieces for call in piece.calls)
    hosted = paired(call for piece in pieces for call in piece.hosted)
    return replace(pieces[0], text=joined([piece.text for piece in pieces]), calls=calls, hosted=hosted, **latest)


def _unnamed(message: dict[str, Any]) -> list[Message]:
    """A message with no role: an item of the Responses API, or one of LangChain's three serialisations."""
    kind = message.get("type")
    if isinstance(message.get("kwargs"), dict) and "lc" in message:
        role = message["id"][-1].removesuffix("Chunk").removesuffix("Message")
        return _message({"role": role, **message["kwargs"]})
    if not isinstance(kind, str):
        raise InputError("a message has no `role`")
    if (role := kind.removesuffix("MessageChunk").lower()) in ROLES:
        return _message({**(mapping(message.get("data")) or message), "role": role})
    if is_callers(message):
        arguments = first(message, "arguments", "action", "actions", "operation")
        arguments = {"input": message.get("input")} if arguments is None and "input" in message else arguments
        name = label(message.get("name")) or kind.removesuffix("_call")
        return [Generation("", (ToolCall(label(first(message, "call_id", "id")) or "", name, json_of(arguments)),))]
    if kind.endswith("_call_output") or kind in ("program_output", "tool_search_output"):
        status = Status.ERROR if message.get("status") == "failed" else Status.OK if "tools" in message else None
        output = text_of(first(message, "output", "result", "tools"))
        return [ToolResult(label(first(message, "call_id", "id")) or "", output, status)]
    if kind == _APPROVAL_REQUEST:
        return [Generation("", finish_reason=PAUSED)]
    if hosted := read_hosted(message):
        return [Generation(_drawn([hosted]), hosted=(hosted,))]
    return []  # reasoning, and lists of tools


def _drawn(hosted: list[HostedCall]) -> str:
    """An image may be all that a reply has to say."""
    drawn = (call for call in hosted if call.tool == "image_generation" and call.status is not Status.ERROR)
    return "\n".join(call.result or "" for call in drawn)


def _message(message: dict[str, Any]) -> list[Message]:
    role = ROLES.get(str(message["role"]).strip().lower())
    if role is None:
        raise InputError(f"the role {spell(message['role'])[:40]!r} is none of system, user, assistant and tool")
    content = first(message, "content", "parts")
    if role == "tool" and not _holds_results(content):
        failed = message.get("is_error") or message.get("status") == "error"
        call_id = label(first(message, "tool_call_id", "tool_use_id", "call_id")) or ""
        return [ToolResult(call_id, text_of(content), Status.ERROR if failed else None)]
    calls: list[ToolCall] = []
    results: list[Message] = []
    hosted: list[HostedCall] = []
    if isinstance(content, list):
        texts = _split_parts(content, calls, results, hosted)
        text = joined(texts)
        if not texts and role != "assistant" and (results or _holds_results(content)):
            return results
    else:
        text = text_of(content) if content is not None else "" if role == "assistant" else None
    if role == "assistant":
        return [_generation(message, text, calls, hosted), *results]
    return [*results, Prompt("user" if role == "user" else "system", text)]


def _are_parts(items: list[Any]) -> bool:
    """Whether a list is the content of one message, and not a list of messages."""
    kinds = (_part_kind(item) for item in items if isinstance(item, dict))
    return any(kind in TEXT_PARTS or kind in _CALL_PARTS for kind in kinds)


def _part_kind(part: dict[str, Any]) -> Any:
    return "tool-call" if "toolCallType" in part else part.get("type")


def _holds_results(content: Any) -> bool:
    if not isinstance(content, list) or not content or not isinstance(part := content[0], dict):
        return False
    return str(part.get("type")) in _RESULT_PARTS or not part.keys().isdisjoint(_RESULT_KEYS)


def _split_parts(
    parts: list[Any], calls: list[ToolCall], results: list[Message], hosted: list[HostedCall]
) -> list[str | None]:
    """Sort content parts into calls, results and the texts that are returned. Reasoning is left out."""
    texts: list[str | None] = []
    for part in parts:
        kind = _part_kind(part) if isinstance(part, dict) else None
        if not isinstance(part, dict):
            texts.append(text_of(part))
        elif kind in TEXT_PARTS or kind in MEDIA_PARTS:
            texts.append(part_text(part))
        elif kind in _CALL_PARTS and not part.get("providerExecuted"):
            calls.append(_call(part))
        elif kind in _RESULT_PARTS and not part.get("providerExecuted"):
            if part.get("status") != "running":  # the result itself comes later
                results.append(_result(part))
        elif ran := read_hosted(part):
            hosted.append(ran)
        elif kind == "refusal":
            texts.append(text_of(part.get("refusal")))
        elif kind is not None:
            continue
        elif call := first(part, "function_call", "functionCall", "toolUse"):
            calls.append(_call({**call, "args": call.get("args") or {}}))
        elif result := first(part, *_RESULT_KEYS):
            results.append(_result(result))
        elif media := first(part, "inline_data", "inlineData", "image"):
            texts.append(stub(spell(media)))
        elif "text" in part and not part.get("thought"):
            texts.append(text_of(part["text"]))
    return texts


def _call(call: dict[str, Any]) -> ToolCall:
    inner = first(call, "function", "custom")
    inner = inner if isinstance(inner, dict) else call
    name = label(first(inner, "name", "toolName"))
    if name is None:
        raise InputError("a tool call has no `name`")
    arguments = first(inner, "arguments", "input", "args")
    if "custom" in call and inner is not call:  # free text, which must not read as broken JSON
        arguments = {"input": arguments}
    call_id = label(first(call, "call_id", "id", "toolCallId", "toolUseId")) or ""
    return ToolCall(call_id, name, json_of(arguments))


def _result(part: dict[str, Any]) -> ToolResult:
    value = first(part, "content", "response", "result", "output", "error")
    failed = bool(part.get("is_error") or part.get("isError")) or part.get("status") == "error"
    status = Status.ERROR if failed or part.get("type") == "tool-error" else None
    if isinstance(value, dict) and value.keys() <= {"type", "value", "reason"} and "toolCallId" in part:
        kind = str(value.get("type"))
        status = Status.ERROR if kind.startswith("error") else Status.DENIED if kind.endswith("denied") else status
        value = first(value, "value", "reason")
    if value is None and part.get("type") == "tool_result":
        value = ""
    call_id = label(first(part, "tool_use_id", "toolCallId", "toolUseId", "tool_call_id", "id")) or ""
    return ToolResult(call_id, text_of(value), status)


def _generation(
    message: dict[str, Any], text: str | None, calls: list[ToolCall], hosted: list[HostedCall]
) -> Generation:
    extras = mapping(message.get("additional_kwargs"))
    listed = embedded(message.get("tool_calls") or extras.get("tool_calls"))
    if listed and not isinstance(listed, list):
        raise InputError("`tool_calls` must be a list")
    if listed:  # LangChain gives the calls both here and among the parts
        calls = [_call(call) for call in listed]
    elif message.get("function_call"):
        calls = [_call(message["function_call"])]
    details = mapping(message.get("response_metadata"))
    reason = first(message, "finish_reason", "stop_reason") or first(details, "finish_reason", "stop_reason")
    if message.get("refusal"):
        text, reason = text_of(message["refusal"]), "refusal"
    hosted += filter(None, map(read_hosted, extras.get("tool_outputs") or ()))
    if message.get("annotations"):
        hosted.append(SEARCHED)
    if text == "" and not calls:
        media = first(message, "audio", "images") or first(extras, "audio", "images")
        text = label(mapping(media).get("transcript")) or stub(spell(media)) if media else _drawn(hosted)
    if not reason and isinstance(content := message.get("content"), list):
        kinds = (mapping(part.get("value") or part).get("type") for part in content if isinstance(part, dict))
        reason = PAUSED if _APPROVAL_REQUEST in kinds else None
    return Generation(
        text,
        tuple(calls),
        read_usage(first(message, "usage", "usage_metadata") or first(details, "token_usage", "usage")),
        _logprobs(first(message, "token_logprobs", "logprobs")),
        label(message.get("model") or first(details, "model_name", "model")),
        finish_reason(reason),
        label(message.get("system_fingerprint") or details.get("system_fingerprint")),
        hosted=paired(hosted) if hosted else (),
    )


def _logprobs(source: Any) -> list[float] | None:
    entries = source.get("content") if isinstance(source, dict) else source
    if not isinstance(entries, list):
        return None
    values = (number(entry.get("logprob") if isinstance(entry, dict) else entry) for entry in entries)
    return [value for value in values if value is not None]
