"""What people do to the fleet. The JSON API and the dashboard both call these; each is one transaction, and blocks."""

from collections.abc import Iterator
from contextlib import contextmanager

from offrail.model.errors import InputError
from offrail.model.wire import Admission, Approval, Circuit, Nudge
from offrail.server.service.fleet_transaction import FleetTransaction
from offrail.server.service.service import Service
from offrail.server.worker.arrivals import release
from offrail.store.db.columns import as_name
from offrail.store.db.database import NotFound
from offrail.store.fleet import instances, profiles
from offrail.store.quality import summaries
from offrail.store.runs import directives, findings, holds
from offrail.store.runs.directives import Order, directive_id
from offrail.store.runs.runs import get_run


def nudge(service: Service, run_id: str, text: str) -> Order:
    """Put a hint before the run's model at its next turn."""
    with changing_fleet(service) as transaction:
        run = get_run(transaction.connection, run_id)
        if run.outcome != "open":
            raise InputError("that run is over")
        directive = Nudge(directive_id("nudge", run.id, str(transaction.now)), run.id, text)
        order = Order(directive, run.service, run.instance, transaction.now)
        directives.issue(transaction.connection, [order])
        return order


def answer_hold(service: Service, hold_id: str, approved: bool, reason: str = "") -> holds.Hold:
    """Approve or deny a held call. The first answer stands."""
    with changing_fleet(service) as transaction:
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
    """The run's incidents and its part in drift follow the alarms that still stand."""
    with changing_fleet(service) as transaction:
        connection, now = transaction.connection, transaction.now
        run = get_run(connection, run_id)
        incidents = transaction.agent_state(run.agent).incidents
        marked = findings.mark_false_alarm(connection, run_id, finding_id, false_alarm)
        alarms = findings.standing_alarms(connection, run_id)
        summaries.restate_alarms(connection, run_id, now)
        if false_alarm:
            incidents.revise(run.id, alarms, now)
        elif now - run.seen_at < service.settings.alerts.quiet_s:
            transaction.finding(run, marked.finding)
        return marked


def admit(service: Service, agent: str, run_id: str | None = None) -> Admission:
    """A closed breaker answers with no lock and no write."""
    with service.database.read() as connection:
        if instances.agent_circuits(connection, [agent]).get(as_name(agent), Circuit.CLOSED) is Circuit.CLOSED:
            return Admission(True, Circuit.CLOSED)
    with changing_fleet(service) as transaction:
        return transaction.agent_state(agent).breaker.admit(
            transaction.now, service.settings.breaker, run_id and as_name(run_id)
        )


def reset_breaker(service: Service, agent: str) -> None:
    with changing_fleet(service) as transaction:
        if not instances.agent_circuits(transaction.connection, [agent]):
            raise NotFound(f"no agent has the name {agent!r}")
        transaction.agent_state(agent).breaker.reset(transaction.now)


def promote(service: Service, version: int) -> profiles.ProfileVersion:
    with service.database.write() as connection:
        return profiles.promote(connection, version, service.clock())


def roll_back(service: Service, agent: str, version: int | None = None) -> profiles.ProfileVersion | None:
    """Returns the version that is active now, if any."""
    with service.database.write() as connection:
        return profiles.roll_back(connection, agent, version)


@contextmanager
def changing_fleet(service: Service) -> Iterator[FleetTransaction]:
    with service.database.write() as connection, FleetTransaction(connection, service, service.clock()) as transaction:
        yield transaction
    service.directive_cache.forget()
