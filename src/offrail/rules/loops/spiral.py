"""Doom spirals: failures that pile up, and changes that never move a failure."""

from msgspec import Struct

from offrail.footprint.endings import called_off, failed
from offrail.footprint.results import failing_count, symptom, transient
from offrail.footprint.rule import Rule
from offrail.footprint.run import RunView
from offrail.footprint.steps import Call, Step
from offrail.footprint.text import Text, digest
from offrail.footprint.traits import SideEffect, effect, traits
from offrail.model.bounded import keep_newest
from offrail.model.events import Compaction, Data, Handoff, Status, Wait
from offrail.model.findings import Check, Severity
from offrail.rules.loops.backoff import backs_off, is_polling, pause_before, waits_on_purpose
from offrail.rules.loops.severity import escalated

ERRORS = Check(
    "spiral.errors",
    "Calls keep failing, whichever tool is tried.",
    advice="The evidence names a remedy. `retry`: the errors are alike, so mend their cause and run again. `reset`: "
    "they all differ, so the agent is lost; start it with a fresh context. `escalate`: hand it to a person.",
    thresholds={"window_steps": 5, "error_rate": 0.8, "rise_factor": 1.5, "same_error_steps": 3, "person_steps": 10},
)
STUCK = Check(
    "spiral.stuck",
    "Change after change left the same failure in place, or made it worse.",
    needs=(Data.RESULTS,),
    advice="The agent is changing the wrong thing. Have it undo its changes and find the cause first.",
    thresholds={"failed_checks": 5},
)

_OK = Status.OK
_WATCH_RATE = 0.4  # from here a rising error rate is noted; healthy debugging reaches it too often for an alarm
_VARIED_SHARE = 0.6  # distinct errors per failure, above which the context is the problem
_WINDOW_KEPT = 50
_ENDING_CHARS = 1_000
_CHECKS_KEPT = 16
_SYMPTOMS_KEPT = 4


class _Failure(Struct, array_like=True, gc=False):
    tool: str
    kind: int | None
    call: int | None


class ErrorSpiral(Rule):
    """A step is one attempt, and has failed if most of its calls did."""

    checks = (ERRORS,)

    window: list[_Failure | None] = []  # the newest attempts; None for a success
    attempts: int = 0
    failures: int = 0
    iterations: int = 0  # failures since the window was last mostly clean
    failing: int | None = None  # the newest count of failing tests
    ended: float | None = None
    pause: float | None = None
    slept: bool = False

    def on_user(self, run: RunView, text: Text | None) -> None:
        self.slept = True

    def on_notice(self, run: RunView, event: Wait | Compaction | Handoff) -> None:
        self.slept |= isinstance(event, Wait)

    def on_step(self, run: RunView, step: Step) -> None:
        failures = [call for call in step.calls if call.status is not _OK and _went_wrong(run, call)]
        if 2 * len(failures) > len(step.calls):
            self._failed(run, failures[-1])
        elif step.calls and (call := step.calls[-1]).status is Status.OK:
            role = traits(run.plan, call.tool).role
            if role == "sleep":
                self.slept = True
            elif role != "think":
                if self.window and (last := self.window[-1]) and last.call is not None and last.call == call.key:
                    self.window[-1] = None  # a failure that one retry cured
                    self.failures -= 1
                self._add(None)

    def _add(self, attempt: _Failure | None) -> None:
        self.attempts += 1
        self.window.append(attempt)
        if len(self.window) > _WINDOW_KEPT:
            del self.window[0]

    def _is_patience_or_progress(self, run: RunView, call: Call) -> bool:
        wording = run.plan.language.errors
        pause, earlier_pause, slept = pause_before(run, call, self.ended), self.pause, self.slept
        self.ended, self.pause, self.slept = call.ended, pause, False
        failing, before = failing_count(call, wording), self.failing
        if failing is not None:
            self.failing = failing
            if before is not None and failing < before:
                self._add(None)
                return True
        last = self.window[-1] if self.window else None
        if last is None or last.tool != call.tool:
            return False
        if transient(call, wording):
            return slept or backs_off(call, pause, earlier_pause)
        if last.call is not None and last.call == call.key and waits_on_purpose(pause, earlier_pause):
            return True  # loop.repeat caps these
        return last.kind == symptom(call, wording) and is_polling(run, call, pause, slept=False)

    def _failed(self, run: RunView, call: Call) -> None:
        if self._is_patience_or_progress(run, call):
            return
        plan, tool, wording = run.plan, call.tool, run.plan.language.errors
        self._add(_Failure(tool, symptom(call, wording), call.key))
        self.failures += 1
        size = min(max(int(plan.threshold(ERRORS, "window_steps", tool)), 1), _WINDOW_KEPT)
        recent = [failure for failure in self.window[-size:] if failure is not None]
        rate = len(recent) / size
        earlier_rate = (self.failures - len(recent)) / max(self.attempts - size, 1)
        self.iterations = self.iterations + 1 if rate > _WATCH_RATE else len(recent)
        rising = rate >= plan.threshold(ERRORS, "rise_factor", tool) * earlier_rate
        # Misses at the start of a task are exploration, and in a shell they are how debugging goes.
        settled = self.attempts > size and traits(plan, tool).role not in ("shell", "script")
        if rate == 1 or (settled and rising and rate >= plan.threshold(ERRORS, "error_rate", tool)):
            self._report(run, call, recent, f"{len(recent)} of the last {size} attempts failed")
        elif spread := self._same_error(int(plan.threshold(ERRORS, "same_error_steps", tool))):
            self._report(run, call, spread, f"{len(spread)} attempts in a row failed alike")
        elif self.iterations >= plan.threshold(ERRORS, "person_steps", tool):
            self._report(run, call, recent, f"{self.iterations} attempts failed with few successes between")
        elif rising and rate >= _WATCH_RATE:
            run.signal(ERRORS.id, rate / 2)

    def _same_error(self, steps: int) -> list[_Failure]:
        """The newest attempts, if different tools gave them all one error."""
        last = [failure for failure in self.window[-steps:] if failure is not None and failure.kind is not None]
        alike = len(last) == steps and len({failure.kind for failure in last}) == 1
        return last if alike and len({failure.tool for failure in last}) > 1 else []

    def _report(self, run: RunView, call: Call, recent: list[_Failure], what: str) -> None:
        kinds = len({failure.kind for failure in recent})
        tools = [run.quote(tool, 40) for tool in dict.fromkeys(failure.tool for failure in recent)]
        if run.plan.tuning(ERRORS.id, call.tool).mute:
            return
        hopeless = self.iterations >= run.plan.threshold(ERRORS, "person_steps", call.tool)
        remedy = "escalate" if hopeless else "reset" if kinds / len(recent) > _VARIED_SHARE else "retry"
        run.report(
            ERRORS,
            f"{what} ({', '.join(tools)}), the last with: {run.quote(call.result, 80)}",
            severity=Severity.CRITICAL if hopeless else Severity.WARNING,
            key=self.failures - self.iterations,
            evidence={"tools": tools, "error_kinds": kinds, "iterations": self.iterations, "remedy": remedy},
        )


class _Check(Struct, array_like=True):
    """A call that keeps failing, such as a test run."""

    first_step: int
    changes: int
    symptoms: list[int | None]
    failing: int | None
    failures: int = 1


class StuckFailure(Rule):
    checks = (STUCK,)

    failing: dict[int, _Check] = {}
    changes: int = 0
    changer: str = ""

    def on_user(self, run: RunView, text: Text | None) -> None:
        self.failing.clear()

    def on_result(self, run: RunView, call: Call) -> None:
        if call.result is not None and failed(run.plan, call):
            self._failed(run, call, call.result)
        elif self.failing and call.status is Status.OK:
            if self._is_beside_the_point(run, call):
                return
            self.failing.pop(_subject(run, call), None)
            if effect(run.plan, call) is not SideEffect.READ:
                # Trying one remedy after another, each with its own tool, is how a fault is narrowed down.
                self.changes += self.changer in ("", call.tool) or traits(run.plan, call.tool).role != "other"
                self.changer = call.tool

    def _is_beside_the_point(self, run: RunView, call: Call) -> bool:
        """Whether a command need not be parsed: it is no check that fails, and a change has followed each of those."""
        if traits(run.plan, call.tool).kind != "shell" or call.key in self.failing or digest(call.tool) in self.failing:
            return False
        return all(check.changes != self.changes for check in self.failing.values())

    def _failed(self, run: RunView, call: Call, result: Text) -> None:
        wording = run.plan.language.errors
        subject, now, count = _subject(run, call), symptom(call, wording), failing_count(call, wording)
        # A script, or one shell command, often makes the change and runs the check.
        self.changes += _edits_and_checks(run, call)
        check = self.failing.pop(subject, None)
        if check is not None and count is not None and check.failing is not None and count != check.failing:
            unmoved = count > check.failing or now in check.symptoms
        else:
            unmoved = check is not None and now in check.symptoms
        if check is None or not unmoved:
            earlier = check.symptoms[1 - _SYMPTOMS_KEPT :] if check else []
            self.failing[subject] = _Check(call.step, self.changes, [*earlier, now], count)
            keep_newest(self.failing, _CHECKS_KEPT)
            return
        self.failing[subject] = check
        if check.changes == self.changes:
            return  # nothing was changed, which is for loop.repeat
        check.changes, check.failing = self.changes, count
        check.symptoms = [*check.symptoms[1 - _SYMPTOMS_KEPT :], now]
        check.failures += 1
        limit = run.plan.threshold(STUCK, "failed_checks", call.tool)
        if check.failures < limit:
            run.signal(STUCK.id, 0.1 * check.failures)
            return
        ending = run.quote(_failure_line(result, wording.failure_words), 80)
        run.report(
            STUCK,
            f"{run.quote(call.tool)} failed {check.failures} times, and no change between them helped: {ending}",
            tool=call.tool,
            severity=escalated(check.failures, limit),
            key=check.first_step,
            evidence={"failures": check.failures, "first_step": check.first_step, "result": run.quote(call.result)},
        )


def _went_wrong(run: RunView, call: Call) -> bool:
    return not called_off(run.plan, call) if call.status is Status.UNKNOWN else failed(run.plan, call)


def _failure_line(result: Text, telling_words: tuple[str, ...]) -> str:
    lines = result.raw[-_ENDING_CHARS:].strip().splitlines() or [""]
    telling = [line for line in lines if any(word in line.lower() for word in telling_words)]
    return (telling or lines)[-1]


def _edits_and_checks(run: RunView, call: Call) -> bool:
    role = traits(run.plan, call.tool).role
    return role == "script" or (role == "shell" and effect(run.plan, call) is SideEffect.WRITE)


def _subject(run: RunView, call: Call) -> int:
    """What is being checked: the call, or the tool where the arguments are hidden or carry the change."""
    return digest(call.tool) if call.key is None or _edits_and_checks(run, call) else call.key
