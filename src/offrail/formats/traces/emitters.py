"""Which instrumentation describes a model call, and how it is told to record content. The keys are stored."""

from typing import Any

CONTENT_SETTINGS = {
    "genai": "Set `OTEL_INSTRUMENTATION_GENAI_CAPTURE_MESSAGE_CONTENT=span_only` and"
    " `OTEL_SEMCONV_STABILITY_OPT_IN=gen_ai_latest_experimental`. With `event_only`, or `true` in older versions,"
    " send logs here too.",
    "adk": "Set `ADK_CAPTURE_MESSAGE_CONTENT_IN_SPANS=true`.",
    "anthropic": "Set `ANTHROPIC_OPEN_TELEMETRY_TRACES_CONTENT_MODE=content`.",
    "claude_code": "Set `OTEL_LOG_USER_PROMPTS`, `OTEL_LOG_ASSISTANT_RESPONSES`, `OTEL_LOG_TOOL_DETAILS` and"
    " `OTEL_LOG_TOOL_CONTENT` to 1, or use `offrail hooks`.",
    "openinference": "Unset `OPENINFERENCE_HIDE_INPUTS`, `OPENINFERENCE_HIDE_OUTPUTS` and the others of their kind.",
    "openllmetry": "Set `TRACELOOP_TRACE_CONTENT=true`.",
    "pydantic_ai": "Pass `InstrumentationSettings(include_content=True)`.",
    "vercel": "Set `recordInputs` and `recordOutputs` to true in the call's telemetry options.",
}
_BY_SCOPE = {
    "ai": "vercel",
    "gen_ai": "vercel",
    "pydantic-ai": "pydantic_ai",
    "gcp.vertex.agent": "adk",
    "com.anthropic.sdk.python": "anthropic",
}
_BY_ATTRIBUTE = {
    "openinference.span.kind": "openinference",
    "ai.operationId": "vercel",
    "gcp.vertex.agent.llm_request": "adk",
    "logfire.json_schema": "pydantic_ai",
    "span.type": "claude_code",
    "anthropic.message.stop_reason": "anthropic",
    "llm.request.type": "openllmetry",
    "gen_ai.is_streaming": "openllmetry",
}


def emitter(scope: str, attributes: dict[str, Any]) -> str:
    return _BY_SCOPE.get(scope) or next((name for key, name in _BY_ATTRIBUTE.items() if key in attributes), "genai")
