"""The words that go with figures and identifiers."""

import re

from msgspec import Struct


class NumberWording(Struct, frozen=True, kw_only=True, eq=False):
    values: dict[str, int]  # numbers as words
    total: re.Pattern[str]
    total_cues: tuple[str, ...] = ()  # if there are any, one is in every match of `total`, and is quicker to find
    total_after: re.Pattern[str]  # the same, after its figure
    temperature: re.Pattern[str]
    conversions: list[tuple[re.Pattern[str], tuple[float, ...]]]  # units, and the factors between them
    unnamed_units: tuple[float, ...] = ()  # factors to try where a unit cannot be read
    introduces_total: tuple[str, ...]
    quantities: dict[str, int]  # words that imply a multiplier
    deductions: frozenset[str] | None  # None where they cannot be told
    alternatives: frozenset[str] | None  # the amounts listed may not be parts of one sum
    estimate_before: re.Pattern[str]  # a rounded figure
    estimate_after: re.Pattern[str]
    guess: re.Pattern[str]  # before a figure that is advice
    clock_or_date: re.Pattern[str]  # after a figure
    month: re.Pattern[str]  # a day beside the name of its month
    id_lead: re.Pattern[str]  # the words before a code that offer it as an identifier
    numeric_id: re.Pattern[str]  # the same before plain digits, which takes more
    example: re.Pattern[str]
    spellings: dict[int, str]
