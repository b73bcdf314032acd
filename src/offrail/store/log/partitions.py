"""How far each partition of the log has been checked. Moving that position is what commits a batch."""

from collections.abc import Sequence

from msgspec import Struct, structs
from sqlalchemy import Connection, func, select, update

from offrail.store.db import counters
from offrail.store.db.database import upsert
from offrail.store.db.pages import as_records
from offrail.store.db.schema import partitions


class Partition(Struct, frozen=True):
    name: str
    position: int = 0
    spans: int = 0  # checked so far, each counted once
    checked_to: float | None = None  # everything received before this time has been checked
    outages: tuple[tuple[float, float], ...] = ()  # recent times in which the server could not hear anyone


class Overtaken(Exception):
    """Another worker has moved the position, so this one's work must be thrown away."""


def add_partitions(connection: Connection, names: Sequence[str]) -> None:
    """A new log goes on from the time at which the last one stopped, so the gap between them is an outage."""
    stopped_at = latest_time(connection)
    upsert(
        connection, partitions, [structs.asdict(Partition(name, checked_to=stopped_at)) for name in names], keep=True
    )


def latest_time(connection: Connection) -> float | None:
    """The furthest that any partition of any log has been checked to."""
    latest: float | None = connection.scalar(select(func.max(partitions.c.checked_to)))
    return latest


def read_partitions(connection: Connection, names: Sequence[str]) -> list[Partition]:
    rows = connection.execute(select(partitions).where(partitions.c.name.in_(names))).all()
    found = {partition.name: partition for partition in as_records(rows, Partition)}
    return [found.get(name) or Partition(name) for name in names]


def advance(connection: Connection, before: Partition, after: Partition) -> None:
    """Call it first in the transaction: it fences off any other worker that began from the same position."""
    unmoved = update(partitions).where(partitions.c.name == before.name, partitions.c.position == before.position)
    if not connection.execute(unmoved.values(structs.asdict(after))).rowcount:
        raise Overtaken


def checked_to(every: Sequence[Partition]) -> float:
    """The time up to which silence is really silence, and not a backlog."""
    return min(partition.checked_to or 0.0 for partition in every)


def spans_kept(connection: Connection) -> tuple[int, dict[str, int]]:
    """The checked spans that are still stored, and the positions at the same instant."""
    rows = connection.execute(select(partitions.c.name, partitions.c.position, partitions.c.spans)).all()
    expired = counters.total(counters.read(connection), counters.SPANS_EXPIRED)
    return max(sum(row.spans for row in rows) - expired, 0), {row.name: row.position for row in rows}
