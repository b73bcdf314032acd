"""The words that carry a fact, and those that carry none."""

import re

from msgspec import Struct

LINK = re.compile(r"https?://[^\s<>\"'\])]+")


class GroundingWording(Struct, frozen=True, kw_only=True, eq=False):
    function_words: frozenset[str]
    signs: frozenset[str]  # words that show a text to be in this language
    empty_words: frozenset[str]  # all that state no fact by themselves
    opposites: dict[str, frozenset[str]]  # the words that each word excludes
    negations: frozenset[str]
    unreal: frozenset[str]  # what follows is not asserted
    negators: frozenset[str]  # as `words_of` splits them
    marker: re.Pattern[str]  # what opens an item of a list
    condition: re.Pattern[str]  # in the lead-in to a list
    no_assertion: re.Pattern[str]  # offers and courtesies
    silent_sources: re.Pattern[str]  # a remark on what the sources leave out
    unable: str  # the one way into `silent_sources` that has no negator
    speaker: str  # has a capital, and is no name
    citation: re.Pattern[str]  # with the groups marks, page, named, named_page and link
    numbered: re.Pattern[str]  # several sources in one citation
    heading: re.Pattern[str]  # opens a document within a text
    written_date: re.Pattern[str]
    verbs: frozenset[str]  # a line of a listing has none, and each is about another item
    another_thing: frozenset[str]
    corrects: frozenset[str]
    time: re.Pattern[str]
    kinds: tuple[tuple[str, re.Pattern[str]], ...]  # the first that matches names the kind of claim
    absent: frozenset[str]  # values that mean false
    state_names: frozenset[str]  # stems
    envelope_keys: frozenset[str]  # fields that are about the reply, not about its subject
    admits_unknown: frozenset[str]
    hypothetical: frozenset[str]
    denials: frozenset[str]
    turn: re.Pattern[str]  # where a clause goes on to another fact
    asserts: frozenset[str]  # before a state
    non: str  # a prefix that denies
    value_lead: re.Pattern[str]  # a name before its figure
    part_of: str  # before the figure that is a scale, as in "4 of 5"
    certain: frozenset[str]
    hedges: frozenset[str]
    clock: re.Pattern[str]  # after an hour
    pointer: re.Pattern[str]  # before a number that points to a place
