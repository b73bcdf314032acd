"""Whether a figure can be worked out from others, as a person with a calculator would."""

from bisect import bisect_left
from collections.abc import Iterable, Iterator
from itertools import combinations, islice, pairwise, product

from offrail.footprint.numbers.figures import Figure
from offrail.language.patterns import regex
from offrail.language.registry import LANGUAGES
from offrail.language.tables.numbers import NumberWording

SUMS_TRIED = 4096  # past this many candidate sums nearly any figure is among them, so nothing can be concluded
LARGEST_COUNT = 60  # a whole number up to this may be a quantity: nights, seats, months

_CUE_REACH_CHARS = 200
_SENTENCE_BREAK = regex(r"[.!?]\s|\n")
_OPERATOR = regex(r" ?([-+*×x=]) ?(?:(?<==)\*+|(?<== )\*+)?")
_TERMS = 21
_READINGS_TRIED = 64
# Signs that an equation is only a part of a longer expression.
_CONTINUED_BEFORE = regex(r"(?:[+×/÷]|\S [-*x]) ?\Z|[,)%^*-]\Z")
_CONTINUED_AFTER = regex(r"\s?[-+×x/÷]\s?[$0-9(]|\s\*\s|[a-zA-Z]")


def may_state_total(text: str, wording: NumberWording) -> bool:
    lower = text.lower()
    return not wording.total_cues or any(cue in lower for cue in wording.total_cues)


def stated_total(text: str, stated: list[Figure], wording: NumberWording = LANGUAGES[0].numbers) -> Figure | None:
    """The last figure that a text calls a total."""
    if not may_state_total(text, wording):
        return None
    amounts = [figure for figure in stated if figure.money] or [figure for figure in stated if not figure.percent]
    cues = list(wording.total.finditer(text))
    if not cues:
        return None
    cue = cues[-1]
    for figure in reversed(amounts):
        trailing = figure.end <= cue.start() and wording.total_after.match(text, figure.end)
        if trailing and trailing.end() >= cue.end():
            return figure
    stop = _SENTENCE_BREAK.search(text, cue.end())
    reach = min(stop.start() if stop else len(text), cue.end() + _CUE_REACH_CHARS)
    following = [figure for figure in amounts if cue.end() <= figure.start < reach]
    # In "the total for 3 desks at $10 is $30" the total is the figure that a verb or a sign introduces.
    introduced = [
        figure
        for figure in following
        if text[cue.end() : figure.start].rstrip(" *$").endswith(wording.introduces_total)
    ]
    return (introduced or following)[-1] if following else None


def converted(figure: Figure, amounts: list[float], unit: str, wording: NumberWording) -> bool:
    """Whether a figure is one of some amounts in the unit that the words after it name."""
    if wording.temperature.match(unit):
        return any(figure.states(amount * 9 / 5 + 32) or figure.states((amount - 32) * 5 / 9) for amount in amounts)
    factors = [factor for names, listed in wording.conversions if names.match(unit) for factor in listed]
    scaled = unit.lstrip()[:1].isalpha() and figure.precision < 1 <= figure.value < 100  # as in "$1,25 milijono"
    if not factors and (scaled or not figure.money):
        factors += wording.unnamed_units
    return any(figure.states(amount * k) or figure.states(amount / k) for k in factors for amount in amounts)


def _adjusted(value: float, rates: list[float]) -> Iterator[float]:
    """A value, and what a tax, a tip or a discount makes of it, or made it from."""
    yield value
    for rate in rates:
        yield from (value * rate, value * (1 + rate), value * (1 - rate), value / (1 + rate))
    for first, second in combinations(rates, 2):
        yield from (value * (1 + first + second), value * (1 + first) * (1 + second))
        yield from (value * (1 - first) * (1 + second), value * (1 + first) * (1 - second))


def _from_pairs(figure: Figure, amounts: list[float], counts: list[float]) -> Iterator[float]:
    for first, second in combinations([*amounts, *counts], 2):
        difference = first - second
        yield from (first + second, difference, first * second, first * second / 100, (first + second) / 2)
        yield from (difference * count for count in counts)
        if first and second:
            yield from (first / second, second / first, difference / first, difference / second)
            if figure.percent:
                yield from (first / (first + second), second / (first + second))


def derivable(
    figure: Figure, amounts: Iterable[float], counts: Iterable[float], rates: Iterable[float], *, signed: bool = False
) -> bool | None:
    """Whether a figure follows from some amounts, quantities and rates. None if there are too many ways to tell.

    With ``signed`` an amount may be taken off as well as added.
    """
    amounts, counts, rates = list(amounts), sorted(set(counts) - {0, 1}), sorted(set(rates))
    if figure.others:
        # A price read with three decimals is too like a ratio, and would follow from nearly anything.
        meant = figure.readings[:1] if figure.money and figure.precision >= 1 else figure.readings
        found = [derivable(reading, amounts, counts, rates, signed=signed) for reading in meant]
        return True if True in found else None if None in found else False
    if (len(amounts) + len(counts)) ** 2 * (len(counts) + 1) > SUMS_TRIED or len(rates) > 4:
        return None
    if figure.states_any(_from_pairs(figure, amounts, counts)):
        return True
    multipliers = [1.0, *counts, *(first * second for first, second in combinations(counts[:3], 2))]
    if signed:
        multipliers.append(-1.0)
    sums = {0.0}
    for amount in amounts:
        if len(sums) * (1 + len(multipliers)) * (1 + 3 * len(rates)) > SUMS_TRIED:
            return None
        sums |= {total + multiplier * amount for total in sums for multiplier in multipliers}
    ordered = sorted(map(abs, sums))
    # Each way to scale a sum is undone, and the sums near what that leaves are tried.
    compounded = ((1 + rate) ** count for rate in rates if 0 < rate < 1 for count in counts if count <= LARGEST_COUNT)
    for factor in {*_adjusted(1.0, rates), *compounded, *(1 / count for count in (*counts, len(amounts) or 1))}:
        for scale in (factor, factor * 100) if figure.percent else (factor,):
            if scale > 0:
                nearest = bisect_left(ordered, figure.value / scale)
                if any(figure.states(total * factor) for total in ordered[max(nearest - 1, 0) : nearest + 1]):
                    return True
    return False


def false_equations(text: str, stated: list[Figure]) -> Iterator[tuple[int, int, float]]:
    """The start and end of each sum or product that a text writes out and gets wrong, with its true value."""
    first, signs = 0, ""
    for index, (before, result) in enumerate(pairwise(stated)):
        sign = _OPERATOR.fullmatch(text, before.end, result.start)
        if sign and sign[1] != "=":
            signs += sign[1]
            continue
        operands, start = stated[first : index + 1], stated[first].start
        if sign and 0 < len(signs) < _TERMS and _stands_alone(text, [*operands, result], signs):
            meanings = islice(product(*(operand.readings for operand in operands)), _READINGS_TRIED)
            values = [_worked_out(meaning, signs) for meaning in meanings]
            if not any(map(result.states, values)):
                yield start, result.end, values[0]
        first, signs = index + 1, ""


def _stands_alone(text: str, terms: list[Figure], signs: str) -> bool:
    start, end = terms[0].start, terms[-1].end
    is_range = signs.count("-") == 1 and " - " not in text[start:end]
    continued = _CONTINUED_BEFORE.search(text, max(start - 4, 0), start) or _CONTINUED_AFTER.match(text, end)
    return not (is_range or continued or any(term.percent or term.precision > 1 for term in terms))


def _worked_out(operands: tuple[Figure, ...], signs: str) -> float:
    terms = [operands[0].value]
    for sign, operand in zip(signs, operands[1:], strict=True):
        if sign in "+-":
            terms.append(operand.value if sign == "+" else -operand.value)
        else:
            terms[-1] *= operand.value
    return sum(terms)
