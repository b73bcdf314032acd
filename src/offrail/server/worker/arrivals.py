"""What each record means for the instance that sent it, for its run's overdue clock, and for those who wait."""

from collections.abc import Iterable, Sequence

from offrail.fleet.incidents import Symptom
from offrail.fleet.signals import signals
from offrail.model.events import Event
from offrail.model.findings import Severity
from offrail.model.wire import Confirmed, Escalated, Found, Held, Note, Released, Repair, Signal, Source
from offrail.server.service.fleet_transaction import FleetTransaction
from offrail.server.worker import overdue
from offrail.server.worker.acting import session_went_on
from offrail.server.worker.checking import Arrival, RunChange
from offrail.store.db import counters
from offrail.store.fleet.incidents import MONITOR_AGENT
from offrail.store.fleet.instances import InstanceRow
from offrail.store.log.payloads import Shipped, SignOfLife
from offrail.store.runs import directives
from offrail.store.runs.findings import add_findings
from offrail.store.runs.holds import Hold, HoldState, add_hold, settle_hold
from offrail.store.runs.run_rows import RunRow

HELD = "run.held"
ESCALATED = "run.escalated"


def sender(arrival: Arrival) -> tuple[str, str] | None:
    """The agent and instance that it tells of."""
    parcel = arrival.parcel
    if isinstance(parcel, Shipped):
        return parcel.agent, parcel.instance
    if isinstance(parcel, SignOfLife) and (sign := parcel.sign or parcel.envelope):
        return sign.agent, sign.instance
    row = arrival.change and arrival.change.row
    return (row.service, row.instance) if row and row.listed else None


def hear(desk: FleetTransaction, arrival: Arrival) -> None:
    """Tell the instance and the run's clock. Nothing here needs the run to be stored."""
    named = sender(arrival)
    if named is None:
        return
    seat, parcel, change, at = desk.seat(*named), arrival.parcel, arrival.change, arrival.at
    if parcel is not None:
        for agent in {named[0], change.row.agent if change and change.row.listed else named[0]}:
            desk.seen(agent, at)
    if isinstance(parcel, SignOfLife):
        _pulse(desk, seat, parcel, at)
        return
    told = _signals(seat, arrival)
    # A timer's word that a run is over is no sign of life.
    if parcel is None and change is not None and change.row.progress.closed:
        for feed in seat.liveness.feeds.values():
            feed.runs.pop(change.row.id, None)
        return
    pace = desk.ledger(named[0]).pace
    for signal in told:
        seat.liveness.signal(signal, at, pace)
    if change is not None:
        overdue.follow(desk, change.row, told, at)
        for finding in arrival.findings:
            seat.liveness.finding(change.row.id, finding)


def take_notes(desk: FleetTransaction, arrival: Arrival) -> None:
    """Act on what a guard noted, once its run is stored."""
    parcel, change = arrival.parcel, arrival.change
    if isinstance(parcel, SignOfLife) and parcel.sign is not None and parcel.sign.exited:
        directives.confirm_exited(desk.connection, parcel.sign.agent, parcel.sign.instance, arrival.at)
    if not isinstance(parcel, Shipped):
        return
    entries = arrival.news.entries if change else [entry for _, entry in parcel.entries]
    for entry in entries:
        if isinstance(entry, Confirmed):
            directives.confirm(desk.connection, entry.directive, arrival.at, entry.detail)
        elif isinstance(entry, Signal):
            if entry.kind == "exited":
                directives.confirm_exited(desk.connection, parcel.agent, parcel.instance, arrival.at)
        elif change is not None:
            _note(desk, change, entry, arrival.at)
    if change is not None and parcel.stream is None:
        session_went_on(desk, change.row, entries)


def release(desk: FleetTransaction, agent: str, hold_id: str, state: HoldState) -> bool:
    desk.clear(agent, HELD, hold_id)
    return settle_hold(desk.connection, hold_id, state)


def report_dropped(desk: FleetTransaction, cause: str, count: int, title: str) -> None:
    desk.counts[counters.EVENTS_DROPPED, cause] += count
    desk.report(MONITOR_AGENT, Symptom("monitor.dropped", cause, title, lasts=False))


def _pulse(desk: FleetTransaction, seat: InstanceRow, pulse: SignOfLife, at: float) -> None:
    if pulse.sign is not None:
        seat.liveness.heartbeat(pulse.sign, at)
    if (envelope := pulse.envelope) is not None:
        if (lost := envelope.dropped - seat.liveness.dropped) > 0:
            title = f"{envelope.agent} on {envelope.instance} dropped {lost} events that it could not send"
            report_dropped(desk, "client", min(lost, 2**31), title)
        seat.liveness.shipment(envelope, at)


def _signals(seat: InstanceRow, arrival: Arrival) -> list[Signal]:
    parcel, change = arrival.parcel, arrival.change
    run_id = change.row.id if change else ""
    if not isinstance(parcel, Shipped):
        told = _all_signals(Source.SPAN, run_id, arrival.events)
        return told or ([Signal(Source.SPAN, "alive")] if arrival.news.spans else [])
    entries = arrival.news.entries if change else _unseen(seat, parcel)
    if parcel.stream is None:  # a hook says the same twice, as events for the rules and as signals for this
        return [entry for entry in entries if isinstance(entry, Signal)]
    return _all_signals(Source.HOOK, run_id, entries)


def _all_signals(source: Source, run_id: str, entries: Iterable[Event | Note]) -> list[Signal]:
    return [signal for entry in entries for signal in signals(source, run_id, entry)]


def _unseen(seat: InstanceRow, parcel: Shipped) -> Sequence[Event | Note]:
    last = seat.seq if seat.stream == parcel.stream else -1
    seat.stream, seat.seq = parcel.stream, max(last, *(seq for seq, _ in parcel.entries))
    return [entry for seq, entry in parcel.entries if seq > last]


def _note(desk: FleetTransaction, change: RunChange, note: Event | Note, at: float) -> None:
    row = change.row
    match note:
        case Found(finding):
            if add_findings(desk.connection, row.id, [finding], "guard"):
                desk.finding(row, finding)
        case Repair():
            desk.counts[counters.REPAIRS, note.outcome] += 1
        case Held():
            _hold(desk, row, note, at)
        case Released():
            release(desk, row.service, directives.directive_id("hold", row.id, note.hold), note.outcome)
        case Escalated():
            desk.counts[counters.ESCALATIONS, ""] += 1
            problem = Symptom(ESCALATED, row.id, note.reason, Severity.CRITICAL, run=row.id, lasts=False)
            desk.ledger(row.agent).incidents.report_of_run(problem, desk.now, desk.settings.alerts)


def _hold(desk: FleetTransaction, row: RunRow, held: Held, at: float) -> None:
    hold_id = directives.directive_id("hold", row.id, held.hold)
    expires_at = None if held.timeout_s is None else at + held.timeout_s
    hold = Hold(
        hold_id, row.id, held.hold, row.service, row.instance, held.tool, held.arguments, held.reason, at, expires_at
    )
    add_hold(desk.connection, hold)
    title = f"A call of {held.tool} waits for approval" + (f": {held.reason}" if held.reason else "")
    desk.report(row.service, Symptom(HELD, hold_id, title, run=row.id, instance=row.instance))
