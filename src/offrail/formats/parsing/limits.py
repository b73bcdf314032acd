"""How much input is accepted. Past these limits it is refused at once, before it can fill the memory."""

import gzip
import io
import zlib

from offrail.model.errors import InputError

MIB = 1024 * 1024
DOCUMENT_BYTES = 256 * MIB  # one line, or one file that must be parsed whole, after decompression
BLANK_LINES = 100_000  # in a row; they compress so well that a small archive could take minutes to read
TOO_DEEP = "nested too deeply: the limit is about 900 levels"  # Python's own recursion limit sets it


class TooLarge(InputError):
    """The input is over a limit of size."""

    def __init__(self, limit_bytes: int) -> None:
        super().__init__(f"larger than the limit of {limit_bytes / MIB:g} MiB, counted after decompression")


def inflate(body: bytes, limit_bytes: int) -> bytes:
    """Undo gzip, reading no further than the limit."""
    try:
        content = gzip.GzipFile(fileobj=io.BytesIO(body)).read(limit_bytes + 1)
    except (OSError, EOFError, zlib.error) as error:
        raise InputError(f"not valid gzip: {error}") from None
    if len(content) > limit_bytes:
        raise TooLarge(limit_bytes)
    return content
