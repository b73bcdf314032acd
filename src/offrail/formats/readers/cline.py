"""Cline's logs: the editor extension's `api_conversation_history.json`, and the command line's `ID.messages.json`."""

import re
from typing import Any

from offrail.formats.parsing.content import joined, text_of
from offrail.formats.parsing.usage import tokens
from offrail.formats.parsing.values import first, label, mapping, seconds
from offrail.formats.readers.reader import BARE_LIST
from offrail.formats.readers.transcript import Trajectory, blocks, tool_call
from offrail.model.events import Generation, Prompt, Status, ToolCall, ToolResult, Usage

# Without native calls, a call is an element with an element for each argument.
_CALL_OPENING = re.compile(r"<([a-z]+(?:_[a-z]+)+|condense)>\s*(?=<[a-z_]+>|</\1>)")
_ARGUMENT = re.compile(r"\s*<([a-z_]+)>")
_THINKING = re.compile(r"<thinking>.*?(?:</thinking>|\Z)", re.DOTALL)
_RESULT = re.compile(r"\[(\w+)(?:[ :](?s:.*?))??\] Result:\s*")
_PERSON = re.compile(r"<(task|feedback|answer|user_message|user_input)(?: [^<>]*)?>(.*?)(?:</\1>|\Z)", re.DOTALL)
_ADDED = ("<environment_details>", "[TASK RESUMPTION]", "[ERROR]", "[NOTE]", "<explicit_instructions", "<hook_context")
_REMINDER = re.compile(r"\s*#+ (?:TODO LIST|task_progress|Todo List)")
_FAILED = re.compile(
    r"The tool execution failed|Command failed with exit code|Error executing|(?:.*\n)?Exit code: [1-9]"
)
_NOT_RUN = re.compile(
    r"The user denied this|Skipping tool|Tool was interrupted|Tool \[\w+\] was not|Task was interrupted"
)
_ANSWERED = ("attempt_completion", "ask_followup_question", "plan_mode_respond", "plan_mode_response")
_SHELLS = ("execute_command", "run_commands", "use_mcp_tool")


class ClineLog(Trajectory):
    name = "cline"

    @staticmethod
    def recognise(record: dict[str, Any]) -> bool:
        if BARE_LIST not in record:
            return record.keys() >= {"messages", "sessionId", "updated_at"}
        texts = (str(mapping(part).get("text")) for part in blocks(record["messages"][0].get("content")))
        return any(text.lstrip().startswith(("<task>", "<environment_details>")) for text in texts)

    def read(self, record: dict[str, Any]) -> None:
        self.id = label(record.get("sessionId"))
        if record.get("agent") not in (None, "lead"):  # a sub-agent's file has its session's id
            self.id, self.parent = None, self.id
        waiting: list[ToolCall] = []
        for message in record["messages"]:
            at, parts = seconds(message.get("ts")), blocks(message["content"])
            if message["role"] == "assistant":
                waiting = self._reply(message, parts, at, in_text="sessionId" not in record)
            else:
                self._turn(parts, waiting, at)

    def _reply(
        self, message: dict[str, Any], parts: list[dict[str, Any]], at: float | None, in_text: bool
    ) -> list[ToolCall]:
        text = _THINKING.sub("", "\n".join(part.get("text") or "" for part in parts if part.get("type") == "text"))
        made = [(part.get("id"), part["name"], part.get("input")) for part in parts if part.get("type") == "tool_use"]
        self.note_unread(parts, "tool_use")
        if in_text and not made:
            text, written = _calls_in(text)
            made = [(None, tool, arguments) for tool, arguments in written]
        calls = [tool_call(key or f"{len(self.events)}.{n}", *call) for n, (key, *call) in enumerate(made)]
        model = label(first(mapping(message.get("modelInfo")), "modelId", "id"))
        usage = _usage(mapping(message.get("metrics")))
        self.events.append(Generation(text_of(text.strip()), tuple(calls), usage, None, model, at=at))
        return calls

    def _turn(self, parts: list[dict[str, Any]], waiting: list[ToolCall], at: float | None) -> None:
        answers: list[tuple[ToolCall, list[str | None], bool]] = []
        others: list[str] = []
        bare = False  # the newest answer is a heading, and its text is the next part
        for part in parts:
            native = part.get("type") == "tool_result"
            text = text_of(part.get("content") or "") if native else text_of([part])
            heading = _RESULT.match(text or "")
            if native or (waiting and (heading or _NOT_RUN.match(text or ""))):
                call = _take(waiting, part.get("tool_use_id"), heading and heading[1])
                body = heading.string[heading.end() :] if heading else text
                rows = part["content"] if isinstance(part.get("content"), list) else ()
                failed = bool(part.get("is_error")) or any(mapping(row).get("success") is False for row in rows)
                answers.append((call, [body], failed))
                bare = not native and not body
            elif bare and not (text or "").startswith(_ADDED):
                answers[-1][1].append(text)
                bare = False
            elif text:
                others.append(text)
        said: list[str] = []
        for call, texts, failed in answers:
            text = joined(texts)
            status = (
                Status.ERROR if failed or _FAILED.match(text or "") else None if call.tool in _SHELLS else Status.OK
            )
            stopped = _NOT_RUN.match(text or "")
            self.events.append(ToolResult(call.id, text, Status.DENIED if stopped else status, at=at))
            if text and (stopped or call.tool in _ANSWERED):
                said += (found[2].strip() for found in _PERSON.finditer(text))
        for text in others:
            own = [] if text.startswith(_ADDED[0]) else [found[2].strip() for found in _PERSON.finditer(text)]
            if own or not (answers or text.lstrip().startswith(_ADDED) or _REMINDER.match(text)):
                said += own or [text]
            else:
                self.events.append(Prompt("system", text, at=at))
        if said:
            self.user("\n".join(said), at)


def _take(waiting: list[ToolCall], call_id: Any, tool: str | None) -> ToolCall:
    """The call that a result answers: by its id, or else the oldest of its tool, or else the oldest."""
    matches = (
        [call for call in waiting if call.id == call_id] or [call for call in waiting if call.tool == tool] or waiting
    )
    return waiting.pop(waiting.index(matches[0])) if matches else tool_call(call_id, tool, None)


def _calls_in(text: str) -> tuple[str, list[tuple[str, dict[str, str]]]]:
    """The text around the calls, and each call's tool and arguments."""
    prose, calls, place = [], [], 0
    while opening := _CALL_OPENING.search(text, place):
        end = text.find(f"</{opening[1]}>", opening.end())
        if end < 0:  # the reply was cut off
            break
        arguments, inner = {}, opening.end()
        while (name := _ARGUMENT.match(text, inner, end)) and (close := text.rfind(f"</{name[1]}>", inner, end)) >= 0:
            arguments[name[1]], inner = text[name.end() : close].strip(), close + len(name[1]) + 3
        prose.append(text[place : opening.start()])
        calls.append((opening[1], arguments))
        place = end + len(opening[1]) + 3
    return "".join(prose) + text[place:], calls


def _usage(metrics: dict[str, Any]) -> Usage | None:
    usd = metrics.get("cost") or None
    if counts := mapping(metrics.get("tokens")):
        return tokens(counts.get("prompt"), counts.get("completion"), counts.get("cached"), None, usd, apart=True)
    keys = ("inputTokens", "outputTokens", "cacheReadTokens", "cacheWriteTokens")
    fresh, output, read, written = map(metrics.get, keys)
    return tokens(fresh, output, read, written, usd)
