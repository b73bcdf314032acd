"""The assembler of one trace: spans in, in any order and any number of times; events out. It does no I/O.

The events are a function of the set of spans. Spans that merely continue the trace extend the timeline at their own
cost. Others, such as a late child, mean assembling all again. A long trace does that only each time it has grown by a
fixed share, or when asked to `settle`, so that the total cost stays linear.
"""

from collections.abc import Iterable

from msgspec import Struct

from offrail.formats.traces.lane import INCOMPLETE
from offrail.formats.traces.logged_content import LoggedContent, with_content
from offrail.formats.traces.session_events import session_events, with_events
from offrail.formats.traces.span import Span
from offrail.formats.traces.timeline import LaneAssignment
from offrail.formats.traces.tree import Position, Tree, position
from offrail.model.events import (
    Data,
    Event,
    Gap,
    Generation,
    Outcome,
    Recording,
    RunEnded,
    RunInfo,
    Status,
    ToolResult,
    Wait,
)

PROMPT_SPANS = 200  # up to this size a trace is assembled again at once
_GROWTH = 1.25


class Update(Struct, frozen=True):
    """New events. With ``restart``, earlier ones or the run's agent changed: ``events`` is all, for a new monitor."""

    events: list[Event]
    restart: bool = False


class Trace:
    def __init__(self, trace_id: str) -> None:
        self.info = RunInfo(trace_id)
        self.instance: str | None = None
        self.events: list[Event] = []
        self.unsettled = False  # some spans are not in `events` yet
        self._spans: dict[str, Span] = {}
        self._logged: dict[str, LoggedContent] = {}
        self._reported: dict[str, Span] = {}
        self._rooted = False
        self._has_calls = False
        self._awaited: set[str] = set()  # parents that have not arrived
        self._closed = False
        self._timeline: LaneAssignment | None = None
        self._reached: Position | None = None
        self._assembled = 0  # spans at the last full assembly

    def __len__(self) -> int:
        return len(self._spans)

    @property
    def ended(self) -> bool:
        return self._rooted or self._only_reported

    @property
    def relevant(self) -> bool:
        """It has to do with a model or a tool; many traces are only of web requests."""
        return self._has_calls or bool(self._reported)

    @property
    def without_content(self) -> str | None:
        """The instrumentation that describes its model calls, if no reply, argument or result was recorded."""
        if any(map(_has_content, self.events)):
            return None
        return next((span.emitter for span in (*self._spans.values(), *self._reported.values()) if span.emitter), None)

    @property
    def _only_reported(self) -> bool:
        return bool(self._reported) and not self._has_calls

    @property
    def self_contained(self) -> bool:
        """It has no root, but looks like the whole of one service's part, so it need not be waited for long."""
        return not self.ended and len(self._awaited) == 1 and _stands_for_root(self._tops())

    def add(self, spans: Iterable[Span]) -> Update:
        new, amended = {}, False
        for span in spans:
            if span.logged is not None:
                amended |= self._logged.setdefault(span.id, LoggedContent()).add(span) and span.id in self._spans
            elif span.reported:
                amended |= self._reported.setdefault(span.id, span) is span
            elif span.id not in self._spans:
                new[span.id] = span
        if not new and not amended:
            return Update([])
        follows = not any(span.parent in self._spans for span in new.values())
        arrived = [span for span in new.values() if span.id in self._awaited]
        self._spans |= new
        self._awaited.difference_update(new)
        self._awaited.update(span.parent for span in new.values() if span.parent not in self._spans)
        ends = "" in self._awaited and not self._rooted
        self._rooted |= ends
        self._has_calls = self._has_calls or any(span.kind != "other" for span in new.values())
        self._closed = False
        logs = self._logged or self._reported
        if follows and not logs and not self.ended and (events := self._extend(new, arrived)) is not None:
            self.events += events
            return Update(events)
        self._timeline = None
        self.unsettled = True
        size = len(self._spans) + len(self._reported)
        return self.settle() if ends or size <= PROMPT_SPANS or size >= self._assembled * _GROWTH else Update([])

    def close(self) -> Update:
        """Stop waiting. Without its root the run ends as abandoned; a later span opens it again."""
        if self._spans and not self.ended and not self._closed:
            self._closed = self.unsettled = True
        return self.settle()

    def settle(self) -> Update:
        """Bring `events` up to date with every span."""
        if not self.unsettled:
            return Update([])
        before, scope = self.events, (self.info.agent, self.info.task)
        if self._only_reported:
            self.events = session_events(self._reported.values())
            self._identify(self._reported, [])
        else:
            self._assemble()
        events, self.unsettled, self._assembled = self.events, False, len(self._spans) + len(self._reported)
        if before and (scope != (self.info.agent, self.info.task) or events[: len(before)] != before):
            return Update(events.copy(), restart=True)
        return Update(events[len(before) :])

    def recording(self, source: str = "") -> Recording:
        """The run, taking it that no more spans will come."""
        self.close()
        return Recording(self.info, self.events, source)

    def _assemble(self) -> None:
        spans = with_content(self._spans, self._logged) if self._logged else self._spans
        spans = with_events(spans, self._reported.values()) if self._reported else spans
        root = self._root()
        last = self.ended or self._closed
        tree = Tree(spans)
        # A missing span matters only if a call hangs from it; web frameworks leave many other orphans.
        scopes = {tree.scope[span.id] for span in tree.calls}
        whole = root is not None and all(scope in spans or not scope for scope in scopes)
        whole = whole and self._logged.keys() <= spans.keys()
        timeline = LaneAssignment(spans, whole)
        timeline.extend(tree, last=last)
        self.events = timeline.events + self._ending(root, whole) if last else timeline.events.copy()
        self._identify(spans, tree.calls)
        self._timeline = None if last or not tree.calls else timeline
        self._reached = max(map(position, tree.calls), default=None) if self._timeline else None

    def _extend(self, new: dict[str, Span], arrived: list[Span]) -> list[Event] | None:
        """The further events, or None if the new spans change earlier ones."""
        timeline = self._timeline
        if timeline is None or self._reached is None:
            return None
        tree = Tree(new)
        if tree.calls and min(map(position, tree.calls)) < self._reached:
            return None
        for span in arrived:
            if span.kind != "other" or span.usage is not None:
                return None
            if span.id in timeline.by_scope and not timeline.widen(span.id, tree.scope[span.id]):
                return None
        known = len(timeline.events)
        if not timeline.extend(tree, last=False):
            return None
        self._reached = max(map(position, tree.calls), default=self._reached)
        return timeline.events[known:]

    def _tops(self) -> list[Span]:
        return [span for span in self._spans.values() if span.parent not in self._spans]

    def _root(self) -> Span | None:
        tops = self._tops()
        if self.ended:
            return max((span for span in tops if not span.parent), key=lambda span: (span.end, span.id))
        return tops[0] if self._closed and _stands_for_root(tops) else None

    def _ending(self, root: Span | None, whole: bool) -> list[Event]:
        spans = self._spans.values()
        at = max(span.end for span in spans)
        events: list[Event] = [] if whole else [Gap(Data.CALLS, INCOMPLETE)]
        outcome: Outcome | None = "abandoned" if root is None else "completed" if root.error is None else "failed"
        paused = max((span.end for span in spans if span.paused), default=None)
        if paused is not None and not any(span.start > paused and span.kind in ("model", "tool") for span in spans):
            # The run goes on in another trace once the person has answered.
            events += [Gap(Data.CALLS, "the run is waiting for a person"), Wait("person", "approval", at=at)]
            outcome = None
        return [*events, RunEnded(outcome, at=at)]

    def _identify(self, known: dict[str, Span], calls: list[Span]) -> None:
        """The outermost span that says so names the agent, and likewise the rest."""
        spans = sorted(known.values(), key=lambda span: (span.start, -span.end, span.id))
        acting = calls[0] if calls else spans[0]
        self.instance = acting.instance
        self.info = RunInfo(
            self.info.id,
            next((span.agent for span in spans if span.agent), acting.service),
            next((span.task for span in spans if span.task), None),
            session=next((span.session for span in spans if span.session), None),
            release=next((span.agent_version for span in spans if span.agent_version), acting.release),
        )


def _has_content(event: Event) -> bool:
    if isinstance(event, Generation):
        return bool(event.text) or any(call.arguments for call in event.calls)
    return isinstance(event, ToolResult) and bool(event.text) and event.status is not Status.ERROR


def _stands_for_root(tops: list[Span]) -> bool:
    """A service that continues its caller's trace exports all of its own part, but never the root."""
    return len(tops) == 1 and (tops[0].remote or tops[0].kind == "agent")
