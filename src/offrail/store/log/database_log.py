"""The log as a table with one partition. It needs no other server."""

import asyncio
import threading
import time
from collections.abc import Sequence
from contextlib import suppress

from sqlalchemy import ColumnElement, Connection, delete, exists, func, select

from offrail.store.db.database import Database
from offrail.store.db.schema import records
from offrail.store.log.event_log import Backlog, Batch, LogRecord, Receipt
from offrail.store.log.group_commit import GroupCommit
from offrail.store.log.partitions import add_partitions, read_partitions, spans_kept
from offrail.store.log.records import RECORD, add_records

NAME = "database"

BATCH_RECORDS = 1000
BATCH_BYTES = 2**20
_POLL_S = 0.25  # for what another process appended
_GATHER_S = 0.025  # between batches, as each costs some milliseconds however little it holds
_RUNLESS_KEPT_S = 600  # heartbeats and ticks, whose whole effect is in the stored state
_TRIMMED_AT_ONCE = 5000
_APPEND_LOCK = 0x6F66666C6F67


class _Waiting:
    """The rows that are not checked yet. Their sums are kept in parts, as a long backlog is slow to read."""

    def __init__(self) -> None:
        self._parts: list[tuple[int, int, int]] = []  # the last row, spans and items
        self._lock = threading.Lock()

    def count(self, database: Database) -> Backlog:
        with self._lock, database.read() as connection:
            checked, positions = spans_kept(connection)
            position = positions.get(NAME, 0)
            parts = [part for part in self._parts if part[0] > position]
            if parts:
                parts[:1] = _summed(connection, records.c.id > position, records.c.id <= parts[0][0])
            self._parts = parts + _summed(connection, records.c.id > (parts[-1][0] if parts else position))
            return Backlog(checked + sum(part[1] for part in self._parts), sum(part[2] for part in self._parts))


def _summed(connection: Connection, *rows: ColumnElement[bool]) -> list[tuple[int, int, int]]:
    sums = select(func.max(records.c.id), func.sum(records.c.spans), func.sum(records.c["items"]))
    last, spans, items = connection.execute(sums.where(*rows, records.c.queued)).one()
    return [] if last is None else [(last, int(spans), int(items))]


class DatabaseLog:
    largest_bytes = 256 * 2**20

    def __init__(self, database: Database) -> None:
        self.partitions = [NAME]
        self._database = database
        self._group = GroupCommit(self._write)
        self._appended = asyncio.Event()
        self._taken_at = 0.0
        self._waiting = _Waiting()

    async def open(self) -> None:
        with self._database.write() as connection:
            add_partitions(connection, self.partitions)

    async def append(self, records: Sequence[LogRecord]) -> Receipt:
        return {0: await self._group.append(records)}

    async def tick(self, records: Sequence[LogRecord], period: int) -> None:
        await self.append(records)

    async def take(self) -> Batch:
        await asyncio.sleep(self._taken_at + _GATHER_S - time.monotonic())
        while True:
            self._appended.clear()
            if batch := await asyncio.to_thread(self._next):
                self._taken_at = time.monotonic()
                return batch
            with suppress(TimeoutError):
                async with asyncio.timeout(_POLL_S):
                    await self._appended.wait()

    async def settle(self, batch: Batch, done: bool) -> None:
        """The position alone says what is done."""

    async def backlog(self) -> Backlog:
        return await asyncio.to_thread(self._waiting.count, self._database)

    async def trim(self, now: float) -> None:
        while await asyncio.to_thread(self._trim_some, now - _RUNLESS_KEPT_S):
            pass

    async def close(self) -> None:
        await self._group.finish()

    async def _write(self, added: list[LogRecord]) -> int:
        position = await asyncio.to_thread(self._insert, added)
        self._appended.set()
        return position

    def _insert(self, added: list[LogRecord]) -> int:
        with self._database.write() as connection:
            if self._database.path is None:
                # Rows must become visible in the order of their ids, or the position would pass over some.
                connection.execute(select(func.pg_advisory_xact_lock(_APPEND_LOCK)))
            add_records(connection, added, queued=True)
            return connection.scalar(select(func.max(records.c.id))) or 0

    def _next(self) -> Batch | None:
        with self._database.read() as connection:
            after = read_partitions(connection, self.partitions)[0].position
            rows, full = _following(connection, after)
            if not rows:
                return None
            found = select(*RECORD).where(records.c.id.between(rows[0], rows[-1]), records.c.queued)
            taken = [LogRecord(*row) for row in connection.execute(found.order_by(records.c.id))]
            return Batch(0, rows[-1], taken, after, rows, full)

    def _trim_some(self, before: float) -> bool:
        with self._database.write() as connection:
            position = read_partitions(connection, self.partitions)[0].position
            spent = select(records.c.id).where(
                records.c.run_id.is_(None), records.c.id < position, records.c.at < before
            )
            trimmed = connection.execute(delete(records).where(records.c.id.in_(spent.limit(_TRIMMED_AT_ONCE))))
            return trimmed.rowcount == _TRIMMED_AT_ONCE


def _following(connection: Connection, after: int) -> tuple[list[int], bool]:
    """The rows of the batch after this position, and whether it is full."""
    sizes = select(records.c.id, func.length(records.c.content)).where(records.c.id > after, records.c.queued)
    rows, room = [], BATCH_BYTES
    with connection.execute(sizes.order_by(records.c.id).limit(BATCH_RECORDS)) as sized:
        for row, size in sized:
            rows.append(row)
            if (room := room - size) <= 0:
                break
    return rows, room <= 0 or len(rows) == BATCH_RECORDS


def first_records(connection: Connection, after: int, spans: int) -> list[LogRecord]:
    """Those of the batch after this position that begin a run with at least so many ``spans``."""
    last, other = max(_following(connection, after)[0], default=after), records.alias()
    earlier = exists().where(other.c.run_id == records.c.run_id, other.c.id < records.c.id)
    found = select(*RECORD).where(records.c.id > after, records.c.id <= last, records.c.spans >= spans, ~earlier)
    return [LogRecord(*row) for row in connection.execute(found.order_by(records.c.id))]


def runs_are_queued(connection: Connection) -> bool:
    """Another log may take over only when this one has no run's records left to check."""
    waiting = select(records.c.id).where(
        records.c.id > read_partitions(connection, [NAME])[0].position, records.c.queued
    )
    return connection.scalar(waiting.where(records.c.run_id.is_not(None)).limit(1)) is not None
