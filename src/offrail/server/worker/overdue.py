"""Each open run's overdue clock, and what is done at each rung."""

from collections.abc import Iterable

from offrail.fleet.incidents import Symptom
from offrail.fleet.open_run import spoken
from offrail.fleet.overdue import Durations, Overdue, OverdueLevel
from offrail.model.bounded import keep_newest
from offrail.model.findings import Severity
from offrail.model.wire import Probe, Signal
from offrail.server.service.fleet_transaction import FleetTransaction
from offrail.store.fleet.instances import read_instances
from offrail.store.runs.directives import Order, directive_id, halt_family, issue
from offrail.store.runs.run_rows import RunRow

OVERDUE = "run.overdue"
TASKS_KEPT = 64  # for one agent, since task names come from traces
_INTERACTIVE_CONFIDENCE = 0.3  # no hook reports that the user pressed Esc, so a long turn may be none at all


def follow(transaction: FleetTransaction, row: RunRow, signals: Iterable[Signal], at: float) -> None:
    """The clock runs from the first sign of work. A run from hooks is a session, and each turn has its own clock."""
    progress = row.progress
    for signal in signals:
        if signal.kind in ("idle", "exited", "run_ended"):
            _stop(transaction, row, at, finished=signal.run == row.id)
        elif signal.kind not in ("alive", "output"):
            if progress.clock is None:
                progress.clock, progress.limit_s = Overdue(at), 0.0
            if signal.kind == "waiting":
                progress.clock.pause(at)
            else:
                progress.clock.resume(at)


def set_limit(transaction: FleetTransaction, row: RunRow) -> None:
    """Most runs are over within their first batch, so the limit is worked out only for those that are not."""
    progress = row.progress
    if row.outcome != "open":
        _stop(transaction, row, row.seen_at, finished=False)
    elif progress.clock is not None and not progress.limit_s:
        agent_state = transaction.agent_state(row.agent)
        progress.limit_s = agent_state.durations.get(row.task or "", Durations()).limit_s(transaction.settings.overdue)
        progress.clock.retried = (row.instance, row.task or "") in agent_state.retrying


def climb(transaction: FleetTransaction, row: RunRow, now: float) -> list[OverdueLevel]:
    clock = row.progress.clock
    return [] if clock is None else clock.climb(now, row.progress.limit_s, transaction.settings.overdue)


def act(transaction: FleetTransaction, row: RunRow, rungs: list[OverdueLevel], now: float) -> None:
    """Flags and probes do no harm. Only an enforcing server stops a run, and never one that a person attends."""
    clock, stops = row.progress.clock, OverdueLevel.RETRY in rungs or OverdueLevel.STOP in rungs
    if clock is None or not rungs:
        return
    title = f"The run has taken {spoken(clock.elapsed_s(now))}, against a limit of {spoken(row.progress.limit_s)}"
    severity = Severity.CRITICAL if stops else Severity.WARNING
    instance_row = read_instances(transaction.connection, row.service, [row.instance]).get(row.instance)
    interactive = row.source == "hook" or (instance_row is not None and instance_row.liveness.interactive)
    confidence = _INTERACTIVE_CONFIDENCE if interactive else 1.0
    transaction.report(row.agent, Symptom(OVERDUE, row.id, title, severity, confidence, row.id, row.instance))
    if OverdueLevel.PROBE in rungs and row.source != "hook":
        probe = Probe(directive_id("probe", row.id), row.id)
        issue(transaction.connection, [Order(probe, row.service, row.instance, transaction.now)])
    if stops and transaction.settings.mode == "enforce" and not interactive:
        retry = OverdueLevel.STOP not in rungs
        halt_family(transaction.connection, row.id, title, transaction.now, retry=retry)
        if retry:
            retrying = transaction.agent_state(row.agent).retrying
            retrying.append((row.instance, row.task or ""))
            del retrying[:-TASKS_KEPT]


def _stop(transaction: FleetTransaction, row: RunRow, at: float, *, finished: bool) -> None:
    clock, row.progress.clock = row.progress.clock, None
    if clock is None:
        return
    if clock.climbed:
        transaction.clear(row.agent, OVERDUE, row.id)
    if finished and not row.verdict.alarm and row.outcome in ("open", "ended", "completed"):
        agent_state, task = transaction.agent_state(row.agent), row.task or ""
        durations = agent_state.durations[task] = agent_state.durations.pop(task, Durations())
        # Spans arrive in batches, so only their own times say how long the run took.
        durations.add((row.verdict.duration_s or 0.0) if row.source == "otlp" else clock.elapsed_s(at))
        keep_newest(agent_state.durations, TASKS_KEPT)
        agent_state.retrying = [pair for pair in agent_state.retrying if pair != (row.instance, task)]
