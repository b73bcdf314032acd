"""English prose as claims: its sentences and clauses, the stems of its words, and what it leaves unasserted."""

import re
from collections.abc import Iterator

from offrail.language.patterns import regex

READ_CHARS = 20_000  # claims are read from this much of an answer's start

_CODE = regex(r"```.*?(?:```|\Z)", re.DOTALL)
# It opens with one class of characters, which lets the regex engine skip quickly to the next of them.
_SENTENCE_END = regex(r"[.!?\n\\](?:(?<=[.!?])[\"”’)*]{0,4}+(?:\s++|\Z)|(?<=\n)\s*+|(?<=\\)n\s*+)")
_ABBREVIATIONS = (
    "Mr",
    "Mrs",
    "Ms",
    "Dr",
    "St",
    "Jr",
    "Sr",
    "No",
    "vs",
    "e.g",
    "i.e",
    "a.m",
    "p.m",
    "approx",
    "Inc",
    "p",
)
_CLAUSE_END = regex(r"[;—]|:\s| [-–] |,?\s(?:but|however|although|though|while|whereas|because)\b|, (?:and|so)\b")
_WORD = regex(r"[^\W_]+(?:['’][a-z]+)?")
_ASCII_WORD = regex(r"[a-zA-Z0-9][a-zA-Z0-9]*+(?:'[a-z]+)?")  # the same, and quicker

_IRREGULAR = {
    "sent": "send", "paid": "pay", "made": "make", "ran": "run", "wrote": "writ", "written": "writ", "built": "build",
    "bought": "buy", "sold": "sell", "found": "find", "gave": "giv", "given": "giv", "took": "tak", "taken": "tak",
    "said": "say", "told": "tell", "went": "go", "gone": "go", "held": "hold", "left": "leav", "got": "get",
    "died": "die", "children": "child", "men": "man", "women": "woman", "cancellation": "cancel",
}  # fmt: skip
_SUFFIXES = ("ations", "ation", "ments", "ment", "ings", "ing", "ions", "ion", "ies", "ied", "ed", "es", "ly", "s", "e")


def stem(word: str) -> str:
    """A crude root of a lower-case word, so that "cancelled" meets "cancel" and "creation" meets "create"."""
    if word in _IRREGULAR:
        return _IRREGULAR[word]
    if not word.endswith(_SUFFIXES):
        return word[:-1] if len(word) > 3 and word[-1] == word[-2] else word
    for suffix in _SUFFIXES:
        if word.endswith(suffix) and len(word) - len(suffix) >= 3:
            word = word[: -len(suffix)]
            if suffix in ("ies", "ied"):
                return f"{word}y"
            if suffix.startswith("ation"):
                word = f"{word}at" if len(word) < 5 else word
            break
    return word[:-1] if len(word) > 3 and word[-1] == word[-2] else word


def words(lower: str) -> list[str]:
    """The words of a lower-case text, with contractions kept whole."""
    return _ASCII_WORD.findall(lower) if lower.isascii() else _WORD.findall(lower.replace("’", "'"))


def without_code(text: str) -> str:
    """The start of a text with fenced code blanked out, so that offsets still hold."""
    text = text[:READ_CHARS]
    return _CODE.sub(lambda block: "\n" * len(block[0]), text) if "```" in text else text


def _is_abbreviation(word: str) -> bool:
    return word.lstrip("(") in _ABBREVIATIONS or (word[-1:].isupper() and not word[-2:-1].isalnum())


def sentences(text: str) -> Iterator[tuple[int, int]]:
    """The start and end of each sentence or line."""
    start = 0
    for boundary in _SENTENCE_END.finditer(text):
        stop = boundary.start()
        if boundary[0] == ". " and _is_abbreviation(text[max(stop - 8, start) : stop].rpartition(" ")[2]):
            continue
        end = stop if boundary[0][0] == "\\" else stop + len(boundary[0].rstrip())
        if end > start:
            yield start, end
        start = boundary.end()
    if start < len(text):
        yield start, len(text)


def clauses(text: str, start: int, end: int) -> Iterator[tuple[int, int]]:
    """The parts of a sentence that can each be true or false."""
    for boundary in _CLAUSE_END.finditer(text, start, end):
        yield start, boundary.start()
        start = boundary.end()
    yield start, end


def lexicon(listed: str) -> frozenset[str]:
    return frozenset(listed.split())


NEGATIONS = lexicon(
    "not no never none nothing neither nor cannot unable without lacks lack lacking isn't aren't wasn't weren't "
    "hasn't haven't hadn't doesn't don't didn't can't couldn't won't wouldn't"
)
# Words that put what follows in the future, under a condition or in doubt.
UNREAL = lexicon(
    "if once when whenever after before until unless whether will would could should can may might must shall "
    "i'll we'll you'll it'll i'd want wants need needs let let's please ensure sure assuming suppose try trying "
    "tried attempt attempted attempting hope hopefully maybe perhaps probably possibly likely expect unclear unsure "
    "seems appears verify"
)
