"""Doubts from the agent's own words: statements that contradict one another, or an earlier turn."""

import re
from collections.abc import Sequence

from msgspec.structs import replace

from offrail.footprint.numbers.figures import identifiers
from offrail.footprint.text import words_of
from offrail.rules.grounding.statement import Statement, conflict, statements
from offrail.rules.grounding.wording import CONTRADICTION

CHANGED_STORY = 0.8  # the user may have said something in between that changes the answer
PAIRS_PER_STATEMENT = 40

_LABELLED = re.compile(r"\A[^:]{0,40}:|`|\A\W*[A-Za-z]+ #?[0-9]")  # "Price: ...", code, "Line 12 ..."


def _comparable(statement: Statement) -> bool:
    words, wording = statement.words, statement.wording
    if statement.listed or wording.verbs.isdisjoint(words):
        return False
    if not wording.another_thing.isdisjoint(words[:2]) or _LABELLED.search(statement.text):
        return False
    return wording.unreal.isdisjoint(words) and wording.corrects.isdisjoint(words)


def doubt_consistency(answer: list[Statement], text: str, earlier: Sequence[str]) -> None:
    """``earlier`` holds the answers given since the agent last learned anything."""
    if len(answer) < 2 and not earlier:
        return
    own = [statement for statement in answer if _comparable(statement)]
    if len(own) < (1 if earlier else 2):
        return
    if len({code[0] for s in answer for code in identifiers(s.text)}) > 1:
        own = [statement for statement in own if not statement.figures]  # each amount is that of another item
    wording = answer[0].wording
    corrects = not wording.corrects.isdisjoint(words_of(text))
    turns = () if corrects else earlier
    before = [statement for turn in turns for statement in statements(turn, wording) if _comparable(statement)]
    for index, statement in enumerate(own):
        rivals = [(other, CONTRADICTION, "the answer contradicts itself") for other in own[:index]]
        rivals += [(other, CHANGED_STORY, "an earlier turn says otherwise") for other in before]
        openings = {word[:4] for word in statement.content}
        for other, weight, reason in rivals[-PAIRS_PER_STATEMENT:]:
            if 2 * sum(word[:4] in openings for word in other.content) < len(other.content):
                continue
            if found := conflict(statement, other):
                doubt = replace(found, weight=weight, reason=f"{reason}: {found.reason}", kind="contextual")
                statement.doubts.append(doubt)
                break
