"""Python values as the text that the engine reads."""

import json
from os import PathLike, fspath
from typing import Any

import msgspec

_OBJECTS_KEPT = 256
_CAUSES_READ = 8
_CUT_OFF = (TimeoutError, ConnectionResetError, ConnectionAbortedError, BrokenPipeError)
# HTTP clients and database drivers define their own errors, and offrail imports none of them.
_CUT_OFF_WORDS = ("Timeout", "TimedOut", "Disconnected", "DeadlineExceeded", "ReadError", "RemoteProtocolError")


class Serializer:
    """One for each run. An object that shows nothing of itself is numbered, so that two of them never look equal."""

    __slots__ = ("_count", "_objects")

    def __init__(self) -> None:
        self._objects: dict[int, tuple[int, object]] = {}  # holding the object keeps its address from being reused
        self._count = 0

    def text(self, value: Any) -> str | None:
        """None, which stands for unknown, if the value cannot be serialised."""
        if isinstance(value, str):
            return str.__str__(value)  # msgspec takes no subclass
        try:
            return msgspec.json.encode(value, enc_hook=self._plain).decode()
        except Exception:
            return self._piecemeal(value)

    def _piecemeal(self, value: Any) -> str | None:
        """One argument that JSON cannot hold, such as a cycle, should not hide the others."""
        try:
            if not isinstance(value, dict):
                return json.dumps(ascii(value))
            return json.dumps({ascii(name).strip("'"): self._member(member) for name, member in value.items()})
        except Exception:
            return None

    def _member(self, value: Any) -> Any:
        try:
            return msgspec.json.decode(msgspec.json.encode(value, enc_hook=self._plain))
        except Exception:
            return ascii(value)

    def _plain(self, value: Any) -> Any:
        if isinstance(value, str):
            return str.__str__(value)
        if hasattr(value, "model_dump"):
            return value.model_dump(mode="json")
        if hasattr(value, "tolist"):
            return value.tolist()
        if isinstance(value, PathLike):
            return fspath(value)
        if " at 0x" not in (shown := repr(value)):
            return shown
        known = self._objects.get(id(value))
        if known is None:
            if len(self._objects) >= _OBJECTS_KEPT:
                self._objects.clear()
            self._count += 1
            known = self._objects[id(value)] = (self._count, value)
        return f"<{type(value).__name__} {known[0]}>"


def parse(text: str | None) -> Any:
    """The JSON value that a text holds, or else the text."""
    try:
        return None if text is None else msgspec.json.decode(text)
    except (ValueError, RecursionError):
        return text


def error_text(error: BaseException) -> str:
    return f"{type(error).__name__}: {error}" if str(error) else type(error).__name__


def cut_off(error: BaseException, depth: int = _CAUSES_READ) -> bool:
    """Whether the call ended without an answer, so that its work may have been done all the same.

    Frameworks and clients wrap such an error in one of their own, so its causes count too.
    """
    if isinstance(error, _CUT_OFF) or not isinstance(error, Exception):
        return True
    if any(word in kind.__name__ for kind in type(error).__mro__ for word in _CUT_OFF_WORDS):
        return True
    causes = error.exceptions if isinstance(error, ExceptionGroup) else (error.__cause__,)
    return depth > 0 and any(cause is not None and cut_off(cause, depth - 1) for cause in causes)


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
