"""Taking a write through the ledger: idempotency, read-back, compensation and freshness."""

from functools import partial
from hashlib import sha256
from typing import TYPE_CHECKING, Any, Literal

import msgspec

from offrail.guard.callbacks import Work
from offrail.guard.ledger import DONE, UNSETTLED, Write, WriteCause, WriteState
from offrail.guard.replay.stand_in import CallOutcome
from offrail.guard.serializer import parse
from offrail.guard.state.calls import OpenCall
from offrail.guard.state.run_state import RunState
from offrail.guard.tool_policy import ToolPolicy
from offrail.model.events import Status
from offrail.model.findings import Severity
from offrail.rules import guard as checks

if TYPE_CHECKING:
    from offrail.guard.keys import KeyRecord

Reading = bool | Literal["partial"] | None

_READINGS: dict[object, WriteCause] = {
    True: WriteCause.FOUND,
    False: WriteCause.NOT_FOUND,
    "partial": WriteCause.FOUND_IN_PART,
}
_BEFORE_THE_TOOL = (WriteState.VALIDATED, WriteState.AUTHORISED, WriteState.EXECUTED)
_OBSERVATIONS_KEPT = 256
# What the engine is told, where the read-back knows better than the tool.
_CORRECTIONS = {
    WriteState.VERIFIED: (Status.OK, "A read-back found that the write took effect."),
    WriteState.FAILED: (Status.ERROR, "A read-back found that the write did not take effect."),
    WriteState.COMPENSATED: (Status.ERROR, "The write took effect in part and was undone."),
    WriteState.PARTIAL: (Status.ERROR, "The write took effect only in part."),
}


class WriteGate:
    """One for each run. Its generators take the run's lock themselves, and never hold it over a callback."""

    __slots__ = ("_observations", "_state")

    def __init__(self, state: RunState) -> None:
        self._state = state
        self._observations: dict[tuple[str, str | None], tuple[float, float]] = {}  # when read, and the limit

    def propose(self, call: OpenCall, policy: ToolPolicy, arguments: Any) -> Write:
        write = call.write = Write(call.request.id, call.request.tool, arguments, policy)
        self._state.writes.ledger.add(write)
        return write

    def observed(self, call: OpenCall, now: float, fresh_s: float) -> None:
        subject = (call.request.tool, call.request.arguments)
        self._observations.pop(subject, None)
        self._observations[subject] = (now, fresh_s)
        if len(self._observations) > _OBSERVATIONS_KEPT:
            del self._observations[next(iter(self._observations))]

    def check_freshness(self, call: OpenCall, write: Write) -> None:
        """Of each tool's results, a write rests on the newest of those that share most arguments with it."""
        now = self._state.context.clock() if self._observations else None
        if now is None:
            return
        relied: dict[str, tuple[int, float, float]] = {}
        for (tool, arguments), (at, limit) in self._observations.items():
            shared = len(_values(write.arguments) & _values(parse(arguments)))
            relied[tool] = max(relied.get(tool, (0, at, limit)), (shared, at, limit))
        for tool, (_, at, limit) in relied.items():
            if now - at > limit:
                message = f"The result of {tool} is {now - at:.0f} s old, and its `fresh_s` is {limit:g}."
                self._state.report(checks.STALE, message, call, evidence={"where": f"the result of {tool}"})
                return

    def clear(self, call: OpenCall, write: Write) -> Work[CallOutcome | None]:
        """Object to a write that could duplicate another. For a plain duplicate, return the first one's result."""
        state = self._state
        with state.tree.lock:
            earlier = state.writes.ledger.obstacle(write)
        if earlier is not None:
            if earlier.state in UNSETTLED:
                yield from self.read_back(earlier)
            if self._blocked(call, write, earlier):
                return None
        if write.policy.key is None:
            return None
        return (yield from self._claim(call, write))

    def name(self, write: Write, values: dict[str, Any] | None) -> None:
        key = write.policy.key
        if key is None:
            return
        if callable(key):
            subject = key(**(write.arguments if values is None else values))
        else:
            subject = [write.arguments.get(name) for name in key] if key else write.arguments
        write.key = f"{write.tool}:{self._digest(subject)}"

    def move(self, write: Write, cause: WriteCause, outcome: CallOutcome | None = None) -> None:
        state = self._state
        with state.tree.lock:
            before = write.state
            if state.writes.ledger.move(write, cause) and write.claimed and write.state not in _BEFORE_THE_TOOL:
                # A key is claimed as executed.
                self._store(write, WriteState.EXECUTED if before in _BEFORE_THE_TOOL else before, outcome)

    def _store(self, write: Write, before: WriteState, outcome: CallOutcome | None = None) -> None:
        state = self._state
        try:
            state.keys.update(write.key or "", before, write.state, outcome)
            if state.keys.on_disk:
                state.attached.save_later(state.keys.flush)
        except Exception as error:
            state.fault(error)

    def read_back(self, write: Write) -> Work[None]:
        state, verify = self._state, write.policy.declaration.verify
        reading = None
        if verify is not None and write.state is not WriteState.PARTIAL:
            subject = ("verify", write.tool, state.context.serializer.text(write.arguments))
            if state.attached.stand_in is not None and state.attached.stand_in.replays:
                reading = state.attached.stand_in.answer(*subject)
            else:
                try:
                    found = yield partial(verify, write)
                    reading = found if found is None or (isinstance(found, str) and found == "partial") else bool(found)
                except Exception as error:
                    state.fault(error)
                if state.attached.log is not None:
                    state.attached.log.answer(*subject, reading)
        yield from self.settle(write, reading)

    def settle(self, write: Write, reading: Reading) -> Work[None]:
        state = self._state
        reported_done = write.state is WriteState.OBSERVED
        if reading is not None:
            self.move(write, _READINGS[reading])
        compensate = write.policy.declaration.compensate
        if write.state is WriteState.PARTIAL and compensate is not None and state.context.enforce:
            try:
                if not state.attached.replaying:
                    yield partial(compensate, write)
                self.move(write, WriteCause.UNDONE)
            except Exception as error:
                state.fault(error)
        with state.tree.lock:
            details: dict[str, Any] = {"tool": write.tool, "key": write.id, "evidence": {"write": write.id}}
            if write.state is WriteState.PARTIAL:
                state.report(checks.PARTIAL, f"{write.tool} took effect only in part.", **details)
            elif reported_done and write.state is WriteState.FAILED:
                state.report(checks.UNCONFIRMED, f"{write.tool} reported a write that is not there.", **details)

    @staticmethod
    def correct(write: Write, text: str | None, status: Status | None) -> tuple[str | None, Status | None]:
        if write.history[-1] is WriteState.EXECUTED or (write.state in DONE and WriteState.OBSERVED in write.history):
            return text, status
        corrected, remark = _CORRECTIONS[write.state]
        return (remark if corrected is Status.OK else f"{text}\n{remark}"), corrected

    def _blocked(self, call: OpenCall, write: Write, earlier: Write) -> bool:
        state = self._state
        with state.tree.lock:
            if earlier.state in DONE and write.repeats(earlier):
                message = f"The read-back found that the earlier call of {write.tool} took effect."
                state.report(checks.DUPLICATE, message, call, severity=Severity.WARNING)
            elif earlier.state in UNSETTLED:
                message = f"The outcome of the earlier write {earlier.id} of {write.tool} is {earlier.state}."
                state.report(checks.UNKNOWN, message, call)
            return bool(call.objections)

    def _claim(self, call: OpenCall, write: Write) -> Work[CallOutcome | None]:
        state, key, arguments = self._state, write.key or "", self._digest(write.arguments)
        entry = yield from self._take_key(write, arguments)
        if entry is not None and entry.state in UNSETTLED and state.writes.ledger.obstacle(write) is None:
            # Left by another run, or by a process that died.
            earlier = Write(f"before-{write.id}", write.tool, write.arguments, write.policy, key, state=entry.state)
            earlier.claimed = True
            with state.tree.lock:
                state.writes.ledger.adopt(earlier)
            yield from self.read_back(earlier)
            if self._blocked(call, write, earlier):
                return None
            entry = yield from self._take_key(write, arguments)
        if entry is None:
            return None
        with state.tree.lock:
            if entry.state in UNSETTLED:
                return None
            if entry.state in DONE and entry.arguments == arguments and entry.outcome.text is not None:
                message = f"{write.tool} was already run with this key, and its result was kept."
                state.report(checks.DUPLICATE, message, call)
                return entry.outcome if state.context.enforce else None
            how = "is still running" if entry.state is WriteState.EXECUTED else "was already run"
            differing = "" if entry.arguments == arguments else ", with other arguments"
            message = f"{write.tool} {how} with this key{differing}."
            state.report(checks.DUPLICATE, message, call, severity=Severity.WARNING)
        return None

    def _take_key(self, write: Write, arguments: str) -> "Work[KeyRecord | None]":
        state, keys = self._state, self._state.keys

        def take() -> "KeyRecord | None":
            try:
                entry = keys.claim(write.key or "", arguments)
            except Exception as error:
                if write.policy.high_impact and state.context.enforce:
                    raise
                state.fault(error)
                entry = keys.claim_in_memory(write.key or "", arguments)
            with state.tree.lock:
                write.claimed = entry is None
                cancelled = write.claimed and write.state is WriteState.REJECTED  # while this waited on a thread
            if cancelled:
                keys.update(write.key or "", WriteState.EXECUTED, WriteState.REJECTED)
                keys.flush()
            return entry

        return (yield take) if keys.on_disk else take()

    def _digest(self, value: Any) -> str:
        plain = value if isinstance(value, str) else parse(self._state.context.serializer.text(value))
        return sha256(msgspec.json.encode(plain, order="sorted")).hexdigest()


def _values(arguments: Any) -> set[str]:
    given = arguments.values() if isinstance(arguments, dict) else ()
    return {str(value) for value in given if isinstance(value, str | int) and not isinstance(value, bool)}
