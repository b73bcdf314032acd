"""The event log: what receivers append and workers take, behind one small interface.

Records with one key go to one partition, and a partition hands out one batch at a time, so a run stays in order.
A batch may be handed out more than once. The position in `offrail.store.partitions` makes that harmless.
"""

from collections.abc import Sequence
from typing import Protocol
from zlib import crc32

from msgspec import Struct

SLOTS = 256  # a run is stored with its slot, which stays the same whatever the number of partitions


def slot_of(key: str) -> int:
    return crc32(key.encode()) % SLOTS


class LogRecord(Struct, frozen=True, array_like=True, gc=False):
    """One encoded payload. Its ``run``, or else its instance, decides the ``slot``."""

    slot: int
    run: str | None
    at: float  # when it was received
    spans: int
    items: int  # spans, events and heartbeats
    content: bytes


class Batch(Struct, frozen=True):
    partition: int
    position: int  # of its last record
    records: list[LogRecord]
    after: int  # the partition's position when it was read
    rows: list[int] | None = None  # the row of each record, for a log that lives in the database
    full: bool = False  # so more is likely to be waiting


class Backlog(Struct, frozen=True):
    """``spans_stored`` includes the spans among the ``items`` that wait to be checked."""

    spans_stored: int
    items: int


Receipt = dict[int, int]  # for each partition, the position that covers what was appended


class Log(Protocol):
    """Every method but `close` may raise StoreUnavailable."""

    partitions: list[str]  # their names, once it is open; another log has other names
    largest_bytes: int  # of one record

    async def open(self) -> None: ...

    async def append(self, records: Sequence[LogRecord]) -> Receipt:
        """Return only once the records would survive a crash."""

    async def tick(self, records: Sequence[LogRecord], period: int) -> None:
        """Append one record to each partition, unless another receiver is known to have done so for this period."""

    async def take(self) -> Batch:
        """Wait for a batch that no other worker is known to hold."""

    async def settle(self, batch: Batch, done: bool) -> None:
        """Release a batch. Unless it is ``done``, it is handed out again."""

    async def backlog(self) -> Backlog: ...

    async def trim(self, now: float) -> None:
        """Let go of what has been checked and is kept elsewhere or not needed again."""

    async def close(self) -> None: ...
