"""Watching one agent over time: which baseline, when to look, and what each look may spend of the budget."""

from collections.abc import Callable, Sequence
from itertools import dropwhile

from msgspec import structs

from offrail.fleet.drift.compare import compare
from offrail.fleet.drift.conclusion import conclude
from offrail.fleet.drift.slide import SLIDE_SHARE, find_slide
from offrail.fleet.drift.versions import list_releases, of_release
from offrail.fleet.drift.weeks import HOUR_S, WEEK_S, release_marks
from offrail.model.config.quality import DriftSettings, MeaningRule
from offrail.model.drift import NEXT_STEPS, Alert, Baselines, DriftReport, Period, Review, Slide, Snapshot
from offrail.model.findings import Severity
from offrail.model.summary import DriftSummary

ACTIVE = "drift.active"
ORIGINAL = "drift.original"
_BUDGET_SPAN_S = 6 * WEEK_S  # `false_alarms` is the chance of any false alarm in this long
_WINDOW_MARGIN = 2  # times `min_runs`, so that a window still has enough once it is split up
_LONGEST_WINDOW_WEEKS = 4
_FRESH_RELEASE_S = 24 * HOUR_S
_CHANGES_NAMED = 3

Read = Callable[[Period], Sequence[DriftSummary]]


def first_baseline(now: float, weeks: Sequence[Snapshot], settings: DriftSettings) -> Baselines | None:
    """An agent's first week, or as many as it took to gather enough runs. Imported ones do not count."""
    live = list(dropwhile(lambda week: week.runs == week.imported, weeks))
    runs = 0
    for week in live:
        runs += week.runs - week.imported
        # Where imported history set the calendar, the first live run may have come at the end of a week.
        whole = week is not live[0] or (week is weeks[0] and not week.imported)
        if whole and week.period.end <= now and runs >= _WINDOW_MARGIN * settings.min_runs:
            period = Period(live[0].period.start, week.period.end)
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
    return find_slide([week for week in closed if not week.imported], settings)


def review(
    now: float,
    baselines: Baselines,
    weeks: Sequence[Snapshot],
    read: Read,
    settings: DriftSettings,
    meaning: MeaningRule,
) -> Review:
    """Compare the latest live runs with both baselines, and test the weeks since the active one for a slide."""
    window, current = _latest(now, baselines, weeks, read, settings)
    promoted = baselines.active != baselines.original
    looks = max(_BUDGET_SPAN_S / (settings.every_hours * HOUR_S), 1) * (1 + promoted)
    thrifty = structs.replace(settings, false_alarms=(1 - SLIDE_SHARE) * settings.false_alarms / looks)
    references = baseline_runs(baselines, read, settings)
    slide = weekly_slide(now, baselines, weeks, settings)
    active = conclude(compare(references["active"], current, thrifty, meaning), slide)
    original = compare(references["original"], current, thrifty, meaning) if promoted else None
    alerts = [_drift_alert(active)]
    if original is not None and baselines.release is None:  # whoever accepts a release has weighed its losses
        alerts.append(_decay_alert(original, active))
    return Review(now, window, baselines, active, original, slide, [alert for alert in alerts if alert])


def baseline_runs(baselines: Baselines, read: Read, settings: DriftSettings) -> dict[str, list[DriftSummary]]:
    """Imported runs stand in only where the live ones are too few, so that an import moves no baseline."""

    def preferred(runs: list[DriftSummary]) -> list[DriftSummary]:
        live = _live(runs)
        return live if len(live) >= _WINDOW_MARGIN * settings.min_runs else runs

    active = preferred(of_release(baselines.release, read(baselines.active)))
    same = baselines.active == baselines.original
    return {"active": active, "original": active if same else preferred(list(read(baselines.original)))}


def _live(runs: Sequence[DriftSummary]) -> list[DriftSummary]:
    return [run for run in runs if not run.imported]


def _latest(
    now: float, baselines: Baselines, weeks: Sequence[Snapshot], read: Read, settings: DriftSettings
) -> tuple[Period, list[DriftSummary]]:
    """The last week, or more if it has few runs, or less if a release began in it."""
    enough = _WINDOW_MARGIN * settings.min_runs
    for length in range(1, _LONGEST_WINDOW_WEEKS + 1):
        window = Period(max(now - length * WEEK_S, baselines.active.end), now)
        current = _live(read(window))
        if len(current) >= enough or window.start == baselines.active.end:
            break
    for release in list_releases(weeks)[-1:]:
        since = [run for run in current if (run.at or 0.0) >= release.start]
        if release.start > window.start and len(since) >= enough:
            return Period(release.start, now), since
    return window, current


def _drift_alert(report: DriftReport) -> Alert | None:
    drifted = [result for result in report.results if result.status == "drifted"]
    if report.overall == "better":
        # Nonsense is cheap too, so a mere saving does not excuse answers or structures that are quite different.
        earned = any(result.direction == "better" and result.family == "quality" for result in report.results)
        if earned or not any(
            r.severity == "high" and (r.family == "contracts" or r.metric == "meaning") for r in drifted
        ):
            return None
        report = conclude(structs.replace(report, results=drifted))
        report = structs.replace(report, next_step="It also got cheaper or faster. Read the examples.")
    if report.next_step is None:
        return None
    harmed = any((r.direction, r.severity, r.family) == ("worse", "high", "quality") for r in drifted)
    critical = harmed or (report.overall, report.severity) == ("worse", "high")
    return _alert(
        ACTIVE, report.headline, report, Severity.CRITICAL if critical else Severity.WARNING, report.next_step
    )


def _decay_alert(original: DriftReport, active: DriftReport) -> Alert | None:
    """A person who promotes a period accepts its manner, but small losses of quality must not add up unseen."""
    named = {result.metric for result in active.results if result.status == "drifted"}
    worse = [r for r in original.results if (r.direction, r.family) == ("worse", "quality") and r.metric not in named]
    if not worse:
        return None
    report = conclude(structs.replace(original, results=worse))
    message = f"Quality is below the original baseline. {report.headline}"
    return _alert(ORIGINAL, message, report, Severity.WARNING, NEXT_STEPS["low"])


def _alert(rule: str, message: str, report: DriftReport, severity: Severity, next_step: str) -> Alert:
    drifted = [result for result in report.results if result.status == "drifted"]
    if releases := list(dict.fromkeys(change for result in drifted for change in result.releases)):
        message += f" Meanwhile {'; '.join(releases[:_CHANGES_NAMED])}."
    examples = [example.id for result in drifted[:1] for example in result.examples if example.window == "current"]
    return Alert(rule, severity, message, next_step, examples)
