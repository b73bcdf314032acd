"""One session from three accounts that overlap: a hook for each call, one for each batch, and the transcript.

A call is told first by its hook, which can still refuse it. Its result is best told by the transcript, as `check` reads
it there. Any of the three may be missing, so whichever tells of something first is taken, and the others fill the gaps.
"""

from enum import IntEnum

from msgspec import Struct
from msgspec.structs import replace

from offrail.footprint.text import digest
from offrail.model.bounded import keep_newest
from offrail.model.events import CallStarted, Event, Generation, Prompt, RunEnded, ToolResult

_CALLS_KEPT = 512
_PROMPTS_KEPT = 16


class EventOrigin(IntEnum):
    """Who tells of an event. It is stored as the entry's number, for which hooks have no other use."""

    HOOK = 0
    BATCH = 1
    TRANSCRIPT = 2


class HookMerge(Struct, omit_defaults=True):
    calls: dict[str, bool] = {}  # by id: whether it has ended
    prompts: list[int] = []  # digests of those that a hook told and the transcript has not yet
    answered: list[str] = []  # the lanes whose newest answer only a hook has told
    logged: list[str] = []  # the lanes whose transcript arrives

    def add(self, account: int, event: Event) -> Event | None:
        """The event as far as it is news."""
        logged = account == EventOrigin.TRANSCRIPT
        if logged and event.lane not in self.logged:
            self.logged.append(event.lane)
        match event:
            case CallStarted(call):
                if account == EventOrigin.BATCH and call.id in self.calls:
                    return None
                self._open(call.id, event.lane)
            case ToolResult(call_id):
                if self.calls.get(call_id) or (account == EventOrigin.HOOK and event.lane in self.logged):
                    return None
                self.calls[call_id] = True
                keep_newest(self.calls, _CALLS_KEPT)
            case Generation() if logged:
                new = tuple(call for call in event.calls if call.id not in self.calls)
                if len(new) < len(event.calls) or (not event.calls and event.lane in self.answered):
                    event = replace(event, calls=new, late=True)
                for call in new:
                    self._open(call.id, event.lane)
                self._move_on(event.lane)
            case Generation() if event.lane not in self.answered:
                self.answered.append(event.lane)
            case Prompt(text=text):
                key = digest(f"{event.lane} {(text or '').strip()}")
                if not logged:
                    self.prompts = [*self.prompts[1 - _PROMPTS_KEPT :], key]
                elif key in self.prompts:
                    self.prompts.remove(key)
                    return None
            case RunEnded():
                self._move_on(event.lane)
                self.logged = [lane for lane in self.logged if event.lane and lane != event.lane]
        return event

    def _open(self, call_id: str, lane: str) -> None:
        self.calls[call_id] = False
        keep_newest(self.calls, _CALLS_KEPT)
        self._move_on(lane)

    def _move_on(self, lane: str) -> None:
        if lane in self.answered:
            self.answered.remove(lane)
