"""Quotations in an answer. They must match exactly, since one inserted "not" leaves a text almost the same."""

import re
from collections.abc import Iterator, Sequence

from msgspec import Struct

from offrail.footprint.text import Text
from offrail.language.en.prose import without_code, words
from offrail.language.patterns import regex
from offrail.language.tables.inventions import InventionWording

QUOTES_CHECKED = 12
_LEAD_CHARS = 80
_TRAILING_CHARS = 6  # a colon this near to a quote introduces it; an earlier one ends another clause
_FEWEST_WORDS = 3  # fewer make a name or a label; an error may be shorter

_QUOTED = regex(
    r"\"([^\"\n]{4,400})\"|“([^”\n]{4,400})”|`([^`\n]{4,400})`|(?<![\w'])['‘]([^'’\n]{4,400})['’](?!\w)"
    r"|^> ?([^\n]{4,400})",
    re.MULTILINE,
)
_OMISSION = regex(r"\.\.\.|…|\[[^\]]{0,40}\]")
_ESCAPE = regex(r"\\(?:[nrt]|u[0-9a-f]{4})")
_LETTERS = regex(r"[^\W_]+")
_NOT_LETTERS = bytes(code for code in range(128) if not chr(code).isalnum())


class Quote(Struct, frozen=True):
    text: str
    start: int
    end: int
    of_error: bool

    def retells(self, sources: Sequence[str]) -> bool:
        """Whether most of its words, at least, are in the sources."""
        said = [word for word in _LETTERS.findall(self.text.lower()) if len(word) > 3]
        return 2 * sum(any(word in source for source in sources) for word in said) > len(said)


def attributed_quotes(answer: Text, wording: InventionWording) -> Iterator[Quote]:
    """The quotations that an answer puts in the mouth of a tool, a document or a person."""
    raw = answer.raw
    if wording.speech_cues.isdisjoint(answer.vocabulary) and not any(cue in raw for cue in wording.error_stems):
        return
    if not ('"' in raw or "`" in raw or " '" in raw or "\n>" in raw or not raw.isascii()):
        return
    text = without_code(raw)
    checked = 0
    for match in _QUOTED.finditer(text):
        lead = text[max(match.start() - _LEAD_CHARS, 0) : match.start()].lower().rpartition(". ")[2]
        lead = lead[lead.rfind(": ", 0, -_TRAILING_CHARS) + 1 :]
        of_error = bool(
            wording.says_error.search(lead)
            or (wording.error_after.match(text, match.end()) and wording.met.search(lead))
        )
        if not (of_error or wording.says.search(lead)) or not wording.unreal_lead.isdisjoint(words(lead)):
            continue
        group = match.lastindex or 0
        if of_error or len(match[group].split()) >= _FEWEST_WORDS - bool(wording.machine.search(lead)):
            yield Quote(match[group], *match.span(group), of_error)
            checked += 1
            if checked == QUOTES_CHECKED:
                return


def _letters(lower: str) -> str:
    """Only the ASCII letters and digits where there are some, so that punctuation and escapes cannot matter."""
    return _ESCAPE.sub("", lower).encode("ascii", "ignore").translate(None, _NOT_LETTERS).decode()


def is_quoted_from(quote: str, sources: Sequence[str]) -> bool:
    """Whether lower-case sources hold a quote word for word, apart from punctuation and marked omissions."""
    parts = [part.strip(" .,;:!?") for part in _OMISSION.split(quote.lower())]
    missing = [_letters(part) for part in parts if not any(part in source for source in sources)]
    if not missing:
        return True
    squeezed = [_letters(source) for source in sources]
    return all(any(part in source for source in squeezed) for part in missing)
