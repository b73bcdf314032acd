"""What may be stored: secrets are masked, and content can be left out altogether, before anything reaches the log."""

from offrail.footprint.secrets.masking import masked_note
from offrail.footprint.secrets.redaction import Redactor
from offrail.formats.traces.span import Span, redact_event, redact_spans, strip_event, strip_spans
from offrail.model.events import Event, Reported
from offrail.model.wire import Note

WITHHELD = "(content is not stored)"


class Privacy:
    def __init__(self, redactor: Redactor, *, content: bool) -> None:
        self._redactor = redactor
        self._content = content

    def spans(self, spans: list[Span]) -> list[Span]:
        return redact_spans(spans if self._content else strip_spans(spans), self._redactor)

    def entry(self, entry: Event | Note) -> Event | Note:
        if isinstance(entry, Note):
            return masked_note(entry, self._text, details=self._content)
        if isinstance(entry, Reported) and not self._content:
            return Reported(entry.rule, entry.severity, WITHHELD, entry.tool, at=entry.at)
        return redact_event(entry if self._content else strip_event(entry), self._redactor)

    def _text(self, text: str) -> str:
        return self._redactor(text) if self._content or not text else WITHHELD
