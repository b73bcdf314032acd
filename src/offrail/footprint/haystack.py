"""Looking for one string in a long text, some twenty times as fast as `in` does."""

from collections.abc import Iterable

from stringzilla import __capabilities__, contains, find, reset_capabilities

# On many servers AVX-512 lowers the clock for milliseconds, which costs all the other code more than it saves here.
reset_capabilities([name for name in __capabilities__ if name not in ("skylake", "icelake")])

_PLACES_TRIED = 8
_LONGEST_CHARS = 256  # a longer string could make the library's search quadratic


class Haystack:
    """The library gets only bytes, since a lone surrogate in a ``str`` crashes it."""

    __slots__ = ("encoded",)

    def __init__(self, *parts: "str | Haystack") -> None:
        self.encoded: bytes = b"\n".join(
            [part.encode("utf-8", "replace") if isinstance(part, str) else part.encoded for part in parts]
        )

    def __contains__(self, text: str) -> bool:
        needle = text.encode("utf-8", "replace")
        return contains(self.encoded, needle) if len(needle) <= _LONGEST_CHARS else needle in self.encoded

    def lacks(self, words: Iterable[str]) -> list[bool]:
        """For each of some short strings."""
        source = self.encoded
        return [not contains(source, word.encode("utf-8", "replace")) for word in words]

    def has_whole(self, digits: str) -> bool:
        """Whether a number or a code is there, and not as a part of a longer one."""
        source, needle, end = self.encoded, digits.encode("utf-8", "replace"), 0
        for _ in range(_PLACES_TRIED):
            at = find(source, needle, end)
            if at < 0:
                break
            end = at + len(needle)
            before, after = source[at - 2 if at > 2 else 0 : at], source[end : end + 2]
            if not (before.removesuffix(b".")[-1:].isdigit() or after.removeprefix(b".")[:1].isdigit()):
                return True
        return False
