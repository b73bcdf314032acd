"""Run files: one run as an object with `messages`, read from any provider's shape and written in OpenAI's.

What that shape cannot say goes under the key ``offrail``. On a message it holds the event's fields that would otherwise
read differently. On the run it holds the format's version, and the events that are no messages.
"""

from contextlib import suppress
from datetime import UTC, datetime
from typing import Any

import msgspec
from msgspec.structs import replace

from offrail.formats.parsing.content import text_of
from offrail.formats.parsing.messages import Message, append_message, read_message
from offrail.formats.parsing.tools import read_tools
from offrail.formats.parsing.values import MISSHAPEN, explain, first, label, seconds
from offrail.formats.readers.plain_run import read_plain_run
from offrail.formats.readers.reader import Found, Reader
from offrail.model.errors import InputError
from offrail.model.events import (
    Data,
    Event,
    Gap,
    Generation,
    Prompt,
    Recording,
    RunEnded,
    RunInfo,
    Status,
    ToolResult,
    Tools,
    ToolSpec,
    Usage,
)

VERSION = 1
EXTENSION = "offrail"
_NO_EVENTS = ("reasoning", "_call", "_output", "_list_tools", "_request", "_response", "compaction", "_reference")
_UNREAD_KEYS = ("toolCalls", "tool_uses", "toolUses", "toolInvocations", "functionCall", "function_calls", "message")


class _Aside(msgspec.Struct):
    before: int  # the index of the next message
    event: Event


class _Extension(msgspec.Struct, omit_defaults=True):
    version: int
    events: list[_Aside] = []
    tools_at: float | None = None


class RunFile(Reader):
    @staticmethod
    def recognise(record: dict[str, Any]) -> bool:
        return "messages" in record or "role" in record

    def __init__(self, source: str) -> None:
        super().__init__(source)
        self._messages: list[Any] = []  # of a file that has one message a line

    def add(self, record: dict[str, Any], source: str) -> Found:
        if "role" in record and "messages" not in record:
            self._messages.append(record)
            return ()
        return [read_run(record, source)]

    def add_json(self, record: bytes, source: str) -> Found | None:
        recording = read_plain_run(record, source)
        return None if recording is None else [recording]

    def finish(self) -> Found:
        return [read_run({"messages": self._messages}, self.source)] if self._messages else ()


def read_run(run: dict[str, Any], source: str = "") -> Recording:
    """Raises InputError, naming the message at fault. A run with no id is named after ``source``."""
    messages = run.get("messages")
    if not isinstance(messages, list):
        raise InputError("a run needs `messages`, a list")
    extension = _extension(run[EXTENSION]) if run.get(EXTENSION) is not None else None
    asides: dict[int, list[Event]] = {}
    for aside in extension.events if extension else ():
        asides.setdefault(min(aside.before, len(messages)), []).append(aside.event)
    events: list[Event] = []
    if specs := read_tools(first(run, "tools", "functions")):
        events.append(Tools(specs, at=extension.tools_at if extension else None))
    if run.get("system"):
        events.append(Prompt("system", text_of(run["system"])))
    complete = True
    for index, message in enumerate(messages):
        events += asides.get(index, ())
        try:
            new = _read(message)
            if complete and not extension and _holds_more(message, new):
                events.append(Gap(Data.CALLS, f"messages[{index}] is in a shape that offrail reads only in part"))
                complete = False
            append_message(events, message, new)
        except MISSHAPEN as error:
            raise InputError(f"messages[{index}]: {explain(error)}") from None
    if not complete and not any(isinstance(event, Message) for event in events):
        raise InputError("none of its `messages` is in a shape that offrail reads")
    if extension:
        events += asides.get(len(messages), ())
    else:
        events = [*with_call_ids(events), RunEnded()]
    name = label(run.get("id")) or source
    return Recording(RunInfo(name, *(label(run.get(key)) for key in _INFO_KEYS)), events, source)


_INFO_KEYS = ("agent", "task", "parent", "session", "release")


def _holds_more(message: dict[str, Any], events: list[Message]) -> bool:
    """Whether a message has calls, or anything at all, under names that were not read."""
    if not events:
        return not str(message.get("type")).endswith(_NO_EVENTS)
    if not isinstance(reply := events[0], Generation) or reply.calls:
        return False
    if any(message.get(key) for key in _UNREAD_KEYS):
        return True
    parts = content if isinstance(content := first(message, "content", "parts"), list) else ()
    kinds = (str(part.get("type")).lower() for part in parts if isinstance(part, dict))
    return any(kind.startswith(("tool", "function")) and not kind.startswith("tool_search") for kind in kinds)


def with_call_ids(events: list[Event]) -> list[Event]:
    """Number the calls that were recorded with no id, and give results with none to the open calls in order."""
    waiting: dict[str, None] = {}
    for index, event in enumerate(events):
        if isinstance(event, Generation):
            if not all(call.id for call in event.calls):
                calls = (replace(call, id=call.id or f"call-{index}-{n}") for n, call in enumerate(event.calls))
                event = events[index] = replace(event, calls=tuple(calls))
            waiting = dict.fromkeys(call.id for call in event.calls)
        elif isinstance(event, ToolResult):
            if not event.call_id and waiting:
                event = events[index] = replace(event, call_id=next(iter(waiting)))
            waiting.pop(event.call_id, None)
    return events


def _extension(fields: Any) -> _Extension:
    version = fields.get("version") if isinstance(fields, dict) else None
    if isinstance(version, int) and version > VERSION:
        raise InputError(f"the run is in version {version} of the format; upgrade offrail to read it")
    try:
        return msgspec.convert(fields, _Extension)
    except msgspec.ValidationError as error:
        raise InputError(f"in `{EXTENSION}`: {error}") from None


def _read(message: Any) -> list[Message]:
    if not isinstance(message, dict):
        raise InputError("a message must be an object")
    events = read_message(message, seconds(message.get("timestamp")))
    if exact := message.get(EXTENSION):
        events[0] = msgspec.convert(msgspec.to_builtins(events[0]) | exact, type(events[0]))
    return events


def write_run(recording: Recording) -> dict[str, Any]:
    """Plain JSON values, from which `read_run` gives back the same events."""
    info, events = recording.info, recording.events
    run: dict[str, Any] = {"id": info.id} | {key: getattr(info, key) for key in _INFO_KEYS if getattr(info, key)}
    extension = _Extension(VERSION)
    if events and isinstance(offer := events[0], Tools) and offer.tools and not offer.lane:
        tools = [_tool(spec) for spec in offer.tools]
        if read_tools(tools) == offer.tools:
            run["tools"], extension.tools_at, events = tools, offer.at, events[1:]
    messages = run["messages"] = []
    for event in events:
        if isinstance(event, Message):
            messages.append(_exact_message(event))
        else:
            extension.events.append(_Aside(len(messages), event))
    run[EXTENSION] = msgspec.to_builtins(extension)
    return run


def _tool(spec: ToolSpec) -> dict[str, Any]:
    function = {"name": spec.name, "description": spec.description, "parameters": spec.parameters}
    return {"type": "function", "function": {key: value for key, value in function.items() if value}}


def _exact_message(event: Message) -> dict[str, Any]:
    message = _message(event)
    if event.at is not None:
        with suppress(OverflowError, ValueError, OSError):  # a time in no calendar is kept in the extension alone
            message["timestamp"] = datetime.fromtimestamp(event.at, UTC).isoformat()
    plain = _read(message)[0]
    if plain != event:
        fields = (field for field in event.__struct_fields__ if getattr(event, field) != getattr(plain, field))
        message[EXTENSION] = {field: msgspec.to_builtins(getattr(event, field)) for field in fields}
    return message


def _message(event: Message) -> dict[str, Any]:
    if isinstance(event, Prompt):
        return {"role": "user" if event.role == "user" else "system", "content": event.text}
    if isinstance(event, ToolResult):
        failed = {"is_error": True} if event.status is Status.ERROR else {}
        return {"role": "tool", "tool_call_id": event.call_id, "content": event.text, **failed}
    calls = [
        {"id": call.id, "type": "function", "function": {"name": call.tool or "tool", "arguments": call.arguments}}
        for call in event.calls
    ]
    optional = {
        "tool_calls": calls,
        "usage": event.usage and _usage(event.usage),
        "token_logprobs": event.logprobs,
        "model": event.model,
        "finish_reason": event.finish_reason,
        "system_fingerprint": event.fingerprint,
    }
    return {"role": "assistant", "content": event.text} | {key: value for key, value in optional.items() if value}


def _usage(usage: Usage) -> dict[str, Any]:
    counts: dict[str, Any] = {"prompt_tokens": usage.input_tokens, "completion_tokens": usage.output_tokens}
    if usage.cache_read_tokens or usage.cache_write_tokens:
        cached = {"cached_tokens": usage.cache_read_tokens, "cache_write_tokens": usage.cache_write_tokens}
        counts["prompt_tokens_details"] = cached
    if usage.usd is not None:
        counts["cost"] = usage.usd
    return counts
