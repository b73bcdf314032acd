"""The events of OpenHands 1.x, which hold no tokens: a list of them, or a folder with a file for each."""

from typing import Any

from offrail.formats.parsing.content import text_of
from offrail.formats.parsing.values import first, label, mapping, seconds
from offrail.formats.readers.transcript import TranscriptReader, tool_call
from offrail.model.events import Generation, Prompt, Status, ToolResult

_RESULTS = {"ObservationEvent": None, "AgentErrorEvent": Status.ERROR, "UserRejectObservation": Status.DENIED}


class OpenHandsSdkLog(TranscriptReader):
    name = "openhands"
    _response: object = None  # the model call of the newest action

    @staticmethod
    def recognise(record: dict[str, Any]) -> bool:
        return str(record.get("kind")).endswith("Event") and record.keys() >= {"id", "source", "timestamp"}

    def read(self, record: dict[str, Any]) -> None:
        kind, at = record["kind"], seconds(record.get("timestamp"))
        if kind == "SystemPromptEvent":
            texts = [record[key] for key in ("system_prompt", "dynamic_context") if record.get(key)]
            self.events += [Prompt("system", text_of(text.get("text")), at=at) for text in texts]
        elif kind == "MessageEvent":
            text = text_of(record["llm_message"].get("content") or "")
            if record["source"] == "user":
                self.user(text, at)
            else:
                self.events.append(
                    Generation(text, at=at) if record["source"] == "agent" else Prompt("system", text, at=at)
                )
        elif kind == "ActionEvent":
            asked = mapping(record.get("tool_call"))
            arguments = mapping(asked.get("function") or asked).get("arguments") or record.get("action")
            call = tool_call(record["tool_call_id"], record["tool_name"], arguments)
            same, self._response = record.get("llm_response_id") == self._response, record.get("llm_response_id")
            self.reply(Generation(text_of(record.get("thought") or ""), (call,), at=at), continues=same)
        elif kind in _RESULTS:
            seen = mapping(record.get("observation"))
            failed = seen.get("is_error") or seen.get("exit_code") not in (None, 0, -1)  # -1: it is still running
            status = _RESULTS[kind] or (Status.ERROR if failed else None if "exit_code" in seen else Status.OK)
            text = text_of(first(seen | record, "content", "output", "error", "rejection_reason") or "")
            self.events.append(ToolResult(label(record["tool_call_id"]) or "", text, status, at=at))
        elif kind == "Condensation":
            self.compacted(text_of(record.get("summary")), at)
        elif "tool_call_id" in record:
            self.unknown(kind)
