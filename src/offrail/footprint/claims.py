"""What an answer says was done, and which tool that would have taken."""

from collections.abc import Iterator

from offrail.footprint.plan import Plan
from offrail.footprint.text import Text
from offrail.footprint.traits import name_words
from offrail.language.en import claims as english
from offrail.language.en.claims import admissions, families, fit
from offrail.language.en.prose import stem
from offrail.language.tables.claims import ActionClaim

__all__ = ["ActionClaim", "admissions", "deeds", "families", "fit", "passing_claim", "tool_topic"]


def tool_topic(plan: Plan, tool: str) -> frozenset[str]:
    """The stems of what a tool's name says that it does. For `Plan.derive`."""
    return frozenset(stem(word) for word in name_words(tool) if word not in plan.language.claims.name_noise)


def deeds(answer: Text, topics: frozenset[str] = frozenset()) -> Iterator[ActionClaim]:
    return english.deeds(answer.raw, answer.vocabulary, topics)


def passing_claim(answer: Text) -> tuple[int, int] | None:
    return english.passing_claim(answer.raw, answer.vocabulary)
