"""Pydantic AI: the GenAI conventions, with its own names for run totals and, in older versions, for content."""

from offrail.formats.parsing.values import embedded, label
from offrail.formats.traces.dialects import genai
from offrail.formats.traces.dialects.attributes import Attributes
from offrail.formats.traces.span import Kind, Span

_CONVENTIONAL = {
    "tool_arguments": "gen_ai.tool.call.arguments",
    "tool_response": "gen_ai.tool.call.result",
    "gen_ai.aggregated_usage.input_tokens": "gen_ai.usage.input_tokens",
    "gen_ai.aggregated_usage.output_tokens": "gen_ai.usage.output_tokens",
}


def kind(attributes: Attributes) -> Kind | None:
    if "agent_name" in attributes and "model_name" in attributes:
        return "agent"
    own = "logfire.json_schema" in attributes or not attributes.keys().isdisjoint(_CONVENTIONAL)
    return genai.kind(attributes) if own else None


def fill(span: Span, attributes: Attributes) -> None:
    renamed = {new: attributes[old] for old, new in _CONVENTIONAL.items() if old in attributes}
    if span.kind == "model" and isinstance(events := embedded(attributes.get("events")), list):
        renamed |= genai.from_events([(event.get("event.name", ""), event) for event in events])
    span.agent = span.agent or label(attributes.get("agent_name"))
    genai.fill(span, renamed | attributes)
