"""What a run is tied to besides its monitor: a recording, a server, a replay or a drill."""

from collections.abc import Callable
from contextlib import AbstractContextManager, nullcontext
from typing import TYPE_CHECKING

from offrail.guard.callbacks import Work
from offrail.guard.replay.stand_in import StandIn
from offrail.guard.state.context import RunContext
from offrail.model.events import Event
from offrail.model.wire import Note

if TYPE_CHECKING:
    from offrail.guard.keys import Keys
    from offrail.guard.replay.recorder import Recorder, RunLog

AskServer = Callable[[str | None, str | None, str], Work[str | None]]  # the tool, its arguments, and why it is held

_UNRECORDED = nullcontext()


class Attachments:
    __slots__ = ("ask_server", "keys", "log", "recorder", "send_note", "sinks", "stand_in", "unsaved")

    def __init__(self) -> None:
        self.sinks: list[Callable[[Event], None]] = []
        self.stand_in: StandIn | None = None
        self.keys: Keys | None = None
        self.recorder: Recorder | None = None
        self.log: RunLog | None = None
        self.send_note: Callable[[Note], None] | None = None
        self.ask_server: AskServer | None = None
        self.unsaved: list[Callable[[], None]] = []  # work on files, which may block and so waits until no lock is held

    @property
    def replaying(self) -> bool:
        return self.stand_in is not None and self.stand_in.replays

    def rehearse(self, stand_in: StandIn, keys: "Keys") -> None:
        """A rehearsal has keys of its own: it neither finds the real writes nor leaves its own behind."""
        self.stand_in, self.keys = stand_in, keys
        self.sinks.append(stand_in.see)

    def record(self, recorder: "Recorder", context: RunContext) -> None:
        self.recorder, self.log = recorder, recorder.start(context.info, context.plan.redact)
        self.sinks.append(self.log.add)

    def connect(self, send: Callable[[Event | Note], None], ask_server: AskServer) -> None:
        self.send_note, self.ask_server = send, ask_server
        self.sinks.append(send)

    def save_later(self, save: Callable[[], None]) -> None:
        if save not in self.unsaved:
            self.unsaved.append(save)

    def take_unsaved(self) -> list[Callable[[], None]]:
        unsaved, self.unsaved = self.unsaved, []
        return unsaved

    def note(self, note: Note) -> None:
        if self.send_note is not None:
            self.send_note(note)

    def inside_tool(self) -> AbstractContextManager[None]:
        """Needs no lock."""
        return _UNRECORDED if self.log is None else self.log.inside_tool()
