"""A live run: its monitor, and the parts that hold all else.

All runs of one tree share one lock. Every method here expects it to be held.
"""

import logging
import os
from collections.abc import Iterator, Sequence
from contextlib import suppress
from typing import TYPE_CHECKING, Any

from msgspec import structs

from offrail.engine.policy import remedy
from offrail.footprint.run import RunView
from offrail.guard.locks import run_lock
from offrail.guard.state.attachments import Attachments
from offrail.guard.state.budget import UNLIMITED, Spent
from offrail.guard.state.calls import OpenCall, OpenCalls
from offrail.guard.state.context import RunContext
from offrail.guard.state.enforcement import Enforcement
from offrail.guard.state.escalation import escalate
from offrail.guard.state.host import Host, log
from offrail.guard.state.tree import RunTree
from offrail.guard.state.turn import Turn
from offrail.guard.state.write_history import WriteHistory
from offrail.guard.stops import Halted
from offrail.model.config.guard import Remedy
from offrail.model.events import Event, Reported, RunInfo
from offrail.model.findings import Check, Finding, Severity, Verdict
from offrail.model.wire import HALT_FILE_VARIABLE, Escalated, Found

if TYPE_CHECKING:
    from offrail.guard.keys import Keys

_LOGGED_PER_RULE = 3


class RunState:
    def __init__(self, host: Host, info: RunInfo, parent: "RunState | None", scopes: Sequence[str] | None) -> None:
        engine, self.monitor = host.watch(info)
        plan = self.monitor.plan
        self.verdict: Verdict | None = None  # set when the run ends
        self.context: RunContext = RunContext(host, info, engine, plan, scopes, parent.context if parent else None)
        lock = parent.tree.lock if parent else run_lock()
        self.tree: RunTree[RunState] = RunTree(parent, lock, plan.settings.budget, host.enforce)
        self.enforcement: Enforcement = Enforcement(parent.enforcement.halted if parent else None)
        self.calls = OpenCalls()
        self.writes: WriteHistory = WriteHistory(parent.writes if parent else None)
        self.turn = Turn()
        self.attached = Attachments()
        if parent is not None and parent.tree.adopt(self):
            parent.meter()

    @property
    def view(self) -> RunView:
        return self.monitor.view()

    @property
    def keys(self) -> "Keys":
        return self.attached.keys or self.context.host.keys

    def fault(self, error: BaseException) -> None:
        """Needs no lock."""
        self.context.host.fault(error)

    def resume(self, earlier: "RunState") -> None:
        """Take over what a run that an error ended had spent, and its writes that are in doubt."""
        self.tree.started = earlier.tree.started
        self.tree.account.total.shift(Spent(), structs.replace(earlier.tree.account.total, concurrency=0))
        self.writes.resume(earlier.writes)

    def feed(self, event: Event) -> None:
        if self.verdict is not None:
            return
        for sink in self.attached.sinks:
            try:
                sink(event)
            except Exception as error:
                self.fault(error)
        for finding in self.monitor.observe(event):
            self._react(finding)
        if self.tree.metered:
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
            self.attached.note(Found(finding))
            if self.attached.log is not None:
                shown = (finding.message, finding.tool, details.get("key"), finding.evidence)
                self.attached.log.add(Reported(finding.rule, finding.severity.value, *shown, at=finding.at))
            self._react(finding)
            return finding
        if call is not None and self.context.enforce:
            # Muting a check silences it. It does not open the gate.
            step, severity = max(self.monitor.totals.steps - 1, 0), details.get("severity", check.severity)
            silent = Finding("", check.id, step, severity, check.basis, view.quote(message, 400), call.request.tool)
            if remedy(self.context.plan, silent) is Remedy.DENY:
                call.objections.append(silent)
        return None

    def meter(self, now: float | None = None) -> None:
        """Add what this run has spent to its own and its ancestors' totals, and hold each to its limits."""
        now = now or self.monitor.totals.now
        before, after = self.tree.account.update(self.monitor.totals)
        for state in self.lineage():
            account = state.tree.account
            account.total.shift(before, after)
            started = state.tree.started or state.monitor.totals.started
            seconds = 0.0 if now is None or started is None else now - started
            if state.enforcement.halted is None and account.budget != UNLIMITED:
                for name, amount, limit in account.breaches(seconds):
                    state._overspent(name, amount, limit)

    def lineage(self) -> Iterator["RunState"]:
        state: RunState | None = self
        while state is not None:
            yield state
            state = state.tree.parent

    def halt(self, reason: str, finding: Finding | None) -> None:
        if self.enforcement.halted is None:
            self.stop(Halted(reason, finding).with_reply(self.context.settings.halt_reply))
            if (path := os.environ.get(HALT_FILE_VARIABLE)) and self.attached.stand_in is None:
                with suppress(OSError), open(path, "ab") as file:
                    file.write(f"{self.view.quote(reason, 500)}\n".encode(errors="replace"))
            self.escalate(reason, finding)

    def stop(self, halted: Halted) -> None:
        """Make this run and every run below it raise from now on."""
        self.enforcement.stop(halted)
        for child in self.tree.children:
            child.stop(halted)

    def escalate(self, reason: str, finding: Finding | None) -> None:
        packet = escalate(self.view, self.context, self.writes.ledger, self.enforcement.repairs, reason, finding)
        self.enforcement.escalate(packet)
        self.attached.note(Escalated(reason, packet.plain()))
        self.context.host.notify(self.context.host.on_escalation, packet)

    def detach(self) -> None:
        """The run is over."""
        self.monitor.totals.open_calls = 0
        if self.tree.parent is not None:
            self.meter()
            self.tree.parent.tree.drop(self, self.tree.children)

    def _react(self, finding: Finding) -> None:
        context, enforcement = self.context, self.enforcement
        often = self.monitor.totals.counts.get(f"{finding.rule} {finding.severity}", 0) > _LOGGED_PER_RULE
        level = logging.INFO if often or finding.severity is Severity.INFO else logging.WARNING
        log.log(level, "%s at step %d of run %s: %r", finding.rule, finding.step, context.info.id, finding.message)
        context.host.notify(context.host.on_finding, finding)
        if not context.enforce or enforcement.halted is not None:
            return
        chosen = remedy(context.plan, finding)
        if chosen is Remedy.HALT:
            reason = f"{finding.rule} at step {finding.step}: {finding.message}"
            self.halt(reason, finding)
        elif chosen is Remedy.HOLD:
            enforcement.hold_for(finding)
        elif chosen not in (Remedy.NONE, Remedy.WARN) and not (chosen is Remedy.DENY and self.calls.object_to(finding)):
            enforcement.add_flaw(chosen, finding)

    def _overspent(self, name: str, amount: float, limit: float) -> None:
        rule = f"budget.{name}"
        if not self.monitor.totals.counts.get(f"{rule} {Severity.CRITICAL}"):
            # A parent may have no token counts of its own while its children do.
            check = structs.replace(self.context.engine.checks[rule], needs=())
            message = f"The run would use {amount:,.8g}, any child runs included; `budget.{name}` is {limit:,.8g}."
            self.report(check, message, severity=Severity.CRITICAL, evidence={"used": amount, "limit": limit})

    def warn_if_unmeasured(self, usage: bool, price: bool) -> None:
        """Say once that a budget of this run, or of one above it, cannot count what was just spent."""
        for state in self.lineage():
            budget = state.tree.account.budget
            for name in ("tokens", "usd"):
                if getattr(budget, name) is not None and not (usage and (price or name == "tokens")):
                    why = "the model's price is not known" if usage else "a model's reply came with no token counts"
                    self.context.host.warn_once(f"`budget.{name}` cannot be measured, as {why}")
