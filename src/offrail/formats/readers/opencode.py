"""opencode's sessions, as `opencode export` prints them or as its database holds them."""

from collections.abc import Iterator
from contextlib import closing
from pathlib import Path
from typing import Any

from msgspec import json

from offrail.formats.parsing.content import joined, text_of
from offrail.formats.parsing.messages import finish_reason
from offrail.formats.parsing.records import FileRecord
from offrail.formats.parsing.usage import tokens, with_reasoning
from offrail.formats.parsing.values import count, first, label, mapping, number, seconds
from offrail.formats.readers.transcript import Trajectory, tool_call
from offrail.model.errors import InputError
from offrail.model.events import Generation, Prompt, Status, ToolResult, Usage

_STOPPED = ("Tool execution aborted", "The user rejected", "The user has specified a rule", "The user dismissed")


class OpencodeExport(Trajectory):
    name = "opencode"

    @staticmethod
    def recognise(record: dict[str, Any]) -> bool:
        return "messages" in record and str(mapping(record.get("info")).get("id")).startswith("ses")

    def read(self, record: dict[str, Any]) -> None:
        self.id, self.parent = label(record["info"].get("id")), label(record["info"].get("parentID"))
        for message in record["messages"]:
            info, parts = message["info"], message["parts"]
            if info["role"] == "user":
                self._turn(parts, seconds(mapping(info.get("time")).get("created")))
                continue
            ends = [n + 1 for n, part in enumerate(parts) if part.get("type") == "step-finish"]
            if len(ends) < 2:
                self._step(info, info, parts)
            else:  # early versions keep a whole turn in one message
                for start, end in zip([0, *ends], [*ends[:-1], len(parts)], strict=False):
                    self._step(info | {"time": None}, next(p for p in parts[start:] if "tokens" in p), parts[start:end])

    def _turn(self, parts: list[dict[str, Any]], at: float | None) -> None:
        texts = [part for part in parts if part.get("type") in ("text", "subtask") and not part.get("ignored")]
        if added := [text_of(part.get("text")) for part in texts if part.get("synthetic")]:
            self.events.append(Prompt("system", joined(added), at=at))
        if written := [text_of(first(part, "text", "prompt")) for part in texts if not part.get("synthetic")]:
            self.user(joined(written), at)

    def _step(self, info: dict[str, Any], spent: dict[str, Any], parts: list[dict[str, Any]]) -> None:
        tools = [part for part in parts if part.get("type") == "tool"]
        text = joined([text_of(part.get("text")) for part in parts if part.get("type") == "text"])
        times = mapping(info.get("time"))
        # A message is completed only when its calls are, so the reply ended when the first of them began.
        began = (mapping(part["state"].get("time")).get("start") for part in tools)
        at = seconds(min(filter(None, began), default=None) or first(times, "completed", "created"))
        error = mapping(info.get("error")).get("name")
        reason = (
            "error" if error and error != "MessageAbortedError" else finish_reason(first(spent, "finish", "reason"))
        )
        calls = tuple(tool_call(part["callID"], part["tool"], part["state"].get("input")) for part in tools)
        summary = info.get("summary") is True
        said = None if summary or not (text or calls or reason == "stop") else text
        self.events.append(Generation(said, calls, _usage(spent), None, label(info.get("modelID")), reason, at=at))
        if summary:
            self.compacted(text, at)
        for call, part in zip(calls, tools, strict=True):
            if (state := part["state"]).get("status") in ("completed", "error"):
                self.events.append(_result(call.id, state))
        self.note_unread(parts, "tool")


def _result(call_id: str, state: dict[str, Any]) -> ToolResult:
    text, details = text_of(first(state, "error", "output")), mapping(state.get("metadata"))
    if state["status"] == "error":
        status = Status.DENIED if (text or "").removeprefix("Error: ").startswith(_STOPPED) else Status.ERROR
        return ToolResult(call_id, text, status, at=seconds(mapping(state.get("time")).get("end")))
    ended = Status.ERROR if number(details.get("exit")) else None if "exit" in details else Status.OK
    return ToolResult(call_id, text, ended, at=seconds(mapping(state.get("time")).get("end")))


def _usage(spent: dict[str, Any]) -> Usage | None:
    counts = mapping(spent.get("tokens"))
    cache = mapping(counts.get("cache"))
    read, written = count(cache.get("read")), count(cache.get("write"))
    fresh = count(counts.get("input")) + read + written
    output = with_reasoning(counts.get("output"), counts.get("reasoning"), fresh, counts.get("total"))
    return tokens(fresh, output, read, written, number(spent.get("cost")) or None) if counts else None


def database_records(path: str) -> Iterator[FileRecord]:
    """Each session in the shape of its export. No other table is read, and nothing is written."""
    import sqlite3

    try:
        with closing(sqlite3.connect(f"{Path(path).absolute().as_uri()}?mode=ro", uri=True)) as database:
            for name, parent in database.execute(
                "SELECT id, parent_id FROM session ORDER BY time_created, id"
            ).fetchall():
                rows = database.execute(
                    "SELECT id, data FROM message WHERE session_id = ? ORDER BY time_created, id", [name]
                )
                parts: dict[str, list[Any]] = {}
                for key, data in database.execute(
                    "SELECT message_id, data FROM part WHERE session_id = ? ORDER BY id", [name]
                ):
                    parts.setdefault(key, []).append(mapping(data))
                messages = [{"info": mapping(data), "parts": parts.get(key, [])} for key, data in rows]
                yield FileRecord(
                    json.encode({"info": {"id": name, "parentID": parent}, "messages": messages}), f": {name}"
                )
    except sqlite3.Error as error:
        raise InputError(f"an SQLite database that cannot be read as opencode's: {error}") from None
