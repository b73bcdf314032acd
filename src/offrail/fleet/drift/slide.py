"""A slow fall in success, found by a trend test as each week closes.

A fall of a point or two a week is too small for any comparison of two windows that must share its budget with forty
other metrics and a look every day. So success gets a test of its own, with few looks. The k-th look spends
6 / (π k)² of the budget: that sums to the whole of it, and a slide that goes on gains power faster than this shrinks.
"""

from collections.abc import Sequence
from math import pi

import numpy as np

from offrail.fleet.drift.measurement import show
from offrail.fleet.drift.metrics import METRICS
from offrail.fleet.drift.weeks import WEEK_S
from offrail.model.config.quality import DriftSettings
from offrail.model.drift import Level, Slide, Snapshot, Tally
from offrail.stats.trend import falling_trend

SLIDE_SHARE = 0.8  # of the budget; other changes worth an alarm are large enough to need little of it
_FEWEST_WEEKS = 3
_MOST_WEEKS = 26
_LAST_CUT_LOOK = 6  # later looks keep this one's share, so that an old agent is still watched


def find_slide(weeks: Sequence[Snapshot], settings: DriftSettings) -> Slide | None:
    """Of reported outcomes where there are enough, and otherwise of runs that ended well with no finding."""
    for name in ("outcome", "success"):
        known = [week for week in weeks if week.metrics.get(name, Tally()).runs >= settings.min_runs]
        if len(known) >= _FEWEST_WEEKS and known[-1] in weeks[-2:] and not settings.ignores(name):
            return _test(name, known[-_MOST_WEEKS:], settings)
    return None


def _test(name: str, weeks: Sequence[Snapshot], settings: DriftSettings) -> Slide:
    tasks = sorted({task for week in weeks for task in week.tasks})
    tallies = [[week.tasks.get(task, {}).get(name, Tally()) for week in weeks] for task in tasks]
    hits = np.array([[tally.total for tally in row] for row in tallies])
    totals = np.array([[tally.runs for tally in row] for row in tallies])
    look = len(weeks) - _FEWEST_WEEKS + 1
    steady = np.array([week.period.start - weeks[0].period.start for week in weeks]) / WEEK_S
    shapes = (
        [steady] if look == 1 else [steady, np.maximum(steady - steady[-_FEWEST_WEEKS], 0)]
    )  # from the start, or just begun
    p, fall = min(falling_trend(hits, totals, shape) for shape in shapes)
    p = min(p * len(shapes), 1.0)
    alpha = SLIDE_SHARE * settings.false_alarms * 6 / (pi * min(look, _LAST_CUT_LOOK)) ** 2
    # The newest week against the first, at the same mix of task types: once that has recovered, the slide is over.
    _, remaining = falling_trend(hits[:, [0, -1]], totals[:, [0, -1]], np.arange(2))
    sliding = p <= alpha and min(fall, remaining) >= settings.min_quality_change
    rates = [week.metrics[name].total / week.metrics[name].runs for week in weeks]
    level: Level = "high" if remaining >= settings.high_quality_change else "low"
    evidence = f"{METRICS[name].title} by week: {', '.join(show(rate, 'share') for rate in rates[-8:])}"
    return Slide(name, sliding, evidence, rates, p, alpha, level if sliding else None)
