"""Runs, tokens and cost for each agent and day. Kept as running sums, so they outlive the runs and read at once."""

from collections.abc import Iterable

from msgspec import Struct, structs
from sqlalchemy import Connection, select

from offrail.store.db.database import upsert
from offrail.store.db.pages import as_records
from offrail.store.db.schema import spend

DAY_S = 86_400


class Spend(Struct):
    agent: str
    day: int  # whole days since the epoch, in UTC; a run counts on the day that it began
    runs: int = 0
    alarms: int = 0  # runs with an alarm
    input_tokens: int = 0
    output_tokens: int = 0
    cost_usd: float = 0.0


def day_of(moment: float) -> int:
    return int(moment // DAY_S)


def add_spend(connection: Connection, changes: Iterable[Spend]) -> None:
    ordered = sorted(changes, key=lambda change: (change.day, change.agent))
    upsert(connection, spend, [structs.asdict(change) for change in ordered], add=True)


def daily_spend(connection: Connection, since: float, agent: str | None = None) -> list[Spend]:
    """Oldest first, from the day that holds ``since``."""
    query = select(spend).where(spend.c.day >= day_of(since)).order_by(spend.c.day, spend.c.agent)
    if agent is not None:
        query = query.where(spend.c.agent == agent)
    return as_records(connection.execute(query).all(), Spend)
