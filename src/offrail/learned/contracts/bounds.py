"""Bounds: how many steps, calls of a tool, repeats of a call and failures in a row healthy runs stay within."""

from collections.abc import Iterator, Sequence

from msgspec import Struct

from offrail.footprint.run import RunView
from offrail.learned.evidence.checks import BOUND
from offrail.learned.evidence.features import RunFeatures
from offrail.learned.evidence.score import LearnedScore
from offrail.learned.evidence.support import Revise, Samples, Sentence, Support, collate, revise_each, support_of
from offrail.stats.quantiles import quantile

STEPS = "steps"
REPEATS = "identical calls"
STREAK = "failed calls in a row"

_USUAL_SHARE = 0.95
_HEADROOM = 0.5  # of the usual most


class Bound(Struct, frozen=True, array_like=True, gc=False):
    most: int
    support: Support

    def exceeded(self, run: RunView, evidence: LearnedScore, what: str, count: int, tool: str | None = None) -> None:
        evidence.excess(
            run,
            BOUND,
            tool,
            self.support.nats,
            count / (self.most + 1),
            lambda: f"{self.claim(what)}, which held {self.support}; here {count}",
        )

    def claim(self, what: str) -> str:
        return f"the limit on {what} is {self.most}"


class Bounds(Struct, frozen=True, omit_defaults=True):
    steps: Bound | None = None
    repeats: Bound | None = None
    streak: Bound | None = None
    calls: dict[str, Bound] = {}  # by tool

    def sentences(self) -> Iterator[Sentence]:
        named: list[tuple[str, Bound | None, str | None]]
        named = [(STEPS, self.steps, None), (REPEATS, self.repeats, None), (STREAK, self.streak, None)]
        for what, bound, tool in named + [(calls_of(tool), bound, tool) for tool, bound in self.calls.items()]:
            if bound is not None:
                text = f"{bound.claim(what)}, which held {bound.support}."
                yield Sentence("bound", what, text, bound.claim(what), tool, "", bound.support, "limit", bound.most)

    def revised(self, revise: Revise) -> "Bounds":
        return Bounds(
            revise("bound", STEPS, self.steps),
            revise("bound", REPEATS, self.repeats),
            revise("bound", STREAK, self.streak),
            revise_each(self.calls, lambda tool, bound: revise("bound", calls_of(tool), bound)),
        )


def calls_of(tool: str) -> str:
    return f"calls of {tool}"


def mine_bounds(runs: Sequence[RunFeatures]) -> Bounds:
    peaks = collate(runs, lambda run: run.peaks)
    calls = {tool: bound for tool, counts in collate(runs, lambda run: run.called).items() if (bound := _bound(counts))}
    return Bounds(_bound(peaks.get(STEPS, [])), _bound(peaks.get(REPEATS, [])), _bound(peaks.get(STREAK, [])), calls)


def _bound(samples: Samples[int]) -> Bound | None:
    if not samples:
        return None
    counts = sorted(count for _, count in samples)
    usual = quantile(counts, _USUAL_SHARE)
    most = int(usual + max(1, _HEADROOM * usual, usual - quantile(counts, 0.5)))
    support = support_of([(group, count <= most) for group, count in samples])
    return Bound(most, support) if support else None
