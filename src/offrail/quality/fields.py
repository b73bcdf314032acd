"""The fields of a JSON result or answer, by path."""

import re
from collections import deque
from collections.abc import Callable
from typing import Any

import msgspec

from offrail.language.en.manner import MANNER
from offrail.model.summary import JsonField

_FIELDS_KEPT = 64
_DEPTH = 5
_KEY_CHARS = 40
_LARGEST_QUANTITY = 1e9  # beyond this, a number is an id or a time
_FENCE = re.compile(r"```(?:json)?\s(.*)```", re.DOTALL | re.IGNORECASE)
_KEYED_BY_DATA = re.compile(r"^\d|\d{3}|[@/]")
_WORDLIKE = re.compile(r"[^\W\d][\w .-]{0,23}")
_CAMEL_HUMP = re.compile(r"(?<=[a-z])(?=[A-Z])")


def read_json(text: str) -> Any:
    """The object or array that a text spells, bare or in a code fence, or None."""
    text = text.strip()
    fenced = _FENCE.fullmatch(text)
    try:
        value = msgspec.json.decode(fenced[1] if fenced else text)
    except (ValueError, RecursionError):
        return None
    return value if isinstance(value, dict | list) else None


def fields(text: str, mask: Callable[[str], str]) -> dict[str, JsonField]:
    """The shallowest fields, with an array read by its first item. Empty if the text is not JSON."""
    found: dict[str, JsonField] = {}
    root = read_json(text)
    waiting: deque[tuple[str, int, Any]] = deque([] if root is None else [("", 0, root)])
    while waiting and len(found) < _FIELDS_KEPT:
        path, depth, value = waiting.popleft()
        if path in found:
            continue
        found[path] = _field(path, value, mask)
        if depth < _DEPTH and isinstance(value, dict):
            waiting += [(f"{path}.{_key(key)}", depth + 1, value[key]) for key in sorted(value)[: _FIELDS_KEPT * 4]]
        elif depth < _DEPTH and isinstance(value, list) and value:
            waiting.append((f"{path}[]", depth + 1, value[0]))
    return found


def _key(key: str) -> str:
    return "*" if len(key) > _KEY_CHARS or _KEYED_BY_DATA.search(key) else key


def _field(path: str, value: Any, mask: Callable[[str], str]) -> JsonField:
    if value is None:
        return JsonField("null")
    if isinstance(value, bool):
        return JsonField("boolean", str(value).lower())
    if isinstance(value, dict | list):
        return JsonField("object" if isinstance(value, dict) else "array")
    stable = not MANNER.volatile.search(_CAMEL_HUMP.sub("_", path).lower())
    if isinstance(value, str):
        return JsonField("string", mask(value) if stable and _WORDLIKE.fullmatch(value) else None)
    return JsonField("number", float(value) if stable and abs(value) < _LARGEST_QUANTITY else None)
