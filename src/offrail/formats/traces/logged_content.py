"""Messages that come as GenAI log events, apart from their model call's span and in any order.

Nothing says how many events a span has. So its content counts only while it reads as a whole conversation, and until
then the span is one with no content, on which checks abstain.
"""

from collections import Counter
from collections.abc import Iterable
from itertools import pairwise
from typing import Any

from msgspec.structs import replace

from offrail.formats.parsing.messages import Message, read_message
from offrail.formats.parsing.values import MISSHAPEN, embedded, explain, first, mapping
from offrail.formats.traces.dialects import genai
from offrail.formats.traces.dialects.attributes import reply
from offrail.formats.traces.otlp import SpanBatch
from offrail.formats.traces.otlp_logs import LogEvent
from offrail.formats.traces.span import Span
from offrail.model.errors import InputError
from offrail.model.events import Generation, Prompt, ToolResult

_DETAILS = "gen_ai.client.inference.operation.details"
_CHOICE = "gen_ai.choice"
_ROLES = {f"gen_ai.{role}.message": role for role in ("system", "developer", "user", "assistant", "tool", "function")}
EVENTS = (_DETAILS, _CHOICE, *_ROLES)


def read_parts(events: Iterable[LogEvent], batch: SpanBatch) -> None:
    """Add to ``batch`` what one request says of each span."""
    parts: dict[tuple[str, str], Span] = {}
    messages: dict[tuple[str, str], list[tuple[int, Message]]] = {}
    for event in events:
        key = event.trace_id, event.span_id
        try:
            if not all(key):
                raise InputError("a GenAI event names no span; export traces too")
            if event.name == _DETAILS:
                part = Span(*key, kind="model", logged=())
                genai.fill(part, mapping(event.body) | event.attributes)
                batch.spans += [replace(part, kind="other")] if part.inputs or part.reply else []
                continue
            part = parts.get(key) or parts.setdefault(key, Span(*key, logged=()))
            body = mapping(event.body) or mapping(event.attributes.get("gen_ai.event.content")) or event.attributes
            if event.name in _ROLES:
                body = {"content": event.body} if isinstance(embedded(event.body), str) else body
                new = read_message(_message(body, _ROLES[event.name]))
                messages.setdefault(key, []).extend((event.nanos, message) for message in new)
            elif event.name == _CHOICE and not body.get("index"):
                message = _message(mapping(body.get("message")) or body, "assistant")
                part.reply = reply({"choices": [{"finish_reason": body.get("finish_reason"), "message": message}]})
        except MISSHAPEN as error:
            batch.reject(explain(error))
    for key, timed in messages.items():
        parts[key].logged, parts[key].inputs = tuple(at for at, _ in timed), tuple(message for _, message in timed)
    batch.spans += parts.values()


def _message(body: dict[str, Any], role: str) -> dict[str, Any]:
    content = body.get("content")
    if isinstance(content, dict) and "parts" in content:  # Google's instrumentations wrap a whole message
        return {"role": role} | {key: value for key, value in content.items() if value}
    call_id = first(body, "id", "tool_call_id")
    calls = body.get("tool_calls")
    return {"role": role, "content": genai.embedded_parts(content), "tool_calls": calls, "tool_call_id": call_id}


class LoggedContent:
    """What has arrived for one span."""

    def __init__(self) -> None:
        self.inputs: tuple[Message, ...] | None = None  # once they seem whole
        self.reply: Generation | None = None
        self.tools: tuple[str, ...] = ()
        self.in_one_event = False
        self._timed: dict[tuple[int, object, int], Message] = {}

    def add(self, part: Span) -> bool:
        """Whether it was news."""
        before = self.inputs, self.reply, len(self._timed)
        self.reply, self.tools = self.reply or part.reply, self.tools or part.tools
        if part.inputs and not part.logged:
            self.inputs, self.in_one_event = part.inputs, True
        elif part.inputs and part.logged and not self.in_one_event:
            seen: Counter[object] = Counter()  # with a coarse clock, equal messages have equal times
            for at, message in zip(part.logged, part.inputs, strict=True):
                key = type(message), message.text, getattr(message, "calls", None), getattr(message, "call_id", None)
                seen[at, key] += 1
                self._timed.setdefault((at, key, seen[at, key]), message)
            ordered = tuple(self._timed[key] for key in sorted(self._timed, key=lambda key: key[0]))
            self.inputs = ordered if _seems_whole(ordered) else None
        return before != (self.inputs, self.reply, len(self._timed))


def with_content(spans: dict[str, Span], logged: dict[str, LoggedContent]) -> dict[str, Span]:
    joined, pieced = dict(spans), []
    for span_id, content in logged.items():
        span = spans.get(span_id)
        if span is not None and span.kind == "model" and span.inputs is None and content.inputs is not None:
            answer = span.reply or content.reply
            if answer and not answer.text and not any(type(each) is Prompt and each.text for each in content.inputs):
                answer = replace(answer, text=None)  # with capture off, no content does not mean an empty reply
            joined[span_id] = replace(span, inputs=content.inputs, reply=answer, tools=span.tools or content.tools)
            if not content.in_one_event:
                joined[span_id].logged = ()
                pieced.append(joined[span_id])
    pieced.sort(key=lambda span: (span.start, span.id))
    for earlier, later in reversed(list(pairwise(pieced))):
        asked = earlier.reply.calls[0].id if earlier.reply and earlier.reply.calls else ""
        own, history = earlier.inputs or (), joined[later.id].inputs or ()
        if not asked or not history:
            continue
        place = next((n for n, message in enumerate(history) if _asks(message, asked)), None)
        requests = _request(own), _request(history)
        if place is None and (
            None in requests or requests[0] == requests[1]
        ):  # the call and its result are still missing
            joined[later.id] = spans[later.id]
        elif place is not None and place > len(own):  # it repeats what is still missing there
            joined[earlier.id] = replace(earlier, inputs=history[:place])
    for span in (joined[span.id] for span in pieced):
        if span.inputs and _request(span.inputs) is None:  # it may yet come
            joined[span.id] = replace(span, inputs=(Prompt("user", None), *span.inputs))
    return joined


def _request(messages: tuple[Message, ...]) -> Prompt | None:
    return next((message for message in messages if isinstance(message, Prompt) and message.role == "user"), None)


def _asks(message: Message, call_id: str) -> bool:
    return isinstance(message, Generation) and any(call.id == call_id for call in message.calls)


def _seems_whole(messages: tuple[Message, ...]) -> bool:
    """It holds a prompt, and each call has its result."""
    calls = [call.id for message in messages if isinstance(message, Generation) for call in message.calls]
    results = [message.call_id for message in messages if isinstance(message, ToolResult)]
    paired = sorted(calls) == sorted(results) if all(calls) and all(results) else len(calls) == len(results)
    return paired and any(isinstance(message, Prompt) for message in messages)
