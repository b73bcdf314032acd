"""An agent's figures over time, as charts."""

from collections.abc import Sequence
from typing import NamedTuple

from offrail.fleet.drift.metrics import METRICS
from offrail.fleet.drift.weeks import HOUR_S
from offrail.model.drift import DriftReport, PeriodFigures, Release, Snapshot, Unit
from offrail.server.dashboard.views import charts
from offrail.server.dashboard.views.formatting import counted
from offrail.store.quality.drift import Watch

# Each field of `PeriodFigures`, with the drift metrics that watch it.
_FIGURES: tuple[tuple[str, str, Unit, tuple[str, ...]], ...] = (
    ("runs", "Volume", "number", ()),
    ("failure_rate", "Failure rate", "share", ("success", "outcome")),
    ("alarm_rate", "Alarm rate", "share", ("findings",)),
    ("crash_rate", "Crash rate", "share", ("crashes",)),
    ("cost_usd", "Cost per run", "usd", ("cost",)),
    ("tokens", "Tokens per run", "number", ("input_tokens", "output_tokens")),
    ("latency_s", "Median latency", "seconds", ("latency",)),
    ("latency_p95_s", "Latency (p95)", "seconds", ("latency_p95",)),
)


class TrendChart(NamedTuple):
    """``direction`` is that of the report on the same page. With no ``plot`` the runs do not record it."""

    key: str
    title: str
    unit: Unit
    latest: float | None
    baselines: dict[str, float]
    direction: str | None
    plot: charts.Plot | None


def main_charts(
    periods: Sequence[PeriodFigures], step_s: float, releases: Sequence[Release], report: DriftReport | None
) -> list[TrendChart]:
    """All on one axis of time. A period's dot is at its start."""
    if not periods:
        return []
    marks = [(at, name) for at, name in _marks(releases) if at < periods[-1].start + step_s]
    span = periods[0].start, max([periods[-1].start, *(at for at, _ in marks)])
    counts = {round((each.start - span[0]) / step_s): each.runs for each in periods}
    made = []
    for name, title, unit, metrics in _FIGURES:
        if name == "runs":  # a period with no runs has a volume, though it has no rates
            readings = [
                charts.ChartValue(span[0] + n * step_s, counts.get(n, 0), "runs") for n in range(max(counts) + 1)
            ]
        else:
            known = [each for each in periods if getattr(each, name) is not None]
            readings = [charts.ChartValue(e.start, getattr(e, name), f"in {counted(e.runs, 'run')}") for e in known]
        plot = charts.trend(title, unit, readings, {}, marks, span, step_s <= HOUR_S) if readings else None
        latest = readings[-1].value if readings else None
        made.append(TrendChart(name, title, unit, latest, {}, _direction(report, metrics), plot))
    return made


def other_charts(
    watch: Watch, weeks: Sequence[Snapshot], releases: Sequence[Release], report: DriftReport | None
) -> list[TrendChart]:
    """Drift's metrics as weekly means. Those that moved come first."""
    made = []
    for metric in METRICS.values():
        readings = [
            charts.ChartValue(week.period.start, tally.mean, f"in the week's {counted(tally.runs, 'run')}")
            for week in weeks
            if (tally := week.metrics.get(metric.id)) and tally.mean is not None
        ]
        baselines = {
            kind: tally.mean
            for kind, figures in (("original", watch.original), ("active", watch.active))
            if figures and (tally := figures.metrics.get(metric.id)) and tally.mean is not None
        }
        if readings and metric.quantile is None:
            plot = charts.trend(metric.title, metric.unit, readings, baselines, _marks(releases))
            direction = _direction(report, (metric.id,))
            made.append(
                TrendChart(metric.id, metric.title, metric.unit, readings[-1].value, baselines, direction, plot)
            )
    return sorted(made, key=lambda chart: chart.direction is None)


def _marks(releases: Sequence[Release]) -> list[tuple[float, str]]:
    """What an agent began with is marked only if it has a name."""
    return [(release.start, release.name) for release in releases if release.named or release.changes]


def _direction(report: DriftReport | None, metrics: Sequence[str]) -> str | None:
    ways = {result.direction for result in (report.results if report else ()) if result.metric in metrics}
    return (
        "mixed" if {"worse", "better"} <= ways else next((w for w in ("worse", "better", "changed") if w in ways), None)
    )
