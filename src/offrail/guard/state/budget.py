"""Budgets over a run and all its child runs. What a child spent stays spent when it ends."""

from collections.abc import Iterator

from msgspec import Struct

from offrail.footprint.run import Totals
from offrail.model.config.settings import Budget

LIMITS = Budget.__struct_fields__
UNLIMITED = Budget()


class Spent(Struct):
    steps: int = 0
    calls: int = 0
    tokens: int = 0
    usd: float = 0.0
    concurrency: int = 0

    @staticmethod
    def of(totals: Totals) -> "Spent":
        tokens = totals.input_tokens + totals.output_tokens
        return Spent(totals.steps, totals.calls, tokens, totals.usd or 0.0, totals.open_calls)

    def shift(self, before: "Spent", after: "Spent") -> None:
        self.steps += after.steps - before.steps
        self.calls += after.calls - before.calls
        self.tokens += after.tokens - before.tokens
        self.usd += after.usd - before.usd
        self.concurrency += after.concurrency - before.concurrency


class Account:
    """One run's part in the budgets. ``total`` also holds its children's spend, and model calls under way."""

    __slots__ = ("budget", "cheapest_usd", "context_tokens", "own", "reserved", "total", "under_way")

    def __init__(self, budget: Budget) -> None:
        self.budget = budget
        self.own = Spent()
        self.total = Spent()
        self.reserved: Spent | None = None  # for the next reply
        self.under_way: list[Spent] = []  # for calls of a guarded model function, which may run side by side
        self.context_tokens = 0
        self.cheapest_usd: float | None = None

    def least(self, input_tokens: int | None = None) -> Spent:
        """The least that the next model call will cost: a context only grows, until it is compacted."""
        tokens = self.context_tokens if input_tokens is None else input_tokens
        return Spent(steps=1, tokens=max(tokens, 1), usd=self.cheapest_usd or 0.0)

    def paid(self, input_tokens: int, usd: float | None) -> None:
        self.reserved = None
        self.context_tokens = input_tokens
        if usd and (self.cheapest_usd is None or usd < self.cheapest_usd):
            self.cheapest_usd = usd

    def update(self, totals: Totals) -> tuple[Spent, Spent]:
        """The run's own spend before and after, to `Spent.shift` each total that includes it."""
        before, self.own = self.own, Spent.of(totals)
        if self.reserved is not None:
            self.own.shift(Spent(), self.reserved)
        for spend in self.under_way:
            self.own.shift(Spent(), spend)
        return before, self.own

    def breaches(self, seconds: float) -> Iterator[tuple[str, float, float]]:
        """Each limit that is passed, with the amount and the limit."""
        for name in LIMITS:
            limit = getattr(self.budget, name)
            if limit is not None:
                amount = seconds if name == "seconds" else round(getattr(self.total, name), 9)
                if amount > limit:
                    yield name, amount, limit
