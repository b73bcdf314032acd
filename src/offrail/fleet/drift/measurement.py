"""One metric in two windows: its test, the size of its change, and the runs that show it."""

from collections.abc import Callable, Sequence
from itertools import chain, pairwise
from math import asin, floor, hypot, log, log10, sqrt
from typing import NamedTuple

import numpy as np

from offrail.fleet.drift.metrics import Metric
from offrail.model.config.quality import DriftSettings
from offrail.model.drift import Effect, Histogram, Unit
from offrail.stats.divergence import distances, divergences
from offrail.stats.intervals import Z_95, wilson
from offrail.stats.twosample import count_scores, count_test, flag_test, number_test, vector_test
from offrail.stats.windows import Array, Windows

MIN_SHIFT = 0.1  # Kolmogorov distance below which two distributions count as the same
_MIN_COHENS_H = 0.2  # so that 2% to 6% counts as a change of behaviour, and 50% to 54% does not
# A provider's speed varies from day to day, whatever the agent does.
_MIN_LATENCY_SHARE = 0.25
_MIN_LATENCY_S = 0.02
_TESTABLE_P = 1e-3  # a label too rare to ever reach this takes no part of the budget
_VECTORS_PER_WINDOW = 250
_BINS = 12
_LABELS_TESTED = 8
_LABELS_NAMED = 3
_EXAMPLES = 3


class Measurement(NamedTuple):
    p: float
    material: bool  # large enough to matter, if it is real
    before: float | None
    after: float | None
    evidence: str
    effect: Effect
    histogram: Histogram
    examples: Array  # positions among the observations
    testable: bool = True
    interval: tuple[float, float] | None = None  # 95%, of after less before


class _Estimate(NamedTuple):
    value: float
    low: float
    high: float


class Labels(NamedTuple):
    """Each observation's set of labels, as pairs. ``name`` spells a code, given the observations that have it."""

    owners: Array
    codes: Array
    name: Callable[[int, Array], str]

    @staticmethod
    def of(sets: Sequence[Sequence[str]]) -> "Labels":
        flat = list(chain.from_iterable(sets))
        names = sorted(set(flat))
        codes = {name: code for code, name in enumerate(names)}
        owners = np.repeat(np.arange(len(sets)), list(map(len, sets)))
        return Labels(owners, np.array(list(map(codes.get, flat)), int), lambda code, _: names[code])


def show(value: float, unit: Unit) -> str:
    if unit == "share":
        return f"{value:.1%}".replace(".0%", "%")
    digits = f"{value:,.0f}" if 100 <= abs(value) < 1e15 else f"{value:.3g}"
    if 1e-9 < abs(value) < 1e-4:  # a cheap run's cost, which would have an exponent
        digits = f"{value:.{1 - floor(log10(abs(value)))}f}"
    if unit == "seconds":
        return f"{digits} s"
    return f"${digits}" if unit == "usd" else digits


def measure_flags(metric: Metric, windows: Windows, flags: Array, settings: DriftSettings) -> Measurement:
    before, after = (float(weights @ flags) for weights in windows.weights)
    telling = flags == (after > before)
    return Measurement(
        flag_test(windows, flags),
        _rate_matters(metric, before, after, settings),
        before,
        after,
        f"{show(before, 'share')} → {show(after, 'share')} of runs",
        _rate_effect(before, after, windows),
        Histogram(["yes", "no"], [before, 1 - before], [after, 1 - after]),
        _examples(windows, telling.astype(float)),
        testable=bool(_testable(windows, flags.sum())),
        interval=_difference(*map(_rate, (before, after), windows.weights)),
    )


def measure_labels(metric: Metric, windows: Windows, labels: Labels, settings: DriftSettings) -> Measurement | None:
    """An exact test of each label's rate, corrected for how many are common enough to be tested."""
    codes, index, counts = np.unique(labels.codes, return_inverse=True, return_counts=True)
    if not len(codes):
        return None
    before, after = (np.bincount(index, weights[labels.owners]) for weights in windows.weights)
    testable = _testable(windows, counts)
    moved = np.flatnonzero(testable & (np.abs(after - before) >= _min_rate_change(metric, settings)))
    matters = [label for label in moved if _rate_matters(metric, before[label], after[label], settings)]
    worsened = [label for label in matters if (after[label] - before[label]) * metric.worse > 0]
    tested = _test_labels(windows, labels.owners, index, np.array(worsened or matters, int))

    def name(label: int) -> str:
        return labels.name(int(codes[label]), labels.owners[index == label])

    others = [label for label in np.argsort(-counts, kind="stable")[:_BINS].tolist() if label not in tested]
    shown = [*tested, *others][:_BINS]
    top = shown[0]
    family = max(int(testable.sum()), 1)
    named = [top, *(label for label in shown[1:_LABELS_NAMED] if tested.get(label, 1) * family < _TESTABLE_P)]
    has_top = np.zeros(len(windows.current), bool)
    has_top[labels.owners[index == top]] = True
    return Measurement(
        min(tested.get(top, 1.0) * family, 1.0),
        bool(tested),
        float(before[top]),
        float(after[top]),
        "; ".join(
            f"{metric.phrasing.format(name(label))}: {show(before[label], 'share')} → {show(after[label], 'share')}"
            for label in named
        ),
        _rate_effect(float(before[top]), float(after[top]), windows),
        Histogram([name(label) for label in shown], before[shown].tolist(), after[shown].tolist()),
        _examples(windows, (has_top == (after[top] > before[top])).astype(float)),
        testable=bool(testable.any()),
    )


def _test_labels(windows: Windows, owners: Array, index: Array, candidates: Array) -> dict[int, float]:
    """The p-values of the most promising candidates, lowest first."""
    chosen = np.isin(index, candidates)
    owners, shape = owners[chosen], (len(candidates), len(windows.sizes))
    cells = np.searchsorted(candidates, index[chosen]) * shape[1] + windows.strata[owners]
    totals = np.bincount(cells, minlength=shape[0] * shape[1]).reshape(shape)
    later = np.bincount(cells[windows.current[owners]], minlength=totals.size).reshape(shape)
    best = np.argsort(-np.abs(count_scores(windows, totals, later)), kind="stable")[:_LABELS_TESTED]
    tested = [(int(candidates[row]), count_test(windows, totals[row], later[row])) for row in best]
    return dict(sorted(tested, key=lambda pair: pair[1]))


def measure_numbers(metric: Metric, windows: Windows, values: Array, settings: DriftSettings) -> Measurement:
    gap = distances(values, *windows.weights)
    histogram = _histogram(windows, values, metric.unit)
    if metric.quantile is None:
        before, after = (_mean(values, weights) for weights in windows.weights)
        least = metric.min_change or settings.min_relative_change * float(windows.weights[0] @ np.abs(values))
        material = gap.kolmogorov >= MIN_SHIFT and gap.wasserstein >= least
    else:
        before, after = (_quantile(values, weights, metric.quantile) for weights in windows.weights)
        share = max(_MIN_LATENCY_SHARE, settings.min_relative_change)
        least = max(share * min(before.value, after.value), _MIN_LATENCY_S)
        # The test is of the whole distribution, so it does not show that this part of it moved.
        low, high = _difference(before, after)
        material = abs(after.value - before.value) >= least and low * high > 0
    return Measurement(
        number_test(windows, values),
        material,
        before.value,
        after.value,
        f"{'' if metric.quantile else 'mean '}{show(before.value, metric.unit)} → {show(after.value, metric.unit)}",
        _effect(gap.kolmogorov, histogram, windows, gap.wasserstein),
        histogram,
        _examples(windows, values if after.value > before.value else -values),
        testable=bool(values.min() < values.max()),
        interval=_difference(before, after),
    )


def _effective_runs(weights: Array) -> int:
    """Kish's: uneven weights make a window worth fewer runs."""
    return max(round(1 / float(weights @ weights)), 2)


def _rate(share: float, weights: Array) -> _Estimate:
    runs = _effective_runs(weights)
    return _Estimate(share, *wilson(round(share * runs), runs))


def _mean(values: Array, weights: Array) -> _Estimate:
    mean = float(weights @ values)
    margin = Z_95 * sqrt(float(weights @ (values - mean) ** 2) / (_effective_runs(weights) - 1))
    return _Estimate(mean, mean - margin, mean + margin)


def _quantile(values: Array, weights: Array, level: float) -> _Estimate:
    """Woodruff's interval: that of the level, read back through the distribution."""
    order = np.flatnonzero(weights)
    order = order[np.argsort(values[order], kind="stable")]
    places = np.searchsorted(np.cumsum(weights[order]), np.array(_rate(level, weights)) - 1e-9)
    return _Estimate(*values[order[np.minimum(places, len(order) - 1)]].tolist())


def _difference(before: _Estimate, after: _Estimate) -> tuple[float, float]:
    """Newcombe's way to join two intervals, which need not be symmetric."""
    change = after.value - before.value
    return (
        change - hypot(after.value - after.low, before.high - before.value),
        change + hypot(after.high - after.value, before.value - before.low),
    )


def measure_vectors(windows: Windows, packed: Sequence[bytes], rng: np.random.Generator) -> Measurement:
    """The histogram runs from the most like the reference to the most like the current window."""
    shared = np.flatnonzero(windows.contrast)
    sides = (shared[~windows.current[shared]], shared[windows.current[shared]])
    rows = np.concatenate([rng.permutation(side)[:_VECTORS_PER_WINDOW] for side in sides])
    sample = windows.take(rows)
    vectors = unit_vectors([packed[row] for row in rows])
    p, scores = vector_test(sample, vectors, rng)
    gap = distances(scores, *sample.weights)
    size = max(gap.rise, 0.0)
    before, after = (weights @ vectors for weights in sample.weights)
    cosine = float(before @ after) / max(float(np.linalg.norm(before) * np.linalg.norm(after)), 1e-9)
    histogram = _histogram(sample, scores.astype(float), "number")
    return Measurement(
        p,
        size >= MIN_SHIFT,
        None,
        None,
        f"the windows are {size:.0%} apart; their centres have a cosine similarity of {cosine:.3f}",
        _effect(size, histogram, sample, gap.wasserstein),
        histogram,
        rows[_examples(sample, scores)],
    )


def unit_vectors(packed: Sequence[bytes]) -> Array:
    vectors = np.frombuffer(b"".join(packed), np.int8).reshape(len(packed), -1).astype(np.float32)
    unit: Array = vectors / np.maximum(np.linalg.norm(vectors, axis=1, keepdims=True), 1)
    return unit


def _testable(windows: Windows, counts: Array) -> Array:
    """Decided by the counts over both windows alone, which tell nothing of a difference (Tarone's rule)."""
    fewest = log(_TESTABLE_P) / log(min(windows.counts) / sum(windows.counts))
    testable: Array = np.minimum(counts, len(windows.current) - counts) >= min(fewest, min(windows.counts))
    return testable


def _min_rate_change(metric: Metric, settings: DriftSettings) -> float:
    return settings.min_quality_change if metric.family == "quality" else settings.min_rate_change


def _rate_matters(metric: Metric, before: float, after: float, settings: DriftSettings) -> bool:
    cohens_h = 2 * abs(asin(sqrt(min(after, 1))) - asin(sqrt(min(before, 1))))
    moved = abs(after - before) >= _min_rate_change(metric, settings)
    return bool(moved and (metric.family == "quality" or cohens_h >= _MIN_COHENS_H))


def _rate_effect(before: float, after: float, windows: Windows) -> Effect:
    size = abs(after - before)
    return _effect(size, Histogram([], [before, 1 - before], [after, 1 - after]), windows, size)


def _effect(size: float, histogram: Histogram, windows: Windows, wasserstein: float) -> Effect:
    spread = divergences(np.array(histogram.before), np.array(histogram.after), min(windows.counts))
    return Effect(size, spread.kl, spread.jensen_shannon, spread.psi, wasserstein)


def _histogram(windows: Windows, values: Array, unit: Unit) -> Histogram:
    """A bin for each value if they are few, and otherwise even bins whose ends take in the outliers."""
    distinct, bins = np.unique(values, return_inverse=True)
    if len(distinct) <= _BINS:
        labels = [show(value, unit) for value in distinct]
    else:
        low, high = np.quantile(values, [0.02, 0.98])
        if low == high:
            low, high = distinct[0], distinct[-1]
        edges = np.linspace(low, high, _BINS + 1)[1:-1]
        bins = np.searchsorted(edges, values, side="right")
        ends = [show(edge, unit) for edge in edges]
        labels = [f"under {ends[0]}", *(f"{start} to {end}" for start, end in pairwise(ends)), f"{ends[-1]} or more"]
    before, after = (np.bincount(bins, weights, len(labels)).tolist() for weights in windows.weights)
    return Histogram(labels, before, after)


def _examples(windows: Windows, scores: Array) -> Array:
    """The current runs that score highest, then a typical reference run to hold them against."""
    order = np.argsort(-scores, kind="stable")
    later, earlier = order[windows.contrast[order] > 0], order[windows.contrast[order] < 0]
    telling = later[:_EXAMPLES][scores[later[:_EXAMPLES]] > scores.min()]
    unlike = earlier[scores[earlier] < scores[later[0]]]
    return np.concatenate([telling, unlike[len(unlike) // 2 :][:1]])
