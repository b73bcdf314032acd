"""The routes for agents and their instances."""

from typing import Annotated

from litestar import get, post
from litestar.di import NamedDependency
from litestar.params import QueryParameter
from msgspec import Struct

from offrail.fleet.liveness import State, View
from offrail.model.wire import Name
from offrail.server.api.requests import OfAgent, Remark
from offrail.server.http.bodies import AnyRequest
from offrail.server.http.routing import ApiController, Limit, Moment, Text, TheService, body, caller
from offrail.server.operations import candidates, commands, halts, overview
from offrail.store.db.pages import Page
from offrail.store.runs import directives, spend

INSTANCE_ITEMS = 1000


class OfInstance(Struct, frozen=True):
    agent: Name
    instance: Name
    reason: Remark = ""


class FleetRoutes(ApiController):
    tags = ("fleet",)

    @get("/agents", sync_to_thread=True)
    def agents(
        self,
        service: TheService,
        agent: Text = None,
        wanted: Annotated[State | None, QueryParameter(name="state")] = None,
        cursor: Text = None,
        limit: Limit = INSTANCE_ITEMS,
    ) -> Page[View]:
        """The live state of every instance, worst first."""
        return overview.list_instances(service, agent, wanted, cursor, limit)

    @get("/fleet", sync_to_thread=True)
    def fleet(self, service: TheService) -> Page[overview.AgentSummary]:
        """One line for each agent, worst first."""
        return Page(overview.list_agents(service))

    @get("/spend", sync_to_thread=True)
    def daily_spend(self, service: TheService, agent: Text = None, since: Moment = None) -> Page[spend.Spend]:
        """By agent and day, for the last week unless `since` says otherwise."""
        with service.database.read() as connection:
            start = service.clock() - candidates.WEEK_S if since is None else since
            return Page(spend.daily_spend(connection, start, agent))

    @post("/instances/halt", status_code=200, sync_to_thread=True, **body(OfInstance))
    def halt_instance(
        self, request: AnyRequest, service: TheService, given: NamedDependency[OfInstance]
    ) -> directives.Order:
        """Stop all that one instance is doing."""
        return halts.halt_instance(service, given.agent, given.instance, given.reason, caller(request))

    @post("/breakers/reset", status_code=204, sync_to_thread=True, **body(OfAgent))
    def reset_breaker(self, service: TheService, given: NamedDependency[OfAgent]) -> None:
        """Close an agent's breaker by hand."""
        commands.reset_breaker(service, given.agent)
