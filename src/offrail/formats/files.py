"""Reading recorded runs from files, folders, archives and standard input, in whichever format they are."""

import io
import os
import sys
from collections.abc import Callable, Generator, Iterable, Iterator, Mapping
from contextlib import nullcontext
from functools import partial
from os import PathLike
from typing import NamedTuple, TypeVar, cast

from offrail.formats.file_reader import FileReader, Item, Traces
from offrail.formats.folders import event_files, is_data, is_wanted, list_files
from offrail.formats.parsing.archives import BUFFER_BYTES, ZIP, decompressed, zip_members
from offrail.formats.parsing.records import FileRecord, read_records, seekable
from offrail.formats.readers.reader import BadInput
from offrail.formats.readers.registry import FORMATS, UNRECOGNISED
from offrail.model.errors import InputError

__all__ = ["FORMATS", "BadInput", "InputFile", "Reading", "read_paths"]

_ARCHIVE_DEPTH = 2  # so that an archive of Inspect's logs, which are archives, is read
_SQLITE = b"SQLite format 3\0"
_INSPECT_HEADERS = ("header.json", "_journal/start.json")

T = TypeVar("T")

_Opener = Callable[[], io.BufferedReader]
_Found = Generator[Item, None, bool]  # it returns whether it read or reported anything


class InputFile(NamedTuple):
    path: str
    insist: bool  # only then is an unknown format reported
    size: int  # 0 for anything but a regular file


def read_paths(paths: Iterable[str | PathLike[str]], input_format: str | None = None) -> Iterator[Item]:
    """Runs come as they are read, except traces: one may span several files, so they come after the last."""
    return iter(Reading(paths, input_format))


class Reading:
    """One pass over some paths. ``tick`` is called as records and traces are read, to show progress."""

    def __init__(
        self,
        paths: Iterable[str | PathLike[str]],
        input_format: str | None = None,
        tick: Callable[[], None] = lambda: None,
    ) -> None:
        self._tick = tick
        self.input_format = input_format and input_format.lower()
        if self.input_format is not None and self.input_format not in FORMATS:
            raise InputError(f"there is no input format {input_format!r}; choose from {', '.join(FORMATS)}")
        names = [os.fspath(path) for path in paths]
        self._listed = {path: _files_in(path) for path in names}
        self.files = [file for files in self._listed.values() for file in files]
        self.traces = Traces()
        self._total_bytes, self._done_bytes = sum(file.size for file in self.files), 0
        self._file: io.BufferedReader | None = None

    def share_read(self) -> float | None:
        """From 0 to 1, or None where the size is not known."""
        try:
            within = self._file.raw.tell() if self._file else 0
        except (OSError, ValueError):
            return None
        return min((self._done_bytes + within) / self._total_bytes, 1.0) if self._total_bytes else None

    def __iter__(self) -> Iterator[Item]:
        return self.items(self.read_file)

    def items(self, read_file: Callable[[InputFile], Generator[T, None, bool]]) -> Iterator[T | Item]:
        """``read_file`` is given each of `files` in turn."""
        for path, files in self._listed.items():
            found = False
            for file in files:
                found |= yield from read_file(file)
                self._done_bytes += file.size
            if not found:
                yield _nothing_in(path, is_folder=[file.path for file in files] != [path])
        for item in self.traces.recordings():
            yield item
            self._tick()

    def read_file(self, listed: InputFile) -> _Found:
        path, insist, _ = listed
        name = "<stdin>" if path == "-" else path.encode("utf-8", "replace").decode()
        try:
            if path != "-" and os.path.isdir(path):
                os.listdir(path)  # it is listed either because this fails, or because it is one log
                events = {event: partial(_open, os.path.join(path, event)) for event in event_files(path)}
                return (yield from self._read(_records_of(events), name, insist=True))
            with nullcontext(cast(io.BufferedReader, sys.stdin.buffer)) if path == "-" else _open(path) as file:
                self._file = file
                if path != "-" and file.peek(len(_SQLITE)).startswith(_SQLITE):
                    from offrail.formats.readers.opencode import database_records

                    return (yield from self._read(database_records(path), name, insist=insist))
                return (yield from self._read_stream(file, name, 0, insist=insist))
        except OSError as error:
            broken = os.path.islink(path) and not os.path.exists(path)
            yield BadInput(name, "skipped, since it is a broken link" if broken else error.strerror or str(error))
            return True
        finally:
            self._file = None

    def _read_stream(self, file: io.BufferedReader, name: str, depth: int, *, insist: bool) -> _Found:
        try:
            stream = decompressed(file)
            if not (head := stream.peek(4)):
                return name.lower().endswith(".csv")  # Langfuse writes no header where there are no rows
            if not head.startswith(ZIP) or not (insist or is_data(name)):
                return (yield from self._read(read_records(stream), name, insist=insist))
            if depth >= _ARCHIVE_DEPTH:
                raise InputError(f"skipped, since archives are read to a depth of {_ARCHIVE_DEPTH}")
            members = zip_members(seekable(stream))
        except InputError as error:
            yield BadInput(name, str(error))
            return True
        if header := next(filter(members.__contains__, _INSPECT_HEADERS), None):
            parts = {key: members[key] for key in (header, *members) if key == header or key.startswith("samples/")}
            return (yield from self._read(_records_of(parts), name, insist=True))
        found = False
        for member in sorted(members):
            if all(map(is_wanted, member.removeprefix("./").split("/"))):
                try:
                    inner = members[member]()
                except InputError as error:
                    yield BadInput(f"{name}/{member}", str(error))
                    found = True
                else:
                    found |= yield from self._read_stream(inner, f"{name}/{member}", depth + 1, insist=is_data(member))
        if not found:
            yield _nothing_in(name, is_folder=True)
        return True

    def _read(self, records: Iterable[FileRecord], name: str, *, insist: bool) -> _Found:
        return FileReader(name, self.input_format, self.traces).read(records, self._tick, insist=insist)


def _files_in(path: str) -> list[InputFile]:
    return [
        InputFile(name, name == path or is_data(name), os.path.getsize(name) if os.path.isfile(name) else 0)
        for name in (list_files(path) if os.path.isdir(path) else [path])
    ]


def _open(path: str) -> io.BufferedReader:
    return io.BufferedReader(io.FileIO(path), BUFFER_BYTES)


def _records_of(parts: Mapping[str, _Opener]) -> Iterator[FileRecord]:
    """The records of a log that is kept as several files."""
    for name, open_part in parts.items():
        with open_part() as part:
            yield from (FileRecord(record.content, f"/{name}{record.place}") for record in read_records(part))


def _nothing_in(name: str, *, is_folder: bool) -> BadInput:
    return BadInput(name, f"what it holds, if anything, is {UNRECOGNISED}" if is_folder else "it is empty")
