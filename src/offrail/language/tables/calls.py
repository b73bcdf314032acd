"""The wording of arguments, results and unfinished replies."""

import re

from msgspec import Struct


class CallWording(Struct, frozen=True, kw_only=True, eq=False):
    explains: re.Pattern[str]  # before a call that is only shown
    refusal: re.Pattern[str]  # a whole reply that refuses and gives no reason
    hanging: re.Pattern[str]  # an ending that no sentence has
    says_cut: re.Pattern[str]
    file_readers: frozenset[str]  # a tool named with only these reads files
    file: str
    harmless_twice: frozenset[str]  # done twice, these leave things as after once, or are meant to be done again
    undoes: frozenset[str]
    pleasantries: frozenset[str]
    id_key: re.Pattern[str]  # a parameter that holds an identifier
    own_key: re.Pattern[str]  # one whose value the caller chooses
    value_keys: frozenset[str]
    creates: frozenset[str]
    id_range: re.Pattern[str]
    id_words: frozenset[str]
    not_found: str
    interrupt: re.Pattern[str]  # what a harness writes as the user when they stop a reply
