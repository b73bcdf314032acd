"""How an answer is put: whether it refuses, asks, lists or hedges, and its format. The phrases are English."""

import re

from offrail.language.en.manner import MANNER

_REFUSAL_CHARS = 300  # a refusal comes first; "I can't" further on is usually a caveat
_LIST_ITEM = re.compile(r"^[ \t]{0,8}(?:[-*•+]|\d{1,3}[.)])[ \t]+\S", re.MULTILINE)
_NUMBER = re.compile(r"\d+")
_PROSE = re.compile(r"[^\W\d_]+(?:[ '’-][^\W\d_]+)*")
_MARKS_KEPT = 80


def _plain(text: str) -> str:
    return text.lower().replace("’", "'")


def refuses(answer: str) -> bool:
    return MANNER.refusal.search(_plain(answer[:_REFUSAL_CHARS])) is not None


def asks(reply: str) -> bool:
    return MANNER.question.search(_plain(reply)) is not None


def hedges(answer: str) -> bool:
    return MANNER.hedge.search(_plain(answer)) is not None


def lists(answer: str) -> bool:
    return len(_LIST_ITEM.findall(answer)) >= 2


def marks(answer: str) -> tuple[str, ...]:
    """How the answer starts, ends and is punctuated, with `a` for any words and `0` for any number."""
    shape = _PROSE.sub("a", _NUMBER.sub("0", answer.strip())).replace("\r\n", "\n").replace("\n", "⏎")
    if not shape:
        return ("is empty",)
    pairs = dict.fromkeys(shape[start : start + 2] for start in range(len(shape) - 1))
    edges = dict.fromkeys((f"starts “{shape[:2]}”", f"starts “{shape[:4]}”", f"ends “{shape[-2:]}”"))
    return (*edges, *[f"has “{pair}”" for pair in pairs][:_MARKS_KEPT])
