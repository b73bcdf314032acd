"""The routine of healthy runs: which tools they call (coverage), and which before which (order)."""

from collections.abc import Container, Iterator, Sequence
from functools import partial

from msgspec import Struct

from offrail.footprint.run import RunView
from offrail.footprint.steps import Call
from offrail.footprint.traits import SideEffect, effect
from offrail.learned.evidence.checks import COVERAGE, NEW_TOOL, ORDER
from offrail.learned.evidence.counts import RunCounts
from offrail.learned.evidence.features import RunFeatures
from offrail.learned.evidence.score import LearnedScore
from offrail.learned.evidence.support import ClosedSet, Revise, Sentence, Support, closed_set_of, collate, support_of

_MOST_TOOLS = 256
_HABIT_FACTOR = 0.2  # for an order between calls that only read and do not feed each other, which is mere habit
_ATTEMPTED_FACTOR = 0.15
_CONDITIONAL_FACTOR = 0.7  # there are many pairs of tools, so some go together by chance


class Coverage(Struct, frozen=True, omit_defaults=True):
    """Finished runs make at least ``least`` distinct successful calls of a tool, if they call the tool ``when``."""

    tool: str
    least: int
    exact: bool  # and no healthy run made more
    support: Support
    when: str | None = None

    def claim(self) -> str:
        times = {1: "once", 2: "twice"}.get(self.least, f"{self.least} times")
        condition = "" if self.when is None else f"where {'it' if self.when == self.tool else self.when} was used, "
        return f"{condition}{self.tool} was called {'' if self.exact else 'at least '}{times}"

    def sentence(self) -> Sentence:
        return self.support.sentence("coverage", f"{self.tool} {self.when or ''}", self.claim(), self.tool)


class CallOrder(Struct, frozen=True):
    """``first`` succeeds before a tool is called."""

    first: str
    support: Support
    needed: bool  # one of the two does more than read, or the tool takes its arguments from results

    def claim(self, tool: str) -> str:
        return f"{self.first} succeeded before {tool} was called"

    def sentence(self, tool: str) -> Sentence:
        return self.support.sentence("order", f"{tool} {self.first}", self.claim(tool), tool)


class Routine(Struct, frozen=True, omit_defaults=True):
    tools: ClosedSet | None = None
    coverage: tuple[Coverage, ...] = ()
    order: dict[str, tuple[CallOrder, ...]] = {}  # the strongest first

    def check_first_call(self, run: RunView, evidence: LearnedScore, counts: RunCounts, call: Call) -> None:
        tool, tools = call.tool, self.tools
        if tools is not None and tool not in tools.usual:
            message = f"only {len(tools.usual)} known tools were called {tools.support}; here {run.quote(tool, 80)}"
            evidence.breach(run, NEW_TOOL, None, tools.surprise(tool), partial(str, message))
        for order in self.order.get(tool, ()):
            if order.first not in counts.succeeded and (order.first not in counts.called or _acts(run, call)):
                skipped = f"{order.claim(tool)} {order.support}; here it had not"
                evidence.breach(run, ORDER, tool, order.support.nats, partial(str, skipped))
                return

    def check_end(self, run: RunView, evidence: LearnedScore, counts: RunCounts) -> None:
        short = set()
        for coverage in self.coverage:
            tool = coverage.tool
            made = counts.succeeded.get(tool, 0)
            if (
                made < coverage.least
                and tool not in short
                and (coverage.when is None or coverage.when in counts.called)
            ):
                short.add(tool)
                _report_shortfall(run, evidence, coverage, counts)

    def sentences(self) -> Iterator[Sentence]:
        if self.tools is not None:
            claim = f"no tools were called but {', '.join(sorted(self.tools.usual))}"
            claim = claim if self.tools.usual else "no tool was called"
            yield self.tools.sentence("coverage", "", claim, rule=NEW_TOOL.id, loosened_by="value")
        yield from (coverage.sentence() for coverage in self.coverage)
        yield from (order.sentence(tool) for tool, orders in self.order.items() for order in orders)

    def revised(self, revise: Revise) -> "Routine":
        return Routine(
            revise("coverage", "", self.tools),
            tuple(each for each in self.coverage if revise("coverage", each.sentence().subject, each)),
            {
                tool: tuple(each for each in orders if revise("order", each.sentence(tool).subject, each))
                for tool, orders in self.order.items()
            },
        )


def _acts(run: RunView, call: Call) -> bool:
    """A read may go ahead while the earlier call is under way or has failed, which is no skipped step."""
    return effect(run.plan, call) is not SideEffect.READ


def _report_shortfall(run: RunView, evidence: LearnedScore, coverage: Coverage, counts: RunCounts) -> None:
    made, tried = counts.succeeded.get(coverage.tool, 0), counts.called.get(coverage.tool, 0)

    def explain() -> str:
        caveat = f" (of {tried} calls; failures and repeats do not count)" if tried > made else ""
        return f"{coverage.claim()} {coverage.support}; here {made}{caveat}"

    # Calls that were made and failed have been counted as failures, where those are unusual at all.
    counted = counts.failures and tried >= coverage.least
    nats = coverage.support.nats * (_ATTEMPTED_FACTOR if counted else 1.0)
    evidence.breach(run, COVERAGE, coverage.tool, nats, explain, own=coverage.tool)


def mine_routine(runs: Sequence[RunFeatures], fed_by_results: Container[str]) -> Routine:
    tools = closed_set_of([(run.group, run.called) for run in runs], _MOST_TOOLS)
    actors = set().union(*(run.actors for run in runs))
    order = {}
    for tool, samples in collate(runs, lambda run: run.earlier).items():
        found = []
        for first in sorted(set().union(*(earlier for _, earlier in samples))):
            if support := support_of([(group, first in earlier) for group, earlier in samples]):
                needed = first in actors or tool in actors or tool in fed_by_results
                found.append(CallOrder(first, support if needed else support.weighted(_HABIT_FACTOR), needed))
        if found:
            order[tool] = tuple(sorted(found, key=lambda entry: -entry.support.nats))
    return Routine(tools, _mine_coverage([run for run in runs if run.finished]), order)


def _mine_coverage(finished: Sequence[RunFeatures]) -> tuple[Coverage, ...]:
    known = sorted(collate(finished, lambda run: run.succeeded))
    strongest: dict[tuple[str, int], Coverage] = {}
    for when in (None, *known):
        runs = [run for run in finished if when is None or when in run.called]
        for tool in known:
            coverage = _least_calls(runs, tool, when)
            if coverage is None or (tool == when and coverage.least == 1):
                continue
            if not any(_implies(other, coverage) for other in strongest.values()):
                strongest[tool, coverage.least] = coverage
    return tuple(sorted(strongest.values(), key=lambda entry: (-entry.support.nats, entry.tool, entry.least)))


def _implies(known: Coverage, new: Coverage) -> bool:
    if known.tool != new.tool:
        return False
    if known.when is None:
        return known.least >= new.least
    return known.least == new.least and known.support.runs >= new.support.runs


def _least_calls(runs: Sequence[RunFeatures], tool: str, when: str | None) -> Coverage | None:
    made = [(run.group, run.succeeded.get(tool, 0)) for run in runs]
    ranked = sorted(count for _, count in made)
    for least in sorted(set(ranked[: len(ranked) // 10 + 1]) - {0}, reverse=True):
        support = support_of([(group, count >= least) for group, count in made])
        if support is not None:
            factor = 1.0 if when is None else _CONDITIONAL_FACTOR
            return Coverage(tool, least, ranked[-1] == least, support.weighted(factor), when)
    return None
