"""Watching one agent over time: which baseline, when to look, and what each look may spend of the budget."""

from collections.abc import Callable, Sequence

from msgspec import structs

from offrail.fleet.drift.compare import compare
from offrail.fleet.drift.slide import SLIDE_SHARE, find_slide
from offrail.fleet.drift.weeks import HOUR_S, WEEK_S, release_marks
from offrail.model.config.quality import DriftSettings, MeaningRule
from offrail.model.drift import NEXT_STEPS, Alert, Baselines, DriftResult, Level, Period, Review, Slide, Snapshot
from offrail.model.findings import Severity
from offrail.model.summary import DriftSummary

ACTIVE = "drift.active"
ORIGINAL = "drift.original"
_BUDGET_SPAN_S = 6 * WEEK_S  # `false_alarms` is the chance of any false alarm in this long
_WINDOW_MARGIN = 2  # times `min_runs`, so that a window still has enough once it is split up
_LONGEST_WINDOW_WEEKS = 4
_FRESH_RELEASE_S = 24 * HOUR_S
_RESULTS_NAMED = 3

Read = Callable[[Period], Sequence[DriftSummary]]


def first_baseline(now: float, weeks: Sequence[Snapshot], settings: DriftSettings) -> Baselines | None:
    """An agent's first week, or as many as it took to gather enough runs."""
    runs = 0
    for week in weeks:
        runs += week.runs
        if week.period.end <= now and runs >= _WINDOW_MARGIN * settings.min_runs:
            period = Period(weeks[0].period.start, week.period.end)
            return Baselines(period, period)
    return None


def review_due(now: float, last: Review | None, weeks: Sequence[Snapshot], settings: DriftSettings) -> bool:
    """On the schedule and as a week closes; and hourly while there is drift or a fresh release to watch."""
    if last is None or any(last.at < week.period.end <= now for week in weeks):
        return True
    watchful = last.alerts or any(now - mark.at < _FRESH_RELEASE_S for mark in release_marks(weeks))
    return now - last.at >= (min(settings.every_hours, 1) if watchful else settings.every_hours) * HOUR_S


def weekly_slide(now: float, baselines: Baselines, weeks: Sequence[Snapshot], settings: DriftSettings) -> Slide | None:
    closed = [week for week in weeks if baselines.active.start <= week.period.start and week.period.end <= now]
    return find_slide(closed, settings)


def review(
    now: float,
    baselines: Baselines,
    weeks: Sequence[Snapshot],
    read: Read,
    settings: DriftSettings,
    meaning: MeaningRule,
) -> Review:
    """Compare the last week with both baselines, and test the weeks since the active one for a slide."""
    for length in range(1, _LONGEST_WINDOW_WEEKS + 1):
        window = Period(max(now - length * WEEK_S, baselines.active.end), now)
        current = read(window)
        if len(current) >= _WINDOW_MARGIN * settings.min_runs or window.start == baselines.active.end:
            break
    promoted = baselines.active != baselines.original
    looks = max(_BUDGET_SPAN_S / (settings.every_hours * HOUR_S), 1) * (1 + promoted)
    thrifty = structs.replace(settings, false_alarms=(1 - SLIDE_SHARE) * settings.false_alarms / looks)
    active = compare(read(baselines.active), current, thrifty, meaning)
    original = compare(read(baselines.original), current, thrifty, meaning) if promoted else None
    slide = weekly_slide(now, baselines, weeks, settings)

    drifted = [result for result in active.results if result.status == "drifted"]
    alerts = [_alert(ACTIVE, "Drift from the active baseline", drifted, slide)]
    if original is not None:
        # A person who promotes a baseline accepts its manner, but small losses of quality must not add up unseen.
        named = {result.metric for result in drifted}
        worse = [
            r for r in original.results if (r.status, r.family) == ("drifted", "quality") and r.metric not in named
        ]
        alerts.append(_alert(ORIGINAL, "Quality is below the original baseline", worse, None))
    return Review(now, window, baselines, active, original, slide, [alert for alert in alerts if alert])


def _alert(rule: str, headline: str, results: list[DriftResult], slide: Slide | None) -> Alert | None:
    levels = [result.severity for result in results]
    lines = [f"{r.title}{f' in {r.task}' if r.task else ''}: {r.evidence}" for r in results[:_RESULTS_NAMED]]
    if slide is not None and slide.sliding:
        levels.append(slide.severity)
        lines.insert(0, slide.evidence)
    if not levels:
        return None
    if len(results) > _RESULTS_NAMED:
        lines.append(f"{len(results) - _RESULTS_NAMED} more results drifted")
    if releases := list(dict.fromkeys(change for result in results for change in result.releases)):
        lines.append(f"Meanwhile {'; '.join(releases[:_RESULTS_NAMED])}")
    level: Level = "high" if "high" in levels else "low"
    examples = [example.id for result in results[:1] for example in result.examples if example.window == "current"]
    severity = Severity.CRITICAL if level == "high" else Severity.WARNING
    return Alert(rule, severity, f"{'. '.join([headline, *lines])}.", NEXT_STEPS[level], examples)
