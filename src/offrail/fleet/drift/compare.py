"""Two windows of runs compared, per task type and over all of them, under one false-alarm budget.

The budget is shared out evenly: between the task types and the whole, then between the families of metrics, then
between the metrics of a family by their weights. A result is drift if it is significant at its share, large enough
to matter, not an improvement, and not explained by the traffic.
"""

from collections import Counter, defaultdict
from collections.abc import Iterator, Sequence
from typing import NamedTuple, get_args

import numpy as np
from msgspec import structs

from offrail.fleet.drift import phrases
from offrail.fleet.drift.measurement import (
    Labels,
    Measurement,
    measure_flags,
    measure_labels,
    measure_numbers,
    measure_vectors,
)
from offrail.fleet.drift.metrics import METRICS, Column, Metric, columns
from offrail.fleet.drift.release import release_changes
from offrail.fleet.drift.traffic import match_requests, mix_shift
from offrail.model.config.quality import DriftSettings, MeaningRule
from offrail.model.drift import (
    NEXT_STEPS,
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
    return _Comparison(reference, current, settings, meaning).report()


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
        worst = results[0].severity if results else None
        return DriftReport(
            drifted=worst is not None,
            conclusive=bool(results),
            severity=worst,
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
        for metric, rows, windows, found in measured:
            alpha = budget / len(weights) * metric.weight / weights[metric.family] if found.testable else 0.0
            status = self._status(scope, metric, found) if found.testable and found.p <= alpha else "steady"
            result = DriftResult(
                scope.task, metric.id, metric.family, metric.title, status, found.evidence, metric.unit,
                found.before, found.after, *windows.counts, found.p, alpha, found.effect, found.histogram,
            )  # fmt: skip
            if status != "steady":
                examples = _examples(scope.runs, scope.windows.current, rows[found.examples])
                result = structs.replace(result, examples=examples)
            if status == "drifted":
                level = self._level(metric, found)
                result = structs.replace(result, severity=level, next_step=NEXT_STEPS[level], releases=scope.releases)
            yield result

    def _measure(self, scope: _Scope, column: Column) -> tuple[Metric, Array, Windows, Measurement] | None:
        metric, rows, values = column.metric, np.array(column.rows), column.values
        if self.settings.ignores(metric.id):
            return None
        if metric.family == "meaning" and not self.meaning.enabled:
            return None
        windows = scope.windows if len(rows) == len(scope.runs) else scope.windows.take(rows)
        if min(windows.counts) < self.settings.min_runs:
            if metric.id in METRICS or metric.id.startswith("json:"):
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

    def _status(self, scope: _Scope, metric: Metric, found: Measurement) -> Status:
        material = found.material or metric.kind == "vectors"
        if not material or (metric.family == "meaning" and found.effect.size < self.meaning.warning):
            return "steady"
        if found.before is not None and found.after is not None and (found.after - found.before) * metric.worse < 0:
            return "improved"
        # Worse results and broken structures need a person, whatever brought them about.
        if scope.matched or scope.releases or metric.worse or metric.structural:
            return "drifted"
        return "traffic"

    def _level(self, metric: Metric, found: Measurement) -> Level:
        if metric.family == "meaning":
            high = self.meaning.critical
        elif metric.structural or (metric.family == "quality" and metric.kind != "numbers"):
            high = self.settings.high_quality_change
        else:
            high = self.settings.high_change
        return "high" if found.effect.size >= high else "low"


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


def _worst_first(result: DriftResult) -> tuple[int, bool, int, int, float]:
    status, family = get_args(Status).index(result.status), get_args(Family).index(result.family)
    place = list(METRICS).index(result.metric) if result.metric in METRICS else 0
    return status, result.severity != "high", family, place, -result.effect.size
