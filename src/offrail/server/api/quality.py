"""The routes for drift and evaluations."""

from typing import Annotated

from litestar import get, post
from litestar.di import NamedDependency
from litestar.params import FromPath, FromQuery, PathParameter
from msgspec import Meta, Struct

from offrail.fleet.drift.weeks import release_marks
from offrail.model.drift import DriftReport, PeriodFigures, Release, ReleaseMark, Snapshot
from offrail.model.evaluation import EvaluationReport
from offrail.model.wire import Name
from offrail.server.api.requests import OfAgent
from offrail.server.http.routing import ApiController, Limit, Text, TheService, body
from offrail.server.quality import drift as watcher
from offrail.server.quality import evaluations as examiner
from offrail.server.quality import releases
from offrail.store.db.pages import PAGE_ITEMS, Page
from offrail.store.quality import drift, evaluations, summaries

Number = Annotated[int, PathParameter(ge=0, lt=2**31)]
Seconds = Annotated[float, Meta(ge=0, le=2.0**40, description="Seconds since the epoch.")]


class BaselinePeriod(Struct, frozen=True):
    """By default the last week or, if a release began in it, that release."""

    agent: Name
    start: Seconds | None = None
    end: Seconds | None = None
    release: Name | None = None


class OfEvaluation(Struct, frozen=True):
    name: Name


class AgentTrends(Struct, frozen=True):
    """Both oldest first."""

    items: list[PeriodFigures]
    releases: list[Release]


class AgentDrift(Struct, frozen=True):
    watch: drift.Watch
    weeks: list[Snapshot]
    releases: list[ReleaseMark]


class QualityRoutes(ApiController):
    tags = ("quality",)

    @get("/drift", sync_to_thread=True)
    def list_watches(
        self, service: TheService, cursor: Text = None, limit: Limit = PAGE_ITEMS
    ) -> Page[drift.WatchLine]:
        """The agents that are watched for drift, with their alerts."""
        with service.database.read() as connection:
            return drift.list_watches(connection, cursor, limit)

    @get("/drift/report", sync_to_thread=True)
    def agent_drift(self, service: TheService, agent: FromQuery[str]) -> AgentDrift:
        """One agent's baselines, last review, weekly snapshots and releases."""
        with service.database.read() as connection:
            weeks = drift.list_weeks(connection, agent)
            return AgentDrift(drift.get_watch(connection, agent), weeks, release_marks(weeks))

    @get("/drift/trends", sync_to_thread=True)
    def agent_trends(
        self, service: TheService, agent: FromQuery[str], by: FromQuery[releases.Grain] = "day"
    ) -> AgentTrends:
        """One agent's volume, failures, alarms, cost, tokens and latency over time, and its releases."""
        releases.require_agent(service, agent)
        return AgentTrends(releases.agent_trends(service, agent, by), releases.agent_releases(service, agent))

    @get("/drift/comparison", sync_to_thread=True)
    def comparison(
        self, service: TheService, agent: FromQuery[str], before: FromQuery[str], after: FromQuery[str]
    ) -> DriftReport:
        """Each side is a release, or a period such as 2026-03-01..2026-03-07."""
        releases.require_agent(service, agent)
        return releases.compare_sides(service, agent, before, after)

    @post("/drift/reviews", status_code=200, sync_to_thread=True, **body(OfAgent))
    def review(self, service: TheService, given: NamedDependency[OfAgent]) -> drift.Watch:
        """Look at an agent now, out of turn."""
        return watcher.look_now(service, given.agent)

    @post("/drift/baselines", status_code=200, sync_to_thread=True, **body(BaselinePeriod))
    def promote_baseline(self, service: TheService, given: NamedDependency[BaselinePeriod]) -> drift.Watch:
        """Make a release or a period the agent's active baseline."""
        return watcher.promote_baseline(service, given.agent, given.start, given.end, given.release)

    @get("/runs/{run_id:str}/quality", sync_to_thread=True)
    def run_quality(self, service: TheService, run_id: FromPath[str]) -> summaries.RunQuality:
        """A run's reported outcome, and what the judge and the grounding tier made of it."""
        with service.database.read() as connection:
            return summaries.run_quality(connection, run_id)

    @get("/evaluations", sync_to_thread=True)
    def list_evaluations(
        self, service: TheService, agent: Text = None, cursor: Text = None, limit: Limit = PAGE_ITEMS
    ) -> Page[evaluations.EvaluationLine]:
        """Newest first."""
        with service.database.read() as connection:
            return evaluations.list_evaluations(connection, agent, cursor, limit)

    @post("/evaluations/runs", status_code=204, sync_to_thread=True, **body(OfEvaluation))
    def run_evaluation(self, service: TheService, given: NamedDependency[OfEvaluation]) -> None:
        """Have a configured evaluation start within seconds, out of turn."""
        examiner.run_now(service, given.name)

    @get("/evaluations/{number:int}", sync_to_thread=True)
    def evaluation(self, service: TheService, number: Number) -> EvaluationReport:
        with service.database.read() as connection:
            return evaluations.get_report(connection, number)

    @post("/evaluations/{number:int}/promote", status_code=200, sync_to_thread=True)
    def promote_evaluation(self, service: TheService, number: Number) -> evaluations.EvaluationLine:
        """Make an evaluation the baseline of later ones."""
        return examiner.promote_evaluation(service, number)
