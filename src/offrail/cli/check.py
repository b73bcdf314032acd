"""offrail check"""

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
    PathsArgument,
    ProfileOption,
    load_engine,
)
from offrail.engine.sessions import watch_runs
from offrail.model.findings import Severity, Verdict


def command(
    paths: PathsArgument,
    profile: ProfileOption = None,
    config: ConfigOption = None,
    output: Annotated[
        Literal["table", "jsonl"], typer.Option("--format", help="A table for people, or one verdict a line.")
    ] = "table",
    input_format: InputFormatOption = None,
    everything: Annotated[bool, typer.Option("--all", help="List healthy runs and info findings too.")] = False,
    fail_on: Annotated[
        Literal["warning", "critical"], typer.Option("--fail-on", help="The least severity that exits with 1.")
    ] = "warning",
    html: HtmlOption = None,
) -> None:
    """Say which recorded runs went wrong, at which step and why."""
    engine = load_engine(config, profile)
    runs = InputRuns(paths, input_format)
    table = None
    if output == "table":
        from offrail.cli.report import Table  # scripts need not wait for rich to load

        table = Table(everything=everything)
    report = None
    if html is not None:
        from offrail.server.dashboard.reports import CheckReport

        report = CheckReport(engine, everything=everything)
    encode, write, on_terminal = msgspec.json.Encoder().encode, sys.stdout.buffer.write, sys.stdout.isatty()
    failed = False
    for recording, monitor in watch_runs(engine, runs, live="-" in paths):
        verdict = monitor.verdict()
        failed = failed or _fails(verdict, Severity(fail_on))
        if report is not None:
            report.add(recording, verdict)
        if on_terminal and (table is None or table.prints(verdict)):
            runs.progress.clear()
        if table is not None:
            table.add(recording, verdict, _origin(recording.source, paths))
        else:
            write(encode(verdict) + b"\n")
            if on_terminal or "-" in paths:
                sys.stdout.buffer.flush()
    if table is not None:
        table.finish(runs.bad)
    if html is not None and report is not None:
        report.write(html, paths, runs.bad)
    raise typer.Exit(2 if runs.bad else int(failed))


def _fails(verdict: Verdict, least: Severity) -> bool:
    return verdict.alarm and any(finding.severity >= least for finding in verdict.findings)


def _origin(source: str, paths: Sequence[str]) -> str | None:
    """The argument that a run came from. None for standard input, which cannot be read again."""
    return max((path for path in paths if source.startswith(path)), key=len, default=None)
