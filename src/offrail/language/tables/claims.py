"""How an agent says that something was done, or was not."""

from msgspec import Struct


class ClaimWording(Struct, frozen=True, kw_only=True):
    pass
