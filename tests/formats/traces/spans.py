"""Spans as instrumentations send them, written by hand: each is a dict in OTLP/JSON's shape."""

import json

from offrail.engine.config import Config
from offrail.engine.engine import Engine
from offrail.formats.traces.otlp import decode
from offrail.formats.traces.trace import Trace

TRACE = "0af7651916cd43dd8448eb211c80319c"
EPOCH = 1_800_000_000


def _value(value):
    if isinstance(value, bool):
        return {"boolValue": value}
    if isinstance(value, int):
        return {"intValue": str(value)}
    if isinstance(value, float):
        return {"doubleValue": value}
    return {"stringValue": value if isinstance(value, str) else json.dumps(value)}


def attributes(values):
    return [{"key": key, "value": _value(value)} for key, value in values.items() if value is not None]


def span(number, parent, start, end, values=None, *, name="span", error=None, exception=None, events=()):
    """Ids are small numbers, and times are seconds into the run."""
    if exception:
        events = [*events, ("exception", {"exception.type": exception, "exception.message": error})]
    return {
        "traceId": TRACE,
        "spanId": f"{number:016x}",
        "parentSpanId": f"{parent:016x}" if parent else "",
        "name": name,
        "startTimeUnixNano": str(EPOCH * 10**9 + round(start * 1e9)),
        "endTimeUnixNano": str(EPOCH * 10**9 + round(end * 1e9)),
        "attributes": attributes(values or {}),
        "events": [{"name": event, "attributes": attributes(body)} for event, body in events],
        "status": {} if error is None else {"code": 2, "message": error},
    }


def usage(tokens):
    return {"gen_ai.usage.input_tokens": tokens[0], "gen_ai.usage.output_tokens": tokens[1]} if tokens else {}


def chat(number, parent, start, inputs=None, output=None, tokens=None, more=None, **options):
    values = {"gen_ai.operation.name": "chat", "gen_ai.request.model": "gpt-4o-mini", **usage(tokens)}
    values |= {"gen_ai.input.messages": inputs, "gen_ai.output.messages": output and [output], **(more or {})}
    return span(number, parent, start, start + 0.5, values, **options)


def tool(number, parent, start, name, arguments=None, result=None, call_id=None, *, takes=0.2, **options):
    values = {"gen_ai.operation.name": "execute_tool", "gen_ai.tool.name": name, "gen_ai.tool.call.id": call_id}
    values |= {"gen_ai.tool.call.arguments": arguments, "gen_ai.tool.call.result": result}
    return span(number, parent, start, start + takes, values, **options)


def agent(number, parent, start, end, name="support", tokens=None, **options):
    values = {"gen_ai.operation.name": "invoke_agent", "gen_ai.agent.name": name, **usage(tokens)}
    return span(number, parent, start, end, values, **options)


def says(role, text):
    return {"role": role, "parts": [{"type": "text", "content": text}]}


def asks(call_id, name, arguments):
    return {"role": "assistant", "parts": [{"type": "tool_call", "id": call_id, "name": name, "arguments": arguments}]}


def gets(call_id, response):
    return {"role": "tool", "parts": [{"type": "tool_call_response", "id": call_id, "response": response}]}


def request(spans):
    resource = {"attributes": attributes({"service.name": "shop", "service.instance.id": "pod-1"})}
    return {"resourceSpans": [{"resource": resource, "scopeSpans": [{"spans": list(spans)}]}]}


def decoded(spans):
    batch = decode(json.dumps(request(spans)).encode(), json=True)
    assert not batch.rejected, batch.cause
    return batch.spans


def assembled(spans):
    trace = Trace(TRACE)
    trace.add(decoded(spans))
    return trace.recording()


def verdict(spans, config=None):
    return Engine(Config(config)).check(assembled(spans))


def alarms(result):
    return {finding.rule for finding in result.findings if finding.severity != "info"}


class Live:
    """A trace and its monitor, kept in step as a server keeps them."""

    def __init__(self, trace_id=TRACE):
        self.trace = Trace(trace_id)
        self.engine = Engine()
        self.monitor = None
        self.seen = []
        self.restarts = 0

    def add(self, spans):
        return self.apply(self.trace.add(spans))

    def apply(self, update):
        if update.restart or (self.monitor is None and update.events):
            self.monitor, self.seen = self.engine.monitor(self.trace.info), []
        self.restarts += update.restart
        for event in update.events:
            self.seen.append(event)
            self.monitor.observe(event)
        return self.monitor and self.monitor.verdict()
