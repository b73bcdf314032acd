"""What a server does in the background, by role."""

import asyncio
import logging
from collections.abc import AsyncIterator, Awaitable, Callable
from contextlib import asynccontextmanager, suppress
from functools import partial

from offrail.fleet.incidents import Incidents, Symptom
from offrail.model.findings import Severity
from offrail.server.ingest.receiver import Receiver
from offrail.server.jobs import delivery, periodic
from offrail.server.service.fleet_transaction import FleetTransaction
from offrail.server.service.notify import DeliveryError
from offrail.server.service.service import Service
from offrail.server.worker.worker import Worker
from offrail.store.db.database import StoreUnavailable
from offrail.store.fleet.incidents import MONITOR_AGENT

log = logging.getLogger("offrail")

STORE_ALERT_S = 30.0
_RETRY_S = 0.5
_OUTBOX_S = 0.25
_JOBS_S = 2.0
_TRIM_S = 30.0
_STORE = "monitor.store"


class Ticker:
    """Tells the log that a receiver is listening, and watches that the log still takes it."""

    def __init__(self, service: Service) -> None:
        self._service = service
        self._receiver = Receiver(service)
        self._first = True
        self._stored_at = service.clock()
        self._own = Incidents(MONITOR_AGENT)

    async def tick(self) -> None:
        service = self._service
        # While senders are turned away, their silence proves nothing. No ticks make that time an outage.
        if service.backlog <= service.settings.limits.backlog:
            try:
                now = service.clock()
                await service.log.tick(self._receiver.ticks(now, first=self._first), int(now / service.settings.tick_s))
            except StoreUnavailable as error:
                service.trouble = str(error)
                raise
            self._first, self._stored_at, service.trouble = False, service.clock(), None

    async def count_backlog(self) -> None:
        self._service.backlog = (await self._service.log.backlog()).items

    def alert_if_broken(self) -> None:
        """With no store there is no outbox, so this one alert goes straight to the channels."""
        service, now = self._service, self._service.clock()
        if service.trouble is None:
            self._own.clear(_STORE, service.url, now)
        elif now - self._stored_at >= STORE_ALERT_S:
            symptom = Symptom(_STORE, service.url, f"Nothing can be stored: {service.trouble}", Severity.CRITICAL)
            self._own.report(symptom, now, service.settings.alerts)
        for notice in self._own.drain()[1]:
            for channel in service.notifier.channels(notice):
                with suppress(DeliveryError):
                    service.notifier.deliver(channel, notice)


@asynccontextmanager
async def on_duty(service: Service) -> AsyncIterator[None]:
    """The log must be open."""
    duties: list[tuple[Callable[[], Awaitable[object]], float]] = []
    if service.role in ("all", "ingest"):
        ticker = Ticker(service)
        # The first tick goes before any request, so that the downtime is known before anything is judged.
        with suppress(StoreUnavailable):
            await ticker.tick()
        duties += [(ticker.tick, service.settings.tick_s), (ticker.count_backlog, service.settings.tick_s)]
        duties.append((partial(asyncio.to_thread, ticker.alert_if_broken), _JOBS_S))
    worker = Worker(service)
    if service.role in ("all", "worker"):
        expect_agents(service)
        duties += [(worker.step, 0.0), (lambda: service.log.trim(service.clock()), _TRIM_S)]
        duties += [(partial(asyncio.to_thread, periodic.run_if_due, service, job), _JOBS_S) for job in periodic.JOBS]
        duties += [(partial(_empty_outbox, service, name), _OUTBOX_S) for name in service.settings.alerts.channels]
    tasks = [asyncio.create_task(_repeat(duty, pause_s)) for duty, pause_s in duties]
    try:
        with worker.lookahead.child.allowed():
            yield
    finally:
        service.stopping.set()
        for task in tasks:
            task.cancel()
        await asyncio.gather(*tasks, return_exceptions=True)


def expect_agents(service: Service) -> None:
    """An agent that never turns up has a timer only if it is entered here."""
    with service.database.write() as connection, FleetTransaction(connection, service, service.clock()) as transaction:
        transaction.lock(service.settings.expect)


async def _empty_outbox(service: Service, channel: str) -> None:
    while await asyncio.to_thread(delivery.deliver_next, service, channel):
        pass


async def _repeat(duty: Callable[[], Awaitable[object]], pause_s: float) -> None:
    failing = False
    while True:
        try:
            await duty()
            failing = False
        except Exception as error:
            if not failing:
                log.error("%s", error, exc_info=not isinstance(error, StoreUnavailable))
            failing = True
        await asyncio.sleep(max(pause_s, _RETRY_S) if failing else pause_s)
