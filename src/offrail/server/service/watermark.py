"""Waiting until something that was appended has been checked, by this process or another."""

import asyncio
from contextlib import suppress

from offrail.store.db.database import Database, StoreUnavailable
from offrail.store.log.event_log import Log, Receipt
from offrail.store.log.partitions import read_partitions

_POLL_S = 0.02


class Watermark:
    def __init__(self, database: Database, log: Log) -> None:
        self.appended: Receipt = {}  # the newest of what this process has acknowledged
        self._database = database
        self._log = log
        self._checked: Receipt = {}
        self._moved = asyncio.Event()

    def advance(self, partition: int, position: int) -> None:
        """This process's own worker has committed, so nobody need ask the database."""
        self._checked[partition] = max(position, self._checked.get(partition, 0))
        self._moved.set()
        self._moved = asyncio.Event()

    def covers(self, receipt: Receipt) -> bool:
        return all(self._checked.get(partition, 0) >= position for partition, position in receipt.items())

    async def reach(self, receipt: Receipt, timeout_s: float) -> None:
        """Returns after ``timeout_s`` at the latest."""
        with suppress(TimeoutError, StoreUnavailable):
            async with asyncio.timeout(timeout_s):
                while not self.covers(receipt):
                    try:
                        await asyncio.wait_for(self._moved.wait(), _POLL_S)
                    except TimeoutError:
                        for partition, position in (await asyncio.to_thread(self._read)).items():
                            self._checked[partition] = max(position, self._checked.get(partition, 0))

    def _read(self) -> Receipt:
        with self._database.read() as connection:
            return dict(enumerate(each.position for each in read_partitions(connection, self._log.partitions)))
