"""The words that go with figures and identifiers."""

from msgspec import Struct


class NumberWording(Struct, frozen=True, kw_only=True):
    pass
