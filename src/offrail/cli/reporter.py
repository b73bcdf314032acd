"""What `offrail run` and `offrail tail` share: a program's output, reported as signals and runs."""

import re
import threading
import time
import uuid
from collections import deque
from typing import Annotated

import psutil
import typer
from msgspec.structs import replace

from offrail.client.shipper import INTERVAL_S, Shipper
from offrail.formats.status_lines import LINE_CHARS, read_status_line
from offrail.model.events import Data, Gap, Outcome, RunEnded, RunInfo
from offrail.model.wire import DEFAULT_SERVER, Confirmed, Directive, Nudge, Probe, Signal, Source

ServerOption = Annotated[
    str | None, typer.Option(metavar="URL", help=f"Default: OFFRAIL_SERVER, or else {DEFAULT_SERVER}.")
]
InstanceOption = Annotated[str | None, typer.Option(metavar="NAME", help="Which copy of the agent this is.")]
IntervalOption = Annotated[
    float | None, typer.Option(metavar="SECONDS", min=0.05, help=f"Time between heartbeats. Default: {INTERVAL_S:g}.")
]
TaskOption = Annotated[str | None, typer.Option(metavar="TYPE", help="The task type of its runs.")]

OUTPUT_EVERY_S = 0.5
RECENT_LINES = 4  # a program that goes round these few lines is not getting on
_LINE_END = re.compile(rb"[\r\n]+")
_BUSY = ("progress", "call_started", "waiting")


class Reporter:
    """Each stretch of work between idle lines is a run, so that it can be overdue, be halted and have an outcome."""

    def __init__(self, shipper: Shipper, task: str | None, *, interactive: bool = False) -> None:
        self.run: RunInfo | None = None
        self.last: Signal | None = None
        self._shipper = shipper
        self._task = task
        self._interactive = interactive
        self._lock = threading.RLock()
        self._partial: dict[int, bytes] = {}
        self._recent: deque[bytes] = deque(maxlen=RECENT_LINES)
        self._output_at = time.monotonic() - OUTPUT_EVERY_S

    def begin(self) -> None:
        """The program has started, and is at work until it says otherwise."""
        self.status(Signal(Source.STATUS, "progress"))

    def read(self, chunk: bytes, stream: int = 0) -> None:
        """Take bytes as they come, in lines or not."""
        with self._lock:
            *lines, partial = _LINE_END.split(self._partial.get(stream, b"") + chunk)
            self._partial[stream] = partial[: LINE_CHARS + 1]
            news = not lines
            for line in filter(None, lines):
                if signal := read_status_line(line.decode(errors="replace")):
                    self.status(signal)
                elif line not in self._recent:
                    self._recent.append(line)
                    news = True
            if news and time.monotonic() - self._output_at >= OUTPUT_EVERY_S:
                self._output_at = time.monotonic()
                self._send(Signal(Source.STATUS, "output"))

    def status(self, signal: Signal) -> None:
        with self._lock:
            if signal.kind in _BUSY:
                self._open_run()
            # It goes with the run that it ends, since the server keeps the order only within a run.
            self._send(signal)
            if signal.kind != "alive":
                self.last = signal
            if signal.kind in ("idle", "exited"):
                self._close_run("failed" if signal.exit_code else "completed")

    def end(self, outcome: Outcome | None) -> None:
        with self._lock:
            if self.run is not None:
                self._send(Signal(Source.STATUS, "run_ended"))
                self._close_run(outcome)

    def is_addressed(self, directive: Directive) -> bool:
        """Other directives for this instance are for a guard or hooks inside the program."""
        return getattr(directive, "run", "") in (None, self.run and self.run.id)

    def answer(self, directive: Probe | Nudge) -> None:
        if isinstance(directive, Nudge):
            detail = "not delivered: a program that only prints status lines takes no hints"
        else:
            said = " ".join(filter(None, (self.last.kind, self.last.tool, self.last.detail))) if self.last else "none"
            detail = f"last status: {said}; last output {time.monotonic() - self._output_at:.0f} s ago"
        self._shipper.send(Confirmed(directive.id, detail), self.run)

    def _open_run(self) -> None:
        if self.run is None:
            self.run = RunInfo(uuid.uuid4().hex, self._shipper.agent, self._task)
            self._shipper.send(Gap(Data.CALLS, "only status lines were recorded", at=time.time()), self.run)

    def _close_run(self, outcome: Outcome | None) -> None:
        if self.run is not None:
            self._shipper.send(RunEnded(outcome, at=time.time()), self.run)
            self.run = None

    def _send(self, signal: Signal) -> None:
        run = self.run.id if self.run else ""
        self._shipper.send(replace(signal, run=run, interactive=self._interactive), self.run)


def is_running(process: psutil.Process) -> bool:
    """A process that is paused could not send heartbeats, so none are sent for it."""
    halted = (psutil.STATUS_STOPPED, psutil.STATUS_TRACING_STOP, psutil.STATUS_ZOMBIE)
    try:
        return bool(process.is_running() and process.status() not in halted)
    except psutil.NoSuchProcess:
        return False
