"""What people do to the fleet. The JSON API and the dashboard both call these; each is one transaction, and blocks."""

from collections.abc import Iterator
from contextlib import contextmanager

from offrail.fleet.incidents import Incident
from offrail.model.errors import InputError
from offrail.model.wire import Admission, Approval, Circuit, Halt, Nudge
from offrail.server.service.fleet_transaction import FleetTransaction
from offrail.server.service.service import Service
from offrail.server.worker.arrivals import release
from offrail.store.db.columns import as_name
from offrail.store.db.database import NotFound
from offrail.store.fleet import instances, profiles
from offrail.store.fleet.incidents import get_incident
from offrail.store.runs import directives, findings, holds, run_rows
from offrail.store.runs.directives import Order, directive_id
from offrail.store.runs.runs import RunSummary, get_run


def halt(service: Service, run_id: str, reason: str = "", by: str = "a person") -> RunSummary:
    """The run and all its children. The result's ``halt`` stays "requested" until the run confirms."""
    with _transaction(service) as transaction:
        run = get_run(transaction.connection, run_id)
        directives.halt_family(transaction.connection, run.id, reason or f"halted by {by}", transaction.now)
        return get_run(transaction.connection, run_id)


def halt_instance(service: Service, agent: str, instance: str, reason: str = "", by: str = "a person") -> Order:
    """Everything that one instance is doing. `offrail run` stops its whole process tree."""
    with _transaction(service) as transaction:
        instance_row = instances.read_instances(transaction.connection, agent, [instance]).get(as_name(instance))
        if instance_row is None:
            raise NotFound(f"the agent {agent!r} has no instance {instance!r}")
        if instance_row.liveness.exit is not None:
            raise InputError("that instance has already exited")
        directive = Halt(directive_id("halt", agent, instance, str(transaction.now)), None, reason or f"halted by {by}")
        order = Order(directive, as_name(agent), as_name(instance), transaction.now)
        directives.issue(transaction.connection, [order])
        # The reply to a hook can carry only what is addressed to its session.
        for run_id in run_rows.open_sessions(transaction.connection, agent, instance):
            directives.halt_family(transaction.connection, run_id, directive.reason, transaction.now)
        return order


def nudge(service: Service, run_id: str, text: str) -> Order:
    """Put a hint before the run's model at its next turn."""
    with _transaction(service) as transaction:
        run = get_run(transaction.connection, run_id)
        if run.outcome != "open":
            raise InputError("that run is over")
        directive = Nudge(directive_id("nudge", run.id, str(transaction.now)), run.id, text)
        order = Order(directive, run.service, run.instance, transaction.now)
        directives.issue(transaction.connection, [order])
        return order


def acknowledge(service: Service, incident_id: str, by: str | None = None) -> Incident:
    """This, `mute` and `resolve` leave a resolved incident as it is."""
    with _transaction(service) as transaction:
        transaction.agent_state(get_incident(transaction.connection, incident_id).agent).incidents.acknowledge(
            incident_id, transaction.now, by
        )
    return _incident(service, incident_id)


def mute(service: Service, incident_id: str, for_s: float, by: str | None = None) -> Incident:
    """Silence this kind of incident for this agent. With ``for_s`` 0 the mute is lifted."""
    with _transaction(service) as transaction:
        agent_state = transaction.agent_state(get_incident(transaction.connection, incident_id).agent)
        agent_state.incidents.mute(incident_id, transaction.now + for_s, transaction.now, by)
    return _incident(service, incident_id)


def resolve(service: Service, incident_id: str, by: str | None = None) -> Incident:
    with _transaction(service) as transaction:
        transaction.agent_state(get_incident(transaction.connection, incident_id).agent).incidents.resolve(
            incident_id, transaction.now, by
        )
    return _incident(service, incident_id)


def answer_hold(service: Service, hold_id: str, approved: bool, reason: str = "") -> holds.Hold:
    """Approve or deny a held call. The first answer stands."""
    with _transaction(service) as transaction:
        hold = holds.get_hold(transaction.connection, hold_id)
        if not release(transaction, hold.agent, hold.id, "approved" if approved else "denied"):
            raise InputError(
                f"that call waits no longer: it was {holds.get_hold(transaction.connection, hold_id).state}"
            )
        approval = Approval(directive_id("approval", hold.id), hold.run_id, hold.name, approved, reason)
        directives.issue(transaction.connection, [Order(approval, hold.agent, hold.instance, transaction.now)])
        return holds.get_hold(transaction.connection, hold_id)


def mark_false_alarm(
    service: Service, run_id: str, finding_id: str, false_alarm: bool = True
) -> findings.StoredFinding:
    with service.database.write() as connection:
        return findings.mark_false_alarm(connection, run_id, finding_id, false_alarm)


def admit(service: Service, agent: str, run_id: str | None = None) -> Admission:
    """A closed breaker answers with no lock and no write."""
    with service.database.read() as connection:
        if instances.agent_circuits(connection, [agent]).get(as_name(agent), Circuit.CLOSED) is Circuit.CLOSED:
            return Admission(True, Circuit.CLOSED)
    with _transaction(service) as transaction:
        return transaction.agent_state(agent).breaker.admit(
            transaction.now, service.settings.breaker, run_id and as_name(run_id)
        )


def reset_breaker(service: Service, agent: str) -> None:
    with _transaction(service) as transaction:
        if not instances.agent_circuits(transaction.connection, [agent]):
            raise NotFound(f"no agent has the name {agent!r}")
        transaction.agent_state(agent).breaker.reset(transaction.now)


def promote(service: Service, version: int) -> profiles.ProfileVersion:
    with service.database.write() as connection:
        return profiles.promote(connection, version, service.clock())


def roll_back(service: Service, agent: str) -> profiles.ProfileVersion | None:
    """Returns the version that is active now, if any."""
    with service.database.write() as connection:
        return profiles.roll_back(connection, agent)


@contextmanager
def _transaction(service: Service) -> Iterator[FleetTransaction]:
    with service.database.write() as connection, FleetTransaction(connection, service, service.clock()) as transaction:
        yield transaction
    service.directive_cache.forget()


def _incident(service: Service, incident_id: str) -> Incident:
    with service.database.read() as connection:
        return get_incident(connection, incident_id)
