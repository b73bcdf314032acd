"""offrail problems"""

import sys
from collections.abc import Sequence
from typing import Annotated, Literal

import msgspec
import typer

from offrail.cli.options import (
    ConfigOption,
    HtmlOption,
    InputFormatOption,
    InputRuns,
    LocalOption,
    OptionalPaths,
    ProfileOption,
    load_engine,
    paths_to_read,
)
from offrail.cli.problem_report import ProblemSurvey, print_problems
from offrail.engine import problems
from offrail.engine.engine import Engine
from offrail.engine.monitor import Monitor
from offrail.engine.sessions import Watcher
from offrail.fleet.problems.comparison import compare_problems
from offrail.fleet.problems.occurrences import Occurrence
from offrail.model.errors import InputError
from offrail.model.events import Recording

TOP = 15


def command(
    paths: OptionalPaths = None,
    against: Annotated[
        list[str] | None,
        typer.Option("--against", metavar="PATH", help="Earlier runs. Exit 1 if a problem is new or worse."),
    ] = None,
    local: LocalOption = False,
    top: Annotated[
        int | None, typer.Option("--top", metavar="N", min=1, help=f"List only the worst. Default: {TOP}; in JSON all.")
    ] = None,
    output: Annotated[Literal["table", "json"], typer.Option("--format", help="For people, or for scripts.")] = "table",
    html: HtmlOption = None,
    profile: ProfileOption = None,
    config: ConfigOption = None,
    input_format: InputFormatOption = None,
) -> None:
    """Say what keeps going wrong, what it costs and what to fix first."""
    engine = problems.with_rules(load_engine(config, profile))
    survey = _survey(engine, paths_to_read(paths, local), input_format)
    if against:
        before = _survey(engine, against, input_format)
        if not before.runs or not survey.runs:
            raise InputError(f"--against: there is no run to compare{'' if before.runs else ' with'}")
        survey.problems = compare_problems(before.problems, before.runs, survey.problems, survey.runs)
        survey.runs_before = before.runs
        survey.unreadable += before.unreadable
    if output == "json":
        listed = msgspec.structs.replace(survey, problems=survey.problems[:top])
        sys.stdout.buffer.write(msgspec.json.encode(listed) + b"\n")
    elif survey.runs or not survey.unreadable:
        print_problems(survey, top or TOP)
    if html is not None:
        from offrail.server.dashboard.reports import write_report

        write_report(html, "problems/report.html", survey=survey, listed=survey.problems[: top or 200])
    raise typer.Exit(2 if survey.unreadable else int(any(each.change in ("new", "worse") for each in survey.problems)))


class _RunProblems(msgspec.Struct):
    recording: Recording  # without its events
    started: float | None
    occurrences: list[Occurrence]
    calls: int
    usd: float
    expected_failures: int
    left_out: int
    blind_spots: list[str]

    @staticmethod
    def of(recording: Recording, monitor: Monitor) -> "_RunProblems":
        failures = problems.failures(monitor)
        return _RunProblems(
            msgspec.structs.replace(recording, events=[]),
            problems.started_at(monitor),
            [*failures.found.values(), *problems.alarms(monitor)],
            monitor.totals.calls,
            monitor.totals.usd or 0.0,
            failures.expected,
            failures.left_out,
            problems.blind_spots(monitor),
        )


def _survey(engine: Engine, paths: Sequence[str], input_format: str | None) -> ProblemSurvey:
    found, runs = problems.new_problem_set(engine), InputRuns(paths, input_format)
    survey = ProblemSurvey([])
    for run in runs.summaries(Watcher(engine, _RunProblems.of)):
        found.add_runs(run.started)
        for occurrence in run.occurrences:
            found.add(occurrence, run.recording.info.id, run.started, runs.path_of(run.recording) or "")
        survey.tool_calls += run.calls
        survey.usd += run.usd
        survey.expected_failures += run.expected_failures
        survey.left_out += run.left_out
        survey.not_checked.update(run.blind_spots)
    survey.problems = found.ranked()
    survey.runs, survey.unreadable, survey.muted = found.runs, runs.bad, len(found) - len(survey.problems)
    survey.left_out += found.dropped
    return survey
