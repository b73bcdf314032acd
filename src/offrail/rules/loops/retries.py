"""Trying one tool again and again after it failed: retry storms and format-repair loops."""

from msgspec import Struct

from offrail.footprint.endings import called_off, found_nothing
from offrail.footprint.results import FAILED, opening, transient
from offrail.footprint.rule import Rule
from offrail.footprint.run import RunView
from offrail.footprint.steps import Call, Step
from offrail.footprint.text import Text
from offrail.footprint.traits import traits
from offrail.language.tables.errors import ErrorWording
from offrail.model.bounded import keep_newest
from offrail.model.events import Compaction, Handoff, Status, Wait
from offrail.model.findings import Check
from offrail.rules.loops.backoff import backs_off, pause_before
from offrail.rules.loops.severity import escalated

STORM = Check(
    "loop.retry_storm",
    "A tool that is down or rate-limited was tried again and again, without backing off or without end.",
    advice="Look at the service behind the tool. Retry inside the tool, with backoff and a limit, and not through the "
    "model. The finding turns critical at twice either limit.",
    thresholds={"hasty_attempts": 5, "paced_attempts": 10},
)
FORMAT = Check(
    "loop.format",
    "Output was rejected for its format again and again.",
    advice="Show the model the schema and one valid example, or use the provider's structured output.",
    thresholds={"rejected_calls": 4, "rejected_replies": 3},
)

_TOOLS_KEPT = 32
_COMPLAINT_CHARS = 300


class _Streak(Struct, array_like=True, gc=False):
    step: int = -1
    ended: float | None = None
    pause: float | None = None
    outages: int = 0
    hasty: int = 0
    rejected: int = 0
    slept: bool = False


class Retries(Rule):
    checks = (STORM, FORMAT)

    streaks: dict[str, _Streak] = {}  # by tool, until it succeeds
    complaints: int = 0
    replied: bool = False

    def on_answer(self, run: RunView, step: Step) -> None:
        self.replied = True

    def on_user(self, run: RunView, text: Text | None) -> None:
        self.streaks.clear()
        replied, self.replied = self.replied, False
        if not replied or text is None or not _complains(text.lower[:_COMPLAINT_CHARS], run.plan.language.errors):
            self.complaints = 0
            return
        self.complaints += 1
        limit = run.plan.threshold(FORMAT, "rejected_replies")
        if self.complaints >= limit:
            message = f"{self.complaints} replies in a row were sent back for their format: {run.quote(text, 80)}"
            run.report(FORMAT, message, severity=escalated(self.complaints, limit))

    def on_notice(self, run: RunView, event: Wait | Compaction | Handoff) -> None:
        if isinstance(event, Wait):
            self._rest()

    def on_result(self, run: RunView, call: Call) -> None:
        if call.status in FAILED:
            if not called_off(run.plan, call) and not found_nothing(run.plan, call):
                self._failed(run, call)
        elif _finds_fault(call, run.plan.language.errors):
            self._failed(run, call)
        elif call.status is Status.OK:
            self.complaints = 0
            if self.streaks:
                self.streaks.pop(call.tool, None)
                if traits(run.plan, call.tool).role == "sleep":
                    self._rest()

    def _rest(self) -> None:
        for streak in self.streaks.values():
            streak.slept = True

    def _failed(self, run: RunView, call: Call) -> None:
        tool, wording = call.tool, run.plan.language.errors
        streak = self.streaks.setdefault(tool, _Streak())
        keep_newest(self.streaks, _TOOLS_KEPT)
        pause = pause_before(run, call, streak.ended)
        streak.ended = call.ended
        if streak.step == call.step:
            return  # a parallel batch is one attempt
        streak.step = call.step
        if transient(call, wording):
            streak.outages += 1
            streak.hasty = 1 if streak.slept or backs_off(call, pause, streak.pause) else streak.hasty + 1
            streak.pause, streak.slept = pause, False
            for count, name, how in (
                (streak.hasty, "hasty_attempts", " with no backoff"),
                (streak.outages, "paced_attempts", ""),
            ):
                if count >= (limit := run.plan.threshold(STORM, name, tool)):
                    message = f"{run.quote(tool)} failed {count} times in a row{how}: {run.quote(call.result, 80)}"
                    run.report(
                        STORM, message, tool=tool, severity=escalated(count, limit), evidence={"attempts": count}
                    )
        elif wording.bad_format.search(opening(call)):
            streak.rejected += 1
            if streak.rejected >= (limit := run.plan.threshold(FORMAT, "rejected_calls", tool)):
                message = f"{run.quote(tool)} rejected its input {streak.rejected} times: {run.quote(call.result, 80)}"
                run.report(FORMAT, message, tool=tool, severity=escalated(streak.rejected, limit))


def _finds_fault(call: Call, wording: ErrorWording) -> bool:
    """A validator succeeds when it reports that its input is malformed."""
    result = call.result
    if result is None or result.size > _COMPLAINT_CHARS:
        return False
    return bool(wording.validator_cue.search(result.lower) and wording.bad_format.search(result.lower))


def _complains(lower: str, wording: ErrorWording) -> bool:
    return bool(wording.format_cue.search(lower) and wording.bad_format.search(lower))
