"""Claude Code transcripts, and what `claude --output-format stream-json` prints. One file is one run."""

import re
from typing import Any

from msgspec import Struct, field, json
from msgspec.structs import replace

from offrail.formats.parsing.content import joined, json_of, text_of
from offrail.formats.parsing.hosted import paired
from offrail.formats.parsing.messages import finish_reason, read_message
from offrail.formats.parsing.usage import read_usage, tokens
from offrail.formats.parsing.values import count, first, label, mapping, seconds
from offrail.formats.readers.injected import prompts_of
from offrail.formats.readers.reader import Found
from offrail.formats.readers.transcript import INHERITED, TranscriptReader, blocks, share
from offrail.model.events import (
    Compaction,
    Event,
    Generation,
    HostedCall,
    Prompt,
    RunInfo,
    Status,
    ToolCall,
    ToolResult,
    Usage,
    Wait,
)

AGENT = "claude-code"
_BOOKKEEPING = {"summary": "leafUuid", "file-history-snapshot": "messageId", "queue-operation": "operation"}
# A person, a permission rule or a hook stopped the call, or it was dropped because another one failed.
_NOT_RUN = re.compile(
    r"(?:<tool_use_error>|Error: |Exit code \d+\n(?=\[))?(?:The user doesn't want to|User rejected"
    r"|Permission (?:to use|for)|Claude requested permissions|\[Request interrupted|Interrupted by user"
    r"|This (?:Bash )?command (?:requires approval|contains multiple operations)"
    r"|Sibling tool call errored|Cancelled: parallel tool call|PreToolUse:)"
)
_INTERRUPTED = "[Request interrupted by user for tool use]"
_FEEDBACK = re.compile(r"(?:the user said|reason for the rejection):\s*")
_SETTING = re.compile(r"<command-name>(?!.*<command-args>\s*[^<\s])", re.DOTALL)  # such as /exit or /model
_CONTEXT = ("instructions", "nested_memory", "hook_additional_context")  # attachments that may hold instructions
# The work of other agents, whose lines also have a type and a session.
_FOREIGN = ("message", "text", "tool", "tool_call", "tool_use", "tool_result", "function_call", "step_start")
_REASONING = ("thinking", "redacted_thinking")


class _ClaudeCounts(Struct, gc=False):
    input_tokens: Any = None
    output_tokens: Any = None
    cache_read_input_tokens: Any = None
    cache_creation_input_tokens: Any = None


class _ClaudeMessage(Struct, gc=False):
    content: Any = None
    id: Any = None
    model: Any = None
    stop_reason: Any = None
    usage: _ClaudeCounts | None = None


class _ClaudeLine(Struct, gc=False, rename="camel"):
    """The fields that are used. Half of a transcript's bytes are in the others."""

    type: Any = None
    subtype: Any = None
    uuid: str | None = None
    parent_uuid: str | None = None
    session_id: Any = None
    timestamp: Any = None
    message: _ClaudeMessage | str | None = None
    attachment: dict[str, Any] | None = None
    is_sidechain: Any = None
    agent_id: Any = None
    request_id: Any = None
    is_meta: Any = None
    is_compact_summary: Any = None
    is_api_error_message: Any = None
    error: Any = None
    origin: Any = None
    forked_from: Any = None
    tool_denial_kind: Any = None
    # Only in the stream.
    stream_session: Any = field(default=None, name="session_id")
    parent_call: Any = field(default=None, name="parent_tool_use_id")
    failed: Any = field(default=None, name="is_error")
    usd: Any = field(default=None, name="total_cost_usd")
    is_synthetic: Any = None
    usage: Any = None
    model_usage: Any = None


class _ClaudeReply(Struct, gc=False):
    """Each content block of a reply has a line of its own, and each line repeats the usage so far."""

    index: int  # its place among the events
    at: float | None
    lane: str
    texts: list[str | None] = []
    calls: dict[object, ToolCall] = {}
    hosted: tuple[HostedCall, ...] = ()
    counts: _ClaudeCounts | None = None
    model: Any = None
    reason: Any = None

    def generation(self) -> Generation:
        text, reason, counts, usage = joined(self.texts), finish_reason(self.reason), self.counts, None
        if counts is not None:
            cache = counts.cache_read_input_tokens, counts.cache_creation_input_tokens
            usage = tokens(counts.input_tokens, counts.output_tokens, *cache, apart=True)
        if not (text or self.calls or reason):  # only thinking: it was interrupted, which is no empty answer
            text = None
        calls = tuple(self.calls.values())
        # One whose result is hidden, such as a web search, only adds to a context that is not recorded anyway.
        hosted = tuple(call for call in paired(self.hosted) if call.result is not None) if self.hosted else ()
        return Generation(
            text, calls, usage, None, label(self.model), reason, hosted=hosted, at=self.at, lane=self.lane
        )


_decode = json.Decoder(_ClaudeLine).decode
_PENDING = Generation(None)


class ClaudeCodeLog(TranscriptReader):
    name = AGENT

    @staticmethod
    def recognise(record: dict[str, Any]) -> bool:
        kind = record.get("type")
        if not isinstance(kind, str):
            return False
        if kind in ("user", "assistant") and isinstance(record.get("message"), dict):
            return True
        in_session = kind.islower() and ("sessionId" in record or "session_id" in record)
        return in_session or _BOOKKEEPING.get(kind) in record

    def __init__(self, source: str) -> None:
        super().__init__(source)
        self._session: Any = None
        self._main: str | None = None  # the lane of the first message; a sub-agent's own file has no other
        self._lanes: dict[str | None, str] = {}  # by the id of each line that was read
        self._replies: dict[object, _ClaudeReply] = {}  # by message id
        self._tools: dict[str, str] = {}  # by call id
        self._command: tuple[str | None, int] | None = None  # the newest slash command's line, and its prompt's place
        self._forked = False
        self._total: Usage | None = None

    def read(self, record: dict[str, Any]) -> None:
        self._line(_decode(json.encode(record)))

    def add_json(self, record: bytes, source: str) -> Found | None:
        try:
            line = _decode(record)
        except (ValueError, RecursionError):
            return None
        self._line(line)
        return ()

    def info(self) -> RunInfo:
        session = label(self._session)
        whole = session or self.source
        name, parent = (f"{whole}:{self._main}", whole) if self._main else (whole, None)
        return RunInfo(name, AGENT, parent=parent, session=session)

    def so_far(self) -> list[Event]:
        """The events of the lines that were read, which may be a stretch from the middle of a transcript."""
        for reply in self._replies.values():
            self.events[reply.index] = reply.generation()
        return self.events

    def finish(self) -> Found:
        share(self._total, self.so_far())
        return super().finish()

    def _line(self, line: _ClaudeLine) -> None:
        uuid, kind, message = line.uuid, line.type, line.message
        if uuid in self._lanes:  # a resumed session writes lines again
            return
        self._session = line.session_id or line.stream_session or self._session
        lane = self._lane(line) if line.is_sidechain or line.parent_call else ""
        if uuid is not None:
            self._lanes[uuid] = lane
        spoken = kind == "assistant" or kind == "user"
        if spoken and self._main is None:
            self._main = lane
        lane = "" if lane == self._main or self._main is None else lane or "main"
        if not isinstance(message, _ClaudeMessage) or message.content is None:
            if spoken:
                self.unknown(f"{kind} with no content")
            else:
                self._notice(line, lane)
        elif line.forked_from:
            self._inherit(line, message, lane)
        elif kind == "assistant":
            self._reply(line, message, lane)
        elif kind == "user":
            self._turn(line, message.content, lane)
        elif not str(kind).startswith("api-request") and "tool_use" in str(message.content):  # those are copies
            self.unknown(kind)

    def _lane(self, line: _ClaudeLine) -> str:
        if not line.is_sidechain:
            return label(line.parent_call) or ""
        return label(line.agent_id) or self._lanes.get(line.parent_uuid) or f"agent-{str(line.uuid)[:8]}"

    def _inherit(self, line: _ClaudeLine, message: _ClaudeMessage, lane: str) -> None:
        if not self._forked:
            self._forked = True
            self.events.append(INHERITED)
        if line.type == "user" and isinstance(message.content, str):
            self.events.append(Prompt("system", text_of(message.content), lane=lane))

    def _notice(self, line: _ClaudeLine, lane: str) -> None:
        if attachment := line.attachment:
            kind = attachment.get("type")
            if kind == "queued_command":  # it came while the agent was at work
                typed = attachment.get("commandMode", "prompt") == "prompt" and not attachment.get("isMeta")
                parts = [text_of(attachment.get("prompt"))]
                self._prompt(parts, typed and _by_person(attachment.get("origin")), seconds(line.timestamp), lane)
            elif kind in _CONTEXT:
                self._prompt(_contents(attachment), False, seconds(line.timestamp), lane)
        elif line.subtype == "compact_boundary":
            self.events.append(Compaction(at=seconds(line.timestamp), lane=lane))
        elif line.type == "result":
            self.outcome = "failed" if line.failed else "completed"
            self._total = _total(line)
        elif line.type in _FOREIGN:
            self.unknown(line.type)

    def _reply(self, line: _ClaudeLine, message: _ClaudeMessage, lane: str) -> None:
        if message.model == "<synthetic>":  # written by the program, not by a model
            at = seconds(line.timestamp)
            if line.is_api_error_message:
                self.events.append(Generation(None, finish_reason="error", at=at, lane=lane))
            if line.error == "rate_limit":
                self.events.append(Wait("rate_limit", at=at, lane=lane))
            return
        key = message.id or line.request_id or len(self.events)
        if (reply := self._replies.get(key)) is None:
            reply = self._replies[key] = _ClaudeReply(len(self.events), seconds(line.timestamp), lane)
            self.events.append(_PENDING)
        reply.model = message.model or reply.model
        reply.reason = message.stop_reason or reply.reason
        if (new := message.usage) and (
            not reply.counts or count(new.output_tokens) > count(reply.counts.output_tokens)
        ):
            reply.counts = new
        for block in blocks(message.content):
            kind = block.get("type")
            if kind == "tool_use":
                given = without_description(block.get("input"))
                call = ToolCall(label(block.get("id")) or "", label(block["name"]) or "", json_of(given))
                reply.calls.setdefault(call.id or len(reply.calls), call)
                self._tools[call.id] = call.tool
            elif kind == "text":
                reply.texts.append(text_of(block.get("text")))
            elif kind not in _REASONING:
                self._rare_block(block, reply)

    def _rare_block(self, block: dict[str, Any], reply: _ClaudeReply) -> None:
        for event in read_message({"role": "assistant", "content": [block]}, reply.at, reply.lane):
            if isinstance(event, Generation):
                reply.texts.append(event.text)
                reply.calls.update((call.id, call) for call in event.calls)
                reply.hosted += event.hosted
                if "input" in block and not event.calls and not event.hosted:
                    self.unknown(block.get("type"))
            else:
                self.events.append(event)

    def _turn(self, line: _ClaudeLine, content: Any, lane: str) -> None:
        at = seconds(line.timestamp)
        parts: list[str | None] = []
        for block in blocks(content):
            if block.get("type") == "tool_result":
                self._result(line, block, at, lane)
            else:
                parts.append(text_of([block]))
        if not parts:
            return
        if line.is_meta and self._command and self._command[0] == line.parent_uuid:
            # What a person's slash command expands to is their request.
            if isinstance(asked := self.events[self._command[1]], Prompt):
                self.events[self._command[1]] = replace(asked, text=joined([asked.text, *parts]))
            return
        opening = parts[0] or ""
        added = line.is_meta or line.is_compact_summary or line.is_synthetic or _SETTING.match(opening)
        self._prompt(parts, not added and _by_person(line.origin), at, lane)
        if opening.startswith("<command-message>"):
            self._command = line.uuid, len(self.events) - 1

    def _prompt(self, parts: list[str | None], by_person: bool, at: float | None, lane: str) -> None:
        self.events += prompts_of(parts, at, lane) if by_person else [Prompt("system", joined(parts), at=at, lane=lane)]

    def _result(self, line: _ClaudeLine, block: dict[str, Any], at: float | None, lane: str) -> None:
        call_id, content = label(block.get("tool_use_id")) or "", block.get("content")
        text = "" if content is None else text_of(content)
        if not block.get("is_error"):
            self.events.append(ToolResult(call_id, text, success(self._tools.get(call_id, "Bash")), at=at, lane=lane))
            return
        said = text or ""
        stopped = line.tool_denial_kind or was_stopped(said)
        self.events.append(ToolResult(call_id, text, Status.DENIED if stopped else Status.ERROR, at=at, lane=lane))
        if said.startswith("The user doesn't want to") and (found := _FEEDBACK.search(said)):
            self.user(said[found.end() :], at, lane)


def without_description(arguments: Any) -> Any:
    """The model words the description of a shell command afresh each time, which would hide a loop."""
    if isinstance(arguments, dict) and "command" in arguments:
        return {key: value for key, value in arguments.items() if key != "description"}
    return arguments


def success(tool: str) -> Status | None:
    """Built-in tools flag every failure, so a file that talks of errors is none. A pipe can hide a shell's."""
    return None if tool.startswith(("mcp__", "Bash", "PowerShell")) else Status.OK


def was_stopped(result: str) -> bool:
    return bool(_NOT_RUN.match(result)) or result.rstrip().endswith(_INTERRUPTED)


def _by_person(origin: Any) -> bool:
    return not origin or mapping(origin).get("kind") in ("human", None)


def _contents(value: Any) -> list[str | None]:
    """The texts of an attachment, which has one, or a list of texts or of files."""
    if isinstance(value, dict):
        return _contents(first(value, "content", "files") or [])
    return [text for item in value for text in _contents(item)] if isinstance(value, list) else [text_of(value)]


def _total(line: _ClaudeLine) -> Usage | None:
    """The stream's replies are counted before they are finished. Its last line has the totals, with sub-agents'."""
    if models := mapping(line.model_usage).values():
        keys = ("inputTokens", "outputTokens", "cacheReadInputTokens", "cacheCreationInputTokens")
        fresh, output, read, written = (sum(count(model.get(key)) for model in models) for key in keys)
        return tokens(fresh, output, read, written, line.usd, apart=True)
    return read_usage(mapping(line.usage) | {"cost": line.usd})
