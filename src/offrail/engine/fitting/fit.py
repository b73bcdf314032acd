"""Fitting a profile: contracts from the healthy runs, and a risk model from those with a label."""

from collections.abc import Collection, Iterable, Mapping, Sequence
from math import ceil, log1p

from msgspec import Struct, structs

from offrail.engine.config import Config
from offrail.engine.fitting.history import REPLAYS_KEPT, CheckAll, History, LabelledRun, LeftOut, ScopeKey
from offrail.engine.fitting.scope import FEWEST_RUNS, FittedScope, fit_scope, runs_needed
from offrail.engine.score import score
from offrail.learned.corrections import Correction, accept_values
from offrail.learned.evidence.score import SIGNAL
from offrail.learned.outcomes.model import NoModel, RiskModel
from offrail.learned.profile import Profile
from offrail.learned.scope import Scope, scope_name
from offrail.model.errors import InputError
from offrail.model.events import Recording
from offrail.model.findings import Severity
from offrail.model.labels import Label
from offrail.rules.declared.proposals import Proposed, propose

DEFAULT_FALSE_ALARMS = 0.05
HIGHEST_FALSE_ALARMS = 0.5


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
    labelled: int = 0  # of the runs read
    checked: int = 0  # an even sample of those
    proposed: Proposed | None = None


class TooFewRuns(InputError):
    """No agent has enough healthy runs for the false-alarm budget."""

    def __init__(self, message: str, left_out: Sequence[LeftOut]) -> None:
        super().__init__(message)
        self.left_out = tuple(left_out)


def fit(
    recordings: Iterable[Recording],
    config: Config | None = None,
    false_alarms: float = DEFAULT_FALSE_ALARMS,
    keep: Collection[str] = (),
    *,
    labels: Mapping[str, Label] | None = None,
    accept: Collection[str] = (),
    corrections: Iterable[Correction] = (),
    check_all: CheckAll | None = None,
) -> Fitted:
    """Learn a profile. ``keep`` holds the ids of runs that a person found healthy, whatever the rules say.

    The values that those runs show are allowed from now on, and so are those of the runs in ``accept``, which are
    otherwise not learned from. ``check_all`` is a quicker way to have a watcher check all of ``recordings``.
    """
    if not 0.0 < false_alarms <= HIGHEST_FALSE_ALARMS:
        raise InputError(
            f"the false-alarm budget is a share of runs, above 0 and at most {HIGHEST_FALSE_ALARMS}: write 0.05 for 5%"
        )
    needed = runs_needed(false_alarms)
    history = History(config, labels or {}, max(REPLAYS_KEPT, 4 * needed), needed)
    history.read_all(recordings, keep, accept, check_all)
    labelled = sum(map(len, history.examples.values()))
    if labels and not history.matched:
        raise InputError(f"no label has the id of a run. The first is {next(iter(labels))!r}")
    parts, too_few = _fit_scopes(history, false_alarms)
    left_out, doubtful = history.left_out, []
    for (agent, task), part in parts.items():
        # A run that is odd only among an agent's other task types is not worth a word.
        if task is not None or not any(key[0] == agent and key[1] for key in history.scopes):
            left_out += part.left_out
            doubtful += part.doubtful
    if not parts:
        raise TooFewRuns(_too_few(false_alarms, too_few, history.read, len(left_out)), left_out)
    agents = dict.fromkeys(agent for agent, _ in parts if agent in history.examples)
    outcomes = [_fit_model(history, parts, agent, false_alarms) for agent in agents]
    modelled = {found.agent for found in outcomes if isinstance(found, RiskModel)}
    scopes = [part.beside_model if agent in modelled else part.scope for (agent, _), part in parts.items()]
    made = list(corrections)
    for scope in scopes:
        own = [run for (agent, task), run in history.accepted if agent == scope.agent and scope.task in (task, None)]
        made += accept_values(scope, own, made, history.engine.redact)
    used = set().union(*(part.used for part in parts.values()))
    profile = Profile.of(scopes, len(used), false_alarms, outcomes, made)
    proposed = propose(history.judged, history.engine.redact) if labels else None
    return Fitted(
        profile,
        history.read,
        tuple(left_out),
        tuple(too_few),
        tuple(doubtful),
        labelled,
        len(history.labelled),
        proposed,
    )


def _fit_scopes(history: History, false_alarms: float) -> tuple[dict[ScopeKey, FittedScope], list[Shortfall]]:
    parts, too_few, needed = {}, [], runs_needed(false_alarms)
    sizes = {key: len(runs.features) for key, runs in history.scopes.items()}
    # Single task types come first, as their failed runs need not be scored again for the agent as a whole.
    for agent, task in sorted(sizes, key=lambda key: (key[1] is None, key[0] or "", key[1] or "")):
        # Where one task type is all that an agent does, a part for all its tasks would be a copy.
        if task is None and any(key[0] == agent and key[1] and sizes[key] == sizes[agent, None] for key in sizes):
            continue
        if sizes[agent, task] < needed:
            too_few.append(Shortfall(agent, task, sizes[agent, task], needed))
            continue
        failed = [
            (run.features, run.recording)
            for run in history.labelled
            if run.failed and run.scope not in parts and run.scope[0] == agent and task in (run.scope[1], None)
        ]
        runs = history.scopes[agent, task].runs()
        parts[agent, task] = fit_scope(history.engine, (agent, task), runs, failed, false_alarms)
    too_few.sort(key=lambda short: (short.agent or "", short.task or ""))
    return {key: parts[key] for key in sorted(parts, key=lambda key: (key[0] or "", key[1] or ""))}, too_few


def _fit_model(
    history: History, parts: dict[ScopeKey, FittedScope], agent: str | None, false_alarms: float
) -> RiskModel | NoModel:
    from offrail.learned.outcomes.training import fit_risk

    for run in history.labelled:
        if run.scope[0] == agent and (part := parts.get(run.scope) or parts.get((agent, None))):
            _note_other_alarms(run, part)
    return fit_risk(agent, history.examples[agent], history.vocabulary, false_alarms)


def _note_other_alarms(run: LabelledRun, part: FittedScope) -> None:
    def judged(scope: Scope) -> tuple[float, bool]:
        habits = {habit.rule for habit in scope.habits}
        learned = scope.calibration.score(part.rises.get(id(run.features), [])) / scope.threshold
        by_rule = any(
            finding.severity > (Severity.WARNING if finding.rule in habits else Severity.INFO)
            for finding in run.totals.findings
        )
        return learned, by_rule or learned > 1

    checked = run.checked
    (alone, checked.alarm_without), (shared, checked.alarm) = judged(part.scope), judged(part.beside_model)
    checked.contracts = log1p(shared)
    signals = run.totals.signals | {SIGNAL: alone}
    checked.score_without = score(structs.replace(run.totals, findings=[], signals=signals))


def _too_few(false_alarms: float, too_few: Sequence[Shortfall], read: int, left_out: int) -> str:
    best = max(too_few, key=lambda shortfall: shortfall.runs, default=None)
    have = best.runs if best else 0
    message = f"a false-alarm budget of {false_alarms * 100:g}% needs {runs_needed(false_alarms)} healthy runs"
    message += f" of one agent, and there {'is' if have == 1 else 'are'} {have}"
    if best and have < read - left_out:
        message += f" at most ({scope_name(best.agent, best.task)})"
    if left_out:
        message += f"; {left_out} of the {read} read cannot be used"
    if have >= FEWEST_RUNS:
        return f"{message}. Record more, or accept --false-alarms {ceil(1000 / (have + 1)) / 1000:g}"
    return f"{message}. Record more"
