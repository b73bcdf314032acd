"""One program under `offrail run`: heartbeats for as long as it runs, and an end to it when the server says so."""

import os
import signal
import threading
from collections.abc import Sequence
from contextlib import nullcontext, suppress

from offrail.cli.child import Child
from offrail.cli.inner_halts import InnerHalts
from offrail.cli.reporter import Reporter, is_running
from offrail.cli.terminal import complain
from offrail.client.shipper import Shipper
from offrail.model.errors import InputError
from offrail.model.wire import Confirmed, Directive, Halt, Nudge, Probe, Signal, Source

HALTED = 1
CANNOT_START = 127
GOODBYE_S = 10.0  # the program is over, so waiting holds up little, and a lost exit would page
_STOP_SIGNALS = (signal.SIGTERM, signal.SIGINT, signal.SIGHUP, signal.SIGQUIT)


class Supervisor:
    def __init__(self, command: Sequence[str], *, service: bool, grace_s: float, fail_on_halt: bool = False) -> None:
        self._command = command
        self._service = service
        self._grace_s = grace_s
        self._fail_on_halt = fail_on_halt
        self._child: Child | None = None
        self._reporter: Reporter | None = None
        self._lock = threading.Lock()
        self._halts: list[Halt] = []
        self._stopper: threading.Thread | None = None
        self._tree_gone = False
        self._told_to_stop = False

    def vouch(self) -> bool:
        return self._child is None or is_running(self._child.process)

    def obey(self, directive: Directive) -> None:
        with self._lock:
            if self._reporter is None or not self._reporter.is_addressed(directive):
                return
            if isinstance(directive, Probe | Nudge):
                self._reporter.answer(directive)
            elif isinstance(directive, Halt):
                complain(f"halting the program: {directive.reason or 'the server asked for it'}")
                self._halts.append(directive)
                self._stop_if_halted()

    def supervise(self, shipper: Shipper, reporter: Reporter, retries: int) -> int:
        """Run the program to its end, and give the exit code for the shell."""
        self._reporter = reporter
        for number in (*_STOP_SIGNALS, signal.SIGUSR1, signal.SIGUSR2, signal.SIGWINCH):
            # Under nohup the program must go on ignoring the hang-up too.
            if signal.getsignal(number) is not signal.SIG_IGN:
                signal.signal(number, self._pass_on)
        while True:
            with InnerHalts(shipper) if self._fail_on_halt else nullcontext() as inner:
                code, halts = self._attempt(shipper, reporter, inner.environment if inner else {})
                reason = inner.reason() if inner and not (code or halts) else None
            if not (halts and retries and all(halt.retry for halt in halts)) or self._told_to_stop:
                break
            retries -= 1
            complain("starting the program again")
        # An end that a person or the server asked for is no incident.
        shipper.close(0 if halts or self._told_to_stop else code, GOODBYE_S)
        if reason is not None:
            complain(f"a run of the program was halted: {reason}")
        if halts or reason is not None:
            return HALTED
        return 128 - code if code < 0 else code

    def _attempt(self, shipper: Shipper, reporter: Reporter, more: dict[str, str]) -> tuple[int, list[Halt]]:
        environment = {
            "PYTHONUNBUFFERED": "1",
            **os.environ,
            **more,
            "OFFRAIL_SERVER": shipper.link.url,
            "OFFRAIL_AGENT": shipper.agent,
            "OFFRAIL_INSTANCE": shipper.instance,
            "OFFRAIL_SUPERVISED": f"{shipper.agent}/{shipper.instance}",
        }
        if self._service:
            reporter.status(Signal(Source.STATUS, "idle"))
        else:
            reporter.begin()
        try:
            with self._lock:
                self._child = Child(self._command, environment, reporter.read)
                self._stop_if_halted()
        except InputError:
            reporter.end("failed")
            shipper.close(CANNOT_START, GOODBYE_S)
            raise
        if self._told_to_stop:
            self._child.tell(signal.SIGTERM)
        code = self._child.wait()
        with self._lock:
            stopper = self._stopper
        if stopper is not None:
            stopper.join()
        with self._lock:
            halts, self._halts, self._stopper, self._child = self._halts, [], None, None
        run = reporter.run
        if halts:
            reporter.end("halted")
        else:
            reporter.end(None if self._told_to_stop else "failed" if code else "completed")
        for halt in halts if self._tree_gone else ():
            shipper.send(Confirmed(halt.id, "the process tree has stopped"), run)
        return code, halts

    def _stop_if_halted(self) -> None:
        """On a thread of its own, so that heartbeats go on during the grace time."""
        if self._halts and self._child is not None and self._stopper is None:
            self._stopper = threading.Thread(target=self._stop, args=(self._child,))
            self._stopper.start()

    def _stop(self, child: Child) -> None:
        self._tree_gone = child.stop_tree(self._grace_s)
        if not self._tree_gone:
            complain("some of the program's processes could not be stopped")

    def _pass_on(self, number: int, frame: object) -> None:
        self._told_to_stop |= number in _STOP_SIGNALS
        if self._child is None:
            return  # `_attempt` passes a stop on as soon as there is a program
        if number == signal.SIGWINCH:
            self._child.resize()
        # The terminal sends Ctrl-C to the whole foreground group, and a second one often means "quit at once".
        if number not in (signal.SIGINT, signal.SIGQUIT) or not _in_foreground():
            self._child.tell(number)


def _in_foreground() -> bool:
    for stream in (0, 1, 2):
        with suppress(OSError):
            return os.tcgetpgrp(stream) == os.getpgrp()
    return False
