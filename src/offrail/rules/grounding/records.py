"""Doubts from JSON evidence, field by field. A field that is false or null says as much as one that is set."""

from collections import Counter
from collections.abc import Iterator
from itertools import pairwise
from typing import Any

from msgspec import Struct

from offrail.footprint.traits import name_words
from offrail.language.en.prose import clauses, stem, words
from offrail.language.tables.grounding import GroundingWording
from offrail.model.grounding import Kind
from offrail.rules.grounding.evidence import Evidence
from offrail.rules.grounding.statement import Doubt, Statement
from offrail.rules.grounding.wording import CONTRADICTION

UNKNOWN_FIELD = 0.8  # the answer settles what the record leaves null
DISPUTED = 0.2  # the share of a weight that is left where free text in the record speaks of the same thing

VALUES_READ = 5000
_AMOUNTS_COMPARED = 20  # with more, a figure that is none of them may well be worked out from them
_LARGEST_AMOUNT = 1e18
_DEPTH = 12
_FREE_TEXT_CHARS = 40
_NEGATION_REACH_WORDS = 4

Path = tuple[str, ...]


class Field(Struct):
    """All the values of one key, wherever it stands. ``path`` leads to the newest."""

    path: Path
    values: list[Any]
    name: list[str] = []  # the stems that an answer would use for it
    joined: str = ""  # the stem of its name written as one word

    def __str__(self) -> str:
        value = self.values[0]
        shown = "null" if value is None else str(value).lower() if isinstance(value, bool) else value
        return f"{'.'.join(self.path)} is {shown}"


def leaves(value: Any, path: Path = ()) -> Iterator[tuple[Path, Any]]:
    if len(path) > _DEPTH:
        return
    if isinstance(value, dict):
        for key, item in value.items():
            yield from leaves(item, (*path, key))
    elif isinstance(value, list):
        for item in value:
            if not isinstance(item, list):
                yield from leaves(item, path)
    elif path:
        yield path, value


def _read(evidence: Evidence) -> tuple[list[Field], str]:
    """The fields that a current record has, with their values in older records too; and all free text."""
    by_key: dict[str, Field] = {}
    current = set()
    prose = []
    count, wording = 0, evidence.wording
    for source in reversed(evidence.sources):
        if source.tool is not None and source.text.data is None:
            prose.append(source.text.lower)
        for path, value in leaves(source.text.data if source.tool is not None else None):
            count += 1
            if count > VALUES_READ:
                return [], ""  # an unread item may be the one that the answer means
            key = path[-1]
            if isinstance(value, str) and len(value) > _FREE_TEXT_CHARS:
                prose.append(value.lower())
            elif key in by_key:
                by_key[key].values.append(value)
            else:
                by_key[key] = Field(path, [value])
            if source.current:
                current.add(key)
    named = {key: name_words(key) for key in by_key if key in current}
    # A first word that several keys share, as in "hotel_pool" and "hotel_gym", is a prefix and not the name.
    prefixes = Counter(name[0] for name in named.values() if len(name) > 1)
    for key, name in named.items():
        name = name[1:] if len(name) > 1 and prefixes[name[0]] > 1 else name
        if not wording.envelope_keys.issuperset(name):
            field = by_key[key]
            field.joined = stem("".join(name))
            field.name = [stem(word) for word in name if word not in wording.function_words] or [field.joined]
    return [field for field in by_key.values() if field.name], "\n".join(prose)


def _position(field: Field, stems: list[str]) -> int | None:
    """Where a clause names a field: in one word ("wifi"), or with all its words close together."""
    if field.joined in stems:
        return stems.index(field.joined)
    if all(word in stems for word in field.name):
        places = [stems.index(word) for word in field.name]
        if max(places) - min(places) <= len(field.name):
            return min(places)
    return None


def doubt_records(answer: list[Statement], evidence: Evidence) -> None:
    if not evidence.has_records:
        return
    fields, prose = _read(evidence)
    wording = evidence.wording
    flags = [field for field in fields if _is_flag(field, wording)]
    states = [field for field in fields if field.name[-1] in wording.state_names]
    amounts = [field for field in fields if all(map(_is_amount, field.values))]
    amounts = amounts if sum(len(field.values) for field in amounts) <= _AMOUNTS_COMPARED else []
    for statement in answer:
        if statement.figures:
            _doubt_amounts(statement, amounts)
        if not (flags or states) or statement.conditional or not wording.hypothetical.isdisjoint(statement.words):
            continue
        text = statement.text.replace(":", " ")  # a label and its value are one clause
        for start, end in clauses(text, 0, len(text)):
            span = (statement.start + start, statement.start + end)
            for part in wording.turn.split(text[start:end].lower()):
                said = words(part.replace(f"{wording.non}-", f"{wording.non} ").replace("-", ""))
                statement.doubts += _flag_doubts(said, span, flags, prose, wording)
                statement.doubts += _state_doubts(said, span, states, evidence)


def _is_amount(value: Any) -> bool:
    return type(value) in (int, float) and abs(value) < _LARGEST_AMOUNT


def _is_flag(field: Field, wording: GroundingWording) -> bool:
    first = field.values[0]
    is_flag = first is None or isinstance(first, bool) or (isinstance(first, str) and first.lower() in wording.absent)
    return is_flag and all(value == first for value in field.values)


def _flag_doubts(
    said: list[str], span: tuple[int, int], flags: list[Field], prose: str, wording: GroundingWording
) -> Iterator[Doubt]:
    stems = [stem(word) for word in said]
    if not wording.admits_unknown.isdisjoint(said):
        return
    for field in flags:
        at = _position(field, stems)
        if at is None:
            continue
        value = field.values[0]
        denied_just_before = not wording.negations.isdisjoint(said[max(at - _NEGATION_REACH_WORDS, 0) : at])
        denied = not wording.denials.isdisjoint(said)
        share = DISPUTED if field.name[-1] in prose else 1.0
        if value is None:
            reason = f"{field}, so it is not known"
            yield Doubt(UNKNOWN_FIELD * share, reason, (span,), False, str(field), "tool_result")
        elif denied_just_before if value is True else not denied:
            yield _contradiction(field, span, "tool_result", share)


def _contradiction(field: Field, span: tuple[int, int], kind: Kind, share: float = 1.0) -> Doubt:
    return Doubt(CONTRADICTION * share, f"the record says that {field}", (span,), True, str(field), kind)


def _state_doubts(said: list[str], span: tuple[int, int], states: list[Field], evidence: Evidence) -> Iterator[Doubt]:
    wording = evidence.wording
    if not wording.negations.isdisjoint(said):
        return
    for field in states:
        actual = {str(value).lower() for value in field.values}
        for before, word in pairwise(said):
            asserted = before in wording.asserts
            if asserted and actual <= wording.opposites.get(word, frozenset()) and f'"{word}"' not in evidence.lower:
                yield _contradiction(field, span, "state")


def _doubt_amounts(statement: Statement, amounts: list[Field]) -> None:
    """A figure that stands next to a field's name, as in "4.5 stars", must be the value of a field so named."""
    wording = statement.wording
    for figure in statement.figures:
        after = words(statement.text[figure.end : figure.end + 24].lower())[:1]
        lead = wording.value_lead.search(statement.text[max(figure.start - 30, 0) : figure.start])
        names = {stem(word.lower()) for word in (*after, *(lead.groups() if lead else ()))}
        named = [field for field in amounts if field.name[-1] in names]
        if not named or (statement.text.endswith(wording.part_of, 0, figure.start) and not lead):
            continue
        readings = (
            value
            for field in named
            for value in (*field.values, sum(field.values), sum(field.values) / len(field.values))
        )
        if not any(map(figure.states, readings)):
            place = statement.place(figure)
            unsupported = [doubt for doubt in statement.doubts if doubt.spans == (place,)]
            if unsupported:
                statement.doubts.remove(unsupported[0])
                statement.doubts.append(_contradiction(named[0], place, "tool_result"))
