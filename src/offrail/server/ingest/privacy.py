"""What may be stored: secrets are masked, and content can be left out altogether, before anything reaches the log."""

from msgspec.structs import replace

from offrail.footprint.redaction import Redactor
from offrail.formats.traces.span import Span, masked_value, redact_event, redact_spans, strip_event, strip_spans
from offrail.model.events import Event
from offrail.model.wire import Confirmed, Escalated, Found, Held, Note, Released, Repair, Signal

WITHHELD = "(content is not stored)"


class Privacy:
    def __init__(self, redactor: Redactor, *, content: bool) -> None:
        self._redactor = redactor
        self._content = content

    def spans(self, spans: list[Span]) -> list[Span]:
        return redact_spans(spans if self._content else strip_spans(spans), self._redactor)

    def entry(self, entry: Event | Note) -> Event | Note:
        match entry:
            case Signal() | Confirmed():
                return replace(entry, detail=self._text(entry.detail)) if entry.detail else entry
            case Found(finding):
                evidence = masked_value(finding.evidence, self._redactor) if self._content else {}
                return Found(replace(finding, message=self._text(finding.message), evidence=evidence))
            case Repair():
                return replace(entry, hint=self._text(entry.hint))
            case Held():
                arguments = entry.arguments and self._text(entry.arguments)
                return replace(entry, arguments=arguments, reason=self._text(entry.reason))
            case Escalated():
                return Escalated(
                    self._text(entry.reason), masked_value(entry.packet, self._redactor) if self._content else {}
                )
            case Released():
                return entry
        return redact_event(entry if self._content else strip_event(entry), self._redactor)

    def _text(self, text: str) -> str:
        return self._redactor(text) if self._content or not text else WITHHELD
