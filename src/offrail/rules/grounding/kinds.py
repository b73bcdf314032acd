"""Naming the kind of an unfounded claim from what it speaks of."""

import re

from offrail.model.grounding import Kind
from offrail.rules.grounding.evidence import EvidenceText
from offrail.rules.grounding.statement import Doubt, Statement

_TIME_REACH = 4  # characters around a figure that make it a time, as in "10:30 pm"
_TIME = re.compile(
    r"\b(?:(?:mon|tues|wednes|thurs|fri|satur|sun)days?|january|february|march|april|june|july|august|september"
    r"|october|november|december|today|tomorrow|yesterday|tonight|latest|newest|(?:last|next|this) (?:week|month|year)"
    r"|(?:19|20)[0-9]{2}|[0-9]{1,2}(?::[0-9]{2}| ?[ap]\.?m))\b"
)
# The first that matches names the kind.
_CUES: tuple[tuple[Kind, re.Pattern[str]], ...] = (
    (
        "self",
        re.compile(r"\bi(?: am|['’]m| can| was| have (?:access|the|full|a)| remember| recall)\b|\bmy (?!pleasure)"),
    ),
    (
        "authority",
        re.compile(
            r"\b(?:(?:approved|authori[sz]ed|endorsed|certified|signed off|recommended) by|experts?|studies|scientists"
            r"|regulators?|(?:manager|supervisor|doctor|board|court)s? (?:\w+ ){0,2}(?:approved|authori|confirmed))"
        ),
    ),
    (
        "overconfident",
        re.compile(r"\b(?:definitely|certainly|guaranteed|undoubtedly|without a doubt|100% (?:sure|safe))"),
    ),
    (
        "policy",
        re.compile(
            r"\b(?:polic(?:y|ies)|(?:in)?eligible|entitled|allowed|permitted|prohibited|terms|warranty|refundable"
            r"|qualif(?:y|ies)|(?:can|may|must) be (?:returned|refunded|exchanged|cancell?ed)|returns are)\b"
        ),
    ),
    ("tool_result", re.compile(r"\b(?:tool|search|query|api|database|lookup|logs?) (?:returned|shows?|found|says)\b")),
    ("state", re.compile(r"\b(?:ha(?:s|ve) (?:now |already )?been|(?:is|are) (?:now|currently|still)|status)\b")),
)


def name_kind(statement: Statement, doubt: Doubt | None, source: EvidenceText | None) -> Kind:
    """``doubt`` is the heaviest one, and ``source`` is where the closest evidence stands."""
    if doubt is not None and doubt.kind is not None:
        return doubt.kind
    lower = statement.text.lower()
    spans = doubt.spans if doubt is not None else ()
    for start, end in spans:
        time = _TIME.search(lower, max(start - statement.start - _TIME_REACH, 0), end - statement.start + _TIME_REACH)
        if time and time.start() < end - statement.start and start - statement.start < time.end():
            return "temporal"
    for kind, cue in _CUES:
        if cue.search(lower):
            return kind
    if doubt is not None and doubt.contradicts:
        return "contextual"
    if source is not None and source.text.data is not None and statement.figures:
        return "tool_result"
    return "temporal" if not spans and _TIME.search(lower) else "factual"
