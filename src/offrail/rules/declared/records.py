"""What results have said about each record, for preconditions to read."""

from collections.abc import Iterator
from typing import Any

import msgspec
from msgspec import Struct

from offrail.footprint.steps import Call

RECORDS_KEPT = 1000
RECORD_CHARS_KEPT = 1_000_000  # of all that one lookup holds

_DEPTH_READ = 4

Record = dict[str, Any]


def arguments_of(call: Call) -> Record | None:
    """Arguments that are no JSON object are the one argument `input`."""
    if call.arguments is None:
        return None
    data = call.arguments.data
    if isinstance(data, dict):
        return data
    return {"input": data or call.arguments.whole} if call.arguments.raw.strip() else {}


def record_name(value: Any) -> str | None:
    """7, 7.0 and "7" name the same record."""
    if type(value) is float and value.is_integer():
        return str(int(value))
    return str(value) if type(value) in (str, int, float) else None


def whole_result(call: Call) -> Record:
    if call.result is None:
        return {}
    data = call.result.data
    return {"text": call.result.raw} if data is None else data if isinstance(data, dict) else {"items": data}


def _objects_with(key: str, value: Any, depth: int = 0) -> Iterator[tuple[str, Record]]:
    if isinstance(value, dict) and (name := record_name(value.get(key))) is not None:
        yield name, value
    elif isinstance(value, dict | list) and depth < _DEPTH_READ:
        for item in value.values() if isinstance(value, dict) else value:
            yield from _objects_with(key, item, depth + 1)


class Records(Struct, omit_defaults=True):
    """By name, as JSON, oldest first."""

    known: dict[str, bytes] = {}
    chars: int = 0
    incomplete: bool = False  # some were forgotten or hidden, so a missing one may have been looked up

    def get(self, name: str) -> Record | None:
        return msgspec.json.decode(self.known[name]) if name in self.known else None

    def learn(self, key: str | None, call: Call) -> None:
        """A result is about the records that it names or, if it names none, about the one that was asked for."""
        if key is None:
            self._put("", whole_result(call))
            return
        named = list(_objects_with(key, call.result and call.result.data))
        asked = record_name((arguments_of(call) or {}).get(key))
        if call.result is None:  # it may have changed anything that was known
            self.incomplete |= asked is None
            if asked is not None:
                self._put(asked, {})
            return
        self.incomplete |= not named and call.arguments is None
        for name, fields in named or ([] if asked is None else [(asked, whole_result(call))]):
            self._put(name, (self.get(name) or {}) | fields)

    def _put(self, name: str, record: Record) -> None:
        self.chars -= len(self.known.pop(name, b""))
        self.known[name] = msgspec.json.encode(record)
        self.chars += len(self.known[name])
        while len(self.known) > RECORDS_KEPT or self.chars > RECORD_CHARS_KEPT:
            self.chars -= len(self.known.pop(next(iter(self.known))))
            self.incomplete = True
