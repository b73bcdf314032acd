"""Digits as locales write them: in any script, and with any marks for thousands and decimals."""

import re
from unicodedata import decimal

from offrail.footprint.text import beyond_ascii
from offrail.language.common.numbers import HAN_DIGITS, HAN_UNITS
from offrail.language.patterns import regex

LONGEST_DIGITS = 40
_EXACT_DIGITS = 15  # a float tells longer whole numbers apart no more

_FOREIGN = regex(r"[\u0660-\u1819\u2009-\u2011\u2212\uff01-\uff0b\uff0d-\uff5e]+(?:(?<=[０-９])，[０-９．]+)*")
_ESCAPE = regex(r"\\u([0-9a-c][0-9a-f]{3}|d[0-7][0-9a-f]{2}|[ef][0-9a-f]{3})", re.IGNORECASE)
_GROUPED = regex(r"[1-9][0-9]{0,2}(?:,[0-9]{2})*(?:,[0-9]{3})+(?:\.[0-9]+)?")
_SWAPPED_MARKS = str.maketrans(",.", ".,")
_SPACING = str.maketrans("", "", " \u00a0\u202f'’")
_HAN_PART = regex(r"[0-9][0-9,.]*|.")


class _AsciiForms(dict[int, str]):
    def __missing__(self, code: int) -> str:
        digit = decimal(chr(code), None)
        form = self[code] = chr(code) if digit is None else str(digit)
        return form


_ASCII_FORMS = _AsciiForms({code: chr(code - 0xFEE0) for code in range(0xFF01, 0xFF5F)})
_ASCII_FORMS |= {0x066A: "%", 0x066B: ".", 0x066C: "\u202f", 0x2009: "\u202f", 0x2010: "-", 0x2011: "-", 0x2212: "-"}


def folded(text: str) -> str:
    """A text with ASCII for its digits, hyphens and full-width forms. Offsets into it hold for the original."""
    if text.isascii() or not _FOREIGN.search(beyond_ascii(text)):
        return text
    return _FOREIGN.sub(lambda run: run[0].translate(_ASCII_FORMS), text)


def legible(evidence: str) -> str:
    """The same for a tool's result, where JSON may have escaped those characters. Offsets do not hold."""
    if "\\u" in evidence:
        evidence = _ESCAPE.sub(lambda escape: chr(int(escape[1], 16)).lower(), evidence)
    return folded(evidence)


def readings(digits: str) -> tuple[str, ...]:
    """What a number may mean, with no grouping and a point for decimals. The English reading comes first.

    There are two for ``1,234`` and ``1.234``, and none for a version, an address or a list.
    """
    whole, _, decimals = digits.partition(".")
    if digits.isdigit() or (whole.isdigit() and decimals.isdigit() and len(decimals) != 3):
        return (digits,) if len(digits) <= LONGEST_DIGITS else ()
    bare = digits.translate(_SPACING)
    if len(bare) > LONGEST_DIGITS:
        return ()
    found = []
    for spelling in (bare, bare.translate(_SWAPPED_MARKS)):
        if "," not in spelling:
            found += [spelling] if spelling.count(".") < 2 else []
        elif bare == digits and _GROUPED.fullmatch(spelling):
            found.append(spelling.replace(",", ""))
    if "'" in digits and bare[-4:-3] in (",", "."):  # an apostrophe may mark only the millions
        found.append(bare.replace(",", "").replace(".", ""))
    return tuple(dict.fromkeys(found))


def value_of(reading: str) -> float:
    """A long whole number stays an ``int``, so that it is compared exactly."""
    return int(reading) if len(reading) > _EXACT_DIGITS and reading.isdigit() else float(reading)


def han_value(numeral: str) -> tuple[float, float] | None:
    """The value of ``七千四百`` or ``1万2500``, and the place of its last digit."""
    total = section = 0.0
    pending: float | None = None
    place = 1.0
    for part in _HAN_PART.findall(numeral.replace(" ", "")):
        unit = HAN_UNITS.get(part)
        if unit is None:
            spelt = (str(HAN_DIGITS[part]),) if part in HAN_DIGITS else readings(part)
            if not spelt:
                return None
            pending, place = (pending or 0) * 10 + float(spelt[0]), 0.1 ** len(spelt[0].partition(".")[2])
            continue
        if unit < HAN_UNITS["万"]:
            section += (1 if pending is None else pending) * unit
        else:
            section += pending or 0
            total, section = (total + section) * unit if total < unit else total + section * unit, 0.0
        pending, place = None, place * unit
    return total + section + (pending or 0), place
