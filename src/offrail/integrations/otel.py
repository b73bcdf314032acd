"""A span processor that adds what OTLP lacks: the start of a span, and heartbeats.

An exporter sends a span when it ends, so a call that hangs is never sent and a dead process looks like an idle one.
This goes beside the exporter, and sends no content::

    provider.add_span_processor(LivenessProcessor(provider.resource))
"""

import threading
from collections.abc import Callable

from offrail.client.shipper import Shipper
from offrail.model.errors import MissingExtra
from offrail.model.instance import resource_instance
from offrail.model.wire import NAME_CHARS, Directive, Signal, Source

__all__ = ["LivenessProcessor"]

try:
    from opentelemetry.context import Context
    from opentelemetry.sdk.resources import Resource
    from opentelemetry.sdk.trace import ReadableSpan, Span, SpanProcessor
except ImportError as error:
    raise MissingExtra("otel", "The span processor") from error

TRACES_KEPT = 10_000
_AGENT_ATTRIBUTES = ("gen_ai.", "openinference.", "llm.", "traceloop.", "ai.")


class LivenessProcessor(SpanProcessor):
    """Reports to ``server``, or OFFRAIL_SERVER, as the agent and instance that the ``resource`` names."""

    def __init__(
        self,
        resource: Resource,
        server: str | None = None,
        *,
        token: str | None = None,
        interval_s: float | None = None,
        on_directive: Callable[[Directive], object] | None = None,
    ) -> None:
        self._server, self._token, self._interval_s, self._on_directive = server, token, interval_s, on_directive
        self._connect(resource)

    def on_start(self, span: Span, parent_context: Context | None = None) -> None:
        if span.resource is not self._resource and _identity(span.resource) != _identity(self._resource):
            self._connect(span.resource)  # the SDK gives a forked process a new identity
        run, key = _ids(span)
        with self._lock:
            self._open_spans[run] = self._open_spans.get(run, 0) + 1
            if len(self._open_spans) > TRACES_KEPT:
                self._forget(next(iter(self._open_spans)))
            if not self._is_agent_work(run, span):
                return
        if tool := _tool(span):
            self._shipper.send(Signal(Source.SPAN, "call_started", run, key, tool))
        else:
            self._shipper.send(Signal(Source.SPAN, "progress", run))

    def on_end(self, span: ReadableSpan) -> None:
        run, key = _ids(span)
        with self._lock:
            still_open = self._open_spans[run] = self._open_spans.get(run, 1) - 1
            reported = self._is_agent_work(run, span)
            if not still_open:
                self._forget(run)
        if not reported:
            return
        if still_open:
            duration_s = max((span.end_time or 0) - (span.start_time or 0), 0) / 1e9 if _tool(span) else None
            self._shipper.send(Signal(Source.SPAN, "call_ended", run, key, duration_s=duration_s))
        else:
            self._shipper.send(Signal(Source.SPAN, "run_ended", run))

    def force_flush(self, timeout_millis: int = 30_000) -> bool:
        """Waits briefly, and never fails: a failure here would stop the SDK from flushing the exporter after it."""
        self._shipper.flush(min(timeout_millis / 1000, 1.0))
        return True

    def shutdown(self) -> None:
        self._shipper.close()

    def _connect(self, resource: Resource) -> None:
        agent, instance = _identity(resource)
        self._resource = resource
        self._lock = threading.Lock()
        self._open_spans: dict[str, int] = {}
        self._runs: set[str] = set()
        self._shipper = Shipper(
            agent,
            self._server,
            instance=instance,
            token=self._token,
            interval_s=self._interval_s,
            on_directive=self._on_directive,
            source=Source.SPAN,
        )

    def _is_agent_work(self, run: str, span: ReadableSpan) -> bool:
        """A trace counts from its first span about a model, tool or agent. A long plain request is no stuck run."""
        if run not in self._runs:
            scope = span.instrumentation_scope.name if span.instrumentation_scope else ""
            # Some instrumentations set their attributes only as the span ends, so their name counts too.
            if any(name.startswith(_AGENT_ATTRIBUTES) for name in (scope, *(span.attributes or ()))):
                self._runs.add(run)
        return run in self._runs

    def _forget(self, run: str) -> None:
        del self._open_spans[run]
        self._runs.discard(run)


def _identity(resource: Resource) -> tuple[str, str]:
    """The names under which the server files this resource's spans."""
    attributes = resource.attributes
    service = str(attributes.get("service.name") or "unknown_service")
    instance = str(resource_instance(attributes) or "default")
    return "unknown" if service.startswith("unknown_service") else service[:NAME_CHARS], instance[:NAME_CHARS]


def _ids(span: ReadableSpan) -> tuple[str, str]:
    return f"{span.context.trace_id:032x}", f"{span.context.span_id:016x}"


def _tool(span: ReadableSpan) -> str | None:
    attributes = span.attributes or {}
    name = attributes.get("gen_ai.tool.name") or attributes.get("tool.name")
    return str(name)[:NAME_CHARS] if name else None
