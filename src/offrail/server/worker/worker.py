"""Taking batches from the log and committing what follows from them, exactly once."""

import asyncio
import logging
from collections.abc import Callable
from contextlib import suppress
from typing import TypeVar

from msgspec import structs

from offrail.server.service.fleet_transaction import FleetTransaction
from offrail.server.service.service import Service
from offrail.server.worker.arrivals import report_dropped
from offrail.server.worker.checking import Checking
from offrail.server.worker.commit import commit
from offrail.server.worker.lookahead import Lookahead
from offrail.server.worker.timers import Timers
from offrail.server.worker.tracker import Trackers
from offrail.store.db.database import StoreUnavailable
from offrail.store.fleet.deadlines import Timer, postpone
from offrail.store.log.event_log import Batch
from offrail.store.log.partitions import Overtaken, Partition, advance, read_partitions
from offrail.store.log.records import set_aside

log = logging.getLogger("offrail")

FAULTY_TIMER_RETRY_S = 600.0

T = TypeVar("T")


class _DryRun(Exception):
    """Rolls back a transaction that was only a trial."""


class Worker:
    def __init__(self, service: Service) -> None:
        self._service = service
        self._trackers = Trackers(service.engines, service.settings.limits)
        self.lookahead = Lookahead(service)

    async def step(self) -> None:
        """One batch. Raises StoreUnavailable if it must be tried again."""
        service = self._service
        batch = await service.log.take()
        done = False
        try:
            # Another worker's commit is as good as this one's, but may not have covered the whole batch.
            with suppress(Overtaken):
                await asyncio.to_thread(self.process, batch)
                done = True
        finally:
            await service.log.settle(batch, done)
        if done:
            service.watermark.advance(batch.partition, batch.position)

    def process(self, batch: Batch) -> None:
        name = self._service.log.partitions[batch.partition]
        with self._service.database.read() as connection:
            partition = read_partitions(connection, [name])[0]
        if batch.position <= partition.position:
            return
        if batch.after != partition.position:
            raise Overtaken
        self.lookahead.follow(batch)
        try:
            self._apply(batch, partition, Timers())
        except (StoreUnavailable, Overtaken):
            raise
        except Exception:
            log.exception("a batch could not be checked; looking for the records at fault")
            self._apply_sound(batch, partition)

    def _apply(
        self, batch: Batch, partition: Partition, timers: Timers, *, trial: bool = False, unsound: Batch | None = None
    ) -> None:
        service = self._service
        with service.database.read() as connection:
            checking = Checking(connection, service, self._trackers, self.lookahead, batch, partition, timers)
        with service.database.write() as connection:
            advance(connection, partition, checking.partition)
            if batch.records:
                commit(connection, service, batch, checking)
            if unsound is not None:
                with FleetTransaction(connection, service, service.clock(), batch.partition) as transaction:
                    _leave_out(transaction, unsound, timers.passed_over)
            if trial:
                raise _DryRun
        now = service.clock()
        for run_id, change in checking.changes.items():
            progress = change.row.progress
            if (
                change.tracker is not None
                and not progress.closed
                and (change.row.outcome == "open" or progress.unsettled)
            ):
                self._trackers.put_back(run_id, change.tracker, now)
        self._trackers.shed(now)

    def _apply_sound(self, batch: Batch, partition: Partition) -> None:
        """One record or timer that trips a fault of ours must not stop the whole fleet's monitoring for good."""
        everything = list(range(len(batch.records)))
        sound = _sift(lambda some: self._rehearse(_part(batch, some), partition, Timers(only=())), [], everything)
        checkable, unsound = _part(batch, sound), _part(batch, sorted(set(everything).difference(sound)))
        none = Timers(only=())
        self._rehearse(checkable, partition, none)
        served = _sift(lambda some: self._rehearse(checkable, partition, Timers(some)), [], none.passed_over)
        self._apply(checkable, partition, Timers(served), unsound=unsound)

    def _rehearse(self, batch: Batch, partition: Partition, timers: Timers) -> bool:
        """Whether it would commit."""
        try:
            with suppress(_DryRun):
                self._apply(batch, partition, timers, trial=True)
        except (StoreUnavailable, Overtaken):
            raise
        except Exception:
            return False
        return True


def _sift(passes: Callable[[list[T]], bool], sound: list[T], more: list[T]) -> list[T]:
    """``sound``, and those of ``more`` that can follow it."""
    if not more or passes(sound + more):
        return sound + more
    half = len(more) // 2
    return _sift(passes, _sift(passes, sound, more[:half]), more[half:]) if half else sound


def _leave_out(transaction: FleetTransaction, unsound: Batch, timers: list[Timer]) -> None:
    if unsound.records:
        set_aside(transaction.connection, unsound)
        lost = sum(record.items for record in unsound.records)
        report_dropped(transaction, "fault", lost, f"{lost} items could not be checked; see the server's log")
    if timers:
        postpone(transaction.connection, timers, transaction.now + FAULTY_TIMER_RETRY_S)
        title = f"The timer of {' on '.join(timers[0].key)} fails, so its silence is not noticed; see the server's log"
        report_dropped(transaction, "fault", 0, title)


def _part(batch: Batch, indexes: list[int]) -> Batch:
    rows = None if batch.rows is None else [batch.rows[index] for index in indexes]
    return structs.replace(batch, records=[batch.records[index] for index in indexes], rows=rows)
