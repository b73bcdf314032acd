"""offrail drill"""

import logging
import sys
from contextlib import redirect_stdout
from typing import Annotated, Literal

import msgspec
import typer

from offrail.cli.terminal import printable
from offrail.model.errors import InputError


def command(
    agent: Annotated[
        str, typer.Argument(metavar="AGENT", help="A function that does one task: file.py:name or module:name.")
    ],
    fault: Annotated[list[str] | None, typer.Option("--fault", help="Only this fault; may be repeated.")] = None,
    tool: Annotated[list[str] | None, typer.Option("--tool", help="Only this tool; may be repeated.")] = None,
    output: Annotated[Literal["table", "jsonl"], typer.Option("--format")] = "table",
) -> None:
    """Inject faults into an agent's tools, and say which were detected and contained. The tools really run."""
    from rich.console import Console
    from rich.table import Table
    from rich.text import Text

    from offrail.quality.evaluation.agent import load_object
    from offrail.testing.drill import drill
    from offrail.testing.faults import FAULTS

    if unknown := set(fault or ()).difference(FAULTS):
        raise InputError(f"unknown fault `{min(unknown)}`; expected one of: {', '.join(FAULTS)}")
    logging.getLogger("offrail").addHandler(logging.NullHandler())  # the report has the findings
    with redirect_stdout(sys.stderr):  # what the agent prints is not part of the report
        function = load_object(agent)
        if not callable(function):
            raise InputError(f"{agent} is not a function")
        outcomes = list(drill(function, [each for each in FAULTS if not fault or each in fault], tool or ()))
    contained = sum(outcome.contained for outcome in outcomes)
    if output == "jsonl":
        for outcome in outcomes:
            print(msgspec.json.encode(outcome).decode())
    else:
        table = Table("Tool", "Fault", "Detected", "Contained", box=None, pad_edge=False)
        for each in outcomes:
            seen = ", ".join(each.findings) or ("as a tool error" if each.detected else "no")
            ending = f"{'yes' if each.contained else 'no'}: {each.ending}{f' ({each.note[:80]})' if each.note else ''}"
            table.add_row(*(Text(printable(cell)) for cell in (each.tool, each.fault, seen, ending)))
        Console().print(table)
        detected = sum(outcome.detected for outcome in outcomes)
        print(f"\n{len(outcomes)} faults: {detected} detected, {contained} contained")
    raise typer.Exit(int(contained < len(outcomes)))
