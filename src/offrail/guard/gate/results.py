"""Closing a call: its result goes to the ledger, the recording and the rules."""

from typing import Any

from offrail.footprint.status import read_status
from offrail.footprint.text import Text
from offrail.guard.callbacks import Work
from offrail.guard.gate.declines import explicit_status
from offrail.guard.gate.inspection import Streak
from offrail.guard.gate.writes import WriteGate
from offrail.guard.ledger import (
    DONE,
    PartialCommit,
    Write,
    WriteCause,
    WriteState,
    cut_off,
    is_handover,
    is_pause,
    leaves_doubt,
)
from offrail.guard.replay.stand_in import CallOutcome
from offrail.guard.replay.values import describe
from offrail.guard.serializer import error_text
from offrail.guard.state.calls import OpenCall
from offrail.guard.state.run_state import RunState
from offrail.guard.stops import Halted
from offrail.model.events import Status, ToolResult, Wait

UNKEPT = object()  # in place of a result that was too large to keep

_CAUSES = {
    Status.OK: WriteCause.SUCCEEDED,
    Status.ERROR: WriteCause.RAISED,
    Status.UNKNOWN: WriteCause.CUT_OFF,
    Status.DENIED: WriteCause.REFUSED,
}


class CallResults:
    """One for each run."""

    __slots__ = ("_state", "_streak", "_writes")

    def __init__(self, state: RunState, writes: WriteGate, streak: Streak) -> None:
        self._state = state
        self._writes = writes
        self._streak = streak

    def close(
        self, call: OpenCall, value: Any, status: Status | None, error: BaseException | None, lazy: str | None = None
    ) -> Work[None] | None:
        """Record how a call ended. Returns the rest of the work if the user's callbacks must be asked first.

        For a ``lazy`` result, such as a generator, ``value`` is what it gave.
        """
        if error is None:
            return self.conclude(call, self._outcome(call, value, status, lazy), value)
        if is_pause(error):
            self._pause(call)
            return None
        if status is None:
            policy = call.policy or self._state.context.policy(call.request.tool)
            # A halt or a denial within the tool cuts it off at the guard's own hand.
            doubt = cut_off(error) or (policy.declared_write and call.admitted and isinstance(error, Halted))
            status = Status.OK if is_handover(error) else Status.UNKNOWN if policy.writes and doubt else Status.ERROR
        return self.conclude(call, CallOutcome(error_text(error), status, error=error), None)

    def close_function(
        self,
        call: OpenCall,
        value: Any,
        error: BaseException | None,
        lazy: str | None = None,
        status: Status | None = None,
    ) -> Work[None] | None:
        """The same, from a decorated function. Within an integration it only sees to what that could get wrong."""
        state, write = self._state, call.write
        try:
            if call.objects:
                state.context.serializer.used(call.objects)
            if error is None and not call.hosted:
                return self.conclude(call, self._outcome(call, value, status, lazy), value)
            # A framework may hide a write's timeout from its integration, or retry the write out of its sight.
            doubted = write is not None and (status or (isinstance(error, Exception) and leaves_doubt(error)))
            if not call.hosted or doubted:
                return self.close(call, value, status, error, lazy)
            if write is not None and write.claimed and error is None:
                # If the framework goes on to fail over the result, the write has happened all the same.
                got = self._outcome(call, value, None, lazy)
                if _cause(write, got) is WriteCause.SUCCEEDED:
                    write.result = value
                    self._writes.move(write, WriteCause.SUCCEEDED, got)
        except Exception as fault:
            state.fault(fault)
        return None

    def conclude(self, call: OpenCall, got: CallOutcome, value: Any) -> Work[None] | None:
        state, write = self._state, call.write
        with state.tree.lock:
            if call.closed:
                return None
            call.closed = True
            if write is not None and write.state not in DONE:
                write.result = value
                cause = _cause(write, got)
                self._writes.move(write, cause, got if cause is WriteCause.SUCCEEDED else None)
            if state.calls.get(call.request.id) is not call:  # its id was used again, or too many calls were open
                return None
            del state.calls[call.request.id]
            if state.attached.log is not None:
                state.attached.log.returned(call.request.id, got)
            if write is not None and (write.policy.declaration.verify is not None or write.state is WriteState.PARTIAL):
                return self._close_write(call, write, got.text, got.status)
            self._record(call, got.text, got.status)
        return None

    def refuse(self, call: OpenCall, text: str | None, status: Status | None = Status.DENIED) -> None:
        """The call does not run, and ``text`` is its result. The lock is held."""
        call.closed = True
        self._state.calls.pop(call.request.id, None)
        if call.write is not None:
            self._writes.move(call.write, WriteCause.REFUSED)
        self._record(call, text, status)

    def release(self, call: OpenCall) -> None:
        """The framework paused the call before it did anything. The lock is held."""
        if call.write is not None:
            self._writes.move(call.write, WriteCause.REFUSED)
        call.admitted = call.claimed = call.hosted = call.unseen = False
        call.write = call.started = None

    def _pause(self, call: OpenCall) -> None:
        state = self._state
        with state.tree.lock:
            self.release(call)
            call.paused = True
            state.feed(Wait("person", "the framework paused a call", at=state.context.clock()))

    def _outcome(self, call: OpenCall, value: Any, status: Status | None, lazy: str | None) -> CallOutcome:
        state = self._state
        text, is_text = None if value is UNKEPT else state.context.serializer.text(value), isinstance(value, str)
        if state.attached.log is None and not (call.write and call.write.claimed):
            return CallOutcome(text, status, is_text)
        opaque: list[object] = []
        types = None if is_text or text is None else describe(value, opaque)
        noted = {"lazy": lazy, "value": types} if lazy or types else None
        return CallOutcome(text, status, is_text, types=noted, kept=(value,) if opaque else ())

    def _close_write(self, call: OpenCall, write: Write, text: str | None, status: Status | None) -> Work[None]:
        try:
            if write.state is not WriteState.REJECTED:
                yield from self._writes.apply(write, (yield from self._writes.read_back(write)))
        finally:
            with self._state.tree.lock:
                self._record(call, *self._writes.correct(write, text, status))

    def _record(self, call: OpenCall, text: str | None, status: Status | None) -> None:
        state, request = self._state, call.request
        now = state.context.clock()
        if state.context.enforce:
            self._streak.add(state, request, text, now)
        if call.policy is not None and call.policy.fresh_s and now is not None and status in (None, Status.OK):
            self._writes.observed(call, now, call.policy.fresh_s)
        state.feed(ToolResult(request.id, text, status, call.duration_s, at=now, lane=call.lane))


def _cause(write: Write, got: CallOutcome) -> WriteCause:
    if isinstance(got.error, PartialCommit):
        return WriteCause.FOUND_IN_PART
    result = None if got.text is None else Text.of(got.text)
    status = read_status(result, got.status)
    if write.claimed and result is not None and got.status in (None, Status.OK) and status is not Status.UNKNOWN:
        # Wording is a guess, and a wrong one here would run the write twice.
        explicit = explicit_status(result.data)
        write.sounded_failed = status is not Status.OK and explicit is Status.OK
        status = explicit
    return _CAUSES[status]
