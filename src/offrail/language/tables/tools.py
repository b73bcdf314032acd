"""What the name of a tool says of it."""

from msgspec import Struct


class ToolWording(Struct, frozen=True, kw_only=True):
    pass
