"""Clients for model endpoints: any that is OpenAI-compatible, and Anthropic's."""

import inspect
import os
from typing import TYPE_CHECKING, Any, NamedTuple, Protocol

from offrail.model.config.quality import JudgeSettings
from offrail.model.errors import ConfigError, MissingExtra
from offrail.model.events import Usage

if TYPE_CHECKING:
    import openai

_NO_KEY = "none"  # local endpoints need no key, but the clients insist on one


class ModelReply(NamedTuple):
    text: str
    usage: Usage | None


class Chat(Protocol):
    def complete(self, system: str, user: str) -> ModelReply: ...


def _key(named: str | None, usual: str, base_url: str | None, table: str) -> str:
    key = os.environ.get(named or usual, "").strip()
    if key:
        return key
    if base_url and not named:
        return _NO_KEY
    raise ConfigError(f"`{table}` needs a key in the environment variable {named or usual}")


def openai_client(base_url: str | None, api_key_env: str | None, timeout_s: float, table: str) -> "openai.OpenAI":
    try:
        import openai
    except ImportError:
        raise MissingExtra("judge", f"`{table}`") from None
    key = _key(api_key_env, "OPENAI_API_KEY", base_url, table)
    return openai.OpenAI(api_key=key, base_url=base_url, timeout=timeout_s)


class OpenAIChat:
    def __init__(self, settings: JudgeSettings) -> None:
        self._settings = settings
        client = openai_client(settings.base_url, settings.api_key_env, settings.timeout_s, "quality.judge")
        # A retry may be billed unseen, which the spending cap could not count.
        self._client = client.with_options(max_retries=0)

    def complete(self, system: str, user: str) -> ModelReply:
        from openai import omit

        settings = self._settings
        reply = self._client.chat.completions.create(
            model=settings.model,
            messages=[{"role": "system", "content": system}, {"role": "user", "content": user}],
            max_completion_tokens=settings.max_output_tokens,
            temperature=omit if settings.temperature is None else settings.temperature,
        )
        usage = Usage(int(reply.usage.prompt_tokens), int(reply.usage.completion_tokens)) if reply.usage else None
        return ModelReply(str(reply.choices[0].message.content or ""), usage)


class AnthropicChat:
    def __init__(self, settings: JudgeSettings) -> None:
        try:
            import anthropic
        except ImportError:
            raise MissingExtra("judge", "`quality.judge`") from None
        self._settings = settings
        # Newer versions would put the judge's calls among the agent's own spans.
        traces = "open_telemetry" in inspect.signature(anthropic.Anthropic).parameters
        untraced: dict[str, Any] = {"open_telemetry": False} if traces else {}
        self._client = anthropic.Anthropic(
            api_key=_key(settings.api_key_env, "ANTHROPIC_API_KEY", settings.base_url, "quality.judge"),
            base_url=settings.base_url,
            timeout=settings.timeout_s,
            max_retries=0,
            **untraced,
        )

    def complete(self, system: str, user: str) -> ModelReply:
        reply = self._client.messages.create(
            model=self._settings.model,
            system=system,
            messages=[{"role": "user", "content": user}],
            max_tokens=self._settings.max_output_tokens,
        )
        text = "".join(block.text for block in reply.content if block.type == "text")
        return ModelReply(text, Usage(int(reply.usage.input_tokens), int(reply.usage.output_tokens)))
