"""The problems of many runs, ranked by harm, in memory that does not grow with the runs."""

import shlex
from bisect import insort
from collections.abc import Iterable, Mapping
from fnmatch import fnmatchcase
from typing import Literal

from msgspec import Struct

from offrail.fleet.problems.error_line import known_error
from offrail.fleet.problems.failed_calls import LEFT_RED
from offrail.fleet.problems.grouping import shared_wording
from offrail.fleet.problems.occurrences import Loss, Occurrence
from offrail.fleet.problems.periods import PeriodCount, Periods, Trend, trend
from offrail.model.findings import Check, Severity

PROBLEMS_KEPT = 2000  # beyond this, the least harmful fifth is dropped
EXAMPLES = 3

_LEFT_RED_ADVICE = "See whether the user was told. Have the agent run the tests again before it ends its turn."
_SHELL_ADVICE = "Open an example. If the same step would have avoided it each time, put that in the instructions."
_TOOL_ADVICE = "Say in the tool's description what it demands, and in its error what to do next."

ProblemChange = Literal["new", "worse", "same", "better", "gone"]


class ProblemExample(Struct, frozen=True, omit_defaults=True):
    """A place to look. ``text`` is what the tool or the rule said there, and ``call`` what the tool was given."""

    run: str
    step: int
    text: str
    call: str = ""
    path: str | None = None  # the file that holds the run

    @property
    def command(self) -> str:
        return shlex.join(["offrail", "show", self.path or "FILE", self.run, "--step", str(self.step)])


class Problem(Struct, frozen=True, kw_only=True):
    """One cause. ``runs`` had it ``count`` times in all. Times are seconds since the epoch, where runs have any."""

    id: str
    title: str
    runs: int
    count: int
    examples: list[ProblemExample]
    rule: str | None  # None for failed calls
    tool: str | None
    severity: Severity | None
    unrecovered_runs: int | None  # in which the tool never worked again
    first_seen: float | None
    last_seen: float | None
    trend: Trend | None
    steps_lost: float
    tokens_lost: int
    usd_lost: float
    harm: float
    advice: str
    history: list[PeriodCount]
    change: ProblemChange | None = None
    runs_before: int | None = None


class _Tally:
    def __init__(self, first: Occurrence) -> None:
        self.cause, self.tool = first.cause, first.tool
        self.wording, self.pattern = first.cause.wording, first.cause.pattern
        self.severity = first.severity
        self.runs = self.count = self.unrecovered = 0
        self.harm = 0.0
        self.loss = Loss()
        self.seen: tuple[float, ...] = ()  # first and last
        self.examples: list[tuple[float, str, int, str, str, str]] = []  # the most harmful first

    def add(self, found: Occurrence, run: str, path: str, at: float | None) -> None:
        self.runs += 1
        self.count += found.count
        self.unrecovered += not found.recovered
        self.loss += found.loss
        self.harm += (harm := found.harm)
        if found.cause.wording != self.wording and not self.wording == self.pattern == found.cause.pattern:
            self.pattern = min(self.pattern, found.cause.pattern, key=lambda pattern: (-len(pattern), pattern))
            self.wording = shared_wording(self.wording, found.cause.wording, self.pattern)
        if found.tool != self.tool:
            self.tool = None
        if found.severity and self.severity:
            self.severity = max(self.severity, found.severity)
        if times := [time for time in (found.first_at or at, found.last_at or at, *self.seen) if time is not None]:
            self.seen = min(times), max(times)
        insort(self.examples, (-harm, run, found.step, found.line, found.call, path))
        del self.examples[EXAMPLES:]


class ProblemSet:
    """``mute`` holds ids, and globs for titles."""

    def __init__(self, checks: Mapping[str, Check], mute: Iterable[str] = ()) -> None:
        self.runs = 0
        self.dropped = 0  # rare problems beyond `PROBLEMS_KEPT`
        self._checks = checks
        self._mute = [pattern.strip().lower() for pattern in mute]
        self._tallies: dict[str, _Tally] = {}
        self._periods = Periods()

    def add_runs(self, started_at: float | None, runs: int = 1) -> None:
        """Count every run, with or without problems."""
        self.runs += runs
        if started_at is not None:
            self._periods.add_runs(started_at, runs)

    def add(self, found: Occurrence, run: str, started_at: float | None, path: str = "") -> None:
        """Each cause at most once for each run."""
        tally = self._tallies.get(found.cause.id)
        if tally is None:
            if len(self._tallies) >= PROBLEMS_KEPT:
                self._drop_rarest()
            tally = self._tallies[found.cause.id] = _Tally(found)
        tally.add(found, run, path, started_at)
        if started_at is not None:
            self._periods.add_problem(started_at, found.cause.id)

    def __len__(self) -> int:
        """Muted problems count too."""
        return len(self._tallies)

    def ranked(self) -> list[Problem]:
        """Worst first, without the muted ones."""
        histories = self._periods.histories()
        problems = (self._problem(tally, histories.get(name, [])) for name, tally in self._tallies.items())
        return sorted((each for each in problems if not self.mutes(each)), key=lambda each: (-each.harm, each.id))

    def mutes(self, problem: Problem) -> bool:
        title = problem.title.lower()
        return any(muted in (problem.id, problem.rule, title) or fnmatchcase(title, muted) for muted in self._mute)

    def _drop_rarest(self) -> None:
        for tally in sorted(self._tallies.values(), key=lambda tally: tally.harm)[: PROBLEMS_KEPT // 5]:
            del self._tallies[tally.cause.id]
            self._periods.forget(tally.cause.id)
            self.dropped += 1

    def _problem(self, tally: _Tally, history: list[PeriodCount]) -> Problem:
        title, advice = self._described(tally)
        first, last = tally.seen or (None, None)
        return Problem(
            id=tally.cause.id,
            title=title,
            runs=tally.runs,
            count=tally.count,
            examples=[
                ProblemExample(run, step, line, call, path or None) for _, run, step, line, call, path in tally.examples
            ],
            rule=tally.cause.source if tally.severity else None,
            tool=tally.tool,
            severity=tally.severity,
            unrecovered_runs=None if tally.severity or tally.cause == LEFT_RED else tally.unrecovered,
            first_seen=first,
            last_seen=last,
            trend=trend(history),
            steps_lost=round(tally.loss.steps, 1),
            tokens_lost=round(tally.loss.tokens),
            usd_lost=round(tally.loss.usd, 6),
            harm=round(tally.harm, 3),
            advice=advice,
            history=history,
        )

    def _described(self, tally: _Tally) -> tuple[str, str]:
        """A title and advice."""
        source, line = tally.cause.source, tally.examples[0][3]
        if tally.severity:
            check = self._checks.get(source)
            subject = f"{source} in {tally.wording}" if tally.wording else source
            return f"{subject}: {(check.summary if check else line).rstrip('.')}", check.advice if check else ""
        subject = tally.tool or source
        title = tally.wording if tally.wording.startswith(f"{subject} ") else f"{subject}: {tally.wording}"
        if tally.cause == LEFT_RED:
            return title, _LEFT_RED_ADVICE
        known = known_error(line or tally.wording)
        return title, known.advice if known else _TOOL_ADVICE if source == tally.tool else _SHELL_ADVICE
