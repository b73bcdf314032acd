"""One threshold for everything learned, from the scores of healthy runs that the scoring model had not seen."""

from collections import Counter
from collections.abc import Sequence
from math import log

from offrail.learned.contracts.bounds import STEPS
from offrail.learned.evidence.checks import BOUND, COVERAGE, LAYERS, NEW_TOOL, SCORED, TOTAL
from offrail.learned.evidence.features import RunFeatures
from offrail.learned.evidence.score import Calibration, Rise, Scale
from offrail.learned.evidence.support import surprisal
from offrail.stats.conformal import conformal_threshold
from offrail.stats.quantiles import quantile

FOLDS = 5

_MARGIN = 1.05  # the final model has seen more runs than each fold's, so the same breach surprises it more
_CAUTION = 1.15  # the most that a threshold is raised to leave half the budget to the exact rules
# Equally rare is not equally bad: a wrong total or a skipped call is a wrong outcome, while a long run is only long.
_PRIORS = {TOTAL.id: 1.3, COVERAGE.id: 1.2, BOUND.id: 0.6, NEW_TOOL.id: 0.6}
_SIBLING_SHARE = 0.05  # how much another tool's breach counts against this tool's contracts of the same kind
_LAYER_QUIET_SHARE = 0.9  # of healthy runs, in which a layer adds nothing
_LAYER_LEAST_UNIT = 0.85  # standard deviations

Rises = list[Rise]  # of one run


def assign_folds(runs: Sequence[RunFeatures]) -> list[int]:
    """Give each run its group, and return each one's fold. Near-identical runs must not vouch for each other."""
    members: dict[int, list[int]] = {}
    for index, run in enumerate(runs):
        members.setdefault(run.likeness, []).append(index)
    groups = sorted(members.values(), key=len, reverse=True)
    if len(groups[0]) > len(runs) / 4 or len(groups) < 2 * FOLDS:
        # The agent does the same few jobs again and again, so its next run will be one of them too.
        groups = [[index] for index in range(len(runs))]
    folds, sizes = [0] * len(runs), [0] * FOLDS
    for group, indices in enumerate(groups):
        fold = sizes.index(min(sizes))
        sizes[fold] += len(indices)
        for index in indices:
            runs[index].group, folds[index] = group, fold
    return folds


def novelty(runs: Sequence[RunFeatures]) -> float:
    """The chance that the next run has a mix of steps and calls that none of these had (Good-Turing)."""
    mixes = Counter((run.peaks[STEPS], *sorted(run.called.items())) for run in runs)
    return sum(count == 1 for count in mixes.values()) / len(runs)


def calibrate(held_out: Sequence[Rises], false_alarms: float, novel_share: float, set_aside: int) -> Calibration:
    """The conformal threshold holds if new runs resemble the fitted ones, so it is raised as far as they may not.

    ``set_aside`` runs were left out as outliers. Should they be healthy after all, their like spend the budget first.
    """
    left = max(false_alarms - set_aside / (len(held_out) + set_aside), 0.0)
    scaled = scale_scores(held_out)
    totals = [scaled.score(rises) for rises in held_out]
    # However quiet the fitted runs were, what has a greater chance than the budget is no alarm.
    threshold = max(log(1 / false_alarms), _MARGIN * conformal_threshold(totals, left))
    cautious = min(_MARGIN * conformal_threshold(totals, left / 2), _CAUTION * threshold)
    return Calibration(round(max(threshold, cautious) * (1 + novel_share), 2), scaled.scales, scaled.tool_scales)


def scale_scores(held_out: Sequence[Rises]) -> Calibration:
    scales, tool_scales = {}, {}
    for check in SCORED.values():
        by_run = [[rise for rise in rises if rise.check == check.id] for rises in held_out]
        if check in LAYERS:
            scales[check.id] = _layer_scale(sorted(rises[-1].after if rises else 0.0 for rises in by_run))
            continue
        broken = [rises for rises in by_run if rises]
        prior = _PRIORS.get(check.id, 1.0)
        scales[check.id] = _contract_scale(broken, len(held_out), None, prior)
        if tools := sorted({rise.tool or "" for rises in broken for rise in rises}):
            tool_scales[check.id] = {tool: _contract_scale(broken, len(held_out), tool, prior) for tool in tools}
    return Calibration(scales=scales, tool_scales=tool_scales)


def _contract_scale(broken: Sequence[Rises], runs: int, tool: str | None, prior: float) -> Scale:
    """Contracts that held-out runs often break are worth that much less than they claim."""
    if not broken:
        return Scale(prior)
    own = [rises for rises in broken if any((rise.tool or "") == tool for rise in rises)]
    claimed = quantile(sorted(rises[0].after for rises in own or broken), 0.5)
    worth = surprisal(runs, len(own) + _SIBLING_SHARE * (len(broken) - len(own)))
    return Scale(round(prior * min(worth / claimed, 1.0), 3))


def _layer_scale(scores: list[float]) -> Scale:
    quiet = quantile(scores, _LAYER_QUIET_SHARE)
    # The distance over which the share of healthy runs above a score falls by the factor e.
    unit = (quiet - quantile(scores, 0.5)) / log(0.5 / (1 - _LAYER_QUIET_SHARE))
    return Scale(1.0, round(quiet, 2), round(max(unit, _LAYER_LEAST_UNIT), 3))
