"""The table of log records. It is the whole log for one server, and the archive of each run in a cluster."""

from collections.abc import Iterator, Mapping, Sequence

from msgspec import structs
from sqlalchemy import Connection, bindparam, delete, select, update

from offrail.store.db.database import insert_together
from offrail.store.db.schema import records
from offrail.store.log.event_log import Batch, LogRecord

RECORD = [records.c[name] for name in ("slot", "run_id", "at", "spans", "items", "content")]
SET_ASIDE = ""  # in place of a run's id, which is never empty
_READ_AT_ONCE = 200


def add_records(connection: Connection, added: Sequence[LogRecord], *, queued: bool) -> None:
    """Rows that are ``queued`` still have to be checked."""
    rows = [
        {
            "slot": record.slot,
            "run_id": record.run,
            "at": record.at,
            "spans": record.spans,
            "items": record.items,
            "queued": queued,
            "content": record.content,
        }
        for record in added
    ]
    insert_together(connection, records, rows)


def keep_checked(connection: Connection, batch: Batch, contents: Mapping[int, bytes]) -> None:
    """Keep the records of runs, some with other ``contents``, which are given by their place in the batch."""
    if batch.rows is None:
        kept = (structs.replace(each, content=contents.get(n, each.content)) for n, each in enumerate(batch.records))
        add_records(connection, [record for record in kept if record.run is not None], queued=False)
    elif contents:
        rows = [{"row": batch.rows[place], "content": content} for place, content in contents.items()]
        connection.execute(update(records).where(records.c.id == bindparam("row")), rows)


def run_records(connection: Connection, run_id: str, start: int, stop: int) -> Iterator[LogRecord]:
    """A run's records from the ``start``-th up to the ``stop``-th, in the order in which they were checked."""
    if start >= stop:
        return
    of_run = select(records.c.id).where(records.c.run_id == run_id).order_by(records.c.id)
    rows = connection.scalars(of_run.offset(start).limit(stop - start)).all()
    for first in range(0, len(rows), _READ_AT_ONCE):
        some = select(*RECORD).where(records.c.id.in_(rows[first : first + _READ_AT_ONCE])).order_by(records.c.id)
        yield from (LogRecord(*row) for row in connection.execute(some).all())


def set_aside(connection: Connection, unsound: Batch) -> None:
    """Keep records that could not be checked, but out of their runs, so that no replay meets them again."""
    connection.execute(delete(records).where(records.c.id.in_(unsound.rows or ())))
    add_records(connection, [structs.replace(record, run=SET_ASIDE) for record in unsound.records], queued=False)
