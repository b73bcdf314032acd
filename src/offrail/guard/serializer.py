"""Python values as the text that the engine reads, within bounds of depth, size and time.

A result past the bounds is unknown. An argument past them, or one that JSON cannot hold, is given a label, and two
labels are equal only if the objects' fingerprints are.
"""

import json
import math
import os
from collections.abc import Callable
from functools import lru_cache
from gc import get_referents
from hashlib import sha256
from operator import length_hint
from typing import Any

import msgspec

from offrail.guard.fingerprint import Fingerprint, Fingerprints, by_own_equality
from offrail.model.bounded import keep_newest

DEPTH = 100
ITEMS = 1_000_000
CHARS = 16 * 2**20
ARRAY_ITEMS = 100_000
_OBJECT_COST = 10  # in items; an object takes this much longer to write than a number
_LABELS_KEPT = 1024
_FLAT_ITEMS, _FLAT_CHARS = 16, 50_000  # a dictionary this small is measured at a glance
_SCALARS = frozenset((int, float, bool, type(None)))
_PLAIN = _SCALARS | {dict, list, tuple, str}
_CONTAINERS = (dict, list, tuple, set, frozenset)
_TEXTS = (str, bytes, bytearray)
_ANONYMOUS = " at 0x"

# By address, the objects among one call's arguments, as they were when the call began.
Objects = dict[int, tuple[object, Fingerprint]]
Label = Callable[[object, str | None], str]  # from an object and how it prints; None if it is too large to print

_encode = msgspec.json.Encoder().encode
_encode_sorted = msgspec.json.Encoder(order="sorted").encode


class TooLargeToWrite(Exception):
    pass


class Serializer:
    """One for each run. Labels are numbered in order of appearance, so a replay gives the same ones."""

    __slots__ = ("_counts", "_fingerprints", "_labels", "_receivers")

    def __init__(self) -> None:
        self._fingerprints = Fingerprints()
        self._labels: dict[tuple[int, str], int] = {}
        self._counts: dict[int, int] = {}
        self._receivers: dict[tuple[str, int], tuple[object, int]] = {}

    def text(self, value: Any) -> str | None:
        """A result or a message. None stands for unknown."""
        if issubclass(type(value), str):
            return str.__str__(value)  # msgspec takes no subclass
        return _plain_json(value) or _json(value, self._result_label)

    def arguments(self, value: Any, objects: Objects) -> str | None:
        """``objects`` is filled with those that get a label. One that is already there is not looked at again."""
        if issubclass(type(value), str):
            return str.__str__(value)
        if text := _plain_json(value):
            return text

        def label(member: object, shown: str | None) -> str:
            state = self._fingerprint(member, objects).digest
            if shown is not None and _ANONYMOUS not in shown:
                number = self._number(hash(shown), state)
                return shown if number == 1 else f"{shown} <#{number}>"
            identity = "" if shown is None else self._fingerprints.serial(member)
            return f"<{type(member).__name__} {self._number(0, identity + state)}>"

        return _json(value, label)

    def used(self, objects: Objects) -> None:
        """The tool that got these is done with them."""
        for value, _ in objects.values():
            self._fingerprints.used(value)

    def receiver(self, tool: str, value: object) -> str | None:
        """A label for the `self` of a method, if it differs from the first one that this tool had."""
        known = self._receivers.get((tool, id(value)))
        if known is None:
            first = self._receivers.setdefault((tool, 0), (value, 1))[0]
            same = first is value or self._fingerprints.of(first) == self._fingerprints.of(value)
            number = 1 if same else 1 + self._number(hash(tool), self._fingerprints.serial(value))
            known = self._receivers[tool, id(value)] = (value, number)
            self._receivers[tool, 0] = self._receivers.pop((tool, 0))
            keep_newest(self._receivers, _LABELS_KEPT // 4)
        return None if known[1] == 1 else f"<#{known[1]}>"

    def digests(self, value: Any, objects: Objects) -> "Digests":
        """For the ledger, where a value is compared with those of other runs and processes."""
        if text := _plain_json(str.__str__(value) if issubclass(type(value), str) else value, _encode_sorted):
            digest = sha256(text.encode()).hexdigest()
            return Digests(digest, digest)
        found = Digests("", _digest(parse(self.arguments(value, objects))))

        def label(member: object, shown: str | None) -> str:
            fingerprint = by_own_equality(member, self._fingerprint(member, objects))
            found.whole &= fingerprint.whole
            found.elided |= shown is None or _ANONYMOUS in shown or "..." in shown
            return f"<{fingerprint.digest}>"

        found.exact = _digest(parse(_json(value, label, exact=True)) or label(value, None))
        return found

    def _fingerprint(self, value: object, objects: Objects) -> Fingerprint:
        if id(value) not in objects:
            objects[id(value)] = (value, self._fingerprints.of(value))
        return objects[id(value)][1]

    def _result_label(self, value: object, shown: str | None) -> str:
        if shown is None:
            raise TooLargeToWrite
        if _ANONYMOUS not in shown:
            return shown
        return f"<{type(value).__name__} {self._number(0, self._fingerprints.serial(value))}>"

    def _number(self, series: int, name: str) -> int:
        number = self._labels.get((series, name))
        if number is None:
            number = self._labels[series, name] = self._counts[series] = self._counts.pop(series, 0) + 1
            keep_newest(self._labels, _LABELS_KEPT)
            keep_newest(self._counts, _LABELS_KEPT)
        return number


class Digests(msgspec.Struct):
    exact: str
    printed: str  # of the text, which is what release 0.1.0 stored
    whole: bool = True  # every part of the value could be compared
    elided: bool = False  # the text plainly leaves something out


def _digest(plain: Any) -> str:
    return sha256(_encode_sorted(plain)).hexdigest()


def _plain_json(value: Any, encode: Callable[[Any], bytes] = _encode) -> str | None:
    """The usual case: built-in values, well within the bounds. None if it needs a closer look."""
    flat = type(value) is dict and len(value) <= _FLAT_ITEMS
    for item in value.values() if flat else ():
        if len(item) > _FLAT_CHARS if type(item) is str else type(item) not in _SCALARS:
            flat = False
            break
    try:
        return encode(value).decode() if flat or _is_plain(value) else None
    except (TypeError, ValueError):
        return None


def _is_plain(value: Any) -> bool:
    """Measured a level at a time, with no loop over the items in Python."""
    level, size = [value], 0
    for _ in range(DEPTH):
        if not _PLAIN.issuperset(map(type, level)):
            return False
        size += sum(map(length_hint, level))
        if size > ITEMS:
            return False
        if not (level := get_referents(*level)):
            return True
    return False


def _json(value: Any, label: Label, exact: bool = False) -> str | None:
    """One argument that cannot be written, such as a cycle, does not hide the others."""
    try:
        try:
            return _Writer(label, exact).json(value).decode()
        except Exception:
            if type(value) is not dict or len(value) > ARRAY_ITEMS:
                return json.dumps(_Writer(label, exact).member(value))
            writer = _Writer(label, exact)
            return json.dumps({ascii(name).strip("'"): writer.member(member) for name, member in value.items()})
    except Exception:
        return None


class _Writer:
    """Writes JSON until the bounds are used up. It measures first, since msgspec cannot be stopped halfway."""

    def __init__(self, label: Label, exact: bool) -> None:
        self._label = label
        self._exact = exact
        self._items, self._chars = ITEMS, CHARS

    def json(self, value: Any) -> bytes:
        self._measure(value)
        if self._exact:
            left = self._items, self._chars
            try:  # the order of a set differs from process to process
                return msgspec.json.encode(value, enc_hook=self._plain, order="deterministic")
            except TypeError:
                self._items, self._chars = left
        return msgspec.json.encode(value, enc_hook=self._plain)

    def member(self, value: Any) -> Any:
        left = self._items, self._chars
        try:
            return msgspec.json.decode(self.json(value))
        except (TooLargeToWrite, RecursionError):
            self._items, self._chars = left[0] // 2, left[1]  # so that many large ones take no longer than two
            return self._label(value, None)
        except Exception:
            return self._label(value, ascii(value))

    def _plain(self, value: Any) -> Any:
        kind = type(value)  # asked in place of the object, since a mock has every attribute
        if issubclass(kind, str):
            return str.__str__(value)
        if issubclass(kind, os.PathLike):
            return os.fspath(value)
        if hasattr(kind, "tolist") and _array_items(value) > ARRAY_ITEMS:
            return self._label(value, None)
        try:
            plain = (
                value.model_dump(mode="json")
                if hasattr(kind, "model_dump")
                else value.tolist()
                if hasattr(kind, "tolist")
                else value
            )
        except Exception:
            plain = value
        # Pydantic writes every secret as the same stars.
        if plain is value or (self._exact and hasattr(kind, "model_dump") and "**********" in str(plain)):
            plain = self._label(value, repr(value))
        self._measure(plain)
        return plain

    def _measure(self, value: Any) -> None:
        level = [value]
        for _ in range(DEPTH):
            if not _PLAIN.issuperset(map(type, level)):
                self._spend(_OBJECT_COST * sum(type(each) not in _PLAIN for each in level), 0)
                level = [each if type(each) in _PLAIN else _contents(each) for each in level]
            size = sum(map(length_hint, level))
            chars = sum(len(each) for each in level if type(each) in _TEXTS) if size else 0
            self._spend(size - chars, chars)
            if not (level := get_referents(*level)):
                return
        raise TooLargeToWrite

    def _spend(self, items: int, chars: int) -> None:
        self._items -= items
        self._chars -= chars
        if self._items < 0 or self._chars < 0:
            raise TooLargeToWrite


def _contents(value: Any) -> Any:
    """What msgspec or Pydantic would write of an object, as something that can be measured."""
    kind: Any = type(value)
    if kind in _TEXTS:
        return value
    if issubclass(kind, _CONTAINERS):
        if len(value) > ITEMS:
            raise TooLargeToWrite
        return list(value.values() if isinstance(value, dict) else value)
    if hasattr(kind, "model_dump"):
        return list(getattr(value, "__dict__", {}).values())
    return [getattr(value, name, None) for name in field_names(kind)] or None


@lru_cache(maxsize=256)
def field_names(kind: Any) -> tuple[str, ...]:
    """Those of a dataclass, an attrs class or a msgspec struct."""
    if hasattr(kind, "__attrs_attrs__"):
        return tuple(field.name for field in kind.__attrs_attrs__)
    return tuple(getattr(kind, "__dataclass_fields__", None) or getattr(kind, "__struct_fields__", ()))


def _array_items(value: Any) -> int:
    return math.prod(value.shape) if hasattr(value, "shape") else length_hint(value)


def parse(text: str | None) -> Any:
    """The JSON value that a text holds, or else the text."""
    try:
        return None if text is None else msgspec.json.decode(text)
    except (ValueError, RecursionError):
        return text


def error_text(error: BaseException) -> str:
    try:
        message = str(error)
    except Exception:  # the call must be closed all the same
        message = ""
    return f"{type(error).__name__}: {message}" if message else type(error).__name__


def agrees(announced: Any, actual: Any) -> bool:
    """Whether a function got the arguments that the model wrote, give or take defaults and changes of type."""
    if isinstance(announced, dict) and isinstance(actual, dict):
        return all(agrees(value, actual[name]) for name, value in announced.items() if name in actual)
    if isinstance(announced, list) and isinstance(actual, list):
        return len(announced) == len(actual) and all(map(agrees, announced, actual))
    return bool(announced == actual) or str(announced) == str(actual)


def objection(outcome: object) -> str | None:
    """What a user's test says against its subject, if anything."""
    if isinstance(outcome, str) and outcome:
        return outcome
    return None if outcome is None or outcome or outcome == "" else "it does not hold"
