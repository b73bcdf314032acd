"""Column types that behave the same in SQLite and PostgreSQL, whatever a trace holds."""

import re
from typing import Any

import msgspec
from sqlalchemy import BigInteger, Dialect, Integer, LargeBinary, Text, TypeDecorator

from offrail.model.wire import NAME_CHARS

_UNSTORABLE = re.compile("[\x00\ud800-\udfff]")  # PostgreSQL refuses NUL, and UTF-8 has no lone surrogates
_LARGEST = 2**62


def storable(text: str) -> str:
    return text if text.isascii() and "\0" not in text else _UNSTORABLE.sub("\ufffd", text)


def as_name(text: str) -> str:
    """A name from a trace as it is stored, and so as it is looked up: short enough for an index."""
    return storable(text[:NAME_CHARS])


class OutsideText(TypeDecorator[str]):
    """Text from outside."""

    impl = Text
    cache_ok = True

    def process_bind_param(self, value: str | None, dialect: Dialect) -> str | None:
        return None if value is None else storable(value)


class Name(TypeDecorator[str]):
    """A name or id from outside. It sorts by code point in both databases, so that a prefix is a range."""

    impl = Text().with_variant(Text(collation="C"), "postgresql")
    cache_ok = True

    def process_bind_param(self, value: str | None, dialect: Dialect) -> str | None:
        return None if value is None else as_name(value)


class Amount(TypeDecorator[int]):
    """A count from outside. One absurd token count must not sink the batch that it came in."""

    impl = BigInteger
    cache_ok = True

    def process_bind_param(self, value: int | None, dialect: Dialect) -> int | None:
        return None if value is None else max(-_LARGEST, min(value, _LARGEST))


class Packed(TypeDecorator[Any]):
    """A msgspec value as MessagePack."""

    impl = LargeBinary
    cache_ok = True

    def __init__(self, kind: Any) -> None:
        super().__init__()
        self.kind = kind
        self._decode = msgspec.msgpack.Decoder(kind).decode

    def process_bind_param(self, value: Any, dialect: Dialect) -> bytes | None:
        return None if value is None else msgspec.msgpack.encode(value)

    def process_result_value(self, value: bytes | None, dialect: Dialect) -> Any:
        return None if value is None else self._decode(value)


# SQLite numbers rows by itself only in a column of exactly the type INTEGER, which has 64 bits there.
Serial = BigInteger().with_variant(Integer, "sqlite")
