"""A guard's tie to the server: what its runs report, and what they do when the server directs them."""

import time
from functools import partial
from threading import Event
from uuid import uuid4
from weakref import WeakValueDictionary

from offrail.client.shipper import Shipper
from offrail.guard.callbacks import Work
from offrail.guard.locks import shared_lock
from offrail.guard.recovery import Recovery
from offrail.guard.state.run_state import RunState
from offrail.model.wire import Approval, Confirmed, Directive, Halt, Held, Nudge, Probe, Released
from offrail.rules import guard as checks

_HALT_POLL_S = 0.1  # how soon a held call notices that its run was halted
_CALLS_NAMED = 5


class _Hold:
    def __init__(self) -> None:
        self.over = Event()
        self.answer: Approval | None = None


class Uplink:
    def __init__(self, agent: str, server: str | None, enforce: bool) -> None:
        self._lock = shared_lock()
        self._runs: WeakValueDictionary[str, Recovery] = WeakValueDictionary()
        self._holds: dict[str, _Hold] = {}
        self._halts: dict[str, set[RunState]] = {}  # by directive, the runs that have yet to stop
        self.shipper = Shipper(agent, server, on_directive=self._obey, halts=enforce)

    def attach(self, recovery: Recovery) -> None:
        state = recovery.state
        send = partial(self.shipper.send, run=state.context.info, redact=state.context.plan.redact.for_run())
        state.attached.connect(send, partial(self._hold, state))
        with self._lock:
            self._runs[state.context.info.id] = recovery

    def ended(self, state: RunState) -> None:
        """A halt is confirmed only when the runs have stopped."""
        with self._lock:
            self._runs.pop(state.context.info.id, None)
            for directive, running in list(self._halts.items()):
                running.discard(state)
                if not running:
                    del self._halts[directive]
                    detail = (
                        "stopped" if state.enforcement.halted else "the guard only observes; the run ended by itself"
                    )
                    self.shipper.send(Confirmed(directive, detail))

    def _hold(self, state: RunState, tool: str | None, arguments: str | None, reason: str) -> Work[str | None]:
        """Wait for a person's answer from the server. None if it is an approval, and otherwise why not."""
        name, hold, timeout_s = uuid4().hex, _Hold(), state.context.settings.hold_timeout_s
        self._holds[name] = hold
        state.attached.note(Held(name, tool or "(final answer)", arguments, reason, timeout_s))
        try:
            yield partial(_wait, state, hold, timeout_s)
        finally:
            hold.over.set()
            del self._holds[name]
            answer = hold.answer
            state.attached.note(
                Released(name, "expired" if answer is None else "approved" if answer.approved else "denied")
            )
        if answer is None:
            return f"Nobody approved it within the {timeout_s:g} s of `guard.hold_timeout_s`."
        return None if answer.approved else f"A person did not approve it. {answer.reason}".strip()

    def _obey(self, directive: Directive) -> None:
        if isinstance(directive, Approval):
            if hold := self._holds.get(directive.hold):
                hold.answer = directive
                hold.over.set()
            self.shipper.send(Confirmed(directive.id, "" if hold else "the call no longer waits"))
        elif isinstance(directive, Probe | Nudge | Halt):
            with self._lock:
                runs = [run for name, run in self._runs.items() if directive.run in (None, name)]
                if runs and isinstance(directive, Halt):
                    self._halts[directive.id] = {run.state for run in runs}
            details = [self._direct(run, directive) for run in runs]
            if not (runs and isinstance(directive, Halt)):
                self.shipper.send(Confirmed(directive.id, "; ".join(details) or "no such run is open"))

    def _direct(self, recovery: Recovery, directive: Probe | Nudge | Halt) -> str:
        state = recovery.state
        with state.tree.lock:
            if isinstance(directive, Probe):
                return _doing(state)
            if isinstance(directive, Halt):
                reason = f"The server halted the run: {directive.reason or 'no reason was given'}"
                state.report(checks.STOPPED, reason, evidence={"retry": directive.retry})
                return ""
            if not state.context.enforce:
                return "not passed on, as the guard only observes"
            recovery.nudge(directive.text)
            return "queued for the model's next turn"


def _wait(state: RunState, hold: _Hold, timeout_s: float) -> None:
    deadline = time.monotonic() + timeout_s
    while state.enforcement.halted is None and time.monotonic() < deadline and not hold.over.wait(_HALT_POLL_S):
        pass


def _doing(state: RunState) -> str:
    totals, now = state.monitor.totals, state.context.clock()
    tools = [call.request.tool for call in state.calls.values()][:_CALLS_NAMED]
    doing = f"waiting for {', '.join(tools)}" if tools else "no tool call is open"
    silence = "" if now is None or totals.now is None else f", last event {now - totals.now:.0f} s ago"
    return f"run {state.context.info.id} has made {totals.steps} steps, {doing}{silence}"
