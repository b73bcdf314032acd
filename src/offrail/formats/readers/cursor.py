"""Cursor's agent transcripts, which record no results, tokens or times."""

from typing import Any

from offrail.formats.parsing.content import text_of
from offrail.formats.parsing.values import mapping
from offrail.formats.readers.transcript import TranscriptReader, blocks, tool_call
from offrail.model.events import Data, Gap, Generation, Prompt, ToolResult

_NO_RESULTS = Gap(Data.RESULTS, "Cursor does not record what tools return")
_HIDDEN = "[REDACTED]"  # in place of the model's reasoning, or of all its text


class CursorLog(TranscriptReader):
    name = "cursor"

    @staticmethod
    def recognise(record: dict[str, Any]) -> bool:
        spoken = "role" in record and "content" not in record and "content" in mapping(record.get("message"))
        return spoken or (record.get("type") == "turn_ended" and "status" in record and "identity" not in record)

    def read(self, record: dict[str, Any]) -> None:
        if "role" not in record:
            if "message" in record and record.get("type") != "error":
                self.unknown(record.get("type"))
            return
        if not self.events:
            self.events.append(_NO_RESULTS)
        parts = blocks(record["message"]["content"])
        text = "\n".join(part.get("text") or "" for part in parts if part.get("type") == "text")
        if record["role"] == "assistant":
            self.note_unread(parts, "tool_use")
            uses = (part for part in parts if part.get("type") == "tool_use")
            calls = [tool_call(f"{len(self.events)}.{n}", use["name"], use.get("input")) for n, use in enumerate(uses)]
            self.events.append(Generation(text_of(text.replace(_HIDDEN, "").strip()) or None, tuple(calls)))
            self.events += [ToolResult(call.id, None) for call in calls]
        elif record["role"] != "user":
            self.unknown(record["role"])
        elif "<user_query>" in text:
            before, _, rest = text.partition("<user_query>")
            query, _, after = rest.partition("</user_query>")
            if context := (before + after).strip():
                self.events.append(Prompt("system", text_of(context)))
            self.user(text_of(query.strip()))
        elif text:
            self.user(text_of(text))
