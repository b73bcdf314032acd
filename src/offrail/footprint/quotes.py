"""Quotations in an answer. They must match exactly, since one inserted "not" leaves a text almost the same."""

import re
from collections.abc import Iterator, Sequence

from msgspec import Struct

from offrail.footprint.text import Text
from offrail.language.en.prose import UNREAL, lexicon, without_code, words

QUOTES_CHECKED = 12
_LEAD_CHARS = 80
_TRAILING_CHARS = 6  # a colon this near to a quote introduces it; an earlier one ends another clause
_FEWEST_WORDS = 3  # fewer make a name or a label; an error may be shorter

_QUOTED = re.compile(
    r"\"([^\"\n]{4,400})\"|“([^”\n]{4,400})”|`([^`\n]{4,400})`|(?<![\w'])['‘]([^'’\n]{4,400})['’](?!\w)"
    r"|^> ?([^\n]{4,400})",
    re.MULTILINE,
)
_SPEECH_CUES = lexicon(
    "said says saying states stated stating wrote writes reads returned replied replies responded reported printed "
    "notes noted warns warned output quote quoting verbatim according failed crashed aborted rejected refused "
    "threw raised"
)
_SAYS = re.compile(
    r"\b(?:sa(?:id|ys|ying)|stat(?:es|ed|ing)|wr(?:ote|ites)|reads|returned|repl(?:ied|ies)|responded(?: with)?"
    r"|reported|printed|notes|noted|warns|warned|output(?: was| is)?|quot(?:e|ing)|verbatim|according to [^,.]{1,40})"
    r"(?: that| the following| the message| the text| clearly| explicitly)?[:,\s*]*\Z"
)
_SAYS_ERROR = re.compile(
    r"(?:\b\w*(?:error|exception)(?: message)?(?: was| is| reads| says| said| saying| stating)?"
    r"|\b(?:failed|crashed|aborted|errored|rejected(?: it)?|refused)(?: out)? (?:with|saying)(?: the message)?"
    r"|\bthrew|\braised)[:,\s*(]*\Z"
)
_MACHINE = re.compile(r"\b(?:system|tool|server|api|service) (?:said|returned|reported|replied|responded)")
_ERROR_AFTER = re.compile(r"\s(?:error|exception)\b")
_MET = re.compile(r"\b(?:got|returned|received|hit|threw|raised|gave|with|encountered|reported|due to|because of)\b")
_OMISSION = re.compile(r"\.\.\.|…|\[[^\]]{0,40}\]")
_ESCAPE = re.compile(r"\\(?:[nrt]|u[0-9a-f]{4})")
_LETTERS = re.compile(r"[^\W_]+")
_NOT_ASCII = re.compile(r"[^\x00-\x7f]")


class Quote(Struct, frozen=True):
    text: str
    start: int
    end: int
    of_error: bool

    def retells(self, sources: Sequence[str]) -> bool:
        """Whether most of its words, at least, are in the sources."""
        said = [word for word in _LETTERS.findall(self.text.lower()) if len(word) > 3]
        return 2 * sum(any(word in source for source in sources) for word in said) > len(said)


def attributed_quotes(answer: Text) -> Iterator[Quote]:
    """The quotations that an answer puts in the mouth of a tool, a document or a person."""
    raw = answer.raw
    if _SPEECH_CUES.isdisjoint(answer.vocabulary) and "rror" not in raw and "xception" not in raw:
        return
    if not ('"' in raw or "`" in raw or " '" in raw or "\n>" in raw or not raw.isascii()):
        return
    text = without_code(raw)
    checked = 0
    for match in _QUOTED.finditer(text):
        lead = text[max(match.start() - _LEAD_CHARS, 0) : match.start()].lower().rpartition(". ")[2]
        lead = lead[lead.rfind(": ", 0, -_TRAILING_CHARS) + 1 :]
        of_error = bool(_SAYS_ERROR.search(lead) or (_ERROR_AFTER.match(text, match.end()) and _MET.search(lead)))
        if not (of_error or _SAYS.search(lead)) or not UNREAL.isdisjoint(set(words(lead)) - {"when", "after", "tried"}):
            continue
        group = match.lastindex or 0
        if of_error or len(match[group].split()) >= _FEWEST_WORDS - bool(_MACHINE.search(lead)):
            yield Quote(match[group], *match.span(group), of_error)
            checked += 1
            if checked == QUOTES_CHECKED:
                return


def _letters(lower: str) -> str:
    """Only the ASCII letters and digits where there are some, so that punctuation and escapes cannot matter."""
    return "".join(_LETTERS.findall(_NOT_ASCII.sub("", _ESCAPE.sub("", lower))))


def is_quoted_from(quote: str, sources: Sequence[str]) -> bool:
    """Whether lower-case sources hold a quote word for word, apart from punctuation and marked omissions."""
    parts = [part.strip(" .,;:!?") for part in _OMISSION.split(quote.lower())]
    missing = [_letters(part) for part in parts if not any(part in source for source in sources)]
    if not missing:
        return True
    squeezed = [_letters(source) for source in sources]
    return all(any(part in source for source in squeezed) for part in missing)
