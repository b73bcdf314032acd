"""The calls that a piece of JavaScript makes, where their arguments are written out. Nothing is run."""

import re
from typing import Any

from offrail.formats.parsing.values import parse
from offrail.model.errors import InputError

_TOKEN = re.compile(
    r"""//[^\n]*|/\*.*?(?:\*/|\Z)|("(?:[^"\\]++|\\.)*+"?|'(?:[^'\\]++|\\.)*+'?|`(?:[^`\\]++|\\.)*+`?|-?[\w$.]+|\S)""",
    re.DOTALL,
)
_ESCAPE = re.compile(r"\\(u[0-9a-fA-F]{4}|.)", re.DOTALL)
_ESCAPED = {"n": "\n", "t": "\t", "r": "\r", "\n": ""}


def literal_calls(source: str, namespace: str) -> list[tuple[str, Any]]:
    """Each ``namespace.name(argument)`` in order. An argument that is computed is None."""
    tokens = [token for token in _TOKEN.findall(source) if token]
    calls: list[tuple[str, Any]] = []
    constants: dict[str, Any] = {}
    place = 0
    while place < len(tokens) - 2:
        token, following = tokens[place : place + 2]
        place += 1
        if token.startswith(f"{namespace}.") and following == "(":
            value, place = _whole(tokens, place + 1, constants, (")", ","))
            calls.append((token.partition(".")[2], value))
        elif token == "const" and tokens[place + 1] == "=":
            value, place = _whole(tokens, place + 2, constants, (";", "const", "text", "await"))
            if isinstance(value, str):  # the only kind that cannot be changed later
                constants[following] = value
    return calls


def _whole(tokens: list[str], start: int, constants: dict[str, Any], ends: tuple[str, ...]) -> tuple[Any, int]:
    try:
        value, end = _value(tokens, start, constants)
        return (value if tokens[end] in ends else None), end
    except (InputError, IndexError, RecursionError):
        return None, start


def _value(tokens: list[str], place: int, constants: dict[str, Any]) -> tuple[Any, int]:
    token = tokens[place]
    if token not in ("{", "["):
        return constants[token] if token in constants else _scalar(token), place + 1
    keys, values, place = [], [], place + 1
    while tokens[place] not in ("}", "]"):
        if token == "{":
            keys.append(tokens[place].strip("\"'"))
            place += 2 * (tokens[place + 1] == ":")  # or the key names a constant
        value, place = _value(tokens, place, constants)
        values.append(value)
        if tokens[place] not in (",", "}", "]"):
            raise InputError("an expression")
        place += tokens[place] == ","
    return dict(zip(keys, values, strict=True)) if token == "{" else values, place + 1


def _scalar(token: str) -> Any:
    if token[0] not in "'`" and "\\'" not in token:
        return parse(token)
    if token[0] == "`" and "${" in token.replace("\\$", ""):
        raise InputError("a template")
    text = _ESCAPE.sub(lambda m: chr(int(m[1][1:], 16)) if len(m[1]) > 1 else _ESCAPED.get(m[1], m[1]), token[1:-1])
    return text.encode("utf-16", "surrogatepass").decode("utf-16", "replace")
