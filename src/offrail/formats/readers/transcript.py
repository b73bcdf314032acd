"""What the logs of agents have in common: one file is one run, and its lines become events."""

from collections.abc import Iterable
from typing import Any, ClassVar

from msgspec.structs import astuple, replace

from offrail.formats.parsing.content import json_of, shown
from offrail.formats.parsing.messages import merged
from offrail.formats.parsing.values import label
from offrail.formats.readers.injected import prompts
from offrail.formats.readers.reader import BadInput, Found, Reader
from offrail.model.events import (
    CallStarted,
    Compaction,
    Data,
    Event,
    Gap,
    Generation,
    Outcome,
    Prompt,
    Recording,
    RunEnded,
    RunInfo,
    ToolCall,
    ToolResult,
    Usage,
)

INHERITED = Gap(Data.EARLIER_CALLS, "the run continues another, whose steps are checked in its own log")
NO_STEPS = Gap(Data.CALLS, "the log holds no reply of the model")


class TranscriptReader(Reader):
    name: ClassVar[str]  # of the agent, unless the log gives another
    whole_context: ClassVar[bool] = False  # whether the log holds all that the model was told

    def __init__(self, source: str) -> None:
        super().__init__(source)
        self.events: list[Event] = []
        self.agent = self.name
        self.id: str | None = None
        self.task: str | None = None
        self.parent: str | None = None
        self.outcome: Outcome | None = None
        self._lost: str | None = None

    def add(self, record: dict[str, Any], source: str) -> Found:
        self.read(record)
        return ()

    def read(self, record: dict[str, Any]) -> None:
        """Append the record's events."""
        raise NotImplementedError

    def lose(self, reason: str) -> None:
        self._lost = self._lost or reason

    def unknown(self, kind: Any) -> None:
        """For a record that holds some of the agent's work, in a shape that a later version of the agent brought."""
        self.lose(f"the log has entries of a kind that offrail does not read: {(label(kind) or 'no type')[:40]}")

    def note_unread(self, parts: list[dict[str, Any]], call_type: str) -> None:
        """Look among a reply's parts for a call of another type than the one that is read."""
        for part in parts:
            if part.get("type") != call_type and ("name" in part or "callID" in part):
                self.unknown(part.get("type"))

    def user(self, text: str | None, at: float | None = None, lane: str = "") -> None:
        self.events += prompts(text, at, lane)

    def reply(self, reply: Generation, *, continues: bool) -> None:
        """``continues`` says that it may be a further piece of the reply just before it."""
        last = self.events[-1] if self.events else None
        if continues and isinstance(last, Generation) and last.lane == reply.lane:
            self.events[-1] = merged([replace(piece, text=piece.text or "") for piece in (last, reply)])
        else:
            self.events.append(reply)

    def compacted(self, summary: str | None, at: float | None, lane: str = "") -> None:
        self.events += [Compaction(at=at, lane=lane), Prompt("system", summary, at=at, lane=lane)]

    def info(self) -> RunInfo:
        session = None if self.whole_context else self.id  # tries of one task share an id, and no evidence
        return RunInfo(self.id or self.source, self.agent, self.task, self.parent, session)

    def finish(self) -> Found:
        has_steps = any(isinstance(event, Generation | CallStarted) for event in self.events)
        if self._lost and not has_steps:
            return [BadInput(self.source, f"read as {self.name}, it gives no steps: {self._lost}")]
        if not self.events:
            return ()
        opening: list[Event] = [] if self.whole_context else [Prompt("system", None)]
        if self._lost:
            opening.append(Gap(Data.CALLS, self._lost))
        elif not has_steps:
            opening.append(NO_STEPS)
        return [Recording(self.info(), [*opening, *self.events, RunEnded(self.outcome)], self.source)]


class Trajectory(TranscriptReader):
    """A whole run in one JSON document. A file may hold several, one after another."""

    def add(self, record: dict[str, Any], source: str) -> Found:
        run = type(self)(source.removesuffix(":1"))
        run.read(record)
        return TranscriptReader.finish(run)

    def finish(self) -> Found:
        return ()


def blocks(content: Any) -> list[dict[str, Any]]:
    """A message's content as a list of parts."""
    return content if type(content) is list else [] if content is None else [{"type": "text", "text": content}]


def tool_call(call_id: Any, tool: Any, arguments: Any) -> ToolCall:
    return ToolCall(label(call_id) or "", label(tool) or "tool", json_of(arguments))


def shell_call(call_id: Any, command: str) -> ToolCall:
    """For agents whose model writes a command into its reply."""
    return tool_call(call_id, "bash", {"command": shown(command)})


def as_background(history: Iterable[Event]) -> list[Event]:
    """History that was copied from another run: what the model was told still holds, but the steps are not its own."""
    told = (event for event in history if isinstance(event, Prompt))
    return [INHERITED, *(replace(prompt, role="system", at=None) for prompt in told)]


def after_last_step(events: list[Event]) -> int:
    steps = (index for index in reversed(range(len(events))) if isinstance(events[index], Generation | ToolResult))
    return next(steps, -1) + 1


def share(total: Usage | None, events: list[Event], start: int = 0) -> None:
    """Where a log gives totals, divide what its replies from ``start`` on do not account for evenly among them."""
    replies = {index: event for index in range(start, len(events)) if isinstance(event := events[index], Generation)}
    if total is None or not replies:
        return
    own = [astuple(reply.usage or Usage()) for reply in replies.values()]
    rest = [max((whole or 0) - sum(row[n] or 0 for row in own), 0) for n, whole in enumerate(astuple(total))]
    for place, ((index, reply), row) in enumerate(zip(replies.items(), own, strict=True)):
        fresh, output, read, written = (row[n] + (rest[n] + place) // len(own) for n in range(4))
        usd = (row[4] or 0.0) + rest[4] / len(own) if total.usd else row[4]
        events[index] = replace(reply, usage=Usage(fresh, output, read, written, usd))
