"""What `codex exec --json` prints. It has no prompt, model or times, and gives tokens once a turn."""

from typing import Any

from offrail.formats.parsing.content import text_of
from offrail.formats.parsing.usage import read_usage
from offrail.formats.parsing.values import first, label, mapping, number
from offrail.formats.readers.transcript import TranscriptReader, share, tool_call
from offrail.model.events import Generation, Status, ToolResult

_LINES = ("thread.started", "turn.started", "item.started", "item.completed")
_CALLS = ("command_execution", "file_change", "mcp_tool_call", "web_search", "collab_tool_call")
_NO_WORK = ("reasoning", "todo_list", "error")
_ARGUMENTS = ("command", "changes", "query", "prompt", "receiver_thread_ids")
_STATUSES = {"failed": Status.ERROR, "declined": Status.DENIED}


class CodexExecOutput(TranscriptReader):
    name = "codex"

    @staticmethod
    def recognise(record: dict[str, Any]) -> bool:
        return record.get("type") in _LINES

    def __init__(self, source: str) -> None:
        super().__init__(source)
        self._turn = 0  # where it begins among the events
        self._open: dict[Any, int] = {}  # where each call that is under way is among the events

    def read(self, record: dict[str, Any]) -> None:
        kind = record.get("type")
        if kind == "thread.started":
            self.id = self.id or label(record.get("thread_id"))
            self._open.clear()  # a resumed thread numbers its items anew
        elif kind in ("item.started", "item.completed"):
            self._item(record["item"], kind == "item.completed")
        elif kind in ("turn.completed", "turn.failed"):
            share(read_usage(record.get("usage")), self.events, self._turn)
            self._turn = len(self.events)
            self.outcome = "completed" if kind == "turn.completed" else "failed"

    def _item(self, item: dict[str, Any], ended: bool) -> None:
        kind, events = first(item, "type", "item_type"), self.events
        if kind in ("agent_message", "assistant_message"):
            events += [Generation(text_of(item.get("text")))] if ended else []
        elif kind in _CALLS:
            self._call(kind, item, ended)
        elif kind not in _NO_WORK:
            self.unknown(kind)

    def _call(self, kind: str, item: dict[str, Any], ended: bool) -> None:
        events = self.events
        arguments = item.get("arguments") or {key: item[key] for key in _ARGUMENTS if key in item}
        call = tool_call(item.get("id"), item.get("tool") or kind, arguments)
        place = self._open.pop(call.id, None)
        if place is None:
            last = events[-1] if len(events) > self._turn else None
            if not isinstance(last, Generation):
                events.append(Generation(""))
            place = len(events) - 1
        if isinstance(reply := events[place], Generation):  # a search's query is known only at its end
            events[place] = Generation(reply.text, (*(other for other in reply.calls if other.id != call.id), call))
        if not ended:
            self._open[call.id] = place
            return
        said = mapping(item.get("error")).get("message") or mapping(item.get("result")).get("content")
        text = text_of(said or first(item, "aggregated_output", "result", "error", "agents_states"))
        status = _STATUSES.get(item.get("status", "")) or (Status.ERROR if number(item.get("exit_code")) else None)
        events.append(ToolResult(call.id, text, status))
