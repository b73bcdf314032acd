"""Telling apart the objects that JSON cannot hold, which may all print alike.

An object is known by a hash of the state that pickle would save. No pickle is kept or loaded. A part that has no such
state, such as a lock or a socket, is known by its identity.
"""

import os
import pickle
from collections.abc import Callable
from contextlib import suppress
from hashlib import sha256
from types import FunctionType
from typing import Any
from weakref import ref

from msgspec import Struct

from offrail.model.bounded import keep_newest

PARTS = 2000  # objects within one object
SMALL_BYTES = 8 * 2**20  # of numbers, short strings and the like, which take long to walk
BUFFER_BYTES = 256 * 2**20  # of arrays and long strings, which are only hashed
_FRAME_BYTES = 2**17  # pickle writes anything larger by itself
_OBJECTS_KEPT = 256


class Fingerprint(Struct, frozen=True):
    digest: str
    whole: bool  # otherwise it says only that this is the same object, and that no change was seen


class _Seen(Struct):
    holder: object  # a weak reference, or else the object, which keeps its address from being reused
    serial: str
    state: Fingerprint | None = None  # when it was last looked at
    known_as: Fingerprint | None = None


_LIVING: dict[int, _Seen] = {}
_BY_EQUALITY: dict[object, Fingerprint] = {}


class Fingerprints:
    """One for each run."""

    __slots__ = ("_held",)

    def __init__(self) -> None:
        self._held: dict[int, _Seen] = {}  # objects that take no weak reference

    def serial(self, value: object) -> str:
        """Equal only for one and the same object, in any process."""
        return self._seen(value).serial

    def of(self, value: object) -> Fingerprint:
        state = self._state(value)
        if is_data(value):
            return state
        seen = self._seen(value)
        if seen.known_as is None or state != seen.state:
            seen.state = seen.known_as = state
        return seen.known_as

    def used(self, value: object) -> None:
        """A tool is done with the object. What the tool changed, in a connection say, makes it no other argument."""
        if not is_data(value):
            self._seen(value).state = self._state(value)

    def _seen(self, value: object) -> _Seen:
        address = id(value)
        seen = _LIVING.get(address) or self._held.get(address)
        if seen is None:
            serial, living = os.urandom(12).hex(), _LIVING
            try:
                seen = living[address] = _Seen(ref(value, lambda _: living.pop(address, None)), serial)
            except TypeError:
                seen = self._held[address] = _Seen(value, serial)
                keep_newest(self._held, _OBJECTS_KEPT)
        return seen

    def _state(self, value: object) -> Fingerprint:
        hasher = _Hasher()
        try:
            _StateReader(hasher, self.serial).dump(value)
        except Exception as error:
            if is_data(value) or isinstance(error, OverflowError):  # unknown, so equal to nothing
                return Fingerprint(os.urandom(16).hex(), False)
            return Fingerprint(self.serial(value) + hasher.hash.hexdigest(), False)
        return Fingerprint(hasher.hash.hexdigest(), True)


def by_own_equality(value: object, fingerprint: Fingerprint) -> Fingerprint:
    """A hashable class with an `__eq__` knows best: two rows of an ORM are equal by their key, whatever they cache."""
    kind = type(value)
    if kind.__eq__ is not object.__eq__ and kind.__hash__ is not None and not is_data(value):
        with suppress(Exception):
            fingerprint = _BY_EQUALITY.setdefault((kind, value), Fingerprint(fingerprint.digest, True))
            keep_newest(_BY_EQUALITY, 4 * _OBJECTS_KEPT)
    return fingerprint


def is_data(value: object) -> bool:
    """A container or an array, which is here only for its size."""
    return type(value) in (dict, list, tuple, set, frozenset, str, bytes, bytearray) or hasattr(type(value), "tolist")


class _Hasher:
    def __init__(self) -> None:
        self.hash = sha256()
        self._small = self._large = 0

    def write(self, data: Any) -> None:
        view = data.raw() if isinstance(data, pickle.PickleBuffer) else memoryview(data)
        if view.nbytes < _FRAME_BYTES:
            self._small += view.nbytes
        else:
            self._large += view.nbytes
        if self._small > SMALL_BYTES or self._large > BUFFER_BYTES:
            raise OverflowError
        self.hash.update(view)


class _StateReader(pickle.Pickler):
    def __init__(self, hasher: _Hasher, serial: Callable[[object], str]) -> None:
        super().__init__(hasher, 5)
        self.fast = True  # with no memo, equal strings read the same whether or not they are one object
        self._serial = serial
        self._parts: dict[int, tuple[int, object]] = {}

    def reducer_override(self, value: Any) -> Any:
        if value is str:
            return NotImplemented
        if isinstance(value, type) or (type(value) is FunctionType and "<" not in value.__qualname__):
            return str, (f"{value.__module__}:{value.__qualname__}",)
        if id(value) in self._parts:
            return str, (self._parts[id(value)][0],)
        if len(self._parts) >= PARTS:
            raise pickle.PicklingError
        self._parts[id(value)] = (len(self._parts), value)
        if hasattr(type(value), "nbytes") and isinstance(value.nbytes, int) and value.nbytes > BUFFER_BYTES:
            raise OverflowError  # before a view of it is copied
        if type(value) is not object:
            with suppress(Exception):
                reduced = value.__reduce_ex__(5)
                return (str, (reduced,)) if isinstance(reduced, str) else reduced
        return str, (self._serial(value),)
