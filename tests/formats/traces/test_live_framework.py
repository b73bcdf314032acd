"""A real framework and the real exporter's encoder, on what the captures lack: parallel calls and a sub-agent."""

import pytest
from opentelemetry.exporter.otlp.proto.common.trace_encoder import encode_spans
from opentelemetry.sdk.trace import TracerProvider
from opentelemetry.sdk.trace.export import SimpleSpanProcessor
from opentelemetry.sdk.trace.export.in_memory_span_exporter import InMemorySpanExporter
from pydantic_ai import Agent
from pydantic_ai.models.instrumented import InstrumentationSettings
from pydantic_ai.models.test import TestModel as ScriptedModel

from offrail.formats.traces.otlp import decode
from offrail.model.events import Generation
from tests.formats.traces.spans import Live


@pytest.mark.parametrize("content", [True, False])
def test_pydantic_ai_with_parallel_calls_and_a_sub_agent(content):
    exporter, provider = InMemorySpanExporter(), TracerProvider()
    provider.add_span_processor(SimpleSpanProcessor(exporter))
    lead = Agent(ScriptedModel(custom_output_text="Here you are."), name="lead")
    researcher = Agent(ScriptedModel(custom_output_text="Nothing new."), name="researcher")
    spent = []

    @researcher.tool_plain
    @lead.tool_plain
    def search() -> str:
        return "an article"

    @lead.tool_plain
    async def research() -> str:
        result = await researcher.run("Look it up.")
        spent.append(result.usage.input_tokens)
        return result.output

    lead.instrument = researcher.instrument = InstrumentationSettings(tracer_provider=provider, include_content=content)
    spent.append(lead.run_sync("Tell me the news.").usage.input_tokens)

    live = Live()
    for span in exporter.get_finished_spans():
        verdict = live.add(decode(encode_spans([span]).SerializeToString(), json=False).spans)
    assert (verdict.agent, verdict.steps, verdict.tool_calls, verdict.alarm) == ("lead", 4, 3, False)
    assert (verdict.input_tokens, verdict.outcome) == (sum(spent), "completed")
    replies = [(event.lane, event.text) for event in live.seen if isinstance(event, Generation) and not event.calls]
    assert replies == [
        ("researcher#2", "Nothing new." if content else None),
        ("", "Here you are." if content else None),
    ]
