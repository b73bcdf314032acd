"""The seam through which a replay or a drill takes the place of the outside world."""

from collections.abc import Iterator
from contextlib import contextmanager
from typing import TYPE_CHECKING, TypeVar

from offrail.guard.replay.stand_in import StandIn
from offrail.guard.state.run_state import RunState
from offrail.model.errors import InputError

if TYPE_CHECKING:
    from offrail.guard.replay.recorder import Recorder


class Rehearsal:
    """By itself it stands in for nothing, and only keeps the runs from the guards' own ledgers, files and servers."""

    def __init__(self, recorder: "Recorder | None" = None) -> None:
        from offrail.guard.keys import Keys

        self.keys = Keys(None)
        self.recorder = recorder

    def join(self, state: RunState, prompt: str | None) -> StandIn:
        return StandIn()


R = TypeVar("R", bound=Rehearsal)

# Not a context variable: an agent that starts its run on another thread must not reach the real tools.
current: Rehearsal | None = None


@contextmanager
def rehearsing(rehearsal: R) -> Iterator[R]:
    global current
    if current is not None:
        raise InputError("a replay or a drill is already under way in this process")
    current = rehearsal
    try:
        yield rehearsal
    finally:
        current = None
