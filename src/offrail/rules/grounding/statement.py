"""The statements of a text, the doubts raised about them, and when two of them cannot both hold."""

import re
from collections.abc import Callable
from functools import lru_cache
from operator import attrgetter

from msgspec import Struct

from offrail.footprint.numbers.figures import Figure, figures
from offrail.footprint.text import Text, lazy, words_of
from offrail.language.en.prose import sentences, stem, without_code
from offrail.language.registry import LANGUAGES
from offrail.language.tables.grounding import GroundingWording
from offrail.model.grounding import CitationFault, Kind

STATEMENTS_READ = 200
_ROOT_CHARS = 6
_OPENING_CHARS = {5: 4, 6: 4, 7: 5, 8: 5}  # by the length of the word
_SAME_SHARE = 0.8  # of their words that two statements must share to be about the same thing

_WEIGHT: Callable[["Doubt"], float] = attrgetter("weight")


class Doubt(Struct, frozen=True):
    """One reason to distrust a statement. Weights add up, and a weight w alone gives the score 1 - exp(-w)."""

    weight: float
    reason: str
    spans: tuple[tuple[int, int], ...] = ()
    contradicts: bool = False
    evidence: str = ""
    kind: Kind | None = None
    citation: CitationFault | None = None


class Statement(Struct, dict=True):
    """A sentence or a line."""

    text: str
    start: int
    words: list[str]
    content: list[str]  # the words that carry its meaning
    has_digits: bool
    wording: GroundingWording
    doubts: list[Doubt] = []
    listed: bool = False  # an item of a list
    conditional: bool = False  # an item under a lead-in such as "only if:"

    @staticmethod
    def of(text: str, start: int = 0, wording: GroundingWording = LANGUAGES[0].grounding) -> "Statement":
        words, empty = words_of(text), wording.empty_words
        content = [word for word in words if word not in empty and len(word) > 2 and word.isalpha()]
        digits = not "".join(words).isalpha()
        return Statement(text, start, words, content, digits, wording)

    @property
    def end(self) -> int:
        return self.start + len(self.text)

    @property
    def weight(self) -> float:
        return sum(map(_WEIGHT, self.doubts))

    @property
    def negated(self) -> bool:
        return not self.wording.negators.isdisjoint(self.words)

    @lazy
    def figures(self) -> list[Figure]:
        """With offsets into `text`."""
        return figures(self.text) if self.has_digits else []

    @lazy
    def roots(self) -> set[str]:
        return set(map(root, self.content))

    def place(self, figure: Figure) -> tuple[int, int]:
        return self.start + figure.start, self.start + figure.end

    def find(self, word: str) -> tuple[int, int]:
        """Where one of its words stands in the answer."""
        at = self.text.lower().find(word)
        return (self.start + at, self.start + at + len(word)) if at >= 0 else (self.start, self.end)


# A language has few words in common use, and each answer is compared with many passages.
cached_stem = lru_cache(maxsize=16_384)(stem)


@lru_cache(maxsize=16_384)
def root(word: str) -> str:
    return stem(word)[:_ROOT_CHARS]


@lru_cache(maxsize=16_384)
def opening(word: str) -> str:
    """A word without what may be its ending. Finding that in a text is far quicker than comparing stems."""
    return word[: _OPENING_CHARS.get(len(word), _ROOT_CHARS)].removesuffix("s")


def statements(answer: str, wording: GroundingWording) -> list[Statement]:
    """What an answer asserts: no questions, headings, lead-ins, courtesies or code."""
    text = without_code(answer)
    found = []
    listed = conditional = False
    for start, end in sentences(text):
        marker = None if text[start].isalpha() and text[start] not in "Ss" else wording.marker.match(text, start, end)
        if not start or text[start - 1] != " " or "\n" in text[max(start - 8, 0) : start]:
            listed = marker is not None and bool(marker[0].replace("**", "").strip())
        start = marker.end() if marker else start
        sentence = text[start:end]
        lower = sentence.lower()
        ending = lower.rstrip("*")[-1:]
        if ending == ":":
            conditional = wording.condition.search(lower) is not None
        if ending in ("", "?", ":") or wording.no_assertion.match(lower):
            continue
        statement = Statement.of(sentence, start, wording)
        statement.listed, statement.conditional = listed, listed and conditional
        if statement.content or statement.figures:
            if (statement.negated or wording.unable in lower) and wording.silent_sources.search(lower):
                continue
            found.append(statement)
            if len(found) == STATEMENTS_READ:
                break
    return found


def _labels(statement: Statement) -> set[str]:
    """Names and codes, which tell one thing from another of its kind."""
    later = statement.text.split()[1:]
    names = {word.strip(".,;:!*()").lower() for word in later if word[0].isupper() or word[0] == "#"}
    return {name for name in names if name != statement.wording.speaker and name not in statement.wording.opposites}


def may_conflict(claim: Statement, text: Text) -> bool:
    """False if no passage of a text can be about the same thing, which is far quicker to tell than `conflict`."""
    opposed = claim.wording.opposites.keys() & claim.words
    own = claim.roots.difference(map(root, opposed)) if opposed else claim.roots
    return len(own & text.view(_roots)) >= _SAME_SHARE * len(own)


def _roots(text: Text) -> frozenset[str]:
    return frozenset(map(root, filter(str.isalpha, text.vocabulary)))


def conflict(claim: Statement, other: Statement, *, within: bool = False) -> Doubt | None:
    """Why two statements about the same thing cannot both hold. With ``within`` the other may say more besides."""
    own, others, opposites = set(claim.roots), set(other.roots), claim.wording.opposites
    opposed = [(word, opposites[word] & set(other.words)) for word in claim.words if word in opposites]
    opposed = [(word, rivals) for word, rivals in opposed if rivals and word not in other.words]
    for word, rivals in opposed:
        own.discard(root(word))
        others -= set(map(root, rivals))
    shared = len(own & others)
    if not shared or shared < _SAME_SHARE * len(own) or shared < (0.4 if within else _SAME_SHARE) * len(others):
        return None
    labels = _labels(claim)
    if not (labels <= _labels(other) | set(other.words) if within else labels == _labels(other)):
        return None
    differing = [f for f in claim.figures if not any(f.states(g.value) or g.states(f.value) for g in other.figures)]
    rival_figures = [g for g in other.figures if not any(f.states(g.value) for f in claim.figures)]
    flipped = claim.negated != other.negated
    if differing:
        figure = differing[0]
        alike = [g for g in rival_figures if _measure(g, other) == _measure(figure, claim)]
        if len(differing) == 1 and alike and not flipped and not opposed:
            said, rival = claim.text[figure.start : figure.end], other.text[alike[0].start : alike[0].end]
            return Doubt(0, f"{said} against {rival}", (claim.place(figure),), True, other.text)
    elif opposed and not flipped:
        word, rivals = opposed[0]
        return Doubt(0, f'"{word}" against "{min(rivals)}"', (claim.find(word),), True, other.text)
    elif flipped and not opposed and own <= others and shared >= _SAME_SHARE * len(others):
        return Doubt(0, "one denies what the other says", (), True, other.text)
    return None


def _measure(figure: Figure, statement: Statement) -> str:
    """What a figure counts: money, a share, or the thing named after it."""
    if figure.money or figure.percent:
        return "$" if figure.money else "%"
    following = re.match(r"[ -]?([a-z]+)", statement.text[figure.end : figure.end + 20].lower())
    return root(following[1]) if following and following[1] not in statement.wording.function_words else ""
