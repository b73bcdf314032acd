"""What takes the place of the model and the tools for one run of a replay or a drill."""

from typing import Any

from msgspec import Struct

from offrail.model.events import Event, Generation, Status, ToolCall


class CallOutcome(Struct, frozen=True):
    """How a call ended, in enough detail to give it to the agent again."""

    text: str | None
    status: Status | None = None
    is_text: bool = True  # otherwise `text` is the JSON of the value
    error: BaseException | None = None
    after_running: bool = False  # the tool runs first, and its own result is lost
    types: Any = None  # those of the value that JSON does not show; see `replay.values`
    kept: tuple[Any, ...] = ()  # the value itself, if it cannot be rebuilt


class StandIn:
    """One run's part in a rehearsal."""

    replays = False  # then no callback of the user's may touch the world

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

    def outcome(self, call: ToolCall, writes: bool) -> CallOutcome | None:
        """What stands in for this call."""
        return None
