"""Verdicts as a table for people. Rows are printed as they come, and only counts are kept for the summary."""

import io
import shlex
import sys

from msgspec import structs
from rich.cells import cell_len
from rich.console import Console
from rich.text import Text

from offrail.cli.terminal import counted, one_line
from offrail.engine.tally import VerdictCounts
from offrail.model.findings import Finding, Severity, Verdict

SEVERITY_STYLES = {Severity.INFO: "dim", Severity.WARNING: "yellow", Severity.CRITICAL: "bold red"}
_FINDINGS_SHOWN = 5  # of one run; `offrail show` has them all
_LEAST_USD = 0.0001
_RULE_CELLS = 28
_MESSAGE_COLUMN = 2 + 4 + 2 + 8 + 2 + _RULE_CELLS + 2
_NARROWEST_MESSAGE_CELLS = 44


class _Console(Console):
    def on_broken_pipe(self) -> None:
        """Rich would exit with 1, which here means an alarm."""
        self.quiet = True
        raise BrokenPipeError


def new_console() -> Console:
    """Lines are never folded, so that output can be searched. Trace text goes in as `Text`, never as markup."""
    if isinstance(sys.stdout, io.TextIOWrapper):
        sys.stdout.reconfigure(errors="backslashreplace")  # the locale may not be able to spell a trace
    return _Console(highlight=False, markup=False, emoji=False, soft_wrap=True)


def totals_line(verdict: Verdict) -> str:
    parts = [counted(verdict.steps, "step"), counted(verdict.tool_calls, "call")]
    if tokens := verdict.input_tokens + verdict.output_tokens:
        parts.append(counted(tokens, "token"))
    if verdict.cost_usd and verdict.cost_usd >= _LEAST_USD:
        parts.append(_dollars(verdict.cost_usd))
    if verdict.outcome not in (None, "completed"):
        parts.append(str(verdict.outcome))
    return ", ".join(parts)


def loss_words(steps: float, tokens: float, usd: float) -> str:
    """Empty if nothing was lost."""
    size, suffix = next((unit for unit in ((1e9, "B"), (1e6, "M"), (1e3, "k")) if tokens >= unit[0]), (0, ""))
    parts = [
        steps and counted(max(round(steps), 1), "step"),
        tokens and (f"{tokens / size:,.1f}{suffix} tokens" if size else counted(round(tokens), "token")),
        usd >= _LEAST_USD and _dollars(usd),
    ]
    return ", ".join(part for part in parts if isinstance(part, str))


def _dollars(usd: float) -> str:
    return f"${usd:,.2f}" if usd >= 0.1 else f"${usd:.4f}"


class Table:
    def __init__(self, tally: VerdictCounts, *, everything: bool) -> None:
        self._console = new_console()
        self._everything = everything
        self._tally = tally
        self._worst: tuple[float, str] | None = None  # a score, and the arguments that show that run
        self._listed = 0

    def prints(self, verdict: Verdict) -> bool:
        return verdict.alarm or self._everything

    def add(self, source: str, verdict: Verdict, path: str | None) -> None:
        """``path`` is where `offrail show` would find the run."""
        alarms = [finding for finding in verdict.findings if finding.severity is not Severity.INFO]
        if verdict.alarm and path and (self._worst is None or verdict.score > self._worst[0]):
            self._worst = (verdict.score, shlex.join([path, verdict.id]))
        if self.prints(verdict):
            self._rows(source, verdict, list(verdict.findings) if self._everything else alarms)

    def _rows(self, source: str, verdict: Verdict, findings: list[Finding]) -> None:
        block = Text()
        self._listed += 1
        if self._listed == 1:
            block.append(f"  {'STEP':>4}  {'SEVERITY':<8}  {'RULE':<{_RULE_CELLS}}  WHAT HAPPENED\n", "dim")
        block.append(one_line(verdict.id), "bold")
        block.append("  ALARM" if verdict.alarm else "  ok", "red" if verdict.alarm else "green")
        block.append(f"  score {verdict.score:.2f}, {totals_line(verdict)}  {one_line(source)}", "dim")
        shown = sorted(findings, key=lambda finding: -finding.severity.rank)[:_FINDINGS_SHOWN]
        for finding in sorted(shown, key=lambda finding: finding.step):
            block.append(f"\n  {finding.step:>4}  ")
            block.append(f"{finding.severity:<8}", SEVERITY_STYLES[finding.severity])
            block.append(f"  {one_line(finding.rule):<{_RULE_CELLS}}  {self._folded(one_line(finding.message))}")
        if len(findings) > len(shown):
            block.append(f"\n        and {counted(len(findings) - len(shown), 'more finding')}", "dim")
        self._console.print(block)

    def _folded(self, message: str) -> str:
        """On a terminal, a long message stays in its column, or takes a line of its own where that is too narrow."""
        room = self._console.width - _MESSAGE_COLUMN
        if not self._console.is_terminal or cell_len(message) <= room:
            return message
        indent = _MESSAGE_COLUMN if room >= _NARROWEST_MESSAGE_CELLS else 8
        lines = Text(message).wrap(self._console, max(self._console.width - indent, 20))
        folded = f"\n{' ' * indent}".join(line.plain.rstrip() for line in lines)
        return folded if indent == _MESSAGE_COLUMN else f"\n{' ' * indent}{folded}"

    def finish(self, unreadable: int) -> None:
        tally = self._tally
        if not tally.runs and unreadable:
            return
        text = Text("\n" if self._listed else "")
        text.append(f"Checked {counted(tally.runs, 'run')} ({counted(tally.steps, 'step')}, ")
        text.append(f"{counted(tally.calls, 'tool call')}): ")
        if tally.alarms:
            text.append(f"{tally.alarms:,} with an alarm, {tally.critical:,} of them critical.", "bold red")
        else:
            text.append("no alarms in what could be read." if tally.partial else "no alarms.", "bold green")
        if tally.partial:
            text.append(f" {counted(tally.partial, 'run')} could be read only in part.", "yellow")
        if (hidden := (tally.runs if self._everything else tally.alarms) - self._listed) > 0:
            text.append(f" --top leaves out {hidden:,}.", "dim")
        if tally.reasons:
            text.append("\nSome checks could not run:", "dim")
        for reason, runs in tally.reasons.most_common():
            text.append(f"\n  {counted(runs, 'run'):>11}  {one_line(reason)}", "dim")
        if unreadable:
            text.append(f"\n{counted(unreadable, 'piece')} of the input could not be read; see above.", "yellow")
        if self._worst:
            text.append(f"\nSee the worst run with: offrail show {one_line(self._worst[1])}")
        if tally.rules:
            text.append("\nCost by rule, in the steps that each alarm wasted:")
        for rule in tally.costliest_rules():
            lost = loss_words(*structs.astuple(tally.losses[rule]))
            text.append(
                f"\n  {counted(tally.rules[rule], 'run'):>11}  {one_line(rule):<{_RULE_CELLS}}  {lost}".rstrip()
            )
        self._console.print(text)
