"""offrail eval"""

import sys
import time
from collections import Counter
from collections.abc import Callable
from contextlib import nullcontext, redirect_stdout
from pathlib import Path
from typing import Annotated, Literal

import msgspec
import typer
from rich.console import Console
from rich.progress import Progress
from rich.table import Table
from rich.text import Text

from offrail.cli.options import ConfigOption, HtmlOption, ProfileOption, load_engine
from offrail.cli.report import new_console
from offrail.cli.terminal import complain, one_line
from offrail.model.errors import InputError
from offrail.model.evaluation import Evaluation, EvaluationReport
from offrail.quality.evaluation.agent import Agent, CommandAgent, PythonAgent, load_object
from offrail.quality.evaluation.evaluator import Evaluator
from offrail.quality.evaluation.golden import read_golden
from offrail.quality.evaluation.junit import junit as junit_xml
from offrail.quality.evaluation.regression import conclude, load_baseline, save_baseline
from offrail.quality.judges.judge import Judge
from offrail.server.dashboard.reports import write_report

_FAILING_SHOWN = 10
_LINE_CHARS = 200


def command(
    golden: Annotated[Path, typer.Argument(metavar="GOLDEN", help="The golden set, one JSON case a line.")],
    agent: Annotated[str | None, typer.Option(metavar="MODULE:FUNCTION", help="The agent, in Python.")] = None,
    program: Annotated[
        str | None, typer.Option("--command", metavar="COMMAND", help="The agent, reading stdin and writing stdout.")
    ] = None,
    baseline: Annotated[Path | None, typer.Option(metavar="FILE", help="Compare with this stored baseline.")] = None,
    against: Annotated[
        str | None, typer.Option(metavar="MODULE:FUNCTION", help="Compare side by side with this version.")
    ] = None,
    against_command: Annotated[str | None, typer.Option(metavar="COMMAND", help="The same, as a command.")] = None,
    save: Annotated[
        Path | None, typer.Option("--save-baseline", metavar="FILE", help="Store the results, if they pass.")
    ] = None,
    repeats: Annotated[int, typer.Option(min=1, max=100, help="Attempts at each case.")] = 3,
    concurrency: Annotated[int, typer.Option(min=1, max=256, help="Attempts under way at once.")] = 4,
    timeout: Annotated[float, typer.Option(min=0.001, max=86_400, help="Seconds for one attempt.")] = 300,
    min_pass_rate: Annotated[
        float | None, typer.Option(min=0, max=1, help="Default: 1, or 0 when comparing or saving a baseline.")
    ] = None,
    false_alarms: Annotated[float, typer.Option(min=0, max=0.5, help="The paired test's level.")] = 0.05,
    judge: Annotated[bool, typer.Option(help="Use the judge, if one is configured.")] = True,
    name: Annotated[str | None, typer.Option(help="The agent's name in the configuration and profile.")] = None,
    contract: Annotated[
        str | None, typer.Option(metavar="MODULE:NAME", help="An offrail.Contract that every answer must meet.")
    ] = None,
    junit: Annotated[Path | None, typer.Option(metavar="FILE", help="Also write JUnit XML.")] = None,
    profile: ProfileOption = None,
    config: ConfigOption = None,
    output: Annotated[Literal["table", "json"], typer.Option("--format")] = "table",
    html: HtmlOption = None,
) -> None:
    """Run a golden set against your agent, and say whether it got worse."""
    if (agent is None) == (program is None):
        raise InputError("name the agent with one of --agent and --command")
    if sum(option is not None for option in (baseline, against, against_command)) > 1:
        raise InputError("give only one of --baseline, --against and --against-command")
    for path in filter(None, (save, junit)):
        if path.is_dir() or not path.parent.is_dir():
            raise InputError(f"{path}: cannot write a file there")
    engine, cases = load_engine(config, profile), read_golden(golden)
    earlier = load_baseline(baseline) if baseline else None
    marker = Judge(engine.config) if judge and engine.config.file.quality.judge else None

    errors = Console(stderr=True)
    # What the agent prints must not end up in the report.
    bar = Progress(console=errors, transient=True)
    with redirect_stdout(sys.stderr), bar if errors.is_terminal else nullcontext():
        agents = [*_agents(against, against_command), *_agents(agent, program)]
        task = bar.add_task("Evaluating", total=len(agents) * len(cases) * repeats)
        evaluator = Evaluator(engine, marker, name, repeats, concurrency, timeout, on_attempt=lambda: bar.advance(task))
        evaluator.contract = _contract(contract) if contract else None
        *other, current = (evaluator.evaluate(each, cases, str(golden), time.time()) for each in agents)
    earlier = other[0] if other else earlier
    if min_pass_rate is None:
        min_pass_rate = 0.0 if earlier or save else 1.0
    report = conclude(current, earlier, min_pass_rate, false_alarms)

    if output == "json":
        sys.stdout.buffer.write(msgspec.json.encode(report) + b"\n")
    else:
        _print(report, new_console())
    if html is not None:
        write_report(html, "quality/evaluation.html", report=report)
    if junit:
        junit.write_bytes(junit_xml(report))
    if save and report.passed:
        save_baseline(current, save)
    elif save:
        complain(f"{save} was not written, as the evaluation did not pass")
    raise typer.Exit(int(not report.passed) if report.conclusive else 2)


def _agents(function: str | None, program: str | None) -> list[Agent]:
    if function is not None:
        return [PythonAgent(function)]
    return [] if program is None else [CommandAgent(program)]


def _contract(name: str) -> Callable[[str], list[str]]:
    from offrail.guard.answers.contract import Contract

    contract = load_object(name)
    if not isinstance(contract, Contract):
        raise InputError(f"{name} is not an offrail.Contract")
    return lambda answer: [f"{fault.layer}: {fault.where}: {fault.message}" for fault in contract.check(answer)]


def _print(report: EvaluationReport, console: Console) -> None:
    def say(text: str, style: str = "") -> None:
        indent = " " * (len(text) - len(text.lstrip()))
        console.print(Text(indent + one_line(text), style))

    current, comparison = report.current, report.comparison
    console.print(_figures([report.baseline, current] if report.baseline else [current]), soft_wrap=False)
    worst = comparison.worst if comparison else []
    if worst:
        console.print("\nWorst regressions", style="bold")
    for change in worst:
        say(f"  {change.id}: {change.before:.0%} → {change.after:.0%}: {'; '.join(change.failures)}")
        for label, text in (("input", change.input), ("before", change.before_answer), ("after", change.after_answer)):
            say(f"    {label}: {'(no answer)' if text is None else text[:_LINE_CHARS]}", "dim")
    shown = {change.id for change in worst}
    failing = [case for case in current.cases if case.pass_rate not in (None, 1) and case.id not in shown]
    if failing:
        console.print(f"\n{'Other failing' if worst else 'Failing'} cases: {len(failing)}", style="bold")
    for case in sorted(failing, key=lambda case: case.pass_rate or 0)[:_FAILING_SHOWN]:
        failures = next(attempt.failures for attempt in case.attempts if attempt.failures)
        say(f"  {case.id}: passes {case.pass_rate:.0%}: {'; '.join(failures)}")
    console.print()
    reasons = Counter(why for case in current.cases for attempt in case.attempts for why in attempt.not_checked)
    for reason, count in reasons.most_common(3):
        say(f"Not checked in {count} attempts: {reason}", "yellow")
    if comparison and comparison.unpaired:
        names = ", ".join(comparison.unpaired[:_FAILING_SHOWN])
        say(f"Not compared, being new, changed or unchecked: {len(comparison.unpaired)} cases ({names})", "yellow")
    for warning in current.warnings:
        say(f"Warning: {warning}", "yellow")
    say(report.summary, "bold green" if report.passed else "bold red")


def _figures(evaluations: list[Evaluation]) -> Table:
    def each(template: str, field: str) -> list[str]:
        values = (getattr(evaluation, field) for evaluation in evaluations)
        return ["" if value is None else template.format(value) for value in values]

    rows = {
        "Cases × repeats": [f"{len(e.cases)} × {e.repeats}" for e in evaluations],
        "Pass rate": each("{:.1%}", "pass_rate"),
        "95% interval": each("{0[0]:.0%} to {0[1]:.0%}", "interval"),
        "Deviation between repeats": each("{:.1%}", "repeat_stdev"),
        "Flaky cases": [str(len(e.flaky)) for e in evaluations],
        "Judge's mean mark": each("{:.2f}", "judge_mean"),
        "Agent's cost": each("${:.4f}", "cost_usd"),
    }
    table = Table("", box=None, pad_edge=False)
    for role, evaluation in zip(("baseline", "current")[-len(evaluations) :], evaluations, strict=True):
        table.add_column(Text(f"{role}\n{one_line(evaluation.agent)}"), overflow="fold")
    for title, cells in rows.items():
        if any(cells):
            table.add_row(title, *cells)
    return table
