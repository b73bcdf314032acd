"""The JSON API. Each route only names a read or a command; lists are paged with ``cursor`` and ``next``."""

from typing import Annotated, Any

from litestar import get, post
from litestar.di import NamedDependency
from litestar.params import FromPath, FromQuery, PathParameter, QueryParameter
from msgspec import Meta, Struct

from offrail.fleet.incidents import Incident
from offrail.fleet.liveness import State, View
from offrail.formats.readers.chat import write_run
from offrail.model.findings import Verdict
from offrail.model.wire import LONGEST_WAIT_S, Name, Note
from offrail.server.http.bodies import AnyRequest
from offrail.server.http.routing import ApiController, Limit, Moment, Text, TheService, body, caller
from offrail.server.operations import candidates, commands, overview
from offrail.store.db.pages import PAGE_ITEMS, Page
from offrail.store.fleet import incidents, profiles
from offrail.store.runs import assembler, directives, findings, holds, runs, spend

INSTANCE_ITEMS = 1000

Version = Annotated[int, PathParameter(ge=0, lt=2**31)]
Remark = Annotated[str, Meta(max_length=10_000)]


class RunDetail(Struct, frozen=True):
    """``findings`` also holds those that are no part of the verdict: a guard's, the server's and a judge's."""

    run: runs.RunSummary
    findings: list[findings.StoredFinding]
    children: list[runs.RunSummary]
    directives: list[directives.Order]
    notes: list[Note]


class Reason(Struct, frozen=True):
    reason: Remark = ""


class Hint(Struct, frozen=True):
    text: Remark


class Muting(Struct, frozen=True):
    """0 lifts the mute."""

    for_s: Annotated[float, Meta(ge=0, le=LONGEST_WAIT_S)] = 3600


class Marking(Struct, frozen=True):
    false_alarm: bool = True


class OfAgent(Struct, frozen=True):
    agent: Name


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
        return commands.halt_instance(service, given.agent, given.instance, given.reason, caller(request))

    @post("/breakers/reset", status_code=204, sync_to_thread=True, **body(OfAgent))
    def reset_breaker(self, service: TheService, given: NamedDependency[OfAgent]) -> None:
        """Close an agent's breaker by hand."""
        commands.reset_breaker(service, given.agent)


class RunRoutes(ApiController):
    tags = ("runs",)

    @get("/runs", sync_to_thread=True)
    def list_runs(
        self,
        service: TheService,
        agent: Text = None,
        task: Text = None,
        rule: Text = None,
        outcome: FromQuery[runs.RunOutcome | None] = None,
        alarm: FromQuery[bool | None] = None,
        since: Moment = None,
        until: Moment = None,
        search: Text = None,
        cursor: Text = None,
        limit: Limit = PAGE_ITEMS,
    ) -> Page[runs.RunSummary]:
        """Newest first. `search` is the start of a run's id, or a whole session id."""
        wanted = runs.RunFilter(
            agent=agent, task=task, rule=rule, outcome=outcome, alarm=alarm, since=since, until=until, search=search
        )
        with service.database.read() as connection:
            return runs.list_runs(connection, wanted, cursor, limit)

    @get("/runs/{run_id:str}", sync_to_thread=True)
    def verdict(self, service: TheService, run_id: FromPath[str]) -> Verdict:
        """The run's verdict so far, as `offrail check` would give it."""
        with service.database.read() as connection:
            return runs.get_verdict(connection, run_id)

    @get("/runs/{run_id:str}/detail", sync_to_thread=True)
    def detail(self, service: TheService, run_id: FromPath[str]) -> RunDetail:
        """What the server knows of the run besides its verdict."""
        with service.database.read() as connection:
            return RunDetail(
                runs.get_run(connection, run_id),
                findings.run_findings(connection, run_id),
                runs.children(connection, run_id),
                directives.run_orders(connection, run_id),
                assembler.read_with_notes(connection, run_id)[1],
            )

    @get("/runs/{run_id:str}/recording", sync_to_thread=True)
    def recording(self, service: TheService, run_id: FromPath[str]) -> dict[str, Any]:
        """The run as one line of a run file."""
        with service.database.read() as connection:
            return write_run(assembler.read_recording(connection, run_id))

    @post("/runs/{run_id:str}/halt", status_code=200, sync_to_thread=True, **body(Reason))
    def halt(
        self, request: AnyRequest, service: TheService, run_id: FromPath[str], given: NamedDependency[Reason]
    ) -> runs.RunSummary:
        """Halt the run and its children. `halt` is "requested" until the run confirms."""
        return commands.halt(service, run_id, given.reason, caller(request))

    @post("/runs/{run_id:str}/nudge", status_code=200, sync_to_thread=True, **body(Hint))
    def nudge(self, service: TheService, run_id: FromPath[str], given: NamedDependency[Hint]) -> directives.Order:
        """Put a hint before the model at its next turn."""
        return commands.nudge(service, run_id, given.text)

    @post("/runs/{run_id:str}/findings/{finding_id:str}", status_code=200, sync_to_thread=True, **body(Marking))
    def mark(
        self, service: TheService, run_id: FromPath[str], finding_id: FromPath[str], given: NamedDependency[Marking]
    ) -> findings.StoredFinding:
        """Mark a finding as a false alarm, or take that back."""
        return commands.mark_false_alarm(service, run_id, finding_id, given.false_alarm)

    @get("/precision", sync_to_thread=True)
    def precision(self, service: TheService) -> Page[findings.Precision]:
        """For each rule, the share of its alarms that nobody marked as false."""
        with service.database.read() as connection:
            return Page(findings.precision(connection))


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
        return commands.acknowledge(service, incident_id, caller(request))

    @post("/incidents/{incident_id:str}/mute", status_code=200, sync_to_thread=True, **body(Muting))
    def mute(
        self, request: AnyRequest, service: TheService, incident_id: FromPath[str], given: NamedDependency[Muting]
    ) -> Incident:
        """Silence this kind of incident for this agent."""
        return commands.mute(service, incident_id, given.for_s, caller(request))

    @post("/incidents/{incident_id:str}/resolve", status_code=200, sync_to_thread=True)
    def resolve(self, request: AnyRequest, service: TheService, incident_id: FromPath[str]) -> Incident:
        return commands.resolve(service, incident_id, caller(request))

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


class ProfileRoutes(ApiController):
    tags = ("profiles",)

    @get("/profiles", sync_to_thread=True)
    def list_profiles(
        self, service: TheService, agent: Text = None, cursor: Text = None, limit: Limit = PAGE_ITEMS
    ) -> Page[profiles.ProfileVersion]:
        """Newest first."""
        with service.database.read() as connection:
            return profiles.list_profiles(connection, agent, cursor, limit)

    @post("/profiles", sync_to_thread=True, **body(OfAgent))
    def fit(self, service: TheService, given: NamedDependency[OfAgent]) -> profiles.ProfileVersion:
        """Fit a candidate from the agent's stored healthy runs."""
        return candidates.fit_candidate(service, given.agent)

    @get("/profiles/{version:int}/file", sync_to_thread=True, media_type="application/octet-stream")
    def file(self, service: TheService, version: Version) -> bytes:
        """The profile as `offrail fit` would have written it."""
        with service.database.read() as connection:
            return profiles.profile_content(connection, version)

    @get("/profiles/{version:int}/trial", sync_to_thread=True)
    def trial(self, service: TheService, version: Version, since: Moment = None) -> candidates.Trial:
        """What it would have flagged, in the last week unless `since` says otherwise."""
        return candidates.try_profile(service, version, since)

    @post("/profiles/{version:int}/promote", status_code=200, sync_to_thread=True)
    def promote(self, service: TheService, version: Version) -> profiles.ProfileVersion:
        """Check the agent's new runs against this version."""
        return commands.promote(service, version)

    @post("/profiles/roll-back", status_code=200, sync_to_thread=True, **body(OfAgent))
    def roll_back(self, service: TheService, given: NamedDependency[OfAgent]) -> profiles.ProfileVersion | None:
        """Go back to the version that was active before, or to none."""
        return commands.roll_back(service, given.agent)
