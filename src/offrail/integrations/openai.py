"""The plain `openai` client: ``client = wrap(OpenAI(), guard)``."""

from offrail.guard.guard import Guard
from offrail.integrations._apis import ChatCompletions, Responses
from offrail.integrations._client import C, guarded_copy

__all__ = ["wrap"]


def wrap(client: C, guard: Guard) -> C:
    """A copy of a sync or async client whose Chat Completions and Responses calls the guard watches."""
    return guarded_copy(client, guard, (ChatCompletions(), Responses()))
