"""Attribution: where a tool answers a name with a word, healthy answers give each name its own word.

Only plain wording is read: "A and B are x", "x in A and B", "A and B are x and y respectively". The rest is let pass.
"""

import re
from collections.abc import Iterator, Sequence
from functools import partial

from msgspec import Struct

from offrail.footprint.run import RunView
from offrail.footprint.steps import Call
from offrail.footprint.text import Text
from offrail.language.en.manner import MANNER
from offrail.language.en.prose import sentences
from offrail.learned.contracts.provenance import argument_values
from offrail.learned.evidence.checks import PROVENANCE
from offrail.learned.evidence.features import RunFeatures
from offrail.learned.evidence.score import LearnedScore
from offrail.learned.evidence.support import Sentence, Support, collate, support_of

_WORD_CHARS = 24
_NAME_CHARS = 40
_NAMES_KEPT = 16
_TOOLS_KEPT = 16
_ANSWER_CHARS = 2_000
_CONTRADICTION_FACTOR = 1.7  # such an answer is not only unusual: the record says otherwise

Lookups = dict[str, dict[str, str]]  # by tool, the word for each name


class _List(Struct):
    """Names, or words, in a row."""

    of_names: bool
    items: list[str]
    start: int
    end: int


def note_lookup(lookups: Lookups, call: Call, result: Text) -> None:
    if result.size > _WORD_CHARS or not result.raw.isalpha():
        return
    values = argument_values(call)
    if len(values) == 1 and 1 < len(values[0][1]) <= _NAME_CHARS and len(lookups) < _TOOLS_KEPT:
        words = lookups.setdefault(call.tool, {})
        if len(words) < _NAMES_KEPT:
            words[values[0][1]] = result.lower


def _lists(sentence: str, words: dict[str, str]) -> list[_List]:
    known = sorted({*words, *words.values()}, key=lambda text: (-len(text), text))
    found: list[_List] = []
    for item in re.finditer(rf"(?<!\w)(?:{'|'.join(map(re.escape, known))})(?!\w)", sentence):
        is_name = item[0] in words
        if found and found[-1].of_names == is_name and MANNER.joins.fullmatch(sentence, found[-1].end, item.start()):
            found[-1].items.append(item[0])
            found[-1].end = item.end()
        else:
            found.append(_List(is_name, [item[0]], *item.span()))
    return found


def _pairs(sentence: str, words: dict[str, str]) -> list[tuple[str, str]]:
    """What a sentence says of each name. Empty unless all of it can be read."""
    lists = _lists(sentence, words)
    if len(lists) % 2:
        return []
    pairs = []
    for first, second in zip(lists[::2], lists[1::2], strict=True):
        if first.of_names == second.of_names or not MANNER.links.fullmatch(sentence[first.end : second.start]):
            return []
        names, said = (first.items, second.items) if first.of_names else (second.items, first.items)
        if len(said) == 1:
            pairs += [(name, said[0]) for name in names]
        elif len(said) == len(names) and MANNER.in_order in sentence:
            pairs += zip(names, said, strict=True)
        else:
            return []
    return pairs


def attributions(answer: str, words: dict[str, str]) -> list[tuple[str, str]]:
    answer = answer[-_ANSWER_CHARS:]
    spoken = (answer[start:end].lower() for start, end in sentences(answer))
    return [
        pair
        for sentence in spoken
        if any(map(sentence.__contains__, words.values()))
        for pair in _pairs(sentence, words)
    ]


def _claim(tool: str) -> str:
    return f"the answer gave each name the word that {tool} had returned for it"


def check_attribution(
    run: RunView, evidence: LearnedScore, contracts: dict[str, Support], lookups: Lookups, answer: str
) -> None:
    for tool, words in lookups.items():
        for name, said in attributions(answer, words):
            if said != words[name]:
                here = f"here it says {said} for {run.quote(name)}, not {words[name]}"
                message = f"{_claim(tool)} {contracts[tool]}; {here}"
                evidence.breach(run, PROVENANCE, tool, contracts[tool].nats, partial(str, message), own=tool)
                return


def attribution_sentences(contracts: dict[str, Support]) -> Iterator[Sentence]:
    for tool, support in contracts.items():
        yield support.sentence("provenance", f"answer {tool} words", _claim(tool))


def note_attributions(features: RunFeatures, lookups: Lookups, answer: str) -> None:
    for tool, words in lookups.items():
        if pairs := attributions(answer, words):
            features.attributed[tool] = all(said == words[name] for name, said in pairs)


def mine_attributions(runs: Sequence[RunFeatures]) -> dict[str, Support]:
    outcomes = collate(runs, lambda run: run.attributed)
    return {
        tool: support.weighted(_CONTRADICTION_FACTOR)
        for tool, samples in outcomes.items()
        if (support := support_of(samples))
    }
