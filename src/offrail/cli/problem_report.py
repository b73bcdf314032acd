"""Problems as a list for people."""

from collections import Counter
from datetime import UTC, datetime

from msgspec import Struct, field
from rich.console import Console
from rich.text import Text

from offrail.cli.report import loss_words, new_console
from offrail.cli.terminal import counted, one_line
from offrail.fleet.problems.problem_set import Problem

_INDENT = " " * 5
_CHANGE_STYLES = {"new": "bold red", "worse": "bold red", "better": "green", "gone": "green"}


class ProblemSurvey(Struct):
    """What `--format json` prints."""

    problems: list[Problem]
    runs: int = 0
    runs_before: int | None = None
    tool_calls: int = 0
    usd: float = 0.0
    expected_failures: int = 0
    muted: int = 0
    left_out: int = 0  # rare causes beyond the limits
    unreadable: int = 0
    not_checked: Counter[str] = field(default_factory=Counter)  # runs, by what they lack

    def notes(self) -> list[str]:
        """What the list does not show."""
        notes = [
            self.expected_failures
            and f"Not listed: {counted(self.expected_failures, 'expected failure')}, such as a red test, a search "
            "with no match or a call that a person refused.",
            self.muted and f"Muted by the configuration: {counted(self.muted, 'problem')}.",
            self.left_out and f"There were too many different causes, so {self.left_out:,} rare ones were dropped.",
            *(f"{counted(runs, 'run')}: {reason}." for reason, runs in self.not_checked.most_common()),
            self.unreadable and f"{counted(self.unreadable, 'piece')} of the input could not be read.",
        ]
        return [note for note in notes if isinstance(note, str)]


def print_problems(survey: ProblemSurvey, top: int) -> None:
    console = new_console()
    # What a comparison found comes first, and is never cut off.
    changed = [problem for change in _CHANGE_STYLES for problem in survey.problems if problem.change == change]
    same = [problem for problem in survey.problems if problem.change not in _CHANGE_STYLES]
    shown = changed + same[: max(top - len(changed), 0)]
    console.print(_heading(survey))
    advised: dict[str, int] = {}
    for rank, problem in enumerate(shown, 1):
        first = advised.setdefault(problem.advice, rank)
        console.print(_entry(console, survey, rank, problem, problem.advice if first == rank else f"As for {first}."))
    console.print(_closing(survey, len(survey.problems) - len(shown)))


def _heading(survey: ProblemSurvey) -> Text:
    present = sum(problem.runs > 0 for problem in survey.problems)
    spent = f", ${survey.usd:,.2f} spent" if survey.usd >= 0.01 else ""
    read = f"{counted(survey.runs, 'run')} ({counted(survey.tool_calls, 'tool call')}{spent})"
    return Text(
        f"{counted(present, 'problem')} in {read}, worst first." if present else f"No problems in {read}.", "bold"
    )


def _entry(console: Console, survey: ProblemSurvey, rank: int, problem: Problem, advice: str) -> Text:
    text = Text(f"\n{rank:>3}. ")
    if problem.change in _CHANGE_STYLES:
        text.append(f"{str(problem.change).upper()} ", _CHANGE_STYLES[str(problem.change)])
    text.append(one_line(problem.title), "bold")
    text.append(f"  [{problem.id}]", "dim")
    text.append(f"\n{_INDENT}{_folded(console, _facts(survey, problem))}")
    if problem.examples:
        example = problem.examples[0]
        if example.call:
            text.append(f"\n{_INDENT}{_folded(console, f'Call: {one_line(example.call)}')}", "dim")
        if example.text.rstrip(".") not in problem.title:
            text.append(f"\n{_INDENT}{_folded(console, f'Said: {one_line(example.text)}')}", "dim")
        if problem.advice:
            text.append(f"\n{_INDENT}{_folded(console, f'Fix:  {one_line(advice)}')}", "cyan")
        text.append(f"\n{_INDENT}See:  {one_line(example.command)}", "dim")
    return text


def _facts(survey: ProblemSurvey, problem: Problem) -> str:
    facts = [f"{counted(problem.runs, 'run')} ({_share(problem.runs, survey.runs)}), {counted(problem.count, 'time')}"]
    if survey.runs_before and problem.runs_before is not None:
        facts.append(f"before {problem.runs_before:,} ({_share(problem.runs_before, survey.runs_before)})")
    if problem.unrecovered_runs:
        facts.append(f"{problem.unrecovered_runs:,} never recovered")
    if lost := loss_words(problem.steps_lost, problem.tokens_lost, problem.usd_lost):
        facts.append(f"lost {lost}")
    if problem.first_seen is not None and problem.last_seen is not None:
        days = dict.fromkeys(
            f"{datetime.fromtimestamp(at, UTC):%Y-%m-%d}" for at in (problem.first_seen, problem.last_seen)
        )
        facts.append(" to ".join(days) + (f", {problem.trend}" if problem.trend else ""))
    return "; ".join(facts)


def _share(runs: int, of_runs: int) -> str:
    share = runs / of_runs
    return f"{share:.0%}" if share >= 0.01 or not runs else "under 1%"


def _folded(console: Console, line: str) -> str:
    if not console.is_terminal:
        return line
    lines = Text(line).wrap(console, max(console.width - len(_INDENT) - 6, 20))
    return f"\n{_INDENT}      ".join(part.plain.rstrip() for part in lines)


def _closing(survey: ProblemSurvey, more: int) -> Text:
    notes = [f"{counted(more, 'more problem')}: see them with --top {len(survey.problems)}."] if more else []
    text = Text("".join(f"\n{one_line(note)}" for note in notes + survey.notes()), "dim")
    if survey.runs_before:
        changes = Counter(problem.change for problem in survey.problems)
        said = ", ".join(f"{changes[change]} {change}" for change in ("new", "worse", "better", "gone"))
        style = "bold red" if changes["new"] or changes["worse"] else "bold green"
        text = Text.assemble(text, (f"\nAgainst {counted(survey.runs_before, 'earlier run')}: {said}.", style))
    return text
