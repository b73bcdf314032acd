"""The Drift and quality page, and the page of one evaluation."""

from collections import Counter
from collections.abc import Sequence
from contextlib import suppress
from itertools import groupby
from typing import Any, NamedTuple

from litestar import get
from litestar.params import FromPath
from sqlalchemy import Connection

from offrail.fleet.drift.metrics import METRICS, Metric
from offrail.fleet.drift.weeks import release_marks
from offrail.model.drift import ReleaseMark, Snapshot
from offrail.server.dashboard.pages.frame import CALM_S, Html, agent_names, page, query, some_of, whole_number
from offrail.server.dashboard.views import charts
from offrail.server.dashboard.views.formatting import counted
from offrail.server.http.bodies import AnyRequest
from offrail.server.http.routing import TheService
from offrail.server.service.metrics import BOUNDARIES, boundaries
from offrail.server.service.service import Service
from offrail.stats.intervals import wilson
from offrail.store.db.database import NotFound
from offrail.store.db.pages import MOST_PAGE_ITEMS
from offrail.store.quality import drift, evaluations
from offrail.store.quality.drift import Watch, WatchLine
from offrail.store.quality.evaluations import EvaluationLine
from offrail.store.runs.histories import recent_courses
from offrail.store.runs.spend import day_of

_RECENT_RUNS = 500
_WEEKS_SHOWN = 26
_TRENDS_OPEN = 6


class RateChart(NamedTuple):
    boundary: str
    failed: int
    runs: int
    objective: float

    @property
    def share(self) -> float:
        return self.failed / self.runs if self.runs else 0.0

    @property
    def interval(self) -> tuple[float, float]:
        return wilson(self.failed, self.runs)


class Trend(NamedTuple):
    metric: Metric
    latest: float
    baselines: dict[str, float]
    drifted: bool
    plot: charts.Plot


@get("/quality", sync_to_thread=True)
def quality_page(request: AnyRequest, service: TheService) -> Html:
    agent = query(request, "agent")
    with service.database.read() as connection:
        history = evaluations.list_evaluations(connection, agent).items
        values: dict[str, Any] = {"agent": agent, "rates": _rates(service, connection, agent), "history": history}
        if agent is None:
            values |= some_of(request, _watches(connection))
        else:
            values |= _drift(connection, agent, query(request, "against") == "original")
            values["pass_rates"] = _pass_rates(history)
    return page(request, "quality/quality.html" if agent is None else "quality/agent_quality.html", CALM_S, **values)


@get("/evaluations/{number:str}", sync_to_thread=True)
def evaluation_page(request: AnyRequest, service: TheService, number: FromPath[str]) -> Html:
    with service.database.read() as connection:
        report = evaluations.get_report(connection, whole_number(number, "an evaluation's number") or 0)
    return page(request, "quality/evaluation.html", CALM_S, report=report, number=number)


def _watches(connection: Connection) -> list[WatchLine]:
    """Those with alerts first, and then also the agents that are too new to be watched."""
    watched = {line.agent: line for line in drift.list_watches(connection, None, MOST_PAGE_ITEMS).items}
    lines = [watched.get(agent) or WatchLine(agent, None, None, []) for agent in agent_names(connection)]
    return sorted(lines, key=lambda line: -max((alert.severity.rank + 1 for _, alert in line.alerts), default=0))


def _rates(service: Service, connection: Connection, agent: str | None) -> list[RateChart]:
    courses = recent_courses(connection, agent, _RECENT_RUNS)
    failed: Counter[str] = Counter()
    for course in courses:
        failed.update(boundaries(course.findings, repaired=course.repaired, escalated=course.escalated))
    return [
        RateChart(name, failed[name], len(courses), getattr(service.settings.objectives, name)) for name in BOUNDARIES
    ]


def _drift(connection: Connection, agent: str, against_original: bool) -> dict[str, Any]:
    watch = None
    with suppress(NotFound):  # its first runs have not been summarised yet
        watch = drift.get_watch(connection, agent)
    weeks = drift.list_weeks(connection, agent)[-_WEEKS_SHOWN:]
    # Parts that changed on one day are one release.
    releases = [list(marks) for _, marks in groupby(release_marks(weeks), lambda mark: day_of(mark.at))]
    trends = _trends(watch, weeks, releases) if watch else []
    review = watch and watch.review
    original = review.original if review and against_original else None
    return {
        "watch": watch,
        "releases": releases,
        "trends": trends[:_TRENDS_OPEN],
        "other_trends": trends[_TRENDS_OPEN:],
        "against": "original" if original else "active",
        "report": original or (review and review.active),
    }


def _trends(watch: Watch, weeks: Sequence[Snapshot], releases: Sequence[Sequence[ReleaseMark]]) -> list[Trend]:
    """Those that drifted come first, and those that were always zero last."""
    reports = filter(None, (watch.review.active, watch.review.original)) if watch.review else ()
    drifted = {result.metric for report in reports for result in report.results if result.status == "drifted"}
    marks = [(parts[0].at, f"R{number}") for number, parts in enumerate(releases, 1)]
    trends = []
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
        if readings:
            plot = charts.trend(metric.title, metric.unit, readings, baselines, marks)
            trends.append(Trend(metric, readings[-1].value, baselines, metric.id in drifted, plot))
    return sorted(trends, key=lambda trend: (not trend.drifted, all(dot.y == 100 for dot in trend.plot.dots)))


def _pass_rates(history: Sequence[EvaluationLine]) -> dict[str, charts.Plot]:
    plots = {}
    for name in dict.fromkeys(line.name for line in history):
        rated = [(line, line.pass_rate) for line in history[::-1] if line.name == name and line.pass_rate is not None]
        readings = [
            charts.ChartValue(line.at, rate, "passed" if line.passed else "failed", None if line.passed else "failed")
            for line, rate in rated
        ]
        if len(readings) > 1:
            level = next((rate for line, rate in rated if line.baseline), None)
            baselines = {} if level is None else {"active": level}
            plots[name] = charts.trend(f"The pass rate of {name}", "share", readings, baselines, ())
    return plots
