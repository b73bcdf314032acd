"""Relevance: results that answer their query, share no phrase with other tools, and keep their usual word order."""

from collections import Counter
from collections.abc import Iterator, Sequence
from functools import partial
from itertools import pairwise, product
from math import log

from msgspec import Struct

from offrail.footprint.run import RunView
from offrail.footprint.steps import Call
from offrail.footprint.text import Text, lazy, words_of
from offrail.learned.contracts.provenance import query_stems
from offrail.learned.evidence.checks import RELEVANCE
from offrail.learned.evidence.features import RunFeatures
from offrail.learned.evidence.score import LearnedScore
from offrail.learned.evidence.support import (
    MIN_GROUPS,
    ClosedSet,
    Revise,
    Samples,
    Sentence,
    Support,
    closed_set_of,
    collate,
    groups_showing,
    revise_each,
    support_of,
)

PASSAGE_CHARS = 320  # of a result, read for word order; and of each end, for phrases

_MATCH_CHARS = 4_000
_PHRASE_CHARS = 32
_PHRASE_STRIDE_CHARS = 64
_PHRASE_BLANKS = 3
_MOST_TOOL_PAIRS = 256
_COMMON_WORDS = 48
_SHUFFLED_SHARE = 0.7  # of pairs of common words that are new, in text whose order is lost
_SHUFFLED_LOG_ODDS = 4.6
_FEWEST_NEW_PAIRS = 2
_RUNS_READ = 400


def query_match(call: Call, result: Text) -> float | None:
    """The share of the query's words that the result holds. None where the arguments have no words."""
    stems = query_stems(call)
    if not stems:
        return None
    lower = result.lower if result.size <= _MATCH_CHARS else result.raw[:_MATCH_CHARS].lower()
    return sum(map(lower.__contains__, stems)) / len(stems)


class SharedPhrases(Struct, omit_defaults=True):
    """The ends of the newest results of the last two tools."""

    tool: str = ""
    text: str = ""
    other_tool: str = ""
    other_text: str = ""

    def shared_phrase(self, run: RunView, call: Call, result: Text) -> str | None:
        """Remember a result. Returns a phrase that it shares with `other_tool`, and that neither was asked for."""
        if result.size < _PHRASE_CHARS:
            return None
        raw = result.raw
        if call.tool != self.tool:
            self.other_tool, self.other_text, self.tool = self.tool, self.text, call.tool
        self.text = raw if len(raw) <= 2 * PASSAGE_CHARS else f"{raw[:PASSAGE_CHARS]}\0{raw[-PASSAGE_CHARS:]}"
        text, other = self.text, self.other_text
        if not other:
            return None
        phrase = text[-_PHRASE_CHARS:]
        if phrase in other and _unprompted(run, phrase):
            return phrase
        for start in range(0, len(text) - _PHRASE_CHARS, _PHRASE_STRIDE_CHARS):
            phrase = text[start : start + _PHRASE_CHARS]
            if phrase in other and _unprompted(run, phrase):
                return phrase
        phrase = other[-_PHRASE_CHARS:]
        return phrase if phrase in text and _unprompted(run, phrase) else None

    def pair(self) -> str:
        return " and ".join(sorted((self.tool, self.other_tool)))


def _unprompted(run: RunView, phrase: str) -> bool:
    words = words_of(phrase)[1:-1]
    if len(words) < _PHRASE_BLANKS or phrase.lower() in run.lane.given:
        return False
    asked = (call.arguments for step in run.lane.recent for call in step.calls)
    return not any(
        arguments is not None and sum(word in arguments.lower for word in words) >= len(words) - 1 > 1
        for arguments in asked
    )


class Wording(Struct, frozen=True, dict=True):
    """A tool's commonest words, and which of them follow which."""

    words: tuple[str, ...]
    follows: tuple[tuple[int, ...], ...]  # for each word, the positions of those seen after it
    new_share: float  # of pairs of these words, in a healthy result
    support: Support

    @lazy
    def _seen(self) -> set[tuple[str, str]]:
        words = self.words
        return {(word, words[after]) for word, seen in zip(words, self.follows, strict=True) for after in seen}

    @lazy
    def _unseen(self) -> set[tuple[str, str]]:
        return set(product(self.words, self.words)) - self._seen

    def disorder(self, words: list[str]) -> tuple[float, int, int]:
        """The log odds that the words were shuffled, with the number of new pairs and of known ones."""
        new = len(self._unseen.intersection(pairwise(words)))
        if new < _FEWEST_NEW_PAIRS:
            return 0.0, new, 0
        known = len(self._seen.intersection(pairwise(words)))
        share = self.new_share
        odds = new * log(_SHUFFLED_SHARE / share) + known * log((1 - _SHUFFLED_SHARE) / (1 - share))
        return odds, new, known


class Relevance(Struct, frozen=True, omit_defaults=True):
    on_topic: dict[str, Support] = {}  # tools whose results share a word with their query
    related: ClosedSet | None = None  # pairs of tools whose results share phrases
    wording: dict[str, Wording] = {}

    def check(
        self,
        run: RunView,
        evidence: LearnedScore,
        phrases: SharedPhrases,
        call: Call,
        result: Text,
        match: float | None,
    ) -> None:
        tool = call.tool
        if match == 0.0 and (support := self.on_topic.get(tool)):
            expected = partial(_explain, run, f"{_topic_claim(tool)} {support}; here it shares none", result)
            evidence.breach(run, RELEVANCE, tool, support.nats, expected)
        elif (wording := self.wording.get(tool)) and result.data is None:
            odds, new, known = wording.disorder(words_of(result.raw[:PASSAGE_CHARS]))
            if odds > _SHUFFLED_LOG_ODDS:
                found = f"{_order_claim(tool)} {wording.support}; here {new} of {new + known} pairs of them are new"
                evidence.breach(run, RELEVANCE, tool, wording.support.nats, partial(_explain, run, found, result))
        related = self.related
        phrase = None if related is None else phrases.shared_phrase(run, call, result)
        if related is not None and phrase is not None and (nats := related.surprise(phrases.pair())):
            evidence.breach(
                run, RELEVANCE, None, nats, partial(_explain_phrase, run, related, phrases, phrase), "phrase"
            )

    def sentences(self) -> Iterator[Sentence]:
        for tool, support in self.on_topic.items():
            yield support.sentence("relevance", tool, _topic_claim(tool), tool)
        for tool, wording in self.wording.items():
            yield wording.support.sentence("relevance", f"{tool} word order", _order_claim(tool), tool)
        if self.related is not None:
            yield self.related.sentence("relevance", "", _phrase_claim(self.related))

    def revised(self, revise: Revise) -> "Relevance":
        return Relevance(
            revise_each(self.on_topic, partial(revise, "relevance")),
            revise("relevance", "", self.related),
            revise_each(self.wording, lambda tool, wording: revise("relevance", f"{tool} word order", wording)),
        )


def _explain(run: RunView, found: str, result: Text) -> str:
    return f'{found}: "{run.quote(result, 80)}"'


def _explain_phrase(run: RunView, related: ClosedSet, phrases: SharedPhrases, phrase: str) -> str:
    # The phrase may be cut out of a secret, so it is quoted only if the masked result still has it.
    shown = f'"{run.quote(phrase)}"' if phrase in run.plan.redact(phrases.text) else "the same"
    return f"{_phrase_claim(related)} {related.support}; here {phrases.pair()} both say {shown}"


def _topic_claim(tool: str) -> str:
    return f"the result of {tool} shared a word with its query"


def _order_claim(tool: str) -> str:
    return f"the common words in results of {tool} kept their usual order"


def _phrase_claim(related: ClosedSet) -> str:
    exceptions = f" (but for {'; '.join(sorted(related.usual))})" if related.usual else ""
    return f"results of different tools shared no phrase{exceptions}"


def mine_relevance(runs: Sequence[RunFeatures]) -> Relevance:
    on_topic = {
        tool: support
        for tool, outcomes in collate(runs, lambda run: run.on_topic).items()
        if (support := support_of(outcomes))
    }
    pairs = [(run.group, run.phrase_pairs) for run in runs if len(run.succeeded) > 1]
    wording = {
        tool: found
        for tool, samples in collate(runs[:_RUNS_READ], _word_pairs).items()
        if (found := _mine_wording(samples))
    }
    return Relevance(on_topic, closed_set_of(pairs, _MOST_TOOL_PAIRS), wording)


def _word_pairs(features: RunFeatures) -> dict[str, set[tuple[str, str]]]:
    cache = features.__dict__
    if "pairs" not in cache:
        cache["pairs"] = {
            tool: {pair for passage in passages for pair in pairwise(words_of(passage))}
            for tool, passages in features.passages.items()
        }
    pairs: dict[str, set[tuple[str, str]]] = cache["pairs"]
    return pairs


def _mine_wording(samples: Samples[set[tuple[str, str]]]) -> Wording | None:
    pairs = groups_showing(samples)
    frequency: Counter[str] = Counter()
    for (first, second), groups in pairs.items():
        if groups >= MIN_GROUPS:
            frequency[first] += groups
            frequency[second] += groups
    ranked = sorted((word for word in frequency if word.isalpha()), key=lambda word: (-frequency[word], word))
    position = {word: index for index, word in enumerate(ranked[:_COMMON_WORDS])}
    common = {pair: groups for pair, groups in pairs.items() if pair[0] in position and pair[1] in position}
    support = support_of([(group, True) for group, _ in samples])
    if len(position) <= _FEWEST_NEW_PAIRS or support is None:
        return None
    new_share = (sum(groups == 1 for groups in common.values()) + 1) / (sum(common.values()) + 2)
    if new_share > _SHUFFLED_SHARE / 3:
        return None
    follows: list[list[int]] = [[] for _ in position]
    for first, second in sorted(common):
        follows[position[first]].append(position[second])
    return Wording(tuple(position), tuple(map(tuple, follows)), round(max(new_share, 0.02), 4), support)
