"""Calls that differ and get nowhere: near-identical searches, and clicks that change nothing."""

from typing import Literal

from offrail.footprint.plan import Plan
from offrail.footprint.results import empty, opening, outcome, recalled, similar_size
from offrail.footprint.rule import Rule
from offrail.footprint.run import RunView
from offrail.footprint.steps import Call
from offrail.footprint.text import Text
from offrail.footprint.traits import SideEffect, effect, name_words, traits
from offrail.language.tables.loops import LoopWording
from offrail.model.events import Data, Status
from offrail.model.findings import Check
from offrail.rules.loops.severity import escalated
from offrail.rules.loops.similarity import content_words, overlap

SEARCH = Check(
    "loop.search",
    "Nearly the same search was made again and again, and found nothing new.",
    needs=(Data.ARGUMENTS, Data.RESULTS),
    advice="What the agent wants is probably not there. Tell it when to give up, and what to say then.",
    thresholds={"searches": 4, "shared_word_share": 0.4},
)
CLICK = Check(
    "loop.click",
    "Click after click left the page as it was.",
    needs=(Data.RESULTS,),
    advice="Look at the page: the element may be disabled or covered, or the page may be waiting for other input.",
    thresholds={"idle_clicks": 4},
)

_QUERY_KEYS = ("query", "q", "search", "search_query", "keywords", "term", "terms", "question", "text", "pattern")
_SEARCHES_KEPT = 24
_QUERIES_COMPARED = 3
_QUERY_CHARS = 300
_SAME_RESULT_SHARE = 0.9
_STEADY_WORD_SHARE = 0.25  # of a result's words, at least, are not times or request ids
_RERANKED = 0.5  # the same hits in another order tell the agent a little


class Searches(Rule):
    checks = (SEARCH,)

    series: list[tuple[int, str]] = []  # the step and id of each search since the last progress

    @classmethod
    def concerns(cls, plan: Plan, tool: str) -> bool:
        known = traits(plan, tool)
        return known.role == "search" or known.effect is SideEffect.WRITE

    def on_user(self, run: RunView, text: Text | None) -> None:
        self.series = []

    def on_result(self, run: RunView, call: Call) -> None:
        if traits(run.plan, call.tool).role != "search":
            self.series = []
        elif call.status is Status.OK and not (self.series and self.series[-1][0] == call.step):
            self.series.append((call.step, call.id))
            del self.series[:-_SEARCHES_KEPT]
            limit = run.plan.threshold(SEARCH, "searches", call.tool)
            if len(self.series) >= limit:
                self._look_back(run, call, limit)

    def _look_back(self, run: RunView, call: Call, limit: float) -> None:
        least = run.plan.threshold(SEARCH, "shared_word_share", call.tool)
        later, stale, queries = call, 1.0, [_query(call)]
        for place in reversed(self.series[:-1]):
            earlier = recalled(run, *place)
            staleness = (
                _staleness(earlier, later, queries[-_QUERIES_COMPARED:], least, run.plan.language.loops)
                if earlier
                else 0.0
            )
            if earlier is None or not staleness:
                break
            if _query(earlier) != queries[-1]:  # the very same search is for loop.repeat
                stale += staleness
                queries.append(_query(earlier))
            later = earlier
        self.series = [place for place in self.series if place[0] >= later.step]
        if stale >= limit:
            shown = [run.quote(query, 60) for query in reversed(queries[:_QUERIES_COMPARED])]
            run.report(
                SEARCH,
                f"{len(queries)} searches in nearly the same words found nothing new: {'; '.join(shown)}",
                tool=call.tool,
                severity=escalated(stale, limit),
                evidence={"searches": len(queries), "first_step": later.step, "queries": shown},
            )


def _staleness(earlier: Call, later: Call, queries: list[str], least: float, wording: LoopWording) -> float:
    """1 if the later search is a rewording with the same result, 0 if it is another search or found something new."""
    query, before, after = _query(earlier), earlier.result, later.result
    if not query or before is None or after is None:
        return 0.0
    # Results of very different lengths differ, whatever they quote of their queries.
    if abs(before.size - after.size) > _QUERY_CHARS + after.size // 10:
        return 0.0
    # The results come first, as nearly all are plainly different and that is the quickest to tell.
    if before.lower.replace(query, "") == after.lower.replace(queries[-1], "") or (empty(earlier) and empty(later)):
        staleness = 1.0
    elif before.vocabulary and len(before.vocabulary & after.vocabulary) < _STEADY_WORD_SHARE * len(before.vocabulary):
        return 0.0
    elif similar_size(before.size, after.size) and outcome(earlier) == outcome(later):
        staleness = 1.0
    elif overlap(before.vocabulary, after.vocabulary) >= _SAME_RESULT_SHARE:
        staleness = _RERANKED
    else:
        return 0.0
    words = content_words(query, wording)
    return staleness if any(overlap(words, content_words(other, wording)) >= least for other in queries) else 0.0


def _query(call: Call) -> str:
    data = None if call.arguments is None else call.arguments.data
    if isinstance(data, dict):
        for key in _QUERY_KEYS:
            if isinstance(value := data.get(key), str):
                return value[:_QUERY_CHARS].lower()
    return ""


class Clicks(Rule):
    """The page is what a click returns or, if that is a bare acknowledgement, what the next look at it returns."""

    checks = (CLICK,)

    page: int | None = None
    clicker: str | None = None  # the tool, while a click's effect has not been seen
    idle: int = 0
    first_step: int = 0

    def on_user(self, run: RunView, text: Text | None) -> None:
        self.page, self.clicker, self.idle = None, None, 0

    def on_result(self, run: RunView, call: Call) -> None:
        if self.page is None and self.clicker is None and traits(run.plan, call.tool).role != "click":
            return
        act = _act(run, call)
        if act == "input" or call.result is None:
            self.on_user(run, None)
            return
        if act == "click":
            self.clicker = call.tool
        if (
            self.clicker is None
            or act == "other"
            or call.status is not Status.OK
            or _acknowledges(call, call.result, run.plan.language.loops)
        ):
            return
        page, tool, self.clicker = outcome(call), self.clicker, None
        if page != self.page and not (self.idle and run.plan.language.loops.no_change.search(opening(call))):
            self.page, self.idle, self.first_step = page, 1, call.step
            return
        self.idle += 1
        limit = run.plan.threshold(CLICK, "idle_clicks", tool)
        if self.idle >= limit:
            run.report(
                CLICK,
                f"The page was the same after each of {self.idle} clicks: {run.quote(call.result, 80)}",
                tool=tool,
                severity=escalated(self.idle, limit),
                key=self.first_step,
                evidence={"clicks": self.idle, "first_step": self.first_step},
            )


def _act(run: RunView, call: Call) -> Literal["click", "look", "input", "other"]:
    """One tool may do all of these, and name which in its arguments."""
    data = None if call.arguments is None else call.arguments.data
    action = data.get("action") if isinstance(data, dict) else None
    words = name_words(action if isinstance(action, str) else call.tool)
    if not run.plan.language.loops.clicks.isdisjoint(words):
        return "click"
    if not run.plan.language.loops.views.isdisjoint(words):
        return "look"
    return "other" if effect(run.plan, call) is SideEffect.READ else "input"


def _acknowledges(call: Call, result: Text, wording: LoopWording) -> bool:
    if result.size > _QUERY_CHARS:
        return False
    asked = set() if call.arguments is None else call.arguments.vocabulary
    return not result.vocabulary - wording.acknowledgement - asked
