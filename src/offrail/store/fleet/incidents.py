"""Stored incidents. They change only through the server's `FleetTransaction`, under their agent's lock."""

from collections.abc import Sequence
from typing import Literal

from sqlalchemy import Connection, false, func, select, true

from offrail.fleet.incidents import Incident, Stage
from offrail.store.db.database import NotFound, upsert
from offrail.store.db.pages import PAGE_ITEMS, Page, page_rows
from offrail.store.db.schema import incidents

MONITOR_AGENT = ""  # whose incidents are those about offrail itself

StageFilter = Literal["open", "pending", "firing", "acknowledged", "muted", "resolved"]


def list_incidents(
    connection: Connection,
    stage: StageFilter | None = None,
    agent: str | None = None,
    cursor: str | None = None,
    limit: int = PAGE_ITEMS,
) -> Page[Incident]:
    """Newest first. "open" is every stage but resolved."""
    order = (incidents.c.opened_at, incidents.c.id)
    query = select(incidents.c.incident, *order)
    if stage is not None:
        query = query.where(incidents.c.open == (false() if stage == "resolved" else true()))
    if stage not in (None, "open", "resolved"):
        query = query.where(incidents.c.stage == stage)
    if agent is not None:
        query = query.where(incidents.c.agent == agent)
    rows, following = page_rows(connection, query, order, cursor, limit)
    return Page([row.incident for row in rows], following)


def get_incident(connection: Connection, incident_id: str) -> Incident:
    incident: Incident | None = connection.scalar(select(incidents.c.incident).where(incidents.c.id == incident_id))
    if incident is None:
        raise NotFound(f"no incident has the id {incident_id!r}")
    return incident


def open_counts(connection: Connection, by: Literal["agent", "stage"] = "agent") -> dict[str, int]:
    query = select(incidents.c[by], func.count()).where(incidents.c.open == true())
    return dict(connection.execute(query.group_by(incidents.c[by])).all())


def save_incidents(connection: Connection, changed: Sequence[Incident]) -> list[Incident]:
    """Returns those that are new."""
    if not changed:
        return []
    known = set(connection.scalars(select(incidents.c.id).where(incidents.c.id.in_([each.id for each in changed]))))
    rows = [
        {
            "id": incident.id,
            "agent": incident.agent,
            "stage": incident.stage.value,
            "open": incident.stage is not Stage.RESOLVED,
            "opened_at": incident.opened_at,
            "resolved_at": incident.resolved_at,
            "incident": incident,
        }
        for incident in changed
    ]
    upsert(connection, incidents, rows)
    return [incident for incident in changed if incident.id not in known]
