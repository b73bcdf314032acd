"""The routes that agents send to. Status 200 always means that all of the request is stored."""

import asyncio
from typing import Any

from litestar import Controller, Response, post
from litestar.di import NamedDependency
from litestar.exceptions import HTTPException

from offrail.formats.parsing.values import parse
from offrail.formats.traces import otlp
from offrail.model.errors import InputError, OffrailError
from offrail.model.imports import ImportReply, ImportRequest, ImportResult
from offrail.model.wire import (
    Admission,
    AdmissionRequest,
    HaltsRequest,
    Heartbeat,
    Reply,
    Shipment,
)
from offrail.server.http.bodies import AnyRequest, Bodies, Overloaded, decode
from offrail.server.http.errors import retry_headers, status_of
from offrail.server.http.openapi import takes
from offrail.server.http.routing import TheService
from offrail.server.ingest.hooks import take_hook
from offrail.server.ingest.imports import Import
from offrail.server.ingest.receiver import Receiver
from offrail.server.operations import commands
from offrail.server.service.service import Service
from offrail.store.db.columns import as_name, storable
from offrail.store.log.event_log import LogRecord
from offrail.store.runs import directives
from offrail.store.runs.spend import DAY_S

IMPORT_WAIT_S = 60.0
_USE_IMPORT = "To send a run file or a log, use `offrail import`."
PROTOBUF = "application/x-protobuf"
_INLINE_BYTES = 16_384  # smaller bodies cost less to decode than to hand to a thread
_DECODERS = 2


class Intake:
    """What the routes of one process share."""

    def __init__(self, service: Service) -> None:
        self.receiver = Receiver(service)
        self.bodies = Bodies(service.settings.limits.body_mb)
        self.decoding = asyncio.Semaphore(_DECODERS)
        self._service = service

    def refuse_if_behind(self) -> None:
        if self._service.backlog > self._service.settings.limits.backlog:
            raise Overloaded(f"{self._service.backlog} items wait to be checked")


TheIntake = NamedDependency[Intake]


class Ingest(Controller):
    path = "/v1"
    tags = ("ingest",)
    request_max_body_size = None  # `Bodies` has the limit

    @post("/traces", status_code=200, operation_class=takes(dict, PROTOBUF))
    async def traces(self, request: AnyRequest, service: TheService, intake: TheIntake) -> Response[Any]:
        """OTLP/HTTP, as protobuf or JSON."""
        kind = request.headers.get("content-type", "").partition(";")[0].strip().lower()
        json = kind == "application/json"

        def read(body: bytes) -> tuple[otlp.SpanBatch, list[LogRecord]]:
            content = intake.bodies.unzip(request, body)
            try:
                batch = otlp.decode(content, json=json)
                if json and not (batch.spans or batch.rejected) and content.strip():
                    _refuse_other_json(parse(content))
            except InputError as error:
                raise InputError(f"{error}. {_USE_IMPORT}") from None
            return batch, intake.receiver.spans(batch, service.clock())

        try:
            async with intake.bodies.read(request) as body:
                if not json and kind not in (PROTOBUF, "application/protobuf"):
                    raise HTTPException(
                        status_code=415,
                        detail=f"the content type must be {PROTOBUF} or application/json. {_USE_IMPORT}",
                    )
                intake.refuse_if_behind()
                async with intake.decoding:
                    batch, records = await asyncio.to_thread(read, body)
                await intake.receiver.store(records)
        except OffrailError as error:
            return _otlp_failure(status_of(error), str(error), json)
        except HTTPException as error:
            return _otlp_failure(error.status_code, error.detail, json)
        return _otlp_success(batch, json)

    @post("/metrics", status_code=200, operation_class=takes(dict, PROTOBUF))
    async def metrics(self, request: AnyRequest, intake: TheIntake) -> Response[Any]:
        """OTLP metrics are taken and dropped, so that exporters log no errors."""
        json = "json" in request.headers.get("content-type", "").lower()
        try:
            async with intake.bodies.read(request):
                return _otlp_success(otlp.SpanBatch(), json)
        except OffrailError as error:
            return _otlp_failure(status_of(error), str(error), json)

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
        return ImportReply(results, keep_days)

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


def _refuse_other_json(value: Any) -> None:
    """OTLP ignores unknown fields, so a run file would read as a request with no spans, and vanish."""
    if value and not (isinstance(value, dict) and otlp.recognise(value)):
        raise InputError("not an OTLP trace request: it has no `resourceSpans`")


def _otlp_success(batch: otlp.SpanBatch, json: bool) -> Response[Any]:
    cause = storable(batch.cause)
    if json:
        partial = {"rejectedSpans": str(batch.rejected), "errorMessage": cause}
        return Response({"partialSuccess": partial} if batch.rejected else {})
    if not batch.rejected:
        return Response(b"", media_type=PROTOBUF)
    from opentelemetry.proto.collector.trace.v1 import trace_service_pb2 as messages

    refused = messages.ExportTracePartialSuccess(rejected_spans=batch.rejected, error_message=cause)
    return Response(
        messages.ExportTraceServiceResponse(partial_success=refused).SerializeToString(), media_type=PROTOBUF
    )


def _otlp_failure(status: int, message: str, json: bool) -> Response[Any]:
    """The body is a google.rpc.Status."""
    status = 503 if status == 429 else status  # older Python exporters drop a batch on 429
    if json:
        return Response({"message": storable(message)}, status_code=status, headers=retry_headers(status))
    from opentelemetry.proto.collector.trace.v1.trace_service_pb2 import ExportTracePartialSuccess

    # Both messages hold their text in field 2, which spares a dependency on Google's common protos.
    body = ExportTracePartialSuccess(error_message=storable(message)).SerializeToString()
    return Response(body, status_code=status, headers=retry_headers(status), media_type=PROTOBUF)
