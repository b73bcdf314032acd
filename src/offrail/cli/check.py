"""offrail check"""

import heapq
import sys
from collections.abc import Callable, Iterator
from functools import partial
from typing import TYPE_CHECKING, Annotated, Literal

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
from offrail.engine.engine import Engine
from offrail.engine.monitor import Monitor
from offrail.engine.sessions import Watcher
from offrail.model.events import Data, Recording
from offrail.model.findings import Severity, Verdict

if TYPE_CHECKING:
    from offrail.engine.tally import VerdictCounts
    from offrail.fleet.problems.occurrences import Occurrence

Order = Literal["score", "cost", "tokens", "steps", "duration"]

_ORDERS: dict[Order, Callable[[Verdict], float]] = {
    "score": lambda verdict: verdict.score,
    "cost": lambda verdict: verdict.cost_usd or 0.0,
    "tokens": lambda verdict: verdict.input_tokens + verdict.output_tokens,
    "steps": lambda verdict: verdict.steps,
    "duration": lambda verdict: verdict.duration_s or 0.0,
}

_Row = tuple[str, Verdict, str | None]  # a run's source, its verdict, and where `offrail show` finds it


def command(
    paths: OptionalPaths = None,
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
    local: LocalOption = False,
    top: Annotated[int | None, typer.Option("--top", metavar="N", min=1, help="List only the worst runs.")] = None,
    sort: Annotated[Order | None, typer.Option("--sort", help="Highest first. Default with --top: score.")] = None,
) -> None:
    """Say which recorded runs went wrong, at which step and why."""
    engine = load_engine(config, profile)
    paths = paths_to_read(paths, local)
    runs = InputRuns(paths, input_format)
    tally = table = report = None
    if output == "table" or html is not None:  # scripts need not wait for these to load
        from offrail.cli.report import Table
        from offrail.engine.tally import VerdictCounts

        tally = VerdictCounts()
        table = Table(tally, everything=everything) if output == "table" else None
        if html is not None:
            from offrail.server.dashboard.reports import CheckReport

            report = CheckReport(engine, tally, everything=everything)
    failed = False

    def listed() -> Iterator[_Row]:
        nonlocal failed
        for recording, verdict in _verdicts(engine, runs, tally, whole=report is not None):
            failed = failed or _fails(verdict, Severity(fail_on))
            if report is not None:
                report.add(recording, verdict)
            if table is None or table.prints(verdict):
                yield recording.source, verdict, runs.path_of(recording) if table else None

    encode, write, on_terminal = msgspec.json.Encoder().encode, sys.stdout.buffer.write, sys.stdout.isatty()
    for source, verdict, path in _ordered(listed(), sort, top) if sort or top else listed():
        if on_terminal:
            runs.progress.clear()
        if table is not None:
            table.add(source, verdict, path)
        else:
            write(encode(verdict) + b"\n")
            if on_terminal or runs.live:
                sys.stdout.buffer.flush()
    if table is not None:
        table.finish(runs.bad)
    if html is not None and report is not None:
        report.write(html, paths, runs.bad)
    raise typer.Exit(2 if runs.bad else int(failed))


def _verdicts(
    engine: Engine, runs: InputRuns, tally: "VerdictCounts | None", *, whole: bool
) -> Iterator[tuple[Recording, Verdict]]:
    """Only with ``whole`` do the recordings keep their events."""
    if tally is None:
        yield from runs.summaries(Watcher(engine, _verdict), live=runs.live)
        return
    from offrail.engine import problems
    from offrail.fleet.problems.alarm_losses import AlarmLosses

    watcher = Watcher(problems.with_rules(engine, [AlarmLosses]), partial(_tallied, whole))
    for recording, verdict, alarms, incomplete in runs.summaries(watcher, live=runs.live):
        tally.add(verdict, alarms)
        tally.partial += incomplete
        yield recording, verdict


def _verdict(recording: Recording, monitor: Monitor) -> tuple[Recording, Verdict]:
    return msgspec.structs.replace(recording, events=[]), monitor.verdict()


def _tallied(
    whole: bool, recording: Recording, monitor: Monitor
) -> tuple[Recording, Verdict, list["Occurrence"], bool]:
    from offrail.engine import problems

    heading, verdict = _verdict(recording, monitor)
    incomplete = Data.CALLS in monitor.totals.absent or Data.RESULTS in monitor.totals.absent
    return recording if whole else heading, verdict, problems.alarms(monitor) if verdict.alarm else [], incomplete


def _ordered(rows: Iterator[_Row], sort: Order | None, top: int | None) -> list[_Row]:
    def key(row: _Row) -> tuple[float, float]:
        return _ORDERS[sort or "score"](row[1]), row[1].score

    return heapq.nlargest(top, rows, key) if top else sorted(rows, key=key, reverse=True)


def _fails(verdict: Verdict, least: Severity) -> bool:
    return verdict.alarm and any(finding.severity >= least for finding in verdict.findings)
