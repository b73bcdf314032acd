"""Evidence from a session's earlier runs, as a worker finds it: in the batch at hand and in the database.

Nothing is stored for it but each run's times. What a run saw is read again from its records when a finding depends
on it, so a restart changes nothing.
"""

from collections.abc import Iterable, Iterator, Mapping
from itertools import chain

from msgspec import Struct
from sqlalchemy import Connection

from offrail.engine.monitor import Monitor
from offrail.engine.ruleset import RuleSet
from offrail.engine.sessions import KEPT_CHARS, RUNS_LISTED, precedes, seen_by
from offrail.footprint.session import Recall, Seen
from offrail.server.service.engines import Engines
from offrail.store.db.columns import as_name
from offrail.store.db.state import RunProgress
from offrail.store.runs.assembler import read_recording
from offrail.store.runs.run_rows import RunRow
from offrail.store.runs.sessions import SessionRow, doubted_runs, ended_runs

# In a cluster an earlier run may be in another worker's hands, so a run that lacked evidence is checked again.
LOOKS_AGAIN_S = (2.0, 30.0)
_LATER_RUNS = 200  # the newest of a session, which are checked again when an earlier run of it comes late
_RUN_CHARS = 1000


class SessionRun(Struct):
    id: str
    started_at: float
    progress: RunProgress
    monitor: Monitor | None = None  # if the batch at hand has touched it

    def is_before(self, other: "SessionRun", began: float | None) -> bool:
        came_first = (self.started_at, self.progress.position) < (other.started_at, other.progress.position)
        ended = self.monitor.totals.now if self.monitor else self.progress.ended
        return self.id != other.id and precedes(ended, began, came_first)


class StoredEvidence:
    """What stored runs saw. The newest are kept in memory, which only saves time."""

    def __init__(self, engines: Engines) -> None:
        self._engines = engines
        self._kept: dict[tuple[str, float, int], Seen] = {}
        self._chars = 0

    def read(self, connection: Connection, run: SessionRun) -> Seen:
        key = run.id, run.started_at, run.progress.records
        if key not in self._kept:
            recording = read_recording(connection, run.id)
            plan = self._engines.get(None).ruleset(recording.info.agent, recording.info.task).plan
            monitor = Monitor(recording.info, RuleSet(plan, ()))
            for event in recording.events:
                monitor.observe(event)
            while self._chars > KEPT_CHARS:
                self._chars -= self._kept.pop(next(iter(self._kept))).chars + _RUN_CHARS
            self._kept[key] = seen_by(monitor)
            self._chars += self._kept[key].chars + _RUN_CHARS
        return self._kept[key]


class BatchSessions:
    """The sessions that one batch touches."""

    def __init__(self, connection: Connection, stored: StoredEvidence) -> None:
        self._connection = connection
        self._stored = stored
        self._expected: Iterable[str] = ()
        self._over: dict[str, dict[str, SessionRun]] = {}  # in this batch, by session
        self._listed: dict[str, dict[str, SessionRun]] = {}  # before it

    def expect(self, sessions: Iterable[str]) -> None:
        """They are read together, once a run asks for any."""
        self._expected = chain(self._expected, sessions)

    def note_end(self, row: RunRow, monitor: Monitor) -> None:
        if monitor.info.session:
            over = self._over.setdefault(as_name(monitor.info.session), {})
            over[row.id] = SessionRun(row.id, row.started_at, row.progress, monitor)

    def recall(self, row: RunRow, session: str) -> Recall:
        def recall(began: float | None) -> Iterator[Seen]:
            for run in sorted(self.before(row, began, session), key=_age, reverse=True):
                yield seen_by(run.monitor) if run.monitor else self._stored.read(self._connection, run)

        return recall

    def before(self, row: RunRow, began: float | None, session: str | None = None) -> list[SessionRun]:
        name, own = as_name(session or row.session or ""), SessionRun(row.id, row.started_at, row.progress)
        every = (self._ended_before_batch(name) | self._over.get(name, {})).values()
        return [run for run in every if run.is_before(own, began)]

    def outdated(self, touched: Mapping[str, RunRow]) -> Iterator[tuple[str, int]]:
        """The id and slot of each run that asked for evidence before an earlier run of its session was over."""
        if not self._over:
            return
        stored = doubted_runs(self._connection, self._over, _LATER_RUNS)
        rows: list[SessionRow | RunRow] = [*(row for row in stored if row.id not in touched), *touched.values()]
        for row in rows:
            if row.progress.asked:
                own = SessionRun(row.id, row.started_at, row.progress)
                if any(
                    run.is_before(own, row.progress.began) for run in self._over.get(row.session or "", {}).values()
                ):
                    yield row.id, row.slot

    def _ended_before_batch(self, session: str) -> dict[str, SessionRun]:
        if session not in self._listed:
            wanted, self._expected = {session, *map(as_name, self._expected)}, ()
            self._listed |= {name: {} for name in wanted}
            for row in ended_runs(self._connection, wanted, RUNS_LISTED):
                self._listed[row.session][row.id] = SessionRun(row.id, row.started_at, row.progress)
        return self._listed[session]


def _age(run: SessionRun) -> tuple[float, float, int]:
    ended = run.monitor.totals.now if run.monitor else run.progress.ended
    return ended or 0.0, run.started_at, run.progress.position
