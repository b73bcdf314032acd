"""Loops of words: planning without acting, reflection that changes nothing, and the same question again."""

import re

from offrail.footprint.plan import Plan
from offrail.footprint.rule import Rule
from offrail.footprint.run import RunView
from offrail.footprint.steps import Call, Step
from offrail.footprint.text import Text
from offrail.footprint.todos import todo_change
from offrail.footprint.traits import name_words, traits
from offrail.language.tables.loops import LoopWording
from offrail.model.events import Data
from offrail.model.findings import Check
from offrail.rules.loops.severity import escalated
from offrail.rules.loops.similarity import COMPARED_CHARS, alike, content_words, overlap, prose, same_numbers

PLANNING = Check(
    "loop.planning",
    "The agent planned, step after step, and did nothing.",
    needs=(Data.ENGLISH,),
    advice="Check that the tools it plans to use are on offer, and that the prompt lets it act without leave.",
    thresholds={"idle_steps": 5},
)
REFLECTION = Check(
    "loop.reflection",
    "Revision after revision came out nearly the same.",
    needs=(Data.TEXT,),
    advice="End the reflection when a revision changes nothing, and limit its rounds.",
    thresholds={"drafts": 3, "similarity_share": 0.95},
)
QUESTION = Check(
    "loop.question",
    "The user was asked the same question again and again.",
    needs=(Data.TEXT, Data.ENGLISH),
    advice="Check that the user's replies reach the model, and give it a way on when it cannot get an answer.",
    thresholds={"asks": 3, "shared_word_share": 0.75},
)

_NUDGE_CHARS = 30
_NEWS_CHARS = 200  # a harness that says this much, as when a background task ends, opens a turn like a user
_INTENT_CHARS = 400
_DRAFT_CHARS = 40  # a shorter text is an acknowledgement
_DRAFT_FOR_USER_CHARS = 400  # a shorter text may rightly be said again to a user who insists
_DRAFTS_KEPT = 2  # a draft and its critique take turns
_SENTENCE = re.compile(r"[^.!?\n]+[.!?]?")
_QUESTION_CHARS = 240  # in a longer message the question is not the point, unless all of it is said again
_SAME_MESSAGE_SHARE = 0.9
_QUESTIONS_KEPT = 3


class Planning(Rule):
    checks = (PLANNING,)

    idle: int = 0
    heard: int = 0  # characters of prompts, at the last step
    ticked: int = 0  # items of the to-do list
    pending: list[int] = []  # steps without a call, whose wording is read only if enough of them pile up

    def on_user(self, run: RunView, text: Text | None) -> None:
        if text is None or text.size > _NUDGE_CHARS or not run.plan.language.loops.nudge.match(text.lower):
            self.idle, self.pending = 0, []

    def on_generation(self, run: RunView, step: Step) -> None:
        if run.lane.given.size - self.heard > _NEWS_CHARS:
            self.idle, self.pending = 0, []
        self.heard = run.lane.given.size
        if not step.calls:
            self.pending.append(step.index)
            self._judge(run)

    def on_call(self, run: RunView, call: Call) -> None:
        known = traits(run.plan, call.tool)
        if known.role != "think" or (known.kind == "todo" and self._ticks_off(call)):
            if self.idle or self.pending:
                self.idle, self.pending = 0, []
        elif len(run.lane.recent[-1].calls) == 1 and not (known.kind == "todo" and _is_one_item(call)):
            self.idle += 1
            self._judge(run)

    def _ticks_off(self, call: Call) -> bool:
        change, before = todo_change(call), self.ticked
        if change is None:
            return False
        done = sum(not item.open for item in change.items)
        self.ticked = done if change.whole else before + done
        return self.ticked > before

    def _judge(self, run: RunView) -> None:
        limit = run.plan.threshold(PLANNING, "idle_steps")
        if self.idle + len(self.pending) < limit:
            return
        texts = [step.text for step in run.lane.recent if step.index in self.pending]
        self.idle += sum(1 for text in texts if text and _plans(text.lower, run.plan.language.loops))
        self.pending = []
        if self.idle >= limit:
            message = f"{self.idle} steps of planning went by with no action."
            run.report(PLANNING, message, severity=escalated(self.idle, limit), evidence={"steps": self.idle})


def _is_one_item(call: Call) -> bool:
    """Some tools build one list in as many calls as it has items."""
    change = todo_change(call)
    return change is None or not change.whole


def _plans(lower: str, wording: LoopWording) -> bool:
    return not lower.rstrip().endswith("?") and wording.intent.search(lower, 0, _INTENT_CHARS) is not None


class Reflection(Rule):
    checks = (REFLECTION,)

    drafts: list[tuple[str, int]] = []  # each with how many times it has been written
    for_user: bool = False
    heard: int = 0

    def on_user(self, run: RunView, text: Text | None) -> None:
        self.for_user = bool(self.drafts) and (
            text is None or not run.plan.language.loops.feedback.search(text.lower, 0, _INTENT_CHARS)
        )

    def on_answer(self, run: RunView, step: Step) -> None:
        given = run.lane.given
        if self.drafts and not self.for_user and given.size - self.heard > _NEWS_CHARS:
            self.for_user = not run.plan.language.loops.feedback.search(given.since(self.heard), 0, _INTENT_CHARS)
        self.heard = given.size
        if step.text is not None and step.text.size >= (_DRAFT_FOR_USER_CHARS if self.for_user else _DRAFT_CHARS):
            self._compare(run, step.text.lower, None)

    def on_result(self, run: RunView, call: Call) -> None:
        if not run.plan.derive(_revises, call.tool):
            if self.drafts and not call.spoken:
                self.drafts = []
            return
        draft = prose(call)
        if len(draft) < _DRAFT_CHARS and call.result is not None:
            draft = call.result.lower
        if len(draft) >= _DRAFT_CHARS and len(run.lane.recent[-1].calls) == 1:
            self._compare(run, draft, call.tool)

    def _compare(self, run: RunView, draft: str, tool: str | None) -> None:
        if len(draft) > COMPARED_CHARS:
            draft = draft[: COMPARED_CHARS // 2] + draft[-COMPARED_CHARS // 2 :]
        least = run.plan.threshold(REFLECTION, "similarity_share", tool)
        count = 1
        for earlier, times in reversed(self.drafts):
            # To a user, the same form with other figures is another answer.
            if alike(draft, earlier, least) and (not self.for_user or same_numbers(draft, earlier)):
                count = times + 1
                break
        self.drafts = [*self.drafts[1 - _DRAFTS_KEPT :], (draft, count)]
        limit = run.plan.threshold(REFLECTION, "drafts", tool)
        if count >= limit:
            message = f"{count} drafts were over {least:.0%} alike: {run.quote(draft, 80)}"
            run.report(REFLECTION, message, tool=tool, severity=escalated(count, limit), evidence={"drafts": count})


def _revises(plan: Plan, tool: str) -> bool:
    words, known = name_words(tool), traits(plan, tool)
    thinks = known.role == "think" and known.kind != "todo"
    return thinks or not plan.language.loops.revising_tools.isdisjoint(words)


class Questions(Rule):
    checks = (QUESTION,)

    asked: list[tuple[str, int]] = []  # each with how many times it was asked since the last call

    def on_answer(self, run: RunView, step: Step) -> None:
        if step.text is not None:
            lower = step.text.lower
            if any(map(lower.__contains__, run.plan.language.loops.request_cues)):
                self._ask(run, lower[-COMPARED_CHARS:], None)

    def on_call(self, run: RunView, call: Call) -> None:
        if traits(run.plan, call.tool).role == "ask" and call.key is not None:
            self._ask(run, f"{prose(call)[:COMPARED_CHARS]}?", call.tool)
        elif self.asked and not call.spoken:
            self.asked = []

    def _ask(self, run: RunView, message: str, tool: str | None) -> None:
        count, wording = 1, run.plan.language.loops
        for earlier, times in reversed(self.asked):
            if _same_question(message, earlier, run.plan.threshold(QUESTION, "shared_word_share", tool), wording):
                count = times + 1
                break
        self.asked = [*self.asked[1 - _QUESTIONS_KEPT :], (message, count)]
        limit = run.plan.threshold(QUESTION, "asks", tool)
        if count >= limit:
            text = f"The user was asked {count} times: {run.quote(_question(message, wording), 100)}"
            run.report(QUESTION, text, tool=tool, severity=escalated(count, limit), evidence={"asks": count})


def _question(message: str, wording: LoopWording) -> str:
    sentences = _SENTENCE.findall(message)
    return " ".join(
        s for s in sentences if (s.endswith("?") or wording.request.search(s)) and not wording.courtesy.search(s)
    )


def _same_question(first: str, second: str, least: float, wording: LoopWording) -> bool:
    if max(len(first), len(second)) > _QUESTION_CHARS and not alike(first, second, _SAME_MESSAGE_SHARE):
        return False
    question = _question(first, wording)
    if overlap(content_words(question, wording), content_words(_question(second, wording), wording)) < least:
        return False
    # "Shall I go ahead?" is another question after each new proposal.
    return (
        not wording.yes_or_no.match(question)
        or overlap(content_words(first, wording), content_words(second, wording)) >= least
    )
