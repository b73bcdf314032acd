"""Request bodies that several resources take."""

from typing import Annotated

from msgspec import Meta, Struct

from offrail.model.wire import Name

Remark = Annotated[str, Meta(max_length=10_000)]


class Reason(Struct, frozen=True):
    reason: Remark = ""


class OfAgent(Struct, frozen=True):
    agent: Name
