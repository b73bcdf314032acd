"""A stored run as it leaves the server."""

from collections.abc import Iterator

from msgspec import structs
from sqlalchemy import Connection

from offrail.engine.engine import Engine
from offrail.engine.monitor import Monitor
from offrail.engine.ruleset import RuleSet
from offrail.model.events import CallStarted, Event, Generation, Recording, Reported, RunEnded
from offrail.model.findings import Finding
from offrail.store.runs.assembler import read_recording
from offrail.store.runs.findings import run_findings


def read_download(connection: Connection, run_id: str) -> Recording:
    """With the findings that checking it again would not give, but for those marked as false."""
    recording = read_recording(connection, run_id)
    noted = [
        each.finding for each in run_findings(connection, run_id) if each.origin != "engine" and not each.false_alarm
    ]
    return structs.replace(recording, events=list(_merged(recording, noted))) if noted else recording


def _merged(recording: Recording, noted: list[Finding]) -> Iterator[Event]:
    """Each finding follows the last event of its step."""
    monitor = Monitor(recording.info, RuleSet(Engine().ruleset(None, None).plan, ()))  # it only counts steps
    for event in recording.events:
        monitor.observe(event)
        ends, opens = isinstance(event, RunEnded) and not event.lane, isinstance(event, Generation | CallStarted)
        while noted and (ends or (opens and noted[0].step < monitor.totals.steps - 1)):
            yield _event(noted.pop(0))
        yield event
    yield from map(_event, noted)


def _event(finding: Finding) -> Reported:
    return Reported(
        finding.rule, finding.severity.value, finding.message, finding.tool, finding.id, finding.evidence, at=finding.at
    )
