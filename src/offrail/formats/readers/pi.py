"""Sessions of pi, and of OpenClaw, which is built on it. Abandoned branches are read too, since they did happen."""

from typing import Any

from offrail.formats.parsing.content import joined, text_of
from offrail.formats.parsing.usage import tokens
from offrail.formats.parsing.values import label, mapping, number, seconds
from offrail.formats.readers.transcript import TranscriptReader, as_background, blocks, share, tool_call
from offrail.model.events import Compaction, Generation, Prompt, Status, ToolResult

_REASONS = {"stop": "stop", "length": "length", "toolUse": "tool_calls", "error": "error"}
_STOPPED = ("Command aborted", "Operation aborted", "Skipped due to queued user message.", "Tool execution was blocked")
_SHELLS = ("bash", "exec", "process")
_ADDED = ("custom", "hookMessage", "bashExecution", "branchSummary", "compactionSummary", "system")


class PiLog(TranscriptReader):
    name = "pi"

    @staticmethod
    def recognise(record: dict[str, Any]) -> bool:
        if record.get("type") == "session":
            return record.keys() >= {"id", "cwd"}
        return record.get("type") == "message" and "timestamp" in mapping(record.get("message"))

    def __init__(self, source: str) -> None:
        super().__init__(source)
        self._forked_at: float | None = None  # entries from before that are copies of its parent's
        self._leaf: object = None
        self._turn = 0  # where it begins among the events

    def read(self, record: dict[str, Any]) -> None:
        kind, at = record.get("type"), seconds(record.get("timestamp"))
        if kind == "session":
            self.id = self.id or label(record.get("id"))
            self._forked_at = at if record.get("parentSession") or record.get("branchedFrom") else None
            return
        if self._forked_at and at and at >= self._forked_at:
            self._leave_history()
        if self._leaf and record.get("parentId", self._leaf) != self._leaf:  # the model forgets the branch it left
            self.events.append(Compaction(at=at))
        self._leaf = record.get("id", self._leaf)
        if kind == "message":
            self._message(record["message"], at)
        elif kind in ("compaction", "branch_summary"):
            self.compacted(text_of(record.get("summary")), at)
        elif kind == "custom_message":
            self.events.append(Prompt("system", text_of(record.get("content")), at=at))
        elif record.get("customType") == "model-snapshot":
            self.agent = OpenClawLog.name

    def _leave_history(self) -> None:
        if self.events:
            self.events[:] = as_background(self.events)
        self._forked_at, self._turn = None, len(self.events)

    def _message(self, message: dict[str, Any], at: float | None) -> None:
        role = message["role"]
        if role == "user":
            self.user(text_of(message.get("content")), at)
            self._turn = len(self.events)
        elif role == "assistant":
            self._reply(message, at)
        elif role == "toolResult":
            self.events.append(_result(message, at))
        elif role in _ADDED:
            text = text_of(message.get("content") or message.get("output") or message.get("summary") or "")
            self.events.append(Prompt("system", text, at=at))
        else:
            self.unknown(role)

    def _reply(self, message: dict[str, Any], at: float | None) -> None:
        counts = mapping(message.get("usage"))
        fresh, output, read, written = map(counts.get, ("input", "output", "cacheRead", "cacheWrite"))
        usage = tokens(
            fresh, output, read, written, number(mapping(counts.get("cost")).get("total")) or None, apart=True
        )
        copy = message.get("api") == "cli" or message.get("model") == "delivery-mirror"  # OpenClaw's, of a whole turn
        if copy and any(isinstance(event, Generation) for event in self.events[self._turn :]):
            share(usage, self.events, self._turn)
            return
        parts, reason = blocks(message.get("content")), message.get("stopReason")
        uses = (part for part in parts if part.get("type") == "toolCall")
        calls = tuple(tool_call(use.get("id"), use.get("name"), use.get("arguments")) for use in uses)
        text = joined([text_of(part.get("text")) for part in parts if part.get("type") == "text"])
        cut_short = reason in ("aborted", "error")
        model = label(message.get("model"))
        self.events.append(
            Generation(None if cut_short else text, calls, usage, None, model, _REASONS.get(str(reason)), at=at)
        )
        if cut_short:  # its calls are never run
            self.events += [
                ToolResult(call.id, text_of(message.get("errorMessage")), Status.DENIED, at=at) for call in calls
            ]
        self.note_unread(parts, "toolCall")


class OpenClawLog(PiLog):
    name = "openclaw"

    @staticmethod
    def recognise(record: dict[str, Any]) -> bool:
        return record.get("type") == "session" and ".openclaw" in str(record.get("cwd"))


def _result(message: dict[str, Any], at: float | None) -> ToolResult:
    text, details = text_of(message.get("content") or ""), mapping(message.get("details"))
    status = None if message.get("toolName") in _SHELLS else Status.OK
    if message.get("isError") or number(details.get("exitCode")) or details.get("status") in ("error", "failed"):
        status = Status.DENIED if (text or "").rstrip().endswith(_STOPPED) else Status.ERROR
    return ToolResult(label(message.get("toolCallId")) or "", text, status, at=at)
