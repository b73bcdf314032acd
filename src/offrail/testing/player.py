"""One run of a replay: it gives the recorded replies, and compares all else that the agent does.

Prompts, tool lists, replies and the end must come in the recorded order. The calls between two of those must too,
unless the recording had calls side by side. Results may come in any order.
"""

import json
import re
from collections.abc import Callable, Iterator
from difflib import unified_diff
from typing import Any

from msgspec import structs, to_builtins

from offrail.guard.replay.recorder import ReturnedValue, Script, masked, question
from offrail.guard.replay.stand_in import CallOutcome, StandIn
from offrail.guard.replay.values import find_class
from offrail.guard.serializer import parse
from offrail.guard.state.run_state import RunState
from offrail.guard.stops import Halted
from offrail.model.events import (
    CallStarted,
    Event,
    Generation,
    Prompt,
    Recording,
    RunEnded,
    Status,
    ToolCall,
    ToolResult,
    Tools,
)

_DIFF_LINES = 60
_NUMBERS = re.compile(r' <#\d+>(?=")| \d+(?=>")')
_RECEIVER = re.compile(r'\n *"self": "<#\d+>",?')
_COMPARED = (Prompt, Tools, Generation, CallStarted, ToolResult, RunEnded)


class Diverged(Halted, AssertionError):
    """The agent did something else than the recording has at `step`. It is stopped there, in any mode."""

    def __init__(self, run: str, step: int, what: str, diff: str) -> None:
        super().__init__(f"run {run} diverged at step {step}: {what}\n{diff}".rstrip())
        self.run, self.step, self.diff = run, step, diff

    def again(self) -> "Diverged":
        return self


class Player(StandIn):
    replays = True

    def __init__(self, state: RunState, recording: Recording, script: Script, travel: Callable[[float], None]) -> None:
        self.recording = recording
        self.diverged: Diverged | None = None
        self._state = state
        self._script = script
        self._travel = travel
        self._redact = state.context.plan.redact
        self._mask = self._redact.narrow if script.version == 1 else self._redact.for_run().alike
        self._steps = list(_steps(recording.events))
        nested = set(script.nested)
        # Reversed, so that taking the next one is cheap.
        self._left = [i for i, e in enumerate(recording.events) if isinstance(e, _COMPARED) and i not in nested][::-1]
        self._ids: dict[str, str] = {}  # the recorded id of each live call that the guard numbered itself
        self._now: float | None = None
        state.context.clock = self.now

    def now(self) -> float | None:
        if self._left:
            self._now = self.recording.events[self._left[-1]].at or self._now
        return self._now

    def see(self, event: Event) -> None:
        if self.diverged is not None or not isinstance(event, _COMPARED):
            return
        shown = _show(masked(event, self._mask))
        candidates = list(self._candidates(event))
        index = next((i for i in candidates if _matches(self._recorded(i), event, shown)), None)
        if index is None:
            expected = candidates[:1] or self._left[-1:]
            recorded = _show(self._recorded(expected[0])) if expected else ""
            self.diverge("the agent did something else", recorded, shown)
            return
        self._take(index)
        match = self.recording.events[index]
        if isinstance(event, CallStarted) and isinstance(match, CallStarted):
            self._ids[event.call.id] = match.call.id
        if match.at is not None:
            self._travel(match.at)

    def reply(self) -> Generation | None:
        """After a divergence this is an empty reply, so that the provider is not called even then."""
        event = self.recording.events[self._left[-1]] if self._left else None
        if not isinstance(event, Generation):
            self.diverge("the agent called the model", _show(event) if event else "", "a model call")
        return event if isinstance(event, Generation) and self.diverged is None else Generation("")

    def response(self) -> CallOutcome | None:
        reply = self.reply()
        if reply is None or self.diverged is not None:
            return CallOutcome("")
        remark = self._script.remarks.get(self._left[-1], ReturnedValue())
        return CallOutcome(
            reply.text if remark.text is None else remark.text, is_text=remark.is_text, types=remark.types
        )

    def outcome(self, call: ToolCall, writes: bool) -> CallOutcome | None:
        index = next(self._candidates(ToolResult(call.id, None)), None)
        result = None if index is None else self.recording.events[index]
        if index is None or not isinstance(result, ToolResult) or result.status is Status.DENIED:
            recorded = _show(result) if result else "no result"
            self.diverge(f"the agent ran {call.tool}, which did not run then", recorded, _show(CallStarted(call)))
            return None
        remark = self._script.remarks.get(index)
        if remark is None:
            return CallOutcome(result.text, result.status)
        text = result.text if remark.text is None else remark.text
        error = _revive(remark.error, text) if remark.error else None
        return CallOutcome(text, remark.status, remark.is_text, error, types=remark.types)

    def answer(self, kind: str, tool: str | None, arguments: str | None) -> Any:
        answers = self._script.answers.get(question(kind, tool, self._mask(arguments or "")))
        return answers.pop(0) if answers else None

    def invoked(self, call: ToolCall, arguments: str | None) -> None:
        recorded = self.answer("invoked", call.tool, call.arguments)
        now = self._mask(arguments or "")
        if recorded is not None and parse(recorded := self._mask(recorded)) != parse(now):
            self.diverge(f"{call.tool} was given other arguments", _pretty(parse(recorded)), _pretty(parse(now)))

    def diverge(self, what: str, recorded: str, now: str) -> None:
        if self.diverged is None:
            self.diverged = self._difference(what, recorded, now)
            *_, root = self._state.lineage()
            root.stop(self.diverged)

    def left_out(self) -> Diverged | None:
        if not self._left:
            return None
        return self._difference("the agent stopped early", _show(self.recording.events[self._left[-1]]), "")

    def _recorded(self, index: int) -> Event:
        return masked(self.recording.events[index], self._mask)

    def _difference(self, what: str, recorded: str, now: str) -> Diverged:
        recorded, now = self._redact(recorded), self._redact(now)
        step = self._steps[self._left[-1]] if self._left else max(self._steps, default=-1) + 1
        lines = list(unified_diff(recorded.splitlines(), now.splitlines(), "recorded", "now", lineterm=""))
        return Diverged(self.recording.info.id, step, what, "\n".join(lines[:_DIFF_LINES]))

    def _candidates(self, event: Event) -> Iterator[int]:
        """The recorded events that may come next, and that this one could be."""
        if not isinstance(event, CallStarted | ToolResult):
            yield from self._left[-1:]
            return
        for index in reversed(self._left):
            recorded = self.recording.events[index]
            if not isinstance(recorded, CallStarted | ToolResult):
                return
            if isinstance(event, ToolResult):
                if isinstance(recorded, ToolResult) and recorded.call_id == self._ids.get(event.call_id, event.call_id):
                    yield index
                    return
            elif isinstance(recorded, CallStarted):
                yield index
                if not self._script.parallel:
                    return

    def _take(self, index: int) -> None:
        position = len(self._left) - 1
        while self._left[position] != index:
            position -= 1
        del self._left[position]


def _matches(recorded: Event, live: Event, shown: str) -> bool:
    if isinstance(recorded, RunEnded) and recorded.outcome is None:  # a log that no guard wrote
        return isinstance(live, RunEnded)
    expected = _show(recorded)
    return expected == shown or _unnumbered(expected) == _unnumbered(shown)


def _unnumbered(shown: str) -> str:
    """An object's number follows changes of its state, some of which only the real tools make."""
    return _NUMBERS.sub("", _RECEIVER.sub("", shown).replace(",\n", "\n").replace("{\n}", "{}"))


def _steps(events: list[Event]) -> Iterator[int]:
    """The step of each event, as the monitor counts. What lies between steps belongs to the one that follows."""
    opened, open_calls, generated = 0, 0, False
    for event in events:
        if isinstance(event, Generation):
            opened, open_calls, generated = opened + 1, len(event.calls), True
        elif isinstance(event, CallStarted):
            if generated or not open_calls:
                opened, open_calls, generated = opened + 1, 0, False
            open_calls += 1
        elif isinstance(event, ToolResult):
            open_calls = max(open_calls - 1, 0)
        yield opened if isinstance(event, Prompt | Tools | RunEnded) else max(opened - 1, 0)


def _show(event: Event) -> str:
    """What counts of an event, in lines that make a good diff."""
    if isinstance(event, Prompt):
        return f"{event.role} prompt\n{event.text}"
    if isinstance(event, Tools):
        return f"tools on offer\n{_pretty(to_builtins(event.tools))}"
    if isinstance(event, Generation):
        return "\n".join(("model reply", event.text or "", *(_show(CallStarted(call)) for call in event.calls)))
    if isinstance(event, CallStarted):
        return f"call {event.call.tool}\n{_pretty(parse(event.call.arguments))}"
    if isinstance(event, ToolResult):
        return f"{'denial' if event.status is Status.DENIED else 'result'}\n{_pretty(parse(event.text))}"
    return f"end of the run: {structs.asdict(event).get('outcome')}"


def _pretty(value: Any) -> str:
    return value if isinstance(value, str) else json.dumps(value, indent=2, sort_keys=True, ensure_ascii=False)


def _revive(name: str, text: str | None) -> BaseException:
    """An exception that `except` takes for the recorded one. A recording can import nothing and run no constructor."""
    module, _, path = name.partition(":")
    found = find_class(name)
    base = found if found is not None and issubclass(found, BaseException) else Exception
    message = (text or "").partition(": ")[2]
    members = {"__init__": lambda self, *args: None, "__str__": lambda self: message, "__module__": module}
    try:
        error: BaseException = type(path.rpartition(".")[2], (base,), members)(message)
    except TypeError:  # a class that cannot be subclassed or made bare
        error = type(path.rpartition(".")[2], (Exception,), members)(message)
    return error
