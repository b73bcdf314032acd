"""A run that starts only once the server has said that it may."""

from collections.abc import Callable
from typing import Any

from offrail.guard.callbacks import off_loop
from offrail.guard.run import Run
from offrail.guard.stops import Halted


class DeferredRun(Run):
    """What `Guard.run` gives on an event loop when it has to ask the server first.

    `async with` waits for the answer off the loop. Any other first use waits on the spot.
    """

    def __init__(self, ask: Callable[[], None], start: Callable[[Run, Halted | None], Run]) -> None:
        self._ask: Callable[[], None] | None = ask
        self._start = start

    async def __aenter__(self) -> Run:
        await self._await_answer()
        return self.__enter__()

    def __enter__(self) -> Run:
        _ = self._state
        return super().__enter__()

    def __getattr__(self, name: str) -> Any:
        if self._ask is not None:
            self._ask()
            self._open(None)
        return object.__getattribute__(self, name)

    async def start_or_halt(self) -> None:
        """For a caller that can no longer raise a refusal. The run is then halted from the start, and never counted."""
        try:
            await self._await_answer()
        except Halted as refusal:
            self._open(refusal)

    async def _await_answer(self) -> None:
        if self._ask is not None:
            await off_loop(self._ask)
            self._open(None)

    def _open(self, refusal: Halted | None) -> None:
        if self._ask is not None:  # another task may have been quicker
            self._start(self, refusal)
            self._ask = None
