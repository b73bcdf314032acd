"""offrail ground"""

import sys
from collections import Counter
from typing import Annotated, Literal

import msgspec
import typer
from rich.console import Console
from rich.text import Text

from offrail.cli.options import ConfigOption, InputFormatOption, InputRuns, PathsArgument, load_config
from offrail.cli.report import new_console
from offrail.cli.terminal import complain, counted, one_line
from offrail.model.events import Generation
from offrail.model.grounding import Claim, RunGrounding
from offrail.quality.grounding.grounder import Grounder

_STYLES = {"serve": "green", "flag": "bold yellow", "block": "bold red", "unchecked": "dim"}
_EVIDENCE_CHARS = 200


def command(
    paths: PathsArgument,
    tier: Annotated[
        Literal["rules", "nli", "judge"] | None,
        typer.Option(help="No model, a local entailment model, or the judge. Default: as configured, or rules."),
    ] = None,
    output: Annotated[
        Literal["table", "jsonl"], typer.Option("--format", help="A report for people, or one result a line.")
    ] = "table",
    everything: Annotated[bool, typer.Option("--all", help="List every run, and supported claims too.")] = False,
    fail_on: Annotated[
        Literal["flag", "block"], typer.Option("--fail-on", help="The mildest verdict that exits with 1.")
    ] = "block",
    config: ConfigOption = None,
    input_format: InputFormatOption = None,
) -> None:
    """Check recorded answers, claim by claim, against their tool results and retrieved text."""
    grounder = Grounder(load_config(config), tier)
    runs = InputRuns(paths, input_format)
    console = new_console()
    verdicts: Counter[str] = Counter()
    skipped: Counter[str] = Counter()
    models: set[str | None] = set()
    for recording in runs:
        result = grounder.check_run(recording)
        verdicts[result.verdict] += 1
        skipped.update({gap.reason for gap in result.not_checked})
        models.update(event.model for event in recording.events if isinstance(event, Generation))
        if output == "jsonl":
            sys.stdout.buffer.write(msgspec.json.encode(result) + b"\n")
        elif everything or result.verdict in ("flag", "block"):
            runs.progress.clear()
            _print_run(console, result, everything)
    if output == "table":
        tally = ", ".join(f"{verdicts[verdict]:,} {verdict}" for verdict in _STYLES if verdicts[verdict])
        console.print(
            Text(f"{counted(runs.count, 'run')}, {grounder.tier} tier: {tally or 'nothing to check'}", "bold")
        )
        for reason, count in skipped.most_common(5):
            console.print(Text(f"Not checked in {counted(count, 'run')}: {one_line(reason)}", "dim"))
    for warning in grounder.judge.warnings(models) if grounder.judge else ():
        complain(f"warning: {warning}")
    failed = verdicts["block"] or (fail_on == "flag" and verdicts["flag"])
    nothing_checked = runs.count > 0 and verdicts["unchecked"] == runs.count
    if nothing_checked:
        complain(f"no run could be checked: {skipped.most_common(1)[0][0]}")
    raise typer.Exit(2 if runs.bad or nothing_checked else int(bool(failed)))


def _print_run(console: Console, result: RunGrounding, everything: bool) -> None:
    score = "" if result.score is None else f" {result.score:.2f}"
    console.print(Text.assemble((f"{result.verdict}{score}", _STYLES[result.verdict]), "  ", one_line(result.id)))
    for answer in result.answers:
        for claim in answer.claims if everything else answer.doubts:
            label = f"{claim.status} ({claim.kind.replace('_', ' ')})" if claim.kind else claim.status
            console.print(Text.assemble(f"  step {answer.step}, {label}: ", _marked(claim)))
            if claim.reason:
                console.print(Text(f"    why: {one_line(claim.reason)}"))
            if claim.evidence:
                console.print(Text(f"    closest: {one_line(claim.evidence)[:_EVIDENCE_CHARS]}", "dim"))
    console.print()


def _marked(claim: Claim) -> Text:
    """A claim with the words in doubt underlined, unless masking or escaping has moved them."""
    text = Text(one_line(claim.text))
    if text.plain == claim.text and len(claim.text) == claim.end - claim.start:
        for start, end in claim.spans:
            text.stylize("underline", max(start - claim.start, 0), max(end - claim.start, 0))
    return text
