"""Changes in what an agent is asked, and strata that keep them from passing for changes in the agent."""

from collections.abc import Sequence
from typing import NamedTuple

import numpy as np

from offrail.fleet.drift.measurement import Labels, Measurement, measure_labels, measure_vectors, unit_vectors
from offrail.fleet.drift.metrics import Metric, recorded
from offrail.model.config.quality import DriftSettings
from offrail.model.summary import DriftSummary
from offrail.stats.clusters import cluster
from offrail.stats.windows import Array, Windows

# A shift in the traffic raises no alarm, so it takes no part of the false-alarm budget.
_REPORT_P = 0.002
_ADJUST_P = 0.03  # adjusting for a shift that is not there costs little; missing one blames the agent
_GROUPS = (4, 12, 36)
_RUNS_PER_GROUP = 5

_REQUESTS = Metric("request", "meaning", "Requests", "vectors")
_MIX = Metric("mix", "behaviour", "Task types", "labels")


class Matching(NamedTuple):
    """Strata of like requests. Where ``matched`` is false, no strata could make the two windows alike."""

    strata: Array
    shift: Measurement | None = None
    matched: bool = True


def mix_shift(tasks: Sequence[str], current: Array, settings: DriftSettings) -> Measurement | None:
    windows = Windows(current, np.zeros(len(current), int))
    found = measure_labels(_MIX, windows, Labels.of([(task,) for task in tasks]), settings)
    return found if found and _shifted(found, _REPORT_P) else None


def match_requests(
    runs: Sequence[DriftSummary], current: Array, settings: DriftSettings, rng: np.random.Generator
) -> Matching:
    """Cut the runs of one task type into ever finer groups of like requests, until the windows agree in each."""
    whole = np.zeros(len(runs), int)
    column = recorded(_REQUESTS, runs)
    if column is None:
        return Matching(whole)
    rows = np.array(column.rows)
    windows = Windows(current[rows], whole[rows])
    if min(windows.counts) < settings.min_runs:
        return Matching(whole)
    found = measure_vectors(windows, column.values, rng)
    if not _shifted(found, _ADJUST_P):
        return Matching(whole)
    shift = found._replace(examples=rows[found.examples]) if _shifted(found, _REPORT_P) else None
    vectors = unit_vectors(column.values)
    for count in _GROUPS:
        groups = cluster(vectors, min(count, len(rows) // _RUNS_PER_GROUP), rng)
        grouped = Windows(current[rows], groups)
        if min(grouped.counts) < settings.min_runs:
            break
        if not _shifted(measure_vectors(grouped, column.values, rng), _ADJUST_P):
            strata = whole.copy()
            strata[rows] = groups + 1
            return Matching(strata, shift)
    return Matching(whole, shift, matched=shift is None)


def _shifted(found: Measurement, alpha: float) -> bool:
    return found.material and found.p <= alpha
