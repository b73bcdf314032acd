"""What people do to incidents. All but `reopen` leave a resolved incident as it is."""

from collections.abc import Callable

from msgspec import Struct

from offrail.fleet.incidents import Incident, Incidents
from offrail.model.errors import InputError
from offrail.server.operations.commands import changing_fleet
from offrail.server.service.service import Service
from offrail.store.db.database import NotFound
from offrail.store.fleet import instances
from offrail.store.fleet.incidents import get_incident


class Mute(Struct, frozen=True):
    """Incidents of this kind in this agent page nobody until then."""

    agent: str
    kind: str
    until: float


def acknowledge(service: Service, incident_id: str, by: str | None = None) -> Incident:
    return _change(service, incident_id, lambda incidents, _, now: incidents.acknowledge(incident_id, now, by))


def mute(service: Service, incident_id: str, for_s: float, by: str | None = None) -> Incident:
    """Silence this kind of incident for this agent. With ``for_s`` 0 the mute is lifted."""
    return _change(service, incident_id, lambda incidents, _, now: incidents.mute(incident_id, now + for_s, now, by))


def resolve(service: Service, incident_id: str, by: str | None = None) -> Incident:
    return _change(service, incident_id, lambda incidents, _, now: incidents.resolve(incident_id, now, by))


def reopen(service: Service, incident_id: str, by: str | None = None) -> Incident:
    """It pages again, since the channels were told that it was over."""

    def take_back(incidents: Incidents, incident: Incident, now: float) -> None:
        if incident.id not in incidents.open and not incidents.reopen(incident, now, service.settings.alerts, by):
            raise InputError("the cause of that incident has gone")

    return _change(service, incident_id, take_back)


def list_mutes(service: Service, agent: str | None = None) -> list[Mute]:
    with service.database.read() as connection:
        states = instances.timed_agent_states(connection)
    mutes = (Mute(name, *mute) for name, state in sorted(states.items()) for mute in state.incidents.mutes.items())
    return [mute for mute in mutes if agent in (None, mute.agent) and mute.until > service.clock()]


def lift_mute(service: Service, agent: str, kind: str) -> None:
    with changing_fleet(service) as transaction:
        known = instances.agent_circuits(transaction.connection, [agent])
        if not (known and transaction.agent_state(agent).incidents.unmute(kind)):
            raise NotFound(f"{kind!r} is not muted for that agent")


def _change(service: Service, incident_id: str, change: Callable[[Incidents, Incident, float], object]) -> Incident:
    with changing_fleet(service) as transaction:
        agent = get_incident(transaction.connection, incident_id).agent
        incidents = transaction.agent_state(agent).incidents
        change(incidents, get_incident(transaction.connection, incident_id), transaction.now)  # read under the lock
    with service.database.read() as connection:
        return get_incident(connection, incident_id)
