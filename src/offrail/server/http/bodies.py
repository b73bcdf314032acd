"""Reading request bodies within limits of size, nesting and memory."""

import asyncio
import codecs
import zlib
from collections.abc import AsyncIterator
from contextlib import asynccontextmanager
from typing import Any, TypeVar

import msgspec
from litestar import Request
from litestar.exceptions import HTTPException

from offrail.formats.parsing.limits import MIB, TooLarge, inflate
from offrail.model.errors import InputError, OffrailError

NESTING = 100
_READ_S = 60.0
_BODIES_AT_ONCE = 4  # of the largest size
_DRAINED_BYTES = 256 * MIB  # a sender that is cut off while it writes sees a reset, not the refusal, and tries again

T = TypeVar("T")
AnyRequest = Request[Any, Any, Any]


class Overloaded(OffrailError):
    """The server has more than it can take just now. The sender should try again."""


class Bodies:
    def __init__(self, limit_mb: float) -> None:
        self._limit = int(limit_mb * MIB)
        self._held = 0

    @asynccontextmanager
    async def read(self, request: AnyRequest) -> AsyncIterator[bytes]:
        """The body as it was sent. It counts against the server's memory until the block ends."""
        chunks: list[bytes] = []
        kept = size = 0
        try:
            async with asyncio.timeout(_READ_S):
                async for chunk in request.stream():
                    size += len(chunk)
                    if size > self._limit + _DRAINED_BYTES:
                        break
                    if size <= self._limit and self._held < _BODIES_AT_ONCE * self._limit:
                        chunks.append(chunk)
                        kept += len(chunk)
                        self._held += len(chunk)
            if size > self._limit:
                raise TooLarge(self._limit)
            if kept < size:
                raise Overloaded("too many large requests at once")
            body = b"".join(chunks)
            chunks.clear()
            yield body
        except TimeoutError:
            raise HTTPException(status_code=408, detail="the body took too long to arrive") from None
        finally:
            self._held -= kept

    def unzip(self, request: AnyRequest, body: bytes) -> bytes:
        encoding = request.headers.get("content-encoding", "").strip().lower()
        if encoding in ("", "identity"):
            return body
        if encoding in ("gzip", "x-gzip"):
            return inflate(body, self._limit)
        if encoding != "deflate":
            raise HTTPException(status_code=415, detail="the content encoding must be gzip, deflate or none")
        inflater = zlib.decompressobj()
        try:
            content = inflater.decompress(body, self._limit + 1)
        except zlib.error as error:
            raise InputError(f"not valid deflate: {error}") from None
        if len(content) > self._limit:
            raise TooLarge(self._limit)
        if not inflater.eof:  # the start of a protobuf body may read as a whole one
            raise InputError("not valid deflate: it is cut off")
        return content


def decode(body: bytes, kind: type[T]) -> T:
    try:
        value = msgspec.json.decode(body.removeprefix(codecs.BOM_UTF8))
        _check_nesting(value)
        return msgspec.convert(value, kind)
    except (msgspec.DecodeError, UnicodeDecodeError) as error:
        raise InputError(f"not a valid {kind.__name__}: {error}") from None
    except RecursionError:
        raise _too_deep() from None


def _check_nesting(value: Any) -> None:
    level = [value]
    for _ in range(NESTING):
        lists = (item.values() if isinstance(item, dict) else item for item in level if isinstance(item, dict | list))
        level = [inner for items in lists for inner in items if isinstance(inner, dict | list)]
        if not level:
            return
    raise _too_deep()


def _too_deep() -> InputError:
    return InputError(f"nested too deeply: the limit is {NESTING} levels")
