"""Calls that wait for a person."""

from collections.abc import Collection
from typing import Literal

from msgspec import Struct, structs
from sqlalchemy import Connection, select, update

from offrail.store.db.database import NotFound, upsert
from offrail.store.db.pages import PAGE_ITEMS, Page, as_records, page_rows
from offrail.store.db.schema import holds

HoldState = Literal["waiting", "approved", "denied", "expired"]


class Hold(Struct, frozen=True):
    id: str
    run_id: str
    name: str  # what the agent calls this hold
    agent: str
    instance: str
    tool: str
    arguments: str | None
    reason: str
    held_at: float
    expires_at: float | None
    state: HoldState = "waiting"


def add_hold(connection: Connection, hold: Hold) -> None:
    upsert(connection, holds, [structs.asdict(hold)], keep=True)


def get_hold(connection: Connection, hold_id: str) -> Hold:
    rows = connection.execute(select(holds).where(holds.c.id == hold_id)).all()
    if not rows:
        raise NotFound(f"no held call has the id {hold_id!r}")
    return as_records(rows, Hold)[0]


def list_holds(
    connection: Connection,
    state: HoldState | None = "waiting",
    run_id: str | None = None,
    cursor: str | None = None,
    limit: int = PAGE_ITEMS,
) -> Page[Hold]:
    """Newest first."""
    query = select(holds)
    if state is not None:
        query = query.where(holds.c.state == state)
    if run_id is not None:
        query = query.where(holds.c.run_id == run_id)
    rows, following = page_rows(connection, query, (holds.c.held_at, holds.c.id), cursor, limit)
    return Page(as_records(rows, Hold), following)


def waiting_holds(connection: Connection, run_ids: Collection[str]) -> list[Hold]:
    query = select(holds).where(holds.c.run_id.in_(run_ids), holds.c.state == "waiting")
    return as_records(connection.execute(query).all(), Hold) if run_ids else []


def settle_hold(connection: Connection, hold_id: str, state: HoldState) -> bool:
    """False if the call was no longer waiting: the first answer stands."""
    waiting = update(holds).where(holds.c.id == hold_id, holds.c.state == "waiting")
    return connection.execute(waiting.values(state=state)).rowcount > 0
