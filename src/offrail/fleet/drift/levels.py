"""Alert rules on absolute levels, which need no baseline."""

from collections.abc import Iterator, Sequence
from math import sqrt
from statistics import fmean, stdev

from offrail.fleet.drift.measurement import show
from offrail.fleet.drift.metrics import METRICS
from offrail.fleet.drift.weeks import HOUR_S, WEEK_S
from offrail.model.config.quality import AlertRules, HallucinationRule, QualityRule, RefusalRule
from offrail.model.drift import Alert
from offrail.model.findings import Severity
from offrail.model.summary import DriftSummary
from offrail.stats.intervals import wilson

_SURE_Z = 3.0  # the rules are tried every hour, so a level must be passed by more than the usual margin
_EXAMPLES = 3
# A level may always have been so, or have been higher still, so it is no reason to roll back.
_NEXT_STEP = "Read the example runs, and compare releases to see whether one brought this about."


def level_span_s(rules: AlertRules) -> float:
    """How far back `level_alerts` reads."""
    return max(rules.window_hours * HOUR_S, WEEK_S)


def level_alerts(now: float, runs: Sequence[DriftSummary], rules: AlertRules, min_runs: int) -> list[Alert]:
    """Over the rules' window, for a sudden rise, and over the week, for a level that is only just too high."""
    alerts = []
    for span_s in (rules.window_hours * HOUR_S, level_span_s(rules)):
        recent = [run for run in runs if run.at is not None and run.at >= now - span_s]
        alerts += breaches(recent, rules, min_runs, f"in the last {span_s / HOUR_S:g} hours")
    return _gravest(alerts)


def breaches(runs: Sequence[DriftSummary], rules: AlertRules, min_runs: int, over: str) -> list[Alert]:
    """``over`` says in words which runs these are."""
    return _gravest(
        [
            *_rate("quality.hallucination", "hallucination", rules.hallucination, runs, over, min_runs),
            *_rate("quality.hallucination", "ungrounded", rules.hallucination, runs, over, min_runs),
            *_rate("quality.refusals", "refusals", rules.refusals, runs, over, min_runs),
            *_marks(rules.quality, runs, over, min_runs),
        ]
    )


def _gravest(alerts: list[Alert]) -> list[Alert]:
    """One for each rule."""
    return list({alert.rule: alert for alert in sorted(alerts, key=lambda alert: alert.severity)}.values())


def _rate(
    name: str, flag: str, rule: HallucinationRule | RefusalRule, runs: Sequence[DriftSummary], over: str, min_runs: int
) -> Iterator[Alert]:
    known = [run for run in runs if flag in run.flags]
    hits = [run.id for run in known if run.flags[flag]]
    if not rule.enabled or len(known) < min_runs or not hits:
        return
    surely, _ = wilson(len(hits), len(known), _SURE_Z)
    for severity, level in ((Severity.WARNING, rule.warning), (Severity.CRITICAL, rule.critical)):
        if surely >= level:
            share = f"{show(len(hits) / len(known), 'share')} of {len(known)} runs"
            yield _alert(name, severity, f"{METRICS[flag].title}: {share} {over}, above {show(level, 'share')}", hits)


def _marks(rule: QualityRule, runs: Sequence[DriftSummary], over: str, min_runs: int) -> Iterator[Alert]:
    judged = sorted((run for run in runs if "judge" in run.numbers), key=lambda run: -run.numbers["judge"])
    if not rule.enabled or len(judged) < min_runs:
        return
    marks = [run.numbers["judge"] for run in judged]
    mean = fmean(marks)
    for severity, level in ((Severity.WARNING, rule.warning), (Severity.CRITICAL, rule.critical)):
        if mean + _SURE_Z * stdev(marks) / sqrt(len(marks)) < level:
            message = f"{METRICS['judge'].title}: {mean:.2f} on {len(marks)} runs {over}, below {level:g}"
            yield _alert("quality.judge", severity, message, [run.id for run in judged])


def _alert(rule: str, severity: Severity, message: str, runs: list[str]) -> Alert:
    return Alert(rule, severity, message, _NEXT_STEP, runs[-_EXAMPLES:])
