"""The words that carry a fact, and those that carry none."""

from msgspec import Struct


class GroundingWording(Struct, frozen=True, kw_only=True):
    pass
