"""What rules report and what the policy makes of it."""

from enum import StrEnum
from typing import Any, Literal

from msgspec import Struct

from offrail.model.events import Data, Outcome


class _Ranked(StrEnum):
    """Members compare by their order of definition, not by their spelling."""

    @property
    def rank(self) -> int:
        return _RANKS[self]

    def __lt__(self, other: str) -> bool:
        return self.rank < type(self)(other).rank

    def __le__(self, other: str) -> bool:
        return self.rank <= type(self)(other).rank

    def __gt__(self, other: str) -> bool:
        return self.rank > type(self)(other).rank

    def __ge__(self, other: str) -> bool:
        return self.rank >= type(self)(other).rank


class Severity(_Ranked):
    """How bad a finding is. From ``warning`` up it is an alarm."""

    INFO = "info"
    WARNING = "warning"
    CRITICAL = "critical"


class Action(_Ranked):
    """What the host should do, weakest first."""

    CONTINUE = "continue"
    WARN = "warn"
    REPAIR = "repair"
    HOLD = "hold"
    HALT = "halt"


_RANKS: dict[str, int] = {member: rank for kind in (Severity, Action) for rank, member in enumerate(kind)}

Basis = Literal["exact", "statistical", "judged"]


class Check(Struct, frozen=True):
    """One kind of finding. `offrail rules` and the rule reference are generated from these."""

    id: str  # family.name, stable across releases
    summary: str
    severity: Severity = Severity.WARNING
    basis: Basis = "exact"
    needs: tuple[Data, ...] = ()
    advice: str = ""  # what the person on call should do
    thresholds: dict[str, float] = {}  # defaults; each name carries its unit
    failed_advice: str = ""  # in place of ``advice``, where a finding's evidence says that its call "failed"

    def advice_for(self, finding: "Finding | None") -> str:
        return self.failed_advice if self.failed_advice and finding and finding.evidence.get("failed") else self.advice


class Finding(Struct, frozen=True):
    """One thing that went wrong. The same events always give the same ``id``."""

    id: str
    rule: str
    step: int
    severity: Severity
    basis: Basis
    message: str
    tool: str | None = None
    lane: str = ""
    at: float | None = None
    evidence: dict[str, Any] = {}  # plain JSON; "spans" holds [start, end] offsets into the step's text


class NotChecked(Struct, frozen=True):
    """A check that could not run, or could run on only part of the run."""

    rule: str
    reason: str


class Verdict(Struct, frozen=True):
    """A run's findings so far. ``score`` ranks runs, and is 1 or more exactly when ``alarm`` is true."""

    id: str
    alarm: bool
    score: float
    first_alarm_step: int | None
    steps: int
    tool_calls: int
    input_tokens: int
    output_tokens: int
    findings: tuple[Finding, ...]
    not_checked: tuple[NotChecked, ...]
    agent: str | None = None
    task: str | None = None
    outcome: Outcome | None = None
    tool_errors: int = 0
    cost_usd: float | None = None
    duration_s: float | None = None


class Decision(Struct, frozen=True):
    """The strongest action that some findings call for, and the finding that called for it."""

    action: Action = Action.CONTINUE
    cause: Finding | None = None
