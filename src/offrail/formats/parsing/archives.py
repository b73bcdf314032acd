"""Compressed files and ZIP archives, known by their first bytes. Each library is loaded when it is first needed."""

import io
import sys
from collections.abc import Callable, Iterator
from contextlib import contextmanager
from importlib import import_module
from typing import IO, Any

from offrail.model.errors import InputError

BUFFER_BYTES = 1 << 18
ZIP = (b"PK\x03\x04", b"PK\x05\x06")
_STANDARD = sys.version_info >= (3, 14)  # from then on, Python itself knows Zstandard
_CODECS = {
    b"\x1f\x8b": ("gzip", "gzip"),
    b"BZh": ("bzip2", "bz2"),
    b"\xfd7zXZ\0": ("xz", "lzma"),
    b"\x28\xb5\x2f\xfd": ("Zstandard", "compression.zstd" if _STANDARD else "backports.zstd"),
}


def decompressed(file: io.BufferedReader) -> io.BufferedReader:
    """The file itself if it is not compressed."""
    head = file.peek(8)
    for magic, (name, module) in _CODECS.items():
        if head.startswith(magic):
            return io.BufferedReader(_Inflating(import_module(module).open(file), name), BUFFER_BYTES)
    return file


def zip_members(file: IO[bytes]) -> dict[str, Callable[[], io.BufferedReader]]:
    """What opens each file of an archive, by its name."""
    with _explained("ZIP"):  # Inspect compresses its archives' members with Zstandard
        archive = import_module("zipfile" if _STANDARD else "backports.zstd.zipfile").ZipFile(file)

    def opener(name: str) -> Callable[[], io.BufferedReader]:
        def open_member() -> io.BufferedReader:
            with _explained("ZIP"):
                return io.BufferedReader(_Inflating(archive.open(name), "ZIP"), BUFFER_BYTES)

        return open_member

    return {name: opener(name) for name in archive.namelist() if not name.endswith("/")}


@contextmanager
def _explained(codec: str) -> Iterator[None]:
    try:
        yield
    except EOFError:
        raise InputError(f"the {codec} data is cut off") from None
    except Exception as error:  # each library has errors of its own, with no common base
        raise InputError(f"the {codec} data cannot be read: {error}") from None


class _Inflating(io.RawIOBase):
    """Hands over each piece as it is inflated, so that what precedes the break in a cut-off archive is not lost."""

    def __init__(self, archive: Any, codec: str) -> None:
        self._archive = archive
        self._codec = codec

    def readable(self) -> bool:
        return True

    def readinto(self, buffer: "bytearray | memoryview") -> int:  # type: ignore[override]
        with _explained(self._codec):
            piece = self._archive.read1(len(buffer))
        buffer[: len(piece)] = piece
        return len(piece)
