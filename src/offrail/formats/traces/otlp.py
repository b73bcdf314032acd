"""OTLP trace requests, in protobuf or JSON, as spans."""

import base64
import re
from collections.abc import Iterable, Iterator
from typing import Any

from msgspec import Struct

from offrail.formats.parsing.content import shown
from offrail.formats.parsing.values import MISSHAPEN, explain, first, label, mapping, number, parse, spell
from offrail.formats.traces.dialects import genai, set_error, translate
from offrail.formats.traces.emitters import emitter
from offrail.formats.traces.span import Span
from offrail.model.errors import InputError
from offrail.model.instance import resource_instance

_GROUPS = ("resourceSpans", "resource_spans", "batches")
_STATUS_ERROR = 2
_PARENT_IS_REMOTE = 0x200
_NANO = 1e9
_HEX = re.compile(r"[0-9a-fA-F]*")

_Attributes = dict[str, Any]
Origin = tuple[str | None, str | None, str | None, str | None]  # service, instance, task and release
_Events = list[tuple[str, _Attributes]]


class SpanBatch(Struct):
    """The spans of one request. ``rejected`` counts those that could not be used, and ``cause`` says why."""

    spans: list[Span] = []
    rejected: int = 0
    cause: str = ""

    def reject(self, cause: str) -> None:
        self.rejected += 1
        self.cause = self.cause or cause


def decode(body: bytes, *, json: bool) -> SpanBatch:
    """Raises InputError if the body as a whole is not a trace request."""
    return read_request(parse(body) if body.strip() else {}) if json else _read_protobuf(body)


def recognise(record: dict[str, Any]) -> bool:
    return not _unwrapped(record).keys().isdisjoint(_GROUPS)


def _unwrapped(request: dict[str, Any]) -> dict[str, Any]:
    """Tempo's and Jaeger's APIs put the request under a key."""
    inner = first(request, "trace", "result")
    return inner if isinstance(inner, dict) else request


def read_request(request: Any) -> SpanBatch:
    """A parsed OTLP/JSON request, or a trace as Tempo exports it."""
    batch = SpanBatch()
    try:
        for resource, scope, source in _json_spans(request):
            try:
                batch.spans.append(_json_span(source, resource, scope))
            except MISSHAPEN as error:
                batch.reject(explain(error))
    except MISSHAPEN as error:
        raise InputError(f"not an OTLP trace request: {explain(error)}") from None
    return batch


def origin_of(resource: _Attributes) -> Origin:
    service = label(resource.get("service.name"))
    instance = label(resource_instance(resource))
    named = service and not service.startswith("unknown_service")
    release = label(first(resource, "gen_ai.agent.version", "service.version"))
    return service if named else None, instance, label(resource.get("offrail.task")), release


def _finish(span: Span, scope: str, attributes: _Attributes, events: _Events, failure: str | None) -> Span:
    if not span.trace_id.strip("0") or not span.id.strip("0"):
        raise InputError("a span has no trace id or no span id")
    # Some emitters mark a root with zeros, or with the trace id.
    if span.parent and (span.parent in (span.trace_id, span.id) or not span.parent.strip("0")):
        span.parent = ""
    span.start = span.start or span.end
    span.end = max(span.start, span.end)
    translate(span, genai.from_events(events) | attributes if events else attributes)
    if span.kind == "model":
        span.emitter = emitter(scope, attributes)
    if failure is not None or "error.type" in attributes:
        exception = next((body for name, body in reversed(events) if name == "exception"), attributes)
        name = spell(exception.get("exception.type") or attributes.get("error.type") or "")
        message = spell(exception.get("exception.message") or failure or "")
        description = ": ".join(filter(None, (name.rpartition(".")[2], message)))
        set_error(span, shown(description) or "", name)
    return span


def _read_protobuf(body: bytes) -> SpanBatch:
    from google.protobuf.message import DecodeError
    from opentelemetry.proto.collector.trace.v1.trace_service_pb2 import ExportTraceServiceRequest

    try:
        request = ExportTraceServiceRequest.FromString(body)
    except DecodeError:
        raise InputError("not an OTLP trace request in protobuf, or one that is cut off") from None
    batch = SpanBatch()
    for group in request.resource_spans:
        service, instance, task, release = origin_of(protobuf_attributes(group.resource.attributes))
        for scope in group.scope_spans:
            for source in scope.spans:
                span = Span(
                    source.trace_id.hex(),
                    source.span_id.hex(),
                    source.parent_span_id.hex(),
                    label(source.name) or "",
                    source.start_time_unix_nano / _NANO,
                    source.end_time_unix_nano / _NANO,
                    service=service,
                    instance=instance,
                    task=task,
                    release=release,
                    remote=bool(source.flags & _PARENT_IS_REMOTE),
                )
                events = [(event.name, protobuf_attributes(event.attributes)) for event in source.events]
                status = source.status
                failure = status.message if status.code == _STATUS_ERROR else None
                try:
                    attributes = protobuf_attributes(source.attributes)
                    batch.spans.append(_finish(span, scope.scope.name, attributes, events, failure))
                except MISSHAPEN as error:
                    batch.reject(explain(error))
    return batch


def protobuf_attributes(pairs: Iterable[Any]) -> _Attributes:
    return {pair.key: (value := pair.value).string_value or value.int_value or protobuf_value(value) for pair in pairs}


def protobuf_value(value: Any) -> Any:
    field = value.WhichOneof("value")
    if field == "array_value":
        return [protobuf_value(item) for item in value.array_value.values]
    if field == "kvlist_value":
        return protobuf_attributes(value.kvlist_value.values)
    if field == "bytes_value":
        return value.bytes_value.decode("utf-8", "replace")
    return field and getattr(value, field)


def _json_spans(request: Any) -> Iterator[tuple[Origin, str, Any]]:
    for group in first(_unwrapped(request), *_GROUPS) or ():
        origin = origin_of(json_attributes((group.get("resource") or {}).get("attributes")))
        for scope in first(group, "scopeSpans", "scope_spans", "instrumentationLibrarySpans") or ():
            name = spell(mapping(scope.get("scope")).get("name") or "")
            for source in scope.get("spans") or ():
                yield origin, name, source


def _json_span(source: dict[str, Any], origin: Origin, scope: str) -> Span:
    service, instance, task, release = origin
    span = Span(
        hex_id(first(source, "traceId", "trace_id"), 32),
        hex_id(first(source, "spanId", "span_id"), 16),
        hex_id(first(source, "parentSpanId", "parent_span_id"), 16),
        label(source.get("name")) or "",
        nanos(first(source, "startTimeUnixNano", "start_time_unix_nano")) / _NANO,
        nanos(first(source, "endTimeUnixNano", "end_time_unix_nano")) / _NANO,
        service=service,
        instance=instance,
        task=task,
        release=release,
        remote=bool(int(number(source.get("flags")) or 0) & _PARENT_IS_REMOTE),
    )
    events = [
        (event.get("name") or "", json_attributes(event.get("attributes"))) for event in source.get("events") or ()
    ]
    status = source.get("status") or {}
    failed = status.get("code") in (_STATUS_ERROR, "2", "STATUS_CODE_ERROR", "ERROR")
    failure = spell(status.get("message") or "") if failed else None
    return _finish(span, scope, json_attributes(source.get("attributes")), events, failure)


def nanos(value: Any) -> int:
    if isinstance(value, dict):  # older JavaScript exporters wrote the two halves of the integer
        return int((value["high"] << 32) + (value["low"] & 0xFFFFFFFF))
    return int(value) if str(value).isdecimal() else int(number(value) or 0)


def hex_id(value: str | None, digits: int) -> str:
    """Ids are hex, but protobuf's stock JSON encoder writes base64, whose padding gives it away."""
    if not value:
        return ""
    if len(value) <= 32 and _HEX.fullmatch(value):
        return value.lower().zfill(digits)
    try:
        raw = base64.b64decode(value, validate=True)
    except ValueError:
        raw = b""
    if len(raw) not in (8, 16):
        raise InputError(f"the id {value[:40]!r} is neither hex nor base64 of the right length")
    return raw.hex()


def json_attributes(pairs: Any) -> _Attributes:
    if isinstance(pairs, dict):
        return pairs
    return {str(pair.get("key")): json_value(pair.get("value")) for pair in pairs or ()}


def json_value(value: Any) -> Any:
    if not isinstance(value, dict):
        return value
    for field, content in value.items():
        if field in ("stringValue", "string_value", "boolValue", "bool_value", "bytesValue"):
            return content
        if field in ("intValue", "int_value"):
            return content if number(content) is None else int(float(content))
        if field in ("doubleValue", "double_value"):
            return number(content)
        if field in ("arrayValue", "array_value"):
            return [json_value(item) for item in content.get("values") or ()]
        if field in ("kvlistValue", "kvlist_value"):
            return json_attributes(content.get("values"))
    return None
