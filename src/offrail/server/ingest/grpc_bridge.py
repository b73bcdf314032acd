"""OTLP over gRPC. Each call goes to the HTTP route of its signal, so tokens, limits and durability are the same."""

import os
from collections.abc import AsyncIterator, Awaitable, Callable, MutableMapping
from contextlib import asynccontextmanager
from functools import partial
from typing import Any

import msgspec

from offrail.model.errors import InputError

DEFAULT_HTTP_PORT = 4318
DEFAULT_PORT = 4317
_SERVICES = {"trace.v1.TraceService": "traces", "logs.v1.LogsService": "logs", "metrics.v1.MetricsService": "metrics"}
# Exporters try again after UNAVAILABLE, and some also after RESOURCE_EXHAUSTED, which a body too large must not get.
_CODES = {401: "UNAUTHENTICATED", 403: "PERMISSION_DENIED", 404: "UNIMPLEMENTED", 500: "INTERNAL", 503: "UNAVAILABLE"}
_CALLS_AT_ONCE = 64
_GRACE_S = 3

_Message = MutableMapping[str, Any]
_Application = Callable[..., Awaitable[None]]


@asynccontextmanager
async def serving(
    application: _Application, host: str, http_port: int, wanted: int | None, largest_bytes: int
) -> AsyncIterator[int | None]:
    """Gives the port. Unless one is ``wanted``, only a server on the default port takes 4317, if that is free."""
    if wanted is None and http_port != DEFAULT_HTTP_PORT:
        yield None
        return
    os.environ.setdefault("GRPC_VERBOSITY", "NONE")
    os.environ.setdefault("GRPC_ENABLE_FORK_SUPPORT", "0")  # children only ever exec
    import grpc

    # With port reuse, a second server would silently take half of the first one's calls.
    options = [("grpc.so_reuseport", 0), ("grpc.max_receive_message_length", largest_bytes)]
    server = grpc.aio.server(options=options, maximum_concurrent_rpcs=_CALLS_AT_ONCE)
    for service, signal in _SERVICES.items():
        # As a stream, so that nothing is read before the token is checked. On the wire the two are the same.
        export = grpc.stream_unary_rpc_method_handler(partial(_export, application, f"/v1/{signal}"))
        name = f"opentelemetry.proto.collector.{service}"
        server.add_generic_rpc_handlers([grpc.method_handlers_generic_handler(name, {"Export": export})])
    address = f"[{host}]" if ":" in host else host or "0.0.0.0"
    try:
        port = server.add_insecure_port(f"{address}:{DEFAULT_PORT if wanted is None else wanted}")
    except RuntimeError:
        if wanted is not None:
            raise InputError(f"cannot listen on {host}:{wanted}; choose another --grpc-port") from None
        yield None
        return
    await server.start()
    try:
        yield port
    finally:
        await server.stop(_GRACE_S)


async def _export(application: _Application, path: str, _: object, context: Any) -> bytes:
    import grpc

    status, reply = 500, bytearray()

    async def receive() -> _Message:
        body = await context.read()
        return {"type": "http.request", "body": b"" if body is grpc.aio.EOF else body}

    async def send(message: _Message) -> None:
        nonlocal status
        status = message.get("status", status)
        reply.extend(message.get("body", b""))

    # No web page can make a gRPC call, so the host's name needs no check.
    headers = [(b"host", b"localhost"), (b"content-type", b"application/x-protobuf")]
    headers += [
        (b"authorization", value.encode()) for key, value in context.invocation_metadata() if key == "authorization"
    ]
    request = {"type": "http", "method": "POST", "scheme": "http", "path": path, "raw_path": path.encode()}
    await application(request | {"query_string": b"", "headers": headers}, receive, send)
    if status != 200:
        await context.abort(grpc.StatusCode[_CODES.get(status, "INVALID_ARGUMENT")], _cause(status, bytes(reply)))
    return bytes(reply)


def _cause(status: int, reply: bytes) -> str:
    """A route refuses with a google.rpc.Status, whose text is field 2, and what stands before the routes with JSON."""
    from opentelemetry.proto.collector.trace.v1.trace_service_pb2 import ExportTracePartialSuccess

    if status in (401, 403, 404, 500):
        return str(msgspec.json.decode(reply)["detail"])
    return str(ExportTracePartialSuccess.FromString(reply).error_message)
