"""Carrying evidence from one run of a session to the next, in a host that sees the runs itself."""

import re
from collections import deque
from collections.abc import Callable, Iterable, Iterator
from itertools import islice
from typing import Generic, TypeVar

from msgspec import Struct, structs

from offrail.engine.engine import Engine
from offrail.engine.monitor import Monitor
from offrail.footprint.memory import LIMIT_CHARS
from offrail.footprint.session import OUTGROWN, RUNS_KEPT, Recall, Seen
from offrail.model.events import Data, Recording

T = TypeVar("T")

KEPT_CHARS = 16_000_000  # of all sessions together
SESSIONS_KEPT = 20_000  # the last of these may be only a note that their runs were forgotten
RUNS_LISTED = 1000  # of one session, in whatever order they come
HELD_CHARS = 32_000_000  # of runs that wait for an earlier one to be read
_RUN_CHARS = 1000  # what a run weighs beside its text
_MONITOR_CHARS = 20_000
_PLACE = re.compile(r"(?::[0-9]+(?:\[[0-9]+\])*|(?:\[[0-9]+\])+)\Z")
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
        if monitor.info.session:
            self.keep(monitor.info.session, monitor.info.id, seen_by(monitor), file)

    def keep(self, name: str, run: str, seen: Seen, file: str) -> None:
        sessions = self._sessions
        runs = sessions.pop(name, _Runs())
        kept = (*runs.kept, _Kept(seen, run, file, self.added))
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


_Drawn = list[tuple[float | None, int, str | None]]  # enough of some earlier runs to tell them from others


class Watched(Struct, Generic[T]):
    """A run that has been checked, and what its session needs to know of it."""

    recording: Recording
    summary: T
    seen: Seen | None
    drew: tuple[float | None, _Drawn] | None  # if it asked for earlier runs: as of when, and what it was given
    started: float | None
    weight: int
    faulty: bool

    @property
    def may_gain(self) -> bool:
        return self.drew is not None and self.started is not None


class Watcher(Generic[T]):
    """Checks recorded runs, each with the evidence of its session, and keeps only what ``summarise`` makes of them."""

    def __init__(
        self,
        engine: Engine,
        summarise: Callable[[Recording, Monitor], T],
        prepare: Callable[[Recording], Recording] | None = None,
    ) -> None:
        self._engine, self._summarise, self._prepare = engine, summarise, prepare
        self._sessions = Sessions()

    def another(self) -> "Watcher[T]":
        """One that has seen no run."""
        return Watcher(self._engine, self._summarise, self._prepare)

    def ahead(self, recording: Recording) -> Watched[T]:
        """Check a run for the `summaries` of another process, which needs its events only to check it again."""
        watched = self._add(recording)
        if watched.drew is None and not watched.faulty:
            watched.recording = structs.replace(recording, events=[])
        return watched

    def summaries(self, runs: Iterable[Recording | Watched[T]], *, live: bool = False) -> Iterator[T]:
        """In the order given. Sessions are independent of one another.

        An export may list the newest run first. So a run that lacked evidence waits, with those after it, until
        `HELD_CHARS` more have been read. With ``live`` none waits.
        """
        held: deque[tuple[Watched[T], int]] = deque()
        held_chars = 0

        def release(room: int) -> Iterator[T]:
            nonlocal held_chars
            while held and (held_chars > room or not held[0][0].may_gain):
                watched, number = held.popleft()
                held_chars -= watched.weight
                if watched.may_gain and self._sessions.grew(watched.recording.info.session, number, watched.started):
                    watched = self._watch(watched.recording, number)
                yield watched.summary

        for run in runs:
            number = self._sessions.added
            watched = self._add(run)
            if live or not (held or watched.may_gain):
                yield watched.summary
                continue
            held.append((watched, number))
            held_chars += watched.weight
            yield from release(HELD_CHARS)
        yield from release(0)

    def _add(self, run: Recording | Watched[T]) -> Watched[T]:
        sessions, number = self._sessions, self._sessions.added
        if isinstance(run, Recording):
            run = self._watch(self._prepare(run) if self._prepare else run, number)
        elif run.faulty or (run.drew and run.drew[1] != _drawn(sessions.recall(run.recording, number)(run.drew[0]))):
            run = self._watch(run.recording, number)  # the process that checked it had not seen all of its session
        info = run.recording.info
        if info.session and run.seen is not None:
            sessions.keep(info.session, info.id, run.seen, _file(run.recording))
        return run

    def _watch(self, recording: Recording, number: int) -> Watched[T]:
        monitor, drew = self._engine.monitor(recording.info), None

        def recall(began: float | None) -> Iterable[Seen]:
            nonlocal drew
            earlier = list(self._sessions.recall(recording, number)(began))
            drew = began, _drawn(earlier)
            return earlier

        if recording.info.session:
            monitor.session.recall = recall
        observe = monitor.observe
        for event in recording.events:
            observe(event)
        totals, seen = monitor.totals, seen_by(monitor) if recording.info.session else None
        weight = totals.read_chars + totals.written_chars + _MONITOR_CHARS
        summary = self._summarise(recording, monitor)
        return Watched(recording, summary, seen, drew, totals.started, weight, bool(monitor.faults))


def _drawn(newest_first: Iterable[Seen]) -> _Drawn:
    return [(seen.ended, seen.chars, seen.gap) for seen in islice(newest_first, RUNS_KEPT + 1)]


def watch_runs(
    engine: Engine, recordings: Iterable[Recording], *, live: bool = False
) -> Iterator[tuple[Recording, Monitor]]:
    """Each run with the monitor that has checked it."""
    return Watcher(engine, lambda recording, monitor: (recording, monitor)).summaries(recordings, live=live)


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
