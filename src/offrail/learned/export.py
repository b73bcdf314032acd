"""A profile's contracts as ``offrail.toml``, for a person to review and pin.

A pinned contract is exact: one breach is a finding. So only what held in every fitted run is switched on.
"""

import glob
import json
import re
from collections.abc import Iterator
from math import ceil
from typing import Any

from msgspec import Struct

from offrail.learned.contracts.shapes import ANY_FIELD, ARRAY, FREE, LONG, OBJECT, ROOT, TEXT, Shape, template_pattern
from offrail.learned.evidence.support import ClosedSet, Sentence, Support
from offrail.learned.profile import Profile
from offrail.learned.scope import Scope

_BARE_KEY = re.compile(r"[A-Za-z0-9_-]+")
_UNPRINTABLE = re.compile(r"[\x00-\x1f\x7f-\x9f\u2028\u2029\u202a-\u202e\u2066-\u2069]")
_LEAST_TOLERANCE = 0.01
_JSON_FORMS = {OBJECT: "object", ARRAY: "array"}


class _Table(Struct):
    header: str  # with {} for the path of the scope
    values: dict[str, Any]
    reasons: list[Sentence]
    active: bool


def export_toml(profile: Profile) -> str:
    lines = [
        f"# Contracts learned by profile {profile.version} from {profile.runs} healthy runs.",
        "# Review them, delete those that are mere habit, and put the rest in offrail.toml. There they are exact:",
        "# one breach is a finding, and an enforcing guard acts on it.",
        "# A table is commented out if it had exceptions, or if it would halt runs.",
    ]
    # The top level applies to every agent, so it is no place for what only the unnamed ones do.
    named = any(scope.agent is not None for scope in profile.scopes)
    for scope in profile.scopes:
        lines += _scope_lines(scope, pinnable=scope.agent is not None or not named)
    return "\n".join(lines) + "\n"


def _scope_lines(scope: Scope, pinnable: bool) -> Iterator[str]:
    places = (("agents", scope.agent), ("tasks", scope.task))
    path = "".join(f"{kind}.{_key(name)}." for kind, name in places if name is not None)
    sentences = {(sentence.kind, sentence.subject): sentence for sentence in scope.sentences()}
    yield from ("", _comment(f"---- {scope.name}: {scope.runs} runs"))
    for table in (*_requirements(scope), *_totals(scope), *_tools(scope), _budget(scope)):
        if not table.values:
            continue
        yield ""
        for reason in table.reasons:
            sentences.pop((reason.kind, reason.subject), None)
            yield _comment(reason.text)
        rows = [table.header.replace("{}", path, 1), *(f"{key} = {_value(item)}" for key, item in table.values.items())]
        yield from rows if table.active and pinnable else map(_comment, rows)
    if sentences:
        yield from ("", "# These have no table of their own. Use the profile to check them:")
        yield from (_comment(f"- {sentence.text}") for sentence in sentences.values())


def _always(support: Support | None, runs: int | None = None) -> bool:
    return support is not None and support.held == (runs or support.runs)


def _requirements(scope: Scope) -> Iterator[_Table]:
    for coverage in scope.routine.coverage:
        if coverage.when is None:
            values = {"tool": coverage.tool, "min": coverage.least}
            yield _Table("[[{}require]]", values, [coverage.sentence()], _always(coverage.support, scope.runs))
    for tool, orders in scope.routine.order.items():
        for order in orders:
            if order.needed:
                values = {"tool": tool, "min": 0, "after": [order.first]}
                yield _Table("[[{}require]]", values, [order.sentence(tool)], _always(order.support))


def _totals(scope: Scope) -> Iterator[_Table]:
    for total in scope.totals:
        if total.support is not None:
            # Whoever rounded by a few cents was rounding to the unit.
            tolerance = _LEAST_TOLERANCE if total.rounding <= _LEAST_TOLERANCE else ceil(total.rounding * 2) / 2
            active = not total.when and _always(total.support, scope.runs)
            values = {"terms": total.terms, "tolerance": tolerance}
            yield _Table("[[{}totals]]", values, [total.sentence(total.support)], active)


def _tools(scope: Scope) -> Iterator[_Table]:
    for tool, shape in scope.shapes.items():
        form = shape.facets.get("form")
        if form is None or not _exportable(shape):
            continue
        used = ["form"]
        if form.usual <= _JSON_FORMS.keys():
            schema = {"type": _types({_JSON_FORMS[name] for name in form.usual})} | _schema(shape, ROOT, used)
            values: dict[str, Any] = {"result_schema": schema}
        elif form.usual == {TEXT} and (pattern := _pattern(shape, used)):
            values = {"result_pattern": pattern}
        else:
            continue
        subjects = {f"{tool} {facet}" for facet in used}
        reasons = [sentence for sentence in shape.sentences(tool) if sentence.subject in subjects]
        active = all(_always(shape.facets[facet].support) for facet in used if facet in shape.facets)
        yield _Table(f"[{{}}tools.{_key(glob.escape(tool))}]", values, reasons, active)


def _exportable(shape: Shape) -> bool:
    """Whether a schema or a pattern can say all that a person allowed."""
    coded = (known for facet, known in shape.facets.items() if facet in ("form", "template") or FREE in known.allowed)
    return not any(known.allowed for known in coded)


def _pattern(shape: Shape, used: list[str]) -> str | None:
    if values := shape.facets.get("value"):
        used.append("value")
        return "|".join(map(re.escape, sorted(values.usual | values.allowed)))
    templates = shape.facets.get("template")
    if templates is None or LONG in templates.usual:
        return None
    used.append("template")
    return "|".join(map(template_pattern, sorted(templates.usual)))


def _types(names: set[str] | frozenset[str]) -> str | list[str]:
    return min(names) if len(names) == 1 else sorted(names)


def _schema(shape: Shape, path: str, used: list[str]) -> dict[str, Any]:
    """What always held at a path and below it. The facets that it rests on are added to ``used``."""

    def closed(facet: str) -> ClosedSet | None:
        known = shape.facets.get(facet)
        if known is None or not _always(known.support):
            return None
        used.append(facet)
        return known

    schema: dict[str, Any] = {}
    if types := closed(f"type {path}"):
        schema["type"] = _types(types.usual | types.allowed)
    if schema.get("type") == "string" and (values := closed(f"value {path}")):
        schema["enum"] = sorted(values.usual | values.allowed)
    if (required := shape.required.get(path)) and _always(required.support):
        used.append(f"required {path}")
        schema["required"] = sorted(required.fields)
    below = (facet.removeprefix(f"type {path}.") for facet in shape.facets if facet.startswith(f"type {path}."))
    names = [name for name in below if name != ANY_FIELD and "." not in name and "[" not in name]
    if properties := {name: inner for name in names if (inner := _schema(shape, f"{path}.{name}", used))}:
        schema["properties"] = properties
    if f"type {path}[]" in shape.facets and (items := _schema(shape, f"{path}[]", used)):
        schema["items"] = items
    return schema


def _budget(scope: Scope) -> _Table:
    baselines, steps = scope.baselines, scope.bounds.steps
    limits = {
        "steps": steps and steps.most,
        "tokens": baselines.tokens and ceil(baselines.tokens.limit),
        "usd": baselines.usd and baselines.usd.limit,
        "seconds": baselines.duration_s and ceil(baselines.duration_s.limit),
    }
    return _Table("[{}budget]", {name: limit for name, limit in limits.items() if limit}, [], active=False)


def _escaped(text: str) -> str:
    return _UNPRINTABLE.sub(lambda found: f"\\u{ord(found[0]):04x}", text)


def _comment(text: str) -> str:
    return f"# {_escaped(text)}"


def _key(name: str) -> str:
    return name if _BARE_KEY.fullmatch(name) else _value(name)


def _value(value: Any) -> str:
    """JSON spells strings and numbers as TOML does. No TOML writer would keep the comments between the tables."""
    if isinstance(value, dict):
        return "{ " + ", ".join(f"{_key(key)} = {_value(item)}" for key, item in value.items()) + " }"
    if isinstance(value, list):
        return f"[{', '.join(map(_value, value))}]"
    return _escaped(json.dumps(value, ensure_ascii=False))
