"""Asking for the token counts that streamed Chat Completions leave out, of the endpoints that allow it."""

from collections.abc import Callable
from typing import Any

from offrail.guard.callbacks import Work
from offrail.integrations._apis import Json, asks_for_usage

_ENDPOINTS_KEPT = 1000
_refusing: set[tuple[str, str]] = set()


def with_usage(endpoint: tuple[str, str], send: Callable[[bool], Work[Any]]) -> Work[tuple[Any, bool]]:
    """What ``send`` gave, and whether it asked for usage. ``endpoint`` is an address and a model."""
    if endpoint not in _refusing:
        try:
            return (yield from send(True)), True
        except Exception as error:
            status = getattr(error, "status_code", None) or getattr(error.__cause__, "status_code", None)
            if status not in (400, 422) and not (status and "stream_options" in str(error)):
                raise
    answer = yield from send(False)
    # Only now is it known that the option was at fault, and not the request.
    if len(_refusing) < _ENDPOINTS_KEPT:
        _refusing.add(endpoint)
    return answer, False


def send_with_usage(client: Any, options: Any, send: Callable[[Any], Work[Any]]) -> Work[tuple[Any, bool]]:
    """The same for one request of an `openai` client. It never asks where the caller has, or reads raw lines."""
    body: Json = options.json_data
    raw = (options.headers or {}).get("X-Stainless-Raw-Response") == "stream"
    chat = options.url.partition("?")[0].endswith("/chat/completions")
    if not chat or raw or asks_for_usage(body) or "stream_options" in (options.extra_json or {}):
        return (yield from send(options)), False
    asking = body | {"stream_options": {**(body.get("stream_options") or {}), "include_usage": True}}
    changed = options.model_copy(update={"json_data": asking})
    endpoint = (str(client.base_url), str(body.get("model")))
    return (yield from with_usage(endpoint, lambda ask: send(changed if ask else options)))


def is_usage(chunk: Any) -> bool:
    """The extra chunk, on which a caller who reads ``choices[0]`` would fail."""
    return not chunk.choices and chunk.usage is not None
