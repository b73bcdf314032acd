"""The results of looking for drift. ``task`` is None for a result over all task types. Text may quote traces."""

from typing import Literal

from msgspec import Struct
from msgspec.structs import force_setattr

from offrail.model.findings import Severity

Family = Literal["quality", "contracts", "behaviour", "meaning"]
Level = Literal["low", "high"]
Unit = Literal["share", "usd", "number", "seconds"]
# `traffic`: it changed, but so did the requests, and too few are alike to lay the change at the agent's door.
Status = Literal["drifted", "improved", "traffic", "steady"]
# `changed`: it moved, in a way that is neither good nor bad.
Direction = Literal["better", "worse", "mixed", "changed", "unclear"]
Overall = Literal["same", "better", "worse", "mixed", "changed"]

# For a worsening. No other change advises a rollback.
NEXT_STEPS: dict[Level, str] = {
    "low": "Watch hourly and review within 48 hours.",
    "high": "Shadow, gate or roll back.",
}


class Histogram(Struct, frozen=True):
    """The share of each window's runs under each label. A run may fall under several labels, as with tools."""

    labels: list[str]
    before: list[float]
    after: list[float]


class Effect(Struct, frozen=True):
    """How large a change is. These describe it; the test decides whether it is real."""

    size: float  # 0 to 1, about the share of runs that changed: a rate's difference, or the Kolmogorov distance
    kl: float  # bits, of after from before
    jensen_shannon: float  # bits, 0 to 1
    psi: float
    wasserstein: float  # in the metric's own unit


class Example(Struct, frozen=True):
    id: str
    window: Literal["reference", "current"]
    request: str
    answer: str


class DriftResult(Struct, frozen=True):
    """One metric in one task type. ``before`` and ``after`` are means or quantiles, adjusted to the same traffic."""

    task: str | None
    metric: str
    family: Family
    title: str
    status: Status
    evidence: str
    unit: Unit
    before: float | None  # None for meaning, which is no single number
    after: float | None
    reference_runs: int
    current_runs: int
    p_value: float
    alpha: float  # this test's part of the false-alarm budget
    effect: Effect
    histogram: Histogram
    examples: list[Example] = []
    severity: Level | None = None  # this and the rest are set only where it drifted
    next_step: str | None = None
    releases: list[str] = []  # what changed in this task type's release
    direction: Direction = "unclear"
    interval: tuple[float, float] | None = None  # 95%, of after less before


class Measure(Struct, frozen=True):
    """A figure that an agent's owner answers for. ``tasks`` are where it moved, if it did not over all of them."""

    metric: str
    title: str
    unit: Unit
    before: float
    after: float
    interval: tuple[float, float]  # 95%, of after less before
    direction: Direction
    tasks: list[str] = []


class ChangedProblem(Struct, frozen=True):
    """A problem whose share of the runs moved by more than chance."""

    id: str
    title: str
    change: Literal["new", "worse", "better", "gone"]
    before: float
    after: float


class TrafficShift(Struct, frozen=True):
    """A change in what the agent is asked: the ``mix`` of task types, or the ``requests`` within one."""

    kind: Literal["mix", "requests"]
    task: str | None
    evidence: str
    p_value: float
    effect: Effect
    histogram: Histogram
    examples: list[Example] = []


class ReleaseChange(Struct, frozen=True):
    """A model, fingerprint, system prompt or tool schema that is new. Prompts and schemas are given by digest."""

    part: str
    before: str | None
    after: str | None
    evidence: str
    tasks: list[str | None]
    at: float | None = None  # when it was first seen


class Uncompared(Struct, frozen=True):
    """Something that could not be compared, and so has not passed."""

    task: str | None
    metric: str | None  # None for all of them
    reason: str


class Slide(Struct, frozen=True):
    """The trend of an agent's success from week to week."""

    metric: str
    sliding: bool
    evidence: str
    rates: list[float]
    p_value: float
    alpha: float
    severity: Level | None = None


class Alert(Struct, frozen=True):
    """In the server, a reason for an incident, which lasts as long as later looks repeat its ``rule``."""

    rule: str
    severity: Severity
    message: str
    next_step: str
    examples: list[str] = []  # run ids


class DriftReport(Struct, frozen=True):
    """Two windows compared. ``results`` has the worst first, and the steady ones last."""

    drifted: bool  # the agent changed, in either direction
    conclusive: bool  # false if nothing at all could be compared
    severity: Level | None
    reference_runs: int
    current_runs: int
    results: list[DriftResult]
    traffic: list[TrafficShift]
    releases: list[ReleaseChange]
    not_checked: list[Uncompared]
    # These two are set by `offrail drift`. In the server they belong to the `Review`.
    slide: Slide | None = None  # where the runs are dated and span three weeks; one that is sliding is drift
    alerts: list[Alert] = []  # levels that the current runs pass, changed or not; they are no drift
    version: Literal[1] = 1
    overall: Overall = "same"
    headline: str = ""
    next_step: str | None = None
    measures: list[Measure] = []
    # These two need the runs themselves, which a scheduled review does not read.
    problems: list[ChangedProblem] = []
    prompt_diff: list[str] = []  # lines and sentences, each after "+", "-" or a space

    def __post_init__(self) -> None:
        if self.drifted and self.overall == "same":  # stored by 0.1.0, which knew no directions
            force_setattr(self, "overall", "changed")


class Tally(Struct, frozen=True, array_like=True):
    """The sum of a metric over the runs that have it. For a rate, the sum counts the runs where it holds."""

    total: float = 0.0
    runs: int = 0

    @property
    def mean(self) -> float | None:
        return self.total / self.runs if self.runs else None


class Period(Struct, frozen=True):
    """From ``start`` up to but not including ``end``, in seconds since the epoch."""

    start: float
    end: float


class PeriodFigures(Struct, frozen=True):
    """All of an agent's finished runs in an hour, a day or a week. None was not recorded."""

    start: float
    runs: int
    failure_rate: float
    alarm_rate: float
    crash_rate: float
    cost_usd: float | None  # this and the tokens are means per run
    tokens: float | None
    latency_s: float | None  # the median
    latency_p95_s: float | None


class ReleaseMark(Struct, frozen=True):
    """A moment when part of an agent's release took a value that it had not had for some time."""

    at: float
    part: str
    value: str


class Snapshot(Struct, frozen=True):
    """An agent's figures over one week or one baseline."""

    period: Period
    runs: int
    metrics: dict[str, Tally]
    tasks: dict[str, dict[str, Tally]]  # the same by task type; "" holds runs with none
    releases: dict[str, dict[str, float]]  # for each part of the release, when each value was first seen
    version: Literal[1] = 1
    arrivals: list[ReleaseMark] = []  # values that began, or came back, within the period
    imported: int = 0  # of the runs
    latency_p95_s: float | None = None
    figures: PeriodFigures | None = None  # of all runs, where the rest is of a sample


class Release(Struct, frozen=True):
    """A version of an agent, in service from ``start``. One that its runs do not name is told by ``changes``."""

    name: str
    named: bool
    start: float
    end: float | None  # when the next began
    changes: list[ReleaseMark]


class Baselines(Struct, frozen=True):
    """The original is an agent's first week. The active one is the same until a person promotes another."""

    original: Period
    active: Period
    release: Release | None = None  # that was accepted as the active one


class Review(Struct, frozen=True):
    """One scheduled look at an agent. ``original`` is None while it is also the active baseline."""

    at: float
    window: Period
    baselines: Baselines
    active: DriftReport
    original: DriftReport | None
    slide: Slide | None  # None until there are three whole weeks
    alerts: list[Alert]
    version: Literal[1] = 1
