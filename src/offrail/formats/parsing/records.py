"""A file cut into records: the lines of JSON Lines, one JSON document, rows, or protobuf requests."""

import codecs
import io
import itertools
import re
from collections.abc import Iterator
from functools import partial
from typing import IO

import msgspec

from offrail.formats.parsing.archives import BUFFER_BYTES
from offrail.formats.parsing.limits import BLANK_LINES, DOCUMENT_BYTES, TooLarge
from offrail.model.errors import InputError

_PARQUET = b"PAR1"
_BRACE = ord("{")
_HEAD_BYTES = 4096
_FIRST_FIELD = b"\n"  # how a protobuf request begins, which is also how a blank line does
_BINARY = re.compile(rb"[\x00-\x08\x0e-\x1f]")
_NEXT_DOCUMENT = re.compile(rb"(?<=\n[}\]])\s*\n(?=[{\[])")  # between indented documents, as jq prints them
_split_array = msgspec.json.Decoder(list[msgspec.Raw]).decode
_check_object = msgspec.json.Decoder(dict[str, msgspec.Raw]).decode


class FileRecord(msgspec.Struct, gc=False):
    content: bytes
    place: str = ""  # added to the file's name in messages
    protobuf: bool = False


def read_records(stream: io.BufferedReader) -> Iterator[FileRecord]:
    """Raises InputError where nothing more can be read."""
    head = stream.peek(_HEAD_BYTES)[:_HEAD_BYTES]
    if head.startswith((codecs.BOM_UTF16_LE, codecs.BOM_UTF16_BE)):
        raise InputError("the file is in UTF-16; save it as UTF-8")
    if head.startswith(_FIRST_FIELD) and _BINARY.search(head) and not head.lstrip().startswith(b'{"'):
        yield FileRecord(_rest(stream, b""), protobuf=True)
    elif head[4:5] == _FIRST_FIELD and head[0] < _FIRST_FIELD[0] - 1:
        yield from _framed(stream)
    elif head.lstrip(codecs.BOM_UTF8 + b" \t\r\n").startswith((b"{", b"[")):
        yield from _json_records(stream)
    else:
        yield from _rows(stream, head)


def _rows(stream: IO[bytes], head: bytes) -> Iterator[FileRecord]:
    from offrail.formats.parsing.tables import csv_header, csv_rows, parquet_rows

    header = csv_header(head)
    if not header and not head.startswith(_PARQUET):
        return _json_records(stream)  # perhaps after a first line that is no JSON
    rows = csv_rows(stream, *header) if header else parquet_rows(seekable(stream))
    return itertools.starmap(FileRecord, itertools.chain(rows, [(b"[]",)]))  # a table with no rows is an empty export


def seekable(stream: IO[bytes]) -> IO[bytes]:
    """For formats that keep their index at the end."""
    return stream if stream.seekable() else io.BytesIO(_rest(stream, b""))


def _rest(stream: IO[bytes], start: bytes) -> bytes:
    pieces, size = [start], len(start)
    while piece := stream.read(BUFFER_BYTES):
        pieces.append(piece)
        size += len(piece)
        if size > DOCUMENT_BYTES:
            raise TooLarge(DOCUMENT_BYTES)
    return b"".join(pieces)


def _framed(stream: IO[bytes]) -> Iterator[FileRecord]:
    """The Collector's file exporter puts its length before each protobuf request."""
    for number in itertools.count(1):
        if not (prefix := stream.read(4)):
            return
        if (size := int.from_bytes(prefix)) > DOCUMENT_BYTES:
            raise TooLarge(DOCUMENT_BYTES)
        yield FileRecord(stream.read(size), f": request {number}", protobuf=True)


def _lines(stream: IO[bytes]) -> Iterator[tuple[int, bytes]]:
    filled = 0
    for number, line in enumerate(iter(partial(stream.readline, DOCUMENT_BYTES + 1), b""), 1):
        if len(line) > DOCUMENT_BYTES:
            raise InputError(f"line {number} is {TooLarge(DOCUMENT_BYTES)}")
        # A byte order mark may be on any line, since files get joined.
        if line[0] == _BRACE or ((line := line.removeprefix(codecs.BOM_UTF8)) and not line.isspace()):
            filled = number
            yield number, line
        elif number - filled > BLANK_LINES:
            raise InputError(f"more than {BLANK_LINES:,} blank lines follow line {filled}")


def _json_records(stream: IO[bytes]) -> Iterator[FileRecord]:
    lines = _lines(stream)
    opening = list(itertools.islice(lines, 1))
    if opening and not _is_object(opening[0][1]):
        opening += itertools.islice(lines, 1)
    if len(opening) == 2 and _is_document(opening[0][1].strip(), opening[1][1]):
        (first, start), (second, more) = opening
        content = _rest(stream, b"\n" * (first - 1) + start + b"\n" * (second - first - 1) + more)
        documents = _NEXT_DOCUMENT.split(content)
        for number, document in enumerate(documents, 1):
            yield from _items(document, f": document {number}" if len(documents) > 1 else "")
        return
    for number, line in itertools.chain(opening, lines):
        if line[0] == _BRACE:
            yield FileRecord(line, f":{number}")
        else:
            yield from _items(line, f":{number}")


def _is_object(line: bytes) -> bool:
    try:
        _check_object(line)
    except (ValueError, RecursionError):
        return False
    return True


def _is_document(first: bytes, second: bytes) -> bool:
    """Whether two lines open one document, rather than JSON Lines with a bad first line."""
    if first.startswith(b"["):
        return first[1:].lstrip()[:1] in (b"", b"{") and not first.endswith(b"]")
    return first.startswith(b"{") and not second.startswith(b"{")


def _items(document: bytes, place: str) -> Iterator[FileRecord]:
    """The items of an array of runs or requests, so that one bad item does not sink the rest."""
    try:
        items = _split_array(document)
    except (ValueError, RecursionError):
        items = None
    if not items or (b'"role"' in bytes(items[0]) and _is_message(items[0])):
        yield FileRecord(document, place)  # no array, an empty one, or one conversation
        return
    for index, item in enumerate(items):
        yield FileRecord(bytes(item), f"{place}[{index}]")


def _is_message(item: msgspec.Raw) -> bool:
    return _is_object(bytes(item)) and "role" in _check_object(item)
