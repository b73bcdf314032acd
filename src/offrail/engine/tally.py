"""Counts over many verdicts, in bounded memory."""

from collections import Counter, defaultdict
from collections.abc import Iterable

from offrail.fleet.problems.occurrences import Loss, Occurrence
from offrail.model.findings import Severity, Verdict

_REASONS_KEPT = 100


class VerdictCounts:
    def __init__(self) -> None:
        self.runs = self.alarms = self.critical = self.steps = self.calls = 0
        self.partial = 0  # runs of which some calls, or all results, are missing
        self.rules: Counter[str] = Counter()  # runs by the rule that raised an alarm
        self.losses: defaultdict[str, Loss] = defaultdict(Loss)  # by rule
        self.reasons: Counter[str] = Counter()  # runs by why something was not checked

    def costliest_rules(self) -> list[str]:
        lost = self.losses
        return sorted(self.rules, key=lambda rule: (-lost[rule].usd, -lost[rule].tokens, -lost[rule].steps, rule))

    def add(self, verdict: Verdict, occurrences: Iterable[Occurrence] = ()) -> None:
        """``occurrences`` are those of its alarms."""
        for found in occurrences:
            self.losses[found.cause.source] += found.loss
        alarms = [finding for finding in verdict.findings if finding.severity is not Severity.INFO]
        self.runs += 1
        self.alarms += verdict.alarm
        self.critical += any(finding.severity is Severity.CRITICAL for finding in alarms)
        self.steps += verdict.steps
        self.calls += verdict.tool_calls
        self.rules.update({finding.rule for finding in alarms})
        reasons = dict.fromkeys(skipped.reason for skipped in verdict.not_checked)
        self.reasons.update(r for r in reasons if r in self.reasons or len(self.reasons) < _REASONS_KEPT)
