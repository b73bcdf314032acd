"""Agents that are expected on a schedule. One that hangs before its first event can be missed in no other way."""

from datetime import datetime, timedelta

from msgspec import Struct

from offrail.model.config.fleet import DAYS, Expected

EARLY_S = 60.0  # a start this much too soon still counts, as the scheduler has its own clock


class Schedule(Struct, omit_defaults=True):
    since: float  # nothing is owed for a time before this, as the monitor was not watching
    last_seen: float | None = None

    def seen(self, now: float) -> None:
        self.last_seen = now

    def excuse(self, start: float, end: float, expected: Expected) -> None:
        """The monitor was down, so the agent may have come and gone. What it had missed before stays missed."""
        if self.missed(start, expected) is not None:
            return
        if expected.every_s is None:
            self.since = end
        else:
            self.since = min(max(self.since, self.last_seen or 0.0) + end - start, end)

    def missed(self, now: float, expected: Expected) -> float | None:
        """The time at which it was due, if it is now too late."""
        due = self._due(expected)
        return due if now >= due + expected.grace_s else None

    def next_deadline(self, now: float, expected: Expected) -> float | None:
        deadline = self._due(expected) + expected.grace_s
        return deadline if deadline > now else None

    def _due(self, expected: Expected) -> float:
        if expected.every_s is not None:
            return max(self.since, self.last_seen or 0.0) + expected.every_s
        after = self.since if self.last_seen is None else max(self.since, self.last_seen + EARLY_S)
        zone = expected.zone()
        today = datetime.fromtimestamp(after, zone).date()
        days = [today + timedelta(days=ahead) for ahead in range(len(DAYS) + 1)]
        starts = [
            datetime.combine(day, time, zone).timestamp()
            for day in days
            if DAYS[day.weekday()] in expected.days
            for time in expected.times()
        ]
        return min(start for start in starts if start > after)
