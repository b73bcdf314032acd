"""What may lie behind a change: the problems that came or went, and the edits to the system prompt."""

import re
from collections.abc import Callable
from difflib import unified_diff
from itertools import islice

from msgspec.structs import replace

from offrail.fleet.drift.release import PROMPT
from offrail.fleet.problems.comparison import compare_problems
from offrail.fleet.problems.problem_set import ProblemSet
from offrail.model.drift import ChangedProblem, DriftReport, Uncompared

_BREAK = re.compile(r"\r?\n|(?<=[.!?]) +")  # many prompts are one long line
_LINES_READ = 2000
_LINES_SHOWN = 200


def with_causes(
    report: DriftReport, before: ProblemSet, after: ProblemSet, prompt: Callable[[str], str | None]
) -> DriftReport:
    """``prompt`` gives the text that has a digest, if it is stored."""
    notes, problems, diff = list(report.not_checked), [], []
    if before.runs and after.runs:
        problems = [
            ChangedProblem(
                each.id, each.title, each.change, (each.runs_before or 0) / before.runs, each.runs / after.runs
            )
            for each in compare_problems(before.ranked(), before.runs, after.ranked(), after.runs)
            if each.change is not None and each.change != "same"
        ]
    elif report.conclusive:
        notes.append(Uncompared(None, "problems", "the runs of one side are no longer stored"))
    for change in [change for change in report.releases if change.part == PROMPT][:1]:
        old, new = prompt(change.before or ""), prompt(change.after or "")
        if old is None or new is None:
            notes.append(Uncompared(None, PROMPT, "it changed, but its text is not stored"))
        else:
            diff = _diff(old, new)
    return replace(report, problems=problems, prompt_diff=diff, not_checked=notes)


def _diff(old: str, new: str) -> list[str]:
    before, after = ([line for line in _BREAK.split(text) if line.strip()] for text in (old, new))
    edits = islice(unified_diff(before[:_LINES_READ], after[:_LINES_READ], n=1, lineterm=""), 3, None)  # past its head
    lines = [" …" if line.startswith("@@") else line for line in edits]
    if len(lines) > _LINES_SHOWN or max(len(before), len(after)) > _LINES_READ:
        return [*lines[:_LINES_SHOWN], " … (the rest is not shown)"]
    return lines
