"""What a log record holds. This is a stored format: add fields with defaults, and never change a tag."""

import msgspec
from msgspec import Struct

from offrail.formats.parsing.limits import TooLarge
from offrail.formats.parsing.messages import Message
from offrail.formats.traces.span import Span
from offrail.model.errors import InputError
from offrail.model.events import Event, RunInfo
from offrail.model.wire import Heartbeat, Note, Shipment


class _Payload(Struct, frozen=True, omit_defaults=True):
    pass


class Spans(_Payload, frozen=True, tag="spans"):
    """Some spans of one trace."""

    spans: list[Span]


class Places(Struct, array_like=True, omit_defaults=True, gc=False):
    """Where a span's content is among the messages. A range is a start and a stop."""

    tools: list[tuple[int, int]]
    inputs: list[tuple[int, int]]
    reply: int | None = None
    result: int | None = None


class SharedSpans(Spans, frozen=True, tag="shared"):
    """Spans without their content, each with its places. Those count from the first of ``messages``, or, where these
    come ``after`` so many of the run's earlier records, from the first of the run.
    """

    places: list[Places]
    messages: list[Message]
    after: int | None = None


class Shipped(_Payload, frozen=True, tag="shipped"):
    """Events and notes of one run, or notes of none. Each has its number in the ``stream``; hooks have no stream."""

    agent: str
    instance: str
    info: RunInfo | None
    entries: list[tuple[int, Event | Note]]
    stream: str | None = None
    halts: bool | None = None


class Imported(_Payload, frozen=True, tag="imported"):
    """A recorded run of ``total`` events, or those of them from the ``first`` on."""

    info: RunInfo
    events: list[Event]
    total: int
    opening: int  # a digest of its start, which a later recording of the same run shares
    digest: int  # of all its events
    first: int = 0


class SignOfLife(_Payload, frozen=True, tag="pulse"):
    """A heartbeat, or what a shipment says apart from its entries."""

    sign: Heartbeat | None = None
    envelope: Shipment | None = None


class Tick(_Payload, frozen=True, tag="tick"):
    """A receiver was listening at this time. Timers move only on ticks, so they wait behind any backlog."""

    first: bool = False  # since that receiver started


LogPayload = Spans | SharedSpans | Shipped | Imported | SignOfLife | Tick

pack = msgspec.msgpack.Encoder().encode
_decoder: msgspec.msgpack.Decoder[LogPayload] = msgspec.msgpack.Decoder(LogPayload)
unpack = _decoder.decode


def pack_within(value: object, largest_bytes: int | None = None) -> bytes:
    """For what comes from outside. Raises InputError if it cannot be stored."""
    try:
        content = pack(value)
    except (OverflowError, UnicodeEncodeError, RecursionError) as error:
        raise InputError(f"not storable: {error}") from None
    if largest_bytes is not None and len(content) > largest_bytes:
        raise TooLarge(largest_bytes)
    return content
