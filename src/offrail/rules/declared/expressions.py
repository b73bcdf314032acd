"""Conditions in CEL, the Common Expression Language. Import this late: the library takes a tenth of a second."""

import re
from collections.abc import Iterable
from datetime import UTC, datetime
from functools import lru_cache
from typing import Any

from cel_expr_python import cel
from cel_expr_python.ext import ext_bindings, ext_math, ext_strings

VARIABLES = {"args": cel.Type.DYN, "tool": cel.Type.STRING, "now": cel.Type.TIMESTAMP}

_DEPTH_READ = 32
_EXACT_INTEGERS = 2**53
_QUOTED = r"""r?(?:'(?:[^'\\]|\\.)*'|"(?:[^"\\]|\\.)*")"""
_PARSED_LITERAL = re.compile(rf"{_QUOTED}|\b(matches|timestamp|duration|time)\(\s*({_QUOTED})\s*\)")
_PLACE = re.compile(r"<input>:(\d+):(\d+): (.*?)(?: \(in container ''\))?$", re.MULTILINE)
_MISSING = re.compile(r'Key not found in map : "(.*)"|No value with name "(.*)" found')


class Undecided(Exception):
    """The data do not settle an expression. ``missing`` is the field or variable that it lacked, if that is why."""

    def __init__(self, error: str) -> None:
        found = _MISSING.search(error)
        self.missing = found and (found[1] or found[2])
        super().__init__(f"`{self.missing}` is missing" if found else error.partition(": ")[2] or error)


def _time(text: str) -> datetime:
    """CEL's own `timestamp` wants a time and a zone, which records seldom have."""
    moment = datetime.fromisoformat(text.strip())
    return moment.replace(tzinfo=moment.tzinfo or UTC).astimezone(UTC)


@lru_cache(maxsize=256)
def _environment(records: tuple[str, ...]) -> cel.Env:
    time = cel.Overload("time_string", return_type=cel.Type.TIMESTAMP, parameters=[cel.Type.STRING], impl=_time)
    return cel.NewEnv(
        variables=VARIABLES | dict.fromkeys(records, cel.Type.DYN),
        extensions=[ext_strings.ExtStrings(), ext_math.ExtMath(), ext_bindings.ExtBindings()],
        functions=[cel.FunctionDecl("time", [time])],
    )


def _numbers(value: Any, decimals: bool, depth: int = 0) -> Any:
    """JSON as CEL takes it: an integer beyond 64 bits would spoil the whole record."""
    if type(value) is int:
        if decimals and abs(value) <= _EXACT_INTEGERS:
            return float(value)
        return value if value.bit_length() < 64 else float(value) if value.bit_length() < 1000 else str(value)
    if type(value) is dict:
        return {key: _numbers(item, decimals, depth + 1) for key, item in value.items() if depth < _DEPTH_READ}
    if type(value) is list:
        return [_numbers(item, decimals, depth + 1) for item in value if depth < _DEPTH_READ]
    return value


class Expression:
    """Raises ValueError, with the place, unless the source is sound."""

    def __init__(self, source: str, records: Iterable[str], truth: bool) -> None:
        environment = _environment(tuple(records))
        try:
            self._program = environment.compile(source)
        except RuntimeError as error:
            found = _PLACE.search(str(error))
            raise ValueError(f"line {found[1]}, column {found[2]}: {found[3]}" if found else str(error)) from None
        self._truth = truth
        if truth and self._program.return_type() not in (cel.Type.BOOL, cel.Type.DYN):
            raise ValueError(
                f"it gives a value of type {self._program.return_type().name().lower()}, not true or false"
            )
        # CEL reads a pattern or a time only when it gets there, and a bad one would leave every call unchecked.
        for found in _PARSED_LITERAL.finditer(source):
            if found[1]:
                tried = environment.compile(f"''.{found[0]}" if found[1] == "matches" else found[0]).eval()
                if tried.type() == cel.Type.ERROR:
                    raise ValueError(f"{found[0]}: {Undecided(str(tried.value()))}")

    def evaluate(self, variables: dict[str, Any]) -> Any:
        """Raises Undecided. JSON does not tell 100 from 100.0, so where one does not fit the other is tried."""
        errors = []
        for decimals in (False, True):
            result = self._program.eval(data=_numbers(variables, decimals))
            if result.type() != cel.Type.ERROR:
                if self._truth and result.type() != cel.Type.BOOL:
                    raise Undecided("the condition is neither true nor false")
                return result.plain_value()
            errors.append(str(result.value()))
            if "overload" not in errors[-1]:
                break
        raise Undecided(errors[-1])
