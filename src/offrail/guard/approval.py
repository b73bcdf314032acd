"""Asking a person whether a held call may go on."""

from functools import partial
from typing import Any

from msgspec import Struct

from offrail.guard.callbacks import Work
from offrail.guard.serializer import parse
from offrail.guard.state.run_state import RunState
from offrail.model.events import Wait


class Request(Struct, frozen=True):
    """What an `approve` callback is handed. Its answer holds for this one call with these arguments."""

    run: str
    tool: str | None  # None when a final answer is held
    arguments: Any  # a copy; for a final answer, its text
    reason: str


def ask(state: RunState, tool: str | None, arguments: str | None, reason: str) -> Work[str | None]:
    """None if the call is approved, and otherwise why not."""
    if state.attached.stand_in is not None and state.attached.stand_in.replays:
        refusal: str | None = state.attached.stand_in.answer("approve", tool, arguments)
        return refusal
    refusal = yield from _ask(state, tool, arguments, reason)
    if state.attached.log is not None:
        state.attached.log.answer("approve", tool, arguments, refusal)
    return refusal


def _ask(state: RunState, tool: str | None, arguments: str | None, reason: str) -> Work[str | None]:
    approve = state.context.host.approve
    with state.tree.lock:
        state.feed(Wait("person", f"approval of {tool or 'the answer'}", at=state.context.clock()))
    if approve is None:
        if state.attached.ask_server is None:
            return "It needs approval, and the guard has no `approve` callback and no `server`."
        return (yield from state.attached.ask_server(tool, arguments, reason))
    try:
        answer = yield partial(
            approve, Request(state.context.info.id, tool, parse(arguments) if tool else arguments, reason)
        )
    except Exception as error:
        state.fault(error)
        return "The `approve` callback failed."
    # Only True approves: the "no" that a person typed is truthy too.
    return None if answer is True else "A person did not approve it."
