"""A live run: its monitor, its place among parent and child runs, and what the policy has decided so far.

All runs of one tree share one lock. Every method here expects it to be held.
"""

import logging
from collections import deque
from collections.abc import Callable, Iterator, Sequence
from contextlib import AbstractContextManager, nullcontext
from threading import RLock
from typing import TYPE_CHECKING, Any

from msgspec import Struct, structs

from offrail.engine.policy import remedy
from offrail.footprint.run import RunView
from offrail.guard.ledger import DONE, WITHOUT_EFFECT, Ledger, Write, WriteState
from offrail.guard.rehearsal import CallOutcome, StandIn
from offrail.guard.serializer import Serializer
from offrail.guard.state.budget import UNLIMITED, Account, Spent
from offrail.guard.state.escalation import escalate
from offrail.guard.state.host import Host, log
from offrail.guard.stops import Escalation, Halted
from offrail.guard.tool_policy import ToolPolicy
from offrail.model.config.guard import Remedy
from offrail.model.events import Event, RunInfo, ToolCall
from offrail.model.findings import Check, Finding, Severity, Verdict
from offrail.model.wire import Escalated, Found, Note, Repair
from offrail.rules.calls.writes import BLIND_RETRY
from offrail.rules.claims.success import UNKNOWN_OUTCOME

if TYPE_CHECKING:
    from offrail.guard.keys import Keys
    from offrail.guard.replay.recorder import Recorder, Tape
    from offrail.guard.uplink import Uplink

OPEN_CALLS_KEPT = 4096
_FLAWS_KEPT = 64
_PROMPTS_KEPT = 64
_LOGGED_PER_RULE = 3
_ANSWERED_BY = {BLIND_RETRY.id: WITHOUT_EFFECT, UNKNOWN_OUTCOME.id: DONE}
_UNTAPED = nullcontext()


class OpenCall(Struct, eq=False):
    """A call with no result yet."""

    request: ToolCall
    lane: str = ""
    announced: bool = False  # a recorded model reply asked for it
    direct: bool = False  # the user's code called a decorated function, with no model reply in sight
    admitted: bool = False
    claimed: bool = False  # a decorated function is running for it
    hosted: bool = False  # that function runs inside an integration, which records the result
    unseen: bool = False  # the user's own loop runs it with no decorator, so a replay cannot stand in for it
    objections: list[Finding] = []
    terms: ToolPolicy | None = None
    write: Write | None = None
    fault: CallOutcome | None = None  # a drill's, left for the decorated function to strike with
    started: float | None = None
    duration_s: float | None = None  # as the caller measured it


class RunState:
    def __init__(self, host: Host, info: RunInfo, parent: "RunState | None", scopes: Sequence[str] | None) -> None:
        self.host = host
        self.info = info
        self.parent = parent
        self.children: dict[RunState, None] = {}
        self.lock: RLock = parent.lock if parent else RLock()
        self.ledger: Ledger = parent.ledger if parent else Ledger()
        self.enforce = host.enforce
        self.clock = host.clock
        self.engine, self.monitor = host.watch(info)
        self.plan = self.monitor.plan
        self.settings = self.plan.settings.guard
        self.scopes: frozenset[str] = frozenset(self.settings.scopes if scopes is None else scopes)
        if parent is not None:  # a child holds no more than its parent
            self.scopes = parent.scopes & self.scopes if self.scopes or scopes is not None else parent.scopes
        self.account = Account(self.plan.settings.budget)
        # One observed run is left to the budget rules, so that it gets the findings that `offrail check` gives.
        self.metered: bool = parent is not None or (self.enforce and self.account.budget != UNLIMITED)
        self.started: float | None = None
        self.spelling = Serializer()
        self.calls: dict[str, OpenCall] = {}
        self.begun = False  # the model has replied
        self.unanswered: deque[tuple[str, str | None]] = deque(maxlen=_PROMPTS_KEPT)  # prompts since its last reply
        self.resumed = False  # it goes on from a run that an error ended
        self.sinks: list[Callable[[Event], None]] = []
        self.tape: Tape | None = None
        self.stage: StandIn | None = None
        self.recorder: Recorder | None = None
        self.uplink: Uplink | None = None
        self.flaws: list[tuple[Remedy, Finding]] = []  # findings that wait for a repair
        self.hold: Finding | None = None
        self.repairs: list[Repair] = []
        self.halted: Halted | None = parent.halted if parent else None
        self.escalation: Escalation | None = None
        self.verdict: Verdict | None = None  # set when the run ends
        if parent is not None:
            parent.children[self] = None
            if not parent.metered:
                parent.metered = True
                parent.meter()

    @property
    def view(self) -> RunView:
        return self.monitor.view()

    @property
    def replaying(self) -> bool:
        return self.stage is not None and self.stage.replays

    @property
    def keys(self) -> "Keys":
        """A rehearsal has keys of its own: it neither finds the real writes nor leaves its own behind."""
        return self.host.keys if self.stage is None else self.stage.rehearsal.keys

    def resume(self, earlier: "RunState") -> None:
        """Take over what a run that an error ended had spent, and its writes that are in doubt."""
        self.resumed = True
        self.started = earlier.started
        self.account.total.shift(Spent(), structs.replace(earlier.account.total, concurrency=0))
        for write in list(earlier.ledger.doubted):
            if write not in self.ledger.doubted:
                self.ledger.adopt(write)

    def feed(self, event: Event) -> None:
        if self.verdict is not None:
            return
        for sink in self.sinks:
            try:
                sink(event)
            except Exception as error:
                self.host.fault(error)
        for finding in self.monitor.observe(event):
            if not self._withdraw(finding):
                self.react(finding)
        if self.metered:
            self.meter()

    def report(self, check: Check, message: str, call: OpenCall | None = None, **details: Any) -> Finding | None:
        """Report a finding of the guard's own, and act on it. None if it is muted or was reported before."""
        view = self.view
        if call is not None:
            details |= {"tool": call.request.tool, "key": call.request.id}
            details["evidence"] = {"call_id": call.request.id} | details.get("evidence", {})
        if self.verdict is None:
            view.report(check, message, **details)
        if view.fresh:
            finding = view.fresh.pop()
            self.note(Found(finding))
            self.react(finding)
            return finding
        if call is not None and self.enforce:
            # Muting a check silences it. It does not open the gate.
            step, severity = max(self.monitor.totals.steps - 1, 0), details.get("severity", check.severity)
            silent = Finding("", check.id, step, severity, check.basis, view.quote(message, 400), call.request.tool)
            if remedy(self.plan, silent) is Remedy.DENY:
                call.objections.append(silent)
        return None

    def inside_tool(self) -> AbstractContextManager[None]:
        """Needs no lock."""
        return _UNTAPED if self.tape is None else self.tape.inside_tool()

    def note(self, note: Note) -> None:
        if self.uplink is not None:
            self.uplink.shipper.send(note, self.info)

    def react(self, finding: Finding) -> None:
        often = self.monitor.totals.counts.get(f"{finding.rule} {finding.severity}", 0) > _LOGGED_PER_RULE
        level = logging.INFO if often or finding.severity is Severity.INFO else logging.WARNING
        log.log(level, "%s at step %d of run %s: %r", finding.rule, finding.step, self.info.id, finding.message)
        self.host.notify(self.host.on_finding, finding)
        if not self.enforce or self.halted is not None:
            return
        chosen = remedy(self.plan, finding)
        if chosen is Remedy.HALT:
            self.halt(finding)
        elif chosen is Remedy.HOLD:
            self.hold = self.hold or finding
        elif chosen not in (Remedy.NONE, Remedy.WARN) and not (chosen is Remedy.DENY and self._object(finding)):
            self.flaws.append((chosen, finding))
            del self.flaws[:-_FLAWS_KEPT]

    def halt(self, finding: Finding) -> None:
        if self.halted is None:
            reason = f"{finding.rule} at step {finding.step}: {finding.message}"
            self.stop(Halted(reason, finding))
            self.escalate(reason, finding)

    def stop(self, halted: Halted) -> None:
        """Make this run and every run below it raise from now on."""
        self.halted = self.halted or halted
        for child in self.children:
            child.stop(halted)

    def escalate(self, reason: str, finding: Finding | None) -> None:
        packet = self.escalation = escalate(self, reason, finding)
        if self.halted is not None:
            self.halted.escalation = packet
        self.note(Escalated(reason, packet.plain()))
        self.host.notify(self.host.on_escalation, packet)

    def detach(self) -> None:
        """The run is over. Its children may go on, and stay within reach of a halt from above."""
        self.monitor.totals.open_calls = 0
        if self.parent is not None:
            self.meter()
            self.parent.children.pop(self, None)
            self.parent.children.update(self.children)

    def lineage(self) -> Iterator["RunState"]:
        state: RunState | None = self
        while state is not None:
            yield state
            state = state.parent

    def meter(self, now: float | None = None) -> None:
        """Add what this run has spent to its own and its ancestors' totals, and hold each to its limits."""
        now = now or self.monitor.totals.now
        before, after = self.account.update(self.monitor.totals)
        for state in self.lineage():
            state.account.total.shift(before, after)
            started = state.started or state.monitor.totals.started
            seconds = 0.0 if now is None or started is None else now - started
            if state.halted is None and state.account.budget != UNLIMITED:
                for name, amount, limit in state.account.breaches(seconds):
                    state._overspent(name, amount, limit)

    def _overspent(self, name: str, amount: float, limit: float) -> None:
        rule = f"budget.{name}"
        if not self.monitor.totals.counts.get(f"{rule} {Severity.CRITICAL}"):
            # A parent may have no token counts of its own while its children do.
            check = structs.replace(self.engine.checks[rule], needs=())
            message = f"The run would use {amount:,.8g}, any child runs included; `budget.{name}` is {limit:,.8g}."
            self.report(check, message, severity=Severity.CRITICAL, evidence={"used": amount, "limit": limit})

    def _withdraw(self, finding: Finding) -> bool:
        """The rules cannot know of a read-back that came after the result, so take back what it has answered."""
        answered = _ANSWERED_BY.get(finding.rule)
        if answered is None:
            return False
        doubted = [
            w for w in self.ledger.writes if w.tool == finding.tool and WriteState.UNKNOWN in (*w.history, w.state)
        ]
        if not doubted or any(write.state not in answered for write in doubted):
            return False
        self.monitor.totals.findings[:] = [kept for kept in self.monitor.totals.findings if kept is not finding]
        return True

    def _object(self, finding: Finding) -> bool:
        """Pin a finding on the call that it names. False if there is none that can still be stopped."""
        call = self.calls.get(finding.evidence.get("call_id", ""))
        if call is None or call.admitted:
            return False
        call.objections.append(finding)
        return True

    def open_call(self, request: ToolCall, lane: str = "", announced: bool = False) -> OpenCall:
        call = self.calls[request.id] = OpenCall(request, lane, announced)
        if len(self.calls) > OPEN_CALLS_KEPT:
            del self.calls[next(iter(self.calls))]
        return call
