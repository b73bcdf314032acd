"""Strict parsing of an answer against a JSON Schema or a Pydantic model, with every error and its place."""

import json
from collections.abc import Iterable, Iterator, Mapping
from typing import Any

from offrail.footprint.schema import compile_schema
from offrail.model.errors import ConfigError

ERRORS_LISTED = 100

Problem = tuple[str, str]  # where, and what


class BadSyntax(ValueError):
    def __init__(self, where: str, message: str) -> None:
        super().__init__(message)
        self.where = where


def load(text: str) -> Any:
    """JSON and nothing else: no code fence, no NaN, and no key twice, which parsers would read differently."""
    try:
        return json.loads(text, object_pairs_hook=_unique, parse_constant=_no_constant)
    except json.JSONDecodeError as error:
        raise BadSyntax(f"line {error.lineno}, column {error.colno}", error.msg) from None
    except RecursionError:
        raise BadSyntax("$", "nested too deeply") from None
    except ValueError as error:
        raise BadSyntax("$", str(error)) from None


def _unique(pairs: list[tuple[str, Any]]) -> dict[str, Any]:
    merged = dict(pairs)
    if len(merged) < len(pairs):
        raise ValueError("an object has the same key twice")
    return merged


def _no_constant(name: str) -> None:
    raise ValueError(f"{name} is not JSON")


def path(parts: Iterable[object]) -> str:
    return "$" + "".join(f"[{part}]" if isinstance(part, int) else f".{part}" for part in parts)


def leaves(data: Any) -> Iterator[tuple[str, Any]]:
    """Each string, number, boolean and null, with its path."""
    waiting = [("$", data)]
    while waiting:
        where, value = waiting.pop()
        if isinstance(value, Mapping):
            waiting += reversed([(f"{where}.{key}", item) for key, item in value.items()])
        elif isinstance(value, list):
            waiting += reversed([(f"{where}[{index}]", item) for index, item in enumerate(value)])
        else:
            yield where, value


def schema_problems(errors: Iterable[Any]) -> Iterator[Problem]:
    """From jsonschema-rs. A missing property is placed where it should have been."""
    for error, _ in zip(errors, range(ERRORS_LISTED), strict=False):
        missing = getattr(error.kind, "property", None)
        yield path([*error.instance_path, *([missing] if isinstance(missing, str) else ())]), error.message


class Structure:
    def __init__(self, schema: Any) -> None:
        self._model = schema if hasattr(schema, "model_validate_json") else None
        if self._model is None:
            if not isinstance(schema, Mapping):
                raise ConfigError(f"Contract: `schema` must be a JSON Schema or a Pydantic model, not {schema!r}")
            try:
                self._validator = compile_schema(dict(schema))
            except ValueError as error:
                raise ConfigError(f"Contract: `schema` is not a JSON Schema: {error}") from None

    def read(self, text: str, data: Any) -> tuple[Any, list[Problem]]:
        """The value, which counts only if there are no problems."""
        if self._model is None:
            try:
                return data, list(schema_problems(self._validator.iter_errors(data)))
            except ValueError as error:
                return None, [("$", str(error))]
        from pydantic import ValidationError

        try:
            extra = None if self._model.model_config.get("extra") else "forbid"
            return self._model.model_validate_json(text, strict=True, extra=extra), []
        except ValidationError as error:
            return None, [(path(each["loc"]), each["msg"]) for each in error.errors()[:ERRORS_LISTED]]
