"""What the reader of a format does, and what it may give."""

from collections.abc import Iterable
from typing import Any

from msgspec import Struct

from offrail.formats.traces.span import Span
from offrail.model.events import Recording

BARE_LIST = "$bare"  # a key of the record that stands for a file with only a list of `messages`


class BadInput(Struct, frozen=True):
    """Something that could not be read. The runs around it still are."""

    source: str  # file and line
    cause: str


Found = Iterable[Recording | Span | BadInput]  # spans wait for the rest of their trace, which any file may hold


class Reader:
    """Reads one file. On a record that it cannot read, it raises one of `MISSHAPEN`, and is given the next."""

    def __init__(self, source: str) -> None:
        self.source = source

    @staticmethod
    def recognise(record: dict[str, Any]) -> bool:
        """Whether a file with this record is in the format."""
        raise NotImplementedError

    def add(self, record: dict[str, Any], source: str) -> Found:
        """What this record completes. ``source`` is its file and line."""
        raise NotImplementedError

    def add_json(self, record: bytes, source: str) -> Found | None:
        """A quicker way than `add`, which decodes only the fields that it uses. None leaves the record to `add`."""
        return None

    def lose(self, reason: str) -> None:
        """Told that a record could not be read, which matters where it was part of a run."""

    def finish(self) -> Found:
        """What is left at the end of the file."""
        return ()
