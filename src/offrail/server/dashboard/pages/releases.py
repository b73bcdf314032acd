"""The page that compares two releases or periods of an agent."""

from litestar import get

from offrail.model.errors import InputError
from offrail.server.dashboard.pages.frame import Html, page, query
from offrail.server.http.bodies import AnyRequest
from offrail.server.http.routing import TheService
from offrail.server.quality import releases


@get("/compare", sync_to_thread=True)
def comparison_page(request: AnyRequest, service: TheService) -> Html:
    """By default the newest release against the one before. It does not refresh, as a comparison takes a while."""
    agent = query(request, "agent")
    if agent is None:
        raise InputError("say which agent's releases to compare, as in /compare?agent=NAME")
    releases.require_agent(service, agent)
    versions = releases.agent_releases(service, agent)
    names = list(dict.fromkeys(release.name for release in reversed(versions)))
    after = _side(request, "after") or next(iter(names), None)
    before = _side(request, "before") or (next(iter(names[names.index(after) + 1 :]), None) if after in names else None)
    report = trouble = None
    if before and after:
        try:
            report = releases.compare_sides(service, agent, before, after)
        except InputError as error:
            trouble = str(error)
    values = {"agent": agent, "names": names, "before": before, "after": after, "report": report, "trouble": trouble}
    return page(request, "quality/comparison.html", 0, status=400 if trouble else 200, **values)


def _side(request: AnyRequest, name: str) -> str | None:
    """The form's dates come before its choice of release."""
    start, end = query(request, f"{name}_from"), query(request, f"{name}_to")
    return f"{start or ''}..{end or ''}" if start or end else query(request, name)
