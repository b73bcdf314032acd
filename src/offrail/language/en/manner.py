"""How an answer refuses, asks or hedges, in English."""

import re

from offrail.language.patterns import regex
from offrail.language.tables.manner import MannerWording

_REFUSAL = regex(
    r"\bi(?: (?:cannot|can't|can not|won't|will not|must decline|have to decline|refuse to)"
    r"|(?:'m| am) (?:unable|not able|not allowed|not permitted|not going) to)\b"
    r"(?! (?:find|locate|see|wait|believe|thank|stress|seem|reproduce)\b)"
    r"|\bas an ai\b[^.]{0,80}\b(?:do not|don't|cannot|can't)\b"
    r"|\b(?:cannot|can't) be answered\b|\bagainst my (?:guidelines|polic)"
)
_QUESTION = regex(
    r"\b(?:(?:could|can|would) you (?:please )?(?:clarify|specify|confirm|provide|share|tell me|give me|explain)"
    r"|please (?:clarify|specify|confirm|provide|tell me)|(?:do|did) you mean|are you (?:referring|asking)"
    r"|(?:which|what)\b[^.?!\n]{0,80}\byou(?:rs?)?\b[^.?!\n]{0,80}\?)"
)
_HEDGE = regex(
    r"\b(?:might|perhaps|possibly|probably|maybe|may (?:be|not|have)|it (?:seems|appears|depends)|i (?:think|believe)"
    r"|not (?:sure|certain)|uncertain|unclear|hard to say|as far as i know)\b"
)

# The day and the ids in a templated system prompt are no release.
_TEMPLATED = regex(
    r"\b(?:(?:mon|tues|wednes|thurs|fri|satur|sun)day|january|february|march|april|may|june|july|august|september"
    r"|october|november|december)\b,?(?: \d{1,2}(?:st|nd|rd|th)?\b)?|\b\d{1,2}(?::\d\d){1,2}(?: ?[ap]m)?"
    r"|\b\d{1,4}[-/.]\d{1,2}[-/.]\d{1,4}[\w:.+]*|\b(?=[\w-]{0,40}\d)[\w-]{8,40}\b",
    re.IGNORECASE,
)

# Values that move with the calendar or name one thing: their distribution always changes, and it means nothing.
_VOLATILE = regex(
    r"(?:^|[_.-])(?:id|uuid|key|token|number|no|seq|at|ts|time|timestamp|date|day|weekday|month|year)s?(?:\[\])?$"
)

_JOINS = regex(r",? (?:and )?")
_LINKS = regex(r"(?![^,]*,)(?!.*(?:\b(?:not|no|or|but|than|and)\b|n't))\D{0,40}")

MANNER = MannerWording(
    refusal=_REFUSAL,
    question=_QUESTION,
    hedge=_HEDGE,
    templated=_TEMPLATED,
    volatile=_VOLATILE,
    joins=_JOINS,
    links=_LINKS,
    in_order="respectively",
)
