"""A coding agent's own log events, put in order as a run.

They name no parents, and nothing says that a session is over. So its run always stops where its events do.
"""

from bisect import bisect
from collections.abc import Iterable
from itertools import pairwise

from msgspec import Struct
from msgspec.structs import replace

from offrail.formats.traces.span import Span
from offrail.model.events import PAUSED, Data, Event, Gap, Generation, Prompt, RunEnded, Status, ToolResult, Wait

SCRIPT = "codex.script"  # the name of a call that only wraps the calls made while it ran
_SAME_REPLY_S = 0.5  # between the end of a model call's span and its event


class _Step(Struct):
    request: Span
    text: str | None = None
    calls: list[Span] = []


def session_events(reported: Iterable[Span]) -> list[Event]:
    """The ``parent`` of each is its lane."""
    ordered = _in_order(reported)
    told: list[Span | _Step] = []
    newest: dict[str, _Step] = {}
    for each in ordered:
        step = newest.get(each.parent)
        if each.kind == "agent":
            told.append(each)
            newest.pop(each.parent, None)
        elif each.reply is not None:
            if step is not None:
                step.text = "\n".join(filter(None, (step.text, each.reply.text))) or None
        elif each.call is not None and step is not None:
            step.calls.append(each)
        elif each.call is None and step is not None and step.request.usage is None and _completes(each, step):
            step.request = replace(each, start=step.request.start)
        else:
            if step is not None and not step.calls and step.request.error is None:
                step.request = replace(step.request, finish_reason=PAUSED)  # a call that is not valid leaves no event
            step = _Step(replace(each, end=each.start, error=None), calls=[each]) if each.call else _Step(each)
            newest[each.parent] = step
            told.append(step)
    events: list[Event] = [Prompt("system", None, at=ordered[0].start)]
    if ordered[0].kind != "agent":
        events += (Gap(data, "the session began before its first event") for data in (Data.CALLS, Data.CONTEXT))
    timed = [event for each in told for event in (_events(each) if isinstance(each, _Step) else _prompts(each))]
    return [*events, *sorted(timed, key=lambda event: event.at or 0), RunEnded(at=max(each.end for each in ordered))]


def with_events(spans: dict[str, Span], reported: Iterable[Span]) -> dict[str, Span]:
    """Where the same work also comes as spans, events only add what those lack: arguments, replies and cost."""
    joined = dict(spans)
    calls = {span.call.id: span for span in spans.values() if span.call}
    requests = sorted((span for span in spans.values() if span.kind == "model"), key=_end)
    for each in _in_order(reported):
        if each.call and each.call.arguments and (span := calls.get(each.call.id)):
            joined[span.id] = replace(span, call=each.call)
        elif each.kind == "model" and requests:
            after = bisect(requests, each.end, key=_end)
            span = joined[min(requests[max(after - 1, 0) : after + 1], key=lambda near: abs(near.end - each.end)).id]
            if abs(span.end - each.end) > _SAME_REPLY_S:
                continue
            if each.reply and each.reply.text and span.reply is None and span.finish_reason == "stop":
                joined[span.id] = replace(span, reply=each.reply)
            elif each.usage and span.usage == replace(each.usage, usd=None):
                joined[span.id] = replace(span, usage=each.usage)
    return joined


def _end(span: Span) -> float:
    return span.end


def _in_order(reported: Iterable[Span]) -> list[Span]:
    """Each call once, as its latest event tells it."""
    once = {each.call.id if each.call else each.id: each for each in sorted(reported, key=lambda s: (s.end, s.id))}
    ordered = sorted(once.values(), key=lambda each: (each.start, each.kind != "agent", each.id))
    calls = pairwise(each for each in ordered if each.call)
    wrappers = {one.id for one, other in calls if one.name == SCRIPT and not one.status and other.start < one.end}
    return [each for each in ordered if each.id not in wrappers]


def _completes(request: Span, step: _Step) -> bool:
    """Codex reports a request when it begins, and its tokens when it ends."""
    return step.request.error is None and (request.usage is not None or not step.calls)


def _prompts(span: Span) -> list[Event]:
    return [replace(prompt, at=span.start, lane=span.parent) for prompt in span.inputs or ()]


def _events(step: _Step) -> list[Event]:
    request, lane = step.request, step.request.parent
    calls = tuple(each.call for each in step.calls if each.call)
    reason = "error" if request.error is not None else "tool_calls" if calls else request.finish_reason
    at = min((request.end, *(each.end for each in step.calls)))  # a call can be over while the reply still streams
    took = request.end - request.start or None
    events: list[Event] = [
        Generation(step.text, calls, request.usage, None, request.model, reason, None, took, at=at, lane=lane)
    ]
    if "429" in (request.error or ""):
        events.append(Wait("rate_limit", request.model or "", at=at, lane=lane))
    for each in step.calls:
        if each.call and not each.paused:
            status = each.status or (None if each.error is None else Status.ERROR)
            events.append(ToolResult(each.call.id, each.result, status, each.end - each.start, at=each.end, lane=lane))
    return events
