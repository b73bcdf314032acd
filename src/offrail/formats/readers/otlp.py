"""OTLP trace and log requests in files."""

from contextlib import suppress
from typing import Any

from offrail.formats.readers import log_events
from offrail.formats.readers.reader import BadInput, Found, Reader
from offrail.formats.traces import otlp, otlp_logs
from offrail.model.errors import InputError

_OTHER_SIGNALS = (*otlp_logs.GROUPS, "resourceMetrics")  # the Collector may write them to the same file


class OtlpExport(Reader):
    @staticmethod
    def recognise(record: dict[str, Any]) -> bool:
        return otlp.recognise(record) or not record.keys().isdisjoint(_OTHER_SIGNALS)

    def add(self, record: dict[str, Any], source: str) -> Found:
        if log_events.recognise(record):
            return _spans(log_events.read_request(record), source)
        if record and not OtlpExport.recognise(record):
            raise InputError("not an OTLP trace request: it has no `resourceSpans`")
        return _spans(otlp.read_request(record), source)


def read_protobuf(request: bytes, source: str) -> Found:
    """Nothing marks a request as one of logs, but a log record never reads as a span with an id."""
    try:
        batch = otlp.decode(request, json=False)
    except InputError as error:
        try:
            return _spans(log_events.decode(request, json=False), source)
        except InputError:
            raise error from None
    if not batch.spans and batch.rejected:
        with suppress(InputError):
            batch = logs if (logs := log_events.decode(request, json=False)).spans else batch
    return _spans(batch, source)


def _spans(batch: otlp.SpanBatch, source: str) -> Found:
    yield from batch.spans
    if batch.rejected:
        yield BadInput(source, f"{batch.rejected} of its spans cannot be used: {batch.cause}")
