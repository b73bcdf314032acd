"""Dashboard sessions that were ended early, so that every server refuses a copy of their cookie."""

from sqlalchemy import Connection, delete, select

from offrail.store.db.database import upsert
from offrail.store.db.schema import logouts


def add(connection: Connection, session: str, now: float, lasts_s: float) -> None:
    """Those that have run out by themselves are forgotten."""
    connection.execute(delete(logouts).where(logouts.c.at < now - lasts_s))
    upsert(connection, logouts, [{"session": session, "at": now}], keep=True)


def holds(connection: Connection, session: str) -> bool:
    return connection.scalar(select(logouts.c.at).where(logouts.c.session == session)) is not None
