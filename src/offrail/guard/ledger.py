"""The action ledger: what is known of each write.

A write is proposed by the model, validated by the gate, authorised by the policy or a person, and executed by the
tool. What the tool then reports is only an observation. The user's read-back verifies it, and the end of the run
reconciles it. A write that was cut off is unknown, which is not failed: only a read-back leads out of that state. A
partial write is undone by compensation or finished by hand.
"""

from enum import IntEnum, StrEnum, auto
from traceback import walk_tb
from typing import Any

from msgspec import Struct

from offrail.guard.tool_policy import ToolPolicy

SETTLED_KEPT = 256
_CAUSES_READ = 8
_CUT_OFF = (TimeoutError, ConnectionResetError, ConnectionAbortedError, BrokenPipeError)
# HTTP clients and database drivers define their own errors, and offrail imports none of them.
_CUT_OFF_WORDS = ("Timeout", "TimedOut", "Disconnected", "DeadlineExceeded", "ReadError", "RemoteProtocolError")
# By package and class, since offrail imports no framework.
_PAUSES = {("langgraph", "GraphInterrupt"), ("pydantic_ai", "ApprovalRequired"), ("pydantic_ai", "CallDeferred")}


class WriteState(StrEnum):
    PROPOSED = "proposed"
    VALIDATED = "validated"
    AUTHORISED = "authorised"
    EXECUTED = "executed"  # handed to the tool, which has not answered
    OBSERVED = "observed"
    VERIFIED = "verified"
    RECONCILED = "reconciled"
    UNKNOWN = "unknown"
    PARTIAL = "partial"
    COMPENSATED = "compensated"
    FAILED = "failed"
    REJECTED = "rejected"  # it never ran


class WriteCause(IntEnum):
    PASSED = auto()  # the next stage before the tool
    REFUSED = auto()
    SUCCEEDED = auto()
    RAISED = auto()
    CUT_OFF = auto()
    FOUND = auto()  # this and the next two come from a read-back
    FOUND_IN_PART = auto()
    NOT_FOUND = auto()
    UNDONE = auto()
    RUN_ENDED = auto()


TRANSITIONS: dict[tuple[WriteState, WriteCause], WriteState] = {
    (WriteState.PROPOSED, WriteCause.PASSED): WriteState.VALIDATED,
    (WriteState.PROPOSED, WriteCause.REFUSED): WriteState.REJECTED,
    (WriteState.VALIDATED, WriteCause.PASSED): WriteState.AUTHORISED,
    (WriteState.VALIDATED, WriteCause.REFUSED): WriteState.REJECTED,
    (WriteState.AUTHORISED, WriteCause.PASSED): WriteState.EXECUTED,
    (WriteState.AUTHORISED, WriteCause.REFUSED): WriteState.REJECTED,
    (WriteState.EXECUTED, WriteCause.REFUSED): WriteState.REJECTED,
    (WriteState.EXECUTED, WriteCause.SUCCEEDED): WriteState.OBSERVED,
    (WriteState.EXECUTED, WriteCause.RAISED): WriteState.FAILED,
    (WriteState.EXECUTED, WriteCause.CUT_OFF): WriteState.UNKNOWN,
    (WriteState.EXECUTED, WriteCause.FOUND_IN_PART): WriteState.PARTIAL,
    (WriteState.EXECUTED, WriteCause.RUN_ENDED): WriteState.UNKNOWN,
    (WriteState.OBSERVED, WriteCause.FOUND): WriteState.VERIFIED,
    (WriteState.OBSERVED, WriteCause.FOUND_IN_PART): WriteState.PARTIAL,
    (WriteState.OBSERVED, WriteCause.NOT_FOUND): WriteState.FAILED,
    (WriteState.FAILED, WriteCause.FOUND): WriteState.VERIFIED,
    (WriteState.FAILED, WriteCause.FOUND_IN_PART): WriteState.PARTIAL,
    (WriteState.UNKNOWN, WriteCause.SUCCEEDED): WriteState.OBSERVED,  # the tool answered after its run had ended
    (WriteState.UNKNOWN, WriteCause.RAISED): WriteState.FAILED,
    (WriteState.UNKNOWN, WriteCause.FOUND): WriteState.VERIFIED,
    (WriteState.UNKNOWN, WriteCause.FOUND_IN_PART): WriteState.PARTIAL,
    (WriteState.UNKNOWN, WriteCause.NOT_FOUND): WriteState.FAILED,
    (WriteState.PARTIAL, WriteCause.FOUND): WriteState.VERIFIED,
    (WriteState.PARTIAL, WriteCause.NOT_FOUND): WriteState.COMPENSATED,
    (WriteState.PARTIAL, WriteCause.UNDONE): WriteState.COMPENSATED,
    (WriteState.VERIFIED, WriteCause.RUN_ENDED): WriteState.RECONCILED,
}

UNSETTLED = frozenset((WriteState.UNKNOWN, WriteState.PARTIAL))
DONE = frozenset((WriteState.OBSERVED, WriteState.VERIFIED, WriteState.RECONCILED))
WITHOUT_EFFECT = frozenset((WriteState.FAILED, WriteState.COMPENSATED, WriteState.REJECTED))


class PartialCommit(Exception):
    """Raise this from a tool whose write took effect only in part."""


def is_pause(error: BaseException) -> bool:
    """Whether a framework raised this to wait for a person. It starts the call again afterwards."""
    return any((kind.__module__.partition(".")[0], kind.__name__) in _PAUSES for kind in type(error).__mro__)


def is_handover(error: BaseException) -> bool:
    """Whether a tool raised this as its result, to send a LangGraph on to another node."""
    return type(error).__name__ == "ParentCommand" and type(error).__module__.startswith("langgraph")


def cut_off(error: BaseException, depth: int = _CAUSES_READ) -> bool:
    """Whether the call ended without an answer, so that its work may have been done all the same.

    Frameworks and clients wrap such an error in one of their own, so its causes count too.
    """
    if isinstance(error, _CUT_OFF) or not isinstance(error, Exception):
        return True
    if any(word in kind.__name__ for kind in type(error).__mro__ for word in _CUT_OFF_WORDS):
        return True
    causes = error.exceptions if isinstance(error, ExceptionGroup) else (error.__cause__ or _handled_within(error),)
    return depth > 0 and any(cause is not None and cut_off(cause, depth - 1) for cause in causes)


def _handled_within(error: BaseException) -> BaseException | None:
    """The error that the tool was handling when it raised this one; not one that the tool's caller was handling."""
    earlier = error.__context__
    if earlier is None or earlier.__traceback__ is None:
        return None
    handler = earlier.__traceback__.tb_frame
    return earlier if any(frame is handler for frame, _ in walk_tb(error.__traceback__)) else None


def leaves_doubt(error: BaseException) -> bool:
    """Whether a write that raised this may have changed something all the same."""
    return isinstance(error, PartialCommit) or cut_off(error)


class Write(Struct, eq=False):
    """One call of a tool that changes something. `verify` and `compensate` callbacks are handed this."""

    id: str
    tool: str
    arguments: Any
    policy: ToolPolicy
    key: str | None = None
    claimed: bool = False  # the stored key follows this write's state
    result: Any = None
    state: WriteState = WriteState.PROPOSED
    history: list[WriteState] = []  # the states before this one
    run: str = ""  # whose rules saw the call
    sounded_failed: bool = False  # by its wording alone, which frees no key
    undoing: bool = False
    first: "Write | None" = None  # of a duplicate that was not run: the write that holds its key

    def move(self, cause: WriteCause) -> bool:
        """False, and nothing changes, if the table has no such transition."""
        following = TRANSITIONS.get((self.state, cause))
        if following is None:
            return False
        self.history.append(self.state)
        self.state = following
        return True

    def repeats(self, earlier: "Write") -> bool:
        """With no key to tell them apart, any call of a declared write may be the same write in other words."""
        if self.tool != earlier.tool:
            return False
        if self.key is not None:
            return self.key == earlier.key
        if self.policy.declared_write and earlier.state in UNSETTLED:
            return True
        return self.arguments is not None and bool(self.arguments == earlier.arguments)

    def __repr__(self) -> str:
        return f"Write(id={self.id!r}, tool={self.tool!r}, arguments={self.arguments!r}, state={str(self.state)!r})"


class Ledger:
    """The writes of a run and of its child runs."""

    __slots__ = ("changes", "doubted", "writes")

    def __init__(self) -> None:
        self.writes: list[Write] = []
        self.doubted: list[Write] = []  # the agent was not told that these succeeded, yet they may have
        self.changes = 0  # writes that took effect or may have

    def add(self, write: Write) -> None:
        self.writes.append(write)
        if len(self.writes) >= 2 * SETTLED_KEPT + len(self.doubted):
            older, newer = self.writes[:-SETTLED_KEPT], self.writes[-SETTLED_KEPT:]
            self.writes = [
                kept for kept in older if kept.state in UNSETTLED or kept.state is WriteState.EXECUTED
            ] + newer

    def adopt(self, write: Write) -> None:
        """Take over an unsettled write from an earlier run."""
        self.add(write)
        self.doubted.append(write)
        self.changes += 1

    def move(self, write: Write, cause: WriteCause) -> bool:
        counted = write.state is WriteState.EXECUTED or write.state in DONE or write.state in UNSETTLED
        if not write.move(cause):
            return False
        state = write.state
        self.changes += (state is WriteState.EXECUTED or state in DONE or state in UNSETTLED) - counted
        if state in UNSETTLED or (state is WriteState.VERIFIED and WriteState.OBSERVED not in write.history):
            if write not in self.doubted:
                self.doubted.append(write)
        elif self.doubted and write in self.doubted:
            self.doubted.remove(write)
        return True

    def unsettled(self) -> list[Write]:
        return [write for write in self.doubted if write.state in UNSETTLED]

    def obstacle(self, write: Write) -> Write | None:
        """The earlier write that this one could duplicate."""
        return next((earlier for earlier in self.doubted if write.repeats(earlier)), None)
