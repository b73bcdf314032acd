"""Holding an answer against the run's evidence and against a knowledge base."""

from collections.abc import Callable, Iterator, Mapping, Sequence
from typing import Any

from offrail.footprint.memory import Memory
from offrail.footprint.numbers.figures import figures, identifiers, mentions, numbers
from offrail.footprint.run import RunView
from offrail.guard.structure import Problem, leaves
from offrail.language.en.prose import sentences
from offrail.model.events import Data
from offrail.rules.grounding import ground_step

LOOKUPS = 100  # sentences of one answer


def ungrounded_claims(view: RunView) -> Iterator[Problem]:
    """The statements of the newest answer that the evidence lacks, if they add up to a verdict of `flag` or `block`."""
    grounding = ground_step(view, view.lane.recent[-1])
    if grounding.verdict in ("flag", "block"):
        for claim in grounding.doubts:
            yield f"characters {claim.start} to {claim.end}", claim.reason


def ungrounded_fields(data: Any, fields: Sequence[str], view: RunView) -> Iterator[Problem]:
    """With no ``fields``, each number and identifier must be in the evidence. A named field must be there whole."""
    if Data.CONTEXT in view.totals.absent:
        return
    lane = view.lane
    known = {value for memory in (lane.given, lane.observed) for chunk in memory.chunks for value in numbers(chunk)}
    for where, value in leaves(data):
        if value is None or isinstance(value, bool) or (fields and _name(where) not in fields):
            continue
        if not isinstance(value, str):
            supported = abs(value) in known or value in known
        elif fields:
            supported = mentions(value, lane.given, lane.observed)
        else:
            supported = all(mentions(match[0], lane.given, lane.observed) for match in identifiers(value))
        if not supported:
            yield where, f"{value!r} is in no prompt and no tool result"


def contradicted_fields(data: Any, facts: object) -> Iterator[Problem]:
    """``facts`` is shaped like the answer, and holds the fields that the knowledge base knows."""
    if isinstance(facts, Mapping):
        stated = dict(leaves(data))
        for where, fact in leaves(facts):
            if where in stated and _folded(stated[where]) != _folded(fact):
                yield where, f"the answer has {stated[where]!r}, and the knowledge base {fact!r}"


def contradicted_sentences(text: str, lookup: Callable[[Any], object], given: Memory | str) -> Iterator[Problem]:
    """A sentence that the knowledge base has a passage on may state only that passage's figures and identifiers."""
    for number, (start, end) in zip(range(1, LOOKUPS + 1), sentences(text), strict=False):
        sentence = text[start:end]
        found = lookup(sentence)
        if not found:
            continue
        passage = " ".join(map(str, found)) if isinstance(found, list | tuple) else str(found)
        known = numbers(passage)
        wrong = [sentence[f.start : f.end] for f in figures(sentence) if not any(map(f.states, known))]
        wrong += [match[0] for match in identifiers(sentence) if not mentions(match[0], passage.lower(), given)]
        if wrong:
            yield f"sentence {number}", f"it states {', '.join(wrong)}, and the knowledge base says: {passage}"


def _name(where: str) -> str:
    return where.rpartition(".")[2].partition("[")[0]


def _folded(value: Any) -> Any:
    return " ".join(value.casefold().split()) if isinstance(value, str) else value
