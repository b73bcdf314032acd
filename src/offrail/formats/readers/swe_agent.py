"""SWE-agent's `.traj` files. They record no exit codes or times of day, and tokens only as totals."""

from typing import Any

from offrail.formats.parsing.content import text_of
from offrail.formats.parsing.usage import tokens
from offrail.formats.parsing.values import mapping, number
from offrail.formats.readers.transcript import Trajectory, share, shell_call, tool_call
from offrail.model.events import Generation, Prompt, ToolCall, ToolResult

# Its own commands. Any other action is a line for the shell.
_COMMANDS = frozenset(
    {"open", "goto", "scroll_up", "scroll_down", "create", "edit", "insert", "str_replace_editor"}
    | {"search_dir", "search_file", "find_file", "filemap", "submit"}
)


class SweAgentTrajectory(Trajectory):
    name = "swe-agent"

    @staticmethod
    def recognise(record: dict[str, Any]) -> bool:
        return isinstance(record.get("trajectory"), list) and ("history" in record or "environment" in record)

    def read(self, record: dict[str, Any]) -> None:
        info = mapping(record.get("info"))
        history = [message for message in record.get("history") or () if not message.get("is_demo")]
        for message in history:
            if message["role"] not in ("system", "user"):
                break
            self.events.append(Prompt(message["role"], text_of(message.get("content"))))
        native = {message.get("action"): message["tool_calls"][0] for message in history if message.get("tool_calls")}
        for step in record["trajectory"]:
            text, action = text_of(step.get("thought") or ""), step["action"].strip()
            if not action:  # the program's note of why it stopped
                continue
            call = _call(str(len(self.events)), action, mapping(native.get(step["action"])))
            result = ToolResult(call.id, text_of(step.get("observation")), None, number(step.get("execution_time")))
            self.events += [Generation(text, (call,)), result]
        spent = mapping(info.get("model_stats"))
        if spent.get("tokens_sent"):
            usd = spent.get("instance_cost") or None
            share(tokens(spent["tokens_sent"], spent.get("tokens_received"), usd=usd), self.events)
        if ending := info.get("exit_status"):
            self.outcome = "completed" if ending == "submitted" else "failed"


def _call(call_id: str, action: str, native: dict[str, Any]) -> ToolCall:
    if function := native.get("function"):
        return tool_call(call_id, function["name"], function.get("arguments"))
    word, *rest = action.split(None, 1)
    if word not in _COMMANDS:
        return shell_call(call_id, action)
    return tool_call(call_id, word, {"input": rest[0]} if rest else {})
