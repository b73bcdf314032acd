"""One number that ranks runs: below `ALARM_LINE` with no alarm, at or above it with one.

Most real failures are wrong decisions that break no rule. What is left to rank them by is effort, since an agent that
has to write and read a lot is struggling, and stakes, since a run that changes nothing has less to get wrong.
"""

from math import log1p

from offrail.footprint.plan import Plan
from offrail.footprint.rule import Rule
from offrail.footprint.run import RunView, Totals
from offrail.footprint.steps import Call
from offrail.footprint.traits import SideEffect, traits
from offrail.learned.outcomes.rule import ODDS
from offrail.model.findings import Severity

ALARM_LINE = 1.0

_INFO_WEIGHT = 0.1
_WEIGHTS = {Severity.INFO: _INFO_WEIGHT, Severity.WARNING: 1.0, Severity.CRITICAL: 3.0}
_WRITE_WEIGHT = 0.8
_READING_WEIGHT = 0.7  # against writing
_HALFWAY_SUSPICION = 5.0  # puts a run with no alarm halfway to the line
_CHARS_PER_TOKEN = 4
_SLIGHT_TOKENS = 200  # effort grows with the logarithm of the tokens beyond about this many
_LOOKUP_STEPS = 2  # one call and an answer: a long answer is then no sign of a struggle
_FULL_EFFORT_STEPS = 5


class WriteSignal(Rule):
    """Adds to the score of a run that calls a tool whose purpose is to change something."""

    @classmethod
    def concerns(cls, plan: Plan, tool: str) -> bool:
        known = traits(plan, tool)
        return known.effect is SideEffect.WRITE and known.role == "other"

    def on_call(self, run: RunView, call: Call) -> None:
        run.signal("write", _WRITE_WEIGHT)


def _effort(totals: Totals) -> float:
    if totals.steps <= _LOOKUP_STEPS:
        return 0.0
    written = max(totals.output_tokens, totals.written_chars / _CHARS_PER_TOKEN)
    read = totals.read_chars / _CHARS_PER_TOKEN
    share = min((totals.steps - _LOOKUP_STEPS) / (_FULL_EFFORT_STEPS - _LOOKUP_STEPS), 1.0)
    return share * (log1p(written / _SLIGHT_TOKENS) + _READING_WEIGHT * log1p(read / _SLIGHT_TOKENS))


def score(totals: Totals) -> float:
    worst: dict[str, float] = {}
    for finding in totals.findings:
        worst[finding.rule] = max(worst.get(finding.rule, 0.0), _WEIGHTS[finding.severity])
    # A risk model has weighed effort and stakes itself. With one, a run with no finding scores its chance of failing.
    odds = totals.signals.get(ODDS)
    unexplained = _HALFWAY_SUSPICION * odds if odds else sum(totals.signals.values()) + _effort(totals)
    suspicion = sum(worst.values()) + unexplained
    if worst and max(worst.values()) > _INFO_WEIGHT:
        return round(max(suspicion, ALARM_LINE), 6)
    return min(round(ALARM_LINE * suspicion / (_HALFWAY_SUSPICION + suspicion), 6), ALARM_LINE - 1e-6)
