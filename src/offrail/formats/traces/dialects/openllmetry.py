"""OpenLLMetry: numbered `gen_ai.prompt` attributes and `traceloop` entities. Newer versions follow the conventions."""

from typing import Any

from offrail.formats.parsing.content import json_of
from offrail.formats.parsing.values import embedded, first, label, mapping
from offrail.formats.traces.dialects import genai
from offrail.formats.traces.dialects.attributes import Attributes, conversation, definitions, numbered, reply, set_call
from offrail.formats.traces.span import Kind, Span

_ENTITIES: dict[str, Kind] = {"tool": "tool", "agent": "agent"}


def kind(attributes: Attributes) -> Kind | None:
    request = attributes.get("llm.request.type")
    if request is not None:
        return "model" if request in ("chat", "completion") else "other"
    if "gen_ai.prompt.0.content" in attributes or "gen_ai.completion.0.role" in attributes:
        return "model"
    entity = attributes.get("traceloop.span.kind")
    return None if entity is None else _ENTITIES.get(entity) or genai.kind(attributes)


def fill(span: Span, attributes: Attributes) -> None:
    genai.fill(span, attributes)
    span.session = span.session or label(attributes.get("traceloop.association.properties.session_id"))
    name = attributes.get("traceloop.entity.name")
    if span.kind == "agent":
        span.agent = span.agent or label(name)
    elif span.kind == "tool" and span.result is None:
        output = attributes.get("traceloop.entity.output")
        wrapper = mapping(output)
        output = wrapper["output"] if wrapper.keys() == {"output", "kwargs"} else output
        arguments = json_of(_arguments(first(attributes, "gen_ai.tool.call.arguments", "traceloop.entity.input")))
        set_call(
            span, attributes.get("gen_ai.tool.call.id"), attributes.get("gen_ai.tool.name", name), arguments, output
        )
    elif span.kind == "model":
        span.fingerprint = span.fingerprint or label(attributes.get("gen_ai.openai.system_fingerprint"))
        span.tools = span.tools or definitions(numbered(attributes, "llm.request.functions."))
        span.inputs = span.inputs or conversation([_message(item) for item in numbered(attributes, "gen_ai.prompt.")])
        completions = numbered(attributes, "gen_ai.completion.")
        span.reply = span.reply or reply([_message(item) | {"role": "assistant"} for item in completions])


def _arguments(entity_input: Any) -> Any:
    """The call's own arguments, without the callback's tags and run ids, which differ each time."""
    value = embedded(entity_input)
    if isinstance(value, dict) and "input_str" in value:
        return value.get("inputs") or value["input_str"]
    if isinstance(value, dict) and value.keys() == {"args", "kwargs"} and not value["args"]:
        return value["kwargs"]
    return entity_input


def _message(item: Attributes) -> Attributes:
    content = genai.embedded_parts(item.get("content"))
    return {"role": "user", **item, "content": content, "tool_calls": numbered(item, "tool_calls.")}
