"""GitHub Copilot CLI's session events. Sub-agents write into the same file."""

import re
from typing import Any

from offrail.formats.parsing.content import text_of
from offrail.formats.parsing.usage import tokens
from offrail.formats.parsing.values import count, first, label, mapping, seconds
from offrail.formats.readers.transcript import TranscriptReader, share, tool_call
from offrail.model.events import CallStarted, Generation, Prompt, RunEnded, Status, ToolCall, ToolResult, Wait

_FAMILIES = ("session.", "user.message", "assistant.", "tool.execution")
_ENDING = re.compile(
    r"<[^<>\n]{0,80}exit code (-?\d+)>\s*\Z"
)  # its shell's id differs each time, and would hide a repeat
_ENDING_CHARS = 120
_TOTALS = ("inputTokens", "outputTokens", "cacheReadTokens", "cacheWriteTokens")


class CopilotCliLog(TranscriptReader):
    name = "copilot-cli"

    @staticmethod
    def recognise(record: dict[str, Any]) -> bool:
        return str(record.get("type")).startswith(_FAMILIES) and isinstance(record.get("data"), dict)

    def __init__(self, source: str) -> None:
        super().__init__(source)
        self._model: str | None = None
        self._open: dict[str, tuple[str, str]] = {}  # each call's tool and lane
        self._request: object = None  # the model call of the newest message, which may come in several
        self._resumed = 0  # where the program was last started among the events

    def read(self, record: dict[str, Any]) -> None:
        kind, data, at = record.get("type"), mapping(record.get("data")), seconds(record.get("timestamp"))
        lane = label(record.get("agentId") or data.get("parentToolCallId")) or ""
        if kind in ("session.start", "session.model_change"):
            self.id = self.id or label(data.get("sessionId"))
            self._model = label(first(data, "newModel", "selectedModel"))
        elif (
            kind == "user.message"
            and (lane or data.get("source") in (None, "user"))
            and not data.get("isAutopilotContinuation")
        ):
            self.user(text_of(data.get("content")), at, lane)
        elif kind in ("user.message", "system.message", "system.notification", "skill.invoked"):
            self.events.append(Prompt("system", text_of(data.get("content")), at=at, lane=lane))
        elif kind == "assistant.message":
            self._reply(data, at, lane)
        elif kind == "tool.user_requested":
            self._open[data["toolCallId"]] = ("", lane)
        elif kind == "tool.execution_start" and data["toolCallId"] not in self._open:
            call = self._call(data["toolCallId"], data["toolName"], data.get("arguments"), lane)
            self.events.append(CallStarted(call, at=at, lane=lane))
        elif kind == "tool.execution_complete":
            self._result(data, at)
        elif kind in ("subagent.completed", "subagent.failed") and lane:
            self.events.append(RunEnded(at=at, lane=lane))
        elif kind == "session.compaction_complete" and data.get("success"):
            self.compacted(text_of(data.get("summaryContent")), at, lane)
        elif kind == "session.error" and data.get("errorType") == "rate_limit":
            self.events.append(Wait("rate_limit", at=at, lane=lane))
        elif data.get("toolRequests"):
            self.unknown(kind)
        elif kind == "session.shutdown":
            self._totals([mapping(model.get("usage")) for model in mapping(data.get("modelMetrics")).values()])

    def _call(self, call_id: str, tool: Any, arguments: Any, lane: str) -> ToolCall:
        free_text = isinstance(arguments, str) and not mapping(arguments)  # such as a patch
        call = tool_call(call_id, tool, {"input": arguments} if free_text else arguments)
        self._open[call_id] = (call.tool, lane)
        return call

    def _reply(self, data: dict[str, Any], at: float | None, lane: str) -> None:
        asked = data.get("toolRequests") or ()
        calls = tuple(self._call(call["toolCallId"], call["name"], call.get("arguments"), lane) for call in asked)
        text, usage = text_of(data.get("content")), tokens(None, data.get("outputTokens"))
        model, request = label(data.get("model")) or self._model, data.get("apiCallId")
        same = bool(data.get("chunkIndex")) or (request == self._request and request not in (None, "REDACTED"))
        self.reply(
            Generation(text or ("" if calls else None), calls, usage, None, model, at=at, lane=lane), continues=same
        )
        self._request = request

    def _result(self, data: dict[str, Any], at: float | None) -> None:
        tool, lane = self._open.pop(data["toolCallId"], ("tool", ""))
        if not tool:  # the user ran it
            return
        error = mapping(data.get("error"))
        text = text_of(error.get("message") or data.get("error") or mapping(data.get("result")).get("content"))
        status = None if tool.endswith(("bash", "shell")) else Status.OK
        if data.get("success") is False:
            status = Status.DENIED if error.get("code") in ("denied", "rejected", "aborted") else Status.ERROR
        elif status is None and text and (ending := _ENDING.search(text, max(len(text) - _ENDING_CHARS, 0))):
            text = f"{text[: ending.start()]}<exited with exit code {ending[1]}>"
            status = Status.ERROR if int(ending[1]) else None
        self.events.append(ToolResult(label(data["toolCallId"]) or "", text, status, at=at, lane=lane))

    def _totals(self, models: list[dict[str, Any]]) -> None:
        total = tokens(*(sum(count(model.get(key)) for model in models) for key in _TOTALS))
        written = sum(
            event.usage.output_tokens for event in self.events if isinstance(event, Generation) and event.usage
        )
        if models and total:  # of the whole session or, in some versions, since it was resumed
            share(total, self.events, 0 if total.output_tokens >= written else self._resumed)
        self._resumed = len(self.events)
