"""Traces as Jaeger's page and its query API give them, respelt as OTLP."""

from typing import Any

from offrail.formats.parsing.values import mapping
from offrail.formats.readers.otlp import OtlpExport
from offrail.formats.readers.reader import Found


class JaegerExport(OtlpExport):
    @staticmethod
    def recognise(record: dict[str, Any]) -> bool:
        if isinstance(traces := record.get("data"), list) and traces:
            record = mapping(traces[0])
        return record.keys() >= {"spans", "processes"}

    def add(self, record: dict[str, Any], source: str) -> Found:
        traces = record.get("data", [record]) or ()
        groups = [_group(span, mapping(trace.get("processes"))) for trace in traces for span in trace["spans"]]
        return super().add({"resourceSpans": groups}, source)


def _tags(pairs: Any) -> dict[str, Any]:
    return {pair["key"]: pair.get("value") for pair in pairs or ()}


def _group(span: dict[str, Any], processes: dict[str, Any]) -> dict[str, Any]:
    process = mapping(span.get("process") or processes.get(span.get("processID", "")))
    tags, logs = _tags(span.get("tags")), [_tags(log.get("fields")) for log in span.get("logs") or ()]
    links = [link for link in span.get("references") or () if link.get("traceID") in (None, span["traceID"])]
    links.sort(key=lambda link: link.get("refType") != "CHILD_OF")
    failed = tags.pop("error", None) in (True, "true") or tags.get("otel.status_code") == "ERROR"
    respelt = {
        "traceId": span["traceID"],
        "spanId": span["spanID"],
        "parentSpanId": links[0]["spanID"] if links else span.get("parentSpanID"),
        "name": span.get("operationName"),
        "startTimeUnixNano": int(span["startTime"]) * 1000,
        "endTimeUnixNano": (int(span["startTime"]) + int(span.get("duration") or 0)) * 1000,
        "attributes": tags,
        "events": [{"name": fields.pop("event", ""), "attributes": fields} for fields in logs],
        "status": {"code": "ERROR", "message": tags.get("otel.status_description")} if failed else None,
    }
    resource = _tags(process.get("tags")) | {"service.name": process.get("serviceName")}
    return {"resource": {"attributes": resource}, "scopeSpans": [{"spans": [respelt]}]}
