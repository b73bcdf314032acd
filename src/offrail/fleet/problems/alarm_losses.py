"""What each alarm cost: the step that raised it, and the unbroken stretch of fruitless steps around that."""

from typing import ClassVar

from offrail.fleet.problems.grouping import alarm_cause
from offrail.fleet.problems.occurrences import Loss
from offrail.footprint.rule import Rule
from offrail.footprint.run import RunView
from offrail.footprint.steps import Step
from offrail.model.events import Status
from offrail.model.findings import Severity


class AlarmLosses(Rule):
    """It reports nothing, and must come after the rules that do."""

    shared: ClassVar[bool] = True

    losses: dict[str, Loss] = {}  # by the id of the cause
    charged_to: dict[str, int] = {}  # the last step that each has paid for
    running: dict[str, str] = {}  # the lane of each whose stretch goes on
    findings_seen: int = 0

    def on_step(self, run: RunView, step: Step) -> None:
        for cause in [cause for cause, lane in self.running.items() if lane == run.lane.name] if self.running else ():
            if _fruitless(run.lane.recent, len(run.lane.recent) - 1):
                self._charge(cause, step)
            else:
                del self.running[cause]
        if len(run.totals.findings) > self.findings_seen:
            self.on_end(run)

    def on_end(self, run: RunView) -> None:
        fresh, self.findings_seen = run.totals.findings[self.findings_seen :], len(run.totals.findings)
        recent = run.lane.recent
        for finding in fresh:
            last = next((place for place in reversed(range(len(recent))) if recent[place].index <= finding.step), None)
            if finding.severity is Severity.INFO or finding.lane != run.lane.name or last is None:
                continue
            cause, first = alarm_cause(finding).id, last
            if _fruitless(recent, last):
                self.running[cause] = run.lane.name
                while first and _fruitless(recent, first - 1):
                    first -= 1
            for step in recent[first : last + 1]:
                self._charge(cause, step)

    def _charge(self, cause: str, step: Step) -> None:
        if step.index > self.charged_to.get(cause, -1):
            self.charged_to[cause] = step.index
            self.losses[cause] = self.losses.get(cause, Loss()) + Loss.of(step)


def _fruitless(recent: list[Step], place: int) -> bool:
    """Every call of the step failed, or repeated a recent one and got the same result."""
    earlier = {
        (call.key, call.result.digest) for step in recent[:place] for call in step.calls if call.key and call.result
    }
    calls = recent[place].calls
    return bool(calls) and all(
        call.status is not Status.OK or (call.result is not None and (call.key, call.result.digest) in earlier)
        for call in calls
    )
