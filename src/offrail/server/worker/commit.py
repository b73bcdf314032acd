"""The second half of a batch. Position, runs, findings, live state, incidents and alerts commit as one."""

from sqlalchemy import Connection

from offrail.fleet.incidents import Symptom
from offrail.fleet.liveness import State
from offrail.model.findings import Finding, Severity
from offrail.server.service.fleet_transaction import FleetTransaction
from offrail.server.service.metrics import boundaries
from offrail.server.service.service import Service
from offrail.server.worker import acting, arrivals, overdue
from offrail.server.worker.checking import Arrival, Checking, RunChange
from offrail.server.worker.indexing import save_index
from offrail.server.worker.timers import next_look
from offrail.store.db import counters
from offrail.store.fleet import instances
from offrail.store.fleet.deadlines import Timer
from offrail.store.fleet.incidents import MONITOR_AGENT
from offrail.store.log.event_log import Batch
from offrail.store.log.payloads import Spans
from offrail.store.log.records import keep_checked
from offrail.store.quality import summaries
from offrail.store.runs import directives, findings, holds, run_rows
from offrail.store.runs.run_rows import RunRow
from offrail.store.runs.spend import Spend, add_spend, day_of

TIMED_INSTANCES = 2000  # in one batch; the rest wait for the next tick
_MOST_TOKENS = 2**40  # of one run, so that an absurd count cannot overflow a day's sum


def commit(connection: Connection, service: Service, batch: Batch, checking: Checking) -> None:
    """The caller has moved the position in this transaction."""
    keep_checked(connection, batch, checking.contents)
    run_rows.save_snapshots(connection, checking.snapshots)
    now = max(record.at for record in batch.records)
    run_time = checking.partition.checked_to or now
    partitions = len(service.log.partitions)
    listed = [change for change in checking.changes.values() if change.row.listed]
    _save_findings(connection, listed)
    # An imported run is history: it has no instance, pages nobody and trips no breaker.
    changes = [change for change in listed if change.row.source != "import"]
    heard = [each for each in checking.arrivals if each.change is None or each.change.row.source != "import"]
    for change in listed:
        if change.row.source == "import":
            change.row.due_at = next_look(change.row, run_time, service.settings, partitions)
    if service.config.file.quality.drift.enabled:
        history = (change.row for change in listed if change.row.source == "import")
        summaries.enter(connection, [(row.id, row.agent, row.received_at) for row in history], anew=True)
    # From here on other workers may be waiting for an agent's lock.
    with FleetTransaction(connection, service, now, batch.partition) as transaction:
        _gather(transaction, batch, checking, heard)
        for arrival in heard:
            arrivals.hear(transaction, arrival)
        rungs = []
        for change in changes:
            overdue.set_limit(transaction, change.row)
            rungs.append(overdue.climb(transaction, change.row, run_time))
            change.row.due_at = next_look(change.row, max(run_time, change.row.seen_at), service.settings, partitions)
            _count(transaction, change)
            _report_findings(transaction, change)
        for change in listed:
            _count_findings(transaction, change)
        run_rows.save_rows(connection, (change.row for change in checking.changes.values()))
        _save_spend(transaction, listed)
        for arrival in heard:
            arrivals.take_notes(transaction, arrival)
            transaction.counts[counters.EVENTS, ""] += len(arrival.events or arrival.update.events)
            if isinstance(arrival.payload, Spans):
                sent = sum(not span.from_log for span in arrival.payload.spans)
                transaction.counts[counters.SPANS_REPEATED, ""] += sent - arrival.update.spans
        for change, reached in zip(changes, rungs, strict=True):
            overdue.act(transaction, change.row, reached, run_time)
            acting.enforce(transaction, change.row, change.fresh)
            if change.row.parent is not None and change.tracker is not None:
                acting.hold_family_to_budgets(transaction, change.row)
        _wind_up(transaction, changes)
        acting.pass_on_halts(transaction, (change.row for change in changes))
    save_index(connection, listed)


def _gather(transaction: FleetTransaction, batch: Batch, checking: Checking, heard: list[Arrival]) -> None:
    """Lock all that the batch touches. The first partition's ticks also bring the instances and agents that are due."""
    senders = {named for arrival in heard if (named := arrivals.sender(arrival))}
    agents = {change.row.agent for change in checking.changes.values() if change.row.listed}
    if checking.ticked and batch.partition == 0:
        due_instances = instances.due_instances(transaction.connection, transaction.heard_to, TIMED_INSTANCES)
        due_agents = instances.due_agents(transaction.connection, transaction.now, TIMED_INSTANCES)
        senders.update(named for named in due_instances if checking.timers.serves(Timer("instances", named)))
        agents.update(agent for agent in due_agents if checking.timers.serves(Timer("agents", (agent,))))
    transaction.lock(agents | {agent for agent, _ in senders})
    transaction.load_all_instances(senders, min(record.at for record in batch.records))


def _count_findings(transaction: FleetTransaction, change: RunChange) -> None:
    row, progress = change.row, change.row.progress
    if row.verdict.findings != change.before.verdict.findings:
        for (name, rule), count in counters.of_findings(row.verdict.findings).items():
            if (more := count - progress.counted.get(f"{name} {rule}", 0)) > 0:
                progress.counted[f"{name} {rule}"] = count
                transaction.counts[name, rule] += more


def _count(transaction: FleetTransaction, change: RunChange) -> None:
    row, progress = change.row, change.row.progress
    if change.unchecked:
        title = f"The trace {row.id} outgrew `server.limits.trace_mb`, so its later spans are not checked"
        arrivals.report_dropped(transaction, "size", change.unchecked, title)
    for rule in change.faults:
        transaction.counts[counters.RULE_FAULTS, rule] += 1
        title = f"The rule {rule} raised an error and is off for the runs where it did"
        transaction.report(MONITOR_AGENT, Symptom("monitor.rules", rule, title, run=row.id, lasts=False))
    if row.outcome != "open" and not progress.concluded:
        progress.concluded = True
        transaction.counts[counters.RUNS, row.outcome] += 1
        crossed = boundaries(row.verdict.findings, repaired=progress.repair is not None, escalated=progress.escalated)
        transaction.counts.update((counters.BOUNDARY_RUNS, name) for name in crossed)
        if (ok := _went_well(transaction, row)) is not None:
            transaction.agent_state(row.agent).breaker.record(ok, transaction.now, transaction.settings.breaker, row.id)


def _went_well(transaction: FleetTransaction, row: RunRow) -> bool | None:
    """For the breaker. None where nobody knows: a lost root span is no failure, but a crash is."""
    if row.outcome in ("failed", "halted"):
        return False
    faulty = any(f.basis == "exact" and f.severity > Severity.INFO for f in row.verdict.findings)
    if faulty and row.progress.repair != "recovered":
        return False
    if row.outcome == "abandoned":
        instance_row = instances.read_instances(transaction.connection, row.service, [row.instance]).get(row.instance)
        return False if instance_row and instance_row.liveness.state is State.OFFLINE and row.source != "hook" else None
    return True


def _save_findings(connection: Connection, changes: list[RunChange]) -> None:
    findings.add_first_findings(connection, [change.row for change in changes if change.new])
    for change in changes:
        row, before = change.row, change.before
        moved = (row.agent, row.started_at) != (before.agent, before.started_at)
        if not change.new and (row.verdict.findings != before.verdict.findings or (moved and before.listed)):
            findings.restate_findings(connection, row, row.verdict.findings)


def _report_findings(transaction: FleetTransaction, change: RunChange) -> None:
    """A trace may name its agent only in its root, which comes last. An incident that has paged stays where it is."""
    row, before = change.row, change.before
    known = {_fault(row, finding) for finding in before.verdict.findings}
    alarms = [f for f in row.verdict.findings if f.severity is not Severity.INFO and _fault(row, f) not in known]
    # The gravest goes first, and so names the incident.
    for finding in sorted(alarms, key=lambda each: (-each.severity.rank, each.basis != "exact")):
        transaction.finding(row, finding)
    if before.verdict.alarm and not row.verdict.alarm:
        transaction.agent_state(before.agent).incidents.revise(row.id, [], transaction.now)


def _fault(row: RunRow, finding: Finding) -> object:
    """A late span can move a finding to another step, which gives it another id."""
    return (finding.rule, finding.severity) if row.source == "otlp" else finding.id


def _save_spend(transaction: FleetTransaction, changes: list[RunChange]) -> None:
    days: dict[tuple[str, int], Spend] = {}
    for change in changes:
        for row, sign in ((change.before, -1), (change.row, 1)):
            if row.listed and change.tracker is not None:
                key = row.agent, day_of(row.received_at)
                day = days.get(key) or days.setdefault(key, Spend(*key))
                day.runs += sign
                day.alarms += sign * row.verdict.alarm
                day.input_tokens += sign * min(abs(row.verdict.input_tokens), _MOST_TOKENS)
                day.output_tokens += sign * min(abs(row.verdict.output_tokens), _MOST_TOKENS)
                day.cost_usd += sign * min(abs(row.verdict.cost_usd or 0.0), _MOST_TOKENS)
    add_spend(transaction.connection, days.values())


def _wind_up(transaction: FleetTransaction, changes: list[RunChange]) -> None:
    """What was waiting on a run that is now over."""
    ended = [change.row for change in changes if change.row.outcome not in ("open", change.before.outcome)]
    ended += [change.row for change in changes if change.row.outcome == "ended" and not change.before.listed]
    for row in ended:
        if row.outcome == "halted":
            directives.halt_family(transaction.connection, row.id, f"the run {row.id} was halted", transaction.now)
    # Silence does not confirm that a run has stopped.
    directives.confirm_ended(
        transaction.connection, [row.id for row in ended if not row.progress.closed], transaction.now
    )
    for hold in holds.waiting_holds(transaction.connection, [row.id for row in ended if row.source == "guard"]):
        arrivals.release(transaction, hold.agent, hold.id, "expired")
