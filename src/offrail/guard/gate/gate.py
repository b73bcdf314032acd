"""A call's way through the gate, from top to bottom. `results.py` closes it afterwards.

1. Match the call to one that the model asked for, or open a new one.
2. Screen it: budgets, repeats and the rules' objections. Plain calls go straight to 8, with no generator, for speed.
3. Propose its write; check the allow-list, scopes, schemas and freshness.
4. The tool's own `check`.
5. The idempotency key, and a read-back of an earlier write.
6. Approval.
7. A replay or a drill may stand in for the tool.
8. Allow, deny or halt.

A step objects by reporting a finding on the call. Steps 4 to 6 yield the user's callbacks and hold no lock meanwhile,
since those may block.
"""

from collections.abc import Callable
from typing import Any

from msgspec import Struct

from offrail.engine.hints import PREFIX, describe
from offrail.guard.approval import ask
from offrail.guard.callbacks import Work
from offrail.guard.gate import inspection
from offrail.guard.gate.matching import announced_call, note_invocation
from offrail.guard.gate.results import CallResults
from offrail.guard.gate.writes import WriteGate
from offrail.guard.ledger import Write, WriteCause
from offrail.guard.recovery import Recovery
from offrail.guard.replay.stand_in import CallOutcome
from offrail.guard.serializer import Objects, parse
from offrail.guard.state.calls import OpenCall
from offrail.guard.state.run_state import RunState
from offrail.guard.stops import Denied, Halted
from offrail.guard.tool_policy import UNDECLARED, Declaration, ToolPolicy
from offrail.model.config.guard import Remedy
from offrail.model.events import CallStarted, ToolCall
from offrail.model.findings import Finding
from offrail.rules import guard as checks

_HALTED = f"{PREFIX} This call was not run, because the run was halted."
_INTERRUPTED = f"{PREFIX} This call was not run, because it was interrupted while it waited."
_UNCHECKED = f"{PREFIX} This call was not run, because it is high-impact and could not be checked."

Values = dict[str, Any]  # the arguments of a decorated function, which count over those that the model wrote


class Admission(Struct, frozen=True):
    """The gate's answer. Unless the call is `allowed`, `text` takes the place of its result and is recorded."""

    allowed: bool
    text: str = ""
    halted: Halted | None = None  # raise it once every pending call has an answer
    denied: Denied | None = None
    substitute: CallOutcome | None = None  # from the ledger, a replay or a drill


ALLOWED = Admission(True)


class Gate:
    """One for each run."""

    __slots__ = ("_judge", "_recovery", "_state", "_streak", "_unnamed", "results", "writes")

    def __init__(self, state: RunState, recovery: Recovery, judge: Callable[[OpenCall], None] | None) -> None:
        self._state = state
        self._judge = judge  # holds an answer that a call sends to the output contract, if there is one
        self._recovery = recovery
        self._unnamed = 0
        self._streak = inspection.Streak()
        self.writes = WriteGate(state)
        self.results = CallResults(state, self.writes, self._streak)

    # 1. Match or open the call

    def enter(self, call_id: str, tool: str | None, arguments: Any, destructive: bool) -> Admission | OpenCall:
        """For a call that is named by its id. Gives the call if it needs `admit`."""
        state = self._state
        try:
            with state.tree.lock:
                call = state.calls.get(call_id)
                if call is None:
                    call = self._open(tool or "unknown", arguments, call_id)
                elif arguments is not None:
                    self._amend(call, arguments)
                if destructive and not call.destructive and state.context.host.approve is not None:
                    if call.admitted:  # before this was known
                        self.results.release(call)
                    call.destructive = True
                if call.admitted and state.enforcement.halted is None:
                    return ALLOWED
                return self._screen(call, state.context.policy(call.request.tool)) or call
        except Exception as error:
            return self._broken(call_id, tool, error)

    def enter_function(
        self, tool: str, declaration: Declaration, values: Values, receiver: object
    ) -> tuple[OpenCall | None, Admission | None]:
        """For a decorated function. No call means that it was not recorded; no admission, that it needs `admit`."""
        state, call = self._state, None
        try:
            with state.tree.lock:
                halted = state.enforcement.halted
                call = announced_call(state, tool, declaration, values) if state.calls else None
                if call is None:
                    if halted is not None:
                        return None, Admission(False, halted=halted.again())
                    other = None if receiver is None else state.context.serializer.receiver(tool, receiver)
                    call = self._open(tool, values if other is None else values | {"self": other})
                if call.unseen and state.attached.replaying:
                    self.results.release(call)  # it is decorated after all, under another name
                call.claimed = True
                if call.admitted and halted is None:
                    call.hosted = True
                    return call, Admission(True, substitute=call.fault)
                if call.announced and (state.attached.log or state.attached.stand_in):
                    note_invocation(state, call, values)
                return call, self._screen(call, state.context.policy(call.request.tool, declaration))
        except Exception as error:
            return call, self._broken(call.request.id if call else "", tool, error)

    def _open(self, tool: str, arguments: Any, call_id: str | None = None) -> OpenCall:
        """Start a call that no recorded reply asked for."""
        state = self._state
        direct = call_id is None
        if call_id is None:
            self._unnamed += 1
            call_id = f"offrail-{self._unnamed}"
        objects: Objects = {}
        text = None if arguments is None else state.context.serializer.arguments(arguments, objects)
        call = state.calls.open(ToolCall(call_id, tool, text))
        call.direct, call.objects = direct, objects
        if objects and isinstance(arguments, dict):
            call.given = arguments
        call.started = state.context.clock()
        state.feed(CallStarted(call.request, at=call.started))
        return call

    def _amend(self, call: OpenCall, arguments: Any) -> None:
        """The framework is about to run other arguments than the model wrote. No earlier approval covers them."""
        if call.admitted or call.announced:
            text = self._state.context.serializer.arguments(arguments, call.objects)
            if text != call.request.arguments and parse(text) != parse(call.request.arguments or "{}"):
                self.results.release(call)
                call.request = ToolCall(call.request.id, call.request.tool, text)
            call.given = arguments if call.objects and isinstance(arguments, dict) else None

    # 2. Screen it

    def _screen(self, call: OpenCall, policy: ToolPolicy) -> Admission | None:
        """Decide on a plain call. None means that it needs `admit`."""
        state, enforcement = self._state, self._state.enforcement
        call.policy, call.paused = policy, False
        if call.started is None:
            call.started = state.context.clock()
            if state.tree.metered:
                state.meter(call.started)
        if self._streak.length and enforcement.halted is None and self._streak.continued_by(call.request):
            self._streak.check(state, call, policy)
            # What was found only once the last call had run denies its repeat.
            call.objections += [finding for remedy, finding in enforcement.flaws if remedy is Remedy.DENY]
        if self._judge is not None:
            self._judge(call)
        if enforcement.flaws:
            call.objections += inspection.flaws_of_answer(state, call)
        if call.objections:
            call.objections = [
                finding for finding in call.objections if inspection.stands(state, call, policy, finding)
            ]
        held = policy.high_impact or call.destructive or enforcement.hold
        if enforcement.halted is None and (policy.gated or policy.writes or held or state.attached.stand_in):
            return None
        return self._decide(call)

    def admit(self, call: OpenCall, values: Values | None = None) -> Work[Admission]:
        """Steps 3 to 8."""
        state, policy = self._state, call.policy
        assert policy is not None
        try:
            with state.tree.lock:
                text, arguments = self._arguments(call, values)
                write = self._inspect(call, policy, arguments)
            if policy.declaration.check is not None and self._clear(call):
                yield from self._check(call, policy, arguments if values is None else values)
            if write is not None and self._clear(call) and (first := (yield from self._claim(call, write, values))):
                return first
            held = policy.high_impact or call.destructive or state.enforcement.hold
            if held and state.context.enforce and self._clear(call):
                yield from self._approve(call, text, values)
            return (yield from self._hand_over(call, values))
        except Exception as error:
            return self._salvage(call, error)
        except BaseException:  # cancelled or interrupted while it was held
            with state.tree.lock:
                self.results.refuse(call, _INTERRUPTED)
            raise

    def _clear(self, call: OpenCall) -> bool:
        return not call.objections and self._state.enforcement.halted is None

    # 3. Propose its write, and check what was declared

    def _arguments(self, call: OpenCall, values: Values | None) -> tuple[str | None, Any]:
        """What the tool will get, as text and parsed."""
        context = self._state.context
        text = call.request.arguments
        if values is not None and (not call.direct or '"self"' in (text or "")):
            text = context.serializer.arguments(values, call.objects)
        arguments = parse(text)
        defaults = context.host.defaults.get(call.request.tool)
        if values is None and defaults and isinstance(arguments, dict):  # the function will get them too
            arguments = parse(context.serializer.arguments(defaults, {})) | arguments
        return text, arguments

    def _inspect(self, call: OpenCall, policy: ToolPolicy, arguments: Any) -> Write | None:
        write = self.writes.propose(call, policy, arguments) if policy.writes else None
        if policy.gated:
            inspection.check_policy(self._state, call, policy, arguments)
        if write is not None:
            self.writes.check_freshness(call, write)
        return write

    # 4. The tool's own check

    def _check(self, call: OpenCall, policy: ToolPolicy, values: Any) -> Work[None]:
        return inspection.check_values(self._state, call, policy.declaration.check, values)

    # 5. The idempotency key

    def _claim(self, call: OpenCall, write: Write, values: Values | None) -> Work[Admission | None]:
        """For a plain duplicate, the result of the first write."""
        state = self._state
        key = None if write.policy.key is None else (yield from self.writes.name(call, write, values))
        self.writes.move(write, WriteCause.PASSED)
        # The rule on blind retries knows nothing of the run that this one resumes.
        if not (write.policy.declared_write or state.writes.resumed):
            return None
        first = yield from self.writes.clear(call, write, key)
        if first is None:
            return None
        with state.tree.lock:
            if state.attached.log is not None:
                state.attached.log.returned(call.request.id, first)
            self.results.refuse(call, first.text, first.status)
        return Admission(False, first.text or "", substitute=first)

    # 6. Approval

    def _approve(self, call: OpenCall, arguments: str | None, values: Values | None) -> Work[None]:
        state = self._state
        hold = state.enforcement.hold
        why = "marked destructive" if call.destructive else "declared high-impact"
        reason = f"{hold.rule}: {hold.message}" if hold else f"The tool is {why}."
        refusal = yield from ask(state, call.request.tool, arguments, reason)
        with state.tree.lock:
            if hold is not None:
                self._recovery.held(hold, refusal)
            if refusal is not None and state.enforcement.halted is None:
                state.report(checks.APPROVAL, refusal, call)
            if state.tree.metered:
                state.meter(state.context.clock())
            if (
                values is not None
                and self._clear(call)
                and state.context.serializer.arguments(values, call.objects) != arguments
            ):
                state.report(checks.APPROVAL, "The arguments changed while the call was held.", call)

    # 7. The tool, or what stands in for it

    def _hand_over(self, call: OpenCall, values: Values | None) -> Work[Admission]:
        state, write = self._state, call.write
        stand_in = state.attached.stand_in
        with state.tree.lock:
            if not self._clear(call):
                return self._decide(call)
            if write is not None:
                state.writes.ledger.move(write, WriteCause.PASSED)  # authorised
                state.writes.ledger.move(write, WriteCause.PASSED)  # executed
            if stand_in is None or (call.unseen and stand_in.replays):
                return self._decide(call)
            outcome = stand_in.outcome(call.request, write is not None)
            if outcome is None or state.enforcement.halted is not None:
                return self._decide(call)
            call.admitted = True
            if outcome.after_running and values is not None:
                return Admission(True, substitute=outcome)
            if values is None and not stand_in.replays and call.request.tool in state.context.host.declarations:
                call.fault = outcome  # so that the framework meets it where it would meet a real one
                return ALLOWED
        if outcome.error is None:
            rest = self.results.conclude(call, outcome, outcome.text if outcome.is_text else parse(outcome.text))
        else:
            rest = self.results.close(call, None, outcome.status, outcome.error)
        if rest is not None:
            yield from rest
        return Admission(False, outcome.text or "", substitute=outcome)

    # 8. Allow, deny or halt

    def _decide(self, call: OpenCall) -> Admission:
        context, enforcement = self._state.context, self._state.enforcement
        if enforcement.halted is None and not call.objections:
            call.admitted = True
            return ALLOWED
        if enforcement.halted is None:
            finding = call.objections[0]
            # A person's refusal is passed on as it is. It is no mistake of the model's to be repaired.
            if finding.rule == checks.APPROVAL.id:
                return self._deny(call, finding, finding.message)
            cause = describe(finding, context.engine.checks, values=context.settings.hints == "specific")
            if self._recovery.denied(finding, cause):
                return self._deny(call, finding, cause)
        assert enforcement.halted is not None
        self.results.refuse(call, _HALTED)
        return Admission(False, _HALTED, halted=enforcement.halted.again())

    def _deny(self, call: OpenCall, finding: Finding, cause: str) -> Admission:
        text = f"{PREFIX} This call was not run. {cause}"
        self.results.refuse(call, text)
        halted = self._state.enforcement.halted
        return Admission(False, text, halted.again() if halted else None, Denied(text, finding))

    # A fault in any step

    def _broken(self, call_id: str, tool: str | None, error: Exception) -> Admission:
        """A fault lets the call through, unless the run is halted or the tool is high-impact."""
        state, context = self._state, self._state.context
        state.fault(error)
        call = state.calls.get(call_id)
        name = tool or (call.request.tool if call else "")
        if state.enforcement.halted is not None:
            refusal = Admission(False, _HALTED, halted=state.enforcement.halted.again())
        elif context.enforce and (
            context.host.declarations.get(name, UNDECLARED).high_impact
            or context.plan.tool(name).high_impact
            or (call is not None and call.destructive)
        ):
            refusal = Admission(False, _UNCHECKED, denied=Denied(_UNCHECKED))
        else:
            return ALLOWED
        state.calls.pop(call_id, None)
        return refusal

    def _salvage(self, call: OpenCall, error: Exception) -> Admission:
        """The same, for a call that had got past the screen. What was held against it by then still counts."""
        state = self._state
        with state.tree.lock:
            admission = self._broken(call.request.id, call.request.tool, error)
            try:
                if not admission.allowed:
                    self.results.refuse(call, admission.text)
                    return admission
                while self._clear(call) and call.write and state.writes.ledger.move(call.write, WriteCause.PASSED):
                    pass
                return self._decide(call)
            except Exception:
                return admission
