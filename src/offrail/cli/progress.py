"""A sign of life on standard error during long work. Short work shows nothing."""

import sys
from collections.abc import Callable
from time import monotonic

_FIRST_AFTER_S = 1.0
_TERMINAL_EVERY_S = 0.2
_LOG_EVERY_S = 10.0
_BAR_CELLS = 24
_CLEAR_LINE = "\r\x1b[K"


class ProgressLine:
    """On a terminal, one line that is redrawn; elsewhere, a new line now and then."""

    def __init__(self, share: Callable[[], float | None]) -> None:
        self._share = share
        self._terminal = sys.stderr.isatty()
        self._due = monotonic() + (_FIRST_AFTER_S if self._terminal else _LOG_EVERY_S)
        self._drawn = False

    def show(self, runs: int) -> None:
        now = monotonic()
        if now < self._due:
            return
        self._due = now + (_TERMINAL_EVERY_S if self._terminal else _LOG_EVERY_S)
        share = self._share()
        line = f"{runs:,} runs read" if share is None else f"{share:4.0%}, {runs:,} runs read"
        if not self._terminal:
            print(f"offrail: {line}", file=sys.stderr, flush=True)
            return
        bar = "" if share is None else f"[{'#' * round(share * _BAR_CELLS):<{_BAR_CELLS}}] "
        print(f"{_CLEAR_LINE}{bar}{line}", end="", file=sys.stderr, flush=True)
        self._drawn = True

    def clear(self) -> None:
        """Call it before printing anything else."""
        if self._drawn:
            print(_CLEAR_LINE, end="", file=sys.stderr, flush=True)
            self._drawn = False
