"""Fitting the risk model: cross-fit by task, set the thresholds, and keep the model only if it helps."""

from collections import Counter
from collections.abc import Sequence
from typing import Any

import numpy as np
from scipy import sparse
from scipy.special import logit

from offrail.footprint.text import digest
from offrail.learned.evidence.support import MIN_GROUPS
from offrail.learned.outcomes.examples import TrainingRun, Vocabulary
from offrail.learned.outcomes.model import FEWEST_FAILURES, UNIT, Estimate, NoModel, Quality, RiskModel, Sign
from offrail.learned.outcomes.regression import Regression, Training, Vector, groups_showing_terms
from offrail.learned.outcomes.signs import CLOSING, KINDS
from offrail.stats.conformal import conformal_threshold, scores_needed
from offrail.stats.intervals import wilson

FOLDS = 5

_FREEDOMS = (0.4, 1.0, 2.0, 4.0)
_RUNS_TO_CHOOSE = 1_500  # between those; further folds try only the best
_TERMS_KEPT = 4_000  # of each kind
_STRONGEST_SIGNS = 12  # each way
_NOTABLE_SHARE = 0.05  # of the strongest sign
_ROUNDING = 0.01  # keeps a run that equals the threshold's under it
_RESAMPLES = 200
_LEAST_BUDGET_SHARE = 0.5  # that the model gets, however much the exact rules spend
_EARLY_BUDGET_SHARE = 0.1
_LEAST_GAIN = 0.01  # in AUROC plus half the share caught


class _ExampleTable:
    """The examples as arrays, with the terms that enough tasks share, in an order that depends on no file's."""

    def __init__(self, examples: Sequence[TrainingRun], vocabulary: Vocabulary, groups: Vector) -> None:
        self.groups = groups
        self.failed = np.array([example.failed for example in examples])
        self.measures = np.array([example.measures for example in examples])
        ends = np.cumsum([0, *(len(example.terms) for example in examples)], dtype=np.int32)
        numbers = np.concatenate([np.asarray(example.terms, np.int32) for example in examples])
        every = sparse.csr_array((np.ones(len(numbers), np.float32), numbers, ends), (len(examples), len(vocabulary)))
        spread = groups_showing_terms(every, groups).tolist()
        # What rules and contracts found is known only for the checked runs, so with a sample it is not weighed.
        self.checked = np.array([example.checked is not None for example in examples])
        complete = self.checked.all()
        self.measures[:, 1] = [run.checked.contracts if run.checked and complete else 0.0 for run in examples]
        self.terms: list[tuple[str, str]] = []
        for kind, known in vocabulary.numbers.items():
            shared = sorted((-spread[number], term) for term, number in known.items() if spread[number] >= MIN_GROUPS)
            self.terms += [(kind, term) for _, term in shared[:_TERMS_KEPT] if complete or kind != "finding"]
        self.numbers = np.array([vocabulary.numbers[kind][term] for kind, term in self.terms], np.int32)
        self.kinds = np.array([list(KINDS).index(kind) for kind, _ in self.terms], np.int32)
        self.closing = np.array([kind in CLOSING for kind, _ in self.terms], bool)
        self.signs: Any = every[:, self.numbers].astype(float)
        self.signs.sort_indices()
        self.vocabulary_size = len(vocabulary)

    def training(self, rows: Vector) -> Training:
        return Training(self.signs[rows], self.kinds, self.measures[rows], self.failed[rows] * 1.0, self.groups[rows])

    def usual_closing(self, fitted: Regression) -> float:
        return float((self.signs @ (fitted.weights * self.closing)).mean())


def fit_risk(
    agent: str | None, examples: Sequence[TrainingRun], vocabulary: Vocabulary, false_alarms: float
) -> RiskModel | NoModel:
    examples = sorted(examples, key=lambda example: (example.id, example.failed, example.measures))
    groups = group_numbers(examples)
    if reason := _shortage(examples, groups, false_alarms):
        return NoModel(agent, reason)
    table = _ExampleTable(examples, vocabulary, groups)
    failed, folds = table.failed, assign_task_folds(groups, table.failed)
    freedom, fits, scores = _cross_fit(table, folds)

    # From here on only the checked runs count, as only for them are the other alarms known.
    checked = [example.checked for example in examples if example.checked]
    peaks = _peaks(table, examples, folds, fits)[table.checked]
    score, failed, groups = scores[table.checked], failed[table.checked], groups[table.checked]
    others = np.array([run.alarm for run in checked])
    early = conformal_threshold(peaks[~failed].tolist(), false_alarms * _EARLY_BUDGET_SHARE)
    threshold = _threshold(score[~failed], (others | (peaks > early))[~failed], false_alarms)
    # Where the two kinds lie far apart, the budget would reach down to runs that are safer than most.
    threshold = max(threshold, float(logit(table.failed.mean())))
    early = max(early, threshold)
    alarms = others | (score > threshold) | (peaks > early)
    alarms_without = np.array([run.alarm_without for run in checked])
    ranks_without = alarms_without + np.array([run.score_without for run in checked])
    auroc, caught, wrong = _estimates(score + alarms * np.ptp(score), alarms, failed, groups)
    without = _figures(ranks_without, alarms_without, failed, np.ones(len(failed)))
    quality = Quality(auroc, caught, wrong, round(without[0], 3), round(without[1], 3))
    gain = auroc.value - quality.auroc_without + (caught.value - quality.caught_without) / 2
    if auroc.low <= 0.5 or gain < _LEAST_GAIN:
        return NoModel(agent, f"it brings no gain on tasks that it has not seen: {quality}")
    fitted = table.training(np.arange(len(examples))).solve(freedom)
    return _stored(agent, table, fitted, threshold, early, quality)


def _cross_fit(table: _ExampleTable, folds: Vector) -> tuple[float, list[Regression], Vector]:
    """The prior that predicts held-out runs best, each fold's model with it, and every run's held-out log odds."""
    fits: dict[float, list[Regression]] = {freedom: [] for freedom in _FREEDOMS}
    scores = {freedom: np.zeros(len(folds)) for freedom in _FREEDOMS}
    for fold in range(FOLDS):
        held = folds == fold
        training = table.training(~held)
        for freedom, fitted in fits.items():
            fitted.append(training.solve(freedom))
            scores[freedom][held] = fitted[-1].log_odds(table.signs[held], table.measures[held])
        best = min(fits, key=lambda each: (np.logaddexp(0, scores[each]) - scores[each] * table.failed).sum())
        if np.count_nonzero(folds <= fold) >= _RUNS_TO_CHOOSE:
            fits = {best: fits[best]}
    return best, fits[best], scores[best]


def group_numbers(examples: Sequence[TrainingRun]) -> Vector:
    """A run with no group is grouped by its request, unless the agent gets much the same few requests all day."""
    requests = Counter(example.request for example in examples if example.group is None)
    varied = len(requests) >= 2 * FOLDS and max(requests.values()) <= requests.total() / 4
    names = [
        digest(f"group {run.group}") if run.group is not None else run.request if varied else digest(run.id)
        for run in examples
    ]
    return np.unique(names, return_inverse=True)[1]


def assign_task_folds(groups: Vector, failed: Vector) -> Vector:
    """Whole groups, dealt out so that every fold has about as many failed runs, and as many healthy ones."""
    tallies = np.column_stack((np.bincount(groups, failed), np.bincount(groups, ~failed)))
    tallies = tallies / tallies.sum(axis=0)
    filled, fold_of = np.zeros((FOLDS, 2)), np.zeros(len(tallies), int)
    for group in np.argsort(-tallies.sum(axis=1), kind="stable"):
        fold_of[group] = np.argmin(filled @ tallies[group] + 1e-12 * filled.sum(axis=1))
        filled[fold_of[group]] += tallies[group]
    return fold_of[groups]


def _shortage(examples: Sequence[TrainingRun], groups: Vector, false_alarms: float) -> str | None:
    for kind, name, needed in ((True, "failed", FEWEST_FAILURES), (False, "healthy", scores_needed(false_alarms))):
        own = [group for run, group in zip(examples, groups, strict=True) if run.failed is kind and run.checked]
        if len(own) < needed:
            return f"too few {name} runs are labelled: {len(own)}, and {needed} are needed"
        if len(set(own)) < FOLDS:
            return f"the {name} runs come from too few groups: {len(set(own))}, and {FOLDS} are needed"
    return None


def _peaks(table: _ExampleTable, examples: Sequence[TrainingRun], folds: Vector, fits: Sequence[Regression]) -> Vector:
    """The highest score that each checked run had while it was open."""
    peaks = np.full(len(examples), -np.inf)
    for fold, fitted in enumerate(fits):
        weights = np.zeros(table.vocabulary_size)
        weights[table.numbers] = fitted.weights
        base = fitted.intercept + table.usual_closing(fitted)
        for row in np.flatnonzero(folds == fold).tolist():
            run = examples[row].checked
            if run is not None and run.steps:
                steps = np.array(run.steps)
                steps[:, 2] = run.contracts  # which only grows, so the peak is not underrated
                sums = np.append(0.0, weights[np.asarray(examples[row].terms)].cumsum())
                path = sums[steps[:, 0].astype(int)] + (steps[:, 1:] - fitted.centres) @ fitted.slopes
                peaks[row] = base + path.max()
    return peaks


def _threshold(healthy: Vector, alarmed: Vector, false_alarms: float) -> float:
    """The model gets what the rules and the contracts leave of the budget."""
    quiet = healthy if alarmed.all() else healthy[~alarmed]
    left = max(false_alarms - alarmed.mean(), false_alarms * _LEAST_BUDGET_SHARE)
    # The conformal rank, without rounding up: with a few hundred runs that would waste much of what is left.
    return float(np.quantile(quiet, max(1 - left * len(healthy) / len(quiet), 0.0), method="weibull"))


def _figures(ranks: Vector, alarms: Vector, failed: Vector, counts: Vector) -> tuple[float, float, float]:
    """AUROC, the share caught and the share of false alarms, with each run counted so many times."""
    levels = np.unique(ranks, return_inverse=True)[1]
    bad, good = (np.bincount(levels, counts * kind) / max(counts[kind].sum(), 1) for kind in (failed, ~failed))
    caught, wrong = (counts[kind & alarms].sum() / max(counts[kind].sum(), 1) for kind in (failed, ~failed))
    return float(bad @ (good.cumsum() - good / 2)), float(caught), float(wrong)


def _estimates(ranks: Vector, alarms: Vector, failed: Vector, groups: Vector) -> list[Estimate]:
    """The intervals come from resampling whole groups, since tries of one task fail together."""
    groups = np.unique(groups, return_inverse=True)[1]
    size, random = groups.max() + 1, np.random.default_rng(0)
    draws = (np.bincount(random.integers(size, size=size), minlength=size)[groups] for _ in range(_RESAMPLES))
    lows, highs = np.quantile([_figures(ranks, alarms, failed, counts) for counts in draws], (0.025, 0.975), axis=0)
    values = _figures(ranks, alarms, failed, np.ones(len(ranks)))
    # Resampling cannot show a mistake that the runs happen not to hold.
    for index, kind in enumerate((failed, failed, ~failed)):
        if index or lows[0] == highs[0]:
            least, most = wilson(round(values[index] * kind.sum()), int(kind.sum()))
            lows[index], highs[index] = min(lows[index], least), max(highs[index], most)
    return [Estimate(*np.round(row, 3).tolist()) for row in zip(values, lows, highs, strict=True)]


def _stored(
    agent: str | None, table: _ExampleTable, fitted: Regression, threshold: float, early: float, quality: Quality
) -> RiskModel:
    whole = np.rint(fitted.weights * UNIT).astype(int)
    weights: dict[str, dict[str, int]] = {}
    for (kind, term), weight in zip(table.terms, whole.tolist(), strict=True):
        if weight:
            weights.setdefault(kind, {})[term] = weight
    in_failed, in_healthy = (table.signs[kind].sum(axis=0) for kind in (table.failed, ~table.failed))
    failures, healthy = int(table.failed.sum()), int((~table.failed).sum())
    # How far a sign sets the failed runs' scores apart from the healthy ones'.
    apart = np.maximum(whole * (in_failed / failures - in_healthy / healthy), 0.0) * np.sign(whole)
    order = np.argsort(-apart, kind="stable").tolist()
    least = _NOTABLE_SHARE * np.abs(apart).max(initial=0.0)
    raising = [column for column in order[:_STRONGEST_SIGNS] if apart[column] > least]
    lowering = [column for column in order[::-1][:_STRONGEST_SIGNS] if apart[column] < -least]
    return RiskModel(
        agent=agent,
        failed=failures,
        healthy=healthy,
        weights=weights,
        slopes=tuple(np.round(fitted.slopes, 4).tolist()),
        centres=tuple(np.round(fitted.centres, 4).tolist()),
        intercept=round(fitted.intercept, 3),
        usual_closing=round(table.usual_closing(fitted), 3),
        threshold=round(threshold + _ROUNDING, 2),
        early_threshold=round(early + _ROUNDING, 2),
        quality=quality,
        strongest=tuple(
            Sign(table.terms[at][0], table.terms[at][1], int(in_failed[at]), int(in_healthy[at]))
            for at in raising + lowering
        ),
    )
