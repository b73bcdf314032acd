"""Each message once a trace, though every model call repeats the history and the tool definitions.

A receiver keeps no state, so it shares messages only within a record. The worker then links the record to those of its
run before it, in the transaction that checks it. Messages are numbered by their place in a run's records, and those are
only ever read in order and deleted together.
"""

from collections.abc import Iterable, Sequence

from msgspec.structs import replace

from offrail.formats.parsing.messages import Message
from offrail.formats.traces.span import Span
from offrail.model.events import Generation, Prompt, ToolResult
from offrail.store.log.payloads import LogPayload, Places, SharedSpans, Spans

_WORTH_BYTES = 2048  # less is not worth sharing, or writing a row again
_MESSAGE_BYTES = 64  # about what one takes beside its text
_LOST = Prompt("system", None)


def shared(spans: list[Span]) -> Spans:
    """A payload that needs no other."""
    size = sum(_size(span.inputs or ()) + sum(map(len, span.tools)) + len(span.result or "") for span in spans)
    return Spans(spans) if size < _WORTH_BYTES else MessageTable().write(spans, linked=False)


class MessageTable:
    """The messages of one run's records so far."""

    def __init__(self) -> None:
        self._messages: list[Message] = []
        self._numbers: dict[Message, int] = {}
        self._numbered = 0  # many traces come in one record, and never need their messages looked up

    def read(self, payload: Spans) -> list[Span]:
        """The spans of the run's next record, as it is stored."""
        if not isinstance(payload, SharedSpans):
            return payload.spans
        start = len(self._messages) if payload.after is None else payload.after
        self._messages += [_LOST] * (start - len(self._messages))  # its run expired just as it was being checked
        self._messages += payload.messages
        return _spans(payload, self._messages if payload.after is not None else self._messages[start:])

    def link(self, payload: Spans) -> tuple[list[Span], SharedSpans | None]:
        """Like `read`, for a new record. Also gives the payload that must be stored in its place, if any."""
        if not isinstance(payload, SharedSpans) or payload.after is not None or not self._messages:
            return self.read(payload), None
        fresh = enumerate(self._messages[self._numbered :], self._numbered)
        self._numbers.update((message, number) for number, message in fresh if _is_hashable(message))
        self._numbered = len(self._messages)
        if _size(each for each in payload.messages if _is_hashable(each) and each in self._numbers) < _WORTH_BYTES:
            return self.read(payload), None
        linked = self.write(_spans(payload, payload.messages), linked=True)
        return _spans(linked, self._messages), linked

    def write(self, spans: list[Span], *, linked: bool) -> SharedSpans:
        before, bare, places = len(self._messages), [], []
        tools: dict[tuple[str, ...], list[tuple[int, int]]] = {(): []}
        for span in spans:
            # In the order in which the next history will repeat them, which keeps its ranges few.
            if span.tools not in tools:
                tools[span.tools] = self._ranges(Prompt("system", text) for text in span.tools)
            place = Places(tools[span.tools], self._ranges(span.inputs or ()))
            span = replace(span, tools=(), inputs=span.inputs and ())
            if span.reply is not None:
                place.reply = self._add(Generation(span.reply.text, span.reply.calls))
                span.reply = replace(span.reply, text=None, calls=())
            if span.result is not None:
                place.result = self._add(ToolResult(span.call.id if span.call else "", span.result))
                span.result = None
            bare.append(span)
            places.append(place)
        return SharedSpans(bare, places, self._messages[before:], before if linked else None)

    def _ranges(self, messages: Iterable[Message]) -> list[tuple[int, int]]:
        ranges: list[tuple[int, int]] = []
        for number in map(self._add, messages):
            start = ranges.pop()[0] if ranges and ranges[-1][1] == number else number
            ranges.append((start, number + 1))
        return ranges

    def _add(self, message: Message) -> int:
        new = len(self._messages)
        number = self._numbers.setdefault(message, new) if _is_hashable(message) else new
        if number == new:
            self._messages.append(message)
        return number


def repeats(payload: LogPayload) -> int:
    """How many messages its spans refer to."""
    places = payload.places if isinstance(payload, SharedSpans) else ()
    return sum([stop - start for place in places for start, stop in place.inputs])


def _spans(payload: SharedSpans, messages: Sequence[Message]) -> list[Span]:
    def within(ranges: list[tuple[int, int]]) -> tuple[Message, ...]:
        found: list[Message] = []
        for start, stop in ranges:
            found += messages[start:stop]
        return tuple(found)

    spans, tools = [], {}
    for bare, place in zip(payload.spans, payload.places, strict=True):
        span = replace(bare)
        if place.inputs:
            span.inputs = within(place.inputs)
        if ranges := tuple(place.tools):
            if ranges not in tools:
                tools[ranges] = tuple(each.text for each in within(place.tools) if each.text is not None)
            span.tools = tools[ranges]
        if span.reply is not None and place.reply is not None and isinstance(said := messages[place.reply], Generation):
            span.reply = replace(span.reply, text=said.text, calls=said.calls)
        if place.result is not None:
            span.result = messages[place.result].text
        spans.append(span)
    return spans


def _is_hashable(message: Message) -> bool:
    return not isinstance(message, Generation) or message.logprobs is None


def _size(messages: Iterable[Message]) -> int:
    size = 0
    for message in messages:
        size += _MESSAGE_BYTES + len(message.text or "")
        if isinstance(message, Generation):
            size += sum(len(call.arguments or "") for call in message.calls)
    return size
