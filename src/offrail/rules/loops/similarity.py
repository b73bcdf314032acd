"""Telling whether two pieces of an agent's writing say the same."""

import re

from offrail.footprint.steps import Call
from offrail.language.tables.loops import LoopWording

COMPARED_CHARS = 4_000

_WORD = re.compile(r"[^\W_]+")
_NUMBER = re.compile(r"\d+")


def content_words(lower: str, wording: LoopWording) -> set[str]:
    """The words that carry meaning, without the commonest endings."""
    words = _WORD.findall(lower[:COMPARED_CHARS])
    return {wording.without_ending(word) for word in words if word not in wording.filler}


def overlap(first: set[str], second: set[str]) -> float:
    """The share of their words that two sets have in common; 0 if they name different numbers."""
    if any(word.isdigit() for word in first - second) and any(word.isdigit() for word in second - first):
        return 0.0
    return len(first & second) / max(len(first | second), 1)


def alike(first: str, second: str, least: float) -> bool:
    from rapidfuzz.distance import Indel  # slow to load, and many programs never compare two drafts

    return Indel.normalized_similarity(first[:COMPARED_CHARS], second[:COMPARED_CHARS], score_cutoff=least) > 0


def same_numbers(first: str, second: str) -> bool:
    return _NUMBER.findall(first[:COMPARED_CHARS]) == _NUMBER.findall(second[:COMPARED_CHARS])


def prose(call: Call) -> str:
    """The longest text among a call's arguments, in lower case."""
    if call.arguments is None or call.arguments.cut:
        return ""
    data = call.arguments.data
    if not isinstance(data, dict):
        return call.arguments.lower
    return max((value for value in data.values() if isinstance(value, str)), key=len, default="").lower()
