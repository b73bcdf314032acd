"""Codex session files, and what `codex exec --json` prints. One file is one run."""

import re
from typing import Any

from msgspec.structs import replace

from offrail.formats.parsing.content import json_of, text_of
from offrail.formats.parsing.messages import merged, read_message
from offrail.formats.parsing.usage import read_usage
from offrail.formats.parsing.values import first, label, mapping, seconds
from offrail.formats.readers.reader import Found, Reader
from offrail.model.events import (
    Compaction,
    Event,
    Generation,
    Outcome,
    Prompt,
    Recording,
    RunEnded,
    RunInfo,
    Status,
    ToolCall,
    ToolResult,
    Usage,
)

AGENT = "codex"
_LINES = ("session_meta", "response_item", "event_msg", "turn_context", "compacted")
_STREAM_LINES = ("thread.started", "turn.started", "item.started", "item.completed")
_NOT_THE_USER = ("<environment_context>", "<user_instructions>", "# AGENTS.md", "<turn_aborted>", "<permissions")
_EXIT_CODE = re.compile(r"^(?:Exit code:|Process exited with code) (-?\d+)", re.MULTILINE)
_HEADER_CHARS = 200
# Lines that Codex puts before a command's output. They differ each time, and would hide a repeat.
_VOLATILE_HEADER = re.compile(r"\A(Exit code: \S+\n)?(?:(?:Chunk ID|Wall time): .*\n)+")


class CodexLog(Reader):
    name = "codex"

    @staticmethod
    def recognise(record: dict[str, Any]) -> bool:
        kind = record.get("type")
        first_version = "record_type" in record or record.keys() >= {"id", "timestamp", "instructions"}
        return (kind in _LINES and "payload" in record) or kind in _STREAM_LINES or first_version

    def __init__(self, source: str) -> None:
        super().__init__(source)
        self._id: str | None = None
        self._model: str | None = None
        self._outcome: Outcome | None = None
        self._events: list[Event] = [Prompt("system", None)]  # not all of it is written down, but the model read it
        self._newest: int | None = None  # where the newest reply is among the events
        self._total: Any = None
        self._begun = False

    def add(self, record: dict[str, Any], source: str) -> Found:
        self._begun = True
        self._line(record)
        return ()

    def _line(self, line: dict[str, Any]) -> None:
        kind, at = line.get("type"), seconds(line.get("timestamp"))
        payload = mapping(line.get("payload"))
        if kind == "response_item":
            self._item(payload, at)
        elif kind == "event_msg" and payload.get("type") == "token_count":
            counts = mapping(payload.get("info"))
            # Each count is sent again with the next rate limits.
            if counts and counts.get("total_token_usage") != self._total:
                self._total = counts.get("total_token_usage")
                self._spend(read_usage(counts.get("last_token_usage")))
        elif kind == "turn_context":
            self._model = label(payload.get("model"))
        elif kind == "compacted":
            self._events += [Compaction(at=at), Prompt("system", text_of(payload.get("message")), at=at)]
        elif kind in ("session_meta", "thread.started", None):
            self._id = self._id or label(first(payload or line, "id", "thread_id"))
        elif kind == "item.completed":
            self._streamed(line["item"])
        elif kind in ("turn.completed", "turn.failed"):
            self._spend(read_usage(line.get("usage")))
            self._outcome = "completed" if kind == "turn.completed" else "failed"
        elif not payload:  # the first version wrote items bare
            self._item(line, at)

    def finish(self) -> Found:
        if not self._begun:
            return []
        info = RunInfo(self._id or self.source, AGENT, session=self._id)
        return [Recording(info, [*self._events, RunEnded(self._outcome)], self.source)]

    def _item(self, item: dict[str, Any], at: float | None) -> None:
        for event in read_message(item, at):
            if isinstance(event, Generation):
                self._reply(event)
            elif isinstance(event, ToolResult):
                self._events.append(_command_result(event))
            else:
                injected = (event.text or "").startswith(_NOT_THE_USER)
                self._events.append(replace(event, role="system") if injected else event)

    def _reply(self, piece: Generation) -> None:
        last = self._events[-1]
        if isinstance(last, Generation) and last.usage is None:
            self._events[-1] = merged([last, piece])
        else:
            self._newest = len(self._events)
            self._events.append(replace(piece, model=self._model))

    def _spend(self, usage: Usage | None) -> None:
        if usage is None or self._newest is None or not isinstance(reply := self._events[self._newest], Generation):
            return
        if reply.usage is None:
            self._events[self._newest] = replace(reply, usage=usage)
        else:  # a call that left no item, such as the one that writes a summary
            self._newest = len(self._events)
            self._events.append(Generation(None, usage=usage, model=self._model))

    def _streamed(self, item: dict[str, Any]) -> None:
        kind = item.get("type")
        if kind == "agent_message":
            self._reply(Generation(text_of(item.get("text"))))
        elif kind in ("command_execution", "file_change", "mcp_tool_call"):
            arguments = item.get("arguments") or {key: item[key] for key in ("command", "changes") if key in item}
            call = ToolCall(label(item.get("id")) or "", label(item.get("tool")) or kind, json_of(arguments))
            self._reply(Generation("", (call,)))
            status = {"failed": Status.ERROR, "declined": Status.DENIED}.get(item.get("status", ""))
            self._events.append(
                ToolResult(call.id, text_of(first(item, "aggregated_output", "result", "error")), status)
            )


def _command_result(result: ToolResult) -> ToolResult:
    if result.text is None:
        return result
    text, code = result.text, None
    wrapper = mapping(text)
    if wrapper.keys() == {"output", "metadata"}:
        text, code = text_of(wrapper["output"]) or "", mapping(wrapper["metadata"]).get("exit_code")
    elif found := _EXIT_CODE.search(text, 0, _HEADER_CHARS):
        code = int(found[1])
    return replace(result, text=_VOLATILE_HEADER.sub(r"\1", text), status=Status.ERROR if code else result.status)
