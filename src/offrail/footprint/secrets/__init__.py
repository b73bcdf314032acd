"""Finding secrets in text, by their own format or by the place where they stand.

Most text holds none, and a regular expression costs tens of nanoseconds a character to find that out. So each pattern
runs only where a plain substring search has found something that it could match.
"""

import re

from offrail.footprint.secrets.formats import Span, by_format, cards
from offrail.footprint.secrets.places import by_place

_SHORTEST_TEXT_CHARS = 8
_SHORTEST_REAL_CHARS = 8
_DISTINCT_MASK = re.compile(r"\[redacted-[a-z]{8}\]")
_SAMPLE = re.compile(
    r"your|example|sample|dummy|fake|mock|placeholder|change.?(?:me|it|this)|replace|insert|redacted|invalid|wrong"
    r"|test|demo|passw|secret|(?<![a-z])(?:my|dev|foo|here|token|key)(?![a-z])|xxx|\*\*|\.\.\.|…|123456|abcdef|[<{]"
)
_LONG_CHARS = 60  # so long a value may spell a short word by chance


def secret_spans(text: str, *, places: bool = True, card_numbers: bool = True) -> list[Span]:
    """Where the secrets are, in order and with no overlap."""
    if len(text) < _SHORTEST_TEXT_CHARS:
        return []
    raw = text.encode("ascii", "replace")
    lower = raw.lower().decode()
    found = [*by_format(text, raw, lower)]
    if places:
        found += by_place(text, lower)
    if card_numbers:
        found += cards(text, raw)
    spans: list[Span] = []
    for start, end in sorted(found):
        if spans and start < spans[-1][1]:
            spans[-1] = spans[-1][0], max(spans[-1][1], end)
        else:
            spans.append((start, end))
    return spans


def secrets_in(text: str) -> list[str]:
    """The values that look like real secrets, as they are spelt. The mask of a long secret stands for it."""
    values = (text[start:end] for start, end in secret_spans(text, card_numbers=False))
    masks = _DISTINCT_MASK.findall(text) if "[redacted-" in text else ()
    return list(dict.fromkeys([*filter(is_real, values), *masks]))


def is_real(value: str) -> bool:
    """Unlike the samples of documents and tests."""
    if len(value) < _SHORTEST_REAL_CHARS or len(set(value)) < 4 or " " in value[:4]:
        return False
    if value.startswith("----"):
        return len(value) > 2 * _LONG_CHARS and "..." not in value
    lower = value.lower()
    sample = _SAMPLE.search(lower.removeprefix("secret_").removeprefix("key-"))
    if sample and (len(value) < _LONG_CHARS or len(sample[0]) > 4 or "xxxx" in lower):
        return False
    return any(map(str.isdigit, value)) or not (value == lower or value.isupper() or value.istitle())
