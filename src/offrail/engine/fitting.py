"""Fitting a profile: replay the runs, mine them, and calibrate on runs that the mining had not seen."""

import heapq
from collections.abc import Collection, Iterable, Sequence
from math import ceil

from msgspec import Struct, structs

from offrail.engine.config import Config
from offrail.engine.engine import Engine
from offrail.engine.monitor import Monitor
from offrail.engine.ruleset import RuleSet
from offrail.footprint.plan import Plan
from offrail.footprint.text import digest
from offrail.learned.contracts.formulas import search_totals
from offrail.learned.contracts.habits import mine_habits
from offrail.learned.contracts.totals import LearnedTotal
from offrail.learned.evidence.checks import LAYERS
from offrail.learned.evidence.features import RunFeatures
from offrail.learned.evidence.support import MIN_RUNS
from offrail.learned.fitting.calibration import FOLDS, Rises, assign_folds, calibrate, novelty
from offrail.learned.fitting.feature_rule import FeatureRule
from offrail.learned.fitting.mining import mine_scope
from offrail.learned.fitting.outliers import Outliers
from offrail.learned.profile import Profile
from offrail.learned.profile_rule import ProfileRule
from offrail.learned.scope import Scope, scope_name
from offrail.model.errors import InputError
from offrail.model.events import Recording, RunEnded
from offrail.model.findings import Severity
from offrail.stats.conformal import scores_needed

DEFAULT_FALSE_ALARMS = 0.05
HIGHEST_FALSE_ALARMS = 0.5

_FEWEST_RUNS = ceil(MIN_RUNS * FOLDS / (FOLDS - 1))  # so that each fold's model has enough for a contract
_FEW_RUNS = 6
_SHORT_HISTORY_RUNS = 100
_REPLAYS_KEPT = 1000  # for each agent and task type, unless the budget needs more; memory holds these runs whole

_Run = tuple[RunFeatures, Recording | None]
_Key = tuple[str | None, str | None]  # agent and task type


class LeftOut(Struct, frozen=True):
    id: str
    source: str
    reason: str


class Shortfall(Struct, frozen=True):
    """An agent and task type with too few healthy runs for a part of its own."""

    agent: str | None
    task: str | None
    runs: int
    needed: int


class Fitted(Struct, frozen=True):
    profile: Profile
    runs_read: int
    left_out: tuple[LeftOut, ...]
    too_few: tuple[Shortfall, ...]
    doubtful: tuple[LeftOut, ...] = ()  # unlike the rest, but too many to leave out within the budget


class TooFewRuns(InputError):
    """No agent has enough healthy runs for the false-alarm budget."""

    def __init__(self, message: str, left_out: Sequence[LeftOut]) -> None:
        super().__init__(message)
        self.left_out = tuple(left_out)


class _Part(Struct):
    scope: Scope
    used: set[int]  # the identities of its runs' features
    left_out: list[LeftOut]
    doubtful: list[LeftOut]


class _ScopeRuns:
    """The healthy runs of one scope. All are mined; an even sample, chosen by digest, is kept to be replayed."""

    def __init__(self, replays: int) -> None:
        self.features: list[tuple[int, RunFeatures]] = []
        self.replays: list[tuple[int, int, Recording]] = []
        self._most = replays

    def add(self, run: RunFeatures, recording: Recording) -> None:
        rank = digest(f"{run.id} {run.likeness}")
        heapq.heappush(self.replays, (-rank, len(self.features), recording))
        self.features.append((rank, run))
        if len(self.replays) > self._most:
            heapq.heappop(self.replays)

    def runs(self) -> list[_Run]:
        """In an order that does not depend on the order of the files."""
        kept = {index: recording for _, index, recording in self.replays}
        order = sorted(range(len(self.features)), key=lambda index: self.features[index][0])
        return [(self.features[index][1], kept.get(index)) for index in order]


def runs_needed(false_alarms: float) -> int:
    return max(scores_needed(false_alarms), _FEWEST_RUNS)


def fit(
    recordings: Iterable[Recording],
    config: Config | None = None,
    false_alarms: float = DEFAULT_FALSE_ALARMS,
    keep: Collection[str] = (),
) -> Fitted:
    """Learn a profile. ``keep`` holds the ids of runs that a person found healthy, whatever the rules say."""
    if not 0.0 < false_alarms <= HIGHEST_FALSE_ALARMS:
        raise InputError(
            f"the false-alarm budget is a share of runs, above 0 and at most {HIGHEST_FALSE_ALARMS}: write 0.05 for 5%"
        )
    engine = Engine(config, rules=[FeatureRule])
    needed = runs_needed(false_alarms)
    by_scope: dict[_Key, _ScopeRuns] = {}
    left_out: list[LeftOut] = []
    read = 0
    for recording in recordings:
        read += 1
        info = recording.info
        run = _features_of(engine, recording, info.id in keep)
        if isinstance(run, str):
            left_out.append(LeftOut(info.id, recording.source, run))
            continue
        for key in dict.fromkeys(((info.agent, info.task), (info.agent, None))):
            by_scope.setdefault(key, _ScopeRuns(max(_REPLAYS_KEPT, 4 * needed))).add(run, recording)

    scopes, too_few, doubtful, used = [], [], [], set()
    for agent, task in sorted(by_scope, key=lambda key: (key[0] or "", key[1] or "")):
        runs = by_scope[agent, task].runs()
        if task is None and any(_is_all_of(by_scope, agent, key) for key in by_scope):
            continue
        if len(runs) < needed:
            too_few.append(Shortfall(agent, task, len(runs), needed))
            continue
        part = _fit_scope(engine, runs, false_alarms)
        scopes.append(structs.replace(part.scope, agent=agent, task=task))
        used |= part.used
        # A run that is odd only among an agent's other task types is not worth a word.
        if task is not None or not any(key[0] == agent and key[1] for key in by_scope):
            left_out += part.left_out
            doubtful += part.doubtful
    if not scopes:
        raise TooFewRuns(_too_few(false_alarms, too_few, read, len(left_out)), left_out)
    return Fitted(Profile.of(scopes, len(used), false_alarms), read, tuple(left_out), tuple(too_few), tuple(doubtful))


def _is_all_of(by_scope: dict[_Key, _ScopeRuns], agent: str | None, key: _Key) -> bool:
    """Whether one task type is all that an agent does, so that a part for all its tasks would be a copy."""
    return key[0] == agent and key[1] is not None and len(by_scope[key].features) == len(by_scope[agent, None].features)


def _replay(monitor: Monitor, recording: Recording) -> None:
    events = recording.events
    for event in events:
        monitor.observe(event)
    if not events or not isinstance(events[-1], RunEnded) or events[-1].lane:
        monitor.observe(RunEnded())


def _features_of(engine: Engine, recording: Recording, kept: bool) -> RunFeatures | str:
    """The run's features, or the reason for leaving it out."""
    monitor = engine.monitor(recording.info)
    _replay(monitor, recording)
    totals, rule = monitor.totals, monitor.rule(FeatureRule)
    if rule is None:
        return f"it could not be read: {', '.join(monitor.faults.values())}"
    if not totals.steps:
        return "it has no steps"
    if not kept:
        critical = sorted({finding.rule for finding in totals.findings if finding.severity is Severity.CRITICAL})
        if critical:
            return f"critical finding: {', '.join(critical)}"
        if totals.outcome not in (None, "completed"):
            return f"it ended as {totals.outcome}"
    run = rule.features
    run.id, run.source, run.kept = recording.info.id, recording.source, kept
    run.warnings = {finding.rule for finding in totals.findings if finding.severity is Severity.WARNING}
    return run


def _fit_scope(engine: Engine, runs: list[_Run], false_alarms: float) -> _Part:
    formulas = search_totals([run for run, _ in runs])
    scored = _cross_fit(engine, runs, formulas)
    outliers = Outliers([rises for _, rises in scored], novelty([run for run, _ in runs]))
    suspects = {id(scored[index][0]) for index in outliers.suspects if not scored[index][0].kept}
    rescored = _score_apart(engine, runs, formulas, suspects) if suspects else []
    odd = [(run, _oddity(rises)) for run, rises in rescored if outliers.confirms(rises)]
    # Runs like those left out will be flagged, so they get half the budget. A short history cannot be that exact.
    most = _FEW_RUNS if len(runs) < _SHORT_HISTORY_RUNS else ceil(false_alarms / 2 * len(scored))
    affordable = min(most, len(runs) - runs_needed(false_alarms))
    dropping = 0 < len(odd) <= affordable
    if dropping:
        dropped = {id(run) for run, _ in odd}
        runs = [entry for entry in runs if id(entry[0]) not in dropped]
        scored = _cross_fit(engine, runs, formulas)
    features = [run for run, _ in runs]
    scope = structs.replace(
        mine_scope(features, formulas, engine.redact),
        calibration=calibrate(
            [rises for _, rises in scored], false_alarms, novelty(features), len(odd) if dropping else 0
        ),
        habits=mine_habits(features, false_alarms),
    )
    reports = [LeftOut(run.id, run.source, reason) for run, reason in odd]
    return _Part(scope, {id(run) for run in features}, reports if dropping else [], [] if dropping else reports)


def _oddity(rises: Rises) -> str:
    checks = {rise.check for rise in rises}
    return f"unlike the other runs: {', '.join(sorted(checks - {layer.id for layer in LAYERS} or checks))}"


def _cross_fit(engine: Engine, runs: list[_Run], formulas: list[LearnedTotal]) -> list[tuple[RunFeatures, Rises]]:
    folds = assign_folds([run for run, _ in runs])
    scored = []
    for fold in range(FOLDS):
        apart = {id(run) for (run, _), own in zip(runs, folds, strict=True) if own == fold}
        scored += _score_apart(engine, runs, formulas, apart)
    return scored


def _score_apart(
    engine: Engine, runs: list[_Run], formulas: list[LearnedTotal], apart: set[int]
) -> list[tuple[RunFeatures, Rises]]:
    """Score some runs by a model of the others, with the very rule that will score new runs."""
    scope = mine_scope([run for run, _ in runs if id(run) not in apart], formulas, engine.redact)
    rulesets: dict[str | None, RuleSet] = {}
    scored = []
    for run, recording in runs:
        if recording is None or id(run) not in apart:
            continue
        info = recording.info
        if info.task not in rulesets:
            settings = engine.ruleset(info.agent, info.task).plan.settings
            rulesets[info.task] = RuleSet(Plan(settings, engine.redact, scope), [ProfileRule])
        monitor = Monitor(info, rulesets[info.task])
        _replay(monitor, recording)
        rule = monitor.rule(ProfileRule)
        scored.append((run, rule.evidence.rises if rule else []))
    return scored


def _too_few(false_alarms: float, too_few: Sequence[Shortfall], read: int, left_out: int) -> str:
    best = max(too_few, key=lambda shortfall: shortfall.runs, default=None)
    have = best.runs if best else 0
    message = f"a false-alarm budget of {false_alarms * 100:g}% needs {runs_needed(false_alarms)} healthy runs"
    message += f" of one agent, and there {'is' if have == 1 else 'are'} {have}"
    if best and have < read - left_out:
        message += f" at most ({scope_name(best.agent, best.task)})"
    if left_out:
        message += f"; {left_out} of the {read} read cannot be used"
    if have >= _FEWEST_RUNS:
        return f"{message}. Record more, or accept --false-alarms {ceil(1000 / (have + 1)) / 1000:g}"
    return f"{message}. Record more"
