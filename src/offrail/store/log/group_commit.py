"""Appends that arrive while one write is under way share the next, and so one flush to disk."""

import asyncio
from collections.abc import Awaitable, Callable, Sequence

from offrail.store.log.event_log import LogRecord


class GroupCommit:
    """``write`` stores records in order and returns their position. Writes begin at least ``gap_s`` apart."""

    def __init__(self, write: Callable[[list[LogRecord]], Awaitable[int]], gap_s: float = 0.0) -> None:
        self._write = write
        self._gap_s = gap_s
        self._waiting: list[tuple[Sequence[LogRecord], asyncio.Future[int]]] = []
        self._writer: asyncio.Task[None] | None = None

    def append(self, records: Sequence[LogRecord]) -> Awaitable[int]:
        stored: asyncio.Future[int] = asyncio.get_running_loop().create_future()
        self._waiting.append((records, stored))
        if self._writer is None or self._writer.done():
            self._writer = asyncio.create_task(self._write_waiting())
        return stored

    async def finish(self) -> None:
        if self._writer is not None:
            await self._writer

    async def _write_waiting(self) -> None:
        loop = asyncio.get_running_loop()
        while self._waiting:
            group, self._waiting = self._waiting, []
            next_at = loop.time() + self._gap_s
            try:
                position = await self._write([record for records, _ in group for record in records])
            except Exception as error:
                for _, stored in group:
                    if not stored.cancelled():
                        stored.set_exception(error)
            else:
                for _, stored in group:
                    if not stored.cancelled():
                        stored.set_result(position)
            await asyncio.sleep(next_at - loop.time())
