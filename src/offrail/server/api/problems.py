"""The routes for problems."""

from typing import Annotated

from litestar import get, post
from litestar.params import FromPath, QueryParameter
from msgspec import Struct

from offrail.server.http.routing import ApiController, Moment, Text, TheService
from offrail.server.operations import problems
from offrail.store.runs.indexing import count_unindexed
from offrail.store.runs.problems import ProblemState, StoredProblem


class ProblemList(Struct, frozen=True):
    """``unindexed`` runs, stored by an earlier release, are not counted in yet."""

    items: list[StoredProblem]
    runs: int
    unindexed: int


class ProblemRoutes(ApiController):
    tags = ("problems",)

    @get("/problems", sync_to_thread=True)
    def list_problems(
        self,
        service: TheService,
        agent: Text = None,
        since: Moment = None,
        wanted: Annotated[ProblemState | None, QueryParameter(name="state")] = None,
    ) -> ProblemList:
        """All of them, worst first. `GET /runs?problem=ID` lists the runs of one."""
        with service.database.read() as connection:
            unindexed = count_unindexed(connection)
        found, runs = problems.list_problems(service, agent, since)
        return ProblemList([each for each in found if wanted in (None, each.state)], runs, unindexed)

    @get("/problems/{problem_id:str}", sync_to_thread=True)
    def problem(self, service: TheService, problem_id: FromPath[str]) -> StoredProblem:
        """One problem, over all stored runs."""
        return problems.get_problem(service, problem_id)[0]

    @post("/problems/{problem_id:str}/resolve", status_code=200, sync_to_thread=True)
    def resolve_problem(self, service: TheService, problem_id: FromPath[str]) -> StoredProblem:
        """Say that it is fixed. If it happens again, it has come back."""
        return problems.mark_problem(service, problem_id, "resolved")

    @post("/problems/{problem_id:str}/ignore", status_code=200, sync_to_thread=True)
    def ignore_problem(self, service: TheService, problem_id: FromPath[str]) -> StoredProblem:
        """Keep it out of the open problems, even if it happens again."""
        return problems.mark_problem(service, problem_id, "ignored")

    @post("/problems/{problem_id:str}/reopen", status_code=200, sync_to_thread=True)
    def reopen_problem(self, service: TheService, problem_id: FromPath[str]) -> StoredProblem:
        """Take back a resolve or an ignore."""
        return problems.mark_problem(service, problem_id, "open")
