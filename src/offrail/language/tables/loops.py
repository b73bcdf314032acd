"""How waiting, planning and lack of progress are put."""

from msgspec import Struct


class LoopWording(Struct, frozen=True, kw_only=True):
    pass
