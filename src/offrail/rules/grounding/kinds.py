"""Naming the kind of an unfounded claim from what it speaks of."""

from typing import cast

from offrail.model.grounding import Kind
from offrail.rules.grounding.evidence import EvidenceText
from offrail.rules.grounding.statement import Doubt, Statement

_TIME_REACH = 4  # characters around a figure that make it a time, as in "10:30 pm"


def name_kind(statement: Statement, doubt: Doubt | None, source: EvidenceText | None) -> Kind:
    """``doubt`` is the heaviest one, and ``source`` is where the closest evidence stands."""
    if doubt is not None and doubt.kind is not None:
        return doubt.kind
    lower = statement.text.lower()
    spans = doubt.spans if doubt is not None else ()
    for start, end in spans:
        time = statement.wording.time.search(
            lower, max(start - statement.start - _TIME_REACH, 0), end - statement.start + _TIME_REACH
        )
        if time and time.start() < end - statement.start and start - statement.start < time.end():
            return "temporal"
    for kind, cue in statement.wording.kinds:
        if cue.search(lower):
            return cast(Kind, kind)
    if doubt is not None and doubt.contradicts:
        return "contextual"
    if source is not None and source.text.data is not None and statement.figures:
        return "tool_result"
    return "temporal" if not spans and statement.wording.time.search(lower) else "factual"
