"""The Vercel AI SDK's `ai.*` attributes. Its newer form follows the GenAI conventions."""

from offrail.formats.parsing.content import json_of
from offrail.formats.parsing.messages import finish_reason
from offrail.formats.parsing.usage import tokens
from offrail.formats.parsing.values import embedded, first, label, parse
from offrail.formats.traces.dialects import genai
from offrail.formats.traces.dialects.attributes import Attributes, definitions, history, reply, set_call
from offrail.formats.traces.span import Kind, Span

_SESSION = tuple(
    f"{place}.{key}"
    for place in ("ai.settings.context", "ai.telemetry.metadata")
    for key in ("sessionId", "session_id", "conversationId", "threadId")
)


def kind(attributes: Attributes) -> Kind | None:
    operation = attributes.get("ai.operationId")
    if operation is None:
        return (genai.kind(attributes) or "other") if first(attributes, *_SESSION) else None
    if operation == "ai.toolCall":
        return "tool"
    if operation.endswith((".doGenerate", ".doStream")):
        return "model"
    return "agent" if operation.startswith(("ai.generate", "ai.stream")) else "other"


def fill(span: Span, attributes: Attributes) -> None:
    get = attributes.get
    genai.fill(span, attributes)
    span.session = span.session or label(first(attributes, *_SESSION))
    span.agent = span.agent or label(get("ai.telemetry.functionId"))
    if "ai.operationId" not in attributes or span.kind == "other":
        return
    if span.kind == "tool":
        result = first(attributes, "ai.toolCall.result", "ai.toolCall.output")
        if isinstance(result, str) and len(result) > 1 and result[0] == result[-1] == '"':
            result = parse(result)  # a result that is a string is spelt as JSON like any other
        arguments = json_of(first(attributes, "ai.toolCall.args", "ai.toolCall.input"))
        set_call(span, get("ai.toolCall.id"), get("ai.toolCall.name"), arguments, result)
        return
    counted = tokens(
        first(attributes, "ai.usage.inputTokens", "ai.usage.promptTokens"),
        first(attributes, "ai.usage.outputTokens", "ai.usage.completionTokens"),
        first(attributes, "ai.usage.inputTokenDetails.cacheReadTokens", "ai.usage.cachedInputTokens"),
        get("ai.usage.inputTokenDetails.cacheWriteTokens"),
    )
    span.usage = counted or span.usage
    if span.kind == "model":
        span.model = span.model or label(first(attributes, "ai.response.model", "ai.model.id"))
        span.finish_reason = span.finish_reason or finish_reason(get("ai.response.finishReason"))
        span.tools = definitions(get("ai.prompt.tools"))
        span.inputs = history(span, get("ai.prompt.messages"))
        text = first(attributes, "ai.response.text", "ai.response.object", "ai.result.text")
        calls = embedded(first(attributes, "ai.response.toolCalls", "ai.result.toolCalls"))
        if text is not None or calls:
            span.reply = reply({"role": "assistant", "content": text, "tool_calls": calls})
