"""How an answer refuses, asks or hedges."""

import re

from msgspec import Struct


class MannerWording(Struct, frozen=True, kw_only=True):
    refusal: re.Pattern[str]
    question: re.Pattern[str]
    hedge: re.Pattern[str]
    templated: re.Pattern[str]  # dates and ids, which a template fills in
    volatile: re.Pattern[str]  # names of fields that hold a time or an id
    joins: re.Pattern[str]  # between the items of a list
    links: re.Pattern[str]  # between a list and what is said of it
    in_order: str  # pairs two lists item by item
