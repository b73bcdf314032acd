"""A finished span with its dialect translated away: what is stored, and what traces are assembled from."""

from collections.abc import Iterable
from functools import cache, lru_cache
from typing import Literal

from msgspec import Struct
from msgspec.structs import replace

from offrail.footprint.secrets.masking import masked_call, masked_event
from offrail.footprint.secrets.redaction import Redactor
from offrail.footprint.status import read_status
from offrail.footprint.text import Text
from offrail.formats.parsing.messages import Message
from offrail.model.events import (
    CallStarted,
    Event,
    Generation,
    Prompt,
    Status,
    ToolCall,
    ToolResult,
    Tools,
    ToolSpec,
    Usage,
    Wait,
)

VERSION = 1  # of the stored form. New fields get defaults, so that old spans keep opening.

# Messages that were parsed or masked lately are kept for the trace's next span, which will repeat them.
MESSAGES_KEPT = 2048
MESSAGE_CHARS = 16_384  # the longest that is kept
_LONG_HISTORY = 12  # messages

Kind = Literal["model", "tool", "agent", "other"]


class Span(Struct, omit_defaults=True, gc=False):
    """Readers fill one in; after that it is never changed. None means "not recorded"."""

    trace_id: str
    id: str
    parent: str = ""  # empty for a root
    name: str = ""
    start: float = 0.0  # seconds since the epoch
    end: float = 0.0
    kind: Kind = "other"
    service: str | None = None
    instance: str | None = None
    agent: str | None = None
    session: str | None = None
    task: str | None = None
    remote: bool = False  # its parent is in another process, which may export elsewhere
    error: str | None = None  # why it failed; empty if it failed without saying
    paused: bool = False  # it was interrupted to wait for a person
    usage: Usage | None = None
    # A model call.
    model: str | None = None
    finish_reason: str | None = None
    fingerprint: str | None = None
    inputs: tuple[Message, ...] | None = None
    reply: Generation | None = None  # only its text, calls and log-probabilities count
    tools: tuple[str, ...] = ()  # definitions as JSON, parsed only when they differ from the last call's
    # A tool call.
    call: ToolCall | None = None
    result: str | None = None
    status: Status | None = None
    release: str | None = None  # the version of its service
    agent_version: str | None = None
    emitter: str | None = None  # the instrumentation that describes a model call
    # Log events take this shape too, but are no spans.
    logged: tuple[int, ...] | None = None  # it is content of the span `id`; each input's time, unless all came as one
    reported: bool = False  # it is a coding agent's own event

    @property
    def from_log(self) -> bool:
        return self.reported or self.logged is not None

    ends_parent: bool = False  # it is a phase of a tool call, and its status is that call's


def redact_spans(spans: Iterable[Span], redactor: Redactor) -> list[Span]:
    """Mask the secrets in every text. Equal texts stay equal and others apart, so verdicts hold."""
    once = cache(redactor.tagged)  # each model call repeats the history of the one before

    def masked(text: str | None) -> str | None:
        return once(text) if text else text

    def message(event: Message) -> Event:
        return masked_event(event, once)

    def history(trace_id: str, inputs: tuple[Message, ...]) -> tuple[Event, ...]:
        def kept(text: str) -> str:
            return _masked(redactor, trace_id, text) if len(text) < MESSAGE_CHARS else once(text)

        mask = kept if len(inputs) > _LONG_HISTORY else once
        return tuple(masked_event(event, mask) for event in inputs)

    return [
        replace(
            span,
            name=masked(span.name),
            error=masked(span.error),
            inputs=span.inputs and history(span.trace_id, span.inputs),
            reply=span.reply and message(span.reply),
            tools=tuple(map(once, span.tools)),
            call=span.call and masked_call(span.call, once),
            result=masked(span.result),
        )
        for span in spans
    ]


@lru_cache(MESSAGES_KEPT)
def _masked(redactor: Redactor, _trace_id: str, text: str) -> str:
    return redactor.tagged(text)


def redact_event(event: Event, redactor: Redactor) -> Event:
    """What `redact_spans` does, for an event."""
    return masked_event(event, redactor.tagged)


def strip_spans(spans: Iterable[Span]) -> list[Span]:
    """Keep no content at all.

    Arguments and results become digests and keep their status, which is enough for exact loops, failures and budgets.
    Prompts and replies become "not recorded", so the checks that read them say that they did not run.
    """
    return [
        replace(
            span,
            error=span.error and "",
            inputs=span.inputs and tuple(map(_stripped, span.inputs)),
            reply=span.reply and _stripped(span.reply),
            tools=(),
            call=span.call and _stripped_call(span.call),
            result=_digest(span.result if span.result is not None else span.error or None),
            status=_status(span.result or span.error, Status.ERROR if span.error is not None else span.status),
        )
        for span in spans
    ]


def strip_event(event: Event) -> Event:
    """What `strip_spans` does, for an event."""
    if isinstance(event, CallStarted):
        return replace(event, call=_stripped_call(event.call))
    if isinstance(event, Tools):  # a digest would break every schema
        return replace(event, tools=tuple(ToolSpec(tool.name) for tool in event.tools))
    if isinstance(event, Wait):
        return replace(event, detail="")
    return _stripped(event) if isinstance(event, Message) else event


def _digest(text: str | None) -> str | None:
    return None if text is None else f'{{"digest":"{Text.of(text).canonical:014x}"}}'


def _status(text: str | None, flag: Status | None) -> Status | None:
    return flag if text is None else read_status(Text.of(text), flag)


def _stripped_call(call: ToolCall) -> ToolCall:
    return replace(call, arguments=_digest(call.arguments))


def _stripped(event: Message) -> Message:
    if isinstance(event, Prompt):
        return replace(event, text=None)
    if isinstance(event, ToolResult):
        return replace(event, text=_digest(event.text), status=_status(event.text, event.status))
    hosted = tuple(replace(call, arguments=None, result=None) for call in event.hosted)
    return replace(event, text=None, calls=tuple(map(_stripped_call, event.calls)), hosted=hosted)
