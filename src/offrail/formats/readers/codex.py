"""Codex session files. One file is one run."""

import re
from typing import Any

from msgspec import Raw, Struct, json
from msgspec.structs import replace

from offrail.formats.parsing.content import joined, json_of, text_of
from offrail.formats.parsing.messages import read_message
from offrail.formats.parsing.usage import tokens
from offrail.formats.parsing.values import label, mapping, number, parse, seconds
from offrail.formats.readers.codex_scripts import SCRIPT_TOOL, Scripts
from offrail.formats.readers.injected import prompts_of
from offrail.formats.readers.reader import Found
from offrail.formats.readers.transcript import INHERITED, TranscriptReader, after_last_step, as_background
from offrail.model.errors import InputError
from offrail.model.events import Generation, Prompt, Status, ToolCall, ToolResult

AGENT = "codex"
_LINES = ("session_meta", "response_item", "event_msg", "turn_context", "compacted")
_ENDINGS = ("item_completed", "exec_command_end", "patch_apply_end")
_NO_WORK = (
    "tool_search_call",
    "tool_search_output",
    "reasoning",
    "additional_tools",
    "ghost_snapshot",
    "compaction",
    "context_compaction",
)
_HOSTED = ("web_search_call", "image_generation_call")  # they only add to the context
# What Codex puts before a command's output. Some of it differs each time, and would hide a repeat.
_HEADER = re.compile(
    r"(?:Command: (?s:.*?)\n(?=Chunk ID: ))?(?P<exit>Exit code: (?P<code>-?\d+)\n)?(?:(?:Chunk ID|Wall time): .*\n)*"
    r"(?=Process exited with code (?P<exited>-?\d+)|)"
)
_STOPPED = re.compile(
    r"aborted(?: by user|\Z)|(?:exec command|patch) rejected by user|user (?:rejected|cancelled) MCP"
    r'|\w+ failed(?s:.{0,2000}?)Rejected\(\\?"rejected by user'
)
_ORDERED_ID = re.compile(r"[0-9a-f]{8}-[0-9a-f]{4}-7")  # UUID version 7, which begins with its time
_COPYING_S = 1.0  # history is copied in one go, so a longer pause ends it


class _CodexCounts(Struct, gc=False):
    input_tokens: Any = None
    output_tokens: Any = None
    cached_input_tokens: Any = None
    cache_write_input_tokens: Any = None


class _Spent(Struct, gc=False):
    total_token_usage: _CodexCounts | None = None
    last_token_usage: _CodexCounts | None = None


class _CodexPayload(Struct, gc=False):
    """The fields that common lines use. A rare line is decoded again, whole."""

    type: Any = None
    role: Any = None
    content: Any = None
    call_id: Any = None
    name: Any = None
    arguments: Any = None
    input: Any = None
    output: Any = None
    status: Any = None
    model: Any = None
    turn_id: Any = None
    info: _Spent | None = None


class _CodexLine(Struct, gc=False):
    type: Any = None
    timestamp: Any = None
    ordinal: Any = None
    payload: _CodexPayload | None = None


class _Whole(Struct, gc=False):
    payload: Raw


class _Fork(Struct):
    """A file that is still in the history that it copied from its parent."""

    copied_at: float | None
    first_ordinal: float | None
    ordered_turns: bool = False


_decode = json.Decoder(_CodexLine).decode
_decode_whole = json.Decoder(_Whole).decode


class CodexLog(TranscriptReader):
    name = AGENT

    @staticmethod
    def recognise(record: dict[str, Any]) -> bool:
        first_version = "record_type" in record or record.keys() >= {"id", "timestamp", "instructions"}
        return (record.get("type") in _LINES and "payload" in record) or first_version

    def __init__(self, source: str) -> None:
        super().__init__(source)
        self._model: str | None = None
        self._newest: int | None = None  # where the newest reply is among the events
        self._total: _CodexCounts | None = None
        self._fork: _Fork | None = None
        self._scripts = Scripts(self.events)

    def read(self, record: dict[str, Any]) -> None:
        if "payload" not in record:  # the first version wrote its header and its items bare
            if "message" in record:
                raise InputError("not a line of a Codex log")
            kind = "response_item" if "type" in record else "session_meta"
            record = {"type": kind, "timestamp": record.get("timestamp"), "payload": record}
        content = json.encode(record)
        line = _decode(content)
        self._line(line, line.payload or _CodexPayload(), content)

    def add_json(self, record: bytes, source: str) -> Found | None:
        try:
            line = _decode(record)
        except (ValueError, RecursionError):
            return None
        if line.payload is None:
            return None
        self._line(line, line.payload, record)
        return ()

    def finish(self) -> Found:
        if self._fork:
            self._leave_history()
        self._scripts.close()
        return super().finish()

    def _line(self, line: _CodexLine, payload: _CodexPayload, content: bytes) -> None:
        kind = line.type
        if self._fork and self._is_own(self._fork, line, payload):
            self._leave_history()
        if kind == "event_msg":
            if payload.type == "token_count":
                # Each count is sent again with the next rate limits.
                if payload.info and payload.info.total_token_usage != self._total:
                    self._total = payload.info.total_token_usage
                    self._spend(payload.info.last_token_usage)
            elif self._scripts.running and payload.type in _ENDINGS:
                self._scripts.note(_whole(content), seconds(line.timestamp))
        elif kind == "response_item":
            if payload.type not in _NO_WORK:
                self._item(payload, seconds(line.timestamp), content)
        elif kind == "turn_context":
            self._model = label(payload.model)
        elif kind == "compacted":
            self.compacted(text_of(_whole(content).get("message")), seconds(line.timestamp))
        elif kind == "session_meta":
            self._header(_whole(content), seconds(line.timestamp))
        elif str(payload.type).endswith("_call"):
            self.unknown(kind)

    def _header(self, header: dict[str, Any], at: float | None) -> None:
        name = label(header.get("id"))
        if self.id is None:
            self.id = name
            spawn = mapping(mapping(mapping(header.get("source")).get("subagent")).get("thread_spawn"))
            self.parent = label(header.get("parent_thread_id") or spawn.get("parent_thread_id"))
            start = header.get("subagent_history_start_ordinal")
            if header.get("history_base"):  # it points to its parent's file, and copies nothing
                self.events.append(INHERITED)
            elif header.get("forked_from_id") or start:
                self._fork = _Fork(at, number(start))
        elif name and name != self.id and not self.events and not self._fork:  # the parent's own header
            self._fork = _Fork(at, None)

    def _is_own(self, fork: _Fork, line: _CodexLine, payload: _CodexPayload) -> bool:
        if fork.first_ordinal is not None and (ordinal := number(line.ordinal)) is not None:
            return ordinal >= fork.first_ordinal
        turn = payload.turn_id
        if isinstance(turn, str) and self.id and _ORDERED_ID.match(turn) and _ORDERED_ID.match(self.id):
            fork.ordered_turns = True
            return turn[:13] >= self.id[:13]
        at, before = seconds(line.timestamp), fork.copied_at
        if at is None or before is None:
            return not fork.ordered_turns  # with no way to tell, to check twice is the lesser harm
        fork.copied_at = max(at, before)
        return at - before > _COPYING_S

    def _leave_history(self) -> None:
        self._scripts.close()
        if end := after_last_step(self.events):
            self.events[:end] = as_background(self.events[:end])
        self._fork = self._newest = None

    def _item(self, item: _CodexPayload, at: float | None, content: bytes) -> None:
        kind = item.type
        if kind == "function_call" or kind == "custom_tool_call":
            arguments = item.arguments if kind == "function_call" else {"input": item.input}
            call = ToolCall(label(item.call_id) or "", label(item.name) or "function", json_of(arguments))
            place = self._reply("", (call,), at)
            if call.tool == SCRIPT_TOOL and isinstance(item.input, str):
                self._scripts.start(call, item.input, place, at)
            elif self._scripts.running:
                self._scripts.resume(call)
        elif kind == "function_call_output" or kind == "custom_tool_call_output":
            call_id = label(item.call_id) or ""
            if not (self._scripts.running and self._scripts.answer(call_id, item.output, at)):
                status = Status.ERROR if item.status == "failed" else None
                self.events.append(tool_result(call_id, text_of(item.output), status, at))
        elif kind == "message" and item.role == "assistant":
            self._reply(text_of(item.content or ""), (), at)
        elif kind == "message" and item.role == "user" and isinstance(item.content, list):
            self._turn([text_of([part]) for part in item.content], _whole(content), at)
        elif kind == "agent_message":  # from another agent
            texts = [text_of(part["text"]) for part in item.content or () if "text" in part]
            self.events.append(Prompt("system", joined(texts), at=at))
        else:
            self._rare_item(_whole(content), at)

    def _turn(self, parts: list[str | None], item: dict[str, Any], at: float | None) -> None:
        """Newer versions say where each part comes from, as in `user.text` or `environments.environment_context`."""
        origins = mapping(item.get("internal_chat_message_metadata_passthrough")).get("content_item_kinds")
        if origins and not any(str(origin).startswith(("user.", "unknown")) for origin in origins):
            self.events.append(Prompt("system", joined(parts), at=at))
        else:
            self.events += prompts_of(parts, at)

    def _rare_item(self, item: dict[str, Any], at: float | None) -> None:
        events = read_message(item, at)
        for event in events:
            if isinstance(event, Generation):
                if event.calls or not event.hosted:
                    self._reply(event.text, event.calls, at)
                elif item["type"] not in _HOSTED:
                    self.unknown(item["type"])
            elif isinstance(event, ToolResult):
                self.events.append(tool_result(event.call_id, event.text, event.status, at))
            elif event.role == "user":
                self.user(event.text, at)
            else:
                self.events.append(event)
        if not events and (kind := str(item.get("type"))).endswith("_call"):
            self.unknown(kind)

    def _reply(self, text: str | None, calls: tuple[ToolCall, ...], at: float | None) -> int:
        """Add a piece to the reply that is being written, and return that reply's place."""
        events = self.events
        if events and isinstance(last := events[-1], Generation) and last.usage is None:
            events[-1] = replace(last, text=joined([last.text, text]), calls=last.calls + calls, at=at or last.at)
        else:
            events.append(Generation(text, calls, None, None, self._model, at=at))
        self._newest = len(events) - 1
        return self._newest

    def _spend(self, counts: _CodexCounts | None) -> None:
        if counts is None or self._newest is None or not isinstance(reply := self.events[self._newest], Generation):
            return
        cache = counts.cached_input_tokens, counts.cache_write_input_tokens
        usage = tokens(counts.input_tokens, counts.output_tokens, *cache)
        if reply.usage is None:
            self.events[self._newest] = replace(reply, usage=usage)
        elif usage:  # a call that left no item, such as the one that writes a summary
            self._newest = len(self.events)
            self.events.append(Generation(None, usage=usage, model=self._model))


def _whole(line: bytes) -> dict[str, Any]:
    return mapping(parse(bytes(_decode_whole(line).payload)))


def tool_result(call_id: str, text: str | None, status: Status | None, at: float | None) -> ToolResult:
    if not text:
        return ToolResult(call_id, text, status, at=at)
    code = None
    if text[0] == "{" and (wrapper := mapping(text)).keys() == {"output", "metadata"}:
        text, code = text_of(wrapper["output"]) or "", mapping(wrapper["metadata"]).get("exit_code")
    elif header := _HEADER.match(text):
        text, code = (header["exit"] or "") + text[header.end() :], int(header["code"] or header["exited"] or 0)
    return ToolResult(call_id, text, Status.DENIED if _STOPPED.match(text) else Status.ERROR if code else status, at=at)
