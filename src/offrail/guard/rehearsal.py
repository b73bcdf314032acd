"""The seam through which a replay or a drill takes the place of the outside world."""

from collections.abc import Iterator
from contextlib import contextmanager
from typing import TYPE_CHECKING, Any, TypeVar

from msgspec import Struct

from offrail.model.errors import InputError
from offrail.model.events import Event, Generation, Status, ToolCall

if TYPE_CHECKING:
    from offrail.guard.state.run_state import RunState


class CallOutcome(Struct, frozen=True):
    """How a call ended, in enough detail to give it to the agent again."""

    text: str | None
    status: Status | None = None
    is_text: bool = True  # otherwise `text` is the JSON of the value
    error: BaseException | None = None
    after_running: bool = False  # the tool runs first, and its own result is lost


class StandIn:
    """One run's part in a rehearsal."""

    replays = False  # then no callback of the user's may touch the world

    def __init__(self, rehearsal: "Rehearsal") -> None:
        self.rehearsal = rehearsal

    def see(self, event: Event) -> None:
        """An event of the run, before the rules get it."""

    def reply(self) -> Generation | None:
        """What stands in for the next model reply."""
        return None

    def response(self) -> CallOutcome | None:
        """The same, as the function under `Guard.model` returned it."""
        return None

    def answer(self, kind: str, tool: str | None, arguments: str | None) -> Any:
        """In a replay, what an approver or a read-back said of this call."""
        return None

    def invoked(self, call: ToolCall, arguments: str | None) -> None:
        """The agent's code carries out a call of the model's with these arguments, which may be others."""

    def serve(self, call: ToolCall, writes: bool) -> CallOutcome | None:
        """What stands in for this call."""
        return None


class Rehearsal:
    def __init__(self) -> None:
        from offrail.guard.keys import Keys

        self.keys = Keys(None)

    def join(self, state: "RunState", prompt: str | None) -> StandIn:
        raise NotImplementedError


R = TypeVar("R", bound=Rehearsal)

# Not a context variable: an agent that starts its run on another thread must not reach the real tools.
current: Rehearsal | None = None


@contextmanager
def rehearsing(rehearsal: R) -> Iterator[R]:
    global current
    if current is not None:
        raise InputError("a replay or a drill is already under way in this process")
    current = rehearsal
    try:
        yield rehearsal
    finally:
        current = None
