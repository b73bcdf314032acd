"""The routes that tell of the server itself. Every role serves them."""

import asyncio
from collections import Counter
from typing import Any

from litestar import Controller, Response, get
from msgspec import Struct

from offrail.server.http.routing import TheService
from offrail.server.operations import overview
from offrail.server.service import metrics
from offrail.store.db import counters
from offrail.store.db.database import StoreUnavailable
from offrail.store.fleet import incidents, instances, outbox
from offrail.store.runs import run_rows


class Stats(Struct, frozen=True):
    spans_stored: int
    backlog: int


class Probes(Controller):
    tags = ("server",)

    @get("/healthz")
    async def healthz(self) -> dict[str, str]:
        """The process answers."""
        return {"status": "ok"}

    @get("/readyz")
    async def readyz(self, service: TheService) -> dict[str, str]:
        """It can do its work: a receiver can store, and any other role can reach the database."""
        try:
            if service.role != "ingest":
                await asyncio.to_thread(service.database.ping)
        except StoreUnavailable:
            raise StoreUnavailable("the database is unavailable") from None
        if service.trouble is not None:
            raise StoreUnavailable("nothing can be stored")  # the cause names paths, and this route needs no token
        return {"status": "ready"}

    @get("/api/v1/stats")
    async def stats(self, service: TheService) -> Stats:
        """`backlog` counts what is stored and not yet checked."""
        backlog = await service.log.backlog()
        return Stats(backlog.spans_stored, backlog.items)

    @get("/api/v1/health")
    async def health(self, service: TheService) -> overview.Health:
        """offrail's own health, apart from the fleet's."""
        return await overview.health(service)

    @get("/metrics", media_type="text/plain")
    async def prometheus(self, service: TheService) -> Response[Any]:
        """In Prometheus format."""
        backlog = await service.log.backlog()

        def read() -> bytes:
            with service.database.read() as connection:
                states: Counter[str] = Counter()
                for _, state, _, count in instances.state_counts(connection):
                    states[state] += count
                circuits = instances.agent_circuits(connection)
                circuits.pop(incidents.MONITOR_AGENT, None)
                levels = metrics.Gauges(
                    spans_stored=backlog.spans_stored,
                    backlog=backlog.items,
                    open_runs=run_rows.count_open(connection),
                    undelivered=outbox.waiting(connection),
                    instances=states,
                    incidents=incidents.open_counts(connection, by="stage"),
                    breakers=Counter(circuits.values()),
                )
                return metrics.exposition(counters.read(connection), levels)

        return Response(await asyncio.to_thread(read), headers={"Content-Type": metrics.CONTENT_TYPE})
