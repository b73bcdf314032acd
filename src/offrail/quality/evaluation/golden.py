"""A golden set: its cases, and what each expects of an answer."""

import re
from collections.abc import Iterator
from math import isclose
from pathlib import Path
from typing import Any

import msgspec
from msgspec.structs import replace

from offrail.footprint.schema import compile_schema
from offrail.footprint.text import digest
from offrail.model.errors import InputError
from offrail.model.evaluation import Case
from offrail.quality.fields import read_json
from offrail.quality.lines import read_lines

_NUMBER = re.compile(r"(?<![\w.])-?(?:\d{1,3}(?:,\d{3})+(?!\d)|\d+)(?:\.\d+)?")
_QUOTED_CHARS = 120


def read_golden(path: Path) -> list[Case]:
    """Every case comes back with an id. A fault in any is raised before the agent has cost anything."""
    cases: dict[str, Case] = {}
    for place, case in read_lines(path, Case):
        name = f"case-{_digest(case.input)[:8]}" if case.id is None else str(case.id)
        if name in cases:
            raise InputError(f"{place}: an earlier case has the same {'input and no id' if case.id is None else 'id'}")
        try:
            re.compile(case.pattern or "")
        except re.error as error:
            raise InputError(f"{place}: `pattern` is not a regular expression: {error}") from None
        try:
            compile_schema(case.schema or {})
        except ValueError as error:
            raise InputError(f"{place}: `schema` is not a JSON Schema: {error}") from None
        cases[name] = replace(case, id=name)
    if not cases:
        raise InputError(f"{path}: the golden set has no cases")
    return list(cases.values())


def case_digest(case: Case) -> str:
    return _digest(replace(case, id=None, note=None))


def expects_nothing(case: Case) -> bool:
    return replace(case, id=None, task=None, reference=None, note=None) == Case(case.input)


def as_text(value: Any) -> str:
    return value if isinstance(value, str) else msgspec.json.encode(value).decode()


def unmet(case: Case, answer: str) -> Iterator[str]:
    """A sentence for each expectation that the answer misses."""
    if case.expected is not None and not _is_expected(case.expected, answer):
        yield f"is not {_quote(case.expected)}"
    plain = _plain(answer)
    for text in _listed(case.contains):
        if _plain(text) not in plain:
            yield f"does not contain {_quote(text)}"
    for text in _listed(case.excludes):
        if _plain(text) in plain:
            yield f"contains {_quote(text)}"
    if case.pattern is not None and not re.search(case.pattern, answer):
        yield f"does not match {_quote(case.pattern)}"
    if case.schema is not None:
        value = read_json(answer)
        if value is None:
            yield "is not a JSON object or array"
        else:
            for error in compile_schema(case.schema).iter_errors(value):
                yield f"breaks the schema at /{'/'.join(map(str, error.instance_path))}: {error.message}"


def _is_expected(expected: Any, answer: str) -> bool:
    if isinstance(expected, dict | list):
        return _fits(expected, read_json(answer))
    if isinstance(expected, str | bool):
        return _plain(as_text(expected)).rstrip(".") == _plain(answer).rstrip(".")
    stated = _NUMBER.findall(answer)
    return bool(stated) and _fits(expected, float(stated[-1].replace(",", "")))


def _fits(expected: Any, value: Any) -> bool:
    if isinstance(expected, dict):
        return isinstance(value, dict) and all(key in value and _fits(expected[key], value[key]) for key in expected)
    if isinstance(expected, list):
        return isinstance(value, list) and len(value) == len(expected) and all(map(_fits, expected, value))
    if isinstance(expected, str):
        return isinstance(value, str) and _plain(expected) == _plain(value)
    if {type(expected), type(value)} == {int, float} or type(expected) is type(value) is float:
        return isclose(expected, value, rel_tol=1e-12)
    return type(expected) is type(value) and expected == value


def _listed(texts: str | list[str]) -> list[str]:
    return [texts] if isinstance(texts, str) else texts


def _plain(text: str) -> str:
    return " ".join(text.casefold().replace("’", "'").split())


def _quote(value: Any) -> str:
    return f"“{as_text(value)[:_QUOTED_CHARS]}”"


def _digest(value: Any) -> str:
    return f"{digest(msgspec.json.encode(value, order='sorted')):014x}"
