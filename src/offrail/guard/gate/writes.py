"""Taking a write through the ledger: idempotency, read-back, compensation and freshness."""

from functools import partial
from inspect import iscoroutinefunction
from typing import TYPE_CHECKING, Any, Literal
from uuid import uuid4

from msgspec import Struct

from offrail.guard.callbacks import Work
from offrail.guard.ledger import DONE, UNSETTLED, WITHOUT_EFFECT, Write, WriteCause, WriteState
from offrail.guard.replay.stand_in import CallOutcome
from offrail.guard.serializer import Digests, parse
from offrail.guard.state.calls import OpenCall
from offrail.guard.state.run_state import RunState
from offrail.guard.tool_policy import ToolPolicy
from offrail.model.events import Settled, Status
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


class WriteKey(Struct, frozen=True):
    name: str
    former: str | None  # as release 0.1.0 named it, if that differs
    arguments: Digests


class WriteGate:
    """One for each run. Its generators take the run's lock themselves, and never hold it over a callback."""

    __slots__ = ("_observations", "_state")

    def __init__(self, state: RunState) -> None:
        self._state = state
        self._observations: dict[tuple[str, str | None], tuple[float, float]] = {}  # when read, and the limit

    def propose(self, call: OpenCall, policy: ToolPolicy, arguments: Any) -> Write:
        write = call.write = Write(
            call.request.id, call.request.tool, arguments, policy, run=self._state.context.info.id
        )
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

    def name(self, call: OpenCall, write: Write, values: dict[str, Any] | None) -> Work[WriteKey | None]:
        """None if the arguments are not known, as then the write is the same as no other."""
        context, key = self._state.context, write.policy.key
        given = values if values is not None else call.given or write.arguments
        if not isinstance(given, dict):
            context.host.warn_once(f"{write.tool} has a key, but the arguments of a call are not known")
            return None
        if callable(key):
            subject = (yield partial(key, **given)) if iscoroutinefunction(key) else key(**given)
        else:
            subject = [given.get(name) for name in key] if key else given
        if subject is None or (isinstance(subject, list) and all(part is None for part in subject)):
            context.host.warn_once(f"the key of {write.tool} has no value in a call, so all arguments stand for it")
            subject = given
        arguments = context.serializer.digests(given, call.objects)
        named = arguments if subject is given else context.serializer.digests(subject, call.objects)
        if not named.whole:
            context.host.warn_once(f"the key of {write.tool} holds an object too large to compare; key it by an id")
        write.key = f"{write.tool}:{named.exact if named.whole else uuid4().hex}"
        former = None if named.elided or named.printed == named.exact else f"{write.tool}:{named.printed}"
        return WriteKey(write.key, former, arguments)

    def clear(self, call: OpenCall, write: Write, key: WriteKey | None) -> Work[CallOutcome | None]:
        """Object to a write that could duplicate another. For a plain duplicate, return the first one's result."""
        state = self._state
        with state.tree.lock:
            earlier = state.writes.ledger.obstacle(write)
        if earlier is not None:
            if earlier.state in UNSETTLED:
                yield from self.settle(earlier, (yield from self.read_back(earlier)))
            if self._blocked(call, write, earlier):
                return None
        return None if key is None else (yield from self._claim(call, write, key))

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

    def read_back(self, write: Write) -> Work[Reading]:
        state, verify = self._state, write.policy.declaration.verify
        reading: Reading = None
        if verify is not None and write.state is not WriteState.PARTIAL:
            subject = ("verify", write.tool, state.context.serializer.text(write.arguments))
            if state.attached.stand_in is not None and state.attached.stand_in.replays:
                reading = state.attached.stand_in.answer(*subject)
            else:
                try:
                    found = yield partial(verify, write)
                    partly = isinstance(found, str) and found == "partial"
                    reading = None if found is None else "partial" if partly else bool(found)
                except Exception as error:
                    state.fault(error)
                if state.attached.log is not None:
                    state.attached.log.answer(*subject, reading)
        return reading

    def settle(self, write: Write, reading: Reading) -> Work[None]:
        """The rules have seen the write's result, so they are told what has become of it since."""
        write = write.first or write
        before = write.state
        yield from self.apply(write, reading)
        status = Status.OK if write.state in DONE else Status.ERROR if write.state in WITHOUT_EFFECT else None
        if status is not None and write.state is not before:
            with self._state.tree.lock:
                for state in self._state.lineage():
                    if state.context.info.id == write.run:
                        state.feed(Settled(write.id, write.tool, status, at=state.context.clock()))

    def apply(self, write: Write, reading: Reading) -> Work[None]:
        state, compensate = self._state, write.policy.declaration.compensate
        with state.tree.lock:
            reported_done = write.state is WriteState.OBSERVED and not write.sounded_failed
            if reading is not None:
                self.move(write, _READINGS[reading])
            if write.undoing:  # another thread or task is at it
                return
            undo = write.undoing = (
                write.state is WriteState.PARTIAL and compensate is not None and state.context.enforce
            )
        if undo and compensate is not None:
            try:
                if not state.attached.replaying:
                    yield partial(compensate, write)
                self.move(write, WriteCause.UNDONE)
            except Exception as error:
                state.fault(error)
            finally:
                write.undoing = False
        with state.tree.lock:
            details: dict[str, Any] = {"tool": write.tool, "key": write.id, "evidence": {"write": write.id}}
            if write.state is WriteState.PARTIAL:
                state.report(checks.PARTIAL, f"{write.tool} took effect only in part.", **details)
            elif reported_done and write.state is WriteState.FAILED:
                state.report(checks.UNCONFIRMED, f"{write.tool} reported a write that is not there.", **details)

    @staticmethod
    def correct(write: Write, text: str | None, status: Status | None) -> tuple[str | None, Status | None]:
        confirmed = write.state in DONE and WriteState.OBSERVED in write.history and not write.sounded_failed
        if write.history[-1] is WriteState.EXECUTED or confirmed or write.state not in _CORRECTIONS:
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

    def _claim(self, call: OpenCall, write: Write, key: WriteKey) -> Work[CallOutcome | None]:
        state, ledger = self._state, self._state.writes.ledger
        entry = yield from self._take_key(write, key)
        if entry is not None and entry.state in UNSETTLED and ledger.obstacle(write) is None:
            # Left by another run, or by a process that died.
            earlier = _stored_write(write, entry)
            with state.tree.lock:
                ledger.adopt(earlier)
            yield from self.apply(earlier, (yield from self.read_back(earlier)))
            if self._blocked(call, write, earlier):
                return None
            entry = yield from self._take_key(write, key)
        if entry is None:
            return None
        with state.tree.lock:
            if entry.state in UNSETTLED:
                state.report(checks.UNKNOWN, f"The outcome of an earlier write with this key is {entry.state}.", call)
                return None
            same = entry.arguments in (key.arguments.exact, key.arguments.printed)
            if entry.state in DONE and state.context.enforce:
                holders = (held for held in reversed(ledger.writes) if held.key == entry.key and held.state in DONE)
                write.first = next(holders, None) or _stored_write(write, entry)
            if entry.state in DONE and same and entry.outcome.text is not None:
                message = f"{write.tool} was already run with this key, and its result was kept."
                state.report(checks.DUPLICATE, message, call)
                return entry.outcome if state.context.enforce else None
            how = "is still running" if entry.state is WriteState.EXECUTED else "was already run"
            message = f"{write.tool} {how} with this key{'' if same else ', with other arguments'}."
            state.report(checks.DUPLICATE, message, call, severity=Severity.WARNING)
        return None

    def _take_key(self, write: Write, key: WriteKey) -> "Work[KeyRecord | None]":
        state, keys = self._state, self._state.keys

        def take() -> "KeyRecord | None":
            try:
                entry = keys.claim(key.name, key.arguments.exact, key.former)
            except Exception as error:
                if write.policy.high_impact and state.context.enforce:
                    raise
                state.fault(error)
                entry = keys.claim_in_memory(key.name, key.arguments.exact)
            with state.tree.lock:
                write.claimed = entry is None
                cancelled = write.claimed and write.state is WriteState.REJECTED  # while this waited on a thread
            if cancelled:
                keys.update(key.name, WriteState.EXECUTED, WriteState.REJECTED)
                keys.flush()
            return entry

        return (yield take) if keys.on_disk else take()


def _stored_write(write: Write, entry: "KeyRecord") -> Write:
    """The write of another run that holds this one's key. What its tool reported is no fault of this run's."""
    stored = Write(f"before-{write.id}", write.tool, write.arguments, write.policy, entry.key, state=entry.state)
    stored.claimed = stored.sounded_failed = True
    return stored


def _values(arguments: Any) -> set[str]:
    given = arguments.values() if isinstance(arguments, dict) else ()
    return {str(value) for value in given if isinstance(value, str | int) and not isinstance(value, bool)}
