"""The newest runs of each of some sessions, newest first."""

from collections.abc import Collection

from msgspec import Struct
from sqlalchemy import ColumnElement, Connection, false, func, select

from offrail.store.db.schema import runs
from offrail.store.db.state import RunProgress


class SessionRow(Struct, frozen=True):
    id: str
    slot: int
    session: str
    started_at: float
    progress: RunProgress


def ended_runs(connection: Connection, sessions: Collection[str], each: int) -> list[SessionRow]:
    # With `listed = true` SQLite would walk all runs in an index that begins with that column.
    return _newest(connection, sessions, each, runs.c.outcome != "open", runs.c.listed != false())


def doubted_runs(connection: Connection, sessions: Collection[str], each: int) -> list[SessionRow]:
    return _newest(connection, sessions, each, runs.c.score > 0)


def _newest(
    connection: Connection, sessions: Collection[str], each: int, *wanted: ColumnElement[bool]
) -> list[SessionRow]:
    place = func.row_number().over(partition_by=runs.c.session, order_by=runs.c.started_at.desc()).label("place")
    ranked = select(runs.c.id, place).where(runs.c.session.in_(sessions), *wanted).subquery()
    query = select(*(runs.c[name] for name in SessionRow.__struct_fields__))
    query = query.where(runs.c.id.in_(select(ranked.c.id).where(ranked.c.place <= each)))
    return [SessionRow(*row) for row in connection.execute(query.order_by(runs.c.started_at.desc()))]
