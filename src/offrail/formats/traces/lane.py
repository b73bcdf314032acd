"""The events of one agent within a trace, made from its model and tool spans in order."""

from functools import lru_cache

from msgspec.structs import replace

from offrail.formats.parsing.messages import Message
from offrail.formats.parsing.tools import read_tools
from offrail.formats.parsing.values import mapping, spell
from offrail.formats.traces.span import Span
from offrail.formats.traces.tree import CLOCK_SLACK_S
from offrail.model.events import (
    CallStarted,
    Data,
    Event,
    Gap,
    Generation,
    Handoff,
    Prompt,
    Status,
    ToolCall,
    ToolResult,
    Tools,
    ToolSpec,
    Wait,
)

INCOMPLETE = "the trace is incomplete"
_EARLIER = "some tool calls were made before this trace began"
_UNCAPTURED = "the model asked for tools, but the calls were not recorded"
_NO_REPLY = Generation(None)
_TOOL_SETS_KEPT = 32
_TOOL_SET_CHARS = 131_072  # the largest that is kept
_kept_specs = lru_cache(_TOOL_SETS_KEPT)(read_tools)


class LaneBuilder:
    """Appends to ``events``. A step whose calls only its tool spans reveal is held back until `flush`."""

    def __init__(self, name: str, events: list[Event], whole: bool) -> None:
        self.name = name
        self.agent: str | None = None
        self.open: dict[str, ToolCall] = {}  # calls that were asked for and have no result yet
        self.latest: tuple[ToolCall, ...] = ()  # the calls of the newest step
        self._events = events
        self._whole = whole
        self._tools: tuple[str, ...] = ()
        self._begun = False
        self._known: set[object] = set()  # the replies and prompts that history will repeat
        self._told: set[str] = set()  # calls whose result came from history
        self._unasked: set[str] = set()  # tools that ran with no recorded request since the last model call
        self._held: Span | None = None
        self._batch: list[Span] = []
        self._flushed: tuple[Span | None, list[Span]] = (None, [])

    def model(self, span: Span, agent: str | None, request: tuple[Message, ...] | None) -> None:
        """``request`` is what the enclosing agent span says that it was asked."""
        self.flush()
        self._flushed = (None, [])
        if span.tools and span.tools != self._tools:
            self._tools = span.tools
            if specs := _specs(span.tools):
                self._events.append(Tools(specs, at=span.start, lane=self.name))
        if span.inputs is not None:
            self._history(span, span.inputs)
        elif request and not self._begun:
            self._history(span, request)
        elif not self._begun:
            self._events.append(Prompt("user", None, at=span.start, lane=self.name))
        if self.agent and agent and agent != self.agent:
            self._events.append(Handoff(self.agent, agent, at=span.start, lane=self.name))
        self.agent = agent or self.agent
        self._begun = True
        self._unasked.clear()
        self.open.clear()
        if span.reply is not None and span.reply.calls:
            self._generation(span, self._ask(span.reply.calls, span.id))
        else:
            self._held = span

    def request_for(self, call: ToolCall) -> ToolCall | None:
        """The open call that a tool span answers: by id, or else by name and then arguments."""
        if call.id in self.open:
            return self.open[call.id]
        if call.id and call.id in self._known:
            return None
        named = [request for request in self.open.values() if request.tool == call.tool]
        if len(named) > 1 and call.arguments is not None:
            given = _values(call.arguments)
            for request in named:
                if _values(request.arguments) == given:
                    return request
        return named[0] if named else None

    def tool(self, span: Span, call: ToolCall) -> bool:
        """Returns False if the span belongs to a step that was flushed too soon."""
        if span.paused:
            self.flush()
            self._events.append(Wait("person", f"approval of {call.tool}", at=span.end, lane=self.name))
        elif (request := self.request_for(call)) is not None:
            del self.open[request.id]
            self._result(span, request.id)
        elif call.id not in self._told:
            if not _joins(self._held, self._batch, span, call):
                if self._held is None and not self._batch and _joins(*self._flushed, span, call):
                    return False
                self.flush()
            self._batch.append(span)
        return True

    @property
    def expects_tools(self) -> bool:
        return self._held is not None and not self._batch and _finish_reason(self._held) == "tool_calls"

    @property
    def answered(self) -> bool:
        """Whether the newest reply is plainly an answer, which no tool span will join."""
        held = self._held
        if held is None or self._batch or self.expects_tools:
            return False
        return bool((held.reply or _NO_REPLY).text) or _finish_reason(held) == "stop"

    def flush(self) -> None:
        held, batch = self._held, self._batch
        if held is None and not batch:
            return
        if self.expects_tools:
            self._gap(_UNCAPTURED)
        self._flushed, self._held, self._batch = (held, batch), None, []
        calls = self._ask(tuple(span.call for span in batch if span.call), batch[0].id) if batch else ()
        if held is not None:
            self._generation(held, calls)
        else:
            for span, call in zip(batch, calls, strict=True):
                self._events.append(CallStarted(call, at=span.start, lane=self.name))
        for span, call in zip(batch, calls, strict=True):
            del self.open[call.id]
            self._unasked.add(call.tool)
            self._result(span, call.id)

    def _ask(self, calls: tuple[ToolCall, ...], origin: str) -> tuple[ToolCall, ...]:
        """Open the calls of a step, giving an id to any that lacks one of its own."""
        opened: list[ToolCall] = []
        for call in calls:
            self._known.add(call.id or (call.tool, call.arguments))
            if not call.id or call.id in self.open:
                call = replace(call, id=f"{origin}-{len(opened)}")
            self.open[call.id] = call
            opened.append(call)
        self.latest = tuple(opened)
        return self.latest

    def _generation(self, span: Span, calls: tuple[ToolCall, ...]) -> None:
        reply = span.reply or _NO_REPLY
        if not calls:
            self.latest = ()
            self._known.add(reply.text)
            # The answer is about to be held against the record, and only its own history can vouch for that.
            if reply.text and not self._whole:
                history = span.inputs if span.logged is None else ()  # one pieced together from logs may have holes
                self._gap(INCOMPLETE, unless=any(type(message) is ToolResult for message in history or ()))
        uncaptured = not calls and not reply.text and _finish_reason(span) in ("tool_calls", "error")
        generation = Generation(
            None if uncaptured else reply.text,
            calls,
            span.usage or reply.usage,
            reply.logprobs,
            span.model or reply.model,
            _finish_reason(span),
            span.fingerprint or reply.fingerprint,
            span.end - span.start,
            hosted=reply.hosted,
            at=span.end,
            lane=self.name,
        )
        self._events.append(generation)
        if span.error and ("429" in span.error or "ratelimit" in span.error.lower().replace(" ", "")):
            self._events.append(Wait("rate_limit", span.model or "", at=span.end, lane=self.name))

    def _result(self, span: Span, call_id: str) -> None:
        text = span.result if span.result is not None else span.error or None
        status = span.status or (None if span.error is None else Status.ERROR)
        self._events.append(ToolResult(call_id, text, status, span.end - span.start, at=span.end, lane=self.name))

    def _gap(self, reason: str, data: Data = Data.CALLS, *, unless: bool = False) -> None:
        if not unless and (Gap, reason) not in self._known:
            self._known.add((Gap, reason))
            self._events.append(Gap(data, reason, lane=self.name))

    def _repeats(self, reply: Generation) -> bool:
        if not reply.calls:
            return reply.text in self._known
        call = reply.calls[0]
        if call.id in self._known or call.tool in self._unasked:
            return True
        # One side may have the ids and the other not.
        same_tool = bool(self.latest) and self.latest[0].tool == call.tool
        return (call.tool, call.arguments) in self._known or (same_tool and not call.id)

    def _history(self, span: Span, inputs: tuple[Message, ...]) -> None:
        """Take from a model's input what no span has told yet: prompts, results, and steps whose spans are missing."""
        new = len(inputs) if self._begun else 0
        while new and not (isinstance(message := inputs[new - 1], Generation) and self._repeats(message)):
            new -= 1
        # A trace is one turn of a conversation. Earlier turns are context, and were checked in their own traces.
        turn = new
        if not new:
            users = (i for i, message in enumerate(inputs) if isinstance(message, Prompt) and message.role == "user")
            turn = len(inputs) if self._unasked else max(users, default=0)
        for index in range(new, len(inputs)):
            message = inputs[index]
            if isinstance(message, Prompt):
                self._prompt(message, index, span.start)
            elif isinstance(message, ToolResult):
                self._told_result(message, span.start, earlier=index < turn)
            elif message.calls and index >= turn:
                calls = self._ask(message.calls, f"{span.id}-{index}")
                self._events.append(Generation(message.text, calls, at=span.start, lane=self.name))
            else:
                if message.hosted and not self._begun:
                    self._gap(_EARLIER, Data.EARLIER_CALLS)
                    self._gap(_EARLIER, Data.CONTEXT)
                if message.calls and not self._repeats(message):
                    self._gap(_EARLIER, Data.EARLIER_CALLS)
                for text in (message.text, *(call.arguments for call in message.calls)):
                    self._context(text, span.start)

    def _prompt(self, prompt: Prompt, index: int, at: float) -> None:
        key = (Prompt, prompt.text, index if prompt.role == "user" else None)
        if key not in self._known:
            self._known.add(key)
            # No person speaks between a call and the model's next reply: that is the framework, and no new turn.
            role = "system" if self._begun and self.latest else prompt.role
            self._events.append(Prompt(role, prompt.text, at=at, lane=self.name))

    def _context(self, text: str | None, at: float) -> None:
        if text:
            self._prompt(Prompt("system", text), 0, at)

    def _told_result(self, result: ToolResult, at: float, *, earlier: bool) -> None:
        call_id = result.call_id
        # With no id to go by, results are in the order of their calls.
        if call_id not in self.open and call_id not in self._known and not earlier:
            call_id = next(iter(self.open), call_id)
        if self.open.pop(call_id, None):
            self._told.add(call_id)
            self._events.append(ToolResult(call_id, result.text, result.status, at=at, lane=self.name))
        elif earlier or not self._begun:
            if call_id not in self._known and not self._unasked:
                self._gap(_EARLIER, Data.EARLIER_CALLS)
            self._context(result.text, at)


def _specs(definitions: tuple[str, ...]) -> tuple[ToolSpec, ...]:
    """Every trace of an agent repeats its tools."""
    return (_kept_specs if sum(map(len, definitions)) <= _TOOL_SET_CHARS else read_tools)(definitions)


def _values(arguments: str | None) -> list[str]:
    """Without their names, which LangChain drops from a call with one argument."""
    return sorted(map(spell, mapping(arguments).values()))


def _finish_reason(span: Span) -> str | None:
    return "error" if span.error is not None else span.finish_reason or (span.reply or _NO_REPLY).finish_reason


def _joins(held: Span | None, batch: list[Span], span: Span, call: ToolCall) -> bool:
    """Whether a tool that no recorded reply asked for is part of the step before it."""
    if held is not None:
        text = (held.reply or _NO_REPLY).text
        return not text or call.tool in text or _finish_reason(held) == "tool_calls"
    return bool(batch) and span.start < batch[-1].end - CLOCK_SLACK_S
