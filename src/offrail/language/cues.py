"""Searching a text for many plain words in one pass, which is some ten times as fast as one word after another."""

from collections.abc import Callable
from functools import cache


def cues_in(text: str, cues: tuple[str, ...]) -> list[str]:
    """The cues in the text of a `Text`, from left to right. One that overlaps an earlier one is left out."""
    return finder(cues)(text)


@cache
def finder(cues: tuple[str, ...]) -> Callable[[str], list[str]]:
    """`cues_in` for many texts."""
    from ahocorasick_rs import AhoCorasick, Implementation, MatchKind

    return AhoCorasick(cues, MatchKind.LeftmostFirst, implementation=Implementation.DFA).find_matches_as_strings
