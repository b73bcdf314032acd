"""The Problems page, and the page of one problem."""

from litestar import get
from litestar.params import FromPath

from offrail.model.errors import InputError
from offrail.server.dashboard.pages.frame import CALM_S, Html, agent_names, page, query, some_of
from offrail.server.dashboard.pages.runs import PERIODS
from offrail.server.http.bodies import AnyRequest
from offrail.server.http.routing import TheService
from offrail.server.operations import problems
from offrail.store.runs import indexing, runs

_TABS = ("open", "resolved", "ignored")
_RUNS_SHOWN = 20


@get("/problems", sync_to_thread=True)
def problems_page(request: AnyRequest, service: TheService) -> Html:
    tab, agent, within = query(request, "state") or "open", query(request, "agent"), query(request, "within")
    for name, value, choices in (("state", tab, _TABS), ("within", within, PERIODS)):
        if value is not None and value not in choices:
            raise InputError(f"{name} must be one of {', '.join(choices)}")
    with service.database.read() as connection:
        agents, unindexed = agent_names(connection), indexing.count_unindexed(connection)
    found, among = problems.list_problems(service, agent, service.clock() - PERIODS[within][1] if within else None)
    tabs: list[str] = ["open" if each.state == "came_back" else each.state for each in found]
    listed = [each for each, its_tab in zip(found, tabs, strict=True) if its_tab == tab]
    return page(
        request,
        "problems/problems.html",
        CALM_S,
        **some_of(request, sorted(listed, key=lambda each: each.state != "came_back")),
        given={"state": tab, "agent": agent, "within": within},
        tabs={name: tabs.count(name) for name in _TABS},
        among=among,
        agents=agents,
        periods={key: label for key, (label, _) in PERIODS.items()},
        unindexed=unindexed,
    )


@get("/problems/{problem_id:str}", sync_to_thread=True)
def problem_page(request: AnyRequest, service: TheService, problem_id: FromPath[str]) -> Html:
    problem, among = problems.get_problem(service, problem_id)
    with service.database.read() as connection:
        newest = runs.list_runs(connection, runs.RunFilter(problem=problem_id), None, _RUNS_SHOWN)
    return page(request, "problems/problem.html", CALM_S, problem=problem, among=among, newest=newest)
