"""A run's place among parent and child runs, which share one lock and add up their spend."""

from collections.abc import Iterable
from threading import RLock
from typing import Generic, TypeVar

from offrail.guard.state.budget import UNLIMITED, Account
from offrail.model.config.settings import Budget

R = TypeVar("R")


class RunTree(Generic[R]):
    __slots__ = ("account", "children", "lock", "metered", "parent", "started")

    def __init__(self, parent: R | None, lock: "RLock", budget: Budget, enforce: bool) -> None:
        self.parent = parent
        self.children: dict[R, None] = {}
        self.lock = lock
        self.account = Account(budget)
        # One observed run is left to the budget rules, so that it gets the findings that `offrail check` gives.
        self.metered: bool = parent is not None or (enforce and budget != UNLIMITED)
        self.started: float | None = None

    def adopt(self, child: R) -> bool:
        """True if this run's own spend has yet to be metered."""
        self.children[child] = None
        unmetered, self.metered = not self.metered, True
        return unmetered

    def drop(self, child: R, orphans: Iterable[R]) -> None:
        """A child is over. Its own children may go on, and stay within reach of a halt from above."""
        self.children.pop(child, None)
        self.children.update(dict.fromkeys(orphans))
