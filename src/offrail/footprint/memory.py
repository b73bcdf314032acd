"""Bounded memory of text, to ask where a value came from."""

from collections.abc import Callable, Iterable
from typing import TypeVar

from msgspec import Struct

from offrail.footprint.haystack import Haystack
from offrail.footprint.text import lazy

T = TypeVar("T")

LIMIT_CHARS = 400_000
_CHUNK_CHARS = 8_000


class Memory(Struct, omit_defaults=True, dict=True):
    """The newest `LIMIT_CHARS` characters of some texts, in lower case."""

    chunks: list[str] = []
    size: int = 0

    def add(self, lower: str) -> bool:
        """Remember a text. False if older text had to be forgotten."""
        chunks = self.chunks
        self.__dict__.pop("haystack", None)
        if chunks and len(chunks[-1]) < _CHUNK_CHARS:
            chunks[-1] = f"{chunks[-1]}\n{lower}"
            self.size += len(lower) + 1
        else:
            chunks.append(lower)
            self.size += len(lower)
        if self.size <= LIMIT_CHARS:
            return True
        while self.size > LIMIT_CHARS:
            self.size -= len(chunks.pop(0))
        return False

    @lazy
    def haystack(self) -> Haystack:
        """For many searches, as an answer needs."""
        return Haystack(*self.chunks)

    def since(self, size: int) -> str:
        """What was added after the memory had this size."""
        return "\n".join(self.chunks[-2:])[size - self.size :] if self.size > size else ""

    def read(self, parse: Callable[[str], list[T]], chunks: Iterable[str]) -> list[T]:
        """What ``parse`` finds in some of the chunks. It is given each text once, however often this is asked."""
        before: dict[str, list[T]] = self.__dict__.get(parse.__name__, {})
        now = self.__dict__[parse.__name__] = {}
        found: list[T] = []
        for chunk in chunks:
            if chunk in before:
                now[chunk] = before[chunk]
            else:
                start = next((old for old in before if chunk.startswith(f"{old}\n")), "")
                now[chunk] = before.get(start, []) + parse(chunk[len(start) :])
            found += now[chunk]
        return found

    def __contains__(self, lower: str) -> bool:
        for chunk in reversed(self.chunks):  # noqa: SIM110 - twice as fast as any()
            if lower in chunk:
                return True
        return False
