"""How well healthy runs back a contract, and so how surprising its breach is.

Surprise is measured in nats: the negative natural logarithm of the chance that a healthy run does the same.
"""

from collections import Counter, defaultdict
from collections.abc import Callable, Collection, Hashable, Iterable, Mapping, Sequence
from math import log, sqrt
from typing import Any, Literal, TypeVar

from msgspec import Struct

from offrail.footprint.text import digest
from offrail.learned.evidence.features import RunFeatures

K = TypeVar("K", bound=Hashable)
V = TypeVar("V")

MIN_RUNS = 8  # the profile abstains on whatever fewer runs showed
MIN_NATS = 1.65  # what one healthy run in ten does is no breach
MIN_GROUPS = 3  # text is stored only if this many unlike runs hold it, so that no one customer's data is
_ALLOWANCE_NATS = 1.2
_STRETCH = 1.5
_RARE_SHARE = 0.06  # of runs, that may show a set's rare values between them

Samples = list[tuple[int, V]]  # one for each run that a contract applies to, with the run's group
Revise = Callable[[str, str, Any], Any]  # takes a contract's kind, subject and self; gives it back changed, or None


class Sentence(Struct, frozen=True):
    """A contract in words. ``kind`` and ``subject`` identify it across profiles; ``claim`` leaves out the counts."""

    kind: str
    subject: str
    text: str
    claim: str
    tool: str | None = None  # as findings name it, which is how the configuration mutes it
    rule: str = ""  # where it is not learned.KIND
    support: "Support | None" = None
    loosened_by: Literal["value", "limit"] | None = None
    limit: float = 0.0
    values: frozenset[str] = frozenset()  # that are fine
    rare: frozenset[int] = frozenset()
    fields: frozenset[str] = frozenset()  # that must be there

    @property
    def check(self) -> str:
        return self.rule or f"learned.{self.kind}"


class Support(Struct, frozen=True, array_like=True, gc=False):
    """A contract held in ``held`` of the ``runs`` that it applied to, and a breach is worth ``nats``."""

    held: int
    runs: int
    nats: float

    def __str__(self) -> str:
        return f"in all {self.runs} healthy runs" if self.held == self.runs else (
            f"in {self.held} of {self.runs} healthy runs"
        )  # fmt: skip

    def sentence(self, kind: str, subject: str, claim: str, tool: str | None = None, **more: Any) -> Sentence:
        return Sentence(kind, subject, f"{claim}, {self}.", claim, tool, support=self, **more)

    def weighted(self, factor: float) -> "Support":
        return Support(self.held, self.runs, round(self.nats * factor, 3))


class ClosedSet(Struct, frozen=True, omit_defaults=True):
    """A closed set of values. A new one is as likely as the share of runs with a value seen once (Good-Turing)."""

    usual: frozenset[str]
    support: Support  # held: runs with usual values only; nats: of a new value
    rare: frozenset[int] = frozenset()  # digests
    rare_nats: float = 0.0
    allowed: frozenset[str] = frozenset()  # by a person

    def weighted(self, factor: float) -> "ClosedSet":
        return ClosedSet(self.usual, self.support.weighted(factor), self.rare, round(self.rare_nats * factor, 3))

    def surprise(self, value: str) -> float:
        if value in self.usual or value in self.allowed:
            return 0.0
        return self.rare_nats if self.rare and digest(value) in self.rare else self.support.nats

    def sentence(self, kind: str, subject: str, claim: str, tool: str | None = None, **more: Any) -> Sentence:
        text = f"{claim}, {self.support}"
        rare = self.rare - set(map(digest, self.allowed))
        if rare:
            text += f"; {len(rare)} rare {'exception counts' if len(rare) == 1 else 'exceptions count'} for less"
        if self.allowed:
            named = f"{len(self.allowed)} more" if kind == "error" else ", ".join(sorted(self.allowed))
            text += f"; a person allowed {named}"
        values = self.usual | self.allowed
        return Sentence(kind, subject, f"{text}.", claim, tool, support=self.support, values=values, rare=rare, **more)


def revise_each(table: Mapping[str, V], revise: Callable[[str, V], V | None]) -> dict[str, V]:
    return {key: new for key, old in table.items() if (new := revise(key, old)) is not None}


def surprisal(runs: float, misses: float) -> float:
    """What a breach is worth if ``misses`` of ``runs`` healthy runs had one too.

    Each run meets dozens of contracts, so mild surprises are to be expected: they are marked down, and strong ones up.
    """
    return max(_STRETCH * (log((runs + 1) / (misses + 0.5)) - _ALLOWANCE_NATS), 0.0)


def _nats(samples: Sequence[tuple[int, object]], misses: int) -> float:
    """Near-identical runs are weaker evidence than as many unlike ones."""
    independent = sqrt(len({group for group, _ in samples}) / len(samples))
    return round(surprisal(len(samples) * independent, misses * independent), 3)


def support_of(outcomes: Samples[bool]) -> Support | None:
    """None unless the contract held often enough to be kept."""
    if len(outcomes) < MIN_RUNS:
        return None
    held = sum(outcome for _, outcome in outcomes)
    nats = _nats(outcomes, len(outcomes) - held)
    return Support(held, len(outcomes), nats) if nats >= MIN_NATS else None


def closed_set_of(samples: Sequence[tuple[int, Collection[str]]], most: int) -> ClosedSet | None:
    """None unless the values that runs showed are a closed set of at most ``most`` usual ones."""
    if len(samples) < MIN_RUNS:
        return None
    spread = groups_showing(samples)
    scarcest = sorted(min(map(spread.__getitem__, values)) for _, values in samples if values)
    nats = _nats(samples, scarcest.count(1))
    if nats < MIN_NATS:
        return None
    tolerated = int(_RARE_SHARE * len(samples))
    usual_from = max(scarcest[tolerated], 2) if len(scarcest) > tolerated else len(samples)
    usual = frozenset(value for value, groups in spread.items() if groups >= usual_from)
    if len(usual) > most:
        return None
    rare = frozenset(digest(value) for value, groups in spread.items() if 1 < groups < usual_from)
    unusual = sum(groups < usual_from for groups in scarcest)
    support = Support(len(samples) - unusual, len(samples), nats)
    return ClosedSet(usual, support, rare, _nats(samples, unusual) if rare else 0.0)


def groups_showing(samples: Iterable[tuple[int, Iterable[K]]]) -> Counter[K]:
    """For each value, the number of groups of near-identical runs that showed it."""
    by_group: dict[int, set[K]] = defaultdict(set)
    for group, values in samples:
        by_group[group].update(values)
    return Counter(value for values in by_group.values() for value in values)


def collate(runs: Sequence[RunFeatures], part: Callable[[RunFeatures], Mapping[K, V]]) -> dict[K, Samples[V]]:
    """Turn each run's table into one table of samples, leaving out the keys that too few runs have."""
    collated: dict[K, Samples[V]] = defaultdict(list)
    for run in runs:
        group = run.group
        for key, value in part(run).items():
            collated[key].append((group, value))
    return {key: samples for key, samples in collated.items() if len(samples) >= MIN_RUNS}
