"""Runs with their children, which may be in other processes and other partitions."""

from msgspec import Struct
from sqlalchemy import Connection, select

from offrail.store.db.pages import as_records
from offrail.store.db.schema import runs


class Member(Struct, frozen=True):
    id: str
    agent: str
    task: str | None
    service: str
    instance: str
    outcome: str
    steps: int
    tool_calls: int
    input_tokens: int
    output_tokens: int
    cost_usd: float | None


_MEMBER = [runs.c[name] for name in Member.__struct_fields__]


def descendants(connection: Connection, run_id: str) -> list[Member]:
    """The run itself and all below it. UNION drops repeats, so parents that form a circle do no harm."""
    found = select(runs.c.id).where(runs.c.id == run_id).cte(recursive=True)
    found = found.union(select(runs.c.id).where(runs.c.parent == found.c.id))
    return as_records(connection.execute(select(*_MEMBER).where(runs.c.id.in_(select(found.c.id)))).all(), Member)


def ancestors(connection: Connection, run_id: str) -> list[Member]:
    """The run itself and all above it."""
    found = select(runs.c.id, runs.c.parent).where(runs.c.id == run_id).cte(recursive=True)
    found = found.union(select(runs.c.id, runs.c.parent).where(runs.c.id == found.c.parent))
    return as_records(connection.execute(select(*_MEMBER).where(runs.c.id.in_(select(found.c.id)))).all(), Member)
