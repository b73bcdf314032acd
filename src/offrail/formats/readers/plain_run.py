"""The quick way through the commonest input: a line of a run file in OpenAI's plain chat shape.

It decodes straight into typed records and gives the same events as `chat.read_run`. At the first thing that it does not
know, it declines, and that reader takes over.
"""

from functools import lru_cache
from typing import Annotated, Any, Literal

from msgspec import Meta, Raw, Struct, json

from offrail.formats.parsing.content import shown
from offrail.formats.parsing.messages import finish_reason
from offrail.formats.parsing.tools import read_tools
from offrail.formats.parsing.values import LARGEST_COUNT, label, parse, seconds
from offrail.model.errors import InputError
from offrail.model.events import (
    Event,
    Generation,
    Prompt,
    Recording,
    RunEnded,
    RunInfo,
    Status,
    ToolCall,
    ToolResult,
    Tools,
    Usage,
)

_Name = Annotated[str, Meta(min_length=1, max_length=128)]
_Count = Annotated[int, Meta(ge=0, lt=LARGEST_COUNT)]


class _Function(Struct, gc=False):
    name: _Name
    arguments: str


class _Call(Struct, gc=False):
    id: _Name
    function: _Function


class _Usage(Struct, gc=False, forbid_unknown_fields=True):
    completion_tokens: _Count
    prompt_tokens: _Count = 0
    total_tokens: int | None = None


class _Message(Struct, gc=False, forbid_unknown_fields=True):
    role: Literal["system", "user", "assistant", "tool"]
    content: str | None = None
    tool_calls: list[_Call] | None = None
    tool_call_id: _Name | None = None
    is_error: bool | None = None
    timestamp: str | None = None
    usage: _Usage | None = None
    token_logprobs: list[float] | None = None
    model: _Name | None = None
    finish_reason: str | None = None
    name: str | None = None
    refusal: None = None


class _Run(Struct, gc=False):
    id: _Name
    messages: list[_Message]
    tools: Raw = Raw()
    agent: Any = None
    task: Any = None
    parent: Any = None
    session: Any = None
    release: Any = None
    # Only the general reader knows these.
    system: None = None
    functions: None = None
    offrail: None = None


_decode = json.Decoder(_Run).decode
_END = RunEnded()


def read_plain_run(line: bytes, source: str) -> Recording | None:
    try:
        run = _decode(line)
        events = _events(run)
    except (ValueError, RecursionError, InputError):
        return None
    info = RunInfo(label(run.id) or source, *map(label, (run.agent, run.task, run.parent, run.session, run.release)))
    return Recording(info, events, source)


@lru_cache(maxsize=16)
def _offer(definitions: bytes) -> Tools:
    """An agent's runs all list its tools, which are often the larger part of a line."""
    return Tools(read_tools(parse(definitions)))


def _events(run: _Run) -> list[Event]:
    events: list[Event] = []
    if run.tools and (offer := _offer(bytes(run.tools))).tools:
        events.append(offer)
    add = events.append
    for message in run.messages:
        role, content = message.role, message.content
        text = shown(content) if content else content
        at = seconds(message.timestamp) if message.timestamp else None
        if role == "assistant":
            listed, counts = message.tool_calls, message.usage
            calls = [ToolCall(c.id, c.function.name, shown(c.function.arguments)) for c in listed] if listed else ()
            usage = Usage(counts.prompt_tokens, counts.completion_tokens) if counts else None
            reason = finish_reason(message.finish_reason) if message.finish_reason else None
            text = "" if content is None else text
            add(Generation(text, tuple(calls), usage, message.token_logprobs, message.model, reason, at=at))
        elif role != "tool":
            add(Prompt(role, text, at=at))
        elif message.tool_call_id is None:
            raise InputError("a result has no id")
        else:
            add(ToolResult(message.tool_call_id, text, Status.ERROR if message.is_error else None, at=at))
    add(_END)
    return events
