"""The records of one file, told apart by their content and handed to the reader of their format."""

import re
from collections.abc import Iterator
from typing import Any

import msgspec

from offrail.formats.parsing.records import FileRecord
from offrail.formats.parsing.values import MISSHAPEN, explain, parse
from offrail.formats.readers.chat import RunFile
from offrail.formats.readers.otlp import OtlpExport, read_protobuf
from offrail.formats.readers.plain_run import read_plain_run
from offrail.formats.readers.reader import BadInput, Found, Reader
from offrail.formats.readers.registry import READERS, UNRECOGNISED
from offrail.formats.traces.span import Span
from offrail.formats.traces.trace import Trace
from offrail.model.errors import InputError
from offrail.model.events import Recording

_JSON_OPENING = re.compile(rb"\s*(?:\{|\[\s*[{\[])")

Item = Recording | BadInput


class Traces:
    """The spans of all files, by trace."""

    def __init__(self) -> None:
        self._spans: dict[str, tuple[str, list[Span]]] = {}

    def add(self, span: Span, source: str) -> None:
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
        self._forced = forced
        self._reader: Reader | None = None
        self.unknown: list[BadInput] = []  # what came before that
        self._name = name
        self._traces = traces
        self._unparsed = 0

    @property
    def format(self) -> str | None:
        return self._reader.name if self._reader else self._forced

    def read(self, record: FileRecord) -> list[Item]:
        source = self._name + record.place
        may_be_run = self.format == RunFile.name or (self.format is None and not self.unknown)
        if may_be_run and (recording := read_plain_run(record.content, source)):
            self._reader = self._reader or RunFile(self._name)
            return [recording]
        items: list[Item] = []
        try:
            if self._reader and (found := self._reader.add_json(record.content, source)) is not None:
                return list(self._runs(found, source)) if found else items
            if record.protobuf:
                spans = read_protobuf(record.content, source)
                self._reader = self._reader or OtlpExport(self._name)
                items += self._runs(spans, source)
            else:
                self._take(parse(record.content), source, items)
        except MISSHAPEN as error:
            items.append(BadInput(source, explain(error)))
            if self._reader:
                self._reader.lose("some lines of the log could not be read")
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
            if self._reader:
                yield from self._runs(self._reader.finish(), self._name)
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
        reader = self._reader or self._choose(value)
        if reader is None:
            items.append(BadInput(source, UNRECOGNISED))
        else:
            self._reader = reader
            items += self._runs(reader.add(value, source), source)

    def _choose(self, record: dict[str, Any]) -> Reader | None:
        kinds = [kind for kind in READERS if self._forced in (None, kind.name)]
        kind = next((kind for kind in kinds if kind.recognise(record)), kinds[0] if self._forced else None)
        return kind(self._name) if kind else None

    def _runs(self, found: Found, source: str) -> Iterator[Item]:
        for item in found:
            if isinstance(item, Span):
                self._traces.add(item, source)
            else:
                yield item
