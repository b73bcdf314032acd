"""Tables that stay small however long a run or a process lasts."""

from typing import Any


def keep_newest(table: dict[Any, Any], most: int) -> None:
    """Drop the entries that were added first. Plain dictionaries are used because they are stored with their owner."""
    while len(table) > most:
        del table[next(iter(table))]
