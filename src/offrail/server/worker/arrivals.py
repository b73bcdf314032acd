"""What each record means for the instance that sent it, for its run's overdue clock, and for those who wait."""

from collections.abc import Iterable, Sequence

from offrail.fleet.incidents import Symptom
from offrail.fleet.signals import signals
from offrail.model.events import Event
from offrail.model.wire import Confirmed, Escalated, Found, Held, Note, Released, Repair, Shipment, Signal, Source
from offrail.rules.guard import STOPPED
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


def sender(arrival: Arrival) -> tuple[str, str] | None:
    """The agent and instance that it tells of."""
    payload = arrival.payload
    if isinstance(payload, Shipped):
        return payload.agent, payload.instance
    if isinstance(payload, SignOfLife) and (sign := payload.sign or payload.envelope):
        return sign.agent, sign.instance
    row = arrival.change and arrival.change.row
    return (row.service, row.instance) if row and row.listed else None


def hear(transaction: FleetTransaction, arrival: Arrival) -> None:
    """Tell the instance and the run's clock. Nothing here needs the run to be stored."""
    named = sender(arrival)
    if named is None:
        return
    instance_row, payload, change, at = transaction.instance_row(*named), arrival.payload, arrival.change, arrival.at
    if payload is not None:
        for agent in {named[0], change.row.agent if change and change.row.listed else named[0]}:
            transaction.seen(agent, at)
    sent = payload.envelope if isinstance(payload, SignOfLife) else payload
    if isinstance(sent, Shipment | Shipped) and sent.stream is not None:
        instance_row.liveness.senders.hear(sent.stream, sent.halts, at)
    if isinstance(payload, SignOfLife):
        _pulse(transaction, instance_row, payload, at)
        return
    told = _signals(instance_row, arrival)
    # A timer's word that a run is over is no sign of life.
    if payload is None and change is not None and change.row.progress.closed:
        for feed in instance_row.liveness.feeds.values():
            feed.runs.pop(change.row.id, None)
        return
    pace = transaction.agent_state(named[0]).pace
    for signal in told:
        instance_row.liveness.signal(signal, at, pace)
    if change is not None:
        overdue.follow(transaction, change.row, told, at)
        for finding in arrival.findings:
            instance_row.liveness.finding(change.row.id, finding)


def take_notes(transaction: FleetTransaction, arrival: Arrival) -> None:
    """Act on what a guard noted, once its run is stored."""
    payload, change = arrival.payload, arrival.change
    if isinstance(payload, SignOfLife) and payload.sign is not None and payload.sign.exited:
        directives.confirm_exited(transaction.connection, payload.sign.agent, payload.sign.instance, arrival.at)
    if not isinstance(payload, Shipped):
        return
    entries = arrival.update.entries if change else [entry for _, entry in payload.entries]
    for entry in entries:
        if isinstance(entry, Confirmed):
            directives.confirm(transaction.connection, entry.directive, arrival.at, entry.detail)
        elif isinstance(entry, Signal):
            if entry.kind == "exited":
                directives.confirm_exited(transaction.connection, payload.agent, payload.instance, arrival.at)
        elif change is not None:
            _note(transaction, change, entry, arrival.at)
    if change is not None and payload.stream is None:
        session_went_on(transaction, change.row, entries)


def release(transaction: FleetTransaction, agent: str, hold_id: str, state: HoldState) -> bool:
    transaction.clear(agent, HELD, hold_id)
    return settle_hold(transaction.connection, hold_id, state)


def report_dropped(transaction: FleetTransaction, cause: str, count: int, title: str) -> None:
    transaction.counts[counters.EVENTS_DROPPED, cause] += count
    transaction.report(MONITOR_AGENT, Symptom("monitor.dropped", cause, title, lasts=False))


def _pulse(transaction: FleetTransaction, instance_row: InstanceRow, pulse: SignOfLife, at: float) -> None:
    if pulse.sign is not None:
        instance_row.liveness.heartbeat(pulse.sign, at)
    if (envelope := pulse.envelope) is not None:
        if (lost := envelope.dropped - instance_row.liveness.dropped) > 0:
            title = f"{envelope.agent} on {envelope.instance} dropped {lost} events that it could not send"
            report_dropped(transaction, "client", min(lost, 2**31), title)
        instance_row.liveness.shipment(envelope, at)


def _signals(instance_row: InstanceRow, arrival: Arrival) -> list[Signal]:
    payload, change = arrival.payload, arrival.change
    run_id = change.row.id if change else ""
    if not isinstance(payload, Shipped):
        told = _all_signals(Source.SPAN, run_id, arrival.events)
        return told or ([Signal(Source.SPAN, "alive")] if arrival.update.spans else [])
    entries = arrival.update.entries if change else _unseen(instance_row, payload)
    if payload.stream is None:  # a hook says the same twice, as events for the rules and as signals for this
        return [entry for entry in entries if isinstance(entry, Signal)]
    return _all_signals(Source.HOOK, run_id, entries)


def _all_signals(source: Source, run_id: str, entries: Iterable[Event | Note]) -> list[Signal]:
    return [signal for entry in entries for signal in signals(source, run_id, entry)]


def _unseen(instance_row: InstanceRow, payload: Shipped) -> Sequence[Event | Note]:
    last = instance_row.seq if instance_row.stream == payload.stream else -1
    instance_row.stream, instance_row.seq = payload.stream, max(last, *(seq for seq, _ in payload.entries))
    return [entry for seq, entry in payload.entries if seq > last]


def _note(transaction: FleetTransaction, change: RunChange, note: Event | Note, at: float) -> None:
    row = change.row
    match note:
        case Found(finding):
            new = add_findings(transaction.connection, row.id, [finding], "guard")
            if new and not (finding.rule == STOPPED.id and _was_told_to_halt(transaction, row)):
                transaction.finding(row, finding)
        case Repair():
            transaction.counts[counters.REPAIRS, note.outcome] += 1
        case Held():
            _hold(transaction, row, note, at)
        case Released():
            release(transaction, row.service, directives.directive_id("hold", row.id, note.hold), note.outcome)
        case Escalated():
            transaction.counts[counters.ESCALATIONS, ""] += 1
            if not _was_told_to_halt(transaction, row):
                incidents = transaction.agent_state(row.agent).incidents
                incidents.escalation(row.id, note.reason, transaction.now, transaction.settings.alerts)


def _was_told_to_halt(transaction: FleetTransaction, row: RunRow) -> bool:
    """Then a person knows of it already, or the cause has an incident of its own."""
    return directives.was_halted(transaction.connection, row.id, row.service, row.instance, row.started_at)


def _hold(transaction: FleetTransaction, row: RunRow, held: Held, at: float) -> None:
    hold_id = directives.directive_id("hold", row.id, held.hold)
    expires_at = None if held.timeout_s is None else at + held.timeout_s
    hold = Hold(
        hold_id, row.id, held.hold, row.service, row.instance, held.tool, held.arguments, held.reason, at, expires_at
    )
    add_hold(transaction.connection, hold)
    title = f"A call of {held.tool} waits for approval" + (f": {held.reason}" if held.reason else "")
    transaction.report(row.service, Symptom(HELD, hold_id, title, run=row.id, instance=row.instance, subject=hold_id))
