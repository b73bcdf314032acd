"""The wording of arguments, results and unfinished replies."""

from msgspec import Struct


class CallWording(Struct, frozen=True, kw_only=True):
    pass
