"""OTLP/HTTP. Status 200 means that all of the request that offrail reads is stored."""

import asyncio
from typing import Any, Literal

from litestar import Controller, Response, post
from litestar.exceptions import HTTPException

from offrail.model.errors import OffrailError
from offrail.server.http.bodies import AnyRequest
from offrail.server.http.errors import retry_headers, status_of
from offrail.server.http.openapi import takes
from offrail.server.http.routing import TheService
from offrail.server.ingest.exports import USE_IMPORT, Decoded, Export
from offrail.server.ingest.intake import Intake, TheIntake
from offrail.server.service.service import Service
from offrail.store.db.columns import storable

PROTOBUF = "application/x-protobuf"
_COUNTED = {"traces": "rejectedSpans", "logs": "rejectedLogRecords"}


class OtlpRoutes(Controller):
    path = "/v1"
    tags = ("ingest",)
    request_max_body_size = None  # `Bodies` has the limit

    @post("/traces", status_code=200, operation_class=takes(dict, PROTOBUF))
    async def traces(self, request: AnyRequest, service: TheService, intake: TheIntake) -> Response[Any]:
        """OTLP/HTTP, as protobuf or JSON."""
        return await _take(request, service, intake, "traces")

    @post("/logs", status_code=200, operation_class=takes(dict, PROTOBUF))
    async def logs(self, request: AnyRequest, service: TheService, intake: TheIntake) -> Response[Any]:
        """GenAI events, and those of Claude Code and Codex. Other log records are dropped."""
        return await _take(request, service, intake, "logs")

    @post("/metrics", status_code=200, operation_class=takes(dict, PROTOBUF))
    async def metrics(self, request: AnyRequest, intake: TheIntake) -> Response[Any]:
        """OTLP metrics are taken and dropped, so that exporters log no errors."""
        json = "json" in request.headers.get("content-type", "").lower()
        try:
            async with intake.bodies.read(request):
                return _success(Decoded(), json)
        except OffrailError as error:
            return _failure(status_of(error), str(error), json)


async def _take(
    request: AnyRequest, service: Service, intake: Intake, signal: Literal["traces", "logs"]
) -> Response[Any]:
    kind = request.headers.get("content-type", "").partition(";")[0].strip().lower()
    json = kind == "application/json"

    def read(body: bytes) -> Decoded:
        return intake.decoder.read(Export(signal, json, intake.bodies.unzip(request, body), service.log.largest_bytes))

    try:
        async with intake.bodies.read(request) as body:
            if not json and kind not in (PROTOBUF, "application/protobuf"):
                detail = f"the content type must be {PROTOBUF} or application/json. {USE_IMPORT}"
                raise HTTPException(status_code=415, detail=detail)
            intake.refuse_if_behind()
            async with intake.decoding:
                batch = await asyncio.to_thread(read, body)
            await intake.receiver.store(intake.receiver.spans(batch.traces, service.clock()))
    except OffrailError as error:
        return _failure(status_of(error), str(error), json)
    except HTTPException as error:
        return _failure(error.status_code, error.detail, json)
    return _success(batch, json, _COUNTED[signal])


def _success(batch: Decoded, json: bool, counted: str = "rejectedSpans") -> Response[Any]:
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
