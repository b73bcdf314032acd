"""Runs that take too long. There is one limit, and the rungs are multiples of it, so they cannot cross."""

from enum import StrEnum
from math import ceil

from msgspec import Struct

from offrail.model.config.fleet import OverdueSettings

DURATIONS_KEPT = 200


class OverdueLevel(StrEnum):
    """In the order in which they are climbed. Each value names its multiple in `OverdueSettings`."""

    FLAG = "flag"
    PROBE = "probe"
    RETRY = "retry"  # stop, and let the host try again
    STOP = "stop"  # stop for good


RUNGS = tuple(OverdueLevel)


class Durations(Struct, omit_defaults=True):
    """How long the recent healthy runs of one agent and task type took."""

    seconds: list[float] = []

    def add(self, healthy_s: float) -> None:
        self.seconds.append(healthy_s)
        del self.seconds[:-DURATIONS_KEPT]

    def limit_s(self, settings: OverdueSettings) -> float:
        if len(self.seconds) < settings.min_runs:
            return settings.deadline_s
        p95 = sorted(self.seconds)[ceil(0.95 * len(self.seconds)) - 1]
        return max(settings.p95_times * p95, settings.floor_s)


class Overdue(Struct, omit_defaults=True):
    """The clock of one open run. Time spent waiting on purpose does not count."""

    started: float
    retried: bool = False  # this run is itself the retry, so it gets no other
    climbed: int = 0
    paused_at: float | None = None

    def elapsed_s(self, now: float) -> float:
        return (now if self.paused_at is None else self.paused_at) - self.started

    def pause(self, now: float) -> None:
        if self.paused_at is None:
            self.paused_at = now

    def resume(self, now: float) -> None:
        if self.paused_at is not None:
            self.started += now - self.paused_at
            self.paused_at = None

    def excuse(self, seconds: float) -> None:
        """The monitor was down for this long, and the run's end may have been lost."""
        if self.paused_at is None:
            self.started += seconds

    def climb(self, now: float, limit_s: float, settings: OverdueSettings) -> list[OverdueLevel]:
        """The rungs reached since the last call. Each is given once."""
        reached = []
        while (due := self.next_deadline(limit_s, settings)) is not None and due <= now:
            reached.append(RUNGS[self.climbed])
            self.climbed += 1
        return [rung for rung in reached if not (self.retried and rung is OverdueLevel.RETRY)]

    def next_deadline(self, limit_s: float, settings: OverdueSettings) -> float | None:
        if self.paused_at is not None or self.climbed == len(RUNGS):
            return None
        multiple: float = getattr(settings, RUNGS[self.climbed])
        return self.started + multiple * limit_s
