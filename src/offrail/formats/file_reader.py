"""The records of one file, told apart by their content and handed to the reader of their format."""

import re
from collections.abc import Callable, Iterable, Iterator
from typing import Any

import msgspec

from offrail.formats.parsing.records import FileRecord
from offrail.formats.parsing.values import MISSHAPEN, explain, parse
from offrail.formats.readers import claude_code, codex, langfuse, langsmith
from offrail.formats.readers.chat import read_run
from offrail.formats.readers.plain_run import read_plain_run
from offrail.formats.traces import otlp
from offrail.formats.traces.span import Span
from offrail.formats.traces.trace import Trace
from offrail.model.errors import InputError
from offrail.model.events import Recording

FORMATS: dict[str, Callable[[dict[str, Any]], bool]] = {
    "runs": lambda record: "messages" in record or "role" in record,
    "otlp": otlp.recognise,
    "langsmith": langsmith.recognise,
    "langfuse": langfuse.recognise,
    "codex": codex.recognise,
    "claude-code": claude_code.recognise,
}
UNRECOGNISED = (
    "not in a format that offrail reads. Those are: run files with OpenAI or Anthropic messages (runs), "
    "OTLP traces in JSON or protobuf (otlp), Claude Code and Codex transcripts (claude-code, codex), "
    "and Langfuse and LangSmith exports (langfuse, langsmith)"
)

_JSON_OPENING = re.compile(rb"\s*(?:\{|\[\s*[{\[])")


class BadInput(msgspec.Struct, frozen=True):
    """Something that could not be read. The runs around it still are."""

    source: str  # file and line
    cause: str


Item = Recording | BadInput


class Traces:
    """The spans of all files, by trace."""

    def __init__(self) -> None:
        self._spans: dict[str, tuple[str, list[Span]]] = {}

    def add(self, spans: Iterable[Span], source: str) -> None:
        for span in spans:
            self._spans.setdefault(span.trace_id, (source, []))[1].append(span)

    def recordings(self) -> Iterator[Item]:
        source, relevant = None, False
        for trace_id in list(self._spans):
            source, spans = self._spans.pop(trace_id)
            trace = Trace(trace_id)
            try:
                trace.add(spans)
                recording = trace.recording(source)
            except RecursionError as error:
                yield BadInput(source, explain(error))
                continue
            if trace.relevant:
                relevant = True
                yield recording
        if source is not None and not relevant:
            yield BadInput(source, "no span describes a model call, a tool call or an agent in a dialect offrail knows")


class FileReader:
    """The records of one file. The first that is recognised settles the file's format."""

    def __init__(self, name: str, forced: str | None, traces: Traces) -> None:
        self.format = forced
        self.unknown: list[BadInput] = []  # what came before that
        self._name = name
        self._traces = traces
        self._unparsed = 0
        self._messages: list[Any] = []  # of a file that has one message a line
        self._transcript: claude_code.ClaudeCodeLog | codex.CodexLog | None = None
        self._langsmith = langsmith.LangSmithExport()

    def read(self, record: FileRecord) -> list[Item]:
        source = self._name + record.place
        may_be_run = self.format == "runs" or (self.format is None and not self.unknown)
        if may_be_run and (recording := read_plain_run(record.content, source)):
            self.format = "runs"
            return [recording]
        items: list[Item] = []
        try:
            if record.protobuf:
                batch = otlp.decode(record.content, json=False)
                self.format = "otlp"
                items += self._spans(batch, source)
            else:
                self._take(parse(record.content), source, items)
        except MISSHAPEN as error:
            items.append(BadInput(source, explain(error)))
            self._unparsed += record.protobuf or _JSON_OPENING.match(record.content) is not None
        if self.format is None:
            self.unknown += [item for item in items if isinstance(item, BadInput)]
            return []
        items[:0], self.unknown = self.unknown, []
        return items

    def refusal(self) -> BadInput:
        """For a file with nothing recognised. One that is merely broken may well be in a known format."""
        first = self.unknown[0]
        if first.cause == UNRECOGNISED or not self._unparsed:
            return BadInput(self._name, UNRECOGNISED)
        return first

    def finish(self) -> Iterator[Item]:
        try:
            if self._transcript:
                yield from self._transcript.recordings()
            if self._messages:
                yield read_run({"messages": self._messages}, self._name)
            self._traces.add(self._langsmith.unfinished(), self._name)
        except MISSHAPEN as error:
            yield BadInput(self._name, explain(error))

    def _take(self, value: Any, source: str, items: list[Item]) -> None:
        if isinstance(value, list) and value and isinstance(value[0], dict):
            if "role" in value[0]:
                self._take({"messages": value}, source, items)
            else:  # an array that only the lenient parser could read
                for index, item in enumerate(value):
                    items += self.read(FileRecord(msgspec.json.encode(item), f"{source[len(self._name) :]}[{index}]"))
            return
        if not isinstance(value, dict):
            raise InputError("expected a JSON object" if self.format else UNRECOGNISED)
        self.format = self.format or next((name for name, knows in FORMATS.items() if knows(value)), None)
        if self.format is None:
            items.append(BadInput(source, UNRECOGNISED))
        elif self.format == "runs" and "role" in value and "messages" not in value:
            self._messages.append(value)
        elif self.format == "runs":
            items.append(read_run(value, source))
        elif self.format == "otlp":
            if value and not otlp.recognise(value) and value.keys().isdisjoint(otlp.OTHER_SIGNALS):
                raise InputError("not an OTLP trace request: it has no `resourceSpans`")
            items += self._spans(otlp.read_request(value), source)
        elif self.format == "langfuse":
            self._traces.add(langfuse.read_spans(value), source)
        elif self.format == "langsmith":
            self._traces.add(self._langsmith.read_spans(value), source)
        else:
            reader = codex.CodexLog if self.format == "codex" else claude_code.ClaudeCodeLog
            self._transcript = self._transcript or reader(self._name)
            self._transcript.add(value)

    def _spans(self, batch: otlp.SpanBatch, source: str) -> list[BadInput]:
        self._traces.add(batch.spans, source)
        if not batch.rejected:
            return []
        return [BadInput(source, f"{batch.rejected} of its spans cannot be used: {batch.cause}")]
