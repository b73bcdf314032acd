"""What the server knows of each agent's drift: its baselines, weekly snapshots and last review."""

from collections.abc import Iterable
from typing import Any

from msgspec import Struct
from sqlalchemy import Connection, delete, select, update

from offrail.fleet.drift.weeks import week_of
from offrail.model.drift import Alert, Baselines, Review, Snapshot
from offrail.store.db.database import NotFound, upsert
from offrail.store.db.pages import PAGE_ITEMS, Page, as_records, page_rows
from offrail.store.db.quality_schema import watches, weeks

WEEKS_READ = 104


class Watch(Struct, frozen=True):
    """``original`` and ``active`` are the figures of the two baselines. All are None in an agent's first week."""

    agent: str
    origin: float  # when its first week began
    looked_at: float | None
    baselines: Baselines | None
    original: Snapshot | None
    active: Snapshot | None
    review: Review | None
    alerts: list[tuple[float, Alert]]  # those that have an incident, each with when it last held


class WatchLine(Struct, frozen=True):
    """One line of a list of agents."""

    agent: str
    looked_at: float | None
    baselines: Baselines | None
    alerts: list[tuple[float, Alert]]


def list_watches(connection: Connection, cursor: str | None = None, limit: int = PAGE_ITEMS) -> Page[WatchLine]:
    """By name."""
    query = select(*(watches.c[name] for name in WatchLine.__struct_fields__))
    rows, following = page_rows(connection, query, [watches.c.agent], cursor, limit, descending=False)
    return Page(as_records(rows, WatchLine), following)


def get_watch(connection: Connection, agent: str) -> Watch:
    found = as_records(connection.execute(select(watches).where(watches.c.agent == agent)).all(), Watch)
    if not found:
        raise NotFound(f"no run of the agent {agent!r} has been summarised yet")
    return found[0]


def drawn_to(connection: Connection) -> dict[str, float]:
    """For every watched agent, the time up to which its runs have been considered."""
    return dict(connection.execute(select(watches.c.agent, watches.c.drawn_to)).all())


def watch_from(connection: Connection, agent: str, at: float) -> None:
    """Begin an agent's weeks at this time, or add whole weeks before them until they reach it."""
    upsert(connection, watches, [{"agent": agent, "origin": at, "drawn_to": 0.0, "alerts": []}], keep=True)
    origin = connection.execute(select(watches.c.origin).where(watches.c.agent == agent)).scalar_one()
    if at < origin:
        update_watch(connection, agent, origin=week_of(origin, at).start)


def update_watch(connection: Connection, agent: str, **values: Any) -> None:
    connection.execute(update(watches).where(watches.c.agent == agent).values(values))


def list_weeks(connection: Connection, agent: str, limit: int = WEEKS_READ) -> list[Snapshot]:
    """Oldest first. The last may be a week that is still under way."""
    newest = select(weeks.c.snapshot).where(weeks.c.agent == agent).order_by(weeks.c.start.desc()).limit(limit)
    return list(connection.scalars(newest))[::-1]


def save_weeks(connection: Connection, agent: str, snapshots: Iterable[Snapshot]) -> None:
    for week in snapshots:
        # Once weeks have been added before it, a week's start may be reckoned a rounding error apart.
        same = weeks.c.start.between(week.period.start - 1, week.period.start + 1)
        connection.execute(delete(weeks).where(weeks.c.agent == agent, same))
        upsert(connection, weeks, [{"agent": agent, "start": week.period.start, "snapshot": week}])
