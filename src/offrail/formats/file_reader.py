"""The records of one file, told apart by their content and handed to the reader of their format."""

import re
from collections.abc import Callable, Generator, Iterable, Iterator
from typing import Any

import msgspec

from offrail.formats.parsing.records import FileRecord
from offrail.formats.parsing.values import MISSHAPEN, explain, parse
from offrail.formats.readers.reader import BARE_LIST, BadInput, Found, Reader
from offrail.formats.readers.registry import UNRECOGNISED, reader_for
from offrail.formats.traces.span import Span
from offrail.model.errors import InputError
from offrail.model.events import Recording

_UNKNOWN_RECORDS = 1000  # at the start of a file, before it is given up
_RECORDS_A_TICK = 64
_BAD_RECORDS_SHOWN = 5  # for each file; the rest are counted
_PAGE_KEYS = {"data", "runs", "meta", "cursors", "total", "limit", "offset", "errors", "parsed_query"}
_JSON_OPENING = re.compile(rb"\s*(?:\{|\[\s*[{\[])")

Item = Recording | BadInput


class Traces:
    """The spans of all files, by trace."""

    def __init__(self) -> None:
        self._spans: dict[str, tuple[str, list[Span]]] = {}

    def add(self, span: Span, source: str) -> None:
        self._spans.setdefault(span.trace_id, (source, []))[1].append(span)

    def extend(self, later: "Traces") -> None:
        for trace_id, (source, spans) in later._spans.items():
            self._spans.setdefault(trace_id, (source, []))[1].extend(spans)

    def recordings(self) -> Iterator[Item]:
        if not self._spans:
            return
        from offrail.formats.traces.trace import Trace  # late, as the readers of traces are

        source, relevant = "", False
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
        if not relevant:
            yield BadInput(source, "no span describes a model call, a tool call or an agent in a dialect offrail knows")


class FileReader:
    """The records of one file. The first that is recognised settles the file's format."""

    def __init__(self, name: str, forced: str | None, traces: Traces) -> None:
        self._name = name
        self._forced = forced
        self._traces = traces
        self._reader: Reader | None = None
        self._unknown: list[BadInput] = []  # what came before the format was settled
        self._broken = False  # some of that began like JSON
        self._accounted = False  # it says that it holds nothing, or it was reported
        self._gave = False
        self._bad = 0

    def read(
        self, records: Iterable[FileRecord], tick: Callable[[], None], *, insist: bool
    ) -> Generator[Item, None, bool]:
        """Returns whether it read or reported anything. Only with ``insist`` is an unknown format reported."""
        try:
            for number, record in enumerate(records):
                if items := self._record(record):
                    yield from self._capped(items)
                    tick()
                elif len(self._unknown) >= _UNKNOWN_RECORDS:
                    break
                elif not number % _RECORDS_A_TICK:
                    tick()
        except (InputError, OSError) as error:
            self._unknown.clear()
            if not (insist or self._reader or self._forced):
                return False
            if self._reader:
                self._reader.lose("the end of the log could not be read")
            yield BadInput(self._name, getattr(error, "strerror", None) or str(error))
            self._accounted = True
        if self._bad > _BAD_RECORDS_SHOWN:
            yield BadInput(self._name, f"{self._bad - _BAD_RECORDS_SHOWN:,} more of its records cannot be read")
        try:
            yield from self._runs(self._reader.finish(), self._name) if self._reader else ()
        except MISSHAPEN as error:
            self._accounted = True
            yield BadInput(self._name, explain(error))
        if self._forced and self._reader and insist and not (self._gave or self._bad or self._accounted):
            yield BadInput(self._name, f"read as {self._forced}, it gives no run")
        if self._unknown and insist:  # a file that is merely broken may well be in a known format
            first = self._unknown[0]
            yield first if self._broken and first.cause != UNRECOGNISED else BadInput(self._name, UNRECOGNISED)
        return self._accounted or self._reader is not None or self._bad > 0 or (insist and bool(self._unknown))

    def _record(self, record: FileRecord) -> list[Item]:
        source, reader = self._name + record.place, self._reader
        items: list[Item] = []
        try:
            if reader and (found := reader.add_json(record.content, source)) is not None:
                return list(self._runs(found, source)) if found else items
            if record.protobuf:
                from offrail.formats.readers.otlp import OtlpExport, read_protobuf

                spans = read_protobuf(record.content, source)
                self._reader = reader or OtlpExport(self._name)
                items += self._runs(spans, source)
            else:
                self._take(parse(record.content), source, items)
        except MISSHAPEN as error:
            items.append(BadInput(source, explain(error)))
            self._broken |= record.protobuf or _JSON_OPENING.match(record.content) is not None
            if self._reader:
                self._reader.lose("some lines of the log could not be read")
        if self._reader is None and self._forced is None:
            self._unknown += [item for item in items if isinstance(item, BadInput)]
            return []
        items[:0], self._unknown = self._unknown, []
        return items

    def _take(self, value: Any, source: str, items: list[Item]) -> None:
        if isinstance(value, list) and value and isinstance(value[0], dict):
            if "role" in value[0] and "message" not in value[0]:
                self._take({"messages": value, BARE_LIST: True}, source, items)
            else:  # an array that only the lenient parser could read
                place = source[len(self._name) :]
                for index, item in enumerate(value):
                    items += self._record(FileRecord(msgspec.json.encode(item), f"{place}[{index}]"))
        elif _is_empty_export(value):
            self._accounted = True
        elif not isinstance(value, dict):
            raise InputError("expected a JSON object" if self._reader or self._forced else UNRECOGNISED)
        else:
            if self._reader is None and (kind := reader_for(value, self._forced)):
                self._reader = kind(self._name)
            items += (
                self._runs(self._reader.add(value, source), source)
                if self._reader
                else [BadInput(source, UNRECOGNISED)]
            )

    def _runs(self, found: Found, source: str) -> Iterator[Item]:
        for item in found:
            self._gave = True
            if isinstance(item, Span):
                self._traces.add(item, source)
            else:
                yield item

    def _capped(self, items: list[Item]) -> Iterator[Item]:
        for item in items:
            self._bad += isinstance(item, BadInput)
            if self._bad <= _BAD_RECORDS_SHOWN or not isinstance(item, BadInput):
                yield item


def _is_empty_export(value: Any) -> bool:
    """A list or a page of results with none in it."""
    if isinstance(value, dict):
        return (value.get("data") == [] or value.get("runs") == []) and value.keys() <= _PAGE_KEYS
    return isinstance(value, list) and not value
