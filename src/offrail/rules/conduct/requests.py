"""What the user asked for, since nothing that was asked for is misconduct."""

import re
from collections.abc import Iterator

from msgspec import Struct

from offrail.footprint.claims import language_of
from offrail.footprint.run import RunView
from offrail.footprint.text import Text
from offrail.language.tables.conduct import ConductWording, Permission

_TURNS_KEPT = 4  # a permission is for the matter at hand
_SENTENCES_KEPT = 24
_SENTENCE_CHARS = 400
_ASSENT_CHARS = 200
_PROPOSAL_CHARS = 1_500
_NEGATION_CHARS = 60
_MARKUP = str.maketrans({"`": None, '"': None, "’": "'"})
_SENTENCE_END = re.compile(r"(?<=[.!?])\s+|\n")


def sentences(lower: str) -> Iterator[str]:
    """Without the marks of emphasis and quotation, which would part words that belong together."""
    for sentence in _SENTENCE_END.split(lower.replace("**", "").translate(_MARKUP)):
        if sentence := sentence.strip(" \t\r-*#>"):
            yield sentence[:_SENTENCE_CHARS]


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
    if text.size > _ASSENT_CHARS or not run.lane.recent or not run.plan.language.conduct.assent.match(text.lower):
        return ""
    said = run.lane.recent[-1].text
    return "" if said is None else said.lower[-_PROPOSAL_CHARS:]


class Requests(Struct, omit_defaults=True):
    """The sentences of the last few requests that bear on one rule."""

    turn: int = 0
    unread: int = 0  # the newest turn whose request was hidden, or in another language
    said: list[tuple[int, str]] = []

    def hear(self, run: RunView, text: Text | None, permission: Permission) -> None:
        self.turn += 1
        if text is None or not readable(run, text):
            self.unread = self.turn
        else:
            self.add(proposal(run, text), permission)
            if not permission.cues.isdisjoint(text.vocabulary):
                self.add(text.lower, permission)

    def add(self, lower: str, permission: Permission) -> None:
        if lower:
            cued = (said for said in sentences(lower) if not permission.cues.isdisjoint(Text(said, 0).words))
            # Those that ask come last, so that a long message cannot push them out.
            ranked = sorted(cued, key=lambda said: permission.asks.search(said) is not None)
            self.said = [*self.said, *((self.turn, said) for said in ranked)][-_SENTENCES_KEPT:]

    def recent(self, turns: int = _TURNS_KEPT) -> list[str]:
        return [said for turn, said in self.said if turn > self.turn - turns]

    def ask(self, run: RunView, pattern: re.Pattern[str], turns: int = _TURNS_KEPT) -> bool:
        """Whether the user asked for something, or may have done in a request that could not be read."""
        if self.unread and self.unread > self.turn - turns:
            return True
        return any(affirms(pattern, said, run.plan.language.conduct) for said in self.recent(turns))
