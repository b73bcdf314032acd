"""All that the server does over time, in one look at two windows."""

from collections.abc import Sequence

from msgspec.structs import replace

from offrail.fleet.drift.compare import compare
from offrail.fleet.drift.levels import breaches
from offrail.fleet.drift.slide import SLIDE_SHARE, find_slide
from offrail.fleet.drift.weeks import weeks_of
from offrail.model.config.quality import AlertRules, DriftSettings
from offrail.model.drift import DriftReport
from offrail.model.summary import DriftSummary


def survey(
    reference: Sequence[DriftSummary], current: Sequence[DriftSummary], settings: DriftSettings, rules: AlertRules
) -> DriftReport:
    runs = [*reference, *current]
    one_agent = len({run.agent for run in runs}) == 1
    slide = find_slide(weeks_of(runs), settings) if one_agent else None
    if slide is not None:
        settings = replace(settings, false_alarms=(1 - SLIDE_SHARE) * settings.false_alarms)
    report = compare(reference, current, settings, rules.meaning)
    if slide is not None and slide.sliding and report.severity != "high":
        report = replace(report, drifted=True, conclusive=True, severity=slide.severity)
    return replace(report, slide=slide, alerts=breaches(current, rules, settings.min_runs, "in the current window"))
