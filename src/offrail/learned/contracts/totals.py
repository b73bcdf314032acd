"""Totals: a sum of small multiples of tool results that healthy answers state."""

from itertools import combinations, product
from math import prod
from typing import Any

from msgspec import Struct

from offrail.footprint.numbers.figures import Figure, figures
from offrail.footprint.run import RunView
from offrail.footprint.steps import Call
from offrail.footprint.text import Text
from offrail.learned.contracts.shapes import field_name
from offrail.learned.evidence.checks import TOTAL
from offrail.learned.evidence.score import LearnedScore
from offrail.learned.evidence.support import Sentence, Support

_RESULT_CHARS = 200  # a longer text is not a price
_ANSWER_CHARS = 4_000
_FIELDS_READ = 32
_DEPTH_READ = 3
_TERMS_KEPT = 256
_CALLS_KEPT = 64
_SUBSETS_TRIED = 500
_FIGURES_READ = 16

Amounts = dict[str, dict[int, float]]  # by term, then by call


class LearnedTotal(Struct, frozen=True, omit_defaults=True):
    """A term is a tool, or `tool.field` in JSON results. It stands for the sum over that tool's distinct calls."""

    terms: dict[str, int]
    when: tuple[str, ...] = ()  # tools beside those of the terms, without which healthy runs differ
    calls: dict[str, int] = {}  # for each term, how many calls it usually sums
    support: Support | None = None
    rounding: float = 0.0  # the most that a healthy answer was off

    def formula(self) -> str:
        parts = [term if abs(times) == 1 else f"{times} x {term}" for term, times in self.terms.items()]
        signs = [" - " if times < 0 else " + " for times in self.terms.values()]
        return "".join(sign + part for sign, part in zip(signs, parts, strict=True)).removeprefix(" + ").strip()

    def claim(self) -> str:
        condition = f"where {' and '.join(self.when)} was used, " if self.when else ""
        summed = " (each summed over its calls)" if max(self.calls.values(), default=1) > 1 else ""
        formula = self.formula()
        what = f"the result of {formula}" if formula in self.terms and "." not in formula else formula
        return f"{condition}the answer stated {what}{summed}"

    @property
    def subject(self) -> str:
        return " ".join((*self.terms, *self.when))

    def sentence(self, support: Support) -> Sentence:
        return support.sentence("total", self.subject, self.claim())

    def check(
        self, run: RunView, evidence: LearnedScore, called: dict[str, int], amounts: Amounts, stated: list[Figure]
    ) -> None:
        support = self.support
        if support is None or not (amounts.keys() >= self.terms.keys() and called.keys() >= set(self.when)):
            return
        expected = sum(times * sum(amounts[term].values()) for term, times in self.terms.items())
        for value in (expected, *self._without_spare_calls(amounts)):
            if any(figure.states(value) for figure in stated):
                return

        def explain() -> str:
            nearest = min((figure.value for figure in stated), key=lambda value: abs(value - expected), default=None)
            said = "has no figure" if nearest is None else f"says {nearest:.12g}"
            return f"{self.claim()} {support}; here that is {round(expected, 4):.12g} and the answer {said}"

        evidence.breach(run, TOTAL, None, support.nats, explain, own=self.formula())

    def _without_spare_calls(self, amounts: Amounts) -> list[float]:
        """An agent that looked up more than it needed rightly leaves the surplus out."""
        choices = []
        for term, times in self.terms.items():
            values = list(amounts[term].values())
            usual = min(self.calls.get(term) or len(values), len(values))
            subsets = zip(range(_SUBSETS_TRIED), combinations(values, usual), strict=False)
            choices.append([times * sum(subset) for _, subset in subsets])
        return [sum(parts) for parts in product(*choices)] if prod(map(len, choices)) <= _SUBSETS_TRIED else []


def note_amounts(amounts: Amounts, call: Call, result: Text, serial: int) -> None:
    """Keep the numbers in a successful result. A repeated call replaces its earlier ones."""
    found: dict[str, float] = {}
    if result.data is not None:
        _add_fields(found, call.tool, result.data, 0)
    elif result.size <= _RESULT_CHARS and (numbers := figures(result.raw)):
        found[call.tool] = next((figure for figure in numbers if figure.money), numbers[0]).value
    for term, value in found.items():
        if term in amounts or len(amounts) < _TERMS_KEPT:
            by_call = amounts.setdefault(term, {})
            if len(by_call) < _CALLS_KEPT:
                by_call[serial if call.key is None else call.key] = value


def _add_fields(found: dict[str, float], path: str, value: Any, depth: int) -> None:
    if type(value) in (int, float):
        if abs(value) < 1e15 and (path in found or len(found) < _FIELDS_READ):
            found[path] = found.get(path, 0.0) + value
    elif isinstance(value, dict) and depth < _DEPTH_READ and len(value) <= _FIELDS_READ:
        for key, item in value.items():
            if field_name(key) == key:
                _add_fields(found, f"{path}.{key}", item, depth + 1)
    elif isinstance(value, list) and depth < _DEPTH_READ and len(value) <= _CALLS_KEPT:
        for item in value:
            _add_fields(found, path, item, depth + isinstance(item, list))


def stated_figures(answer: str) -> list[Figure]:
    """The last figures of an answer, where its totals are."""
    return figures(answer[-_ANSWER_CHARS:])[-_FIGURES_READ:]
