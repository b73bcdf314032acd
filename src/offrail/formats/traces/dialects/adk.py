"""Google's Agent Development Kit, which keeps Gemini's requests and responses under `gcp.vertex.agent`."""

from msgspec.structs import replace

from offrail.formats.parsing.content import json_of
from offrail.formats.parsing.values import count, mapping
from offrail.formats.traces.dialects import genai
from offrail.formats.traces.dialects.attributes import Attributes, conversation, definitions, reply, set_call
from offrail.formats.traces.span import Kind, Span


def kind(attributes: Attributes) -> Kind | None:
    if "gcp.vertex.agent.tool_call_args" in attributes:
        # One more span sums up the calls of a parallel batch.
        return "other" if attributes.get("gen_ai.tool.name") == "(merged tools)" else "tool"
    return "model" if "gcp.vertex.agent.llm_request" in attributes else None


def fill(span: Span, attributes: Attributes) -> None:
    get = attributes.get
    genai.fill(span, attributes)
    if span.kind == "tool":
        arguments, output = json_of(get("gcp.vertex.agent.tool_call_args")), get("gcp.vertex.agent.tool_response")
        if output == "{}":  # with content capture off, both are written as empty objects
            arguments = output = None
        set_call(span, get("gen_ai.tool.call.id"), get("gen_ai.tool.name"), arguments, output)
    elif span.kind == "model":
        request = mapping(get("gcp.vertex.agent.llm_request"))
        span.tools = definitions(mapping(request.get("config")).get("tools"))
        span.inputs = conversation(request)
        span.reply = reply(get("gcp.vertex.agent.llm_response"))
        # ADK's own count of output leaves out the thoughts, which are billed as output.
        thoughts = count(get("gen_ai.usage.experimental.reasoning_tokens"))
        if span.usage and span.reply and span.reply.usage:
            span.usage = replace(
                span.usage, output_tokens=max(span.usage.output_tokens, span.reply.usage.output_tokens)
            )
        elif span.usage and thoughts:
            span.usage = replace(span.usage, output_tokens=span.usage.output_tokens + thoughts)
