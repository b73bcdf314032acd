"""Gemini CLI's chats: one JSON document, or a journal in which a message may be written again."""

import re
from typing import Any

from offrail.formats.parsing.content import joined, text_of
from offrail.formats.parsing.usage import tokens
from offrail.formats.parsing.values import MISSHAPEN, count, explain, first, label, mapping, seconds
from offrail.formats.readers.injected import prompts_of
from offrail.formats.readers.reader import BadInput, Found
from offrail.formats.readers.transcript import TranscriptReader, tool_call
from offrail.model.events import Generation, Prompt, Status, ToolResult

_SHELL = "run_shell_command"
_EXIT_CODE = re.compile(r"^Exit Code: (-?\d+)\n(?:(?:Signal|Background PIDs|Process Group PGID): .*\n)*\Z", re.M)
_PROCESS_GROUP = re.compile(r"\nProcess Group PGID: \d+")  # it differs each time, and would hide a repeat
_WRAPPER = ("<untrusted_context>\n", "\n</untrusted_context>")
_STATUSES = {"error": Status.ERROR, "cancelled": Status.DENIED}
_NOTICES = ("info", "warning", "error")


class GeminiCliLog(TranscriptReader):
    name = "gemini-cli"

    @staticmethod
    def recognise(record: dict[str, Any]) -> bool:
        return record.keys() >= {"sessionId", "projectHash"} or record.get("type") == "gemini"

    def __init__(self, source: str) -> None:
        super().__init__(source)
        self._messages: dict[object, dict[str, Any]] = {}  # what a rewind took back stays, since it did happen
        self._asked: set[str] = set()
        self._open: dict[str, str] = {}  # the tool of each call with no result yet

    def read(self, record: dict[str, Any]) -> None:
        fields = mapping(record.get("$set")) or record
        self.id = self.id or label(fields.get("sessionId"))
        for message in [fields] if "type" in fields else fields.get("messages") or ():
            self._messages.setdefault(message.get("id") or len(self._messages), {}).update(message)

    def finish(self) -> Found:
        for message in self._messages.values():
            try:
                self._message(message)
            except MISSHAPEN as error:
                self.lose("some messages of the log could not be read")
                yield BadInput(f"{self.source}: message {label(message.get('id'))}", explain(error))
        yield from super().finish()

    def _message(self, message: dict[str, Any]) -> None:
        kind, at, parts = message.get("type"), seconds(message.get("timestamp")), _parts(message.get("content"))
        texts = [text_of(part["text"]) for part in parts if "text" in part and not part.get("thought")]
        if kind == "gemini":
            self._reply(message, parts, joined(texts), at)
        elif kind == "user":
            for response in filter(None, (part.get("functionResponse") for part in parts)):
                self._result(label(response.get("id")) or "", [{"functionResponse": response}], None, at)
            if texts and (texts[0] or "").startswith("System: "):  # such as a nudge to continue
                self.events.append(Prompt("system", joined(texts), at=at))
            elif texts:
                self.events += prompts_of(texts, at)
        elif kind not in _NOTICES:
            self.unknown(kind)

    def _reply(self, message: dict[str, Any], parts: list[dict[str, Any]], text: str | None, at: float | None) -> None:
        listed = message.get("toolCalls") or [part["functionCall"] for part in parts if "functionCall" in part]
        made = [
            (tool_call(call.get("id") or f"{len(self.events)}.{n}", call["name"], call.get("args")), call)
            for n, call in enumerate(listed)
        ]
        counts = mapping(message.get("tokens"))
        if made and not counts and all(call.id in self._asked for call, _ in made):  # history, under a new id
            return
        fresh, output = (
            count(counts.get(a)) + count(counts.get(b)) for a, b in (("input", "tool"), ("output", "thoughts"))
        )
        usage = tokens(fresh, output, counts.get("cached")) if counts else None
        calls = tuple(call for call, _ in made)
        text = text if text or calls else None  # only thoughts: its calls were cancelled, or follow
        self.reply(Generation(text, calls, usage, model=label(message.get("model")), at=at), continues=usage is None)
        for call, record in made:
            self._asked.add(call.id)
            self._open[call.id] = call.tool
            if record.get("result") or record.get("status") in ("success", *_STATUSES):
                self._result(call.id, record.get("result"), record.get("status"), seconds(record.get("timestamp")))

    def _result(self, call_id: str, result: Any, state: Any, at: float | None) -> None:
        if (tool := self._open.pop(call_id, None)) is None:  # each result is written a second time, as the user's
            return
        status, texts = _STATUSES.get(state), []
        for part in _parts(result):
            response = mapping(mapping(part.get("functionResponse")).get("response"))
            status = status or (Status.ERROR if response.get("error") else None)
            said = first(response, "error", "output", "content")
            texts.append(text_of(response or part.get("text", "") if said is None else said))
        text = joined(texts) if texts else None
        if text and text.startswith(_WRAPPER[0]):
            text = text.removeprefix(_WRAPPER[0]).removesuffix(_WRAPPER[1])
        if tool == _SHELL and text:
            ending = _EXIT_CODE.search(text.rstrip() + "\n")
            status = status or (Status.ERROR if ending and int(ending[1]) else None)
            text = _PROCESS_GROUP.sub("", text)
        self.events.append(ToolResult(call_id, text, status or (None if tool == _SHELL else Status.OK), at=at))


def _parts(content: Any) -> list[dict[str, Any]]:
    parts = content if isinstance(content, list) else [content]
    return [part if isinstance(part, dict) else {"text": part} for part in parts if part is not None]
