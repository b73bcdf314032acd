"""Claude Code's own traces, which carry names and counts but by default no content."""

import re
from typing import Any

from offrail.formats.parsing.content import json_of, text_of
from offrail.formats.parsing.messages import finish_reason
from offrail.formats.parsing.usage import tokens
from offrail.formats.parsing.values import first, label, mapping
from offrail.formats.traces.dialects.attributes import Attributes, set_call
from offrail.formats.traces.span import Kind, Span
from offrail.model.events import Generation, Prompt, Status

_KINDS: dict[str, Kind] = {
    "llm_request": "model",
    "tool": "tool",
    "interaction": "agent",
    "tool.execution": "other",
    "tool.blocked_on_user": "other",
}
_HEADING = re.compile(r"\A\[TOOL (?:INPUT|RESULT): [^\]\n]*\]\n")
_NAMED = ("file_path", "skill_name", "subagent_type")


def kind(attributes: Attributes) -> Kind | None:
    return _KINDS.get(attributes.get("span.type", ""))


def fill(span: Span, attributes: Attributes) -> None:
    get = attributes.get
    if not span.name.startswith("claude_code."):
        span.kind = "other"
        return
    span.session = label(get("session.id")) or span.session  # a sub-agent has a conversation id of its own
    if span.kind == "tool":
        _call(span, attributes)
    elif span.kind == "model":
        cache = get("cache_read_tokens"), get("cache_creation_tokens")
        span.usage = tokens(get("input_tokens"), get("output_tokens"), *cache, get("cost_usd"), apart=True)
        span.model = label(get("model"))
        span.finish_reason = finish_reason(get("stop_reason"))
        if text := text_of(get("response.model_output")):
            span.reply = Generation(text)
    elif span.kind == "agent":
        text = text_of(get("user_prompt"))
        by_person = not (text or "").startswith("<task-notification>")
        span.inputs = (Prompt("system", None), Prompt("user" if by_person else "system", text))
    elif get("decision") == "reject":
        span.ends_parent, span.status = True, Status.DENIED
    elif get("success") in (False, "false"):
        span.ends_parent, span.status = True, Status.ERROR  # its message names only a kind of failure


def _call(span: Span, attributes: Attributes) -> None:
    get, output = attributes.get, mapping(attributes.get("tool.output"))
    tool, result = get("tool_name"), _body(get("new_context"))
    arguments: Any = mapping(_body(get("tool_input"))) or None
    if command := mapping(arguments).get("command") or get("full_command") or output.get("bash_command"):
        arguments = {"command": command}
    elif arguments is None and (named := {key: get(key) for key in _NAMED if key in attributes}):
        # The mask keeps different edits of one file, or reads of different parts, from comparing equal.
        arguments = named | {"other_arguments": "<REDACTED>"}
    if result is None:
        result = first(output, "output", "diff", "content")
    set_call(span, get("tool_use_id"), tool, json_of(arguments), result)


def _body(value: Any) -> str | None:
    return _HEADING.sub("", value) if isinstance(value, str) else None
