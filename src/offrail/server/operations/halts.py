"""Halting runs and instances, and saying where that cannot work."""

from sqlalchemy import Connection

from offrail.fleet.liveness import Instance
from offrail.model.errors import InputError
from offrail.model.wire import Halt, Source
from offrail.server.operations.commands import changing_fleet
from offrail.server.service.service import Service
from offrail.store.db.columns import as_name
from offrail.store.db.database import NotFound
from offrail.store.fleet import instances
from offrail.store.runs import directives, run_rows
from offrail.store.runs.directives import Order, directive_id
from offrail.store.runs.families import descendants
from offrail.store.runs.run_rows import RunRow
from offrail.store.runs.runs import RunSummary, get_run

_NO_WAY_BACK = "OpenTelemetry only sends, so nothing would hear a halt. Add a guard, or start it with `offrail run`."
_ONLY_WATCHES = 'What reports it only watches. A guard needs `mode="enforce"`; `offrail run` can stop any program.'


def run_obstacle(connection: Connection, run_id: str) -> str | None:
    """Why a halt would stop neither the run nor any of its children. None if it may."""
    family = [member.id for member in descendants(connection, run_id) if member.outcome == "open"]
    obstacles = [_obstacle(row) for row in run_rows.read_rows(connection, family).values()]
    return None if None in obstacles else next(iter(obstacles), "It is over.")


def instance_obstacle(instance: Instance) -> str | None:
    """Hooks, and clients that send only heartbeats, find a halt in their next reply."""
    if instance.senders.streams:
        return None if instance.senders.can_halt else _ONLY_WATCHES
    return _NO_WAY_BACK if instance.feeds.keys() <= {Source.SPAN} else None


def halt(service: Service, run_id: str, reason: str = "", by: str = "a person") -> RunSummary:
    """The run and all its children. The result's ``halt`` stays "requested" until the run confirms."""
    with changing_fleet(service) as transaction:
        run = get_run(transaction.connection, run_id)
        directives.halt_family(transaction.connection, run.id, reason or f"halted by {by}", transaction.now)
        return get_run(transaction.connection, run_id)


def halt_instance(service: Service, agent: str, instance: str, reason: str = "", by: str = "a person") -> Order:
    """Everything that one instance is doing. `offrail run` stops its whole process tree."""
    with changing_fleet(service) as transaction:
        instance_row = instances.read_instances(transaction.connection, agent, [instance]).get(as_name(instance))
        if instance_row is None:
            raise NotFound(f"the agent {agent!r} has no instance {instance!r}")
        if instance_row.liveness.exit is not None:
            raise InputError("that instance has already exited")
        name = directive_id("halt", agent, instance, str(transaction.now))
        directive = Halt(name, None, reason or f"halted by {by}", streams=tuple(instance_row.liveness.senders.streams))
        order = Order(directive, as_name(agent), as_name(instance), transaction.now)
        directives.issue(transaction.connection, [order])
        # The reply to a hook can carry only what is addressed to its session.
        for run_id in run_rows.open_sessions(transaction.connection, agent, instance):
            directives.halt_family(transaction.connection, run_id, directive.reason, transaction.now)
        return order


def withdraw_instance_halt(service: Service, agent: str, instance: str, by: str = "a person") -> None:
    with changing_fleet(service) as transaction:
        names = as_name(agent), as_name(instance)
        if not directives.drop_instance_halts(
            transaction.connection, *names, (), transaction.now, f"withdrawn by {by}"
        ):
            raise InputError("no halt of that instance is waiting")


def _obstacle(row: RunRow) -> str | None:
    if row.source == "otlp":
        return _NO_WAY_BACK
    return _ONLY_WATCHES if row.progress.halts is False else None
