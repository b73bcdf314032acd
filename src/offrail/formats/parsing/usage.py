"""Token counts in each provider's spelling, brought to one convention: input includes the cache."""

from typing import Any

from offrail.formats.parsing.values import count, first, mapping, number
from offrail.model.events import Usage


def tokens(
    fresh: Any, output: Any, read: Any = None, written: Any = None, usd: Any = None, *, apart: bool = False
) -> Usage | None:
    """``apart`` says that ``fresh`` leaves out the cache counts. So does a cache that is larger than it."""
    if fresh is None and output is None and usd is None:
        return None
    total, read, written = count(fresh), count(read), count(written)
    if apart or read + written > total:
        total += read + written
    return Usage(total, count(output), read, written, number(usd))


def with_reasoning(output: Any, reasoning: Any, input_tokens: int, total: Any) -> int:
    """Output tokens. Some providers count reasoning among them and some apart, which the total gives away."""
    included = count(total) and count(total) < input_tokens + count(output) + count(reasoning)
    return count(output) if included else count(output) + count(reasoning)


def read_usage(usage: Any) -> Usage | None:
    """The usage object of OpenAI, Anthropic, Gemini, Bedrock, LangChain or Codex."""
    if not isinstance(usage, dict):
        return None
    fresh = first(
        usage, "prompt_tokens", "input_tokens", "inputTokens", "promptTokens", "prompt_token_count", "promptTokenCount"
    )
    output = first(
        usage,
        *("completion_tokens", "output_tokens", "outputTokens", "completionTokens"),
        *("candidates_token_count", "candidatesTokenCount"),
    )
    if thoughts := count(first(usage, "thoughts_token_count", "thoughtsTokenCount")):
        output = with_reasoning(output, thoughts, count(fresh), first(usage, "total_token_count", "totalTokenCount"))
    details = mapping(first(usage, "prompt_tokens_details", "input_tokens_details", "input_token_details"))
    read = first(usage, "cache_read_input_tokens", "cacheReadInputTokens")
    written = first(usage, "cache_creation_input_tokens", "cacheWriteInputTokens")
    # Anthropic and Bedrock count the cache apart. Gateways that copy those fields beside prompt_tokens do not.
    apart = (read is not None or written is not None) and "prompt_tokens" not in usage
    read = read or first(details, "cached_tokens", "cache_read")
    read = read or first(usage, "cached_input_tokens", "cached_content_token_count", "cachedContentTokenCount")
    written = written or first(details, "cache_write_tokens", "cache_creation")
    return tokens(fresh, output, read, written, first(usage, "cost", "total_cost"), apart=apart)
