"""All that the server does over time, in one look at two windows."""

from collections.abc import Sequence

from msgspec.structs import replace

from offrail.fleet.drift.compare import compare
from offrail.fleet.drift.conclusion import conclude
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
    # Held against a later window, an earlier one must not be blamed for the slide between them.
    ends = [max((run.at or 0.0 for run in window), default=0.0) for window in (reference, current)]
    slide = find_slide(weeks_of(runs), settings) if one_agent and ends[0] <= ends[1] else None
    if slide is not None:
        settings = replace(settings, false_alarms=(1 - SLIDE_SHARE) * settings.false_alarms)
    report = conclude(compare(reference, current, settings, rules.meaning), slide)
    alerts = breaches(current, rules, settings.min_runs, "in the current window")
    return replace(report, slide=slide, alerts=alerts)
