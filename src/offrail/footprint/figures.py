"""Figures and identifiers in text, and whether two spellings mean the same one."""

import re
from collections.abc import Iterable

from msgspec import Struct

from offrail.footprint.memory import Memory
from offrail.language.registry import LANGUAGES

# A figure is the same whatever language the text around it is in.
_WORDINGS = [language.numbers for language in LANGUAGES]
NUMBER_WORDS = {word: value for wording in _WORDINGS for word, value in wording.values.items()}
SCALE_WORDS = {word: value for wording in _WORDINGS for word, value in wording.scales.items()}
_SCALES = {"k": 1e3, "m": 1e6, "mn": 1e6, "b": 1e9, "bn": 1e9} | SCALE_WORDS
_PERCENT_WORDS = "|".join(wording.percent for wording in _WORDINGS)
_CURRENCY_WORDS = "|".join(wording.currencies for wording in _WORDINGS)
_CURRENCY_SIGNS = "$€£¥₹"
_CURRENCY_CODES = ("USD", "EUR", "GBP", "JPY", "INR", "CAD", "AUD", "CHF")
_LONGEST_DIGITS = 18  # a longer run of digits is a code, not an amount
_SLACK = 1e-4  # of the last digit, for what floating-point sums lose

# Each pattern starts with a digit, which lets the regex engine skip quickly over the text between numbers.
_FIGURE = re.compile(
    r"([0-9](?<![\w.][0-9])[0-9]*+(?:[.,][0-9]++|[\u00a0\u202f'][0-9]{3}(?![0-9]))*+)"
    rf"(?:\s?({'|'.join(SCALE_WORDS)})\b|(mn|bn|[kKMB]|(?<=[0-9])[mb])\b)?"
    rf"(?:(\s?(?:%|{_PERCENT_WORDS}))|(\s?(?:[€£]|(?:{_CURRENCY_WORDS}|{'|'.join(_CURRENCY_CODES)})\b)))?"
)
_NUMBER = re.compile(r"[0-9]++(?:[.,][0-9]++)*+")
_GROUPED = re.compile(r"[0-9]{1,3}(?:,[0-9]{2})*(?:,[0-9]{3})+(?:\.[0-9]+)?")
_GROUPED_BY_POINTS = re.compile(r"[0-9]{1,3}(?:(?:\.[0-9]{3})+,[0-9]+|(?:\.[0-9]{3}){2,})|[0-9]+,[0-9]{1,2}")
_THIN_SEPARATORS = str.maketrans("", "", "\u00a0\u202f'")

_CONTINUES = re.compile(r"[0-9]\.?\Z")
_CONTINUED = re.compile(r"\.?[0-9]")
_PLACES_TRIED = 8

_TOKEN = re.compile(r"#?[A-Za-z0-9]++(?:[-_][A-Za-z0-9]++)*+")
_DIGIT = re.compile(r"[0-9](?:(?<=[A-Za-z#_-].)|(?=[A-Za-z]))")  # one that touches a letter or a separator
_ID_SHAPE = re.compile(
    r"#[A-Za-z]*[0-9]{3}"  # #48213, #W0012
    r"|[A-Za-z][A-Za-z0-9_-]*?(?:[0-9]{3}|[0-9][A-Za-z]+[0-9])"  # INV-2041, ch_3Nk8x, HAT084
    r"|[A-Z]{1,5}-[0-9]{2}"
    r"|(?=[A-Z]*[0-9])[A-Z0-9]{6,}$"  # 4WQ150
    r"|[0-9]+[A-Za-z]+[0-9]+[A-Za-z0-9-]{3}"  # 3fa85f64
)
# Dates, times, sizes and ranges have the shape of an identifier too.
_NOT_AN_ID = re.compile(r"[0-9][0-9_-]*(?:T[0-9]+|x[0-9x]+|[hms][0-9hms]+)?(?:-?[a-z]+)*|[0-9]+[A-Z]{1,3}")
_LONGEST_ID_CHARS = 128
_SEPARATORS = re.compile(r"[-_]")


class Figure(Struct, frozen=True, gc=False):
    """A number as text states it. The sign is left out, since prose puts it in words ("a refund of 20")."""

    value: float
    start: int
    end: int
    precision: float  # the place of the last stated digit: 0.01 for 49.99, 100_000 for 1.2 million
    money: bool = False
    percent: bool = False

    def states(self, value: float) -> bool:
        """Whether this is ``value``, perhaps rounded or cut to the digits shown, or a share written in percent."""
        value = abs(value)
        return self._rounds(value) or (self.percent and self._rounds(value * 100))

    def _rounds(self, value: float) -> bool:
        excess = (value - self.value) / self.precision
        return -0.5 - _SLACK <= excess < 1 - _SLACK


def _plain(digits: str) -> str | None:
    """A number with no grouping and a point for decimals. None for a version, an address or a list."""
    if not digits.isascii() or "'" in digits:
        digits = digits.translate(_THIN_SEPARATORS)
    if len(digits) > 2 * _LONGEST_DIGITS:
        return None
    if "," not in digits and digits.count(".") < 2:
        return digits
    if _GROUPED.fullmatch(digits):
        return digits.replace(",", "")
    if _GROUPED_BY_POINTS.fullmatch(digits):
        return digits.replace(".", "").replace(",", ".")
    return None


def figures(text: str) -> list[Figure]:
    """The numbers that a text states, in order. Digits that follow a letter, as in ``A1001``, are not figures."""
    found = []
    for match in _FIGURE.finditer(text):
        digits, word, letter, percent, currency = match.groups()
        plain = digits if digits.isdigit() else _plain(digits)
        if plain is None:
            continue
        whole, _, decimals = plain.partition(".")
        if len(whole) > _LONGEST_DIGITS:
            continue
        start, end = match.span()
        money = currency is not None
        if start and text[start - 1] in _CURRENCY_SIGNS:
            start -= 1
            money = True
        elif text.endswith(_CURRENCY_CODES, 0, max(start - 1, 0)):
            money = True
        if letter in ("m", "b") and not money:  # metres and bytes
            letter, end = None, match.end(1)
        suffix = word or letter
        scale = _SCALES[suffix.lower()] if suffix else 1.0
        found.append(Figure(float(plain) * scale, start, end, scale / 10 ** len(decimals), money, percent is not None))
    return found


def numbers(text: str) -> list[float]:
    """Every value that the digits in a text could mean, in order: the generous reading, for evidence."""
    found = []
    for digits in _NUMBER.findall(text):
        if digits.isdigit():
            if len(digits) <= _LONGEST_DIGITS:
                found.append(float(digits))
            continue
        plain = _plain(digits)
        if plain is not None:
            found.append(float(plain))
        if "," in digits:  # it may be a list, as in [120,450]
            found += [float(part) for part in digits.split(",") if part.count(".") < 2 and len(part) <= _LONGEST_DIGITS]
    return found


def is_written(spelling: str, sources: Iterable[str]) -> bool:
    """The quick test for a figure: its very digits stand alone in a source. If not, it may be there in another form."""
    digits = spelling.strip(f"{_CURRENCY_SIGNS}% ").partition(" ")[0].replace(",", "").removesuffix(".00")
    for source in sources:
        at = source.find(digits)
        for _ in range(_PLACES_TRIED):
            if at < 0:
                break
            end = at + len(digits)
            if not _CONTINUES.search(source, max(at - 2, 0), at) and not _CONTINUED.match(source, end):
                return True
            at = source.find(digits, end)
    return False


def is_identifier(token: str) -> bool:
    """Whether a token looks like a code that a system issued, such as ``INV-2041``, ``#48213`` or ``4WQ150``."""
    if len(token) > _LONGEST_ID_CHARS or token.isdigit():
        return False
    return _ID_SHAPE.match(token) is not None and not _NOT_AN_ID.fullmatch(token) and bool(_TOKEN.fullmatch(token))


def identifiers(text: str) -> list[re.Match[str]]:
    """The identifiers in a text, in order. ``match[0]`` is the identifier and ``match.span()`` its place."""
    found = []
    position = 0
    while digit := _DIGIT.search(text, position):
        # Tokenise only the blank-separated word around each digit, since most words have none.
        start = max(text.rfind(" ", position, digit.start()) + 1, position)
        end = text.find(" ", digit.end())
        position = len(text) if end < 0 else end
        found += [token for token in _TOKEN.finditer(text, start, position) if is_identifier(token[0])]
    return found


def mentions(identifier: str, *sources: str | Memory) -> bool:
    """Whether any lower-case text or `Memory` holds an identifier, in any case and with any separator."""
    lower = identifier.lower().lstrip("#")
    for source in sources:
        if lower in source:
            return True
    parts = _SEPARATORS.split(lower)
    if len(parts) == 1:
        parts = re.findall(r"[a-z]+|[0-9]+", lower)
    spellings = {separator.join(parts) for separator in ("", "-", "_", " ")} - {lower}
    return any(spelling in source for spelling in spellings for source in sources)
