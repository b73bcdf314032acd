"""Claude Code's own traces, which carry names and counts but by default no content."""

from offrail.formats.parsing.messages import finish_reason
from offrail.formats.parsing.usage import tokens
from offrail.formats.parsing.values import label
from offrail.formats.traces.dialects.attributes import Attributes, set_call
from offrail.formats.traces.span import Kind, Span

_KINDS: dict[str, Kind] = {"llm_request": "model", "tool": "tool", "interaction": "agent"}


def kind(attributes: Attributes) -> Kind | None:
    return _KINDS.get(attributes.get("span.type", ""))


def fill(span: Span, attributes: Attributes) -> None:
    get = attributes.get
    if not span.name.startswith("claude_code."):
        span.kind = "other"
    elif span.kind == "tool":
        set_call(span, get("tool_use_id"), get("tool_name"), None, None)
    elif span.kind == "model":
        cache = get("cache_read_tokens"), get("cache_creation_tokens")
        span.usage = tokens(get("input_tokens"), get("output_tokens"), *cache, apart=True)
        span.model = label(get("model"))
        span.finish_reason = finish_reason(get("stop_reason"))
