"""How a tool says that it failed."""

from msgspec import Struct


class ErrorWording(Struct, frozen=True, kw_only=True):
    pass
