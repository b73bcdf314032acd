"""The tool gate: every call is admitted here before it runs, and reports its result here."""

from typing import Any

from msgspec import Struct

from offrail.engine.hints import PREFIX, describe
from offrail.footprint.status import read_status
from offrail.footprint.text import Text
from offrail.guard.approval import ask
from offrail.guard.callbacks import Work
from offrail.guard.gate import inspection
from offrail.guard.gate.writes import WriteGate
from offrail.guard.ledger import PartialCommit, Write, WriteCause, WriteState
from offrail.guard.recovery import Recovery
from offrail.guard.rehearsal import CallOutcome
from offrail.guard.serializer import cut_off, error_text, parse
from offrail.guard.state.run_state import OpenCall, RunState
from offrail.guard.stops import Denied, Halted
from offrail.guard.tool_policy import UNDECLARED, Declaration, ToolPolicy, build_terms
from offrail.model.config.guard import Remedy
from offrail.model.events import CallStarted, Status, ToolCall, ToolResult
from offrail.model.findings import Finding
from offrail.rules import guard as checks

_HALTED = f"{PREFIX} This call was not run, because the run was halted."
_INTERRUPTED = f"{PREFIX} This call was not run, because it was interrupted while it waited."
_UNCHECKED = f"{PREFIX} This call was not run, because it is high-impact and could not be checked."
_CAUSES = {
    Status.OK: WriteCause.SUCCEEDED,
    Status.ERROR: WriteCause.RAISED,
    Status.UNKNOWN: WriteCause.CUT_OFF,
    Status.DENIED: WriteCause.REFUSED,
}


class Admission(Struct, frozen=True):
    """The gate's answer. Unless the call is `allowed`, `text` takes the place of its result and is recorded."""

    allowed: bool
    text: str = ""
    halted: Halted | None = None  # raise it once every pending call has an answer
    denied: Denied | None = None
    served: CallOutcome | None = None


ALLOWED = Admission(True)


class Gate:
    """One for each run."""

    __slots__ = ("_recovery", "_state", "_streak", "_unnamed", "writes")

    def __init__(self, state: RunState, recovery: Recovery) -> None:
        self._state = state
        self._recovery = recovery
        self.writes = WriteGate(state)
        self._unnamed = 0
        self._streak = inspection.Streak()

    def open(self, tool: str, arguments: str | None, call_id: str | None = None) -> OpenCall:
        """Start a call that no recorded reply asked for. The lock is held."""
        state = self._state
        direct = call_id is None
        if call_id is None:
            self._unnamed += 1
            call_id = f"offrail-{self._unnamed}"
        call = state.open_call(ToolCall(call_id, tool, arguments))
        call.direct = direct
        call.started = state.clock()
        state.feed(CallStarted(call.request, at=call.started))
        return call

    def screen(self, call: OpenCall, declaration: Declaration | None = None) -> Admission | None:
        """Decide on a plain call. None means that it needs `admit`. The lock is held."""
        state, tool = self._state, call.request.tool
        declaration = declaration or state.host.declarations.get(tool, UNDECLARED)
        terms = call.terms = state.plan.derive(build_terms, (tool, declaration))
        if call.started is None:
            call.started = state.clock()
            if state.metered:
                state.meter(call.started)
        if self._streak.length and state.halted is None and self._streak.continued_by(call.request):
            self._streak.check(state, call, terms)
            # What was found only once the last call had run denies its repeat.
            call.objections += [finding for remedy, finding in state.flaws if remedy is Remedy.DENY]
        if call.objections:
            call.objections = [finding for finding in call.objections if inspection.stands(state, call, terms, finding)]
        if state.halted is None and (terms.gated or terms.writes or terms.high_impact or state.hold or state.stage):
            return None
        return self._decide(call)

    def admit(self, call: OpenCall, values: dict[str, Any] | None = None) -> Work[Admission]:
        """``values`` are the arguments of a decorated function, which count over those that the model wrote."""
        state, terms = self._state, call.terms
        assert terms is not None
        try:
            return (yield from self._admit(call, terms, values))
        except Exception as error:
            with state.lock:
                admission = self.broken(call.request.id, call.request.tool, error)
                try:
                    if not admission.allowed:
                        self._refuse(call, admission.text, Status.DENIED)
                        return admission
                    while (
                        self._clear(call)
                        and call.write is not None
                        and state.ledger.move(call.write, WriteCause.PASSED)
                    ):
                        pass
                    return self._decide(call)
                except Exception:
                    return admission
        except BaseException:  # cancelled or interrupted while it was held
            with state.lock:
                self._refuse(call, _INTERRUPTED, Status.DENIED)
            raise

    def amend(self, call: OpenCall, arguments: Any) -> None:
        """The framework is about to run other arguments than the model wrote. No earlier approval covers them."""
        if call.admitted or call.announced:
            text = self._state.spelling.text(arguments)
            if text != call.request.arguments and parse(text) != parse(call.request.arguments or "{}"):
                self.release(call)
                call.request = ToolCall(call.request.id, call.request.tool, text)

    def broken(self, call_id: str, tool: str | None, error: Exception) -> Admission:
        """A fault lets the call through, unless the run is halted or the tool is high-impact."""
        state = self._state
        state.host.fault(error)
        call = state.calls.get(call_id)
        name = tool or (call.request.tool if call else "")
        if state.halted is not None:
            refusal = Admission(False, _HALTED, halted=state.halted.again())
        elif state.enforce and (
            state.host.declarations.get(name, UNDECLARED).high_impact or state.plan.tool(name).high_impact
        ):
            refusal = Admission(False, _UNCHECKED, denied=Denied(_UNCHECKED))
        else:
            return ALLOWED
        state.calls.pop(call_id, None)
        return refusal

    def release(self, call: OpenCall) -> None:
        """The framework paused the call before it did anything. The lock is held."""
        if call.write is not None:
            self.writes.move(call.write, WriteCause.REFUSED)
        call.admitted = call.claimed = call.hosted = call.unseen = False
        call.write = call.started = None

    def close(
        self, call: OpenCall, value: Any, status: Status | None, error: BaseException | None
    ) -> Work[None] | None:
        """Record how a call ended. Returns the rest of the work if the user's callbacks must be asked first."""
        if error is None:
            return self.conclude(
                call, CallOutcome(self._state.spelling.text(value), status, isinstance(value, str)), value
            )
        writing = call.write is not None or (call.terms is None and self._writes(call))
        status = status or (Status.UNKNOWN if writing and cut_off(error) else Status.ERROR)
        return self.conclude(call, CallOutcome(error_text(error), status, error=error), None)

    def conclude(self, call: OpenCall, got: CallOutcome, value: Any) -> Work[None] | None:
        state, write = self._state, call.write
        with state.lock:
            if state.calls.get(call.request.id) is not call:
                return None
            del state.calls[call.request.id]
            if state.tape is not None:
                state.tape.remark(call.request.id, got)
            if write is not None:
                write.result = value
                status = read_status(None if got.text is None else Text.of(got.text), got.status)
                cause = WriteCause.FOUND_IN_PART if isinstance(got.error, PartialCommit) else _CAUSES[status]
                self.writes.move(write, cause, got.text if cause is WriteCause.SUCCEEDED else None, got.is_text)
                if write.terms.declaration.verify is not None or write.state is WriteState.PARTIAL:
                    return self._close_write(call, write, got.text, got.status)
            self._record(call, got.text, got.status)
        return None

    def _close_write(self, call: OpenCall, write: Write, text: str | None, status: Status | None) -> Work[None]:
        try:
            if write.state is not WriteState.REJECTED:
                yield from self.writes.read_back(write)
        finally:
            with self._state.lock:
                self._record(call, *self.writes.correct(write, text, status))

    def _record(self, call: OpenCall, text: str | None, status: Status | None) -> None:
        state, request = self._state, call.request
        now = state.clock()
        if state.enforce:
            self._streak.add(state, request, text, now)
        if call.terms is not None and call.terms.fresh_s and now is not None and status in (None, Status.OK):
            self.writes.observed(call, now, call.terms.fresh_s)
        state.feed(ToolResult(request.id, text, status, call.duration_s, at=now, lane=call.lane))

    def _writes(self, call: OpenCall) -> bool:
        tool = call.request.tool
        return self._state.plan.derive(build_terms, (tool, self._state.host.declarations.get(tool, UNDECLARED))).writes

    def _admit(self, call: OpenCall, terms: ToolPolicy, values: dict[str, Any] | None) -> Work[Admission]:
        state = self._state
        text = state.spelling.text(values) if values is not None and call.announced else call.request.arguments
        arguments = parse(text)
        defaults = state.host.defaults.get(call.request.tool)
        if values is None and defaults and isinstance(arguments, dict):  # the function will get them too
            arguments = parse(state.spelling.text(defaults)) | arguments
        with state.lock:
            write = self.writes.propose(call, terms, arguments) if terms.writes else None
            if terms.gated:
                inspection.check_terms(state, call, terms, arguments)
            if write is not None:
                self.writes.check_freshness(call, write)
        if terms.declaration.check is not None and self._clear(call):
            yield from inspection.check_values(
                state, call, terms.declaration.check, arguments if values is None else values
            )
        if write is not None and self._clear(call):
            self.writes.name(write, values)
            self.writes.move(write, WriteCause.PASSED)
            # The rule on blind retries knows nothing of the run that this one resumes.
            if (terms.declared_write or state.resumed) and (first := (yield from self.writes.clear(call, write))):
                return self._serve(call, first)
        if state.enforce and (terms.high_impact or state.hold) and self._clear(call):
            yield from self._authorise(call, text)
            if values is not None and state.spelling.text(values) != text and self._clear(call):
                with state.lock:
                    state.report(checks.APPROVAL, "The arguments changed while the call was held.", call)
        with state.lock:
            if not self._clear(call):
                return self._decide(call)
            if write is not None:
                self.writes.move(write, WriteCause.PASSED)
                self.writes.move(write, WriteCause.PASSED)
            served = None
            if state.stage is not None and not (call.unseen and state.replaying):
                served = state.stage.serve(call.request, write is not None)
            if served is None or state.halted is not None:
                return self._decide(call)
            call.admitted = True
            if served.after_running and values is not None:
                return Admission(True, served=served)
            if values is None and not state.replaying and call.request.tool in state.host.declarations:
                call.fault = served  # so that the framework meets it where it would meet a real one
                return ALLOWED
        if served.error is None:
            rest = self.conclude(call, served, served.text if served.is_text else parse(served.text))
        else:
            rest = self.close(call, None, served.status, served.error)
        if rest is not None:
            yield from rest
        return Admission(False, served.text or "", served=served)

    def _clear(self, call: OpenCall) -> bool:
        return not call.objections and self._state.halted is None

    def _authorise(self, call: OpenCall, arguments: str | None) -> Work[None]:
        state = self._state
        hold = state.hold
        reason = f"{hold.rule}: {hold.message}" if hold else "The tool is declared high-impact."
        refusal = yield from ask(state, call.request.tool, arguments, reason)
        with state.lock:
            if hold is not None:
                self._recovery.held(hold, refusal)
            if refusal is not None and state.halted is None:
                state.report(checks.APPROVAL, refusal, call)
            if state.metered:
                state.meter(state.clock())

    def _serve(self, call: OpenCall, served: CallOutcome) -> Admission:
        with self._state.lock:
            if self._state.tape is not None:
                self._state.tape.remark(call.request.id, served)
            self._refuse(call, served.text, served.status)
        return Admission(False, served.text or "", served=served)

    def _decide(self, call: OpenCall) -> Admission:
        state = self._state
        if state.halted is None and not call.objections:
            call.admitted = True
            return ALLOWED
        if state.halted is None:
            finding = call.objections[0]
            # A person's refusal is passed on as it is. It is no mistake of the model's to be repaired.
            if finding.rule == checks.APPROVAL.id:
                return self._deny(call, finding, finding.message)
            cause = describe(finding, state.engine.checks, values=state.settings.hints == "specific")
            if self._recovery.denied(finding, cause):
                return self._deny(call, finding, cause)
        assert state.halted is not None
        self._refuse(call, _HALTED, Status.DENIED)
        return Admission(False, _HALTED, halted=state.halted.again())

    def _deny(self, call: OpenCall, finding: Finding, cause: str) -> Admission:
        text = f"{PREFIX} This call was not run. {cause}"
        self._refuse(call, text, Status.DENIED)
        halted = self._state.halted
        return Admission(False, text, halted.again() if halted else None, Denied(text, finding))

    def _refuse(self, call: OpenCall, text: str | None, status: Status | None) -> None:
        self._state.calls.pop(call.request.id, None)
        if call.write is not None:
            self.writes.move(call.write, WriteCause.REFUSED)
        self._record(call, text, status)
