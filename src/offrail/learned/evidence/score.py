"""A run's learned score: the sum of its surprises, which becomes an alarm at the profile's one threshold.

One odd event often breaks several contracts at once, while a real fault goes on breaking them. So within a step the
strongest surprise counts in full and the others in part, and the steps add up.
"""

from collections.abc import Callable, Iterable
from math import inf, log1p

from msgspec import Struct, field

from offrail.footprint.run import RunView
from offrail.learned.evidence.checks import SCORED, WEIGHT
from offrail.model.findings import Check, Severity

SIGNAL = "learned"  # the run's score as a multiple of the threshold

_REPEAT_FACTOR = 1.5  # a contract broken twice or more, against once: the breaches usually have one cause
_EXCESS_FACTOR = 3.0  # the most that going far past a limit counts, against just passing it
_SAME_STEP_FACTOR = 0.4
_SETTLED_TIMES_THRESHOLD = 1.5
_NOTEWORTHY_NATS = 1.0  # less adds to the score and makes no finding

Explain = Callable[[], str]


class Rise(Struct, frozen=True, array_like=True, gc=False):
    """One check's raw score went up."""

    step: int
    check: str
    tool: str | None
    before: float
    after: float


class Scale(Struct, frozen=True, array_like=True, gc=False):
    """Turns one check's raw score into nats. With a ``unit``, healthy scores have a heavy tail of that width."""

    slope: float = 1.0
    offset: float = 0.0
    unit: float = 0.0

    def nats(self, raw: float) -> float:
        if raw <= self.offset:
            return 0.0
        return self.slope * (log1p((raw - self.offset) / self.unit) if self.unit else raw - self.offset)


_UNSCALED = Scale()


class Score(Struct, array_like=True, gc=False):
    nats: float = 0.0
    step: int = -1
    strongest: float = 0.0  # in that step

    def add(self, step: int, nats: float) -> None:
        if step != self.step:
            self.step, self.strongest = step, 0.0
        self.nats += nats - (1 - _SAME_STEP_FACTOR) * min(nats, self.strongest)
        self.strongest = max(self.strongest, nats)


class Calibration(Struct, frozen=True):
    """The default never alarms, and has each run's rises listed so that scales can be chosen afterwards."""

    threshold: float = inf  # nats
    scales: dict[str, Scale] = {}  # by check
    tool_scales: dict[str, dict[str, Scale]] = {}  # by check and tool, where a tool's differs

    def scale(self, check: str, tool: str | None) -> Scale:
        by_tool = self.tool_scales.get(check)
        return (by_tool and by_tool.get(tool or "")) or self.scales.get(check, _UNSCALED)

    def score(self, rises: Iterable[Rise]) -> float:
        score = Score()
        for rise in rises:
            scale = self.scale(rise.check, rise.tool)
            score.add(rise.step, scale.nats(rise.after) - scale.nats(rise.before))
        return score.nats


class _Note(Struct, array_like=True, gc=False):
    check: str
    tool: str | None
    step: int
    message: str


class LearnedScore(Struct, omit_defaults=True):
    """It only grows, and holds at most one entry for each contract of the profile."""

    raw: dict[str, float] = {}  # by check
    amounts: dict[str, float] = {}  # by check and contract
    score: Score = field(default_factory=Score)
    rises: list[Rise] = []  # only while calibrating
    alarmed: bool = False
    spent: list[str] = []  # checks that are reported, in a run so far past the threshold that more would tell nothing
    notes: dict[str, _Note | None] = {}  # what has been explained; None once it is reported as an alarm

    def breach(
        self, run: RunView, check: Check, tool: str | None, nats: float, explain: Explain, own: str = ""
    ) -> None:
        """A contract was broken. A check makes one finding a run, and one more for each ``own`` name."""
        key = f"{check.id} {tool} {own}"
        known = self.amounts.get(key)
        self._raise(run, check, tool, key, nats * _REPEAT_FACTOR if known else nats, explain, own)

    def suspect(self, run: RunView, check: Check, tool: str | None, nats: float, explain: Explain) -> None:
        """A contract's breach is now worth this much, however often that is said."""
        self._raise(run, check, tool, f"{check.id} {tool} ", nats, explain, "")

    def excess(self, run: RunView, check: Check, tool: str | None, nats: float, ratio: float, explain: Explain) -> None:
        """A measure stands at ``ratio`` times its limit. Limits of one check rise together, so the worst counts."""
        self._raise(run, check, tool, check.id, nats * min(ratio, _EXCESS_FACTOR), explain, "")

    def level(self, run: RunView, check: Check, tool: str | None, raw: float, explain: Explain) -> None:
        """A statistical layer reached a level. Its highest counts."""
        self._raise(run, check, tool, check.id, raw, explain, "")

    def _raise(
        self, run: RunView, check: Check, tool: str | None, key: str, amount: float, explain: Explain, own: str
    ) -> None:
        plan, name = run.plan, check.id
        if plan.settings.rules:
            tuning = plan.tuning(name, tool)
            amount *= 0.0 if tuning.mute else plan.threshold(check, WEIGHT, tool)
        gain = amount - self.amounts.get(key, 0.0)
        if gain <= 0.0 or (check.needs and not run.can(check)):
            return
        self.amounts[key] = amount
        before = self.raw.get(name, 0.0)
        self.raw[name] = before + gain
        calibration: Calibration = plan.profile.calibration
        if calibration.threshold == inf:
            self.rises.append(Rise(run.totals.steps, name, tool, before, before + gain))
            return
        scale = calibration.scale(name, tool)
        share = scale.nats(before + gain)
        if not share:
            return
        self.score.add(run.totals.steps, share - scale.nats(before))
        run.signal(SIGNAL, self.score.nats / calibration.threshold)
        crossed = not self.alarmed and self.score.nats > calibration.threshold
        if (share >= _NOTEWORTHY_NATS or (crossed and not self.notes)) and name + own not in self.notes:
            self.notes[name + own] = _Note(name, tool, max(run.totals.steps - 1, 0), explain())
            crossed = crossed or self.alarmed
        if crossed:
            self._alarm(run, calibration.threshold)
        if self.score.nats > _SETTLED_TIMES_THRESHOLD * calibration.threshold:
            self.spent = list(self.notes)

    def close(self, run: RunView) -> None:
        """Report what stayed under the threshold as info, since it explains the run's score."""
        for key, note in self.notes.items():
            # A severity in the configuration is meant for the alarm.
            if note is not None and not run.plan.tuning(note.check, note.tool).severity:
                self._report(run, key, note, Severity.INFO, run.plan.profile.threshold)

    def _alarm(self, run: RunView, threshold: float) -> None:
        self.alarmed = True
        for key, note in self.notes.items():
            if note is not None:
                self._report(run, key, note, Severity.WARNING, threshold)
                self.notes[key] = None

    def _report(self, run: RunView, key: str, note: _Note, severity: Severity, threshold: float) -> None:
        message = note.message if note.step >= run.totals.steps - 1 else f"{note.message} (at step {note.step})"
        evidence = {"from_step": note.step, "score_nats": round(self.score.nats, 2), "threshold_nats": threshold}
        run.report(SCORED[note.check], message, tool=note.tool, severity=severity, key=key, evidence=evidence)
