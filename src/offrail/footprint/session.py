"""What the earlier runs of a session saw, which a later run may repeat."""

from collections.abc import Callable, Iterable

from msgspec import Struct

from offrail.footprint.memory import LIMIT_CHARS

RUNS_KEPT = 100
OUTGROWN = "the session outgrew the monitor's memory of its earlier runs"


class Seen(Struct, frozen=True):
    """The texts of one run's main agent, in lower case."""

    results: tuple[str, ...] = ()
    prompts: tuple[str, ...] = ()
    replies: tuple[str, ...] = ()  # no evidence, but they show which run a figure was worked out in
    tools: frozenset[str] = frozenset()  # those that succeeded
    ended: float | None = None
    gap: str | None = None  # why these are not all that it saw

    @property
    def chars(self) -> int:
        return sum(map(len, (*self.results, *self.prompts, *self.replies)))


class Earlier(Struct, frozen=True):
    runs: tuple[Seen, ...] = ()  # oldest first
    texts: tuple[str, ...] = ()  # their results and prompts
    tools: frozenset[str] = frozenset()
    gap: str | None = None

    @staticmethod
    def of(newest_first: Iterable[Seen]) -> "Earlier":
        """The newest `RUNS_KEPT` runs, within `LIMIT_CHARS`. A text that recurs counts once."""
        runs: list[Seen] = []
        texts: dict[str, None] = {}
        chars, gap = 0, None
        for seen in newest_first:
            new = [text for text in (*seen.results, *seen.prompts) if text not in texts]
            chars += sum(map(len, (*new, *seen.replies)))
            if len(runs) == RUNS_KEPT or chars > LIMIT_CHARS:
                gap = OUTGROWN
                break
            texts |= dict.fromkeys(new)
            runs.append(seen)
            gap = gap or seen.gap
        return Earlier(tuple(runs[::-1]), tuple(texts), frozenset().union(*(seen.tools for seen in runs)), gap)


# A host's answer to "what did the runs before this one see?", newest first, given the time at which this one began.
Recall = Callable[[float | None], Iterable[Seen]]
_NOTHING = Earlier()


class Session:
    """One run's link to its session. It asks its host once, and only if a finding depends on the answer."""

    __slots__ = ("_earlier", "asked", "recall")

    def __init__(self, recall: Recall | None = None) -> None:
        self.recall = recall
        self.asked = False
        self._earlier: Earlier | None = None

    @property
    def gap(self) -> str | None:
        return self._earlier.gap if self._earlier else None

    def earlier(self, began: float | None) -> Earlier:
        self.asked = True
        if self._earlier is None and self.recall is not None:
            self._earlier = Earlier.of(self.recall(began))
        return self._earlier or _NOTHING
