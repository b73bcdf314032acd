"""The ways in which instrumentations describe model and tool calls in span attributes.

A dialect is a module with two functions: ``kind(attributes)`` says what the span is, or None if the dialect has no
opinion, and ``fill(span, attributes)`` copies what it finds. To add one, write the module and list it in `DIALECTS`.
"""

from typing import Any, Protocol

from offrail.formats.parsing.values import MISSHAPEN, first, label
from offrail.formats.traces.dialects import adk, claude_code, genai, openinference, openllmetry, pydantic_ai, vercel
from offrail.formats.traces.span import Kind, Span

# Exceptions that frameworks raise to pause for a person, or to steer. Neither is a failure.
_PAUSES = ("GraphInterrupt", "NodeInterrupt", "ApprovalRequired", "CallDeferred", "Interrupt(value=")
_STEERING = ("ParentCommand", "GraphBubbleUp")


class Dialect(Protocol):
    def kind(self, attributes: dict[str, Any]) -> Kind | None: ...

    def fill(self, span: Span, attributes: dict[str, Any]) -> None: ...


# Most particular first, since many also write some of the GenAI conventions' attributes.
DIALECTS: tuple[Dialect, ...] = (openinference, vercel, adk, pydantic_ai, claude_code, openllmetry, genai)


def translate(span: Span, attributes: dict[str, Any]) -> None:
    """Fill in a span from its attributes. Content in a shape that no one knows stays "not recorded"."""
    span.agent = label(first(attributes, "gen_ai.agent.name", "agent.name"))
    span.agent_version = label(attributes.get("gen_ai.agent.version"))
    span.session = label(first(attributes, "gen_ai.conversation.id", "session.id"))
    span.task = label(attributes.get("offrail.task")) or span.task
    for dialect in DIALECTS:
        try:
            kind = dialect.kind(attributes)
            if kind is None:
                continue
            span.kind = kind
            dialect.fill(span, attributes)
        except MISSHAPEN:
            pass
        break
    if span.kind == "tool" and (span.call is None or not span.call.tool):
        genai.name_call(span)


def set_error(span: Span, description: str, exception_type: str = "") -> None:
    """Mark a span that ended on an exception."""
    opening = f"{exception_type} {description[:120]}"
    if any(name in opening for name in _PAUSES):
        span.paused = True
    elif not any(name in opening for name in _STEERING):
        span.error = description.partition("Traceback (most recent call last)")[0].strip()
