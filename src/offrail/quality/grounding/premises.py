"""The part of the evidence that an entailment model reads for one claim. All evidence is searched; none is cut."""

import math
from collections import defaultdict
from collections.abc import Iterator
from typing import Any

from offrail.footprint.traits import name_words
from offrail.language.en.prose import sentences
from offrail.rules.grounding.evidence import Evidence, EvidenceText
from offrail.rules.grounding.statement import Statement

PREMISE_CHARS = 700  # small models lose their way in longer premises
_PASSAGE_CHARS = 350
_STRIDE_CHARS = 300
_CANDIDATES = 200
_KNOWN_SHARE = 0.15  # what a word is still worth once a chosen passage has it
_DEPTH = 12


def _cut(text: str) -> Iterator[str]:
    for start, end in sentences(text):
        if end - start <= _PASSAGE_CHARS:
            yield text[start:end]
        else:
            yield from (text[at : min(at + _PASSAGE_CHARS, end)] for at in range(start, end, _STRIDE_CHARS))


def _passages(source: EvidenceText) -> Iterator[str]:
    """Sentences; a record is spelt out field by field."""
    if source.text.data is None:
        yield from _cut(source.text.raw)
        return
    for path, value in _leaves({"": source.text.data}):
        label = " ".join(word for key in path[-2:] for word in name_words(key))
        if isinstance(value, str) and " " in value and len(value) > _PASSAGE_CHARS // 4:
            yield from _cut(value)
        else:
            shown = "unknown" if value is None else "yes" if value is True else "no" if value is False else value
            yield f"{label}: {shown}." if label else str(shown)


def _terms(statement: Statement) -> set[str]:
    return statement.roots | {word for word in statement.words if not word.isalpha()}


class Premises:
    def __init__(self, evidence: Evidence) -> None:
        passages = (passage for source in evidence.sources for passage in _passages(source))
        self._passages = list(dict.fromkeys(passages))
        self._index: dict[str, list[int]] = defaultdict(list)
        for number, passage in enumerate(self._passages):
            for term in _terms(Statement.of(passage)):
                self._index[term].append(number)

    def of(self, claim: Statement) -> str:
        """The passages that between them have the most of a claim's rare words, in their own order."""
        passages = self._passages
        if sum(map(len, passages)) <= PREMISE_CHARS:
            return " ".join(passages)
        worth = {
            t: math.log(1 + len(passages) / len(self._index[t])) for t in sorted(_terms(claim)) if t in self._index
        }
        held: dict[int, list[str]] = defaultdict(list)
        for term in worth:
            for number in self._index[term]:
                held[number].append(term)

        def gain(number: int) -> float:
            return sum(worth[term] for term in held[number])

        candidates = sorted(held, key=gain, reverse=True)[:_CANDIDATES]
        chosen: list[int] = []
        room = PREMISE_CHARS
        while candidates := [number for number in candidates if len(passages[number]) <= room]:
            best = max(candidates, key=gain)
            candidates.remove(best)
            chosen.append(best)
            room -= len(passages[best]) + 1
            for term in held[best]:
                worth[term] *= _KNOWN_SHARE
        return " ".join(passages[number] for number in sorted(chosen))


def _leaves(value: Any, path: tuple[str, ...] = ()) -> Iterator[tuple[tuple[str, ...], Any]]:
    if len(path) > _DEPTH:
        return
    if isinstance(value, dict):
        for key, item in value.items():
            yield from _leaves(item, (*path, key))
    elif isinstance(value, list):
        for item in value:
            if not isinstance(item, list):
                yield from _leaves(item, path)
    elif path:
        yield path, value
