"""The words that go with figures and identifiers, in English."""

import re

from offrail.language.en.prose import lexicon
from offrail.language.patterns import regex
from offrail.language.tables.numbers import NumberWording

_VALUES = {
    "two": 2, "three": 3, "four": 4, "five": 5, "six": 6, "seven": 7, "eight": 8, "nine": 9, "ten": 10, "eleven": 11,
    "twelve": 12, "dozen": 12, "fifteen": 15, "twenty": 20, "thirty": 30, "forty": 40, "fifty": 50, "hundred": 100,
}  # fmt: skip
_CONVERSIONS: list[tuple[re.Pattern[str], tuple[float, ...]]] = [
    (regex(rf"\s?(?:/|per |an? )?(?:{names})s?\b"), factors)
    for names, factors in {
        "ms|millisecond|s|sec|second|min|minute|h|hr|hour": (60, 1000, 3600, 24),
        "day|daily|week|weekly|mo|month|monthly|yr|year|yearly|annually": (7, 12, 24, 30, 52, 365, 86_400),
        "[kmgt]i?b|[a-z]*byte": (1e3, 1e6, 1e9, 1024, 1024**2, 1024**3),
        "km|kilomet[re]{2}|mi|mile|mph|m|met[re]{2}|ft|feet|cm|in|inch|inche": (1e3, 100, 1.609344, 3.28084, 2.54, 3.6),
        "kg|kilogram|g|gram|lb|pound|oz|ounce": (1000, 2.20462, 28.3495),
    }.items()
]  # fmt: skip
_ID_NOUNS = (
    "id|identifier|number|no|ref|reference|confirmation|code|ticket|order|invoice|booking|reservation|tracking|case|"
    "record|transaction|receipt|refund|payment|issue|commit|request|job|account|claim|shipment|incident|pr|created|as"
)

NUMBERS = NumberWording(
    values=_VALUES,
    total=regex(
        r"\b(?:total(?:s|l?ing)?|sum|altogether|overall|in all|all in|combined|together"
        r"|(?:comes?|adds? up|amounts?) to)\b",
        re.IGNORECASE,
    ),
    total_cues=("total", "sum", "together", "overall", "in all", "all in", "combined", "come", "up to", "amount"),
    total_after=regex(r"[*\s]{0,4}(?:\w{1,8} )?(?:in total|in all|altogether|combined|together|overall|total\b(?!:))"),
    temperature=regex(r"\s?(?:°\s?|degrees )?(?:[cf]\b|celsius|fahrenheit)"),
    conversions=_CONVERSIONS,
    introduces_total=("=", ":", " is", " be", " of", " to"),
    quantities=_VALUES
    | {"both": 2, "twice": 2, "double": 2, "half": 2, "pair": 2, "couple": 2, "week": 7}
    | dict.fromkeys(("annual", "annually", "year", "yearly"), 12)
    | {"weekly": 7, "quarter": 3},
    deductions=lexicon("discount less minus off credit refund coupon voucher difference remaining left balance after"),
    estimate_before=regex(r"(?:\b(?:about|around|approximately|roughly|nearly|almost|over|under|estimated)|~)[\s*]*\Z"),
    estimate_after=regex(r" or so\b"),
    guess=regex(
        r"\b(?:typically|usually|generally|often|example|estimate|guess|suggest|recommend|if|might|may|could)\b"
    ),
    alternatives=lexicon("or option options either from than versus vs cheapest under difference instead including"),
    clock_or_date=regex(r"[:/-][0-9]|\s?(?:[ap]\.?m\b|st\b|nd\b|rd\b|th\b)", re.IGNORECASE),
    month=regex(
        r"[0-9] (?:of )?(?:{0})|(?:{0})[a-z.]* [0-9]".format("Jan|Feb|Mar|Apr|May|Jun|Jul|Aug|Sep|Oct|Nov|Dec")
    ),
    id_lead=regex(rf"\b(?:{_ID_NOUNS})s?\b(?: for [^.:\n]{{1,40}}?)?(?: is| was| of)?[\s.:*`\"'(#]*\Z"),
    numeric_id=regex(
        r"\b(?:id|(?:confirmation|reference|ticket|tracking|order|invoice|case|booking) (?:number|code))"
        r"(?: is)?[\s:*`#]{1,6}\Z"
    ),
    example=regex(r"e\.g\.|for (?:example|instance)|such as|\blike\b|format|example|sample|placeholder"),
    spellings={value: word for word, value in _VALUES.items()},
)
