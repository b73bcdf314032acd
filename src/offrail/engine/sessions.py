"""Carrying evidence from one run of a session to the next, in a host that sees the runs itself."""

import re
from collections import deque
from collections.abc import Iterable, Iterator

from msgspec import Struct

from offrail.engine.engine import Engine
from offrail.engine.monitor import Monitor
from offrail.footprint.memory import LIMIT_CHARS
from offrail.footprint.session import OUTGROWN, Recall, Seen
from offrail.model.events import Data, Recording

KEPT_CHARS = 16_000_000  # of all sessions together
SESSIONS_KEPT = 20_000  # the last of these may be only a note that their runs were forgotten
RUNS_LISTED = 1000  # of one session, in whatever order they come
HELD_CHARS = 32_000_000  # of runs that wait for an earlier one to be read
_RUN_CHARS = 1000  # what a run weighs beside its text
_MONITOR_CHARS = 20_000
_PLACE = re.compile(r"(?::[0-9]+)?(?:\[[0-9]+\])*\Z")
_FORGOTTEN = Seen(gap=OUTGROWN)


def seen_by(monitor: Monitor) -> Seen:
    lane, totals = monitor.view().lane, monitor.totals
    if lane.observed.size + lane.given.size + lane.said.size > LIMIT_CHARS:
        return Seen(tools=frozenset(lane.succeeded), ended=totals.now, gap=OUTGROWN)
    results, prompts, replies = (tuple(memory.chunks) for memory in (lane.observed, lane.given, lane.said))
    gap = totals.absent.get(Data.CONTEXT) if monitor.session.gap is None else None
    return Seen(results, prompts, replies, frozenset(lane.succeeded), totals.now, gap)


def precedes(ended: float | None, began: float | None, came_first: bool) -> bool:
    """Whether one run is earlier than another. ``came_first`` decides where times are lacking."""
    return came_first if ended is None or began is None else ended <= began


class _Kept(Struct, frozen=True):
    seen: Seen
    run: str
    file: str
    number: int


class _Runs(Struct, frozen=True):
    kept: tuple[_Kept, ...] = ()
    forgotten: bool = False


class Sessions:
    """The newest runs of the newest sessions. Only one thread at a time may `add`."""

    def __init__(self) -> None:
        self._sessions: dict[str, _Runs] = {}
        self._queue: deque[tuple[str, int, int]] = deque()  # the session, number and weight of each run, oldest first
        self._chars = 0
        self.added = 0

    def join(self, monitor: Monitor) -> None:
        """Let a run that begins now draw on those that are over."""
        runs = self._sessions.get(monitor.info.session or "")
        if runs is not None:
            monitor.session.recall = lambda began: _newest_first(runs.kept, runs)

    def add(self, monitor: Monitor, file: str = "") -> None:
        """Keep what a run saw, now that it is over."""
        name = monitor.info.session
        if not name:
            return
        seen, sessions = seen_by(monitor), self._sessions
        runs = sessions.pop(name, _Runs())
        kept = (*runs.kept, _Kept(seen, monitor.info.id, file, self.added))
        sessions[name] = _Runs(kept[-RUNS_LISTED:], runs.forgotten or len(kept) > RUNS_LISTED)
        weight = seen.chars + _RUN_CHARS
        self._queue.append((name, self.added, weight))
        self._chars += weight
        self.added += 1
        while self._chars > KEPT_CHARS:
            name, number, weight = self._queue.popleft()
            self._chars -= weight
            if name in sessions:
                sessions[name] = _Runs(tuple(run for run in sessions[name].kept if run.number > number), True)
        if len(sessions) > SESSIONS_KEPT:
            del sessions[next(iter(sessions))]

    def recall(self, recording: Recording, number: int) -> Recall:
        """For a recorded run that was, or will be, the ``number``-th to be added."""

        def recall(began: float | None) -> list[Seen]:
            runs, file = self._sessions.get(recording.info.session or "", _Runs()), _file(recording)
            earlier = [
                run
                for run in runs.kept
                if run.number != number and precedes(run.seen.ended, began, run.file == file and run.number < number)
            ]
            return _newest_first(sorted(earlier, key=lambda run: run.seen.ended or 0.0), runs)

        return recall

    def grew(self, session: str | None, number: int, began: float | None) -> bool:
        """Whether a run that was added after the ``number``-th had ended when that one began."""
        kept = self._sessions.get(session or "", _Runs()).kept
        return any(run.number > number and precedes(run.seen.ended, began, False) for run in kept)


def _newest_first(oldest_first: Iterable[_Kept], runs: _Runs) -> list[Seen]:
    return [run.seen for run in oldest_first][::-1] + [_FORGOTTEN] * runs.forgotten


def _file(recording: Recording) -> str:
    return _PLACE.sub("", recording.source)


def watch_runs(
    engine: Engine, recordings: Iterable[Recording], *, live: bool = False
) -> Iterator[tuple[Recording, Monitor]]:
    """Each run with the monitor that has checked it, in the order given. Sessions are independent of one another.

    An export may list the newest run first. So a run that lacked evidence waits, with those after it, until
    `HELD_CHARS` more have been read. With ``live`` none waits.
    """
    sessions = Sessions()
    held: deque[tuple[Recording, Monitor, int]] = deque()
    held_chars = 0

    def watch(recording: Recording, number: int) -> Monitor:
        monitor = engine.monitor(recording.info)
        if recording.info.session:
            monitor.session.recall = sessions.recall(recording, number)
        observe = monitor.observe
        for event in recording.events:
            observe(event)
        return monitor

    def release(room: int) -> Iterator[tuple[Recording, Monitor]]:
        nonlocal held_chars
        while held and (held_chars > room or not _may_gain(held[0][1])):
            recording, monitor, number = held.popleft()
            held_chars -= _weight(monitor)
            if _may_gain(monitor) and sessions.grew(recording.info.session, number, monitor.totals.started):
                monitor = watch(recording, number)
            yield recording, monitor

    for recording in recordings:
        number = sessions.added
        monitor = watch(recording, number)
        if recording.info.session:
            sessions.add(monitor, _file(recording))
        if live or not (held or _may_gain(monitor)):
            yield recording, monitor
            continue
        held.append((recording, monitor, number))
        held_chars += _weight(monitor)
        yield from release(HELD_CHARS)
    yield from release(0)


def recall_among(engine: Engine, recording: Recording, others: Iterable[Recording]) -> Recall:
    """For one run that is checked by itself. ``others`` may hold it too, and is read only if the run asks."""

    def recall(began: float | None) -> Iterable[Seen]:
        sessions, number = Sessions(), None
        same = (other for other in others if other.info.session == recording.info.session)
        for other, monitor in watch_runs(engine, same, live=True):
            number = sessions.added if (other.info, other.source) == (recording.info, recording.source) else number
            sessions.add(monitor, _file(other))
        return sessions.recall(recording, sessions.added if number is None else number)(began)

    return recall


def _may_gain(monitor: Monitor) -> bool:
    return monitor.session.asked and bool(monitor.info.session) and monitor.totals.started is not None


def _weight(monitor: Monitor) -> int:
    return monitor.totals.read_chars + monitor.totals.written_chars + _MONITOR_CHARS
