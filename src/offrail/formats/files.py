"""Reading recorded runs from files, folders and standard input, in whichever format they are."""

import io
import os
import sys
import zlib
from collections.abc import Callable, Generator, Iterable, Iterator
from contextlib import nullcontext
from os import PathLike
from typing import cast

from offrail.formats.file_reader import FileReader, Item, Traces
from offrail.formats.parsing.records import read_records
from offrail.formats.readers.reader import BadInput
from offrail.formats.readers.registry import FORMATS, UNRECOGNISED
from offrail.model.errors import InputError

__all__ = ["FORMATS", "BadInput", "Reading", "read_paths"]

_UNKNOWN_RECORDS = 1000  # at the start of a file, before it is given up
_DATA_SUFFIXES = (".json", ".jsonl", ".ndjson", ".pb", ".binpb", ".gz")
_BESIDE_TRANSCRIPTS = (".meta.json", "sessions-index.json")
_BUFFER_BYTES = 1 << 18


def read_paths(paths: Iterable[str | PathLike[str]], input_format: str | None = None) -> Iterator[Item]:
    """Runs come as they are read, except traces: one may span several files, so they come after the last."""
    return iter(Reading(paths, input_format))


class Reading:
    """One pass over some paths. ``tick`` is called after each record and each trace, to show progress."""

    def __init__(
        self,
        paths: Iterable[str | PathLike[str]],
        input_format: str | None = None,
        tick: Callable[[], None] = lambda: None,
    ) -> None:
        self._tick = tick
        self._format = input_format and input_format.lower()
        if self._format is not None and self._format not in FORMATS:
            raise InputError(f"there is no input format {input_format!r}; choose from {', '.join(FORMATS)}")
        self._paths = [os.fspath(path) for path in paths]
        self._traces = Traces()
        self._total_bytes = self._done_bytes = 0
        self._file: io.BufferedReader | None = None

    def share_read(self) -> float | None:
        """From 0 to 1, or None where the size is not known."""
        try:
            within = self._file.raw.tell() if self._file else 0
        except (OSError, ValueError):
            return None
        return min((self._done_bytes + within) / self._total_bytes, 1.0) if self._total_bytes else None

    def __iter__(self) -> Iterator[Item]:
        listed = {path: _listing(path) if os.path.isdir(path) else [path] for path in self._paths}
        files = (name for names in listed.values() for name in names if os.path.isfile(name))
        self._total_bytes = sum(map(os.path.getsize, files))
        for path, names in listed.items():
            if names == [path]:
                found = yield from self._read_file(path, insist=True)
            else:
                found = False
                for name in names:
                    found |= yield from self._read_file(name, insist=name.lower().endswith(_DATA_SUFFIXES))
            if not found:
                yield BadInput(
                    path, "it is empty" if names == [path] else f"what it holds, if anything, is {UNRECOGNISED}"
                )
        for item in self._traces.recordings():
            yield item
            self._tick()

    def _read_file(self, path: str, *, insist: bool) -> Generator[Item, None, bool]:
        """Returns whether it gave or reported anything. Only with ``insist`` is an unknown format reported."""
        name = "<stdin>" if path == "-" else path.encode("utf-8", "replace").decode()
        source = FileReader(name, self._format, self._traces)
        try:
            with nullcontext(sys.stdin.buffer) if path == "-" else open(path, "rb", _BUFFER_BYTES) as file:
                self._file = cast(io.BufferedReader, file)
                for record in read_records(self._file):
                    yield from source.read(record)
                    self._tick()
                    if len(source.unknown) >= _UNKNOWN_RECORDS:
                        break
                self._done_bytes += file.tell() if file.seekable() else 0
        except (InputError, OSError, EOFError, zlib.error) as error:
            cause = "the gzip data is cut off" if isinstance(error, EOFError) else getattr(error, "strerror", None)
            if insist or source.format:
                yield BadInput(name, cause or str(error))
            source.unknown.clear()
            yield from source.finish()
            return insist
        finally:
            self._file = None
        yield from source.finish()
        if source.unknown and insist:
            yield source.refusal()
        return source.format is not None or (insist and bool(source.unknown))


def _listing(folder: str) -> list[str]:
    names: list[str] = []
    for place, folders, files in os.walk(folder):
        folders[:] = sorted(name for name in folders if not name.startswith("."))
        wanted = (name for name in sorted(files) if not name.startswith(".") and not name.endswith(_BESIDE_TRANSCRIPTS))
        names += filter(os.path.isfile, (os.path.join(place, name) for name in wanted))
    return names
