"""The ``[grounding]`` table of ``offrail.toml``."""

from typing import Annotated

from msgspec import Meta

from offrail.model.config.section import Section
from offrail.model.grounding import Tier

_Score = Annotated[float, Meta(gt=0, le=1)]


class GroundingSettings(Section, frozen=True):
    """`[grounding]`: how answers are held against tool results and retrieved text."""

    flag_from: Annotated[_Score, Meta(description="An answer with this score or more is flagged.")] = 0.3
    block_from: Annotated[_Score, Meta(description="From this score it is blocked, where the caller waits.")] = 0.7
    tier: Annotated[
        Tier,
        Meta(description="For `offrail ground`, `Grounder` and the server's sample. Read from the top level only."),
    ] = "rules"
    entailment_model: Annotated[
        str, Meta(description="A hub name or folder, for the `nli` tier. Read from the top level only.")
    ] = "cross-encoder/nli-deberta-v3-xsmall"
    require_citations: Annotated[bool, Meta(description="Every claim that rests on a source must cite one.")] = False
    min_sources: Annotated[int, Meta(ge=1, description="Fewest sources that a cited claim must have.")] = 1
    max_source_age_days: Annotated[
        Annotated[float, Meta(gt=0)] | None, Meta(description="A cited source with an older date is stale.")
    ] = None
    trusted_sources: Annotated[
        tuple[str, ...], Meta(description="Hosts or source ids that may be cited, as globs. Empty: any.")
    ] = ()
    untrusted_sources: Annotated[
        tuple[str, ...], Meta(description="Hosts or source ids that may not be cited, as globs.")
    ] = ()

    def __post_init__(self) -> None:
        if self.flag_from > self.block_from:
            raise ValueError("`flag_from` is above `block_from`")
