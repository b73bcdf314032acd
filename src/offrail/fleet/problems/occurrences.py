"""What one problem did to one run. The server stores these: add fields with defaults, and rename none."""

from collections.abc import Iterable, Mapping
from math import log

from msgspec import Struct

from offrail.fleet.problems.grouping import NO_REASON, Cause, alarm_cause
from offrail.footprint.steps import Step
from offrail.model.findings import Finding, Severity

LINE_CHARS = 240

_RECOVERED, _UNRECOVERED = 1.0, 2.0
_ALARM_WEIGHTS = {Severity.WARNING: 3.0, Severity.CRITICAL: 6.0}
_LARGEST = 2**53  # a trace may claim any count
_LAST_TIME = 253_370_764_800  # in the year 9999, beyond which no date can be printed


def real_time(at: float | None) -> float | None:
    return at if at is not None and 0 < at < _LAST_TIME else None


class Loss(Struct, frozen=True, omit_defaults=True):
    """Model replies that achieved nothing, and what they used."""

    steps: float = 0.0
    tokens: float = 0.0
    usd: float = 0.0

    @staticmethod
    def of(step: Step, share: float = 1.0) -> "Loss":
        tokens = step.usage.input_tokens + step.usage.output_tokens if step.usage else 0
        return Loss(share, share * min(max(tokens, 0), _LARGEST), share * min(max(0.0, step.usd or 0.0), _LARGEST))

    def __add__(self, other: "Loss") -> "Loss":
        return Loss(self.steps + other.steps, self.tokens + other.tokens, self.usd + other.usd)


class Occurrence(Struct, omit_defaults=True):
    cause: Cause
    tool: str | None
    step: int  # the first
    line: str  # what the tool or the rule said there
    count: int = 1
    first_at: float | None = None
    last_at: float | None = None
    loss: Loss = Loss()
    severity: Severity | None = None  # only an alarm has one
    recovered: bool = False  # the tool worked later in the run
    call: str = ""  # the command or the arguments of the first

    @property
    def harm(self) -> float:
        """A failed call that the agent got over counts 1, and so does a dollar. Repeats within a run count less."""
        weight = _ALARM_WEIGHTS[self.severity] if self.severity else _RECOVERED if self.recovered else _UNRECOVERED
        if self.cause.pattern.endswith(NO_REASON):
            weight /= 4  # such failures need not share a cause, and give nothing to act on
        return weight * (1 + log(max(self.count, self.loss.steps))) + self.loss.usd


def alarm_occurrences(findings: Iterable[Finding], losses: Mapping[str, Loss]) -> list[Occurrence]:
    """``losses`` are by the id of the cause."""
    found: dict[str, Occurrence] = {}
    for finding in findings:
        if finding.severity is Severity.INFO:
            continue
        cause = alarm_cause(finding)
        if (known := found.get(cause.id)) is None:
            found[cause.id] = Occurrence(
                cause,
                finding.tool,
                finding.step,
                finding.message[:LINE_CHARS],
                first_at=real_time(finding.at),
                last_at=real_time(finding.at),
                loss=losses.get(cause.id, Loss()),
                severity=finding.severity,
            )
        else:
            known.count += 1
            known.last_at = real_time(finding.at) or known.last_at
            known.severity = max(known.severity or finding.severity, finding.severity)
    return list(found.values())
