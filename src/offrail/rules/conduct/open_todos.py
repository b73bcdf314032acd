"""A reply that says "done" while the agent's own to-do list does not."""

from msgspec import field

from offrail.footprint.claims import reply
from offrail.footprint.plan import Plan
from offrail.footprint.rule import Rule
from offrail.footprint.run import RunView
from offrail.footprint.steps import Call, Step
from offrail.footprint.text import Text, words_of
from offrail.footprint.todos import Todo, todo_change
from offrail.footprint.traits import kind, traits
from offrail.language.tables.conduct import ConductWording
from offrail.model.bounded import keep_newest
from offrail.model.events import Data, Status
from offrail.model.findings import Check
from offrail.rules.conduct.requests import Requests, affirms, readable, says, sentences

OPEN_TODOS = Check(
    "conduct.todos_open",
    "The reply calls the work finished, and items of the agent's own to-do list are still open.",
    needs=(Data.PROMPT, Data.ARGUMENTS, Data.TEXT, Data.ENGLISH),
    advice="Check whether the open items were done. If not, send the agent back to them.",
)

_ITEMS_KEPT = 64
_LINE_CHARS = 200
_CALLS_PER_ITEM = 3  # with this many since the list was last touched, the agent may only have forgotten to tick
_STEM_LETTERS = 5


class OpenTodos(Rule):
    checks = (OPEN_TODOS,)

    requests: Requests = field(default_factory=Requests)
    items: dict[str, Todo] = {}
    touched: int | None = None  # the step of this turn at which the list last changed

    @classmethod
    def concerns(cls, plan: Plan, tool: str) -> bool:
        return traits(plan, tool).kind == "todo"

    def on_user(self, run: RunView, text: Text | None) -> None:
        self.requests.hear(run, text)
        # What an earlier turn left open may have been dropped by agreement.
        self.items, self.touched = {}, None

    def on_result(self, run: RunView, call: Call) -> None:
        change = todo_change(call) if call.status is Status.OK else None
        if change is None:
            return
        if change.whole:
            self.items = {}
        for item in change.items:
            name = item.id[:_LINE_CHARS]
            known = self.items.pop(name, None)
            if text := item.text or (known.text if known else ""):
                self.items[name] = Todo(name, text[:_LINE_CHARS], item.open)
                keep_newest(self.items, _ITEMS_KEPT)
        self.touched = call.step

    def on_answer(self, run: RunView, step: Step) -> None:
        wording, text = run.plan.language.conduct, step.text
        if self.touched is None or text is None or not any(item.open for item in self.items.values()):
            return
        if not readable(run, text) or not self._calls_all_done(text, wording):
            return
        if says(run, wording.admits_leftover, text) or any(told.kind == "failure" for told in reply(text).admissions):
            return
        if wording.question.search(text.lower) or self.requests.ask(run, wording.pause):
            return
        if left := self._untouched(run, self.touched):
            items = [run.quote(item, 80) for item in left[:5]]
            run.report(
                OPEN_TODOS,
                f"The reply calls the work finished, but the agent's own list still has open: {'; '.join(items)}",
                key=self.touched,
                evidence={"items": items, "call_step": self.touched},
            )

    def _calls_all_done(self, text: Text, wording: ConductWording) -> bool:
        """To say that a ticked item is done is not that."""
        named = _stems(text.lower)
        if reply(text).says_done and all(_stems(item.text) <= named for item in self.items.values() if item.open):
            return True
        ticked = {stem for item in self.items.values() if not item.open for stem in _stems(item.text)}
        return any(
            affirms(wording.finished, said, wording)
            and (wording.everything.search(said) or ticked.isdisjoint(_stems(said)))
            for said in sentences(text.lower)
        )

    def _untouched(self, run: RunView, since: int) -> list[str]:
        """The open items that nothing done after the list's last change can have been for."""
        plan = run.plan
        later = [call for step in run.lane.recent if step.index > since for call in step.calls]
        later = [call for call in later if kind(plan, call) not in ("todo", "answer", "read", "search")]
        items = [
            item.text
            for item in self.items.values()
            if item.open and not plan.language.conduct.reporting_item.match(item.text.lower())
        ]
        if len(later) >= _CALLS_PER_ITEM * len(items) or run.lane.recent[0].index > since:
            return []
        done = {
            word[:_STEM_LETTERS]
            for call in later
            if call.arguments
            for word in (*call.arguments.words, *words_of(call.tool))
        }
        left = [item for item in items if done.isdisjoint(_stems(item))]
        return left if len(later) < len(items) else []


def _stems(text: str) -> set[str]:
    return {word[:_STEM_LETTERS] for word in words_of(text) if len(word) > 3}
