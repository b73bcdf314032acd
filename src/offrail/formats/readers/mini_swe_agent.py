"""mini-swe-agent's trajectories. Its only tool is the shell, called natively or by a fenced block in a reply."""

import re
from typing import Any

from msgspec.structs import replace

from offrail.formats.parsing.content import text_of
from offrail.formats.parsing.messages import read_reply
from offrail.formats.parsing.values import first, label, mapping, number, seconds
from offrail.formats.readers.reader import BARE_LIST
from offrail.formats.readers.transcript import Trajectory, share, shell_call
from offrail.model.events import Generation, Prompt, Status, ToolCall, ToolResult, Usage

_BLOCK = re.compile(r"```(?:mswea_bash_command|bash)[ \t]*\n(.*?)\n```", re.DOTALL)
_RETURN_CODE = re.compile(r"\s*<returncode>(-?\d+)</returncode>")
_BY_PERSON = ("UserInterruption", "UserNewTask", "UserRejection")


class MiniSweAgentTrajectory(Trajectory):
    name = "mini-swe-agent"
    whole_context = True

    @staticmethod
    def recognise(record: dict[str, Any]) -> bool:
        named = str(record.get("trajectory_format")).startswith("mini-swe-agent")
        if named or ("messages" in record and "model_stats" in mapping(record.get("info"))):
            return True
        bare = record["messages"] if BARE_LIST in record else ()
        return any(
            message.get("role") == "user" and _RETURN_CODE.match(text_of(message.get("content")) or "")
            for message in map(mapping, bare[:6])
        )

    def read(self, record: dict[str, Any]) -> None:
        info, messages = mapping(record.get("info")), record["messages"]
        self.id = label(record.get("instance_id"))
        if ending := info.get("exit_status"):
            self.outcome = "completed" if ending == "Submitted" else "failed"
        waiting: list[ToolCall] = []
        begun = False
        for message in messages:
            role, extra = message.get("role"), mapping(message.get("extra"))
            text, at = text_of(first(message, "content", "output")), seconds(extra.get("timestamp"))
            if role == "assistant" or message.get("object") == "response":
                begun, waiting = True, self._reply(message, extra, at)
            elif waiting:
                submitted = message is messages[-1] and ending == "Submitted"  # the patch stands in for the result
                status = Status.OK if submitted else _status(text, extra)
                self.events.append(ToolResult(waiting.pop(0).id, text, status, at=at))
            elif role == "user" and (not begun or extra.get("interrupt_type") in _BY_PERSON):
                self.events.append(Prompt("user", text, at=at))
            elif role != "exit":
                if response := mapping(extra.get("response")):  # a reply that was refused for its format
                    self.events.append(Generation(None, usage=read_reply(response).usage, at=at))
                self.events.append(Prompt("system", text, at=at))
        usd = number(mapping(info.get("model_stats")).get("instance_cost"))
        if usd and any(isinstance(event, Generation) and event.usage for event in self.events):
            share(Usage(usd=usd), self.events)

    def _reply(self, message: dict[str, Any], extra: dict[str, Any], at: float | None) -> list[ToolCall]:
        response = mapping(extra.get("response"))
        reply = read_reply(message)
        billed = read_reply(response) if response else reply
        text, place = reply.text, len(self.events)
        commands = [action["command"] for action in extra.get("actions") or ()]
        if not reply.calls and len(written := _BLOCK.findall(text or "")) == 1:
            commands, text = commands or [written[0].strip()], _BLOCK.sub("", text or "").strip()
        calls = [shell_call(f"{place}.{n}", command) for n, command in enumerate(commands)] or list(reply.calls)
        usage = billed.usage and replace(billed.usage, usd=number(extra.get("cost")) or billed.usage.usd)
        at = at or seconds(response.get("created"))
        self.events.append(Generation(text, tuple(calls), usage, None, billed.model, billed.finish_reason, at=at))
        return calls


def _status(text: str | None, extra: dict[str, Any]) -> Status | None:
    if extra.get("interrupt_type") in _BY_PERSON or extra.get("exception_info") == "action was not executed":
        return Status.DENIED
    found = _RETURN_CODE.match(text or "")
    return Status.ERROR if number(extra.get("returncode")) or (found and int(found[1])) else None
