"""offrail backtest"""

from collections.abc import Sequence
from pathlib import Path
from typing import Annotated, Literal

import msgspec
import typer

from offrail.cli.options import ConfigOption, InputFormatOption, InputRuns, PathsArgument, ProfileOption, load_engine
from offrail.cli.terminal import counted, one_line
from offrail.engine.backtest import Backtest, backtest
from offrail.engine.sessions import watch_runs
from offrail.formats.labels import read_labels
from offrail.model.errors import InputError

_IDS_LISTED = 10


def command(
    paths: PathsArgument,
    labels: Annotated[
        Path, typer.Option("--labels", metavar="FILE", help="JSON Lines or CSV: id, failed, and perhaps onset, kind.")
    ],
    profile: ProfileOption = None,
    config: ConfigOption = None,
    output: Annotated[Literal["table", "json"], typer.Option("--format")] = "table",
    input_format: InputFormatOption = None,
) -> None:
    """Measure detection, false alarms and delay on your own labelled history, before you enforce anything."""
    known = read_labels(labels)
    engine = load_engine(config, profile)
    runs = InputRuns(paths, input_format)
    result = backtest((monitor.verdict() for _, monitor in watch_runs(engine, runs)), known)
    if result.unmatched == len(known):
        raise InputError(f"{labels}: no label has the id of a run. The first is {next(iter(known))!r}")
    if output == "json":
        print(msgspec.json.encode(result).decode())
    else:
        _print(result)
    raise typer.Exit(2 if runs.bad else 0)


def _print(result: Backtest) -> None:
    records = {"any rule": result.overall} | result.rules
    _print_table(
        ("Rule", "Failed runs caught", "False alarms", "Delay, steps"),
        [(rule, record.caught, record.false_alarms, record.delay or "-") for rule, record in records.items()],
    )
    if result.kinds:
        print()
        _print_table(("Kind of failure", "Caught"), list(result.kinds.items()))
    print("\nBrackets hold 95% intervals. The delay is the median from a labelled onset to the alarm.")
    if result.auroc is not None:
        print(f"AUROC of the score: {result.auroc:.3f}")
    if result.overall.early:
        print(f"Not counted as caught: {counted(result.overall.early, 'alarm')} raised before the onset.")
    for title, ids in (("False alarms", result.wrongly_flagged), ("Missed", result.missed)):
        if ids:
            rest = f" and {len(ids) - _IDS_LISTED} more" if len(ids) > _IDS_LISTED else ""
            print(f"{title}: {one_line(', '.join(ids[:_IDS_LISTED]))}{rest}")
    if result.unlabelled:
        print(f"Skipped: {counted(result.unlabelled, 'run')} with no label.")
    if result.unmatched:
        print(f"Skipped: {counted(result.unmatched, 'label')} with no run.")


def _print_table(header: Sequence[str], rows: Sequence[Sequence[object]]) -> None:
    cells = [[one_line(str(cell)) for cell in row] for row in (header, *rows)]
    widths = [max(map(len, column)) for column in zip(*cells, strict=True)]
    for row in cells:
        print("  ".join(map(str.ljust, row, widths)).rstrip())
