"""The Drift and quality page, and the page of one evaluation."""

from collections.abc import Sequence
from contextlib import suppress
from typing import Any, NamedTuple

from litestar import get
from litestar.params import FromPath
from sqlalchemy import Connection

from offrail.fleet.drift.versions import list_releases
from offrail.model.drift import Alert, Release
from offrail.model.errors import InputError
from offrail.model.findings import Severity
from offrail.server.dashboard.pages.frame import CALM_S, Html, page, query, some_of, whole_number
from offrail.server.dashboard.views import charts, trends
from offrail.server.http.bodies import AnyRequest
from offrail.server.http.routing import TheService
from offrail.server.quality import releases
from offrail.server.quality.evaluations import FAILED, next_runs
from offrail.server.quality.objectives import objectives
from offrail.server.service.service import Service
from offrail.store.db.database import NotFound
from offrail.store.db.pages import MOST_PAGE_ITEMS
from offrail.store.quality import drift, evaluations
from offrail.store.quality.drift import WatchLine
from offrail.store.quality.evaluations import EvaluationLine

_WEEKS_SHOWN = 26
_YOUNG_S = 47 * 3600  # an agent whose runs all fit on the hourly chart opens on that


class AgentLine(NamedTuple):
    watch: WatchLine
    alerts: list[Alert]  # the gravest first


@get("/quality", sync_to_thread=True)
def quality_page(request: AnyRequest, service: TheService) -> Html:
    agent = query(request, "agent")
    if agent is not None:
        releases.require_agent(service, agent)
    with service.database.read() as connection:
        history = evaluations.list_evaluations(connection, agent).items
        values: dict[str, Any] = {
            "agent": agent,
            "rates": objectives(service, connection, agent),
            "history": history,
            "scheduled": next_runs(service, connection, agent),
        }
        failing = _failing_evaluations(connection)
    if agent is None:
        return page(request, "quality/quality.html", CALM_S, **values, **some_of(request, _agents(service, failing)))
    values |= _drift(service, agent, query(request, "against") == "original", query(request, "by"))
    values |= {"pass_rates": _pass_rates(history), "failing": failing.get(agent, [])}
    return page(request, "quality/agent_quality.html", CALM_S, **values)


@get("/evaluations/{number:str}", sync_to_thread=True)
def evaluation_page(request: AnyRequest, service: TheService, number: FromPath[str]) -> Html:
    with service.database.read() as connection:
        line = evaluations.get_line(connection, whole_number(number, "an evaluation's number") or 0)
        report, scheduled = evaluations.get_report(connection, line.id), next_runs(service, connection)
    return page(request, "quality/evaluation.html", CALM_S, report=report, line=line, scheduled=scheduled)


def _failing_evaluations(connection: Connection) -> dict[str, list[Alert]]:
    """By agent. One that a person has made the baseline is accepted."""
    failing: dict[str, list[Alert]] = {}
    for line in evaluations.latest(connection):
        if line.conclusive and not line.passed and not line.baseline:
            alert = Alert(FAILED, Severity.CRITICAL, f"Evaluation {line.name}. {line.summary}", "")
            failing.setdefault(line.agent, []).append(alert)
    return failing


def _agents(service: Service, failing: dict[str, list[Alert]]) -> list[AgentLine]:
    """Those with alerts first. Some are too new to be watched."""
    with service.database.read() as connection:
        watched = {line.agent: line for line in drift.list_watches(connection, None, MOST_PAGE_ITEMS).items}
    lines = []
    for agent in releases.known_agents(service):
        watch = watched.get(agent) or WatchLine(agent, None, None, [])
        alerts = [*(alert for _, alert in watch.alerts), *failing.get(agent, ())]
        lines.append(AgentLine(watch, sorted(alerts, key=lambda alert: -alert.severity.rank)))
    return sorted(lines, key=lambda line: -(line.alerts[0].severity.rank + 1) if line.alerts else 0)


def _drift(service: Service, agent: str, against_original: bool, by: str | None) -> dict[str, Any]:
    watch = None
    with service.database.read() as connection:
        weeks = drift.list_weeks(connection, agent)
        with suppress(NotFound):  # its first runs have not been summarised yet
            watch = drift.get_watch(connection, agent)
    versions = list_releases(weeks)
    review = watch.review if watch else None
    original = review.original if review and against_original else None
    report = original or (review.active if review else None)
    grain = next((each for each in releases.STEPS_S if each == (by or "day")), None)
    if grain is None:
        raise InputError(f"by must be one of {', '.join(releases.STEPS_S)}")
    periods = releases.agent_trends(service, agent, grain)
    if by is None and periods and service.clock() - periods[0].start < _YOUNG_S:
        grain, periods = "hour", releases.agent_trends(service, agent, "hour")
    return {
        "watch": watch,
        "releases": _with_predecessors(versions),
        "by": grain,
        "trends": trends.main_charts(periods, releases.STEPS_S[grain], versions, report),
        "other_trends": trends.other_charts(watch, weeks[-_WEEKS_SHOWN:], versions, report) if watch else [],
        "against": "original" if original else "active",
        "report": report,
    }


def _with_predecessors(versions: list[Release]) -> list[tuple[Release, Release | None]]:
    """Newest first."""
    return list(zip(versions, [None, *versions], strict=False))[::-1]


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
