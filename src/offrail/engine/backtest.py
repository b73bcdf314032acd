"""How well verdicts agree with what is known of the runs: overall, by rule, and by kind of failure."""

from bisect import bisect_left, bisect_right
from collections import defaultdict
from collections.abc import Iterable, Mapping, Sequence
from math import floor, sqrt
from statistics import median

from msgspec import Struct

from offrail.model.findings import Severity, Verdict
from offrail.model.labels import Label
from offrail.stats.intervals import Z_95, wilson


class Rate(Struct, frozen=True):
    """``low`` and ``high`` bound its 95% Wilson interval."""

    count: int
    total: int
    low: float
    high: float

    @staticmethod
    def of(count: int, total: int) -> "Rate":
        low, high = wilson(count, total)
        return Rate(count, total, round(low, 4), round(high, 4))

    def __str__(self) -> str:
        if not self.total:
            return "-"
        return f"{self.count}/{self.total} {self.count / self.total:.1%} ({self.low:.1%} to {self.high:.1%})"


class Delay(Struct, frozen=True):
    """Steps from the onset to the alarm: the median, and its 95% interval by order statistics."""

    median: float
    low: int
    high: int

    def __str__(self) -> str:
        return f"{self.median:g} ({self.low} to {self.high})"


class RuleRecord(Struct, frozen=True):
    """The record of one rule, or of all together."""

    caught: Rate
    false_alarms: Rate
    delay: Delay | None
    early: int  # alarms in failed runs before their onset, which are not counted as caught


class Backtest(Struct, frozen=True):
    overall: RuleRecord
    auroc: float | None
    rules: dict[str, RuleRecord]
    kinds: dict[str, Rate]
    wrongly_flagged: list[str]
    missed: list[str]
    unlabelled: int  # runs with no label
    unmatched: int  # labels with no run


_Alarm = tuple[Label, int]  # with the step at which it was raised


def backtest(verdicts: Iterable[Verdict], labels: Mapping[str, Label]) -> Backtest:
    alarms: list[_Alarm] = []
    by_rule: dict[str, list[_Alarm]] = defaultdict(list)
    by_kind: dict[str, list[bool]] = defaultdict(list)
    failed: list[float] = []
    healthy: list[float] = []
    wrong, missed, seen, unlabelled = [], [], set(), 0
    for verdict in verdicts:
        label = labels.get(verdict.id)
        if label is None:
            unlabelled += 1
            continue
        seen.add(verdict.id)
        (failed if label.failed else healthy).append(verdict.score)
        raised = {found.rule: found.step for found in reversed(verdict.findings) if found.severity != Severity.INFO}
        for rule, step in raised.items():
            by_rule[rule].append((label, step))
        first = verdict.first_alarm_step
        if first is not None:
            alarms.append((label, first))
        caught = first is not None and first >= (label.onset or 0)
        if label.failed and label.kind:
            by_kind[label.kind].append(caught)
        if label.failed and not caught:
            missed.append(verdict.id)
        elif not label.failed and verdict.alarm:
            wrong.append(verdict.id)
    rules = {rule: _record(found, len(failed), len(healthy)) for rule, found in sorted(by_rule.items())}
    return Backtest(
        _record(alarms, len(failed), len(healthy)),
        auroc(failed, healthy),
        dict(sorted(rules.items(), key=lambda entry: -entry[1].caught.count)),
        {kind: Rate.of(sum(hits), len(hits)) for kind, hits in sorted(by_kind.items())},
        wrong,
        missed,
        unlabelled,
        len(labels) - len(seen),
    )


def _record(alarms: Sequence[_Alarm], failed: int, healthy: int) -> RuleRecord:
    true = [(label, step) for label, step in alarms if label.failed]
    caught = [(label, step) for label, step in true if step >= (label.onset or 0)]
    delays = sorted(step - label.onset for label, step in caught if label.onset is not None)
    false_alarms = Rate.of(len(alarms) - len(true), healthy)
    return RuleRecord(Rate.of(len(caught), failed), false_alarms, _delay(delays), len(true) - len(caught))


def _delay(ascending: Sequence[int]) -> Delay | None:
    if not ascending:
        return None
    outside = max(floor((len(ascending) - Z_95 * sqrt(len(ascending))) / 2) - 1, 0)
    return Delay(median(ascending), ascending[outside], ascending[-1 - outside])


def auroc(failed: Sequence[float], healthy: Sequence[float]) -> float | None:
    """The chance that a failed run scores above a healthy one, with ties counted as half."""
    if not failed or not healthy:
        return None
    ascending = sorted(healthy)
    wins = sum(bisect_left(ascending, score) + bisect_right(ascending, score) for score in failed) / 2
    return round(wins / (len(failed) * len(healthy)), 4)
