"""Where a run's conversation stands."""

from collections import deque

_PROMPTS_KEPT = 64


class Turn:
    __slots__ = ("begun", "unanswered")

    def __init__(self) -> None:
        self.begun = False  # the model has replied
        self.unanswered: deque[tuple[str, str | None]] = deque(maxlen=_PROMPTS_KEPT)  # prompts since its last reply

    def prompted(self, role: str, text: str | None) -> None:
        self.unanswered.append((role, text))

    def replied(self) -> None:
        self.begun = True
        self.unanswered.clear()
