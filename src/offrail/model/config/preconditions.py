"""``[[preconditions]]`` in ``offrail.toml``."""

from typing import Annotated

from msgspec import Meta

from offrail.model.config.section import Section

_Expression = Annotated[str, Meta(min_length=1, max_length=10_000)]


class RecordLookup(Section, frozen=True):
    """`[preconditions.records.NAME]`: what earlier results said of the record that the call is about."""

    tool: Annotated[str | tuple[str, ...], Meta(description="The tools whose results count. Globs work.")] = "*"
    key: Annotated[str | None, Meta(description="The field that names the record. Unset: the newest result.")] = None
    equals: Annotated[_Expression | None, Meta(description="The key's value, in CEL. Unset: that argument.")] = None
    required: Annotated[bool, Meta(description="A call with no such lookup is a breach, not unchecked.")] = False

    def __post_init__(self) -> None:
        if self.equals is not None and self.key is None:
            raise ValueError("`equals` needs a `key` to compare with")


class Precondition(Section, frozen=True):
    """`[[preconditions]]`: what must hold before a call runs."""

    tool: Annotated[str | tuple[str, ...], Meta(description="The tools that it guards. Globs work.")]
    condition: Annotated[_Expression, Meta(description="A CEL expression that must be true.")]
    message: Annotated[str, Meta(min_length=1, description="The policy in words, for people and for the model.")]
    when: Annotated[_Expression | None, Meta(description="A CEL expression; if false, the call is let pass.")] = None
    records: dict[str, RecordLookup] = {}
