"""The Fleet page."""

import asyncio
from collections import Counter, defaultdict
from typing import NamedTuple

from litestar import get

from offrail.fleet.incidents import Stage
from offrail.fleet.liveness import STALE_AFTER_BEATS, STALE_AFTER_S, Instance, View
from offrail.model.wire import Source
from offrail.server.dashboard.pages.frame import LIVE_S, Html, page, query, some_of
from offrail.server.dashboard.views.briefs import brief, worst_first
from offrail.server.http.bodies import AnyRequest
from offrail.server.http.routing import TheService
from offrail.server.operations import overview
from offrail.server.operations.content import content_advice
from offrail.server.operations.halts import instance_obstacle
from offrail.server.operations.overview import AgentSummary, Health
from offrail.server.service.service import Service
from offrail.store.db.database import NotFound
from offrail.store.fleet.incidents import list_incidents
from offrail.store.fleet.instances import WORST_FIRST, namesakes, read_instances, state_counts
from offrail.store.runs.assembler import UNNAMED_INSTANCE
from offrail.store.runs.directives import instance_halts
from offrail.store.runs.holds import list_holds
from offrail.store.runs.runs import RunFilter, list_runs

_INSTANCES_SHOWN = 3  # of each agent; its own page has them all
_INSTANCES_READ = 200
_INCIDENTS_SHOWN = 3
_INCIDENTS_READ = 200
_RUNS_READ = 3  # the newest may still wait for its log events


class Row(NamedTuple):
    summary: AgentSummary
    views: list[View]


@get("/")
async def fleet_page(request: AnyRequest, service: TheService) -> Html:
    return await asyncio.to_thread(_fleet_page, request, service, await overview.health(service))


def _fleet_page(request: AnyRequest, service: Service, health: Health) -> Html:
    chosen = query(request, "agent")
    agents = [summary for summary in overview.list_agents(service) if chosen in (None, summary.agent)]
    some = some_of(request, agents)
    cursor = None
    if chosen is None:
        rows = _rows(service, some["listed"])
    elif agents:
        instances = overview.list_instances(service, chosen, cursor=query(request, "cursor"))
        rows, cursor = [Row(agents[0], instances.items)], instances.next
    else:
        raise NotFound(f"no agent has the name {chosen!r}")
    with service.database.read() as connection:
        found = list_incidents(connection, "open", chosen, None, _INCIDENTS_READ).items
        calling = worst_first(each for each in found if not each.about_monitor and each.stage is not Stage.MUTED)
        briefs = [brief(service, connection, incident) for incident in calling[:_INCIDENTS_SHOWN]]
        held = [hold for hold in list_holds(connection).items if chosen in (None, hold.agent)]
        states: Counter[str] = Counter()
        for agent, state, rank, count in sorted(state_counts(connection), key=lambda counted: counted[2]):
            if chosen in (None, agent):
                states["exited" if rank == len(WORST_FIRST) else state] += count
        known = {
            (row.summary.agent, name): stored.liveness
            for row in rows
            for name, stored in read_instances(connection, row.summary.agent, [v.instance for v in row.views]).items()
        }
        halting = {(order.agent, order.instance): order for order in instance_halts(connection, chosen)}
        newest = list_runs(connection, RunFilter(agent=chosen), limit=_RUNS_READ).items if chosen else []
        advice = content_advice(service, connection, [run.id for run in newest])
        twins = _twins(known, namesakes(connection, {name for _, name in known}))

    def is_stale(view: View, source: Source) -> bool:
        instance = known.get((view.agent, view.instance))
        limit_s = STALE_AFTER_S.get(source) or STALE_AFTER_BEATS * ((instance and instance.interval_s) or 0)
        return view.ages[source] > limit_s

    return page(
        request,
        "fleet/fleet.html",
        LIVE_S,
        chosen=chosen,
        agents=agents,
        rows=rows,
        states=states,
        briefs=briefs,
        unshown=len(calling) - len(briefs),
        unread=len(found) == _INCIDENTS_READ,
        halting=halting,
        obstacles={key: instance_obstacle(instance) for key, instance in known.items()},
        twins=twins,
        content_advice=advice,
        held=held,
        is_stale=is_stale,
        health=health,
        behind=health.lag_s >= overview.LAG_ALERT_S,
        panel=service.panel,
        cursor=cursor,
        following=some["following"],
        address=service.settings.alerts.dashboard_url or str(request.base_url).rstrip("/"),
    )


def _twins(known: dict[tuple[str, str], Instance], same_names: list[tuple[str, str]]) -> dict[tuple[str, str], str]:
    """For each instance that sends only spans, the agent of a guard that may be in the same process."""
    guarded = {agent for (agent, _), each in known.items() if each.senders.streams and Source.SPAN not in each.feeds}
    twins = {}
    for (agent, name), instance in known.items():
        if instance.feeds.keys() == {Source.SPAN}:
            others = [other for other, same in same_names if same == name != UNNAMED_INSTANCE and other != agent]
            if others or agent in guarded:
                twins[agent, name] = others[0] if others else agent
    return twins


def _rows(service: Service, agents: list[AgentSummary]) -> list[Row]:
    """One read serves a small fleet. In a large one, the agents that it missed are read one by one."""
    views: dict[str, list[View]] = defaultdict(list)
    for view in overview.list_instances(service, limit=_INSTANCES_READ).items:
        views[view.agent].append(view)
    for summary in agents:
        if summary.instances and not views[summary.agent]:
            views[summary.agent] = overview.list_instances(service, summary.agent, limit=_INSTANCES_SHOWN).items
    return [Row(summary, views[summary.agent][:_INSTANCES_SHOWN]) for summary in agents]
