"""Counts over many verdicts, in bounded memory."""

from collections import Counter

from offrail.model.findings import Severity, Verdict

_REASONS_KEPT = 100


class VerdictCounts:
    def __init__(self) -> None:
        self.runs = self.alarms = self.critical = self.steps = self.calls = 0
        self.rules: Counter[str] = Counter()  # runs by the rule that raised an alarm
        self.reasons: Counter[str] = Counter()  # runs by why something was not checked

    def add(self, verdict: Verdict) -> None:
        alarms = [finding for finding in verdict.findings if finding.severity is not Severity.INFO]
        self.runs += 1
        self.alarms += verdict.alarm
        self.critical += any(finding.severity is Severity.CRITICAL for finding in alarms)
        self.steps += verdict.steps
        self.calls += verdict.tool_calls
        self.rules.update({finding.rule for finding in alarms})
        reasons = dict.fromkeys(skipped.reason for skipped in verdict.not_checked)
        self.reasons.update(r for r in reasons if r in self.reasons or len(self.reasons) < _REASONS_KEPT)
