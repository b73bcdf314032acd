"""Runs counted over time, in periods that lengthen as the time covered does, so that their number stays small."""

from collections import Counter
from math import sqrt
from typing import Literal

from msgspec import Struct

from offrail.stats.twosample import normal_tail

HOUR_S = 3600
BARS = 30

_LENGTHS_S = tuple(hours * HOUR_S for hours in (1, 6, 24, 7 * 24, 28 * 24, 364 * 24))  # each divides the next
_PERIODS_KEPT = 200
_TREND_P = 0.01
_LEAST_EXPECTED = 2  # runs with the problem in the smaller part

Trend = Literal["rising", "falling", "steady"]


class PeriodCount(Struct, frozen=True, gc=False):
    """Of the runs that began in a period, ``runs`` had the problem."""

    start: float
    end: float
    runs: int
    of_runs: int


class Periods:
    """Counts of all runs, and of those with each problem. The order in which they come makes no difference."""

    def __init__(self) -> None:
        self._length_s = _LENGTHS_S[0]
        self._totals: Counter[int] = Counter()  # by the start of the period
        self._problems: dict[str, Counter[int]] = {}

    def add_runs(self, at: float, runs: int) -> None:
        self._totals[self._start(at)] += runs
        while len(self._totals) > _PERIODS_KEPT and self._length_s < _LENGTHS_S[-1]:
            self._length_s = _LENGTHS_S[_LENGTHS_S.index(self._length_s) + 1]
            self._totals = self._merged(self._totals, self._length_s)
            self._problems = {
                problem: self._merged(counts, self._length_s) for problem, counts in self._problems.items()
            }

    def add_problem(self, at: float, problem: str) -> None:
        counts = self._problems.get(problem) or self._problems.setdefault(problem, Counter())
        counts[self._start(at)] += 1

    def forget(self, problem: str) -> None:
        self._problems.pop(problem, None)

    def histories(self) -> dict[str, list[PeriodCount]]:
        """For each problem, at most `BARS` periods of equal length, from the first run to the last."""
        if not self._totals:
            return {}
        first = min(self._totals)
        periods = (max(self._totals) - first) // self._length_s + 1
        bar_s = -(-periods // BARS) * self._length_s
        totals = self._merged(self._totals, bar_s, first)
        empty = {at: PeriodCount(at, at + bar_s, 0, totals[at]) for at in range(first, max(totals) + 1, bar_s)}
        histories = {}
        for problem, counts in self._problems.items():
            hits = self._merged(counts, bar_s, first)
            histories[problem] = [
                PeriodCount(at, bar.end, hits[at], bar.of_runs) if at in hits else bar for at, bar in empty.items()
            ]
        return histories

    def _start(self, at: float) -> int:
        return int(at // self._length_s) * self._length_s

    @staticmethod
    def _merged(counts: Counter[int], length_s: int, first: int = 0) -> Counter[int]:
        merged: Counter[int] = Counter()
        for start, runs in counts.items():
            merged[start - (start - first) % length_s] += runs
        return merged


def trend(history: list[PeriodCount]) -> Trend | None:
    """The newest third of the runs against the rest. None where there are too few to tell."""
    hits, total = sum(period.runs for period in history), sum(period.of_runs for period in history)
    splits, late_hits, late = [], 0, 0
    for period in reversed(history):
        late_hits, late = late_hits + period.runs, late + period.of_runs
        if 0 < late < total:
            splits.append((abs(3 * late - total), late_hits, late))
    if not splits:
        return None
    _, late_hits, late = min(splits)
    share = min(hits / total, 1.0)
    if min(late, total - late) * share < _LEAST_EXPECTED:
        return None
    excess = late_hits - late * share
    spread = sqrt(share * (1 - share) * late * (total - late) / (total - 1))
    if not spread or 2 * normal_tail((abs(excess) - 0.5) / spread) > _TREND_P:  # with the continuity correction
        return "steady"
    return "rising" if excess > 0 else "falling"
