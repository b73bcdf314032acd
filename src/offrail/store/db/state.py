"""What the server remembers of a run and of an agent between one batch and the next."""

from msgspec import Struct, field

from offrail.fleet.breaker import Breaker
from offrail.fleet.incidents import Incidents
from offrail.fleet.overdue import Durations, Overdue
from offrail.fleet.problems.occurrences import Loss
from offrail.fleet.schedule import Schedule
from offrail.fleet.step_durations import StepDurations


class RunProgress(Struct, omit_defaults=True):
    """One run's place in the log, and its timers."""

    quiet_since: float  # when it was last heard of, with the server's own downtime taken out
    excused_to: float  # outages that ended by then are accounted for
    records: int = 0
    bytes: int = 0  # of those records
    events: int = 0  # of a trace: how many its instance has been told of
    unsettled: bool = False  # a long trace has spans that are not in its events yet
    self_contained: bool = False  # a trace that lacks only a root from another service
    hooked: bool = False  # a trace of a session that hooks report too: it is stored, and never read
    without_content: str | None = None  # the instrumentation of a trace that has none
    clock: Overdue | None = None
    limit_s: float = 0.0  # the overdue limit when the clock started
    outgrown: bool = False  # a trace beyond the limit: its later records are stored, and never read
    closed: bool = False  # by a timer, as its source never said that it was over
    concluded: bool = False  # its outcome has been counted, which happens once even if it opens again
    repair: str | None = None  # the outcome of its last repair
    escalated: bool = False
    position: int = 0  # of its first record, which orders runs that have no times
    began: float | None = None  # by its own events
    ended: float | None = None
    asked: bool = False  # for the evidence of its session's earlier runs
    halts: bool | None = None  # whether its sender carries out a halt; None if it has not said
    counted: dict[str, int] = {}  # the most findings it has had, by counter and rule; a late span may withdraw some
    losses: dict[str, Loss] = {}  # what each of its alarms cost, by problem
    failures: bool = False  # it has had a failed call that is a problem
    imported: tuple[int, int, int] | None = None  # the opening, digest and total of a whole `Imported` run


class AgentState(Struct, omit_defaults=True):
    """What all instances of one agent share."""

    incidents: Incidents
    excused_to: float
    breaker: Breaker = field(default_factory=Breaker)
    pace: StepDurations = field(default_factory=StepDurations)
    durations: dict[str, Durations] = {}  # by task type
    retrying: list[tuple[str, str]] = []  # instances and task types whose last run was stopped, to be tried again
    schedule: Schedule | None = None
