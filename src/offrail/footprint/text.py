"""A piece of trace text, analysed at most once however many rules look at it."""

import re
from collections.abc import Callable
from hashlib import blake2b
from typing import Any, Generic, TypeVar

import msgspec

from offrail.language.cues import cues_in

T = TypeVar("T")

# Longer text is compared by the digest of all of it, and read by its head and tail.
HEAD_CHARS = 96_000
TAIL_CHARS = 32_000

_MAY_OPEN_JSON = frozenset("{[ \t\r\n")
_HASHER = blake2b(digest_size=7)
_WORD = re.compile(r"[^\W_]+")
_ASCII = bytes(range(128))
_ASCII_WORDS = bytes(c if chr(c).isalnum() and c < 128 else 32 for c in range(256)).lower()
# Each opens with one class of characters, which lets the regex engine skip quickly to the next of them.
_MASK = re.compile(
    r"[R\[<*]"
    r"(?:(?<=R)EDACTED|(?<=[\[<])(?i:redacted(?!-[a-z]{3,8}\])|(?:masked|filtered|hidden|omitted)[\]>]|scrubbed\b)"
    r"|(?<=[\"=]\*)\*{2,}+(?![ \w/]))"
)
_MASK_CUES = ("redacted", "masked", "filtered", "hidden", "omitted", "scrubbed", "***")
_decode_json = msgspec.json.Decoder().decode
_encode_sorted = msgspec.json.Encoder(order="sorted").encode


class lazy(Generic[T]):
    """``functools.cached_property`` without the lock that Python 3.11 takes on every first use."""

    def __init__(self, compute: Callable[[Any], T]) -> None:
        self._compute = compute
        self._name = compute.__name__
        self.__doc__ = compute.__doc__

    def __get__(self, instance: Any, owner: type | None = None) -> T:
        if instance is None:
            return self  # type: ignore[return-value]
        value = instance.__dict__[self._name] = self._compute(instance)
        return value


def digest(content: str | bytes) -> int:
    """A 56-bit hash that is the same in every process, unlike ``hash``."""
    if isinstance(content, str):
        content = content.encode("utf-8", "replace")
    hasher = _HASHER.copy()  # quicker than making one
    hasher.update(content)
    return int.from_bytes(hasher.digest())


def checksum(text: str | None) -> int | None:
    """Tells a few texts apart, and is too short to give away a secret in one."""
    return None if text is None else digest(text) & 0xFFFF


def beyond_ascii(content: str) -> str:
    """The other characters of a text. Most texts have only a few marks, and can then be treated as bytes."""
    return content.encode("utf-8", "replace").translate(None, _ASCII).decode()


def words_of(content: str) -> list[str]:
    """Lower-case runs of letters and digits, in order."""
    if content.isascii() or not _WORD.search(beyond_ascii(content)):
        return content.encode("utf-8", "replace").translate(_ASCII_WORDS).decode().split()
    return _WORD.findall(content.lower())


class Text(msgspec.Struct, dict=True, omit_defaults=True):
    """Bounded text with lazy views of it. Build one with `Text.of`."""

    raw: str
    size: int  # characters before any cut
    whole_digest: int | None = None  # set only where `raw` was cut

    @staticmethod
    def of(content: str) -> "Text":
        size, lower = len(content), None
        if not content.isascii():
            try:
                encoded = content.encode()
            except UnicodeEncodeError:
                return Text.of(content.encode("utf-8", "replace").decode())  # lone surrogates cannot be stored
            others = encoded.translate(None, _ASCII).decode()
            lower = encoded.lower().decode() if others.lower() == others else None
        if size <= HEAD_CHARS + TAIL_CHARS:
            text = Text(content, size)
            # Nearly every text is asked for these two, and filling them in is cheaper than a lazy first use.
            views = text.__dict__
            views["lower"] = lower or content.lower()
            if content[:1] not in _MAY_OPEN_JSON:
                views["data"] = None
            return text
        text = Text(f"{content[:HEAD_CHARS]}\n{content[-TAIL_CHARS:]}", size, digest(content))
        text.__dict__["whole"] = content
        return text

    @property
    def cut(self) -> bool:
        return self.whole_digest is not None

    def view(self, build: "Callable[[Text], T]") -> T:
        """``build(self)``, computed once. For views that other modules define, each under a name of its own."""
        views, name = self.__dict__, build.__qualname__
        if name not in views:
            views[name] = build(self)
        found: T = views[name]
        return found

    def release(self) -> None:
        """Forget the uncut text, so that live state is bounded and equals its snapshot."""
        self.__dict__.clear()

    @lazy
    def whole(self) -> str:
        """All of the text during the event that brought it, and `raw` afterwards."""
        return self.raw

    @lazy
    def lower(self) -> str:
        return self.raw.lower()

    @lazy
    def words(self) -> list[str]:
        return words_of(self.raw)

    @lazy
    def vocabulary(self) -> set[str]:
        return set(self.words)

    @lazy
    def data(self) -> dict[str, Any] | list[Any] | None:
        """The JSON object or array that `whole` spells, or None."""
        raw = self.raw
        if raw[:1] != "{" and raw[:64].lstrip()[:1] not in ("{", "["):
            return None
        try:
            value: dict[str, Any] | list[Any] = _decode_json(raw if self.whole_digest is None else self.whole)
        except (msgspec.DecodeError, RecursionError):
            return None
        return value

    @property
    def masked(self) -> bool:
        """Whether something in it was replaced by a mask that is the same whatever it hides."""
        raw = self.raw
        if "EDACTED" in raw or "[" in raw or "<" in raw or "***" in raw:
            return bool(cues_in(self.lower, _MASK_CUES) and _MASK.search(raw))
        return False

    @lazy
    def digest(self) -> int:
        return digest(self.raw) if self.whole_digest is None else self.whole_digest

    @property
    def canonical(self) -> int:
        """A digest that ignores the key order and spacing of JSON."""
        data = self.data if self.whole_digest is None else None
        if data is None:
            return self.digest
        try:
            return digest(_encode_sorted(data))
        except RecursionError:
            return self.digest
