"""Repairs: at most `max_repairs` in a run, never over an unknown write, and then a managed failure.

Every method here expects the run's lock to be held.
"""

from collections.abc import Callable, Sequence

from msgspec import structs

from offrail.engine.hints import PREFIX, hint
from offrail.guard.state.run_state import RunState
from offrail.model.config.guard import Remedy
from offrail.model.events import Compaction, Prompt
from offrail.model.findings import Finding, Severity
from offrail.rules import guard as checks

_WRAPPING_CHARS = 40  # a host may put a few words of its own around a hint
_NUDGES_KEPT = 8
_REWINDS = {Remedy.ROLLBACK, Remedy.RESET}


class Recovery:
    def __init__(self, state: RunState) -> None:
        self.state = state
        self.asked = False  # a repair was asked for, and the model has not replied yet
        self.reset: Callable[[], object] | None = None
        self._checkpoint: tuple[Callable[[], object], int] | None = None  # with the ledger's count of changes
        self._denied_step = -1
        self._nudges: list[str] = []  # from the server
        self._given: list[str] = []
        self._system: set[str] = set()
        self._request: str | None = None

    def checkpoint(self, restore: Callable[[], object]) -> None:
        self._checkpoint = (restore, self.state.writes.ledger.changes)

    def nudge(self, text: str) -> None:
        self._nudges.append(text if text.startswith(PREFIX) else f"{PREFIX} {text}")
        del self._nudges[:-_NUDGES_KEPT]

    def prompt(self, event: Prompt) -> Prompt | None:
        """The prompt as the rules should see it, or None if it only repeats what they have seen."""
        text = event.text
        if text is None or event.role == "monitor":
            return event
        if event.role == "user" and self._given and self._is_hint(text):
            return structs.replace(event, role="monitor")
        if event.role == "system" and text in self._system and (self.asked or self.state.monitor.totals.steps):
            return None
        if self.asked and event.role == "user" and text == self._request:
            return None
        if self.asked:
            what = "task" if event.role == "user" else "system prompt"
            message = f"The {what} was changed during a repair, to: {self.state.view.quote(text)}"
            self.state.report(checks.CHANGED_TASK, message, key=len(self.state.enforcement.repairs))
        elif event.role == "user":
            self.state.enforcement.take_flaws()  # they were about the turn before
        if event.role == "user":
            self._request = text
        elif len(self._system) < _NUDGES_KEPT:
            self._system.add(text)
        return event

    def take_hint(self) -> str | None:
        """Between steps: carry out the strongest remedy that waits, and return what to tell the model."""
        state = self.state
        if not (state.enforcement.flaws or self._nudges) or state.calls.awaited():
            return None
        texts, self._nudges = self._nudges, []
        nudging = all(remedy not in _REWINDS for remedy, _ in state.enforcement.flaws)
        if nudging and (state.writes.ledger.unsettled() or state.context.settings.hints == "resample"):
            # "Try again" is bad advice over an unknown write, and resampling says nothing.
            state.enforcement.take_flaws()
        if state.enforcement.flaws and (text := self.repair()):
            texts.append(text)
        if not texts or state.enforcement.halted is not None:
            return None
        self._give(joined := "\n".join(texts))
        return joined

    def repair_answer(self) -> str | None:
        text = self.repair()
        if text is not None:
            self._give(text)
        return text

    def repair(self) -> str | None:
        state = self.state
        flaws = state.enforcement.take_flaws()
        findings = [finding for _, finding in flaws]
        cause = max(findings, key=lambda finding: finding.severity.rank)
        if unsettled := state.writes.ledger.unsettled():
            write = unsettled[0]
            self._give_up(cause, f"no repair is safe while the outcome of {write.tool} is {write.state}")
            return None
        text = hint(state.context.settings.hints, findings, state.context.engine.checks)
        if not self._attempt(cause, text or ""):
            return None
        self._rewind({remedy for remedy, _ in flaws})
        self.asked = True
        return text

    def denied(self, finding: Finding, text: str) -> bool:
        """Count a denial as a repair, once for a whole batch. False if the run was halted instead."""
        state = self.state
        state.enforcement.keep_flaws(lambda flaw: (flaw.step, flaw.tool) != (finding.step, finding.tool))
        step = state.monitor.totals.steps
        if step != self._denied_step:
            self._denied_step = step
            self._attempt(finding, text)
        return state.enforcement.halted is None

    def held(self, finding: Finding, refusal: str | None) -> None:
        """An approval lets the run go on, and counts as a repair: approving again and again must not disarm it."""
        first = self.state.enforcement.lift_hold(finding)
        if refusal is not None:
            self._give_up(finding, f"the run was held for a person. {refusal.rstrip('.')}")
        elif first:
            self._attempt(finding, "")

    def conclude(self, recovered: bool, findings: Sequence[Finding] = ()) -> None:
        """Settle the repairs whose outcome is open. One whose rule is among ``findings`` has failed."""
        state = self.state
        again = {finding.rule for finding in findings if finding.severity is not Severity.INFO}
        for index, repair in enumerate(state.enforcement.repairs):
            if repair.outcome == "requested" and (not findings or repair.rule in again):
                state.attached.note(state.enforcement.settle_repair(index, recovered))

    def _attempt(self, cause: Finding, text: str) -> bool:
        state = self.state
        self.conclude(False, [cause])
        limit = state.context.settings.max_repairs
        if len(state.enforcement.repairs) >= limit:
            self._give_up(cause, f"the {limit} repairs of `guard.max_repairs` are used up")
            return False
        state.attached.note(state.enforcement.add_repair(cause, text))
        return True

    def _give_up(self, cause: Finding, why: str) -> None:
        self.conclude(False)
        message = f"{cause.rule} was found, and {why}. {cause.message}"
        self.state.report(checks.EXHAUSTED, message, key=cause.id, evidence={"finding": cause.id})

    def _rewind(self, remedies: set[Remedy]) -> None:
        """Without the host's callback, or past a write that the model would forget, only the hint is left."""
        state = self.state
        if Remedy.RESET in remedies and self.reset is not None and not state.writes.ledger.changes:
            restore = self.reset
        elif remedies & _REWINDS and self._checkpoint and self._checkpoint[1] == state.writes.ledger.changes:
            restore = self._checkpoint[0]
        else:
            return
        restore()
        state.tree.account.context_tokens = 0
        state.feed(Compaction(at=state.context.clock()))

    def _give(self, text: str) -> None:
        self._given.append(text)
        del self._given[:-_NUDGES_KEPT]

    def _is_hint(self, text: str) -> bool:
        for given in self._given:
            if given in text:
                rest = text.replace(given, "").replace(self._request or "", "")
                return len(rest.strip()) <= _WRAPPING_CHARS
        return False
