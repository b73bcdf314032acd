"""Claude Code transcripts, and what `claude --output-format stream-json` prints. One file is one run."""

from typing import Any

from msgspec.structs import replace

from offrail.formats.parsing.messages import Message, merged, read_message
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
    ToolResult,
    Wait,
)

AGENT = "claude-code"
_BOOKKEEPING = {"summary": "leafUuid", "file-history-snapshot": "messageId", "queue-operation": "operation"}
_REFUSALS = ("The user doesn't want to", "Permission to use", "Claude requested permissions", "[Request interrupted")
_NOT_THE_USER = ("<local-command-", "<system-reminder>", "<bash-stdout>", "<task-notification>", "Caveat: The messages")


class ClaudeCodeLog(Reader):
    name = "claude-code"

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
        self._session: str | None = None
        self._events: list[Event] = []
        self._outcome: Outcome | None = None
        self._main: str | None = None  # the lane of the first message; a sub-agent's own file has no other
        self._lanes: dict[str, str] = {}  # by the id of each line that was read
        self._begun: set[str] = set()
        self._replies: dict[str, tuple[int, list[Message]]] = {}  # by message id: its place among the events, pieces
        self._tools: dict[str, str] = {}  # by call id

    def add(self, record: dict[str, Any], source: str) -> Found:
        self._line(record)
        return ()

    def _line(self, line: dict[str, Any]) -> None:
        uuid = line.get("uuid")
        if uuid in self._lanes:  # a resumed session writes lines again
            return
        self._session = label(first(line, "sessionId", "session_id")) or self._session
        lane, at, kind = self._lane(line), seconds(line.get("timestamp")), line.get("type")
        if uuid is not None:
            self._lanes[uuid] = lane
        if kind in ("user", "assistant") and self._main is None:
            self._main = lane
        lane = "" if lane == self._main else lane or "main"
        if kind in ("user", "assistant") and lane not in self._begun:
            self._begun.add(lane)
            self._events.append(Prompt("system", None, lane=lane))  # it is not written down, but the model read it
        if kind == "assistant":
            self._reply(line, at, lane)
        elif kind == "user":
            events = read_message({"role": "user", **line["message"]}, at, lane)
            self._events += [self._as_meant(event, line) for event in events]
        elif line.get("subtype") == "compact_boundary":
            self._events.append(Compaction(at=at, lane=lane))
        elif kind == "result":
            self._outcome = "failed" if line.get("is_error") else "completed"

    def finish(self) -> Found:
        events = self._events
        for index, pieces in self._replies.values():
            reply = merged(pieces)
            usages = [piece.usage for piece in pieces if isinstance(piece, Generation) and piece.usage]
            usage = max(usages, key=lambda usage: usage.output_tokens, default=None)
            # A reply with only thinking was interrupted, which is no empty answer.
            text = reply.text if reply.text or reply.calls or reply.finish_reason else None
            events[index] = replace(reply, text=text, usage=usage, at=pieces[0].at)
        if not events:
            return []
        session = self._session or self.source
        name, parent = (f"{session}:{self._main}", session) if self._main else (session, None)
        info = RunInfo(name, AGENT, parent=parent, session=self._session)
        return [Recording(info, [*events, RunEnded(self._outcome)], self.source)]

    def _lane(self, line: dict[str, Any]) -> str:
        if not line.get("isSidechain"):
            return label(line.get("parent_tool_use_id")) or ""
        inherited = self._lanes.get(line.get("parentUuid", ""))
        return label(line.get("agentId")) or inherited or f"agent-{str(line.get('uuid'))[:8]}"

    def _reply(self, line: dict[str, Any], at: float | None, lane: str) -> None:
        message = mapping(line["message"])
        if message.get("model") == "<synthetic>":  # written by the program, not by a model
            if line.get("isApiErrorMessage"):
                self._events.append(Generation(None, finish_reason="error", at=at, lane=lane))
            if line.get("error") == "rate_limit":
                self._events.append(Wait("rate_limit", at=at, lane=lane))
            return
        piece = merged(read_message({**message, "role": "assistant"}, at, lane))
        self._tools.update((call.id, call.tool) for call in piece.calls)
        # Each content block has a line of its own, and each line repeats the usage so far.
        key = label(message.get("id") or line.get("requestId")) or str(len(self._events))
        if key not in self._replies:
            self._replies[key] = (len(self._events), [])
            self._events.append(piece)
        pieces = self._replies[key][1]
        asked = {call.id for earlier in pieces if isinstance(earlier, Generation) for call in earlier.calls}
        pieces.append(replace(piece, calls=tuple(call for call in piece.calls if call.id not in asked)))

    def _as_meant(self, event: Message, line: dict[str, Any]) -> Message:
        text = event.text or ""
        if isinstance(event, Prompt):
            injected = line.get("isMeta") or line.get("isCompactSummary") or text.startswith(_NOT_THE_USER)
            return replace(event, role="system") if injected else event
        if isinstance(event, ToolResult) and event.status is Status.ERROR:
            return replace(event, status=Status.DENIED) if text.startswith(_REFUSALS) else event
        # Built-in tools flag every failure, so a file that talks of errors is none. A pipe can hide a shell's.
        tool = self._tools.get(event.call_id, "Bash") if isinstance(event, ToolResult) else "Bash"
        return event if tool.startswith(("mcp__", "Bash")) else replace(event, status=Status.OK)
