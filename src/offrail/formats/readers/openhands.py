"""The events of OpenHands 0.x: a list of them, a folder with a file for each, or an evaluation's `history`."""

from typing import Any

from msgspec.structs import replace

from offrail.formats.parsing.content import text_of
from offrail.formats.parsing.messages import read_reply
from offrail.formats.parsing.tools import read_tools
from offrail.formats.parsing.values import label, mapping, number, seconds
from offrail.formats.readers.reader import Found
from offrail.formats.readers.transcript import TranscriptReader, tool_call
from offrail.model.events import Generation, Prompt, Status, ToolResult, Tools

_NO_CALLS = ("change_agent_state", "recall", "null", "condensation_request", "finish", "reject", "think")
_NO_RESULTS = ("null", "agent_state_changed")
_STILL_RUNNING = -1


class OpenHandsLog(TranscriptReader):
    name = "openhands"

    @staticmethod
    def recognise(record: dict[str, Any]) -> bool:
        if isinstance(history := record.get("history"), list) and history and isinstance(history[0], dict):
            record = history[0]
        return "source" in record and (
            record.keys() >= {"action", "args"} or record.keys() >= {"observation", "extras"}
        )

    def __init__(self, source: str) -> None:
        super().__init__(source)
        self._open: dict[Any, str] = {}  # by the id of its action
        self._asked: set[tuple[Any, str]] = set()  # each call, with the id of its response

    def add(self, record: dict[str, Any], source: str) -> Found:
        if "history" not in record:
            return super().add(record, source)
        run = OpenHandsLog(source)
        run.id = label(record.get("instance_id"))
        for event in record["history"] or ():
            run.read(event)
        return run.finish()

    def read(self, record: dict[str, Any]) -> None:
        action, given, at = record.get("action"), mapping(record.get("args")), seconds(record.get("timestamp"))
        if action is None:
            self._observation(record, at)
        elif action == "system":
            self.events += [Tools(tools)] if (tools := read_tools(given.get("tools"))) else []
            self.events.append(Prompt("system", text_of(given.get("content")), at=at))
        elif action == "condensation":
            self.compacted(text_of(given.get("summary")), at)
        elif record.get("source") == "agent":
            self._action(record, given, at)
        elif action == "message":
            self.user(text_of(given.get("content")), at)

    def _action(self, record: dict[str, Any], given: dict[str, Any], at: float | None) -> None:
        action, details = record["action"], mapping(record.get("tool_call_metadata"))
        if details:
            response, call_id = mapping(details.get("model_response")), label(details["tool_call_id"]) or ""
            if (response.get("id"), call_id) not in self._asked:  # the first action of a reply brings all its calls
                reply = read_reply(response)
                calls = reply.calls or (tool_call(call_id, details.get("function_name"), given),)
                self._asked.update((response.get("id"), call.id) for call in calls)
                self.events.append(replace(reply, calls=calls, at=at))
            self._open[record.get("id")] = call_id
        elif action == "message" or (action == "finish" and given.get("final_thought")):
            self.events.append(Generation(text_of(given.get("content") or given.get("final_thought") or ""), at=at))
        elif action not in _NO_CALLS:  # from before it kept the model's response
            call = tool_call(len(self.events), action, {key: given[key] for key in given if key != "thought"})
            self.events.append(Generation(text_of(given.get("thought") or ""), (call,), at=at))
            self._open[record.get("id")] = call.id
        if action == "finish" and record.get("id") in self._open:  # nothing answers it
            self.events.append(ToolResult(self._open.pop(record.get("id")), "", Status.OK, at=at))

    def _observation(self, record: dict[str, Any], at: float | None) -> None:
        kind, text, extras = record["observation"], text_of(record.get("content")), mapping(record.get("extras"))
        if kind in _NO_RESULTS:
            return
        if (call_id := self._open.pop(record.get("cause"), None)) is None:
            self.events.append(Prompt("system", text_of(extras.get("repo_instructions")) or text, at=at))
            return
        code = mapping(extras.get("metadata")).get("exit_code", extras.get("exit_code"))
        failed = kind == "error" or extras.get("error") is True or number(code) not in (None, 0, _STILL_RUNNING)
        status = Status.ERROR if failed else None if kind.startswith("run") else Status.OK
        self.events.append(ToolResult(call_id, text, Status.DENIED if kind == "user_rejected" else status, at=at))
