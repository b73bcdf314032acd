"""Two windows of runs compared, per task type and over all of them, under one false-alarm budget.

The budget is shared out evenly: between the task types and the whole, then between the families of metrics, then
between the metrics of a family by their weights. A result is drift if it is significant at its share, large enough
to matter, and not explained by the traffic.
"""

from collections import Counter, defaultdict
from collections.abc import Iterator, Sequence
from typing import NamedTuple, get_args

import numpy as np
from msgspec import structs

from offrail.fleet.drift import phrases
from offrail.fleet.drift.conclusion import conclude
from offrail.fleet.drift.measurement import (
    Labels,
    Measurement,
    measure_flags,
    measure_labels,
    measure_numbers,
    measure_vectors,
)
from offrail.fleet.drift.metrics import METRICS, TOKENS, Column, Metric, columns, recorded
from offrail.fleet.drift.release import release_changes
from offrail.fleet.drift.traffic import match_requests, mix_shift
from offrail.model.config.quality import DriftSettings, MeaningRule
from offrail.model.drift import (
    Direction,
    DriftReport,
    DriftResult,
    Example,
    Family,
    Level,
    ReleaseChange,
    Status,
    TrafficShift,
    Uncompared,
)
from offrail.model.summary import DriftSummary
from offrail.stats.windows import Array, Windows

NO_TASK = "(no task type)"
_SEED = 0  # the same runs always give the same report
_FEWEST_GOOD_RUNS = 5
_HIGH_EXPENSE = 1.5  # times what it was; a smaller rise in time or money is of low severity, however sure
_TASKS_COMPARED = 100  # the busiest; the others count in the comparison over all task types


class _Scope(NamedTuple):
    task: str | None
    runs: list[DriftSummary]  # the reference first
    windows: Windows
    releases: list[str]
    matched: bool = True


def compare(
    reference: Sequence[DriftSummary], current: Sequence[DriftSummary], settings: DriftSettings, meaning: MeaningRule
) -> DriftReport:
    return conclude(_Comparison(reference, current, settings, meaning).report())


class _Comparison:
    def __init__(
        self,
        reference: Sequence[DriftSummary],
        current: Sequence[DriftSummary],
        settings: DriftSettings,
        meaning: MeaningRule,
    ) -> None:
        self.runs = [*reference, *current]
        self.current = np.arange(len(self.runs)) >= len(reference)
        # One agent on each side is one agent in two versions, whatever their names.
        by_agent = any(len({run.agent for run in window}) > 1 for window in (reference, current))
        self.tasks = [f"{run.agent}: {run.task or NO_TASK}" if by_agent else run.task or NO_TASK for run in self.runs]
        self.settings = settings
        self.meaning = meaning
        self.rng = np.random.default_rng(_SEED)
        self.traffic: list[TrafficShift] = []
        self.releases: dict[tuple[str, str | None, str | None], ReleaseChange] = {}
        self.skipped: list[Uncompared] = []

    def report(self) -> DriftReport:
        scopes = self._scopes()
        results: list[DriftResult] = []
        for scope in scopes:
            budget = self.settings.false_alarms
            if len(scopes) > 1:
                budget /= 2 if scope is scopes[-1] else 2 * (len(scopes) - 1)
            results += self._results(scope, budget)
        results.sort(key=_worst_first)
        return DriftReport(
            drifted=False,
            conclusive=bool(results),
            severity=None,
            reference_runs=int((~self.current).sum()),
            current_runs=int(self.current.sum()),
            results=results,
            traffic=self.traffic,
            releases=list(self.releases.values()),
            not_checked=self.skipped,
        )

    def _scopes(self) -> list[_Scope]:
        """The task types with enough runs and then, if there are several task types, all of them together."""
        rows_of: dict[str, list[int]] = defaultdict(list)
        for row, task in enumerate(self.tasks):
            rows_of[task].append(row)
        several = len(rows_of) > 1
        strata = np.zeros(len(self.runs), int)
        pooled = np.ones(len(self.runs), bool)
        scopes = []
        for rank, (task, rows) in enumerate(sorted(rows_of.items(), key=lambda item: (-len(item[1]), item[0]))):
            strata[rows] = rank * len(self.runs)
            scope = self._task(task if several or task != NO_TASK else None, rows) if rank < _TASKS_COMPARED else None
            if scope is not None:
                scopes.append(scope)
                strata[rows] += scope.windows.strata
                pooled[rows] = scope.matched
        if len(rows_of) > _TASKS_COMPARED:
            self.skipped.append(Uncompared(None, None, f"only the {_TASKS_COMPARED} busiest task types are set apart"))
        if not self.runs:
            self.skipped.append(Uncompared(None, None, self._too_few(0, 0)))
        if not several or self.current.all() or not self.current.any():
            return scopes
        if mix := mix_shift(self.tasks, self.current, self.settings):
            evidence = f"The mix of task types moved. {mix.evidence}"
            self.traffic.insert(0, TrafficShift("mix", None, evidence, mix.p, mix.effect, mix.histogram))
        whole = Windows(self.current[pooled], strata[pooled])
        if min(whole.counts) >= self.settings.min_runs:
            runs = [self.runs[row] for row in np.flatnonzero(pooled)]
            scopes.append(_Scope(None, runs, whole, [change.evidence for change in self.releases.values()]))
        return scopes

    def _task(self, task: str | None, rows: list[int]) -> _Scope | None:
        runs, current = [self.runs[row] for row in rows], self.current[rows]
        earlier = int((~current).sum())
        changes = release_changes(task, runs[:earlier], runs[earlier:])
        for change in changes:
            known = self.releases.setdefault((change.part, change.before, change.after), change)
            if known is not change:
                known.tasks.append(task)
        if min(earlier, len(runs) - earlier) < self.settings.min_runs:
            self.skipped.append(Uncompared(task, None, self._too_few(earlier, len(runs) - earlier)))
            return None
        strata, shift, matched = match_requests(runs, current, self.settings, self.rng)
        if shift is not None:
            sequel = "so like is compared with like" if matched else "and too few are alike to compare like with like"
            examples = _examples(runs, current, shift.examples)
            evidence = f"The requests changed, {sequel}: {shift.evidence}"
            self.traffic.append(
                TrafficShift("requests", task, evidence, shift.p, shift.effect, shift.histogram, examples)
            )
        return _Scope(task, runs, Windows(current, strata), [change.evidence for change in changes], matched)

    def _too_few(self, earlier: int, later: int) -> str:
        return f"too little data: {earlier} reference and {later} current runs, of {self.settings.min_runs} needed each"

    def _results(self, scope: _Scope, budget: float) -> Iterator[DriftResult]:
        measured = [entry for column in columns(scope.runs) if (entry := self._measure(scope, column))]
        weights: Counter[Family] = Counter()
        for metric, _, _, found in measured:
            if found.testable:
                weights[metric.family] += metric.weight
        cost: Direction = "unclear"
        for metric, rows, windows, found in measured:
            alpha = budget / len(weights) * metric.weight / weights[metric.family] if found.testable else 0.0
            status: Status = "steady"
            direction: Direction = "unclear"
            if found.testable and found.p <= alpha:
                status, direction = self._status(scope, metric, found)
            if metric.id == "cost":
                cost = direction
            elif metric.id in TOKENS and {cost, direction} == {"better", "worse"}:  # they count for what they cost
                status, direction = "drifted", "changed"
            result = DriftResult(
                scope.task, metric.id, metric.family, metric.title, status, found.evidence, metric.unit,
                found.before, found.after, *windows.counts, found.p, alpha, found.effect, found.histogram,
                direction=direction, interval=found.interval,
            )  # fmt: skip
            if status != "steady":
                examples = _examples(scope.runs, scope.windows.current, rows[found.examples])
                result = structs.replace(result, examples=examples)
            if status == "drifted":
                result = structs.replace(result, severity=self._level(metric, found), releases=scope.releases)
            yield result

    def _measure(self, scope: _Scope, column: Column) -> tuple[Metric, Array, Windows, Measurement] | None:
        metric, rows, values = column.metric, np.array(column.rows), column.values
        if self.settings.ignores(metric.id):
            return None
        if metric.family == "meaning" and not self.meaning.enabled:
            return None
        windows = scope.windows if len(rows) == len(scope.runs) else scope.windows.take(rows)
        if min(windows.counts) < self.settings.min_runs:
            if (metric.id in METRICS and metric.source is None) or metric.id.startswith("json:"):
                self.skipped.append(Uncompared(scope.task, metric.id, self._too_few(*_sides(windows))))
            return None
        found: Measurement | None
        if metric.kind == "flags":
            found = measure_flags(metric, windows, np.array(values), self.settings)
        elif metric.kind == "numbers":
            found = measure_numbers(metric, windows, np.array(values, float), self.settings)
        elif metric.kind == "vectors":
            found = measure_vectors(windows, values, self.rng)
        else:
            labels = Labels.of(values) if metric.kind == "labels" else _phrase_labels(scope.runs, rows, values)
            found = measure_labels(metric, windows, labels, self.settings)
        return found and (metric, rows, windows, found)

    def _status(self, scope: _Scope, metric: Metric, found: Measurement) -> tuple[Status, Direction]:
        material = found.material or metric.kind == "vectors"
        if not material or (metric.family == "meaning" and found.effect.size < self.meaning.warning):
            return "steady", "unclear"
        loss = _loss(metric, found)
        # Worse results and broken structures need a person, whatever brought them about.
        if not (scope.matched or scope.releases or metric.structural or (loss > 0 and not metric.expense)):
            return "traffic", "unclear"
        if not loss or (metric.expense and not self._own_doing(scope, metric, loss)):
            return "drifted", "changed"
        return ("drifted", "worse") if loss > 0 else ("improved", "better")

    def _own_doing(self, scope: _Scope, metric: Metric, loss: float) -> bool:
        """A run that crashes or refuses is cheap. So more of them are no saving, and fewer are no extravagance."""
        gave_up = np.array(
            [not run.flags.get("success", True) or run.flags.get("refusals", False) for run in scope.runs]
        )
        earlier, later = (float(weights @ gave_up) for weights in scope.windows.weights)
        if (later - earlier) * loss >= 0:
            return True
        rows = np.flatnonzero(~gave_up)
        column = recorded(metric, [scope.runs[row] for row in rows])
        if column is None:
            return False
        windows = scope.windows.take(rows[column.rows])
        if min(windows.counts) < _FEWEST_GOOD_RUNS:
            return False
        found = measure_numbers(metric, windows, np.array(column.values, float), self.settings)
        return found.material and _loss(metric, found) * loss > 0

    def _level(self, metric: Metric, found: Measurement) -> Level:
        if metric.expense:
            return "high" if (found.after or 0) >= _HIGH_EXPENSE * (found.before or 0) else "low"
        if metric.family == "meaning":
            high = self.meaning.critical
        elif metric.structural or (metric.family == "quality" and metric.kind != "numbers"):
            high = self.settings.high_quality_change
        else:
            high = self.settings.high_change
        return "high" if found.effect.size >= high else "low"


def _loss(metric: Metric, found: Measurement) -> float:
    """Above zero for a worsening, and below for an improvement."""
    if found.before is None or found.after is None:
        return 0.0
    if metric.expense and found.interval is not None and found.interval[0] < 0 < found.interval[1]:
        return 0.0  # only its spread is sure to have changed
    return (found.after - found.before) * metric.worse


def _sides(windows: Windows) -> tuple[int, int]:
    earlier, later = int(windows.earlier.sum()), int(windows.later.sum())
    return windows.counts if earlier and later else (earlier, later)


def _phrase_labels(runs: Sequence[DriftSummary], rows: Array, packed: list[bytes]) -> Labels:
    def name(code: int, owners: Array) -> str:
        spellings = (phrases.spell(code, runs[row].answer) for row in rows[owners[[0, -1]]])
        return next(filter(None, spellings), f"phrase {code:08x}")

    sizes = np.fromiter(map(len, packed), int) // phrases.HASH.itemsize
    return Labels(np.repeat(np.arange(len(packed)), sizes), np.frombuffer(b"".join(packed), phrases.HASH), name)


def _examples(runs: Sequence[DriftSummary], current: Array, rows: Array) -> list[Example]:
    return [
        Example(runs[row].id, "current" if current[row] else "reference", runs[row].request, runs[row].answer)
        for row in rows
    ]


def _worst_first(result: DriftResult) -> tuple[int, bool, bool, int, int, float]:
    status, family = get_args(Status).index(result.status), get_args(Family).index(result.family)
    place = list(METRICS).index(result.metric) if result.metric in METRICS else 0
    return status, result.direction != "worse", result.severity != "high", family, place, -result.effect.size
