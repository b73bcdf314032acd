"""Figures and identifiers in text, and whether two spellings mean the same one."""

import re
from collections.abc import Iterable, Iterator

from msgspec import Struct

from offrail.footprint.haystack import Haystack
from offrail.footprint.memory import Memory
from offrail.footprint.numbers.numerals import folded, han_value, legible, readings, value_of
from offrail.footprint.text import beyond_ascii
from offrail.language.common import numbers as words
from offrail.language.patterns import regex

CODE_DIGITS = 14  # a bare run of this many digits is a code, not an amount

_CURRENCY_SIGNS = "$€£¥₹￥₩₽₺₫₪฿₴₱₦"
_CURRENCY_CODES = tuple(
    "USD EUR GBP JPY INR CAD AUD CHF CNY RMB BRL MXN KRW RUB PLN SEK NOK DKK CZK HUF HKD TWD IDR AED SAR VND".split()  # noqa: SIM905
)
_CURRENCY_LEADS = (*words.CURRENCIES_BEFORE, *(f"{sign} " for sign in (*_CURRENCY_SIGNS, *_CURRENCY_CODES)))
_SCALE_LETTERS = {"k": 1e3, "K": 1e3, "M": 1e6, "mn": 1e6, "B": 1e9, "bn": 1e9}
_MONEY_SCALE_LETTERS = _SCALE_LETTERS | {"m": 1e6, "mi": 1e6, "b": 1e9, "bi": 1e9}  # otherwise lengths and bytes
_SCALE_WORDS = frozenset(word.lower() for word in (*words.SCALES, *_MONEY_SCALE_LETTERS))
_SUFFIXES = _SCALE_WORDS.union(words.PERCENT, words.CURRENCIES, "%$", map(str.lower, _CURRENCY_CODES))
_UNSPACED_FROM = "\u0e00"  # from Thai on, scripts join a word to the next
_UNSPACED_WORD_CHARS = 5
_SLACK = 1e-4  # of the last digit, for what floating-point sums lose

# Each pattern starts with a digit, which lets the regex engine skip quickly over the text between numbers.
_GROUPS = r"(?:[0-9]{0,2}+(?:[ \u00a0\u202f'’][0-9]{3}(?![0-9]))++|[0-9]*+)(?:[.,][0-9]++)*+"
_FIGURE = regex(rf"[0-9](?:(?<![0-9A-Za-z_.À-ӿ].)(?<![0-9]€.)|(?<=R[psM].)|(?<=Rs\..)){_GROUPS}")
_NUMBER = regex(r"[0-9][0-9]*+(?:[.,][0-9]++)*+")
_SPACED = regex(r"[0-9][ \u00a0\u202f'’][0-9]{3}(?![0-9])")
_DIGIT_SHAPE, _GROUP = bytes.maketrans(b"123456789'?", b"000000000  "), b"0 000"  # a quick test for that
_LETTERS = r"A-Za-zÀ-\u060b\u0620-\u0963\u0970-\u1fff\u3040-\ud7a3"  # with their vowel signs, which `\w` lacks
_AFTER = regex(rf"(?:[.,][-–])?[ \u00a0\u202f]?([%{_CURRENCY_SIGNS}]|(?:[Pp]er|por|pour) c\w+|[{_LETTERS}]+)")
_UNITS, _HAN = "".join(words.HAN_UNITS), "".join(words.HAN_DIGITS)
_NEXT_UNIT = {
    unit: lower
    for unit, value in words.HAN_UNITS.items()
    for lower, less in words.HAN_UNITS.items()
    if less * 10 == value
}
_CENTS = regex(r"€([0-9]{2})(?![0-9.,][0-9]|[0-9])")  # "12€50"
_HAN_MARK = regex(f"[{_UNITS}{_HAN}]")
_HAN_NUMERAL = regex(
    rf"(?:[0-9][0-9,.]{{0,20}}[{_UNITS}]{{1,2}} ?){{1,6}}[0-9]+(?:,[0-9]{{3}})?[{_UNITS}]{{0,2}}"
    rf"|[{_HAN}十][{_HAN}十百千万萬亿億]{{0,30}}"
)

_TOKEN = regex(r"#?[A-Za-z0-9]++(?:[-_][A-Za-z0-9]++)*+")
_DIGIT = regex(r"[0-9](?:(?<=[A-Za-z#_-].)|(?=[A-Za-z]))")  # one that touches a letter or a separator
_ID_SHAPE = (
    r"#[A-Za-z]*[0-9]{3}"  # #48213, #W0012
    r"|[A-Za-z][A-Za-z0-9_-]*?(?:[0-9]{3}|[0-9][A-Za-z]+[0-9])"  # INV-2041, ch_3Nk8x, HAT084
    r"|[A-Z]{1,5}-[0-9]{2}"
    r"|(?=[A-Z]*[0-9])[A-Z0-9]{6,}$"  # 4WQ150
    r"|[0-9]+[A-Za-z]+[0-9]+[A-Za-z0-9-]{3}"  # 3fa85f64
)
# Plain numbers, dates, times, sizes and ranges have the shape of an identifier too.
_NOT_AN_ID = r"[0-9][0-9_-]*(?:T[0-9]+|x[0-9x]+|[hms][0-9hms]+)?(?:-?[a-z]+)*|[0-9]+[A-Z]{1,3}"
_LONGEST_ID_CHARS = 128
_IDENTIFIER = regex(rf"(?=.{{,{_LONGEST_ID_CHARS}}}+\Z)(?={_ID_SHAPE})(?!(?:{_NOT_AN_ID})\Z){_TOKEN.pattern}")
_SEPARATORS = regex(r"[-_]")
_GROUPED_ID_CHARS = 8  # a longer number may be printed in groups
_GROUP_GAP = regex(r"[ -](?<=[0-9].)(?=[0-9])")
_HASH = regex(r"(?=.*[a-f])[0-9a-f]{7,}")  # commonly given by its first digits


class Figure(Struct, frozen=True, gc=False):
    """A number as text states it. The sign is left out, since prose puts it in words ("a refund of 20")."""

    value: float
    start: int
    end: int
    precision: float  # the place of the last stated digit: 0.01 for 49.99, 100_000 for 1.2 million
    money: bool = False
    percent: bool = False
    others: "tuple[Figure, ...]" = ()  # what it means in other locales, as 1.234 does

    @property
    def readings(self) -> "tuple[Figure, ...]":
        if not self.others:
            return (self,)
        return Figure(self.value, self.start, self.end, self.precision, self.money, self.percent), *self.others

    def states(self, value: float) -> bool:
        """Whether this is ``value``, perhaps rounded or cut to the digits shown, or a share written in percent."""
        value = abs(value)
        if self._rounds(value) or (self.percent and self._rounds(value * 100)):
            return True
        return any(other.states(value) for other in self.others) if self.others else False

    def states_any(self, values: Iterable[float]) -> bool:
        """`states` for many values, of which only the near ones are looked at."""
        if self.others or self.percent or type(self.value) is int:
            return any(map(self.states, values))
        low, high = self.value - self.precision, self.value + self.precision
        return any(self._rounds(value) for value in map(abs, values) if low <= value <= high)

    def _rounds(self, value: float) -> bool:
        if type(self.value) is int:
            return value == self.value
        excess = (value - self.value) / self.precision
        return -0.5 - _SLACK <= excess < 1 - _SLACK


def figures(text: str) -> list[Figure]:
    """The numbers that a text states, in order. Digits that follow a letter, as in ``A1001``, are not figures."""
    text = folded(text)
    if text.isascii() or not _HAN_MARK.search(beyond_ascii(text)):
        return [figure for match in _FIGURE.finditer(text) if (figure := _figure(text, match))]
    spelt = list(_han_figures(text))
    taken = {place for figure in spelt for place in range(figure.start, figure.end)}
    found = (_figure(text, match) for match in _FIGURE.finditer(text) if match.start() not in taken)
    return sorted([*spelt, *filter(None, found)], key=lambda figure: figure.start)


def _figure(text: str, match: re.Match[str]) -> Figure | None:
    digits = match[0]
    meant = readings(digits)
    if not meant:
        return None
    start, end = match.span()
    if text[end : end + 1] == "€" and digits.isdigit() and (cents := _CENTS.match(text, end)):
        return Figure(float(f"{digits}.{cents[1]}"), start, cents.end(), 0.01, money=True)
    sign = text[start - 1] if start else ""
    money = bool(sign) and (sign in _CURRENCY_SIGNS or text.endswith(_CURRENCY_LEADS, 0, start))
    percent = text.endswith(words.PERCENT_BEFORE, 0, start) and not text[start - 2 : start - 1].isdigit()
    scales: tuple[float, ...] = (1.0,)
    if (after := _AFTER.match(text, end)) and (after[1].lower() in _SUFFIXES or not after[1].isascii()):
        scales, end = _scales(text, end, money)
        unit, end = _unit(text, end, scaled=scales[0] > 1)
        money, percent = money or unit == "$", percent or unit == "%"
    if sign and sign in _CURRENCY_SIGNS:
        start -= 1
    if len(meant) == len(scales) == 1 and " " not in digits:
        value, place = value_of(meant[0]), 10 ** len(meant[0].partition(".")[2])
        return Figure(value if scales[0] == 1 else value * scales[0], start, end, scales[0] / place, money, percent)
    if len(meant) > 1 and money and sign not in ("$", "£") and scales[0] == 1:
        meant = tuple(sorted(meant, key=len))  # prices with three decimals are rare
    elif " " in digits and not money:
        meant += readings(digits.rpartition(" ")[2].lstrip("0") or digits)  # "2 500 ml bottles"
    found = []
    for reading in meant:
        value, place = value_of(reading), 10 ** len(reading.partition(".")[2])
        found += [(value if scale == 1 else value * scale, scale / place) for scale in scales]
    others = tuple(Figure(value, start, end, precision, money, percent) for value, precision in found[1:])
    return Figure(found[0][0], start, end, found[0][1], money, percent, others)


def _word(after: re.Match[str], known: "dict[str, tuple[float, ...]] | frozenset[str]") -> str | None:
    word = after[1].lower()
    if word[0] < _UNSPACED_FROM:
        return word if word in known else None
    return next((word[:size] for size in range(_UNSPACED_WORD_CHARS, 0, -1) if word[:size] in known), None)


def _scales(text: str, end: int, money: bool) -> tuple[tuple[float, ...], int]:
    """What the word at ``end`` multiplies a figure by, and where it ends."""
    after = _AFTER.match(text, end)
    if after is None or after[1].startswith(words.HAN_COUNTERS):
        return (1.0,), end
    if word := _word(after, words.SCALES):
        end = after.start(1) + len(word)
        if word in words.MULTIPLIES_SCALE and (more := _scales(text, end, False))[0][0] > 1:
            return (words.SCALES[word][0] * more[0][0],), more[1]
        return words.SCALES[word], end
    scale = (_MONEY_SCALE_LETTERS if money else _SCALE_LETTERS).get(after[1])
    if scale and (after.start(1) == end or _unit(text, after.end(), scaled=True)[0] == "$" or money):
        return ((scale,), after.end()) if not text[after.end() : after.end() + 1].isdigit() else ((1.0,), end)
    return (1.0,), end


def _unit(text: str, end: int, *, scaled: bool) -> tuple[str, int]:
    """``$`` or ``%`` if the word at ``end`` names a currency or a share, and where it ends."""
    at = end
    if scaled:
        at += text.startswith(".", at)
        at += next((1 + len(word) for word in words.BEFORE_CURRENCY if text.startswith(word, at + 1)), 0)
    after = _AFTER.match(text, at)
    if after is None:
        return "", end
    word = after[1]
    if word == "%":
        return "%", after.end()
    if word in _CURRENCY_CODES or (word in _CURRENCY_SIGNS and not text[after.end() : after.end() + 1].isdigit()):
        return "$", after.end()
    for unit, known in (("$", words.CURRENCIES), ("%", words.PERCENT)):
        if found := _word(after, known):
            return unit, after.start(1) + len(found)
    return "", end


def _han_figures(text: str) -> Iterator[Figure]:
    """Numerals with no digit count only as prices, since their characters are also parts of ordinary words."""
    for match in _HAN_NUMERAL.finditer(text):
        unit, end = _unit(text, match.end(), scaled=False)
        before = text[match.start() - 1 : match.start()]
        if (match[0][0] <= "9" or (unit == "$" and len(match[0]) > 1)) and (read := han_value(match[0])):
            money = unit == "$" or (before != "" and before in _CURRENCY_SIGNS)
            # In speech the last unit is left out: "1万5" is 15,000.
            unit_before = match[0][-2:-1] if match[0][-1] not in _UNITS else ""
            full = han_value(match[0] + _NEXT_UNIT[unit_before]) if unit_before in _NEXT_UNIT else None
            others = (Figure(full[0], match.start(), end, full[1], money),) if full else ()
            yield Figure(read[0], match.start(), end, read[1], money, others=others)


def numbers(text: str) -> list[float]:
    """Every value that the digits in a text could mean, in order: the generous reading, for evidence."""
    text = legible(text)
    found: list[float] = []
    for digits in _NUMBER.findall(text):
        if digits.isdigit() and len(digits) < CODE_DIGITS:
            found.append(float(digits))
            continue
        found += map(value_of, _likely_readings(digits))
        if "," in digits:  # it may be a list, as in [120,450]
            found += [value_of(meant) for part in digits.split(",") for meant in readings(part)[:1]]
    if _GROUP in text.encode("ascii", "replace").translate(_DIGIT_SHAPE) and _SPACED.search(text):
        spaced = (digits for digits in _FIGURE.findall(text) if _SPACED.search(digits))
        found += [value_of(meant) for digits in spaced for meant in readings(digits)]
    return found


def _likely_readings(digits: str) -> tuple[str, ...]:
    """A comma before three digits is seldom a decimal one, and a reading too many supports figures by chance."""
    return readings(digits)[: 1 if "," in digits else 2]


def worded_numbers(text: str) -> list[float]:
    """The values in evidence that `numbers` does not read: ``2,5 Mio.``, ``三百``, and ``1,234`` as a decimal."""
    text = legible(text)
    found = han_numbers(text)
    for match in _FIGURE.finditer(text):
        after = _AFTER.match(text, match.end())
        scaled = after is not None and (after[1] in _SCALE_WORDS or not after[1].isascii())
        if (scaled or "," in match[0]) and (figure := _figure(text, match)):
            found += [reading.value for reading in figure.readings]
    return found


def han_numbers(text: str) -> list[float]:
    numerals = [] if text.isascii() or not _HAN_MARK.search(beyond_ascii(text)) else _HAN_NUMERAL.findall(text)
    return [read[0] for numeral in numerals if (read := han_value(numeral))]


def is_written(spelling: str, sources: Haystack) -> bool:
    """The quick test for a figure: its very digits stand alone in a source. If not, it may be there in another form."""
    bare = spelling.strip("$€£%")
    if bare.isdigit() and bare.isascii():
        return sources.has_whole(bare)
    if len(written := _FIGURE.findall(spelling := folded(spelling))) != 1:
        return sources.has_whole(spelling)
    return sources.has_whole(written[0]) or any(
        sources.has_whole(meant.removesuffix(".00")) for meant in readings(written[0])
    )


def unwritten(text: str, sources: Haystack) -> list[Figure]:
    """The figures of a text that fail `is_written`. Most pass, and then their digits are all that is read."""
    if not text.isascii():
        others = beyond_ascii(text := folded(text))
        if "€" in others or _HAN_MARK.search(others):
            return [figure for figure in figures(text) if not is_written(text[figure.start : figure.end], sources)]
    matches = [match for match in _FIGURE.finditer(text) if not is_written(match[0], sources)]
    return [figure for match in matches if (figure := _figure(text, match))]


def is_identifier(token: str) -> bool:
    """Whether a token looks like a code that a system issued, such as ``INV-2041``, ``#48213`` or ``4WQ150``."""
    return _IDENTIFIER.fullmatch(token) is not None


def identifiers(text: str) -> list[re.Match[str]]:
    """The identifiers in a text, in order. ``match[0]`` is the identifier and ``match.span()`` its place."""
    text = folded(text)
    found = []
    position = 0
    while digit := _DIGIT.search(text, position):
        # Tokenise only the blank-separated word around each digit, since most words have none.
        start = max(text.rfind(" ", position, digit.start()) + 1, position)
        end = text.find(" ", digit.end())
        position = len(text) if end < 0 else end
        found += [token for token in _TOKEN.finditer(text, start, position) if is_identifier(token[0])]
    return found


def is_given(identifier: str, sources: Haystack) -> bool:
    """The quick test before `mentions`: it is there as it is spelt."""
    return sources.has_whole(identifier.lower().lstrip("#"))


def mentions(identifier: str, *sources: str | Memory, respelt: bool = True) -> bool:
    """Whether any lower-case text or `Memory` holds an identifier, in any case or script and with any separator."""
    lower = folded(identifier).lower().lstrip("#")
    texts: list[str] = []
    for source in sources:
        texts += (source,) if isinstance(source, str) else source.chunks[::-1]
    whole = not _HASH.fullmatch(lower)
    if (found := _holds(texts, lower, whole)) or not respelt:
        return found
    parts = _SEPARATORS.split(lower)
    if len(parts) == 1:
        parts = re.findall(r"[a-z]+|[0-9]+", lower)
    texts = [legible(text) for text in texts]
    if len(lower) >= _GROUPED_ID_CHARS and lower[-4:].isdigit():
        texts += [_GROUP_GAP.sub("", text) for text in texts if lower[-2:] in text]
    return any(_holds(texts, separator.join(parts), whole) for separator in ("", *"-_ –ー")) or _holds(
        texts, lower, whole
    )


def _holds(texts: list[str], name: str, whole: bool) -> bool:
    """With ``whole``, more digits at either end make it another identifier."""
    for text in texts:
        at = text.find(name)
        while at >= 0:
            end = at + len(name)
            # Leading zeros are padding.
            lead = text[max(at - _LONGEST_ID_CHARS, 0) : at].rstrip("0")[-1:] if name[:1].isdigit() else ""
            if not (whole and (lead.isdigit() or (text[end : end + 1].isdigit() and name[-1:].isdigit()))):
                return True
            at = text.find(name, end)
    return False
