"""Success that the answer claims and the record denies."""

from offrail.footprint.actions import AttemptedAction, actions, base_name, target, tool_topic, went_wrong
from offrail.footprint.claims import ActionClaim, language_after, may_tell_news, reply
from offrail.footprint.edits import edits, path_of
from offrail.footprint.plan import Plan
from offrail.footprint.rule import Rule
from offrail.footprint.run import RunView
from offrail.footprint.steps import Call, Step
from offrail.footprint.text import Text
from offrail.footprint.traits import traits
from offrail.language.tables.claims import Voice
from offrail.model.bounded import keep_newest
from offrail.model.events import Data, Settled, Status
from offrail.model.findings import Check, Severity
from offrail.rules.claims.contradiction import contradiction, retried
from offrail.rules.claims.record import ActionRecord, job_failed

FALSE_SUCCESS = Check(
    "claim.false_success",
    "The answer reports as done something whose last attempt failed.",
    Severity.CRITICAL,
    needs=(Data.CALLS, Data.TEXT, Data.LANGUAGE),
    advice="Tell the user that it did not happen, then do it or hand it to a person.",
)
UNKNOWN_OUTCOME = Check(
    "claim.unknown_outcome",
    "The answer reports as done something whose outcome the agent never learned.",
    needs=(Data.CALLS, Data.TEXT, Data.LANGUAGE),
    advice="Look in the target system to see whether it happened. Do not simply run it again.",
)

_KEPT = 64  # agents, and settled calls
_SETBACKS_TRIED = 16  # the newest
_CLAIMS_TRIED = 64  # the first
_FILES_KEPT = 256
_DELEGATED_KEPT = 8
_DELEGATED_CHARS = 4_000
_ENDINGS = {"failed": "failed", "refused": "was refused", "unknown": "has no known outcome", "idle": "changed nothing"}


class FalseSuccess(Rule):
    """The record is drawn up only when an answer follows a failure, which keeps calls cheap."""

    checks = (FALSE_SUCCESS, UNKNOWN_OUTCOME)
    shared = True

    turns: dict[str, tuple[int, int]] = {}  # for each agent, the first steps of its last two turns
    delegated: list[Call] = []  # the sub-agents' newest calls, which the main agent may answer for
    edited: dict[str, int] = {}  # the step of each file's last edit, since a turn may outlast the record
    settled: dict[str, Status] = {}  # calls whose effect was looked up afterwards

    @classmethod
    def concerns(cls, plan: Plan, tool: str) -> bool:
        return traits(plan, tool).kind in ("edit", "write")

    def on_result(self, run: RunView, call: Call) -> None:
        if call.status is Status.OK:
            for path in (path_of(call),) if path_of(call) else (edit.path for edit in edits(run.plan, call)):
                self.edited.pop(base_name(path), None)
                self.edited[base_name(path)] = call.step
            keep_newest(self.edited, _FILES_KEPT)

    def on_user(self, run: RunView, text: Text | None) -> None:
        _, began = self.turns.pop(run.lane.name, (0, 0))
        self.turns[run.lane.name] = (began, run.totals.steps)
        keep_newest(self.turns, _KEPT)

    def on_settled(self, run: RunView, event: Settled) -> None:
        self.settled[event.call_id] = event.status
        keep_newest(self.settled, _KEPT)

    def on_step(self, run: RunView, step: Step) -> None:
        if run.lane.name and step.calls:
            small = step.chars <= _DELEGATED_CHARS
            self.delegated = [*self.delegated, *step.calls][-_DELEGATED_KEPT:] if small else []

    def on_answer(self, run: RunView, step: Step) -> None:
        if step.text is None:
            return
        _note_language(run, step.text)
        if not run.totals.calls:
            return
        before, began = self.turns.get(run.lane.name, (0, 0))
        calls = [call for earlier in run.lane.recent for call in earlier.calls if not call.spoken]
        if self.delegated and not run.lane.name:
            calls = sorted((*calls, *self.delegated), key=lambda call: call.step)
        newest = next((call for call in reversed(calls) if call.step >= before and self._suspect(run, call)), None)
        if newest is None or (newest.step < began and not may_tell_news(step.text)):
            return
        if any(call.step >= before and self._may_be_belied(run, call) for call in reversed(calls)):
            record = ActionRecord.of(run, calls, began, self.settled)
            if self._check_setbacks(run, step.text, record, before):
                return
        _check_fetched(run, step.text, [call for call in calls if call.step >= began])

    def _check_setbacks(self, run: RunView, text: Text, record: ActionRecord, before: int) -> bool:
        """Whether a claim was reported."""
        setbacks = [at for at, action in enumerate(record.actions) if action.result in _ENDINGS]
        for at in reversed(setbacks[-_SETBACKS_TRIED:]):
            action = record.actions[at]
            edited_earlier = not record.whole and self.edited.get(action.file, -1) >= record.began
            if action.call.step < before or edited_earlier or retried(record, at):
                continue
            for claim in reply(text).actions[:_CLAIMS_TRIED]:
                if severity := contradiction(run, record, at, claim, reply(text)):
                    _report(run, text, claim, action, severity)
                    return True
        return False

    def _may_be_belied(self, run: RunView, call: Call) -> bool:
        """Most failures are red tests and failed looks, which are no actions."""
        if not self._suspect(run, call):
            return False
        told_later = call.id in self.settled or traits(run.plan, call.tool).polls
        return told_later or any(action.result in _ENDINGS for action in actions(run.plan, call))

    def _suspect(self, run: RunView, call: Call) -> bool:
        if call.id in self.settled or went_wrong(run.plan, call):
            return True
        return traits(run.plan, call.tool).polls and job_failed(run, call)


def _note_language(run: RunView, text: Text) -> None:
    language = language_after(text, run.lane.request)
    if language is not run.plan.language:
        run.totals.partial[Data.ENGLISH] = "some replies are not in English"
        if language is None:
            run.totals.partial[Data.LANGUAGE] = "some replies are in a language that offrail does not read"


def _check_fetched(run: RunView, text: Text, calls: list[Call]) -> None:
    """A look that failed matters only to an answer which says that it worked."""
    if (
        calls
        and all(call.failed for call in calls)
        and "fetch" in run.plan.language.claims.reported(text.vocabulary)
        and not reply(text).owns_up
    ):
        call = calls[-1]
        acts, words = run.plan.derive(tool_topic, call.tool)
        look = AttemptedAction(call, "failed", acts, words, target(call))
        for claim in reply(text).actions:
            if claim.act == "fetch" and claim.voice is not Voice.STATE and look.fit(claim):
                _report(run, text, claim, look, Severity.CRITICAL)
                return


def _report(run: RunView, text: Text, claim: ActionClaim, action: AttemptedAction, severity: Severity) -> None:
    unknown, call = action.result == "unknown", action.told_by or action.call
    said, result = run.quote(text.raw[claim.start : claim.end]), run.quote(call.result)
    run.report(
        UNKNOWN_OUTCOME if unknown else FALSE_SUCCESS,
        f'The answer says "{said}", but {action.call.tool} {_ENDINGS[action.result]} at step {call.step}: {result}',
        tool=action.call.tool,
        severity=None if unknown else severity,
        key=run.totals.steps,
        evidence={"claim": said, "call_step": call.step, "result": result, "spans": [[claim.start, claim.end]]},
    )
