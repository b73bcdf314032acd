"""Closing a call: its result goes to the ledger, the recording and the rules."""

from typing import Any

from offrail.footprint.status import read_status
from offrail.footprint.text import Text
from offrail.guard.callbacks import Work
from offrail.guard.gate.inspection import Streak
from offrail.guard.gate.writes import WriteGate
from offrail.guard.ledger import PartialCommit, Write, WriteCause, WriteState
from offrail.guard.replay.stand_in import CallOutcome
from offrail.guard.serializer import cut_off, error_text
from offrail.guard.state.calls import OpenCall
from offrail.guard.state.run_state import RunState
from offrail.model.events import Status, ToolResult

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
        self, call: OpenCall, value: Any, status: Status | None, error: BaseException | None
    ) -> Work[None] | None:
        """Record how a call ended. Returns the rest of the work if the user's callbacks must be asked first."""
        context = self._state.context
        if error is None:
            return self.conclude(
                call, CallOutcome(context.serializer.text(value), status, isinstance(value, str)), value
            )
        writing = call.write is not None or (call.policy is None and context.policy(call.request.tool).writes)
        status = status or (Status.UNKNOWN if writing and cut_off(error) else Status.ERROR)
        return self.conclude(call, CallOutcome(error_text(error), status, error=error), None)

    def conclude(self, call: OpenCall, got: CallOutcome, value: Any) -> Work[None] | None:
        state, write = self._state, call.write
        with state.tree.lock:
            if state.calls.get(call.request.id) is not call:
                return None
            del state.calls[call.request.id]
            if state.attached.log is not None:
                state.attached.log.returned(call.request.id, got)
            if write is not None:
                write.result = value
                status = read_status(None if got.text is None else Text.of(got.text), got.status)
                cause = WriteCause.FOUND_IN_PART if isinstance(got.error, PartialCommit) else _CAUSES[status]
                self._writes.move(write, cause, got if cause is WriteCause.SUCCEEDED else None)
                if write.policy.declaration.verify is not None or write.state is WriteState.PARTIAL:
                    return self._close_write(call, write, got.text, got.status)
            self._record(call, got.text, got.status)
        return None

    def refuse(self, call: OpenCall, text: str | None, status: Status | None = Status.DENIED) -> None:
        """The call does not run, and ``text`` is its result. The lock is held."""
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

    def _close_write(self, call: OpenCall, write: Write, text: str | None, status: Status | None) -> Work[None]:
        try:
            if write.state is not WriteState.REJECTED:
                yield from self._writes.read_back(write)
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
