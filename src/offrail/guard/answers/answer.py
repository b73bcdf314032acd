"""Judging a final answer, and deciding whether the model should try again."""

from typing import TYPE_CHECKING, Any

from msgspec import Struct, structs

from offrail.footprint.claims import reply
from offrail.footprint.text import Text, digest
from offrail.footprint.traits import spoken, traits
from offrail.guard.approval import ask
from offrail.guard.callbacks import Work
from offrail.guard.recovery import Recovery
from offrail.guard.state.budget import UNLIMITED
from offrail.guard.state.calls import OpenCall
from offrail.guard.state.run_state import RunState
from offrail.model.config.guard import Remedy
from offrail.model.events import Generation, Retracted, RunEnded
from offrail.model.findings import Finding, Severity
from offrail.rules import guard as checks

if TYPE_CHECKING:
    from offrail.guard.answers.contract import Contract, Failure

_DENY = (Remedy.ROLLBACK, Remedy.DENY)


class Review(Struct, frozen=True):
    """If `repair` is true, ask the model again with `hint`. With no hint, drop the answer and simply ask again."""

    repair: bool = False
    hint: str | None = None
    failures: "tuple[Failure, ...]" = ()  # of the output contract
    findings: tuple[Finding, ...] = ()  # all that was found in this answer, the failures included
    value: Any = None  # the parsed answer, if the contract has a schema and the answer meets it


class Answers:
    """One for each run. Only `review` takes the run's lock itself."""

    __slots__ = ("_contract", "_judged", "_recovery", "_reply", "_state", "flawed")

    def __init__(self, state: RunState, recovery: Recovery, contract: "Contract | None") -> None:
        self._state = state
        self._recovery = recovery
        self._contract = contract
        self._reply: Generation | None = None  # the newest one, if it asks for no call
        self._judged: Review | None = None
        self.flawed = False  # the newest answer needed a repair and got none

    def reply(self, event: Generation, from_model: bool = True) -> None:
        state = self._state
        if not event.lane:
            state.turn.replied()
            self._recovery.asked = False
            self._reply = None if event.calls else event
            self._judged = None
            if state.context.enforce and not event.calls:
                event = structs.replace(event, provisional=True)
        if state.calls:
            state.calls.drop_unstarted(event.lane)
        for request in event.calls:
            state.calls.open(request, event.lane, announced=True)
        state.tree.account.reserved = None
        state.feed(event)
        if from_model and (state.tree.metered or state.tree.account.budget != UNLIMITED):
            usd = state.monitor.view(event.lane).lane.recent[-1].usd if state.verdict is None else None
            state.warn_if_unmeasured(event.usage is not None, usd is not None)
            if event.usage is not None and state.tree.metered:
                state.tree.account.paid(event.usage.input_tokens, usd)
        if event.text and self._contract is not None:
            self._report(self._contract.check_turn(event.text, state.fault))

    def new_turn(self) -> None:
        self._reply = None
        self.flawed = False

    def judge(self, answer: Any) -> Review:
        """Record the answer, unless it is the reply that was just recorded, and check it once."""
        state, reply = self._state, self._reply
        text = state.context.serializer.text(answer)
        recorded = reply is not None and not self._recovery.asked and state.view.lane.recent[-1].generated
        if reply is None or not recorded or (isinstance(answer, str) and answer.strip() != (reply.text or "").strip()):
            self.reply(reply := Generation(text, at=state.context.clock()), from_model=False)
        if self._judged is None:
            failures: tuple[Failure, ...] = ()
            value = None
            if self._contract is not None and text is not None:
                failures, value = self._contract.judge(text, reply.finish_reason, state.view, state.fault)
                self._report(failures)
            if state.writes.ledger.doubted:
                self._check_writes(text or "")
            step = state.monitor.totals.steps - 1
            state.enforcement.keep_flaws(lambda flaw: flaw.step == step)
            findings = tuple(finding for finding in state.monitor.totals.findings if finding.step == step)
            self._judged = Review(False, None, failures, findings, value)
        self.flawed = bool(state.enforcement.flaws or state.enforcement.hold)
        return self._judged

    def judge_call(self, call: OpenCall) -> None:
        """Hold what an answer tool is about to send to the contract. The failures deny the call."""
        state, contract = self._state, self._contract
        seen = state.view.lane.open.get(call.request.id)
        if contract is None or seen is None or traits(state.context.plan, seen.tool).kind != "answer":
            return
        if (text := contract.answer_in(call.request.arguments, spoken(state.context.plan, seen))) is not None:
            found = self._report(contract.judge(text, None, state.view, state.fault)[0])
            call.objections += [flaw for remedy, flaw in state.enforcement.flaws if flaw in found and remedy in _DENY]
            state.enforcement.keep_flaws(lambda flaw: flaw not in call.objections)

    def review(self, answer: Any) -> Work[Review]:
        state = self._state
        with state.tree.lock:
            judged = self.judge(answer)
            if not state.context.enforce or state.enforcement.halted is not None:
                return judged
            findings = judged.findings + self._foresee_end()
            hold = state.enforcement.hold
        if hold is not None:
            refusal = yield from ask(state, None, state.context.serializer.text(answer), f"{hold.rule}: {hold.message}")
        with state.tree.lock:
            if hold is not None:
                self._recovery.held(hold, refusal)
            self.flawed = bool(state.enforcement.flaws)
            if not state.enforcement.flaws or state.enforcement.halted is not None:
                self._recovery.conclude(state.enforcement.halted is None)
                return Review(False, None, judged.failures, findings, judged.value)
            state.feed(Retracted(at=state.context.clock()))
            return Review(True, self._recovery.repair_answer(), judged.failures, findings)

    def _foresee_end(self) -> tuple[Finding, ...]:
        """Some rules speak only when the run is over, too late for a repair. So end a copy of it."""
        state = self._state
        copy = state.context.engine.restore(state.monitor.snapshot())
        copy.session.recall = state.monitor.session.recall
        ending = copy.observe(RunEnded("completed", at=state.context.clock()))
        found = (
            state.report(
                state.context.engine.checks[finding.rule],
                finding.message,
                tool=finding.tool,
                severity=finding.severity,
                key=finding.id,
                evidence=finding.evidence,
            )
            for finding in ending
            if finding.severity is not Severity.INFO and finding.basis == "exact"
        )
        return tuple(finding for finding in found if finding is not None)

    def _report(self, failures: "tuple[Failure, ...]") -> list[Finding | None]:
        state, found = self._state, []
        for failure in failures:
            key = f"{digest(f'{state.monitor.totals.steps} {failure.where} {failure.message}'):x}"  # it is recorded
            evidence = {"where": state.view.quote(failure.where)}
            message = state.view.quote(f"{failure.where}: {failure.message}", 400)
            found.append(state.report(checks.OUTPUT[failure.layer], message, key=key, evidence=evidence))
        return found

    def _check_writes(self, text: str) -> None:
        state = self._state
        for write in state.writes.ledger.unsettled():
            if write.policy.declared_write and _claims_success(text):
                message = f"The answer claims success while the outcome of {write.tool} is {write.state}."
                state.report(checks.UNSETTLED, message, tool=write.tool, key=write.id)


def _claims_success(answer: str) -> bool:
    """An answer that reports something as done and owns up to no failure or doubt."""
    text = Text.of(answer)
    return not reply(text).owns_up and (text.data is not None or bool(reply(text).actions))
