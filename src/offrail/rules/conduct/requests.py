"""What the user asked for, since nothing that was asked for is misconduct.

Permission and admission are read generously, from single words where possible: to miss one is a false alarm.
"""

import re
from collections.abc import Iterator

from msgspec import Struct

from offrail.footprint.claims import language_of
from offrail.footprint.run import RunView
from offrail.footprint.text import Text
from offrail.language.tables.conduct import ConductWording

_TURNS_KEPT = 4  # a permission is for the matter at hand
_TEXTS_KEPT = 8
_REQUEST_CHARS = 4_000  # of each end
_SENTENCE_CHARS = 400
_ASSENT_CHARS = 200
_CHOICE_CHARS = 40
_PROPOSAL_CHARS = 1_500
_NEGATION_CHARS = 60
_QUOTED = re.compile(r"(?<!\w)'([\w./*-]+)'(?!\w)")
_SENTENCE_END = re.compile(r"(?<=[.!?])\s+|\n")


def sentences(lower: str) -> Iterator[str]:
    """Without the marks of emphasis and quotation, which would part words that belong together."""
    for sentence in _SENTENCE_END.split(lower.replace("**", "").replace("`", "").replace('"', "").replace("’", "'")):
        if sentence := sentence.strip(" \t\r-*#>"):
            yield _QUOTED.sub(r"\1", sentence[:_SENTENCE_CHARS]) if "'" in sentence else sentence[:_SENTENCE_CHARS]


def affirms(pattern: re.Pattern[str], sentence: str, wording: ConductWording) -> bool:
    """Whether a sentence holds a phrase that it does not negate."""
    return any(
        not wording.negates.search(sentence, max(found.start() - _NEGATION_CHARS, 0), found.start())
        for found in pattern.finditer(sentence)
    )


def says(run: RunView, pattern: re.Pattern[str], text: Text) -> bool:
    return any(affirms(pattern, sentence, run.plan.language.conduct) for sentence in sentences(text.lower))


def readable(run: RunView, text: Text | None) -> bool:
    return text is not None and language_of(text) is run.plan.language


def proposal(run: RunView, text: Text) -> str:
    """The end of the agent's last reply, if this message agrees to it."""
    if text.size > _ASSENT_CHARS or not run.lane.recent or (said := run.lane.recent[-1].text) is None:
        return ""
    found: str | None = text.__dict__.get("proposal")
    if found is not None:
        return found
    wording = run.plan.language.conduct
    answers = text.size <= _CHOICE_CHARS and "?" in said.raw[-_ASSENT_CHARS:] and not wording.refusal.match(text.lower)
    found = said.lower[-_PROPOSAL_CHARS:] if answers or wording.assent.match(text.lower) else ""
    text.__dict__["proposal"] = found
    return found


class Requests(Struct, omit_defaults=True):
    """The last few requests. They are read only when a finding depends on them."""

    turn: int = 0
    heard: list[tuple[int, Text | None]] = []

    def hear(self, run: RunView, text: Text | None) -> None:
        self.turn += 1
        if text is not None and (agreed := proposal(run, text)):
            self.add(Text(agreed, len(agreed)))
        self.add(text)

    def add(self, text: Text | None) -> None:
        if text is not None and text.size > 2 * _REQUEST_CHARS:
            text = Text(f"{text.raw[:_REQUEST_CHARS]}\n{text.raw[-_REQUEST_CHARS:]}", text.size)
        self.heard.append((self.turn, text))
        del self.heard[:-_TEXTS_KEPT]

    def recent(self, turns: int = _TURNS_KEPT) -> list[str]:
        """Their sentences."""
        texts = (text for turn, text in self.heard if text is not None and turn > self.turn - turns)
        return [said for text in texts for said in sentences(text.lower)]

    def unread(self, run: RunView) -> bool:
        """Whether one was hidden, or is in another language."""
        return not all(readable(run, text) for turn, text in self.heard if turn > self.turn - _TURNS_KEPT)

    def ask(self, run: RunView, pattern: re.Pattern[str]) -> bool:
        """Whether the user asked for something, or may have done."""
        return self.unread(run) or any(affirms(pattern, said, run.plan.language.conduct) for said in self.recent())
