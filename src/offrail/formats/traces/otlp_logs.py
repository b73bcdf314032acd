"""The records of OTLP log requests, in protobuf or JSON."""

from collections.abc import Iterator
from typing import Any

from msgspec import Struct

from offrail.formats.parsing.values import MISSHAPEN, explain, first, label
from offrail.formats.traces import otlp
from offrail.model.errors import InputError

GROUPS = ("resourceLogs", "resource_logs")
_LATEST_NANOS = 2**63 - 1


class LogEvent(Struct, gc=False):
    name: str
    nanos: int
    trace_id: str  # empty outside a span
    span_id: str
    body: Any
    attributes: dict[str, Any]
    origin: otlp.Origin


def from_protobuf(body: bytes, wanted: tuple[str, ...]) -> Iterator[LogEvent]:
    """The events whose names begin with one of ``wanted``."""
    from google.protobuf.message import DecodeError
    from opentelemetry.proto.collector.logs.v1.logs_service_pb2 import ExportLogsServiceRequest

    try:
        request = ExportLogsServiceRequest.FromString(body)
    except DecodeError:
        raise InputError("not an OTLP log request in protobuf, or one that is cut off") from None
    for group in request.resource_logs:
        origin = otlp.origin_of(otlp.protobuf_attributes(group.resource.attributes))
        for record in (record for scope in group.scope_logs for record in scope.log_records):
            attributes, content = otlp.protobuf_attributes(record.attributes), otlp.protobuf_value(record.body)
            if name := _name(getattr(record, "event_name", None), attributes, content, wanted):
                nanos = min(record.time_unix_nano or record.observed_time_unix_nano, _LATEST_NANOS)
                ids = _id(record.trace_id.hex()), _id(record.span_id.hex())
                yield LogEvent(name, nanos, *ids, content, attributes, origin)


def from_json(request: Any, wanted: tuple[str, ...], batch: otlp.SpanBatch) -> Iterator[LogEvent]:
    """The same for a parsed request. A record that cannot be read is rejected in ``batch``."""
    try:
        for group in first(request, *GROUPS) or ():
            origin = otlp.origin_of(otlp.json_attributes((group.get("resource") or {}).get("attributes")))
            for scope in first(group, "scopeLogs", "scope_logs") or ():
                for record in first(scope, "logRecords", "log_records") or ():
                    try:
                        yield from _json_event(record, origin, wanted)
                    except MISSHAPEN as error:
                        batch.reject(explain(error))
    except MISSHAPEN as error:
        raise InputError(f"not an OTLP log request: {explain(error)}") from None


def _json_event(record: dict[str, Any], origin: otlp.Origin, wanted: tuple[str, ...]) -> Iterator[LogEvent]:
    attributes, body = otlp.json_attributes(record.get("attributes")), otlp.json_value(record.get("body"))
    if name := _name(first(record, "eventName", "event_name"), attributes, body, wanted):
        nanos = otlp.nanos(first(record, "timeUnixNano", "time_unix_nano"))
        nanos = nanos or otlp.nanos(first(record, "observedTimeUnixNano", "observed_time_unix_nano"))
        trace_id = _id(otlp.hex_id(first(record, "traceId", "trace_id"), 32))
        span_id = _id(otlp.hex_id(first(record, "spanId", "span_id"), 16))
        yield LogEvent(name, min(max(nanos, 0), _LATEST_NANOS), trace_id, span_id, body, attributes, origin)


def _name(own: Any, attributes: dict[str, Any], body: Any, wanted: tuple[str, ...]) -> str | None:
    """Older exporters have the name in an attribute, and Claude Code has its whole name only in the body."""
    names = (own, attributes.get("event.name"), body if "event.name" in attributes else None)
    return next((label(name) for name in names if isinstance(name, str) and name.startswith(wanted)), None)


def _id(digits: str) -> str:
    return digits if digits.strip("0") else ""
