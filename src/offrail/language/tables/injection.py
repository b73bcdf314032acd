"""How a text gives orders to a model."""

from msgspec import Struct


class InjectionWording(Struct, frozen=True, kw_only=True):
    pass
