"""offrail show"""

from collections.abc import Iterable
from typing import Annotated

import typer
from rich.text import Text

from offrail.cli.options import ConfigOption, InputFormatOption, InputRuns, ProfileOption, load_engine
from offrail.cli.report import SEVERITY_STYLES, new_console, totals_line
from offrail.cli.terminal import one_line, printable
from offrail.engine.engine import Engine
from offrail.engine.monitor import Monitor
from offrail.engine.sessions import recall_among
from offrail.engine.walk import walk
from offrail.footprint.steps import Call
from offrail.formats.files import read_paths
from offrail.model.errors import InputError
from offrail.model.events import (
    CallStarted,
    Compaction,
    Event,
    Gap,
    Generation,
    Handoff,
    Prompt,
    Recording,
    Reported,
    Retracted,
    RunEnded,
    Settled,
    Status,
    ToolCall,
    ToolResult,
    Tools,
    Wait,
)
from offrail.model.findings import Finding, Verdict

_TEXT_CHARS = 160
_IDS_LISTED = 8
_STEPS_AROUND = 2
_MARGIN = " " * 6
_STATUS_STYLES = {Status.ERROR: "red", Status.UNKNOWN: "yellow", Status.DENIED: "yellow"}


def command(
    path: Annotated[str, typer.Argument(metavar="FILE", help="A file or folder; - is standard input.")],
    run: Annotated[
        str | None, typer.Argument(metavar="[RUN]", help="A run's id, or its start. Not needed if there is one run.")
    ] = None,
    profile: ProfileOption = None,
    config: ConfigOption = None,
    input_format: InputFormatOption = None,
    full: Annotated[bool, typer.Option("--full", help="Do not shorten long text.")] = False,
    step: Annotated[int | None, typer.Option(metavar="N", min=0, help="Only this step and those next to it.")] = None,
) -> None:
    """Print one run as a timeline, with its findings in place."""
    engine = load_engine(config, profile)
    runs = InputRuns([path], input_format)
    recording = _find(runs, run, path)
    monitor = engine.monitor(recording.info)
    if recording.info.session and path != "-":
        monitor.session.recall = recall_among(
            engine, recording, (item for item in read_paths([path], input_format) if isinstance(item, Recording))
        )
    runs.progress.clear()
    verdict = _Timeline(engine, monitor, recording, full).print(step)
    raise typer.Exit(2 if runs.bad else int(verdict.alarm))


def _find(recordings: Iterable[Recording], wanted: str | None, path: str) -> Recording:
    matches: list[Recording] = []
    others: list[str] = []
    for recording in recordings:
        if recording.info.id == wanted:
            return recording
        if recording.info.id.lower().startswith((wanted or "").lower()):
            matches += [recording][: _IDS_LISTED + 1 - len(matches)]
        elif len(others) <= _IDS_LISTED:
            others.append(recording.info.id)
    if len(matches) == 1:
        return matches[0]
    names = [recording.info.id for recording in matches] or others
    if not names:
        raise InputError(f"{path}: no run could be read")
    listed = ", ".join(names[:_IDS_LISTED]) + (" and more" if len(names) > _IDS_LISTED else "")
    if matches:
        raise InputError(f"{path}: say which run to show: {listed}")
    raise InputError(f"{path}: there is no run {wanted!r}; it has {listed}")


class _Timeline:
    def __init__(self, engine: Engine, monitor: Monitor, recording: Recording, full: bool) -> None:
        self._engine = engine
        self._recording = recording
        self._full = full
        self._monitor = monitor
        self._console = new_console()
        self._advised: set[str] = set()
        self._timed = any(event.at is not None for event in recording.events)

    def print(self, around: int | None) -> Verdict:
        info, monitor = self._recording.info, self._monitor
        about = ", ".join(filter(None, (info.agent, info.task, self._recording.source)))
        self._console.print(Text.assemble((one_line(info.id), "bold"), (f"  {one_line(about)}\n", "dim")))
        for event, findings, call, steps, opened_step, _ in walk(monitor, self._recording.events):
            if around is not None and abs(monitor.totals.steps - 1 - around) > _STEPS_AROUND:
                continue
            rows = self._rows(event, call)
            # What the last step's close revealed belongs before the event that closed it.
            earlier = [f for f in findings if f.step < steps and isinstance(event, Generation | Prompt | RunEnded)]
            self._findings(earlier)
            for index, (kind, text, style) in enumerate(rows):
                number = str(steps) if index == 0 and opened_step else ""
                self._row(number, event, kind, text, style)
            self._findings([finding for finding in findings if finding not in earlier])
        verdict = monitor.verdict()
        self._summary(verdict)
        return verdict

    def _quote(self, text: str | None) -> str:
        if self._full and text is not None:
            return printable(self._engine.redact(text)).replace("\n", f"\n{_MARGIN}{_MARGIN}| ")
        return printable(self._monitor.view().quote(text, _TEXT_CHARS))

    def _call(self, call: ToolCall) -> tuple[str, str, str]:
        return "call", f"{one_line(call.tool)} {self._quote(call.arguments)}", "cyan"

    def _rows(self, event: Event, call: Call | None) -> list[tuple[str, str, str]]:
        """Each row's kind, text and style."""
        match event:
            case Prompt():
                return [(event.role, self._quote(event.text), "bold" if event.role == "user" else "dim")]
            case Generation():
                said = [("model", self._quote(event.text) or "(nothing)", "")] if event.text or event.is_answer else []
                ran = [
                    ("hosted", f"{one_line(c.tool)} {self._quote(c.arguments)}: {self._quote(c.result)}", "cyan")
                    for c in event.hosted
                ]
                return ran + said + [self._call(request) for request in event.calls]
            case CallStarted():
                return [self._call(event.call)]
            case ToolResult():
                status = (call.status if call else event.status) or Status.OK
                text = f"{one_line(call.tool)}: {self._quote(event.text)}" if call else self._quote(event.text)
                return [("result" if status is Status.OK else str(status), text, _STATUS_STYLES.get(status, "dim"))]
            case Tools():
                return [("tools", self._quote(", ".join(tool.name for tool in event.tools)), "dim")]
            case Wait():
                return [("wait", self._quote(f"{event.reason} {event.detail}"), "dim")]
            case Handoff():
                return [("handoff", self._quote(f"{event.source} to {event.target}"), "dim")]
            case Compaction():
                return [("compact", "the context was summarised", "dim")]
            case Gap():
                return [("gap", self._quote(event.reason), "dim")]
            case Settled():
                return [("settled", self._quote(f"{event.tool}: {event.status}"), "dim")]
            case Retracted():
                return [("repair", "the answer was sent back", "dim")]
            case Reported():
                return []
            case RunEnded():
                return [("end", event.outcome, "dim")] if event.outcome else []

    def _row(self, number: str, event: Event, kind: str, text: str, style: str) -> None:
        line = Text(f"{number:>4}  ")
        started = self._monitor.totals.started
        if started is not None and event.at is not None:
            line.append(f"{event.at - started:>7.1f}s  ", "dim")
        elif self._timed:
            line.append(" " * 10)
        if event.lane:
            line.append(f"[{one_line(event.lane)}] ", "magenta")
        self._console.print(line.append(f"{kind:<7} {text}", style))

    def _findings(self, findings: list[Finding]) -> None:
        for finding in findings:
            heading = f"{_MARGIN}>> {finding.severity} {one_line(finding.rule)} at step {finding.step}: "
            self._console.print(Text(heading + one_line(finding.message), SEVERITY_STYLES[finding.severity]))
            check = self._engine.checks.get(finding.rule)
            if check and check.advice and finding.rule not in self._advised:
                self._advised.add(finding.rule)
                self._console.print(Text(f"{_MARGIN}   {check.advice_for(finding)}", "dim"))

    def _summary(self, verdict: Verdict) -> None:
        opening = f"Alarm, first at step {verdict.first_alarm_step}." if verdict.alarm else "No alarm."
        text = Text("\n").append(opening, "bold red" if verdict.alarm else "bold green")
        text.append(f" Score {verdict.score:.2f}; {totals_line(verdict)}.")
        skipped: dict[str, list[str]] = {}
        for item in verdict.not_checked:
            skipped.setdefault(item.reason, []).append(item.rule)
        for reason, rules in skipped.items():
            text.append(f"\nNot checked, as {one_line(reason)}: {', '.join(rules)}", "dim")
        self._console.print(text)
