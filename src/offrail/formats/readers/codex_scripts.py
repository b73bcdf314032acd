"""Codex's code mode, where each call is a script that calls the real tools, read as the calls that the script made.

A script's output begins "Script completed" even if its command failed, and shows only what the script printed. Newer
logs have an item for each finished command, patch and MCP call. For the rest, the script's source names the calls.
"""

import re
import shlex
from typing import Any

from msgspec import Struct
from msgspec.structs import replace

from offrail.formats.parsing.content import joined, text_of
from offrail.formats.parsing.javascript import literal_calls
from offrail.formats.parsing.values import first, mapping, number
from offrail.formats.readers.transcript import tool_call
from offrail.model.events import Event, Generation, Status, ToolCall, ToolResult

SCRIPT_TOOL = "exec"
_HEADER = re.compile(r"(Script (?:running with cell ID (\S+)|(\w+)))\nWall time.*\nOutput:\n?")
_STATUSES = {"failed": Status.ERROR, "declined": Status.DENIED}
_SHELL_FLAGS = ("-c", "-lc", "-Command")
_CLOCK_SLACK_S = 0.01

_Done = tuple[ToolCall, ToolResult]  # both still without an id


class _Script(Struct):
    call: ToolCall
    source: str
    place: int  # of its reply among the events
    at: float | None
    printed: list[str | None] = []
    done: list[_Done] = []
    exit_code: Any = None  # of a command that an earlier script left running


class Scripts:
    """Rewrites scripts among ``events`` as they end."""

    def __init__(self, events: list[Event]) -> None:
        self._events = events
        self.running: dict[str, _Script] = {}  # by the id of the call that waits for it, or by its cell; newest last

    def start(self, call: ToolCall, source: str, place: int, at: float | None) -> None:
        self.running[call.id] = _Script(call, source, place, at)

    def resume(self, call: ToolCall) -> None:
        if call.tool == "wait" and (script := self.running.pop(f"cell {mapping(call.arguments).get('cell_id')}", None)):
            self.running[call.id] = script

    def note(self, event: dict[str, Any], at: float | None) -> None:
        """Take the record of something that finished while a script ran."""
        item = mapping(event.get("item")) or event
        if (done := _finished(item, at)) is None or self._is_direct(first(item, "call_id", "id")):
            return
        began = (number(event.get("started_at_ms")) or float("inf")) / 1000 + _CLOCK_SLACK_S
        scripts = self.running.values()
        if owner := next((script for script in reversed(scripts) if (script.at or 0) <= began), None):
            owner.done.append(done)
        else:
            next(reversed(scripts)).exit_code = item.get("exit_code")

    def answer(self, call_id: str, output: Any, at: float | None) -> bool:
        """Whether the output is a script's, and so was dealt with."""
        script = self.running.pop(call_id, None)
        parts = [text_of([part]) for part in output] if isinstance(output, list) else [text_of(output)]
        if script is None or not parts or not (header := _HEADER.match(parts[0] or "")):
            return False
        script.printed += (part for part in (header.string[header.end() :], *parts[1:]) if part != "")
        if header[2]:  # its calls stay open while the model waits
            self.running[f"cell {header[2]}"] = script
        else:
            self._end(script, {"completed": None, "failed": Status.ERROR}.get(header[3], Status.UNKNOWN), at)
        if call_id != script.call.id:
            self._events.append(ToolResult(call_id, header[1], Status.OK, at=at))
        return True

    def close(self) -> None:
        """End the scripts that nobody waited for."""
        for key, script in self.running.items():
            if key != script.call.id:
                self._end(script, None, None)
        self.running.clear()

    def _is_direct(self, call_id: Any) -> bool:
        """Whether the model made the call itself, beside a script."""
        reply = next((event for event in reversed(self._events) if isinstance(event, Generation)), None)
        return reply is not None and any(call.id == call_id and call.tool != SCRIPT_TOOL for call in reply.calls)

    def _end(self, script: _Script, status: Status | None, at: float | None) -> None:
        done = script.done + _unrecorded(script, status, at)
        ids = [script.call.id] + [f"{script.call.id}.{n}" for n in range(1, len(done))]
        calls = [replace(call, id=name) for name, (call, _) in zip(ids, done, strict=True)]
        if isinstance(reply := self._events[script.place], Generation):
            asked = (new for call in reply.calls for new in (calls if call is script.call else [call]))
            self._events[script.place] = replace(reply, calls=tuple(asked))
        self._events += [replace(result, call_id=name) for name, (_, result) in zip(ids, done, strict=True)]


def _unrecorded(script: _Script, status: Status | None, at: float | None) -> list[_Done]:
    """The calls that left no item, with what the script printed. Where that cannot be shared out, the script itself."""
    recorded = {call.tool.partition("__")[0] for call, _ in script.done}
    named = [call for call in literal_calls(script.source, "tools") if call[0].partition("__")[0] not in recorded]
    if script.done and not named and status is None:
        return []
    calls = [tool_call("", tool, {"input": value} if isinstance(value, str) else value) for tool, value in named]
    known = all(value is not None for _, value in named)
    if known and len(calls) > 1 and len(calls) == len(script.printed) and status is None:
        return [(call, _printed(text, None, None, at)) for call, text in zip(calls, script.printed, strict=True)]
    call = calls[0] if known and len(calls) == 1 else script.call
    exit_code = script.exit_code if [tool for tool, _ in named] == ["write_stdin"] else None
    return [(call, _printed(joined(script.printed), exit_code, status, at))]


def _printed(text: str | None, exit_code: Any, status: Status | None, at: float | None) -> ToolResult:
    """In the words that Codex uses outside code mode."""
    fields = mapping(text)
    if "output" in fields and not fields.keys().isdisjoint(("exit_code", "session_id", "wall_time_seconds")):
        text, exit_code = text_of(fields["output"]), fields.get("exit_code", exit_code)
        if exit_code is None and text is not None and "session_id" in fields:
            text = f"Process running with session ID {fields['session_id']}\nOutput:\n{text}"
    if exit_code is not None and text is not None:
        text = f"Process exited with code {exit_code}\nOutput:\n{text}"
    return ToolResult("", text, status or (Status.ERROR if exit_code else None), at=at)


def _finished(item: dict[str, Any], at: float | None) -> _Done | None:
    kind, status = item.get("type"), _STATUSES.get(item.get("status", ""))
    if kind in ("CommandExecution", "exec_command_end") and item.get("source") != "user_shell":
        words, text = item["command"], text_of(first(item, "aggregated_output", "stdout") or "")
        if not isinstance(line := words, str):
            line = words[-1] if len(words) > 2 and words[-2] in _SHELL_FLAGS else shlex.join(words)
        folder = {"workdir": str(item["cwd"]).removeprefix("file://")} if item.get("cwd") else {}
        result = _printed("", item.get("exit_code"), status, at)
        result = replace(result, text=None if text is None else f"{result.text}{text}")
        return tool_call("", "exec_command", {"cmd": line, **folder}), result
    if kind in ("FileChange", "patch_apply_end"):
        patch = "".join(_patch(path, change) for path, change in mapping(item.get("changes")).items())
        text = joined([text_of(item.get(stream) or "") for stream in ("stdout", "stderr")])
        status = status or (Status.ERROR if item.get("success") is False else Status.OK)
        call = tool_call("", "apply_patch", {"input": f"*** Begin Patch\n{patch}*** End Patch"})
        return call, ToolResult("", text, status, at=at)
    if kind == "McpToolCall":
        said = mapping(item.get("error")).get("message") or mapping(item.get("result")).get("content")
        call = tool_call("", f"mcp__{item.get('server')}__{item.get('tool')}", item.get("arguments"))
        return call, ToolResult("", text_of(said), status, at=at)
    return None


def _patch(path: str, change: dict[str, Any]) -> str:
    if change.get("type") == "delete":
        return f"*** Delete File: {path}\n"
    if change.get("type") == "add":
        return f"*** Add File: {path}\n" + "".join(f"+{line}\n" for line in change.get("content", "").splitlines())
    moved = f"*** Move to: {change['move_path']}\n" if change.get("move_path") else ""
    hunks = change.get("unified_diff", "").removesuffix("\n")
    return f"*** Update File: {path}\n{moved}{hunks}\n"
