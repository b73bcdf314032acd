"""When each periodic job is next due. Whoever moves that time on has the turn, so a job fires once in a cluster."""

from sqlalchemy import Connection, select, update

from offrail.store.db.database import upsert
from offrail.store.db.schema import jobs

_SKEW_S = 60  # between the clocks of two workers


def due_times(connection: Connection) -> dict[str, float]:
    return dict(connection.execute(select(jobs.c.name, jobs.c.due_at)).all())


def take_turn(connection: Connection, name: str, now: float, again_at: float, period_s: float) -> bool:
    """True for one caller only. A job that has never run is due at once, as is one whose period was cut."""
    upsert(connection, jobs, [{"name": name, "due_at": now}], keep=True)
    due = update(jobs).where(jobs.c.name == name, (jobs.c.due_at <= now) | (jobs.c.due_at > now + period_s + _SKEW_S))
    return connection.execute(due.values(due_at=again_at)).rowcount > 0


def reschedule(connection: Connection, name: str, due_at: float) -> None:
    connection.execute(update(jobs).where(jobs.c.name == name).values(due_at=due_at))
