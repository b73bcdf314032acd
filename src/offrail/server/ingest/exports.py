"""An OTLP request's body as the contents of log records. It does no I/O, so another process can do it as well."""

from collections import defaultdict
from typing import Literal

from msgspec import Struct

from offrail.footprint.secrets.redaction import Redactor
from offrail.formats.parsing.values import parse
from offrail.formats.readers import log_events
from offrail.formats.traces import otlp
from offrail.formats.traces.span import Span
from offrail.model.config.settings import Redaction
from offrail.model.errors import InputError
from offrail.server.ingest.privacy import Privacy
from offrail.store.log.payloads import pack_within
from offrail.store.log.shared_messages import shared

USE_IMPORT = "To send a run file or a log, use `offrail import`."

_READERS = {
    "traces": (otlp.decode, otlp.recognise, "trace request: it has no `resourceSpans`"),
    "logs": (log_events.decode, log_events.recognise, "log request: it has no `resourceLogs`"),
}


class Export(Struct, frozen=True):
    kind: Literal["traces", "logs"]
    json: bool
    body: bytes  # decompressed
    largest_bytes: int  # of one record


class PackedSpans(Struct, frozen=True, array_like=True, gc=False):
    trace_id: str
    items: int
    spans: int  # the items that are no log events
    content: bytes


class Decoded(Struct, frozen=True):
    """``rejected`` counts the spans that could not be used, and ``cause`` says why."""

    traces: list[PackedSpans] = []
    rejected: int = 0
    cause: str = ""


class ExportSettings(Struct, frozen=True):
    redact: Redaction
    content: bool


class ExportReader:
    def __init__(self, settings: ExportSettings) -> None:
        self._privacy = Privacy(Redactor(settings.redact), content=settings.content)

    def read(self, export: Export) -> Decoded:
        """A span that cannot be stored is rejected, and does not take the others with it."""
        batch = _parse(export)
        traces: dict[str, list[Span]] = defaultdict(list)
        for span in self._privacy.spans(batch.spans):
            traces[span.trace_id].append(span)
        packed = []
        waiting = list(traces.values())
        while waiting:
            spans = waiting.pop()
            try:
                content = pack_within(shared(spans), export.largest_bytes)
                packed.append(PackedSpans(spans[0].trace_id, len(spans), sum(not s.from_log for s in spans), content))
            except InputError as error:
                if len(spans) == 1:
                    batch.reject(f"a span is {error}")
                else:
                    waiting += spans[: len(spans) // 2], spans[len(spans) // 2 :]
        return Decoded(packed[::-1], batch.rejected, batch.cause)


def _parse(export: Export) -> otlp.SpanBatch:
    decode, recognise, refusal = _READERS[export.kind]
    try:
        batch = decode(export.body, json=export.json)
        # OTLP ignores unknown fields, so a run file would read as an empty request, and vanish.
        other = export.json and not (batch.spans or batch.rejected) and export.body.strip() and parse(export.body)
        if other and not (isinstance(other, dict) and recognise(other)):
            raise InputError(f"not an OTLP {refusal}")
    except InputError as error:
        raise InputError(f"{error}. {USE_IMPORT}") from None
    return batch
