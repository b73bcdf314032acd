"""The routes that agents send to. Status 200 always means that all of the request is stored."""

import asyncio
from typing import Any

from litestar import post

from offrail.model.imports import ImportReply, ImportRequest, ImportResult
from offrail.model.wire import (
    Admission,
    AdmissionRequest,
    HaltsRequest,
    Heartbeat,
    Reply,
    Shipment,
)
from offrail.server.http.bodies import AnyRequest, decode
from offrail.server.http.openapi import takes
from offrail.server.http.routing import TheService
from offrail.server.ingest.hooks import take_hook
from offrail.server.ingest.imports import Import
from offrail.server.ingest.intake import TheIntake
from offrail.server.ingest.otlp_routes import OtlpRoutes
from offrail.server.operations import commands
from offrail.store.db.columns import as_name
from offrail.store.log.event_log import LogRecord
from offrail.store.runs import directives
from offrail.store.runs.spend import DAY_S

IMPORT_WAIT_S = 60.0
_INLINE_BYTES = 16_384  # smaller bodies cost less to decode than to hand to a thread


class Ingest(OtlpRoutes):
    @post("/heartbeats", status_code=200, operation_class=takes(Heartbeat))
    async def heartbeats(self, request: AnyRequest, service: TheService, intake: TheIntake) -> Reply:
        """A sign of life. It is taken even under a backlog."""
        async with intake.bodies.read(request) as body:
            beat = decode(intake.bodies.unzip(request, body), Heartbeat)
        now = service.clock()
        await intake.receiver.store(intake.receiver.heartbeat(beat, now))
        return await service.directive_cache.reply(beat.agent, beat.instance, now)

    @post("/events", status_code=200, operation_class=takes(Shipment))
    async def events(self, request: AnyRequest, service: TheService, intake: TheIntake) -> Reply:
        """Events and notes from a guard or a supervisor."""

        def read(body: bytes) -> tuple[Shipment, list[LogRecord]]:
            shipment = decode(intake.bodies.unzip(request, body), Shipment)
            return shipment, intake.receiver.shipment(shipment, service.clock())

        async with intake.bodies.read(request) as body:
            async with intake.decoding:
                shipment, records = read(body) if len(body) < _INLINE_BYTES else await asyncio.to_thread(read, body)
            if shipment.entries:
                intake.refuse_if_behind()
            await intake.receiver.store(records)
        return await service.directive_cache.reply(shipment.agent, shipment.instance, service.clock(), shipment.stream)

    @post("/imports", status_code=200, operation_class=takes(ImportRequest))
    async def imports(self, request: AnyRequest, service: TheService, intake: TheIntake) -> ImportReply:
        """Recorded runs, from `offrail import`. The answer waits for their check, so live runs never queue long."""
        keep_days = service.settings.storage.keep_days

        def read(body: bytes) -> tuple[list[ImportResult], list[LogRecord]]:
            runs, now = decode(intake.bodies.unzip(request, body), ImportRequest).runs, service.clock()
            with service.database.read() as connection:
                taken = Import(connection, intake.receiver, now, now - keep_days * DAY_S)
                return taken.take(runs), taken.records

        async with intake.bodies.read(request) as body:
            intake.refuse_if_behind()
            async with intake.decoding:
                results, records = await asyncio.to_thread(read, body)
            receipt = await intake.receiver.store(records)
        await service.watermark.reach(receipt, IMPORT_WAIT_S)
        return ImportReply(results, keep_days, service.role == "all")

    @post("/hooks/claude-code", status_code=200, operation_class=takes(dict))
    async def claude_code(self, request: AnyRequest, service: TheService, intake: TheIntake) -> dict[str, Any]:
        """A Claude Code http hook. With no objection the reply is `{}`."""
        return await take_hook(request, service, intake.bodies, intake.receiver)

    @post("/halts", status_code=200, operation_class=takes(HaltsRequest))
    async def halts(self, request: AnyRequest, service: TheService, intake: TheIntake) -> Reply:
        """The halts that this instance's hooks were given lately, for `offrail run --fail-on-halt`."""
        async with intake.bodies.read(request) as body:
            asked = decode(intake.bodies.unzip(request, body), HaltsRequest)

        def read() -> Reply:
            with service.database.read() as connection:
                orders = directives.hook_halts(connection, as_name(asked.instance), service.clock() - asked.within_s)
            return Reply([order.directive for order in orders])

        return await asyncio.to_thread(read)

    @post("/admissions", status_code=200, operation_class=takes(AdmissionRequest))
    async def admissions(self, request: AnyRequest, service: TheService, intake: TheIntake) -> Admission:
        """May this agent start a run? The answer is that of the breaker which all its instances share."""
        async with intake.bodies.read(request) as body:
            asked = decode(intake.bodies.unzip(request, body), AdmissionRequest)
        await service.caught_up()
        return await asyncio.to_thread(commands.admit, service, asked.agent, asked.run)
