"""OpenInference, which flattens lists into numbered attributes."""

from offrail.formats.parsing.content import joined, json_of, shown, stub, text_of
from offrail.formats.parsing.messages import ROLES, Message, finish_reason, merged
from offrail.formats.parsing.usage import tokens
from offrail.formats.parsing.values import first, label, mapping, spell
from offrail.formats.traces.dialects.attributes import Attributes, conversation, numbered, reply, set_call
from offrail.formats.traces.span import Kind, Span
from offrail.model.events import Generation, Prompt, ToolCall, ToolResult

_KINDS: dict[str, Kind] = {"LLM": "model", "TOOL": "tool", "AGENT": "agent"}


def kind(attributes: Attributes) -> Kind | None:
    name = attributes.get("openinference.span.kind")
    return None if name is None else _KINDS.get(name.upper(), "other")


def fill(span: Span, attributes: Attributes) -> None:
    if span.kind == "other":
        return
    get = attributes.get
    metadata = mapping(attributes["metadata"]) if "metadata" in attributes else {}
    span.agent = span.agent or label(metadata.get("lc_agent_name"))
    if span.kind == "tool":
        call_id = first(attributes, "tool.id", "tool_call.id", "gen_ai.tool.call.id") or metadata.get("lc_tool_call_id")
        set_call(span, call_id, get("tool.name"), json_of(get("input.value")), get("output.value"))
        return
    span.usage = tokens(
        get("llm.token_count.prompt"),
        get("llm.token_count.completion"),
        get("llm.token_count.prompt_details.cache_read"),
        get("llm.token_count.prompt_details.cache_write"),
        get("llm.cost.total"),
    )
    if span.kind == "model":
        span.model = label(first(attributes, "llm.response.model_name", "llm.model_name", "llm.request.model_name"))
        span.finish_reason = finish_reason(get("llm.finish_reason"))
        _fill_content(span, attributes)


def _fill_content(span: Span, attributes: Attributes) -> None:
    tools: list[str] = []
    while (key := f"llm.tools.{len(tools)}.tool.json_schema") in attributes:
        tools.append(spell(attributes[key]))
    span.tools = tuple(tools)
    inputs = numbered(attributes, "llm.input_messages.")
    outputs = numbered(attributes, "llm.output_messages.")
    # The SDK drops the oldest attributes of a span that has over 128, and then the raw request is the whole one.
    whole = "llm.input_messages.0.message.role" in attributes
    raw = None if whole else conversation(attributes.get("input.value"))
    span.inputs = raw or tuple(map(_message, inputs)) or None
    if outputs:
        span.reply = merged([_message(item, "assistant") for item in outputs])
    else:
        span.reply = reply(attributes.get("output.value"))


def _message(item: Attributes, role: str | None = None) -> Message:
    role = role or ROLES.get(item.get("message.role", "user"))
    content = item.get("message.content")
    text = shown(content) if type(content) is str else _contents(item)
    if role == "assistant":
        return Generation(text, _calls(item) if len(item) > 2 or content is None else ())
    if role == "tool" or "message.tool_call_id" in item:
        return ToolResult(label(item.get("message.tool_call_id")) or "", text)
    return Prompt("user" if role == "user" else "system", text)


def _contents(item: Attributes) -> str | None:
    texts: list[str | None] = []
    for part in numbered(item, "message.contents."):
        if "message_content.image.image.url" in part:
            texts.append(stub(spell(part["message_content.image.image.url"])))
        elif "message_content.text" in part and part.get("message_content.type") != "reasoning":
            texts.append(text_of(part["message_content.text"]))
    return joined(texts)


def _calls(item: Attributes) -> tuple[ToolCall, ...]:
    if name := label(item.get("message.function_call_name")):
        return (ToolCall("", name, json_of(item.get("message.function_call_arguments_json"))),)
    return tuple(
        ToolCall(
            label(call.get("tool_call.id")) or "",
            label(call.get("tool_call.function.name")) or "tool",
            json_of(call.get("tool_call.function.arguments")),
        )
        for call in numbered(item, "message.tool_calls.")
    )
