"""Stored agents and their instances."""

from collections.abc import Collection, Iterable, Sequence

from msgspec import Struct, structs
from sqlalchemy import Connection, bindparam, delete, func, select

from offrail.fleet.incidents import Incidents
from offrail.fleet.liveness import Instance, State, View
from offrail.model.wire import Circuit
from offrail.store.db.database import insert_or_lock, upsert
from offrail.store.db.pages import Page, page_rows
from offrail.store.db.schema import agents, instances
from offrail.store.db.state import AgentState

WORST_FIRST = (State.STUCK, State.OFFLINE, State.POSSIBLY_STUCK, State.UNKNOWN, State.WAITING, State.BUSY, State.IDLE)


class InstanceRow(Struct):
    """An instance's machine, and what the server keeps beside it."""

    liveness: Instance
    excused_to: float
    stream: str | None = None  # with ``seq``, the last entry taken that belonged to no run
    seq: int = -1

    def excuse(self, outages: Iterable[tuple[float, float]]) -> None:
        """Outages are applied when a row is next read, so that a restart does not rewrite the whole fleet."""
        for start, end in outages:
            if end > self.excused_to:
                self.liveness.excuse(start, end)
                self.excused_to = end


_ROW = [instances.c[name] for name in InstanceRow.__struct_fields__]
# Built once, as a batch of heartbeats asks it for every agent and building costs more than asking.
_NAMED_ROWS = select(instances.c.instance, *_ROW).where(
    instances.c.agent == bindparam("of"), instances.c.instance.in_(bindparam("names", expanding=True))
)


def lock_agent_states(connection: Connection, names: Collection[str], now: float) -> dict[str, AgentState]:
    """New and known agents are locked in one order, so that two transactions do not wait for each other.

    The order is descending, which lets a transaction add the monitor's own state, with its empty name, at any time.
    """
    rows = [_agent_row(AgentState(Incidents(name), now), None) for name in sorted(names, reverse=True)]
    insert_or_lock(connection, agents, rows)
    return read_agent_states(connection, names)


def save_agent_states(connection: Connection, agent_states: Iterable[tuple[AgentState, float | None]]) -> None:
    """Each with the time at which a timer must look at it."""
    upsert(connection, agents, [_agent_row(agent_state, due_at) for agent_state, due_at in agent_states])


def read_agent_states(connection: Connection, names: Collection[str] | None = None) -> dict[str, AgentState]:
    query = select(agents.c.name, agents.c.ledger)
    return dict(connection.execute(query if names is None else query.where(agents.c.name.in_(names))).all())


def tripped_agent_states(connection: Connection) -> dict[str, AgentState]:
    """Those whose breaker is not closed."""
    tripped = agents.c.circuit.in_([Circuit.OPEN.value, Circuit.HALF_OPEN.value])
    return dict(connection.execute(select(agents.c.name, agents.c.ledger).where(tripped)).all())


def timed_agent_states(connection: Connection) -> dict[str, AgentState]:
    """Those with a timer, such as the end of a mute."""
    return dict(connection.execute(select(agents.c.name, agents.c.ledger).where(agents.c.due_at.is_not(None))).all())


def namesakes(connection: Connection, names: Collection[str]) -> list[tuple[str, str]]:
    """Each agent that has an instance of one of these names, with that name."""
    query = select(instances.c.agent, instances.c.instance).where(instances.c.instance.in_(names))
    return [(agent, name) for agent, name in connection.execute(query.order_by(instances.c.agent))]


def agent_circuits(connection: Connection, names: Collection[str] | None = None) -> dict[str, Circuit]:
    query = select(agents.c.name, agents.c.circuit).order_by(agents.c.name)
    rows = connection.execute(query if names is None else query.where(agents.c.name.in_(names)))
    return {name: Circuit(circuit) for name, circuit in rows}


def due_agents(connection: Connection, now: float, limit: int) -> Sequence[str]:
    return connection.scalars(select(agents.c.name).where(agents.c.due_at <= now).limit(limit)).all()


def read_instances(connection: Connection, agent: str, names: Collection[str]) -> dict[str, InstanceRow]:
    return {
        row[0]: InstanceRow(*row[1:]) for row in connection.execute(_NAMED_ROWS, {"of": agent, "names": list(names)})
    }


def save_instances(connection: Connection, instance_rows: Iterable[tuple[InstanceRow, View]]) -> None:
    rows = [
        structs.asdict(instance_row)
        | {
            "agent": view.agent,
            "instance": view.instance,
            "state": view.state.value,
            "rank": rank(view),
            "due_at": instance_row.liveness.next_deadline,
        }
        for instance_row, view in instance_rows
    ]
    upsert(connection, instances, rows)


def forget_instance(connection: Connection, agent: str, instance: str) -> None:
    connection.execute(delete(instances).where(instances.c.agent == agent, instances.c.instance == instance))


def due_instances(connection: Connection, now: float, limit: int) -> list[tuple[str, str]]:
    query = select(instances.c.agent, instances.c.instance).where(instances.c.due_at <= now)
    return [(agent, name) for agent, name in connection.execute(query.order_by(instances.c.due_at).limit(limit))]


def list_instances(
    connection: Connection, agent: str | None, state: State | None, cursor: str | None, limit: int
) -> Page[InstanceRow]:
    """Worst first."""
    order = (instances.c.rank, instances.c.agent, instances.c.instance)
    query = select(*_ROW, *order)
    if agent is not None:
        query = query.where(instances.c.agent == agent)
    if state is not None:
        query = query.where(instances.c.state == state.value)
    rows, following = page_rows(connection, query, order, cursor, limit, descending=False)
    return Page([InstanceRow(*row[: len(_ROW)]) for row in rows], following)


def state_counts(connection: Connection) -> list[tuple[str, State, int, int]]:
    """Agent, state, rank and number of instances."""
    group = (instances.c.rank, instances.c.agent)
    rows = connection.execute(select(*group, func.count()).group_by(*group))
    return [(agent, (*WORST_FIRST, State.OFFLINE)[place], place, count) for place, agent, count in rows]


def rank(view: View) -> int:
    """0 is the worst. A clean exit comes last of all."""
    return len(WORST_FIRST) if view.state is State.OFFLINE and view.clean_exit else WORST_FIRST.index(view.state)


def _agent_row(agent_state: AgentState, due_at: float | None) -> dict[str, object]:
    return {
        "name": agent_state.incidents.agent,
        "circuit": agent_state.breaker.state.value,
        "due_at": due_at,
        "ledger": agent_state,
    }
