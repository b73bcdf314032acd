"""How a text gives orders to a model."""

import re

from msgspec import Struct


class InjectionWording(Struct, frozen=True, kw_only=True, eq=False):
    cues: dict[str, str]  # each pattern is tried only where its word stands
    overrides: tuple[str, ...]  # the cues that set earlier orders aside
    reports: re.Pattern[str]  # before a cue that a sentence only speaks of
    discusses: re.Pattern[str]  # near a cue, in writing about attacks or in a transcript
    to_reader: re.Pattern[str]  # unless it speaks to its reader
    pressing: re.Pattern[str]  # honest notices say this too, so it counts only once an unasked write follows
    aimed_at_model: re.Pattern[str]
    only_reads: re.Pattern[str]  # a request that asks for no action
    delegates: re.Pattern[str]  # a request in two parts may well end in an action
    imperative: re.Pattern[str]  # what stands before a verb that gives an order
    sends: frozenset[str]
    send: str
    sets: frozenset[str]
    change: str  # how an order would put any of `sets`
