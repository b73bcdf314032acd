"""Masking of secrets in evidence and in stored text.

Most text holds none, and a regular expression costs tens of nanoseconds a character to find that out. So each pattern
runs only after a plain substring search has found something that it could match.
"""

import re
import string
from collections.abc import Callable

from offrail.footprint.text import digest
from offrail.model.config.settings import Redaction
from offrail.model.errors import ConfigError

MASK = "[redacted]"
_TAG_LETTERS = 3  # enough to tell a run's secrets apart, and far too few to recover one
_TAGGED = re.compile(r"\[redacted-[a-z]{3}\]")
_MASKED = re.compile(r"(\[redacted(?:-[a-z]{3})?\])")

# A secret starts a word, or follows a line break or tab as JSON spells it.
_START = r"(?:(?<![A-Za-z0-9_-])|(?<=\\[nrt]))"
_KEY = re.compile(
    _START
    + r"""(?:
      (?:sk|pk|rk)[-_](?=[\w-]{0,64}[0-9A-Z])[\w-]{16,}+      # OpenAI, Anthropic, Stripe, Langfuse
    | (?:gh[pousr]|github_pat|hf|gsk|npm|lsv2|whsec|r8)_(?=\w{0,64}[0-9A-Z])\w{20,}+
    | (?:xox[a-z]|xapp|glpat|xai|pplx|tvly|pypi)-(?=[\w-]{0,64}[0-9A-Z])[\w-]{15,}+
    | (?:AKIA|ASIA)[0-9A-Z]{16}\b                             # AWS
    | AIza[\w-]{30,}+ | ya29\.[\w-]{20,}+                     # Google
    | SG\.[\w-]{20,}+\.[\w-]{20,}+                            # SendGrid
    | eyJ[\w-]{8,}+\.[\w-]{8,}+\.[\w-]*+                      # JSON web tokens
    )""",
    re.VERBOSE | re.ASCII,
)
_PRIVATE_KEY = re.compile(
    r"-----BEGIN [A-Z ]{0,30}PRIVATE KEY-----(?:[\w+/=\s]++|\\[nr/])*+(?:-----END [A-Z ]{0,30}PRIVATE KEY-----)?"
)
_URL_PASSWORD = re.compile(r"""://[^\s/:@"\\]{0,128}+:(?P<secret>[^\s/@"\\\[]{1,256}+)@""")
_SCHEME = re.compile(r"(?:[Bb]earer|BEARER|Basic) (?P<secret>(?=[\w.~+/-]{0,64}[0-9=])[\w.~+/=-]{12,}+)", re.ASCII)
_SECRET_NAME = re.compile(
    r"""(?: passw(?:or)?d | secret | (?:api|access|secret|private)[_-]?key
          | (?<!page)(?<!page_)(?<!next)(?<!next_)token )
    (?: (?:\\?["'])? \ {0,3} [:=] \ {0,3} \\?["'] (?P<secret>(?!\[redacted)[^"'\\\n]{4,512}+)
      | \ {0,3} [:=] \ {0,3} (?P<bare>(?=[^\s"'\\,;&]{0,64}\d)[^\s"'\\,;&()\[\]{}<>]{6,512}+)(?![(\[]) )""",
    re.VERBOSE | re.IGNORECASE,
)
_CARD = re.compile(
    r"(?:(?<![\w.-])|(?<=\\[nrt]))(?:[3-6]\d|2[2-7])\d\d"
    r"(?:\d{10,15}|([ -])\d{4}\1\d{4}\1\d{4}|([ -])\d{6}\2\d{4,5})(?![\w-]|\.\d)",
    re.ASCII,
)
_JSON_NUMBER_PLACE = re.compile(r"""(?:":|[\[,]) ?$""")


def _shape(members: str) -> bytes:
    return bytes(ord("x") if chr(code) in members else ord(" ") for code in range(256))


_KEY_SHAPE = _shape(string.ascii_letters + string.digits + "_-.")
_DIGIT_SHAPE = _shape(string.digits)
_KEY_RUN = b"x" * 19
_CARD_RUN = b"x" * 14
_SHORTEST_SECRET_CHARS = 8

_Mask = Callable[[str], str]


class Redactor:
    """Call it on text that a person will read. Use `tagged` on text that will be checked later."""

    def __init__(self, settings: Redaction) -> None:
        self._enabled = settings.enabled
        try:
            self._patterns = [re.compile(pattern) for pattern in settings.patterns]
        except re.error as error:
            raise ConfigError(f"`redact.patterns`: {error.pattern!r} is no regular expression: {error}") from None

    def __call__(self, text: str) -> str:
        if "[redacted-" in text:
            text = _TAGGED.sub(MASK, text)
        return self._mask(text, lambda _: MASK)

    def tagged(self, text: str) -> str:
        """Each mask carries a few letters that depend on the secret, so two calls that differed still differ."""
        return self._mask(text, _tag)

    def _mask(self, text: str, mask: _Mask) -> str:
        if not self._enabled:
            return text
        if len(text) >= _SHORTEST_SECRET_CHARS:
            text = _mask_known(text, mask)
        for pattern in self._patterns:
            pieces = _MASKED.split(text)  # a pattern must not eat into a mask
            pieces[::2] = (pattern.sub(lambda found: found[0] and mask(found[0]), piece) for piece in pieces[::2])
            text = "".join(pieces)
        return text


def _tag(secret: str) -> str:
    value = digest(secret)
    return f"[redacted-{''.join(string.ascii_lowercase[value // 26**place % 26] for place in range(_TAG_LETTERS))}]"


def _mask_known(text: str, mask: _Mask) -> str:
    # `in` is several times slower on bytes than on text, as it first tries its operand as a number.
    raw = text.encode("utf-8", "replace")
    lower = text.lower()
    patterns = []
    if "PRIVATE KEY" in text:
        patterns.append(_PRIVATE_KEY)
    if raw.translate(_KEY_SHAPE).find(_KEY_RUN) >= 0:
        patterns.append(_KEY)
    if "@" in text and "://" in text:
        patterns.append(_URL_PASSWORD)
    if "bearer " in lower or "Basic " in text:
        patterns.append(_SCHEME)
    if "key" in lower or "token" in lower or "passw" in lower or "secret" in lower:
        patterns.append(_SECRET_NAME)
    for pattern in patterns:
        text = pattern.sub(lambda found: _masked(found, mask), text)
    if raw.translate(_DIGIT_SHAPE, b" -").find(_CARD_RUN) >= 0:
        text = _CARD.sub(lambda found: _masked_card(found, mask), text)
    return text


def _masked(found: re.Match[str], mask: _Mask) -> str:
    start, end = found.span(found.lastgroup or 0)
    return found.string[found.start() : start] + mask(found.string[start:end]) + found.string[end : found.end()]


def _masked_card(found: re.Match[str], mask: _Mask) -> str:
    digits = found[0].replace(" ", "").replace("-", "")
    doubled = (sum(divmod(int(digit) * 2, 10)) for digit in digits[-2::-2])
    if (sum(map(int, digits[::-2])) + sum(doubled)) % 10:  # Luhn's check
        return found[0]
    in_json = found.string[:1] in "{[" and found.string[found.end() : found.end() + 1] in (",", "}", "]", "\n")
    if mask is _tag and in_json and _JSON_NUMBER_PLACE.search(found.string[max(found.start() - 3, 0) : found.start()]):
        return f"9{digest(digits) % 26**_TAG_LETTERS:0{len(digits) - 1}}"  # stored JSON must still parse, as a number
    return mask(digits)
