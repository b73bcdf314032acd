"""The words that go with figures and identifiers."""

import re

from msgspec import Struct


class NumberWording(Struct, frozen=True, kw_only=True, eq=False):
    values: dict[str, int]  # numbers as words
    scales: dict[str, float]
    percent: str  # a pattern
    currencies: str  # a pattern
    total: re.Pattern[str]
    total_after: re.Pattern[str]  # the same, after its figure
    temperature: re.Pattern[str]
    conversions: list[tuple[re.Pattern[str], tuple[float, ...]]]  # units, and the factors between them
    introduces_total: tuple[str, ...]
    quantities: dict[str, int]  # words that imply a multiplier
    deductions: frozenset[str]
    estimates: frozenset[str]  # before a rounded figure
    guesses: frozenset[str]  # before a figure that is advice
    alternatives: frozenset[str]  # the amounts listed may not be parts of one sum
    clock_or_date: re.Pattern[str]  # after a figure
    month: re.Pattern[str]  # a day beside the name of its month
    id_lead: re.Pattern[str]  # the words before a code that offer it as an identifier
    numeric_id_cues: frozenset[str]  # one of these is in every match of `numeric_id`
    numeric_id: re.Pattern[str]
    example: re.Pattern[str]
    spellings: dict[int, str]
