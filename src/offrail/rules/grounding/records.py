"""Doubts from JSON evidence, field by field. A field that is false or null says as much as one that is set."""

import re
from collections import Counter
from collections.abc import Iterable, Iterator
from functools import lru_cache
from itertools import pairwise
from typing import Any

from msgspec import Struct

from offrail.footprint.text import Text, lazy
from offrail.footprint.traits import name_words
from offrail.language.en.prose import clauses, stem, words
from offrail.language.tables.grounding import GroundingWording
from offrail.model.grounding import Kind
from offrail.rules.grounding.evidence import Evidence
from offrail.rules.grounding.statement import Doubt, Statement, cached_stem
from offrail.rules.grounding.wording import CONTRADICTION

UNKNOWN_FIELD = 0.8  # the answer settles what the record leaves null
DISPUTED = 0.2  # the share of a weight that is left where free text in the record speaks of the same thing

VALUES_READ = 5000
_AMOUNTS_COMPARED = 20  # with more, a figure that is none of them may well be worked out from them
_LARGEST_AMOUNT = 1e18
_DEPTH = 12
_FREE_TEXT_CHARS = 40
_NEGATION_REACH_WORDS = 4
_CROSS = re.compile("[❌✗✘✖❎🚫⛔☒]")

Path = tuple[str, ...]

_key_words = lru_cache(maxsize=4096)(name_words)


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


class _Flat(Struct):
    """One result's values by key, each key with the path to its first value's object; and its free text."""

    values: dict[str, list[Any]] = {}
    paths: dict[str, Path] = {}
    prose_keys: set[str] = set()
    prose: list[str] = []
    count: int = 0

    def add(self, value: Any, path: Path) -> None:
        if len(path) >= _DEPTH or self.count > VALUES_READ:
            return
        if type(value) is list:
            for item in value:
                if type(item) is dict:
                    self.add(item, path)
                elif path and type(item) is not list:
                    self.add({path[-1]: item}, path[:-1])
            return
        values, count = self.values, 0
        for key, item in value.items():
            kind = type(item)
            if kind is dict or kind is list:
                self.add(item, (*path, key))
                continue
            count += 1
            if kind is str and len(item) > _FREE_TEXT_CHARS:
                self.prose.append(item)
                self.prose_keys.add(key)
            elif key in values:
                values[key].append(item)
            else:
                values[key], self.paths[key] = [item], path
        self.count += count


def _flattened(result: Text) -> _Flat:
    flat = _Flat()
    if result.data is None:
        flat.prose.append(result.raw)
    else:
        flat.add(result.data, ())
    return flat


class _Records:
    """The fields that a current record has, with their values in older records too. Each is built when asked for."""

    def __init__(self, evidence: Evidence) -> None:
        self._wording = evidence.wording
        results = [source for source in reversed(evidence.sources) if source.tool is not None]
        self._flats = [source.text.view(_flattened) for source in results]
        if sum(flat.count for flat in self._flats) > VALUES_READ:
            self._flats = []  # an unread item may be the one that the answer means
        current: set[str] = set()
        for flat, source in zip(self._flats, results, strict=False):
            if source.current:
                current.update(flat.values, flat.prose_keys)
        self._newest: dict[str, _Flat] = {}
        for flat in self._flats:
            self._newest |= dict.fromkeys(filter(current.__contains__, flat.values), flat)
            current.difference_update(flat.values)

    @lazy
    def prose(self) -> str:
        return "\n".join(text for flat in self._flats for text in flat.prose).lower()

    @lazy
    def flags(self) -> list[Field]:
        fields = self._fields(key for key, flat in self._newest.items() if _is_flag(flat.values[key][0], self._wording))
        return [field for field in fields if all(value == field.values[0] for value in field.values)]

    @lazy
    def states(self) -> list[Field]:
        names = self._wording.state_names
        keys = (key for key in self._newest if not names.isdisjoint(map(cached_stem, _key_words(key))))
        return [field for field in self._fields(keys) if field.name[-1] in names]

    @lazy
    def amounts(self) -> list[Field]:
        fields = self._fields(key for key, flat in self._newest.items() if _is_amount(flat.values[key][0]))
        fields = [field for field in fields if all(map(_is_amount, field.values))]
        return fields if sum(len(field.values) for field in fields) <= _AMOUNTS_COMPARED else []

    @lazy
    def _prefixes(self) -> Counter[str]:
        return Counter(name[0] for name in map(_key_words, self._newest) if len(name) > 1)

    def may_name_a_flag(self, statement: Statement) -> bool:
        stems = self._flag_stems
        return bool(stems) and ("-" in statement.text or not stems.isdisjoint(map(cached_stem, statement.words)))

    @lazy
    def _flag_stems(self) -> set[str]:
        return {word for field in self.flags for word in (field.joined, field.name[0])}

    def _fields(self, keys: Iterable[str]) -> list[Field]:
        found, wording = [], self._wording
        for key in keys:
            name = _key_words(key)
            # A first word that several keys share, as in "hotel_pool" and "hotel_gym", is a prefix and not the name.
            name = name[1:] if len(name) > 1 and self._prefixes[name[0]] > 1 else name
            if not wording.envelope_keys.issuperset(name):
                values = [value for flat in self._flats for value in flat.values.get(key, ())]
                joined = cached_stem("".join(name))
                stems = [cached_stem(word) for word in name if word not in wording.function_words]
                found.append(Field((*self._newest[key].paths[key], key), values, stems or [joined], joined))
        return found


def _position(field: Field, stems: list[str]) -> int | None:
    """Where a clause names a field: in one word ("wifi"), or with all its words close together."""
    if field.joined in stems:
        return stems.index(field.joined)
    if field.name[0] in stems and all(word in stems for word in field.name):
        places = [stems.index(word) for word in field.name]
        if max(places) - min(places) <= len(field.name):
            return min(places)
    return None


def doubt_records(answer: list[Statement], evidence: Evidence) -> None:
    if not any(source.current and source.tool is not None for source in evidence.sources) or not evidence.has_records:
        return
    records, wording = _Records(evidence), evidence.wording
    for statement in answer:
        if statement.doubts and statement.has_digits:
            _doubt_amounts(statement, records)
        if statement.conditional or not wording.hypothetical.isdisjoint(statement.words):
            continue
        has_state = not wording.opposites.keys().isdisjoint(statement.words)
        states = records.states if has_state and not wording.asserts.isdisjoint(statement.words) else []
        if not (states or records.may_name_a_flag(statement)):
            continue
        text = statement.text.replace(":", " ")  # a label and its value are one clause
        parts = [
            (words(part.replace(f"{wording.non}-", f"{wording.non} ").replace("-", "")), start, end)
            for start, end in clauses(text, 0, len(text))
            for part in wording.turn.split(text[start:end].lower())
        ]
        doubts: list[Doubt] = []
        agreed: set[str] = set()
        for said, start, end in parts:
            span = (statement.start + start, statement.start + end)
            doubts += _flag_doubts(said, span, records, statement, agreed)
            doubts += _state_doubts(said, span, states, evidence)
        # In "Insurance - no insurance was bought" the first clause is a label.
        statement.doubts += [doubt for doubt in doubts if doubt.evidence not in agreed]


def _is_amount(value: Any) -> bool:
    return type(value) in (int, float) and abs(value) < _LARGEST_AMOUNT


def _is_flag(value: Any, wording: GroundingWording) -> bool:
    return value is None or type(value) is bool or (type(value) is str and value.lower() in wording.absent)


def _flag_doubts(
    said: list[str], span: tuple[int, int], records: _Records, statement: Statement, agreed: set[str]
) -> Iterator[Doubt]:
    wording = statement.wording
    if not records.flags or not wording.admits_unknown.isdisjoint(said):
        return
    stems = list(map(cached_stem, said))
    for field in records.flags:
        at = _position(field, stems)
        if at is None:
            continue
        value = field.values[0]
        denied_just_before = not wording.negations.isdisjoint(said[max(at - _NEGATION_REACH_WORDS, 0) : at])
        denied = not wording.denials.isdisjoint(said) or _CROSS.search(statement.text) is not None
        share = DISPUTED if field.name[-1] in records.prose else 1.0
        if value is None:
            reason = f"{field}, so it is not known"
            yield Doubt(UNKNOWN_FIELD * share, reason, (span,), False, str(field), "tool_result")
        elif denied_just_before if value is True else not denied:
            yield _contradiction(field, span, "tool_result", share)
        elif value is not True:
            agreed.add(str(field))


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
            if asserted and actual <= wording.opposites.get(word, frozenset()) and f'"{word}"' not in evidence.known:
                yield _contradiction(field, span, "state")


def _doubt_amounts(statement: Statement, records: _Records) -> None:
    """A figure that stands next to a field's name, as in "4.5 stars", must be the value of a field so named."""
    wording = statement.wording
    for figure in statement.figures:
        place = statement.place(figure)
        unsupported = [doubt for doubt in statement.doubts if doubt.spans == (place,)]
        if not unsupported:
            continue
        after = words(statement.text[figure.end : figure.end + 24].lower())[:1]
        lead = wording.value_lead.search(statement.text[max(figure.start - 30, 0) : figure.start])
        names = {stem(word.lower()) for word in (*after, *(lead.groups() if lead else ()))}
        named = [field for field in records.amounts if field.name[-1] in names]
        if not named or (statement.text.endswith(wording.part_of, 0, figure.start) and not lead):
            continue
        readings = (
            value
            for field in named
            for value in (*field.values, sum(field.values), sum(field.values) / len(field.values))
        )
        if not any(map(figure.states, readings)):
            statement.doubts.remove(unsupported[0])
            statement.doubts.append(_contradiction(named[0], place, "tool_result"))
