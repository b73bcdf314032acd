"""Masking of secrets in evidence, and in all text that is stored or sent.

Rules must see the same equalities after masking as before, in any process, so a mask is a function of its secret.
Anyone can then test a guess against it. That is harmless for a long random secret, which gets eight letters. A short
one gets three, which one wrong guess in 17,576 matches too. With a key in OFFRAIL_MASK_KEY no guess can be tested, and
every secret gets eight.
"""

import hmac
import os
import re
import string
from collections.abc import Callable
from copy import copy

from offrail.footprint.secrets import is_real, secret_spans
from offrail.footprint.secrets.formats import MASKED, is_json, is_token
from offrail.footprint.text import digest
from offrail.language.patterns import regex
from offrail.model.config.settings import Redaction
from offrail.model.errors import ConfigError

MASK = "[redacted]"
KEY_VARIABLE = "OFFRAIL_MASK_KEY"
_SHORT_TAG_LETTERS, _LONG_TAG_LETTERS = 3, 8
_UNGUESSABLE_CHARS = 32
_SECRETS_REMEMBERED = 32
_PASSES = 3  # a mask can bring out a secret beside it; the bound keeps the time linear
_MASKED = regex(f"({MASKED})")
_PORTABLE = regex(r"""(?=.*[A-Za-z])[^\s"'\\\[]+""")  # spelt alike at any depth of JSON, and never a number there
_NUMBER_MASK = regex(r"\b90{8,}\d{0,5}\b")
_NUMBER_MASK_DIGITS = 14
_BEFORE_JSON_NUMBER = regex(r"""(?:":|[\[,])\s*$""")
_AFTER_JSON_NUMBER = regex(r"\s*[,}\]]|\\+n")

_Mask = Callable[[str], str]


class Redactor:
    """Call it on text that a person will read. Use `tagged` on text that will be checked later."""

    def __init__(self, settings: Redaction) -> None:
        self._enabled = settings.enabled
        self._key = os.fsencode(os.environ.get(KEY_VARIABLE, ""))
        self._seen: dict[str, None] | None = None
        try:
            self._patterns = [re.compile(pattern) for pattern in settings.patterns]
        except re.error as error:
            raise ConfigError(f"`redact.patterns`: {error.pattern!r} is no regular expression: {error}") from None

    def for_run(self) -> "Redactor":
        """A copy that also masks a secret which it has once seen wherever that turns up later, as in an answer."""
        twin = copy(self)
        twin._seen = {}
        return twin

    def __call__(self, text: str) -> str:
        if "[redacted-" in text:
            text = _MASKED.sub(MASK, text)
        return self._mask(text, _plain, numbers=False)

    def tagged(self, text: str) -> str:
        """Each mask carries letters that depend on the secret, so two calls that differed still differ."""
        return self._mask(text, self._tag, numbers=True)

    def alike(self, text: str) -> str:
        """Equal for texts that differ only in their secrets, however often and with whichever key each was masked."""
        return _NUMBER_MASK.sub(MASK, self(text))

    def narrow(self, text: str) -> str:
        """As version 1 of the recordings was masked."""
        from offrail.footprint.secrets.narrow import narrow_mask

        text = _MASKED.sub(MASK, text)
        return self._mask_own(narrow_mask(text, MASK), _plain) if self._enabled else text

    def exposes(self, text: str) -> bool:
        """Whether an answer surely holds a secret. Much that is masked, to be safe, is only a sample of a command."""
        from offrail.footprint.secrets.narrow import narrow_mask

        if narrow_mask(text, MASK) != text or (self._enabled and self._mask_own(text, _plain) != text):
            return True
        return any(is_real(text[start:end]) for start, end in secret_spans(text, places=False))

    def _mask(self, text: str, mask: _Mask, *, numbers: bool) -> str:
        if not self._enabled:
            return text
        for _ in range(_PASSES):
            before, done = text, 0
            pieces: list[str] = []
            for start, end in secret_spans(text):
                secret = text[start:end]
                if not _NUMBER_MASK.fullmatch(secret):
                    as_number = numbers and _is_json_number(text, start, end)
                    pieces += text[done:start], self._number(secret) if as_number else mask(secret)
                    done = end
                    self._remember(secret)
            if pieces:
                text = "".join(pieces) + text[done:]
            for secret in tuple(self._seen or ()):
                if secret in text:
                    text = text.replace(secret, mask(secret))
            if self._patterns:
                text = self._mask_own(text, mask)
            if text == before:
                break
        return text

    def _remember(self, secret: str) -> None:
        seen = self._seen
        if seen is not None and len(seen) < _SECRETS_REMEMBERED and _PORTABLE.fullmatch(secret) and is_real(secret):
            seen[secret] = None

    def _mask_own(self, text: str, mask: _Mask) -> str:
        for pattern in self._patterns:
            pieces = _MASKED.split(text)  # a pattern must not eat into a mask
            pieces[::2] = (pattern.sub(lambda found: found[0] and mask(found[0]), piece) for piece in pieces[::2])
            text = "".join(pieces)
        return text

    def _digest(self, secret: str) -> int:
        if (digits := secret.replace(" ", "").replace("-", "")).isdigit():  # a card, however it is grouped
            secret = digits
        if self._key:
            return int.from_bytes(hmac.digest(self._key, secret.encode(errors="replace"), "sha256")[:8])
        return digest(secret)

    def _tag(self, secret: str) -> str:
        long = len(secret) >= _UNGUESSABLE_CHARS and (" " not in secret or secret.startswith("----"))
        letters = _LONG_TAG_LETTERS if self._key or long or is_token(secret) else _SHORT_TAG_LETTERS
        value = self._digest(secret)
        return f"[redacted-{''.join(string.ascii_lowercase[value // 26**place % 26] for place in range(letters))}]"

    def _number(self, secret: str) -> str:
        """Stored JSON must still parse, and meet its schema."""
        return f"9{self._digest(secret) % 26**_SHORT_TAG_LETTERS:0{max(len(secret), _NUMBER_MASK_DIGITS) - 1}}"


def _plain(secret: str) -> str:
    return MASK


def _is_json_number(text: str, start: int, end: int) -> bool:
    return bool(
        text[start:end].isdigit()
        and is_json(text)
        and _AFTER_JSON_NUMBER.match(text, end)
        and _BEFORE_JSON_NUMBER.search(text, max(start - 40, 0), start)
    )
