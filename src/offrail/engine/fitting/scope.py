"""Fitting the contracts of one agent and task type, and calibrating them on runs that the mining had not seen."""

from collections.abc import Sequence
from math import ceil

from msgspec import Struct, structs

from offrail.engine.engine import Engine
from offrail.engine.fitting.history import LeftOut, MinedRun, ScopeKey, replay
from offrail.engine.monitor import Monitor
from offrail.engine.ruleset import RuleSet
from offrail.footprint.plan import Plan
from offrail.learned.contracts.formulas import search_totals
from offrail.learned.contracts.habits import mine_habits
from offrail.learned.contracts.totals import LearnedTotal
from offrail.learned.evidence.checks import LAYERS
from offrail.learned.evidence.features import RunFeatures
from offrail.learned.evidence.support import MIN_RUNS
from offrail.learned.fitting.calibration import FOLDS, Rises, assign_folds, calibrate, novelty
from offrail.learned.fitting.mining import mine_scope
from offrail.learned.fitting.outliers import Outliers
from offrail.learned.profile_rule import ProfileRule
from offrail.learned.scope import Scope
from offrail.stats.conformal import scores_needed

FEWEST_RUNS = ceil(MIN_RUNS * FOLDS / (FOLDS - 1))  # so that each fold's model has enough for a contract

_FEW_RUNS = 6
_SHORT_HISTORY_RUNS = 100
_SHARED_BUDGET = 0.25  # the contracts' part where there is a risk model too

_Scored = list[tuple[RunFeatures, Rises]]


class FittedScope(Struct):
    scope: Scope
    beside_model: Scope  # the same contracts, with part of the budget
    rises: dict[int, Rises]  # of each replayed run, held out, by the identity of its features
    used: set[int]  # the identities of the mined runs' features
    left_out: list[LeftOut]
    doubtful: list[LeftOut]


def runs_needed(false_alarms: float) -> int:
    return max(scores_needed(false_alarms), FEWEST_RUNS)


def fit_scope(
    engine: Engine, key: ScopeKey, runs: list[MinedRun], failed: Sequence[MinedRun], false_alarms: float
) -> FittedScope:
    """The ``failed`` runs are only scored."""
    formulas = search_totals([run for run, _ in runs])
    scored, failures = _cross_fit(engine, runs, failed, formulas)
    outliers = Outliers([rises for _, rises in scored], novelty([run for run, _ in runs]))
    suspects = {id(scored[index][0]) for index in outliers.suspects if not scored[index][0].kept}
    rescored = _score(engine, _mine_apart(engine, runs, formulas, suspects), runs, suspects) if suspects else []
    odd = [(run, _oddity(rises)) for run, rises in rescored if outliers.confirms(rises)]
    # Runs like those left out will be flagged, so they get half the budget. A short history cannot be that exact.
    most = _FEW_RUNS if len(runs) < _SHORT_HISTORY_RUNS else ceil(false_alarms / 2 * len(scored))
    affordable = min(most, len(runs) - runs_needed(false_alarms))
    dropping = 0 < len(odd) <= affordable
    if dropping:
        dropped = {id(run) for run, _ in odd}
        runs = [entry for entry in runs if id(entry[0]) not in dropped]
        scored, failures = _cross_fit(engine, runs, failed, formulas)
    features = [run for run, _ in runs]
    alone, beside_model = (
        calibrate([rises for _, rises in scored], budget, novelty(features), len(odd) if dropping else 0)
        for budget in (false_alarms, false_alarms * _SHARED_BUDGET)
    )
    mined = structs.replace(mine_scope(features, formulas, engine.redact), agent=key[0], task=key[1])
    reports = [LeftOut(run.id, run.source, reason) for run, reason in odd]
    return FittedScope(
        structs.replace(mined, calibration=alone, habits=mine_habits(features, false_alarms)),
        structs.replace(
            mined, calibration=beside_model, habits=mine_habits(features, false_alarms, [run for run, _ in failed])
        ),
        {id(run): rises for run, rises in scored + failures},
        {id(run) for run in features},
        reports if dropping else [],
        [] if dropping else reports,
    )


def _oddity(rises: Rises) -> str:
    checks = {rise.check for rise in rises}
    return f"unlike the other runs: {', '.join(sorted(checks - {layer.id for layer in LAYERS} or checks))}"


def _cross_fit(
    engine: Engine, runs: list[MinedRun], failed: Sequence[MinedRun], formulas: list[LearnedTotal]
) -> tuple[_Scored, _Scored]:
    folds = assign_folds([run for run, _ in runs])
    fold_of = {run.likeness: fold for (run, _), fold in zip(runs, folds, strict=True)}
    scored, failures = [], []
    for fold in range(FOLDS):
        apart = {id(run) for (run, _), own in zip(runs, folds, strict=True) if own == fold}
        scope = _mine_apart(engine, runs, formulas, apart)
        scored += _score(engine, scope, runs, apart)
        alike = {id(run) for run, _ in failed if fold_of.get(run.likeness, run.likeness % FOLDS) == fold}
        failures += _score(engine, scope, failed, alike)
    return scored, failures


def _mine_apart(engine: Engine, runs: list[MinedRun], formulas: list[LearnedTotal], apart: set[int]) -> Scope:
    return mine_scope([run for run, _ in runs if id(run) not in apart], formulas, engine.redact)


def _score(engine: Engine, scope: Scope, runs: Sequence[MinedRun], chosen: set[int]) -> _Scored:
    """With the very rule that will score new runs."""
    rulesets: dict[str | None, RuleSet] = {}
    scored = []
    for run, recording in runs:
        if recording is None or id(run) not in chosen:
            continue
        info = recording.info
        if info.task not in rulesets:
            settings = engine.ruleset(info.agent, info.task).plan.settings
            rulesets[info.task] = RuleSet(Plan(settings, engine.redact, scope), [ProfileRule])
        rule = replay(Monitor(info, rulesets[info.task]), recording).rule(ProfileRule)
        scored.append((run, rule.evidence.rises if rule else []))
    return scored
