"""Giving a stored result back as the types that the tool returned, which its JSON does not show.

The types are noted by name, in a tree shaped like the value. Rebuilding imports nothing and uses no pickle.
"""

import sys
from collections.abc import AsyncIterator, Callable, Iterable
from concurrent.futures import Future
from contextlib import suppress
from datetime import date, time, timedelta
from decimal import Decimal
from enum import Enum
from functools import reduce
from pathlib import PurePath
from typing import Any, get_type_hints
from uuid import UUID
from weakref import WeakValueDictionary

import msgspec

from offrail.guard.replay.stand_in import CallOutcome
from offrail.guard.serializer import field_names, parse

Types = dict[str, Any] | None  # None where JSON says it all

_TEXT = frozenset((str,))
_AS_JSON = frozenset((str, int, float, bool, type(None)))
_CONVERTED = (Decimal, UUID, date, time, timedelta, Enum, bytes, bytearray)
_SEQUENCES = (list, tuple, set, frozenset)
_RETURNED: WeakValueDictionary[str, type] = WeakValueDictionary()  # a local class cannot be found by its name


def describe(value: Any, opaque: list[object]) -> Types:
    """Only for a value that is within the serializer's bounds. ``opaque`` gets the parts that cannot be rebuilt."""
    kind: Any = type(value)
    if kind in _AS_JSON or (
        kind is dict and _AS_JSON.issuperset(map(type, value.values())) and _TEXT.issuperset(map(type, value))
    ):
        return None
    parts: dict[str, Any] = {}
    if isinstance(value, dict):
        parts = {
            "keys": _each(map(_key_types, value)),
            "items": _each(describe(item, opaque) for item in value.values()),
        }
    elif isinstance(value, _SEQUENCES):
        parts = {"items": _each(describe(item, opaque) for item in value)}
    elif hasattr(kind, "dtype") and hasattr(kind, "tolist") and kind.__module__ == "numpy":
        parts = {"dtype": str(value.dtype)}
    elif not (hasattr(kind, "model_validate_json") or isinstance(value, (*_CONVERTED, PurePath, msgspec.Struct))):
        if names := field_names(kind):
            parts = {"fields": {name: describe(getattr(value, name, None), opaque) for name in names}}
        else:
            opaque.append(value)
    parts = {name: part for name, part in parts.items() if part}
    if kind in (dict, list) and not parts:
        return None
    name = f"{kind.__module__}:{kind.__qualname__}"
    _RETURNED[name] = kind
    return {"class": name, **parts}


def _key_types(key: object) -> Types:
    """JSON writes a number as a string when it is a key."""
    return {"class": f"builtins:{type(key).__name__}"} if type(key) in (int, float) else describe(key, [])


def _each(described: Iterable[Types]) -> list[Types]:
    """One entry stands for all, if they are alike."""
    each = list(described)
    if all(types == each[0] for types in each):
        return each[:1] if each and each[0] else []
    return each


def restore(function: Callable[..., Any], outcome: CallOutcome) -> Any:
    """Raise or return what the function would have."""
    if outcome.error is not None:
        raise outcome.error
    types = outcome.types or {}
    value = outcome.kept[0] if outcome.kept else _value(function, outcome, types.get("value"))
    lazy = types.get("lazy")
    if lazy == "future":
        future: Future[Any] = Future()
        future.set_result(value)
        return future
    if lazy == "generator":
        return (item for item in value or ())
    return as_stream(value or ()) if lazy == "async_generator" else _awaitable(value) if lazy == "coroutine" else value


def _value(function: Callable[..., Any], outcome: CallOutcome, types: Types) -> Any:
    """Failing the noted types, as the function is annotated, and failing that as plain values."""
    if outcome.is_text:
        return outcome.text
    plain = parse(outcome.text)
    if types is not None:
        with suppress(Exception):
            return _rebuild(plain, types)
    try:
        kind = get_type_hints(function).get("return", Any)
        if kind is str:
            return outcome.text
        return msgspec.convert(plain, kind, str_keys=True, dec_hook=lambda model, part: model.model_validate(part))
    except Exception:
        return plain


def _rebuild(plain: Any, types: Types) -> Any:
    if types is None:
        return plain
    kind: Any = find_class(types["class"])
    if issubclass(kind, dict):
        keys = (_key(*pair) for pair in _paired(plain, types.get("keys")))
        mapping = kind.__new__(kind)
        for key, pair in zip(keys, _paired(plain.values(), types.get("items")), strict=True):
            mapping[key] = _rebuild(*pair)
        return mapping
    if issubclass(kind, _SEQUENCES):
        items = [_rebuild(*pair) for pair in _paired(plain, types.get("items"))]
        base: Any = next(base for base in _SEQUENCES if issubclass(kind, base))
        sequence = base.__new__(kind, items)
        if base in (list, set):
            base.__init__(sequence, items)
        return sequence
    if "fields" in types and field_names(kind):
        instance = object.__new__(kind)
        for name in plain:
            object.__setattr__(instance, name, _rebuild(plain[name], types["fields"][name]))
        return instance
    if "dtype" in types:
        return sys.modules["numpy"].array(plain, types["dtype"])[()]
    if hasattr(kind, "model_validate_json"):
        return kind.model_validate_json(msgspec.json.encode(plain), by_name=True, extra=_extra(kind))
    if issubclass(kind, PurePath):
        return kind(plain)
    return msgspec.convert(plain, kind, str_keys=True) if issubclass(kind, (*_CONVERTED, msgspec.Struct)) else plain


def _extra(model: Any) -> str | None:
    """A model's dump holds its computed fields too."""
    return "ignore" if model.model_config.get("extra") == "forbid" else None


def _paired(plain: Any, each: list[Types] | None) -> Any:
    return zip(plain, each if each and len(each) > 1 else (each or [None]) * len(plain), strict=True)


def _key(text: str, types: Types) -> Any:
    return text if types is None else msgspec.convert(text, find_class(types["class"]), strict=False)


def find_class(name: str) -> type | None:
    """``module:class``, among the modules that are loaded."""
    module, _, path = name.partition(":")
    found = reduce(
        lambda holder, part: getattr(holder, "__dict__", {}).get(part), path.split("."), sys.modules.get(module)
    )
    return _RETURNED.get(name) or (found if isinstance(found, type) else None)


async def as_stream(items: Any) -> AsyncIterator[Any]:
    for item in items:
        yield item


async def _awaitable(value: Any) -> Any:
    return value
