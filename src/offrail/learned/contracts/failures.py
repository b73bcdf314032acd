"""Failures: which tools fail in healthy runs, and in what words."""

from collections.abc import Iterator, Sequence
from functools import partial

from msgspec import Struct

from offrail.footprint.run import RunView
from offrail.footprint.steps import Call
from offrail.footprint.text import digest, words_of
from offrail.learned.evidence.checks import ERROR
from offrail.learned.evidence.features import RunFeatures
from offrail.learned.evidence.score import LearnedScore
from offrail.learned.evidence.support import (
    ClosedSet,
    Revise,
    Sentence,
    Support,
    closed_set_of,
    collate,
    revise_each,
    support_of,
)

_KIND_CHARS = 120
_KIND_WORDS = 4
_MOST_KINDS = 256
_RETRIABLE_FACTOR = 0.35
_BOTH_FACTOR = 0.3  # for the lesser surprise, where the tool is reliable and the error is new as well


def error_kind(call: Call) -> str | None:
    """A digest of the error's first words, less those that vary with the call."""
    if call.result is None:
        return None
    words = words_of(call.result.raw[:_KIND_CHARS].replace(call.tool, ""))
    return f"{digest(' '.join([word for word in words if word.isalpha()][:_KIND_WORDS])):x}"


class OpenFailure(Struct, frozen=True, array_like=True, gc=False):
    """A failure that the agent may yet put right."""

    tool: str
    step: int
    nats: float
    message: str

    def stands(self, run: RunView, evidence: LearnedScore) -> None:
        evidence.suspect(run, ERROR, self.tool, self.nats, lambda: self.message)


class Failures(Struct, frozen=True, omit_defaults=True):
    reliable: dict[str, Support] = {}  # tools that hardly fail
    kinds: ClosedSet | None = None

    def check(self, run: RunView, evidence: LearnedScore, call: Call, first: bool) -> OpenFailure | None:
        """A run's first failure counts in part, and is returned to count in full unless a retry puts it right."""
        reliable = self.reliable.get(call.tool)
        by_tool = reliable.nats if reliable else 0.0
        by_kind = 0.0
        if self.kinds is not None and (kind := error_kind(call)):
            by_kind = self.kinds.surprise(kind)
        nats = max(by_tool, by_kind) + _BOTH_FACTOR * min(by_tool, by_kind)
        if not nats:
            return None

        def explain() -> str:
            if self.kinds is not None and by_kind > by_tool:
                expected = f"{self._kinds_claim(self.kinds)} {self.kinds.support}"
                return f'{expected}; here {call.tool} failed with "{run.quote(call.result, 80)}"'
            return f'{call.tool} worked every time {reliable}; here it failed with "{run.quote(call.result, 80)}"'

        if not first:
            evidence.breach(run, ERROR, call.tool, nats, explain)
            return None
        failure = OpenFailure(call.tool, call.step, nats, explain())
        evidence.suspect(run, ERROR, call.tool, nats * _RETRIABLE_FACTOR, lambda: failure.message)
        return failure

    @staticmethod
    def _kinds_claim(kinds: ClosedSet) -> str:
        return "tools failed only in known ways" if kinds.usual else "no tool failed"

    def sentences(self) -> Iterator[Sentence]:
        for tool, support in self.reliable.items():
            yield support.sentence("error", tool, f"{tool} worked every time", tool)
        if self.kinds is not None:
            yield self.kinds.sentence("error", "", self._kinds_claim(self.kinds))

    def revised(self, revise: Revise) -> "Failures":
        return Failures(revise_each(self.reliable, partial(revise, "error")), revise("error", "", self.kinds))


def mine_failures(runs: Sequence[RunFeatures]) -> Failures:
    reliable = {
        tool: support
        for tool, samples in collate(runs, lambda run: run.failed).items()
        if (support := support_of([(group, not failed) for group, failed in samples]))
    }
    kinds = [(run.group, run.error_kinds) for run in runs if run.failed]
    return Failures(reliable, closed_set_of(kinds, _MOST_KINDS))
