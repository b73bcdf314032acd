"""A recorded run checked again event by event, for those who show it."""

from collections.abc import Iterable, Iterator, Sequence
from typing import NamedTuple

from offrail.engine.monitor import Monitor
from offrail.footprint.steps import Call
from offrail.model.events import Event, ToolResult
from offrail.model.findings import Finding


class CheckedEvent(NamedTuple):
    event: Event
    findings: Sequence[Finding]
    answered: Call | None  # the open call that a result belongs to, with the status that the monitor gave it
    steps_before: int
    opened_step: bool
    added_calls: bool


def walk(monitor: Monitor, events: Iterable[Event]) -> Iterator[CheckedEvent]:
    """The monitor has seen each event, and no later one, when that event is yielded."""
    totals = monitor.totals
    for event in events:
        answered = monitor.view(event.lane).lane.open.get(event.call_id) if isinstance(event, ToolResult) else None
        steps, calls = totals.steps, totals.calls
        findings = monitor.observe(event)
        yield CheckedEvent(event, findings, answered, steps, totals.steps > steps, totals.calls > calls)
