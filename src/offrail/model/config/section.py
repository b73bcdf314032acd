"""The base of every table in ``offrail.toml``."""

from msgspec import Struct


class Section(Struct, frozen=True, forbid_unknown_fields=True):
    """A table in which a misspelt key is an error."""
