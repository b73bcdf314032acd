"""Whole databases: a backup while the server runs, and the move from SQLite to PostgreSQL."""

import os
import sqlite3
from contextlib import closing
from pathlib import Path

from sqlalchemy import Connection, Table, func, insert, select

from offrail.model.errors import InputError
from offrail.store.db.database import Database, allow_pauses
from offrail.store.db.quality_schema import metadata  # with the tables of both schema modules
from offrail.store.migrations import upgrade

_ROWS_AT_ONCE = 500


def back_up(database: Database, target: Path) -> None:
    """A consistent copy that `offrail serve --db` opens as it is."""
    if database.path is None:
        raise InputError("back PostgreSQL up with its own tools, such as pg_dump")
    if target.exists():
        raise InputError(f"{target}: already exists")
    unfinished = target.with_name(f".{target.name}.{os.getpid()}.partial")
    try:
        with closing(sqlite3.connect(database.path)) as source:
            source.execute("VACUUM INTO ?", (str(unfinished),))
        with unfinished.open("rb+") as written:
            os.fsync(written.fileno())
        unfinished.rename(target)
    except sqlite3.Error as error:
        raise InputError(f"{target}: cannot be written: {error}") from None
    finally:
        unfinished.unlink(missing_ok=True)


def move(source: Database, url: str) -> int:
    """Copy every row in one transaction, so that a failure leaves the target empty. Returns how many."""
    with closing(Database(url)) as target:
        if source.path is None or target.path is not None:
            raise InputError("the move goes from a SQLite file to a postgresql:// URL")
        upgrade(target)
        # With the source's write lock held, what is copied is one moment's state even if a server still runs.
        with source.write() as reader, target.write() as writer:
            allow_pauses(writer)
            if any(writer.execute(select(table).limit(1)).first() for table in metadata.sorted_tables):
                raise InputError(f"{target.name} already holds offrail's data; move into an empty database")
            return sum(_copy(reader, writer, table) for table in metadata.sorted_tables)


def _copy(reader: Connection, writer: Connection, table: Table) -> int:
    count = 0
    for rows in reader.execute(select(table)).mappings().partitions(_ROWS_AT_ONCE):
        writer.execute(insert(table), [dict(row) for row in rows])
        count += len(rows)
    serial = table.autoincrement_column
    if serial is not None:
        # SQLite remembers ids that were used and deleted; a log position may be one of them.
        used = reader.exec_driver_sql("SELECT seq FROM sqlite_sequence WHERE name = ?", (table.name,)).scalar()
        if last := used or reader.scalar(select(func.max(serial))):
            writer.execute(select(func.setval(func.pg_get_serial_sequence(table.name, serial.name), last)))
    return count
