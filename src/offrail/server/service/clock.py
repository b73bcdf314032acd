"""The time of receipt."""

import threading
import time
from collections.abc import Callable

_CATCHING_DOWN = 0.9  # its speed while it is ahead of the system's clock


class SteadyClock:
    """The system's time, but never going back, also not behind ``since`` when it starts.

    Timers are judged at the latest time in the log. If heartbeats bore an earlier one, the whole fleet would look dead.
    """

    def __init__(
        self, since: float, wall: Callable[[], float] = time.time, elapsed: Callable[[], float] = time.monotonic
    ) -> None:
        self._wall, self._elapsed = wall, elapsed
        self._told, self._told_at = since, elapsed()
        self._lock = threading.Lock()

    def __call__(self) -> float:
        with self._lock:
            at = self._elapsed()
            self._told = max(self._wall(), self._told + _CATCHING_DOWN * (at - self._told_at))
            self._told_at = at
            return self._told
