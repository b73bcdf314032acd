"""How an answer refuses, asks or hedges."""

from msgspec import Struct


class MannerWording(Struct, frozen=True, kw_only=True):
    pass
