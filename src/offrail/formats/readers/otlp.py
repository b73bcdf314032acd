"""OTLP trace requests in files."""

from typing import Any

from offrail.formats.readers.reader import BadInput, Found, Reader
from offrail.formats.traces import otlp
from offrail.model.errors import InputError


class OtlpExport(Reader):
    @staticmethod
    def recognise(record: dict[str, Any]) -> bool:
        return otlp.recognise(record)

    def add(self, record: dict[str, Any], source: str) -> Found:
        if record and not otlp.recognise(record) and record.keys().isdisjoint(otlp.OTHER_SIGNALS):
            raise InputError("not an OTLP trace request: it has no `resourceSpans`")
        return _spans(otlp.read_request(record), source)


def read_protobuf(request: bytes, source: str) -> Found:
    return _spans(otlp.decode(request, json=False), source)


def _spans(batch: otlp.SpanBatch, source: str) -> Found:
    yield from batch.spans
    if batch.rejected:
        yield BadInput(source, f"{batch.rejected} of its spans cannot be used: {batch.cause}")
