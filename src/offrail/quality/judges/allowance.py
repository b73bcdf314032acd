"""A daily cap on what a judge may spend."""

import threading
import time
from collections.abc import Callable

DAY_S = 86_400
CAPPED = "the judge's cap of"  # how each refusal begins


class SpendCap:
    """A call's worst case is set aside before it starts, so that calls in flight cannot overshoot the cap."""

    def __init__(self, max_usd: float, max_calls: int, clock: Callable[[], float] = time.time) -> None:
        self.max_usd = max_usd
        self.max_calls = max_calls
        self.usd = 0.0
        self.calls = 0
        self._clock = clock
        self._day = clock() // DAY_S
        self._lock = threading.Lock()

    def reserve(self, usd: float) -> str | None:
        """None if the call may go ahead, and otherwise the reason why not."""
        with self._lock:
            today = self._clock() // DAY_S
            if today != self._day:
                self._day, self.usd, self.calls = today, 0.0, 0
            if refusal := self._refusal(self.calls + 1, self.usd + usd):
                return refusal
            self.calls += 1
            self.usd += usd
            return None

    def settle(self, reserved_usd: float, spent_usd: float) -> None:
        with self._lock:
            self.usd = max(self.usd + spent_usd - reserved_usd, 0.0)

    def _refusal(self, calls: int, usd: float) -> str | None:
        if calls > self.max_calls:
            return f"{CAPPED} {self.max_calls} calls a day is reached (max_calls_per_day)"
        if usd > self.max_usd:
            return f"{CAPPED} ${self.max_usd:g} a day is reached (max_usd_per_day)"
        return None
