"""The Profiles page."""

from functools import lru_cache
from typing import Any

from litestar import get

from offrail.learned.difference import difference
from offrail.learned.evidence.checks import RISK
from offrail.learned.listing import listing
from offrail.learned.outcomes.model import NoModel, RiskModel
from offrail.server.dashboard.pages.frame import CALM_S, Html, agent_names, page, query, some_of, whole_number
from offrail.server.http.bodies import AnyRequest
from offrail.server.http.routing import TheService
from offrail.server.operations import candidates, labelling
from offrail.server.service.service import Service
from offrail.store.db.database import NotFound
from offrail.store.fleet import profiles

# A trial checks each run again, so the page tries a few by itself and more when asked.
_TRIED_RUNS = 100
_TRIED_RUNS_ASKED = 5000
_TRIAL_FRESH_S = 600
_TRIALS_KEPT = 32
_SCOPES_SHOWN = 50


@get("/profiles", sync_to_thread=True)
def profiles_page(request: AnyRequest, service: TheService) -> Html:
    agent = query(request, "agent")
    if agent is not None:
        return page(request, "profiles/profile.html", CALM_S, **_of_agent(request, service, agent))
    with service.database.read() as connection:
        agents = some_of(request, agent_names(connection))
        newest = {name: profiles.list_profiles(connection, name, None, 1).items for name in agents["listed"]}
        active = profiles.active_versions(connection)
    from_file = service.engines.base.profile
    return page(request, "profiles/profiles.html", CALM_S, newest=newest, active=active, from_file=from_file, **agents)


def _of_agent(request: AnyRequest, service: Service, agent: str) -> dict[str, Any]:
    asked = whole_number(query(request, "version"), "version")
    with service.database.read() as connection:
        versions = profiles.list_profiles(connection, agent).items
        active = profiles.active_versions(connection).get(agent)
        chosen = next(iter(versions), None) if asked is None else profiles.get_profile(connection, asked)
    if chosen is not None and chosen.agent != agent:
        raise NotFound(f"version {asked} is not one of the agent {agent!r}")
    in_force = service.engines.get(active).profile
    engine = service.engines.get(chosen.version if chosen else active)
    profile = engine.profile
    scopes = [scope for scope in profile.scopes if scope.agent in (agent, None)] if profile else []
    outcome = next((each for each in profile.outcomes if each.agent in (agent, None)), None) if profile else None
    values: dict[str, Any] = {
        "agent": agent,
        "versions": versions,
        "active": active,
        "chosen": chosen,
        "scopes": [(scope, listing(scope, engine.ruleset(agent, scope.task).plan)) for scope in scopes[:_SCOPES_SHOWN]],
        "model": outcome if isinstance(outcome, RiskModel) else None,
        "no_model": outcome.reason if isinstance(outcome, NoModel) else None,
        "model_muted": engine.ruleset(agent, None).plan.tuning(RISK.id).mute,
        "corrections": profile.corrections if profile else (),
        "queue": labelling.label_queue(service, agent),
        "trial": None,
    }
    if chosen and profile and chosen.version != active:
        most = _TRIED_RUNS_ASKED if query(request, "thorough") else _TRIED_RUNS
        changes = [change for change in difference(in_force, profile) if change.agent in (agent, None)]
        trial = _trial(service, chosen.version, most, service.clock() // _TRIAL_FRESH_S)
        values |= {"changes": changes if in_force else None, "trial": trial, "sampled": trial.runs == most}
    return values | {"thorough": query(request, "thorough"), "most_tried": _TRIED_RUNS_ASKED}


@lru_cache(_TRIALS_KEPT)
def _trial(service: Service, version: int, most_runs: int, _period: float) -> candidates.Trial:
    """Kept for a while, as the page is fetched again every few seconds."""
    return candidates.try_profile(service, version, most_runs=most_runs)
