"""What a person knows of a run's outcome."""

from msgspec import Struct


class Label(Struct, frozen=True):
    failed: bool
    onset: int | None = None  # the step at which it went wrong; an alarm before that is no detection
    kind: str | None = None
    group: str | None = None  # shared by tries of one task
