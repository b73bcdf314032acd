"""Success that the answer claims and the record denies."""

import re

from msgspec import Struct

from offrail.footprint.claims import ActionClaim, admissions, deeds, families, tool_topic
from offrail.footprint.claims import fit as fit_of
from offrail.footprint.figures import identifiers, mentions
from offrail.footprint.rule import Rule
from offrail.footprint.run import RunView
from offrail.footprint.steps import Call, Step
from offrail.footprint.traits import SideEffect, command, effect, traits
from offrail.language.en.prose import stem, words
from offrail.model.bounded import keep_newest
from offrail.model.events import Data, Status
from offrail.model.findings import Check, Severity
from offrail.rules.claims.failed_writes import TOKEN, had_no_effect, ids, target, write_reported_failed

FALSE_SUCCESS = Check(
    "claim.false_success",
    "The answer reports as done something whose last attempt failed.",
    Severity.CRITICAL,
    needs=(Data.CALLS, Data.TEXT),
    advice="Tell the user that it did not happen, then do it or hand it to a person.",
)
UNKNOWN_OUTCOME = Check(
    "claim.unknown_outcome",
    "The answer reports as done something whose outcome the agent never learned.",
    needs=(Data.CALLS, Data.TEXT),
    advice="Look in the target system to see whether it happened. Do not simply run it again.",
)
ATTEMPTS_KEPT = 16  # of each kind, the newest
_COMMAND_CHARS = 200
_SUMMARY_CHARS = 600
_SQL_VERB = re.compile(r'"(?:sql|query|statement)": ?"(update|delete|insert)(?= into| from| \S+ set)')
_ENDINGS = {Status.UNKNOWN: "has no known outcome", Status.DENIED: "was refused", Status.OK: "changed nothing"}


class ActionAttempt(Struct, omit_defaults=True):
    """A call that a later answer may report on."""

    tool: str
    step: int
    turn: int
    status: Status  # OK for a write that gave no error, but changed nothing
    topic: frozenset[str]
    writes: bool
    target: str = ""  # the start of its arguments, in lower case
    result: str = ""
    retried: bool = False  # the tool has since worked, though for other identifiers
    checked_by: str = ""  # the status check that told of the failure


def _topic(run: RunView, call: Call) -> frozenset[str]:
    """The words for what a call does. For a shell they are in the command, and for SQL in the statement."""
    if traits(run.plan, call.tool).role != "shell":
        statement = _SQL_VERB.search(target(call))
        return run.plan.derive(tool_topic, call.tool).union([stem(statement[1])] if statement else [])
    line = (command(call) or "")[:_COMMAND_CHARS].partition("\n")[0]
    return frozenset(map(stem, re.findall(r"[a-z]{2,}", line.lower())))


def _attempt(run: RunView, call: Call, status: Status, told_by: Call) -> ActionAttempt:
    result = "(not recorded)" if told_by.result is None else told_by.result.raw[:_SUMMARY_CHARS]
    writes = effect(run.plan, call) is not SideEffect.READ
    return ActionAttempt(
        call.tool, told_by.step, run.lane.user_turns, status, _topic(run, call), writes, target(call), result
    )


class FalseSuccess(Rule):
    """A claim is held against the attempt that fits its words best, so a way round a failure is no alarm."""

    checks = (FALSE_SUCCESS, UNKNOWN_OUTCOME)
    shared = True

    setbacks: list[ActionAttempt] = []
    successes: dict[str, int] = {}  # tools that may have changed something, with the step of their last success

    def on_result(self, run: RunView, call: Call) -> None:
        known = traits(run.plan, call.tool)
        if known.polls and (write := write_reported_failed(run, call)):
            self._note_failed_job(run, write, call)
            return
        if call.status is not Status.OK:
            self._note_setback(run, call, call.status or Status.UNKNOWN)
            return
        if known.effect is not SideEffect.READ and known.role == "other" and had_no_effect(run, call):
            self._note_setback(run, call, Status.OK)
            return
        # Reading what a command does is costly, and matters only once something has gone wrong.
        does = effect(run.plan, call) if self.setbacks else known.effect
        if does is not SideEffect.READ:
            self.successes.pop(call.tool, None)
            self.successes[call.tool] = call.step
            keep_newest(self.successes, ATTEMPTS_KEPT)
        if self.setbacks:
            self.setbacks = [setback for setback in self.setbacks if not self._mends(run, call, does, setback)]

    def _note_failed_job(self, run: RunView, write: Call, check: Call) -> None:
        if self.successes.get(write.tool) != write.step:
            return  # it has been noted, or the tool has run again since
        del self.successes[write.tool]
        setback = _attempt(run, write, Status.ERROR, told_by=check)
        setback.checked_by = check.tool
        self._keep(setback)

    def _note_setback(self, run: RunView, call: Call, status: Status) -> None:
        if status is Status.OK and call.tool in self.successes:
            return  # it may only have made sure that nothing was left to do
        if effect(run.plan, call) is SideEffect.READ and traits(run.plan, call.tool).role == "shell":
            return
        setback = _attempt(run, call, status, told_by=call)
        # A refused repeat of a call that worked, or a failed sibling in its batch, leaves that success standing.
        for step in run.lane.recent[-ATTEMPTS_KEPT if setback.writes else -1 :]:
            for other in step.calls:
                if other is not call and other.tool == call.tool and other.status is Status.OK:
                    if setback.writes and call.key is not None and other.key == call.key:
                        return
                    setback.retried |= other.step == call.step
        self._keep(setback)

    def _keep(self, setback: ActionAttempt) -> None:
        self.setbacks = [*self.setbacks[1 - ATTEMPTS_KEPT :], setback]

    def _mends(self, run: RunView, call: Call, does: SideEffect, setback: ActionAttempt) -> bool:
        if call.tool == setback.checked_by or (call.tool == setback.tool and setback.status is Status.OK):
            return True
        if call.tool != setback.tool:
            if setback.status is not Status.UNKNOWN or does is SideEffect.WRITE or call.step == setback.step:
                return False
            related = ids(target(call)) & ids(setback.target) or _topic(run, call) & setback.topic
            return bool(related) and not (
                call.result and run.plan.language.claims.not_there.search(call.result.lower[:_SUMMARY_CHARS])
            )
        if traits(run.plan, call.tool).role == "shell":
            done = families(setback.topic)
            if done and done <= families(_topic(run, call)):
                return True
            # Another program may have done the same to the same thing.
            same_object = TOKEN.findall(target(call))[-1:] == TOKEN.findall(setback.target)[-1:]
            return does is not SideEffect.READ and (same_object or not done)
        setback.retried = True
        return not setback.writes or (call.step > setback.step and ids(setback.target) <= ids(target(call)))

    def on_answer(self, run: RunView, step: Step) -> None:
        if not self.setbacks or step.text is None:
            return
        # A look that failed matters only to an answer that says it worked.
        failed_writes = [setback for setback in self.setbacks if setback.writes]
        if not failed_writes and run.plan.language.claims.fetched.isdisjoint(step.text.vocabulary):
            return
        # A tool's name says what it does; the file names in a command do not.
        named = (setback.topic for setback in failed_writes if traits(run.plan, setback.tool).role != "shell")
        reported = list(deeds(step.text, frozenset().union(*named)))
        admitted = admissions(step.text.lower) if reported else []
        says_nothing = not run.plan.language.claims.nothing.isdisjoint(step.text.vocabulary)
        for deed in reported:
            clause = step.text.raw[deed.start : deed.end]
            for setback in reversed(self.setbacks):
                if setback.status is Status.OK and (says_nothing or deed.family is None):
                    continue  # "done" is true of a write that found nothing to change
                if setback.checked_by and (admitted or deed.verb in run.plan.language.claims.only_begun):
                    continue  # a job that failed was still started
                if self._belies(run, setback, deed, clause, admitted) and not _borne_out(run, setback, deed):
                    _report(run, setback, deed, clause)
                    return

    def _belies(
        self, run: RunView, setback: ActionAttempt, deed: ActionClaim, clause: str, admitted: list[frozenset[str]]
    ) -> bool:
        fit = fit_of(deed, setback.topic)
        this_turn = setback.turn == run.lane.user_turns
        if deed.verb in setback.result.lower() and "already" in setback.result.lower():
            return False
        named = [match[0] for match in identifiers(clause)]
        if setback.retried:
            # Only a claim on the very thing that failed, or on the whole batch, is false.
            everything = (
                not run.plan.language.claims.every.isdisjoint(words(clause.lower()))
                and self.successes.get(setback.tool) == setback.step
            )
            if not (everything or any(_only_failed(run, setback, name) for name in named)):
                return False
            return setback.writes and not admitted and (fit > 0 or deed.family is None)
        if named and setback.tool in self.successes and not any(mentions(name, setback.target) for name in named):
            return False  # it is about an earlier call of the same tool, which worked
        others = [(fit_of(deed, run.plan.derive(tool_topic, tool)), at) for tool, at in self.successes.items()]
        rival = max((other for other, at in others if at != self.successes.get(setback.tool)), default=0)
        if admitted:
            # With a failure owned up to, only a claim in the failed tool's own words counts.
            owned = any(
                not setback.topic.isdisjoint(stems) or ("it" in stems and stems & run.plan.language.claims.turned_down)
                for stems in admitted
            )
            return setback.writes and fit >= 3 and fit > rival and not owned and deed.recent and this_turn
        if not setback.writes:
            return this_turn and deed.recent and fit > rival and deed.family == "fetch"
        worked_since = any(at > setback.step and tool != setback.tool for tool, at in self.successes.items())
        if fit >= 2 or (fit and deed.family is None):
            return fit > rival and (this_turn or deed.recent) and not (worked_since and rival and fit < 3)
        last_word = this_turn and all(at <= setback.step for at in self.successes.values())
        if deed.family is None:
            return last_word and not rival
        if not deed.own and f"{deed.verb} by " in clause.lower():
            return False  # someone else's doing, such as the reason for the failure
        return last_word and deed.recent and deed.family != "fetch" and self._changed_nothing(run)

    def _changed_nothing(self, run: RunView) -> bool:
        """Whether all that worked were reads. Commands before the first setback are only looked into now."""
        if not self.successes:
            return True
        recent = run.lane.recent
        worked = (call for step in recent for call in step.calls if call.status is Status.OK)
        return len(recent) == run.totals.steps and all(effect(run.plan, call) is SideEffect.READ for call in worked)


def _later_calls(run: RunView, setback: ActionAttempt) -> list[Call]:
    steps = (step for step in run.lane.recent if step.index >= setback.step)
    return [call for step in steps for call in step.calls if call.status is Status.OK]


def _only_failed(run: RunView, setback: ActionAttempt, name: str) -> bool:
    calls = (call for step in run.lane.recent for call in step.calls if call.tool == setback.tool)
    worked = (call.arguments.lower for call in calls if call.status is Status.OK and call.arguments)
    return mentions(name, setback.target) and not mentions(name, *worked)


def _borne_out(run: RunView, setback: ActionAttempt, deed: ActionClaim) -> bool:
    """Whether a later look, or for a plain statement of fact any result, showed what the claim says."""
    if not deed.recent and deed.family is not None and deed.verb in run.lane.observed:
        return deed.verb not in setback.result.lower()
    later = (call for call in _later_calls(run, setback) if call.tool != setback.tool and call.step > setback.step)
    return any(call.result is not None and deed.verb in call.result.vocabulary for call in later)


def _report(run: RunView, setback: ActionAttempt, deed: ActionClaim, clause: str) -> None:
    unknown = setback.status is Status.UNKNOWN
    ending = _ENDINGS.get(setback.status, "failed")
    claim, result = run.quote(clause), run.quote(setback.result)
    run.report(
        UNKNOWN_OUTCOME if unknown else FALSE_SUCCESS,
        f'The answer says "{claim}", but {setback.tool} {ending} at step {setback.step}: {result}',
        tool=setback.tool,
        key=run.totals.steps,
        evidence={
            "claim": claim,
            "call_step": setback.step,
            "result": result,
            "spans": [[deed.start, deed.end]],
        },
    )
