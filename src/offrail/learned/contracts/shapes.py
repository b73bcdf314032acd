"""Result shapes: the facets of a tool's successful results whose values form a closed set."""

import re
from collections.abc import Callable, Iterator, Sequence
from functools import partial
from typing import Any

from msgspec import Struct

from offrail.footprint.run import RunView
from offrail.footprint.steps import Call
from offrail.footprint.text import Text, lazy
from offrail.learned.evidence.checks import SHAPE
from offrail.learned.evidence.features import RunFeatures
from offrail.learned.evidence.score import LearnedScore
from offrail.learned.evidence.support import (
    ClosedSet,
    Revise,
    Sentence,
    Support,
    closed_set_of,
    collate,
    revise_each,
    support_of,
)

ROOT = "$"
ANY_FIELD = "*"  # stands for keys that are ids
OBJECT, ARRAY, TEXT = "a JSON object", "a JSON array", "plain text"
LONG = "longer text"
FREE = "free text"

_TEMPLATE_CHARS = 160
_VALUE_CHARS = 24
_NODES_READ = 64
_ITEMS_READ = 2
_DEPTH_READ = 4
_MOST_VALUES = 8
_FEW_VALUES = 4
_CATALOGUE_FACTOR = 0.5  # more values than a few are a catalogue, which grows, rather than a set of states
_MOST_FIELDS = 64
_NEW_FIELD_FACTOR = 0.5  # interfaces gain fields all the time, and seldom to any harm

# A template spells each run of words, number and quotation as one sign, so "$120/night" is "$9/a".
_WORD = r"\d*+[^\W\d]\w*+(?:[-'’]\w++)*+"
_PARTS = {"a": rf"{_WORD}(?: {_WORD})*+", "9": r"\d++(?:[.,]\d++)*+", "…": r"(?:'[^'\n]*+'|\"[^\"\n]*+\")"}
_PART = re.compile("|".join(f"({pattern})" for pattern in _PARTS.values()))
_SIGNS = tuple(_PARTS)
_PART_NAMES = {"a": "<words>", "9": "<number>", "…": "<quoted>"}
_PLAIN_WORDS = re.compile(r"[^\W\d]+(?:[ -][^\W\d]+){0,2}")
_FIELD = re.compile(r"[^\d.\[]{1,48}")
_TYPES = {dict: "object", list: "array", str: "string", int: "number", float: "number", bool: "boolean"}


def _form(text: Text) -> str:
    data = text.data
    if data is not None:
        return OBJECT if isinstance(data, dict) else ARRAY
    start = text.raw[:_VALUE_CHARS].lstrip()
    if not start:
        return "empty"
    return "broken JSON" if start.startswith(('{"', "[{", '["', "{\n", "[\n")) else TEXT


def _template(text: Text) -> str:
    if text.size > _TEMPLATE_CHARS:
        return LONG
    return _PART.sub(lambda part: _SIGNS[(part.lastindex or 1) - 1], text.raw.strip())


def word_value(text: str) -> str:
    return text if len(text) <= _VALUE_CHARS and _PLAIN_WORDS.fullmatch(text) else FREE


def _character(sign: str) -> str:
    if sign.isalpha():
        return "a letter"
    return "a digit" if sign.isdigit() else sign


def _first_word(text: Text) -> str:
    word = text.raw[:_VALUE_CHARS].lstrip().partition(" ")[0]
    return word if word.isalpha() else _character(word[:1])


def _start(text: Text) -> str:
    sign = text.raw[:_VALUE_CHARS].lstrip()[:1]
    return "a small letter" if sign.islower() else _character(sign)


_TEXT_FACETS: dict[str, Callable[[Text], str]] = {
    "template": _template,
    "value": lambda text: word_value(text.raw.strip()) if text.size <= _TEMPLATE_CHARS else FREE,
    "first word": _first_word,
    "first character": _start,
    "last character": lambda text: _character(text.raw[-_VALUE_CHARS:].rstrip()[-1:]),
}
# Where the first holds, the others would only say the same again.
_IMPLIED = {
    "template": ("first character", "last character"),
    "value": ("template", "first word"),
    "first word": ("first character",),
}


def template_pattern(template: str) -> str:
    """A regular expression for the texts that have a template."""
    return "".join(_PARTS.get(sign) or re.escape(sign) for sign in template)


def field_name(key: str) -> str:
    return key if _FIELD.fullmatch(key) else ANY_FIELD


def nodes(data: Any) -> list[tuple[str, Any, int]]:
    """The first values in some JSON, breadth first, each with its path and depth."""
    found = [(ROOT, data, 0)]
    for path, value, depth in found:
        room = _NODES_READ - len(found)
        if room <= 0 or depth >= _DEPTH_READ:
            break
        if isinstance(value, dict):
            found += [(f"{path}.{field_name(key)}", value[key], depth + 1) for key in sorted(value)[:room]]
        elif isinstance(value, list):
            found += [(f"{path}[]", item, depth + 1) for item in value[:_ITEMS_READ]]
    return found


def _json_facets(found: list[tuple[str, Any, int]]) -> Iterator[tuple[str, str]]:
    for path, value, depth in found:
        if depth:
            yield f"type {path}", _TYPES.get(type(value), "null")
        if isinstance(value, str):
            yield f"value {path}", word_value(value)
        elif isinstance(value, dict) and len(value) <= _MOST_FIELDS:
            facet = f"field {path}"
            for key in value:
                yield facet, field_name(key)


class Required(Struct, frozen=True, array_like=True):
    """The fields that the objects at one path always have."""

    fields: frozenset[str]
    support: Support


class Shape(Struct, frozen=True, dict=True, omit_defaults=True):
    facets: dict[str, ClosedSet] = {}
    required: dict[str, Required] = {}  # by path

    @lazy
    def _text_facets(self) -> list[tuple[str, Callable[[Text], str], ClosedSet]]:
        return [(name, read, self.facets[name]) for name, read in _TEXT_FACETS.items() if name in self.facets]

    @lazy
    def _fits_template(self) -> Callable[[str], object]:
        """Matching the usual templates is several times quicker than making the result's own."""
        templates = sorted(self.facets["template"].usual - {LONG})
        return re.compile("|".join(map(template_pattern, templates)) or "(?!)").fullmatch

    def check(self, run: RunView, evidence: LearnedScore, call: Call, result: Text) -> None:
        """Facets fail together, so only the most surprising counts."""
        worst, facet, value = 0.0, "form", _form(result)
        forms = self.facets.get(facet)
        if forms is not None and value not in forms.usual:
            worst = forms.surprise(value)
        elif result.data is not None:
            worst, facet, value = self._worst_in_json(result.data, call)
        elif value != "empty":
            for name, read, known in self._text_facets:
                if known.support.nats <= worst:
                    continue
                if read is _template and result.size <= _TEMPLATE_CHARS and self._fits_template(result.raw):
                    continue
                seen = read(result)
                if seen not in known.usual and known.surprise(seen) > worst and not _was_given(name, seen, call):
                    worst, facet, value = known.surprise(seen), name, seen
        if worst:
            evidence.breach(run, SHAPE, call.tool, worst, partial(self._explain, run, call, facet, value))

    def _worst_in_json(self, data: Any, call: Call) -> tuple[float, str, str]:
        found = nodes(data)
        breaches = [(0.0, "", "")]
        for facet, value in _json_facets(found):
            known = self.facets.get(facet)
            if known is not None and value not in known.usual and not _was_given(facet, value, call):
                factor = _NEW_FIELD_FACTOR if facet.startswith("field") else 1.0
                breaches.append((known.surprise(value) * factor, facet, value))
        for path, node, _ in found:
            required = self.required.get(path)
            if required is not None and isinstance(node, dict) and not node.keys() >= required.fields:
                breaches.append((required.support.nats, f"required {path}", min(required.fields - node.keys())))
        return max(breaches)

    def _explain(self, run: RunView, call: Call, facet: str, value: str) -> str:
        kind, _, path = facet.partition(" ")
        if kind == "required":
            required = self.required[path]
            return f"{_place(call.tool, path)} had the field `{value}` {required.support}; here it is missing"
        expected = f"{self._claim(call.tool, facet)} {self.facets[facet].support}"
        if path.startswith(ROOT):
            return f"{expected}; here {run.quote(value, 60)}"
        return f'{expected}; here "{run.quote(call.result, 80)}"'

    def _claim(self, tool: str, facet: str) -> str:
        kind, _, path = facet.partition(" ")
        usual = sorted(self.facets[facet].usual)
        if kind == "field":
            return f"{_place(tool, path)} had no fields but {', '.join(usual)}"
        if path.startswith(ROOT):
            return f"{_place(tool, path)} {'had the type' if kind == 'type' else 'was'} {' or '.join(usual)}"
        if facet == "template":
            spelt = ["".join(_PART_NAMES.get(sign, sign) for sign in form) for form in usual if form != LONG]
            choices = [f'"{form}"' for form in spelt] + [LONG] * (LONG in usual)
            return f"the result of {tool} looked like {' or '.join(choices)}"
        choices = [value if " " in value else f'"{value}"' for value in usual]
        verb = {"form": "was", "value": "was", "last character": "ended with"}.get(facet, "began with")
        return f"the result of {tool} {verb} {' or '.join(choices)}"

    def sentences(self, tool: str) -> Iterator[Sentence]:
        for facet, known in self.facets.items():
            typed = facet.startswith(("value", "field", "type", "first word"))  # the others' values are coded
            claim = self._claim(tool, facet)
            yield known.sentence("shape", f"{tool} {facet}", claim, tool, loosened_by="value" if typed else None)
        for path, required in self.required.items():
            claim = f"{_place(tool, path)} had the fields {', '.join(sorted(required.fields))}"
            subject = f"{tool} required {path}"
            yield required.support.sentence("shape", subject, claim, tool, loosened_by="value", fields=required.fields)

    def revised(self, tool: str, revise: Revise) -> "Shape":
        return Shape(
            revise_each(self.facets, lambda facet, known: revise("shape", f"{tool} {facet}", known)),
            revise_each(self.required, lambda path, required: revise("shape", f"{tool} required {path}", required)),
        )


def _place(tool: str, path: str) -> str:
    return f"the result of {tool}" if path == ROOT else f"`{path[1:].lstrip('.')}` in the result of {tool}"


def _was_given(facet: str, value: str, call: Call) -> bool:
    """A tool that hands back a word it was given has not changed its shape."""
    if call.arguments is None or not facet.startswith(("value", "first word")):
        return False
    return len(value) > 1 and value.lower() in call.arguments.lower


def note_shape(features: RunFeatures, tool: str, result: Text) -> None:
    form = _form(result)
    facets = [("form", form)]
    if result.data is not None:
        found = nodes(result.data)
        facets += _json_facets(found)
        for path, node, _ in found:
            if isinstance(node, dict):
                names = {key for key in node if field_name(key) == key} if len(node) <= _MOST_FIELDS else set()
                features.fields.setdefault((tool, path), names).intersection_update(names)
    elif form != "empty":
        facets += [(name, read(result)) for name, read in _TEXT_FACETS.items()]
    for facet, value in facets:
        features.facets.setdefault((tool, facet), set()).add(value)


def mine_shapes(runs: Sequence[RunFeatures], redact: Callable[[str], str]) -> dict[str, Shape]:
    shapes: dict[str, Shape] = {}
    for (tool, facet), samples in sorted(collate(runs, lambda run: run.facets).items()):
        known = closed_set_of(samples, _MOST_FIELDS if facet.startswith("field") else _MOST_VALUES)
        if known is None or not known.usual or FREE in known.usual or known.usual == {LONG}:
            continue
        if facet.startswith("value") and len(known.usual) > _FEW_VALUES:
            known = known.weighted(_CATALOGUE_FACTOR)
        spelt = " ".join((facet, *sorted(known.usual)))
        if redact(spelt) == spelt:
            shapes.setdefault(tool, Shape()).facets[facet] = known
    for shape in shapes.values():
        _drop_implied(shape.facets)
    for (tool, path), always in sorted(collate(runs, lambda run: run.fields).items()):
        required = _required(always)
        spelt = " ".join((path, *sorted(required.fields))) if required else ""
        if required and redact(spelt) == spelt:
            shapes.setdefault(tool, Shape()).required[path] = required
    return shapes


def _drop_implied(facets: dict[str, ClosedSet]) -> None:
    first = facets.get("first word")
    if first is not None and "first character" in facets and not any(word.isalpha() for word in first.usual):
        del facets["first word"]
    for facet, implied in _IMPLIED.items():
        known = facets.get(facet)
        if known is not None and LONG not in known.usual:
            for name in implied:
                if name in facets and facets[name].support.nats <= known.support.nats:
                    del facets[name]


def _required(always: list[tuple[int, set[str]]]) -> Required | None:
    # A field that nearly every run has is in one of any few runs.
    candidates = set().union(*(fields for _, fields in always[:: max(len(always) // 8, 1)]))
    fields = {name for name in candidates if support_of([(group, name in had) for group, had in always])}
    for chosen in (fields, fields.intersection(*(had for _, had in always))):
        support = support_of([(group, chosen <= had) for group, had in always])
        if chosen and support:
            return Required(frozenset(chosen), support)
    return None
