"""The timers of runs, instances and agents. Each is the ``due_at`` of its row."""

from collections.abc import Iterable
from typing import Literal, NamedTuple

from sqlalchemy import Connection, update

from offrail.store.db.schema import metadata


class Timer(NamedTuple):
    table: Literal["runs", "instances", "agents"]
    key: tuple[str, ...]


def postpone(connection: Connection, timers: Iterable[Timer], until: float) -> None:
    for timer in timers:
        table = metadata.tables[timer.table]
        its_row = (column == value for column, value in zip(table.primary_key, timer.key, strict=True))
        connection.execute(update(table).where(*its_row).values(due_at=until))
