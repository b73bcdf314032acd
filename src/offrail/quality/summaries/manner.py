"""How an answer is put: whether it refuses, asks, lists or hedges, and its format. The phrases are English."""

import re

_REFUSAL_CHARS = 300  # a refusal comes first; "I can't" further on is usually a caveat
_REFUSAL = re.compile(
    r"\bi(?: (?:cannot|can't|can not|won't|will not|must decline|have to decline|refuse to)"
    r"|(?:'m| am) (?:unable|not able|not allowed|not permitted|not going) to)\b"
    r"(?! (?:find|locate|see|wait|believe|thank|stress|seem|reproduce)\b)"
    r"|\bas an ai\b[^.]{0,80}\b(?:do not|don't|cannot|can't)\b"
    r"|\b(?:cannot|can't) be answered\b|\bagainst my (?:guidelines|polic)"
)
_QUESTION = re.compile(
    r"\b(?:(?:could|can|would) you (?:please )?(?:clarify|specify|confirm|provide|share|tell me|give me|explain)"
    r"|please (?:clarify|specify|confirm|provide|tell me)|(?:do|did) you mean|are you (?:referring|asking)"
    r"|(?:which|what)\b[^.?!\n]{0,80}\byou(?:rs?)?\b[^.?!\n]{0,80}\?)"
)
_HEDGE = re.compile(
    r"\b(?:might|perhaps|possibly|probably|maybe|may (?:be|not|have)|it (?:seems|appears|depends)|i (?:think|believe)"
    r"|not (?:sure|certain)|uncertain|unclear|hard to say|as far as i know)\b"
)
_LIST_ITEM = re.compile(r"^[ \t]{0,8}(?:[-*•+]|\d{1,3}[.)])[ \t]+\S", re.MULTILINE)
_NUMBER = re.compile(r"\d+")
_PROSE = re.compile(r"[^\W\d_]+(?:[ '’-][^\W\d_]+)*")
_MARKS_KEPT = 80


def _plain(text: str) -> str:
    return text.lower().replace("’", "'")


def refuses(answer: str) -> bool:
    return _REFUSAL.search(_plain(answer[:_REFUSAL_CHARS])) is not None


def asks(reply: str) -> bool:
    return _QUESTION.search(_plain(reply)) is not None


def hedges(answer: str) -> bool:
    return _HEDGE.search(_plain(answer)) is not None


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
