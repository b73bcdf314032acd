"""The routes for incidents and held calls."""

from typing import Annotated

from litestar import get, post
from litestar.di import NamedDependency
from litestar.params import FromPath, FromQuery, QueryParameter
from msgspec import Meta, Struct

from offrail.fleet.incidents import Incident
from offrail.model.wire import LONGEST_WAIT_S
from offrail.server.api.requests import Reason
from offrail.server.http.bodies import AnyRequest
from offrail.server.http.routing import ApiController, Limit, Text, TheService, body, caller
from offrail.server.operations import commands
from offrail.server.operations import incidents as handling
from offrail.store.db.pages import PAGE_ITEMS, Page
from offrail.store.fleet import incidents
from offrail.store.runs import holds


class Muting(Struct, frozen=True):
    """0 lifts the mute."""

    for_s: Annotated[float, Meta(ge=0, le=LONGEST_WAIT_S)] = 3600


class OfMute(Struct, frozen=True):
    agent: str
    kind: str


class IncidentRoutes(ApiController):
    tags = ("incidents",)

    @get("/incidents", sync_to_thread=True)
    def list_incidents(
        self,
        service: TheService,
        stage: FromQuery[incidents.StageFilter | None] = None,
        agent: Text = None,
        cursor: Text = None,
        limit: Limit = PAGE_ITEMS,
    ) -> Page[Incident]:
        """Newest first. The stage "open" is every stage but resolved."""
        with service.database.read() as connection:
            return incidents.list_incidents(connection, stage, agent, cursor, limit)

    @get("/incidents/{incident_id:str}", sync_to_thread=True)
    def incident(self, service: TheService, incident_id: FromPath[str]) -> Incident:
        with service.database.read() as connection:
            return incidents.get_incident(connection, incident_id)

    @post("/incidents/{incident_id:str}/acknowledge", status_code=200, sync_to_thread=True)
    def acknowledge(self, request: AnyRequest, service: TheService, incident_id: FromPath[str]) -> Incident:
        return handling.acknowledge(service, incident_id, caller(request))

    @post("/incidents/{incident_id:str}/mute", status_code=200, sync_to_thread=True, **body(Muting))
    def mute(
        self, request: AnyRequest, service: TheService, incident_id: FromPath[str], given: NamedDependency[Muting]
    ) -> Incident:
        """Silence this kind of incident for this agent."""
        return handling.mute(service, incident_id, given.for_s, caller(request))

    @post("/incidents/{incident_id:str}/resolve", status_code=200, sync_to_thread=True)
    def resolve(self, request: AnyRequest, service: TheService, incident_id: FromPath[str]) -> Incident:
        return handling.resolve(service, incident_id, caller(request))

    @post("/incidents/{incident_id:str}/reopen", status_code=200, sync_to_thread=True)
    def reopen(self, request: AnyRequest, service: TheService, incident_id: FromPath[str]) -> Incident:
        """Take back a resolve, unless the cause has gone since."""
        return handling.reopen(service, incident_id, caller(request))

    @get("/mutes", sync_to_thread=True)
    def list_mutes(self, service: TheService, agent: Text = None) -> Page[handling.Mute]:
        """Those in force, also where their incident is resolved."""
        return Page(handling.list_mutes(service, agent))

    @post("/mutes/lift", status_code=204, sync_to_thread=True, **body(OfMute))
    def lift_mute(self, service: TheService, given: NamedDependency[OfMute]) -> None:
        handling.lift_mute(service, given.agent, given.kind)

    @get("/holds", sync_to_thread=True)
    def list_holds(
        self,
        service: TheService,
        wanted: Annotated[holds.HoldState, QueryParameter(name="state")] = "waiting",
        cursor: Text = None,
        limit: Limit = PAGE_ITEMS,
    ) -> Page[holds.Hold]:
        """Calls that wait for a person, newest first."""
        with service.database.read() as connection:
            return holds.list_holds(connection, wanted, None, cursor, limit)

    @post("/holds/{hold_id:str}/approve", status_code=200, sync_to_thread=True, **body(Reason))
    def approve(self, service: TheService, hold_id: FromPath[str], given: NamedDependency[Reason]) -> holds.Hold:
        return commands.answer_hold(service, hold_id, True, given.reason)

    @post("/holds/{hold_id:str}/deny", status_code=200, sync_to_thread=True, **body(Reason))
    def deny(self, service: TheService, hold_id: FromPath[str], given: NamedDependency[Reason]) -> holds.Hold:
        return commands.answer_hold(service, hold_id, False, given.reason)
