"""A run's failed calls by cause, without those that are part of normal work."""

from typing import ClassVar

from msgspec import structs

from offrail.fleet.problems.error_line import error_line, known_error
from offrail.fleet.problems.grouping import SHELL, Cause, failure_cause, named_cause, shared_wording
from offrail.fleet.problems.occurrences import LINE_CHARS, Loss, Occurrence, real_time
from offrail.footprint.endings import endings, expected_failure, failed, report
from offrail.footprint.plan import Plan
from offrail.footprint.rule import Rule
from offrail.footprint.run import RunView
from offrail.footprint.status import exit_code
from offrail.footprint.steps import Call
from offrail.footprint.traits import command, commands, traits
from offrail.language.en.problems import PROBLEMS
from offrail.model.events import Status

CAUSES_KEPT = 200  # in one run
LEFT_RED = named_cause(SHELL, "the tests were still failing when the run ended")


class FailedCalls(Rule):
    """It reports nothing: whoever wants the problems of a run reads ``found``."""

    shared: ClassVar[bool] = True

    found: dict[str, Occurrence] = {}  # by the id of the cause
    unrecovered: dict[str, list[str]] = {}  # the causes for which each tool has failed since it last worked
    expected: int = 0
    left_out: int = 0  # failures beyond `CAUSES_KEPT`
    red: Occurrence | None = None  # the last run of the tests, if it failed

    def on_result(self, run: RunView, call: Call) -> None:
        plan = run.plan
        summary = report(plan, call)
        if summary is not None and summary.purpose == "test":
            self.red = _occurrence(run, call, LEFT_RED, plan.redact(summary.line)) if summary.failed else None
        if call.status is not Status.UNKNOWN and not failed(plan, call):
            self.expected += call.status is not Status.OK
            for overcome in self.unrecovered.pop(call.tool, ()) if self.unrecovered else ():
                self.found[overcome].recovered = True
            return
        program = _program(plan, call)
        line = error_line(plan.redact(call.result.raw) if call.result else "", output=program is not None)
        if _is_expected(plan, call, line, shell=program is not None):
            self.expected += 1
            return
        arguments = call.arguments and call.arguments.data
        cause = failure_cause(call.tool, arguments, line, program=program, timed_out=call.status is Status.UNKNOWN)
        self._add(_occurrence(run, call, cause, line), call.tool)

    def on_end(self, run: RunView) -> None:
        if self.red is not None:
            self.found[LEFT_RED.id] = self.red

    def _add(self, new: Occurrence, tool: str) -> None:
        cause = new.cause
        known = self.found.get(cause.id)
        if known is None and len(self.found) >= CAUSES_KEPT:
            self.left_out += 1
            return
        if known is None:
            self.found[cause.id] = new
        else:
            wording = shared_wording(known.cause.wording, cause.wording, known.cause.pattern)
            known.cause = structs.replace(known.cause, wording=wording)
            known.count += 1
            known.loss += new.loss
            known.last_at = new.last_at or known.last_at
            known.recovered = False
        if cause.id not in (waiting := self.unrecovered.setdefault(tool, [])):
            waiting.append(cause.id)


def _occurrence(run: RunView, call: Call, cause: Cause, line: str) -> Occurrence:
    step = next((step for step in reversed(run.lane.recent) if step.index == call.step), None)
    loss = Loss.of(step, 1 / len(step.calls)) if step else Loss()
    at = real_time(run.totals.now)
    asked = run.quote(command(call) or call.arguments) if call.arguments else ""
    return Occurrence(cause, call.tool[:LINE_CHARS], call.step, line[:LINE_CHARS], 1, at, at, loss, call=asked)


def _program(plan: Plan, call: Call) -> str | None:
    """The one that failed, empty if that is not known. None if the result is not a program's output."""
    if commands(plan, call) or traits(plan, call.tool).kind == "shell":
        culprit = next((part for part, ending in reversed(endings(plan, call)) if ending == "failed"), None)
        return plan.redact(culprit.program) if culprit else ""
    return "" if call.result is not None and exit_code(call.result) is not None else None


def _is_expected(plan: Plan, call: Call, line: str, *, shell: bool) -> bool:
    lower = line.lower()
    if PROBLEMS.follows_other.search(lower):
        return True
    if call.status is Status.UNKNOWN:
        return traits(plan, call.tool).kind == "wait" and not shell
    if (known := known_error(line)) and known.decisive:
        return False
    return expected_failure(plan, call) or (shell and PROBLEMS.failed_check.search(lower) is not None)
