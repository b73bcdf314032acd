"""offrail drift"""

import sys
from collections import Counter
from collections.abc import Iterable, Iterator
from pathlib import Path
from typing import Annotated, Literal

import msgspec
import typer
from msgspec.structs import replace
from rich.padding import Padding
from rich.table import Table
from rich.text import Text

from offrail.cli.options import ConfigOption, HtmlOption, InputFormatOption, InputRuns, ProfileOption, load_engine
from offrail.cli.report import new_console
from offrail.cli.terminal import complain, one_line
from offrail.fleet.drift.causes import with_causes
from offrail.fleet.drift.conclusion import show_change
from offrail.fleet.drift.measurement import show
from offrail.fleet.drift.survey import survey
from offrail.fleet.drift.versions import THROUGH, read_period
from offrail.formats.labels import read_labels
from offrail.model.drift import DriftReport, DriftResult, Example, Uncompared
from offrail.model.errors import InputError
from offrail.model.events import Recording
from offrail.quality.judges.judge import Judge
from offrail.quality.summaries.embedder import load_embedder
from offrail.quality.summaries.summariser import Summariser
from offrail.quality.summaries.window import Window
from offrail.server.dashboard.reports import write_report

_RESULTS_SHOWN = 12
_QUOTE_CHARS = 110
_STYLES = {"high": "bold red", "low": "bold yellow", None: "bold"}
_COLOURS = {"worse": "red", "new": "red", "-": "red", "better": "green", "gone": "green", "+": "green"}
_RELEASES_NAMED = 20


def command(
    reference: Annotated[str, typer.Argument(metavar="REFERENCE", help="The earlier runs: a file or folder.")],
    current: Annotated[str, typer.Argument(metavar="CURRENT", help="The later runs.")],
    output: Annotated[Literal["table", "json"], typer.Option("--format")] = "table",
    within: Annotated[
        list[str] | None,
        typer.Option("--in", metavar="PATH", help="All the runs. Each side is then a release, or dates as FROM..TO."),
    ] = None,
    embedder: Annotated[
        Literal["hashed", "model", "endpoint"] | None,
        typer.Option(help="How to measure meaning. Default: as configured, or hashed."),
    ] = None,
    outcomes: Annotated[
        Path | None, typer.Option(metavar="FILE", help="How runs turned out: a label file, as for `offrail fit`.")
    ] = None,
    judged: Annotated[
        int, typer.Option("--judge", metavar="N", min=0, help="Have the quality judge mark N runs of each window.")
    ] = 0,
    everything: Annotated[bool, typer.Option("--all", help="List every result, steady ones too.")] = False,
    profile: ProfileOption = None,
    config: ConfigOption = None,
    input_format: InputFormatOption = None,
    html: HtmlOption = None,
) -> None:
    """Say whether an agent has changed between two sets of runs, and whether for better or worse."""
    engine = load_engine(config, profile)
    quality = engine.config.file.quality
    labels = read_labels(outcomes, may_be_empty=True) if outcomes else {}
    known = {name: not label.failed for name, label in labels.items()}
    judge = Judge(engine.config) if judged else None
    chosen = replace(quality.embedder, kind=embedder or quality.embedder.kind)
    summariser = Summariser(load_embedder(chosen), engine.redact)
    sources = [InputRuns(within or [side], input_format) for side in (reference, current)]
    before, after = windows = [
        Window(_side(runs, side) if within else runs, engine, summariser, judged)
        for runs, side in zip(sources, (reference, current), strict=True)
    ]

    notes = []
    for window, path in zip(windows, (reference, current), strict=True):
        window.add_outcomes(known)
        if window.seen > len(window.summaries):
            notes.append(
                Uncompared(None, None, f"{len(window.summaries)} of the {window.seen} runs in {path} were drawn")
            )
        for reason, count in Counter(failure.reason for failure in (window.add_marks(judge) if judge else ())).items():
            notes.append(Uncompared(None, "judge", f"{count} runs of {path}: {reason}"))
    summaries = [*before.summaries, *after.summaries]
    if outcomes and not any("outcome" in summary.flags for summary in summaries):
        notes.append(Uncompared(None, "outcome", f"no id in {outcomes} is that of a run"))
    for warning in judge.warnings(summary.release.get("model") for summary in summaries) if judge else ():
        complain(f"warning: {warning}")
    agents = {summary.agent for summary in after.summaries}
    rules = quality.alerts_for(agents.pop() if len(agents) == 1 else None)
    report = survey(before.summaries, after.summaries, quality.drift, rules)
    prompts = after.prompts | before.prompts
    report = with_causes(
        report, before.problems, after.problems, lambda key: engine.redact(prompts[key]) if key in prompts else None
    )
    report.not_checked.extend(notes)

    if output == "json":
        sys.stdout.buffer.write(msgspec.json.encode(report) + b"\n")
    else:
        _Printer(everything).report(report)
    if html is not None:
        write_report(html, "quality/drift.html", report=report, reference=reference, current=current)
    if not report.conclusive:
        complain(f"too little data: no task type has {quality.drift.min_runs} runs on both sides")
    raise typer.Exit(2 if not report.conclusive or any(runs.bad for runs in sources) else int(report.drifted))


def _side(runs: Iterable[Recording], side: str) -> Iterator[Recording]:
    if THROUGH not in side:
        return _of_release(runs, side)
    period = read_period(side)
    return (run for run in runs if period.start <= next((e.at for e in run.events if e.at), -1.0) < period.end)


def _of_release(runs: Iterable[Recording], name: str) -> Iterator[Recording]:
    seen = set()
    for recording in runs:
        seen.add(recording.info.release)
        if recording.info.release == name:
            yield recording
    if name not in seen:
        known = ", ".join(sorted(filter(None, seen))[:_RELEASES_NAMED])
        raise InputError(f"no run has the release {name!r}; {f'there are: {known}' if known else 'none names one'}")


class _Printer:
    def __init__(self, everything: bool) -> None:
        self._everything = everything
        self._console = new_console()

    def report(self, report: DriftReport) -> None:
        if report.drifted:
            self._say(report.headline, 0, "bold")
        self._say(f"{report.reference_runs} reference runs, {report.current_runs} current runs")
        self._measures(report)
        self._heading("Problems that came or went", report.problems)
        for problem in report.problems if self._everything else report.problems[:_RESULTS_SHOWN]:
            shares = f"{show(problem.before, 'share')} → {show(problem.after, 'share')} of runs"
            self._say(f"[{problem.change}] {problem.title}: {shares}", 2, _COLOURS[problem.change])
        self._more(len(report.problems))
        self._heading("Release", report.releases)
        for change in report.releases:
            self._say(change.evidence, 2)
        for line in report.prompt_diff:
            self._say(f"{line[0]} {line[1:]}", 4, _COLOURS.get(line[0], "dim"))
        results = report.results if self._everything else _distinct(report.results)
        sections = {
            "drifted": "Drift in the agent",
            "improved": "Improved",
            "traffic": "Changed, but the traffic may explain it",
            "steady": "Steady",
        }
        for status, heading in sections.items():
            self._results(heading, [result for result in results if result.status == status])
        if report.slide and (report.slide.sliding or self._everything):
            self._heading("A slide" if report.slide.sliding else "No slide", report.slide)
            self._say(f"{report.slide.evidence} (p = {report.slide.p_value:.1g})", 2)
        self._heading("Alert levels, whether new or not", report.alerts)
        for alert in report.alerts:
            self._say(f"[{alert.severity}] {alert.message}", 2)
        self._heading("Traffic (raises no alarm)", report.traffic)
        for shift in report.traffic:
            self._say(f"{shift.task}: {shift.evidence}" if shift.task else shift.evidence, 2)
            for example in shift.examples[:1]:
                self._example(example, example.request, 4)
        self._heading("Not checked", report.not_checked)
        for skipped in report.not_checked if self._everything else report.not_checked[:_RESULTS_SHOWN]:
            self._say(": ".join(filter(None, (skipped.task, skipped.metric, skipped.reason))), 2)
        self._more(len(report.not_checked))
        self._console.print()
        if report.drifted:
            level = f", of {report.severity} severity" if report.overall == "worse" else ""
            self._say(f"Overall: {report.overall}{level}. {report.next_step}", 0, _STYLES[report.severity])
        else:
            sure = report.conclusive and all(result.status != "traffic" for result in report.results)
            self._say(report.headline, 0, "bold green" if sure else "bold yellow")

    def _measures(self, report: DriftReport) -> None:
        table = Table("", "Before", "After", "Change (95% interval)", "", box=None, pad_edge=False)
        for measure in report.measures:
            verdict = measure.direction + (f" in {', '.join(measure.tasks)}" if measure.tasks else "")
            figures = show(measure.before, measure.unit), show(measure.after, measure.unit), show_change(measure)
            table.add_row(measure.title, *figures, Text(one_line(verdict), _COLOURS.get(measure.direction, "dim")))
        if report.measures:
            self._console.print(Padding(table, (1, 0, 0, 2), expand=False))

    def _results(self, heading: str, results: list[DriftResult]) -> None:
        self._heading(heading, results)
        quoted: set[tuple[str, str]] = set()
        for result in results if self._everything else results[:_RESULTS_SHOWN]:
            title = f"{result.title} in {result.task}" if result.task else result.title
            line = Text.assemble("  ", (f"[{result.severity}] " if result.severity else "", _STYLES[result.severity]))
            line.append(one_line(title), "bold").append(f": {one_line(result.evidence)}")
            self._console.print(line)
            effect = result.effect
            sizes = f"effect {effect.size:.2f}, Jensen-Shannon {effect.jensen_shannon:.2f}, PSI {effect.psi:.2f}"
            self._say(f"{result.metric}: {sizes}, p = {result.p_value:.1g}", 4, "dim")
            for window in ("reference", "current"):
                example = next((example for example in result.examples if example.window == window), None)
                if example and (window, example.id) not in quoted:
                    quoted.add((window, example.id))
                    self._example(example, example.answer, 4)
        self._more(len(results))

    def _example(self, example: Example, text: str, indent: int) -> None:
        cut = text if len(text) <= _QUOTE_CHARS else f"{text[:_QUOTE_CHARS]}…"
        self._say(f"{example.window} run {example.id}: {cut}", indent, "dim")

    def _more(self, count: int) -> None:
        if count > _RESULTS_SHOWN and not self._everything:
            self._say(f"and {count - _RESULTS_SHOWN} more; --all lists them", 2)

    def _heading(self, heading: str, items: object) -> None:
        if items:
            self._console.print(f"\n{heading}", style="bold underline")

    def _say(self, text: str, indent: int = 0, style: str = "") -> None:
        self._console.print(Text(" " * indent + one_line(text), style))


def _distinct(results: list[DriftResult]) -> list[DriftResult]:
    """What changed, without the results over all task types that only repeat those of single ones."""
    placed = {(result.metric, result.status) for result in results if result.task}
    return [r for r in results if r.status != "steady" and (r.task or (r.metric, r.status) not in placed)]
