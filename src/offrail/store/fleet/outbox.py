"""Alerts that wait to be delivered. Each commits with the incident that caused it, and leaves only once sent."""

from collections.abc import Iterable

from msgspec import Struct
from sqlalchemy import Connection, delete, exists, func, insert, select, update

from offrail.fleet.incidents import Notice
from offrail.store.db.schema import outbox


class OutboxRow(Struct, frozen=True):
    id: int
    channel: str
    notice: Notice
    attempts: int
    created_at: float
    due_at: float


def post(connection: Connection, notices: Iterable[tuple[str, Notice]], now: float) -> None:
    """Each notice with the channel that it goes to."""
    fresh = {"created_at": now, "due_at": now, "attempts": 0, "error": ""}
    rows = [{"channel": to, "incident_id": notice.incident.id, "notice": notice} | fresh for to, notice in notices]
    if rows:
        connection.execute(insert(outbox), rows)


def next_delivery(connection: Connection, channel: str, now: float) -> OutboxRow | None:
    """An incident's alerts go in order, so that "resolved" never overtakes "firing"."""
    earlier = outbox.alias()
    behind = exists().where(
        earlier.c.channel == outbox.c.channel, earlier.c.incident_id == outbox.c.incident_id, earlier.c.id < outbox.c.id
    )
    query = select(*(outbox.c[name] for name in OutboxRow.__struct_fields__))
    query = query.where(outbox.c.channel == channel, outbox.c.due_at <= now, ~behind)
    row = connection.execute(query.order_by(outbox.c.due_at, outbox.c.id).limit(1)).first()
    return None if row is None else OutboxRow(*row)


def lease(connection: Connection, delivery: OutboxRow, until: float) -> bool:
    """True for one sender only. If that one dies, the alert falls due again."""
    untouched = update(outbox).where(outbox.c.id == delivery.id, outbox.c.attempts == delivery.attempts)
    return connection.execute(untouched.values(attempts=delivery.attempts + 1, due_at=until)).rowcount > 0


def postpone(connection: Connection, delivery: OutboxRow, until: float, error: str) -> None:
    connection.execute(update(outbox).where(outbox.c.id == delivery.id).values(due_at=until, error=error))


def remove(connection: Connection, delivery: OutboxRow) -> None:
    connection.execute(delete(outbox).where(outbox.c.id == delivery.id))


def waiting(connection: Connection) -> int:
    return connection.scalar(select(func.count()).select_from(outbox)) or 0
