import pytest

from offrail.formats.parsing.usage import read_usage
from tests.formats.traces.spans import chat, decoded

THOUGHT = {"prompt_token_count": 100, "candidates_token_count": 20, "thoughts_token_count": 300}


def test_geminis_thoughts_are_output():
    assert read_usage(THOUGHT | {"total_token_count": 420}).output_tokens == 320
    assert read_usage({"promptTokenCount": 100, "thoughtsTokenCount": 300}).output_tokens == 300


@pytest.mark.parametrize(
    ("counted", "more"),
    [
        (20, {"gcp.vertex.agent.llm_response": {"content": {"parts": [{"text": "Hi"}]}, "usage_metadata": THOUGHT}}),
        (320, {"gcp.vertex.agent.llm_response": {"content": {"parts": [{"text": "Hi"}]}, "usage_metadata": THOUGHT}}),
        (20, {"gen_ai.usage.experimental.reasoning_tokens": 300}),
        (320, {"gen_ai.usage.reasoning.output_tokens": 300}),
    ],
)
def test_each_version_of_adk_counts_them_once(counted, more):
    (span,) = decoded([chat(1, 0, 0, tokens=(100, counted), more={"gcp.vertex.agent.llm_request": "{}"} | more)])
    assert (span.usage.output_tokens, span.emitter) == (320, "adk")


def test_the_anthropic_sdk_says_why_a_reply_stopped():
    (span,) = decoded([chat(1, 0, 0, more={"anthropic.message.stop_reason": "max_tokens"})])
    assert (span.finish_reason, span.emitter) == ("length", "anthropic")
