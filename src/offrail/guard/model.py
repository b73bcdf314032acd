"""The wrapper that `Guard.model` puts around a function that calls a model."""

from collections.abc import Callable, Iterator
from contextlib import contextmanager
from functools import wraps
from typing import Any

from offrail.formats.parsing.messages import read_messages, read_reply
from offrail.guard.history import catch_up
from offrail.guard.rehearsal import CallOutcome
from offrail.guard.run import Run
from offrail.guard.serializer import parse
from offrail.guard.tool import is_async, restore
from offrail.model.events import Generation


def wrap_model(function: Callable[..., Any], find_run: Callable[[], Run]) -> Callable[..., Any]:
    @wraps(function)
    def guarded(*args: Any, **kwargs: Any) -> Any:
        run = find_run()
        with _calling(run, args, kwargs) as served:
            response = function(*args, **kwargs) if served is None else restore(function, served)
        _after(run, response)
        return response

    @wraps(function)
    async def guarded_async(*args: Any, **kwargs: Any) -> Any:
        run = find_run()
        with _calling(run, args, kwargs) as served:
            response = await function(*args, **kwargs) if served is None else restore(function, served)
        _after(run, response)
        return response

    return guarded_async if is_async(function) else guarded


@contextmanager
def _calling(run: Run, args: tuple[Any, ...], kwargs: dict[str, Any]) -> Iterator[CallOutcome | None]:
    """Hold a part of the budget for as long as the call takes. In a replay, give its recorded reply."""
    state, account = run._state, run._state.account
    try:
        if kwargs.get("tools"):
            run.tools(kwargs["tools"])
        messages = kwargs.get("messages") or next((value for value in args if isinstance(value, list)), [])
        catch_up(run, read_messages(parse(state.spelling.text(_recent(messages) if state.begun else messages))))
    except Exception as error:
        state.host.fault(error)
    with state.lock:
        run.before_model()
        spend, account.reserved = account.least(), None
        account.under_way.append(spend)
        served = state.stage.response() if state.stage else None
    try:
        run._raise_if_halted()
        yield served
    finally:
        with state.lock:
            account.under_way.remove(spend)
    account.reserved = spend  # until the reply is recorded


def _recent(messages: list[Any]) -> list[Any]:
    """The system prompt and what follows the last reply, so that a step's cost does not grow with the conversation."""
    start = len(messages)
    while start and _role(messages[start - 1]) != "assistant":
        start -= 1
    system = messages[:1] if start and _role(messages[0]) in ("system", "developer") else []
    return [*system, *messages[start:]]


def _role(message: Any) -> str | None:
    return message.get("role") if isinstance(message, dict) else getattr(message, "role", None)


def _after(run: Run, response: Any) -> None:
    state = run._state
    try:
        text = state.spelling.text(response)
        reply = Generation(response) if isinstance(response, str) else read_reply(parse(text))
        with state.lock:
            if state.tape is not None:
                state.tape.remark(None, CallOutcome(text, is_text=isinstance(response, str)))
            run.observe(reply)
    except Exception as error:
        state.host.fault(error)
