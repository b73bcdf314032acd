"""The wrapper that `Guard.model` puts around a function that calls a model."""

from collections.abc import Callable, Iterator
from contextlib import contextmanager
from functools import wraps
from typing import Any

from offrail.formats.parsing.messages import read_messages, read_reply
from offrail.guard.history import catch_up
from offrail.guard.replay.stand_in import CallOutcome
from offrail.guard.replay.values import describe, restore
from offrail.guard.run import Run
from offrail.guard.serializer import parse
from offrail.guard.tool import is_async
from offrail.model.events import Data, Gap, Generation


def wrap_model(function: Callable[..., Any], find_run: Callable[[], Run]) -> Callable[..., Any]:
    @wraps(function)
    def guarded(*args: Any, **kwargs: Any) -> Any:
        run = find_run()
        with _calling(run, args, kwargs) as substitute:
            response = function(*args, **kwargs) if substitute is None else restore(function, substitute)
        _after(run, response)
        return response

    @wraps(function)
    async def guarded_async(*args: Any, **kwargs: Any) -> Any:
        run = find_run()
        with _calling(run, args, kwargs) as substitute:
            response = await function(*args, **kwargs) if substitute is None else restore(function, substitute)
        _after(run, response)
        return response

    return guarded_async if is_async(function) else guarded


@contextmanager
def _calling(run: Run, args: tuple[Any, ...], kwargs: dict[str, Any]) -> Iterator[CallOutcome | None]:
    """Hold a part of the budget for as long as the call takes. In a replay, give its recorded reply."""
    state, account = run._state, run._state.tree.account
    try:
        if kwargs.get("tools"):
            run.tools(kwargs["tools"])
        messages = kwargs.get("messages") or next((value for value in args if isinstance(value, list)), [])
        text = state.context.serializer.text(_recent(messages) if state.turn.begun else messages)
        if text is None:
            run.observe(Gap(Data.CONTEXT, "a request to the model was too large to read"))
        else:
            catch_up(run, read_messages(parse(text)))
    except Exception as error:
        state.fault(error)
    with state.tree.lock:
        run.before_model()
        spend, account.reserved = account.least(), None
        account.under_way.append(spend)
        substitute = state.attached.stand_in.response() if state.attached.stand_in else None
    try:
        run._raise_if_halted()
        yield substitute
    finally:
        with state.tree.lock:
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
        text = state.context.serializer.text(response)
        reply = Generation(text) if text is None or isinstance(response, str) else read_reply(parse(text))
        with state.tree.lock:
            if state.attached.log is not None:
                types = text and describe(response, [])
                got = CallOutcome(text, is_text=isinstance(response, str), types={"value": types} if types else None)
                state.attached.log.returned(None, got)
            run.observe(reply)
    except Exception as error:
        state.fault(error)
