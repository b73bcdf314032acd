"""The first half of a batch: run every record through its run's monitor. It writes nothing and holds no lock."""

from collections.abc import Sequence
from functools import partial

from msgspec import Struct, field, structs
from sqlalchemy import Connection

from offrail.engine import problems
from offrail.engine.monitor import Monitor
from offrail.fleet.problems.occurrences import real_time
from offrail.formats.parsing.limits import MIB
from offrail.model.events import Event
from offrail.model.findings import Finding, NotChecked, Verdict
from offrail.model.wire import Escalated, Repair
from offrail.server.service.service import Service
from offrail.server.worker.lookahead import Lookahead
from offrail.server.worker.precheck import Precheck
from offrail.server.worker.sessions import BatchSessions
from offrail.server.worker.timers import Timers, excuse_run, is_abandoned, next_partition
from offrail.server.worker.tracker import Tracker, Trackers
from offrail.store.db.columns import as_name
from offrail.store.db.state import RunProgress
from offrail.store.fleet.deadlines import Timer
from offrail.store.fleet.profiles import active_versions
from offrail.store.log.event_log import Batch, LogRecord
from offrail.store.log.partitions import Partition
from offrail.store.log.payloads import Imported, LogPayload, Shipped, Spans, Tick, pack, unpack
from offrail.store.log.shared_messages import repeats
from offrail.store.runs.assembler import AssemblyUpdate, read_recording
from offrail.store.runs.run_rows import RunRow, due_runs, read_rows, surplus_runs

TIMED_RUNS = 200  # in one batch; the rest wait for the next tick
_COUNT_OPEN_EVERY_S = 2
_POINTER_BYTES = 8  # what a repeated message still costs in memory
_OUTGROWN = NotChecked("*", "the trace outgrew `server.limits.trace_mb`, and its later spans were not checked")


class RunChange(Struct):
    """One run that a batch touches. ``before`` shares only its ``progress`` with ``row``."""

    row: RunRow
    before: RunRow
    new: bool = False  # it is not stored yet
    tracker: Tracker | None = None
    fresh: list[Finding] = []
    faults: list[str] = []  # rules that failed in this batch
    faulty_before: int = 0
    unchecked: int = 0  # items beyond the limit of one trace
    losses_changed: bool = False


class Arrival(Struct):
    """What one record, or one timer, added."""

    at: float
    payload: LogPayload | None
    change: RunChange | None = None
    update: AssemblyUpdate = field(default_factory=AssemblyUpdate)
    events: Sequence[Event] = ()  # of a trace or a timer: those that its instance has not been told of
    findings: Sequence[Finding] = ()


class Checking:
    def __init__(
        self,
        connection: Connection,
        service: Service,
        trackers: Trackers,
        lookahead: Lookahead,
        batch: Batch,
        partition: Partition,
        timers: Timers,
    ) -> None:
        self.timers = timers
        self._connection = connection
        self._service = service
        self._trackers = trackers
        self._lookahead = lookahead
        self._profiles = active_versions(connection)
        self._position = batch.after
        payloads = [(record, unpack(record.content)) for record in batch.records]
        named = (span.session for _, each in payloads if isinstance(each, Spans) for span in each.spans)
        self._sessions = BatchSessions(connection, trackers.evidence)
        self._sessions.expect(filter(None, named))
        ticks = [(record.at, payload) for record, payload in payloads if isinstance(payload, Tick)]
        self.ticked = bool(ticks)
        self.partition = next_partition(partition, ticks, service.settings.tick_s)
        self.arrivals: list[Arrival] = []
        self.changes: dict[str, RunChange] = {}
        self.snapshots: dict[str, bytes] = {}
        self.contents: dict[int, bytes] = {}  # of the records that are stored in another form, by place in the batch
        self._open(*{record.run for record in batch.records if record.run is not None})
        for place, (record, payload) in enumerate(payloads):
            if record.run is not None:
                self._add(record, payload, place)
            elif not isinstance(payload, Tick):
                self.arrivals.append(Arrival(record.at, payload))
        if self.ticked:
            self._run_timers(batch.partition, partition.checked_to or 0.0, self.partition.checked_to or 0.0)
        for change in self.changes.values():
            self._sum_up(change)
        for run_id, slot in list(self._sessions.outdated({run_id: c.row for run_id, c in self.changes.items()})):
            if slot % len(service.log.partitions) == batch.partition:
                self._open(run_id)
                self._check_again(self.changes[run_id])
        for change in self.changes.values():
            if change.tracker is not None:
                change.tracker.recall = None
            verdict = change.row.verdict
            if change.row.progress.outgrown and _OUTGROWN not in verdict.not_checked:
                change.row.verdict = structs.replace(verdict, not_checked=(*verdict.not_checked, _OUTGROWN))
        spans = partition.spans + sum(change.row.spans - change.before.spans for change in self.changes.values())
        self.partition = structs.replace(self.partition, position=batch.position, spans=spans)

    def _open(self, *run_ids: str) -> None:
        for row in read_rows(self._connection, [run for run in run_ids if run not in self.changes]).values():
            excuse_run(row.progress, self.partition.outages)
            self.changes[row.id] = RunChange(row, structs.replace(row))

    def _track(self, change: RunChange) -> Tracker:
        if change.tracker is None:
            tracker = change.tracker = self._trackers.take(change.row)
            tracker.recall = partial(self._sessions.recall, change.row)
            tracker.catch_up(self._connection, change.row, self._profiles)
            change.faulty_before = len(tracker.monitor.faults) if tracker.monitor else 0
        return change.tracker

    def _add(self, record: LogRecord, payload: LogPayload, place: int) -> None:
        run_id = str(record.run)
        if run_id not in self.changes:
            row = _new_row(run_id, record)
            row.progress.position = self._position + len(self.arrivals)
            self.changes[run_id] = RunChange(row, structs.replace(row), new=True)
        change = self.changes[run_id]
        row, progress = change.row, change.row.progress
        traced = isinstance(payload, Spans) and row.source == "otlp"
        if progress.outgrown or (traced and progress.bytes > self._service.settings.limits.trace_mb * MIB):
            self._pass_over(change, record)
            return
        progress.hooked = progress.hooked or (not row.listed and self._is_hooked(run_id, payload))
        if progress.hooked:
            row.spans, row.seen_at = row.spans + record.spans, max(row.seen_at, record.at)
            return
        tracker = self._track(change)
        update = tracker.assembler.add(payload)
        progress.records = tracker.records = progress.records + 1
        if update.stored_as is not None:
            self.contents[place] = pack(update.stored_as)
        size = len(self.contents.get(place, record.content)) + _POINTER_BYTES * repeats(payload)
        progress.bytes = tracker.bytes = progress.bytes + size
        row.spans += update.spans
        if isinstance(payload, Shipped) and payload.halts is not None:
            progress.halts = payload.halts
        for entry in update.entries:
            progress.repair = entry.outcome if isinstance(entry, Repair) else progress.repair
            progress.escalated |= isinstance(entry, Escalated)
        if isinstance(payload, Imported) and (update.events or update.restart):
            whole = tracker.assembler.assembly.ended
            progress.imported = (payload.opening, payload.digest, payload.total) if whole else None
        if update.spans or update.entries or update.events:
            row.seen_at = max(row.seen_at, record.at)
            progress.quiet_since = max(progress.quiet_since, record.at)
        if progress.closed and (update.spans or update.events):
            progress.closed = False
            progress.events = min(progress.events, max(tracker.assembler.assembly.events - 1, 0))
        self._check(change, update, record.at, payload, self._lookahead.take(record) if progress.records == 1 else None)

    def _is_hooked(self, run_id: str, payload: LogPayload) -> bool:
        """Whether it repeats a session that hooks report, which must not be billed or paged twice."""
        spans = payload.spans if isinstance(payload, Spans) else ()
        session = next((span.session for span in spans if span.name.startswith("claude_code.")), None)
        if session is None or session == run_id:
            return False
        change = self.changes.get(session)
        if change and change.tracker:
            return change.tracker.assembler.assembly.source == "hook"
        return any(row.source == "hook" for row in read_rows(self._connection, [session]).values())

    def _pass_over(self, change: RunChange, record: LogRecord) -> None:
        """A trace is held whole while it is checked, so one without end would take the server down with it."""
        change.row.progress.outgrown = True
        change.row.spans += record.spans
        change.unchecked += record.items

    def _check(
        self,
        change: RunChange,
        update: AssemblyUpdate,
        at: float,
        payload: LogPayload | None = None,
        ahead: Precheck | None = None,
    ) -> None:
        tracker, progress = self._track(change), change.row.progress
        findings = tracker.check(update, self._profiles, ahead)
        change.fresh += findings
        if tracker.monitor is not None and tracker.assembler.assembly.ended:
            self._sessions.note_end(change.row, tracker.monitor)
        trace = tracker.assembler.trace
        events = update.events if payload is None else ()
        if trace is not None and trace.relevant and update.events:
            # After a new assembly, the events up to the old count are taken as told; the last may be the end.
            events = trace.events[min(progress.events, len(trace.events) - 1) :]
            progress.events = len(trace.events)
        self.arrivals.append(Arrival(at, payload, change, update, events, findings))

    def _check_again(self, change: RunChange) -> None:
        """With the evidence of a run of its session that came late."""
        tracker, run_id = self._track(change), change.row.id
        events: list[Event] = []
        if tracker.assembler.trace is None:
            events = [*read_recording(self._connection, run_id).events] if change.before.listed else []
            for update in (arrival.update for arrival in self.arrivals if arrival.change is change):
                events = [*update.events] if update.restart else [*events, *update.events]
        change.fresh += tracker.check(AssemblyUpdate(events, restart=True), self._profiles)
        self._sum_up(change)
        change.fresh = [finding for finding in change.fresh if finding in change.row.verdict.findings]

    def _run_timers(self, partition: int, since: float, now: float) -> None:
        connection, partitions = self._connection, len(self._service.log.partitions)
        limits = self._service.settings.limits
        due = due_runs(connection, now, partition, partitions, TIMED_RUNS)
        surplus = []
        if now // _COUNT_OPEN_EVERY_S != since // _COUNT_OPEN_EVERY_S:
            beyond = surplus_runs(connection, limits.open_runs, TIMED_RUNS * partitions * 5)
            surplus = [run_id for run_id, slot in beyond if slot % partitions == partition]
        served = [run_id for run_id in dict.fromkeys((*due, *surplus)) if self.timers.serves(Timer("runs", (run_id,)))]
        self._open(*served)
        self._sessions.expect([change.row.session for change in self.changes.values() if change.row.session])
        for run_id in served:
            change = self.changes.get(run_id)
            if change is None:
                continue  # it has just expired
            row = change.row
            if row.outcome == "open" and (run_id in surplus or is_abandoned(connection, row, now, limits)):
                if not self._track(change).assembler.assembly.ended:
                    row.progress.closed = True
            elif row.progress.unsettled:
                self._check(change, self._track(change).assembler.settle(), now)
            elif row.progress.asked and row.outcome != "open" and self._sessions.before(row, row.progress.began):
                self._check_again(change)

    def _sum_up(self, change: RunChange) -> None:
        row, tracker = change.row, change.tracker
        if tracker is None:
            return
        assembler, progress = tracker.assembler, row.progress
        if progress.closed:
            self._check(change, assembler.close(), self.partition.checked_to or row.seen_at)
        elif snapshot := tracker.snapshot(self._service.settings.storage.snapshot_events):
            self.snapshots[row.id] = snapshot
        info = assembler.assembly.info
        row.agent, row.service, row.instance = map(
            as_name, (assembler.agent, assembler.service, assembler.assembly.instance)
        )
        row.task, row.session, row.parent = (name and as_name(name) for name in (info.task, info.session, info.parent))
        row.source, row.listed, row.profile = assembler.assembly.source or "otlp", assembler.listed, tracker.profile
        progress.unsettled = assembler.trace is not None and assembler.trace.unsettled
        progress.self_contained = assembler.trace is not None and assembler.trace.self_contained
        progress.without_content = None if assembler.trace is None else assembler.trace.without_content
        if tracker.monitor is not None:
            row.verdict = tracker.monitor.verdict()
            if row.session:
                progress.began, progress.ended = tracker.monitor.totals.started, tracker.monitor.totals.now
                progress.asked |= tracker.monitor.session.asked
            row.outcome = (row.verdict.outcome or "ended") if assembler.assembly.ended else "open"
            change.faults = list(tracker.monitor.faults)[change.faulty_before :]
            row.request, row.unindexed = tracker.request, False
            progress.failures |= bool(problems.failures(tracker.monitor).found)
            if (losses := problems.losses(tracker.monitor)) != progress.losses:
                progress.losses, change.losses_changed = dict(losses), True
            _set_times(row, tracker.monitor)


def _set_times(row: RunRow, monitor: Monitor) -> None:
    """The run's own, but a sender's clock that runs ahead must not keep a run at the top of the list."""
    row.started_at = min(problems.started_at(monitor) or row.received_at, row.received_at)
    if row.source == "import" and row.outcome != "open":
        row.received_at, row.seen_at = row.started_at, min(real_time(monitor.totals.now) or row.seen_at, row.seen_at)


def _new_row(run_id: str, record: LogRecord) -> RunRow:
    return RunRow(
        id=run_id,
        slot=record.slot,
        started_at=record.at,
        received_at=record.at,
        seen_at=record.at,
        progress=RunProgress(record.at, record.at),
        verdict=Verdict(run_id, False, 0.0, None, 0, 0, 0, 0, (), ()),
    )
