"""Labelled runs as the risk model is trained on them: each run's signs, as numbers."""

from array import array
from collections.abc import Iterable
from itertools import count

from msgspec import Struct

from offrail.footprint.run import RunView
from offrail.footprint.steps import Step
from offrail.footprint.text import Text
from offrail.learned.outcomes.signs import KINDS, SignRule, measures

_TERMS_KEPT = 500_000  # of each kind; a term that first turns up after so many others is too rare to weigh
_RUN_TERMS_KEPT = 20_000
_STEPS_KEPT = 400


class ExampleRule(SignRule):
    """Collects a run's signs while fitting. It reports nothing, and is never snapshotted."""

    seen: dict[str, set[str]] = {}
    batches: list[tuple[str, set[str]]] = []  # the new terms, in the order in which they came
    terms: int = 0
    request: int = 0  # a digest of the first
    steps: list[tuple[float, ...]] = []  # after each: the number of terms so far, and the measures

    def take(self, run: RunView, kind: str, terms: Iterable[str]) -> None:
        seen = self.seen.setdefault(kind, set())
        if len(seen) < _RUN_TERMS_KEPT and (new := set(terms) - seen):
            seen |= new
            self.batches.append((kind, new))
            self.terms += len(new)

    def on_user(self, run: RunView, text: Text | None) -> None:
        self.request = self.request or (text.digest if text else 0)
        super().on_user(run, text)

    def on_step(self, run: RunView, step: Step) -> None:
        self.take_findings(run)
        if len(self.steps) < _STEPS_KEPT:
            self.steps.append((self.terms, *measures(run.totals)))

    def on_end(self, run: RunView) -> None:
        self.take_findings(run)
        self.take_closing(run)


class Checked(Struct):
    """What the rules and the contracts made of a run. Only a sample of a long history is checked."""

    steps: list[tuple[float, ...]]
    contracts: float = 0.0  # its measure
    alarm: bool = False  # beside the model, when the contracts have only part of the budget
    alarm_without: bool = False  # the model
    score_without: float = 0.0


class TrainingRun(Struct):
    id: str
    failed: bool
    group: str | None
    request: int  # a digest, which stands in for the group
    terms: "array[int]"
    measures: tuple[float, float, float]
    checked: Checked | None = None


class Vocabulary:
    """A number for each kind and term."""

    def __init__(self) -> None:
        self.numbers: dict[str, dict[str, int]] = {kind: {} for kind in KINDS}
        self._next = count(1)  # 0 stands for the terms that there was no room for

    def __len__(self) -> int:
        return 1 + sum(map(len, self.numbers.values()))

    def encode(self, rule: ExampleRule) -> "array[int]":
        encoded = array("i")
        for kind, terms in rule.batches:
            numbers = self.numbers[kind]
            if len(numbers) < _TERMS_KEPT:
                numbers.update(zip(terms.difference(numbers), self._next, strict=False))
                encoded.extend(map(numbers.__getitem__, terms))
            else:
                encoded.extend(numbers.get(term, 0) for term in terms)
        return encoded
