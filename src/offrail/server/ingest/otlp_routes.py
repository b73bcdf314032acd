"""OTLP/HTTP. Status 200 means that all of the request that offrail reads is stored."""

import asyncio
from collections.abc import Callable
from typing import Any, NamedTuple

from litestar import Controller, Response, post
from litestar.exceptions import HTTPException

from offrail.formats.parsing.values import parse
from offrail.formats.readers import log_events
from offrail.formats.traces import otlp
from offrail.model.errors import InputError, OffrailError
from offrail.server.http.bodies import AnyRequest
from offrail.server.http.errors import retry_headers, status_of
from offrail.server.http.openapi import takes
from offrail.server.http.routing import TheService
from offrail.server.ingest.intake import Intake, TheIntake
from offrail.server.service.service import Service
from offrail.store.db.columns import storable
from offrail.store.log.event_log import LogRecord

PROTOBUF = "application/x-protobuf"
_USE_IMPORT = "To send a run file or a log, use `offrail import`."


class _Export(NamedTuple):
    decode: Callable[..., otlp.SpanBatch]
    recognise: Callable[[dict[str, Any]], bool]
    refusal: str
    counted: str


_TRACES = _Export(otlp.decode, otlp.recognise, "trace request: it has no `resourceSpans`", "rejectedSpans")
_LOGS = _Export(log_events.decode, log_events.recognise, "log request: it has no `resourceLogs`", "rejectedLogRecords")


class OtlpRoutes(Controller):
    path = "/v1"
    tags = ("ingest",)
    request_max_body_size = None  # `Bodies` has the limit

    @post("/traces", status_code=200, operation_class=takes(dict, PROTOBUF))
    async def traces(self, request: AnyRequest, service: TheService, intake: TheIntake) -> Response[Any]:
        """OTLP/HTTP, as protobuf or JSON."""
        return await _take(request, service, intake, _TRACES)

    @post("/logs", status_code=200, operation_class=takes(dict, PROTOBUF))
    async def logs(self, request: AnyRequest, service: TheService, intake: TheIntake) -> Response[Any]:
        """GenAI events, and those of Claude Code and Codex. Other log records are dropped."""
        return await _take(request, service, intake, _LOGS)

    @post("/metrics", status_code=200, operation_class=takes(dict, PROTOBUF))
    async def metrics(self, request: AnyRequest, intake: TheIntake) -> Response[Any]:
        """OTLP metrics are taken and dropped, so that exporters log no errors."""
        json = "json" in request.headers.get("content-type", "").lower()
        try:
            async with intake.bodies.read(request):
                return _success(otlp.SpanBatch(), json)
        except OffrailError as error:
            return _failure(status_of(error), str(error), json)


async def _take(request: AnyRequest, service: Service, intake: Intake, export: _Export) -> Response[Any]:
    kind = request.headers.get("content-type", "").partition(";")[0].strip().lower()
    json = kind == "application/json"

    def read(body: bytes) -> tuple[otlp.SpanBatch, list[LogRecord]]:
        content = intake.bodies.unzip(request, body)
        try:
            batch = export.decode(content, json=json)
            # OTLP ignores unknown fields, so a run file would read as an empty request, and vanish.
            other = json and not (batch.spans or batch.rejected) and content.strip() and parse(content)
            if other and not (isinstance(other, dict) and export.recognise(other)):
                raise InputError(f"not an OTLP {export.refusal}")
        except InputError as error:
            raise InputError(f"{error}. {_USE_IMPORT}") from None
        return batch, intake.receiver.spans(batch, service.clock())

    try:
        async with intake.bodies.read(request) as body:
            if not json and kind not in (PROTOBUF, "application/protobuf"):
                detail = f"the content type must be {PROTOBUF} or application/json. {_USE_IMPORT}"
                raise HTTPException(status_code=415, detail=detail)
            intake.refuse_if_behind()
            async with intake.decoding:
                batch, records = await asyncio.to_thread(read, body)
            await intake.receiver.store(records)
    except OffrailError as error:
        return _failure(status_of(error), str(error), json)
    except HTTPException as error:
        return _failure(error.status_code, error.detail, json)
    return _success(batch, json, export.counted)


def _success(batch: otlp.SpanBatch, json: bool, counted: str = "rejectedSpans") -> Response[Any]:
    cause = storable(batch.cause)
    if json:
        partial = {counted: str(batch.rejected), "errorMessage": cause}
        return Response({"partialSuccess": partial} if batch.rejected else {})
    if not batch.rejected:
        return Response(b"", media_type=PROTOBUF)
    from opentelemetry.proto.collector.trace.v1 import trace_service_pb2 as messages

    # The reply to logs is the same on the wire.
    refused = messages.ExportTracePartialSuccess(rejected_spans=batch.rejected, error_message=cause)
    return Response(
        messages.ExportTraceServiceResponse(partial_success=refused).SerializeToString(), media_type=PROTOBUF
    )


def _failure(status: int, message: str, json: bool) -> Response[Any]:
    """The body is a google.rpc.Status."""
    status = 503 if status == 429 else status  # older Python exporters drop a batch on 429
    if json:
        return Response({"message": storable(message)}, status_code=status, headers=retry_headers(status))
    from opentelemetry.proto.collector.trace.v1.trace_service_pb2 import ExportTracePartialSuccess

    # Both messages hold their text in field 2, which spares a dependency on Google's common protos.
    body = ExportTracePartialSuccess(error_message=storable(message)).SerializeToString()
    return Response(body, status_code=status, headers=retry_headers(status), media_type=PROTOBUF)
