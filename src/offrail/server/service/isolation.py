"""Scheduled work on many agents or runs, in which a fault with one must not starve those after it."""

from collections.abc import Callable, Iterable
from typing import TypeVar

from offrail.server.service.service import Service
from offrail.store.db.database import StoreUnavailable

T = TypeVar("T")


def for_each(service: Service, items: Iterable[T], work: Callable[[T], object]) -> None:
    """Raises the first fault once all have had their turn, so that the job still counts as failed."""
    first = None
    for item in items:
        if service.stopping.is_set():
            break
        try:
            work(item)
        except StoreUnavailable:
            raise
        except Exception as error:
            error.add_note(f"while working on {item!r}")
            first = first or error
    if first is not None:
        raise first
