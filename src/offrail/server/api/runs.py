"""The routes for runs and their findings."""

from typing import Any

from litestar import get, post
from litestar.di import NamedDependency
from litestar.params import FromPath, FromQuery
from msgspec import Struct

from offrail.formats.readers.chat import write_run
from offrail.model.findings import Verdict
from offrail.model.wire import Note
from offrail.server.api.requests import Reason, Remark
from offrail.server.http.bodies import AnyRequest
from offrail.server.http.routing import ApiController, Limit, Moment, Text, TheService, body, caller
from offrail.server.operations import commands, halts
from offrail.store.db.pages import PAGE_ITEMS, Page
from offrail.store.runs import assembler, directives, findings, runs
from offrail.store.runs.download import read_download


class RunDetail(Struct, frozen=True):
    """``findings`` also holds those that are no part of the verdict: a guard's, the server's and a judge's."""

    run: runs.RunSummary
    findings: list[findings.StoredFinding]
    children: list[runs.RunSummary]
    directives: list[directives.Order]
    notes: list[Note]


class Hint(Struct, frozen=True):
    text: Remark


class Marking(Struct, frozen=True):
    false_alarm: bool = True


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
        problem: Text = None,
        cursor: Text = None,
        limit: Limit = PAGE_ITEMS,
    ) -> Page[runs.RunSummary]:
        """Newest first. `search` is words that the run's text holds, the start of a run's id, or a whole session id."""
        wanted = runs.RunFilter(
            agent=agent,
            task=task,
            rule=rule,
            outcome=outcome,
            alarm=alarm,
            since=since,
            until=until,
            search=search,
            problem=problem,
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
            return write_run(read_download(connection, run_id))

    @post("/runs/{run_id:str}/halt", status_code=200, sync_to_thread=True, **body(Reason))
    def halt(
        self, request: AnyRequest, service: TheService, run_id: FromPath[str], given: NamedDependency[Reason]
    ) -> runs.RunSummary:
        """Halt the run and its children. `halt` is "requested" until the run stops, or is "missed"."""
        return halts.halt(service, run_id, given.reason, caller(request))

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
