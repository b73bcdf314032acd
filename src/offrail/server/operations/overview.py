"""Reads that need more than one table: the fleet as people see it, and the monitor's own health."""

import asyncio
from collections import defaultdict

from msgspec import Struct
from sqlalchemy import Connection

from offrail.fleet.incidents import Incident
from offrail.fleet.liveness import State, View
from offrail.fleet.step_durations import StepDurations
from offrail.model.wire import Circuit
from offrail.server.service.service import Service
from offrail.store.db import counters
from offrail.store.db.pages import PAGE_ITEMS, Page
from offrail.store.fleet import incidents, instances, outbox, profiles
from offrail.store.log.partitions import checked_to, read_partitions
from offrail.store.runs import run_rows
from offrail.store.runs.spend import daily_spend


class AgentSummary(Struct, frozen=True):
    """``state`` is that of its worst instance. Today is the day in UTC."""

    agent: str
    state: State | None
    instances: dict[State, int]
    breaker: Circuit
    open_incidents: int
    profile: int | None
    runs_today: int
    alarms_today: int
    tokens_today: int
    cost_usd_today: float


class Health(Struct, frozen=True):
    """offrail's own. ``lag_s`` is how far checks, timers and so the live state are behind the clock."""

    ok: bool
    spans_stored: int
    backlog: int
    lag_s: float
    open_runs: int
    dropped_events: int
    rule_faults: int
    undelivered_alerts: int
    incidents: list[Incident]
    trouble: str | None = None


LAG_ALERT_S = 60.0


def list_instances(
    service: Service,
    agent: str | None = None,
    state: State | None = None,
    cursor: str | None = None,
    limit: int = PAGE_ITEMS,
) -> Page[View]:
    """Worst first."""
    with service.database.read() as connection:
        partitions = read_partitions(connection, service.log.partitions)
        page = instances.list_instances(connection, agent, state, cursor, limit)
        agent_states = instances.read_agent_states(
            connection, {instance_row.liveness.agent for instance_row in page.items}
        )
    # Past the time that the log has been checked to, silence may be only a backlog.
    now = min(service.clock(), checked_to(partitions) + service.settings.tick_s)
    paces = {agent: agent_state.pace for agent, agent_state in agent_states.items()}
    views = []
    for instance_row in page.items:
        instance_row.excuse(partitions[0].outages)
        pace = paces.get(instance_row.liveness.agent) or StepDurations()
        views.append(instance_row.liveness.assess(now, pace, service.settings.liveness))
    return Page(views, page.next)


def list_agents(service: Service) -> list[AgentSummary]:
    """Worst first: an open breaker, then the worst instance, then the most incidents."""
    with service.database.read() as connection:
        circuits = instances.agent_circuits(connection)
        counts = instances.state_counts(connection)
        troubles = incidents.open_counts(connection)
        active = profiles.active_versions(connection)
        today = {day.agent: day for day in daily_spend(connection, service.clock())}
    states: dict[str, dict[State, int]] = defaultdict(dict)
    worst: dict[str, int] = {}
    for agent, state, rank, count in sorted(counts, key=lambda row: row[2]):
        states[agent][state] = states[agent].get(state, 0) + count
        worst.setdefault(agent, rank)
    summaries = []
    for agent, circuit in circuits.items():
        day = today.get(agent)
        spent = (day.runs, day.alarms, day.input_tokens + day.output_tokens, day.cost_usd) if day else (0, 0, 0, 0.0)
        if agent != incidents.MONITOR_AGENT:
            first = next(iter(states[agent]), None)
            summaries.append(
                AgentSummary(agent, first, states[agent], circuit, troubles.get(agent, 0), active.get(agent), *spent)
            )
    fine = instances.WORST_FIRST.index(State.WAITING)
    return sorted(
        summaries,
        key=lambda each: (each.breaker is Circuit.CLOSED, min(worst.get(each.agent, fine), fine), -each.open_incidents),
    )


def lag_s(service: Service, connection: Connection) -> float:
    reached = checked_to(read_partitions(connection, service.log.partitions))
    return max(service.clock() - reached, 0.0) if reached else 0.0


async def health(service: Service) -> Health:
    backlog = await service.log.backlog()

    def read() -> Health:
        with service.database.read() as connection:
            counts = counters.read(connection)
            own = incidents.list_incidents(connection, "open", incidents.MONITOR_AGENT).items
            lag = lag_s(service, connection)
            return Health(
                ok=not own and lag < LAG_ALERT_S and service.trouble is None,
                spans_stored=backlog.spans_stored,
                backlog=backlog.items,
                lag_s=round(lag, 3),
                open_runs=run_rows.count_open(connection),
                dropped_events=counters.total(counts, counters.EVENTS_DROPPED),
                rule_faults=counters.total(counts, counters.RULE_FAULTS),
                undelivered_alerts=outbox.waiting(connection),
                incidents=own,
                trouble=service.trouble,
            )

    return await asyncio.to_thread(read)
