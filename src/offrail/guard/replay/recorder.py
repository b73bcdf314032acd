"""Recording runs as a run file whose lines are chained by hashes.

Each line ends with ``"chain": {"previous": P, "hash": H}``, where H is the SHA-256 of the line up to ``"hash"`` and P
is the H of the line before. So a line can be checked alone, and a file shows a line that was dropped or moved. What
only a replay needs goes under the key ``replay``.
"""

import os
import re
import sys
from collections.abc import Callable, Iterator
from contextlib import contextmanager
from contextvars import ContextVar
from hashlib import sha256
from os import PathLike
from pathlib import Path
from threading import Lock, get_ident
from typing import Any

import msgspec
from msgspec import Struct

from offrail.footprint.secrets.masking import masked_event
from offrail.footprint.secrets.redaction import Redactor
from offrail.formats.readers.chat import write_run
from offrail.guard.locks import after_fork
from offrail.guard.replay.stand_in import CallOutcome
from offrail.model.errors import ConfigError, InputError
from offrail.model.events import CallStarted, Event, Generation, Recording, RunInfo, Status, ToolResult

if sys.platform != "win32":
    import fcntl

VERSION = 2  # 1 had a narrower mask, which did not tell secrets apart

_SEAL = re.compile(rb',"chain":\{"previous":"([0-9a-f]{64})?",("hash":"([0-9a-f]{64})"\}\})\s*\Z')
_SEAL_BYTES = 256
_BOM = b"\xef\xbb\xbf"

# The log of the run whose tool is running here. A replay skips the tool, and with it all that the tool did.
_INSIDE_TOOL: ContextVar["RunLog | None"] = ContextVar("offrail_inside_tool", default=None)


class ReturnedValue(Struct, omit_defaults=True):
    """What the agent's code got, where the event does not say it exactly."""

    is_text: bool = True
    text: str | None = None
    status: Status | None = None
    error: str | None = None  # module:class
    types: Any = None  # see `replay.values`


class Script(Struct, omit_defaults=True):
    """The ``replay`` key. Events are named by their position in the run."""

    version: int
    remarks: dict[int, ReturnedValue] = {}
    nested: list[int] = []
    answers: dict[str, list[Any]] = {}  # approvals, read-backs and actual arguments, by `question`
    parallel: bool = False


def question(kind: str, tool: str | None, arguments: str | None) -> str:
    return f"{kind} {tool} {sha256((arguments or '').encode(errors='replace')).hexdigest()[:16]}"


class RunLog:
    """One run's events, held until it ends. The run's lock covers it."""

    def __init__(self, info: RunInfo, redact: Redactor) -> None:
        self._info = info
        self._redact = redact.for_run()
        self._events: list[Event] = []
        self._script = Script(VERSION)
        self._waiting: dict[str | None, CallOutcome] = {}
        self._thread = get_ident()
        self._open = 0

    def add(self, event: Event) -> None:
        index, script = len(self._events), self._script
        self._events.append(masked(event, self._redact.tagged))
        if _INSIDE_TOOL.get() is self:
            script.nested.append(index)
        elif isinstance(event, CallStarted):
            script.parallel |= self._open > 0 or get_ident() != self._thread
            self._open += 1
        elif isinstance(event, ToolResult):
            self._open = max(self._open - 1, 0)
        if isinstance(event, ToolResult | Generation):
            got = self._waiting.pop(event.call_id if isinstance(event, ToolResult) else None, None)
            if got is not None and (not got.is_text or got.types or got.error is not None or got.text != event.text):
                kind = type(got.error)
                error = None if got.error is None else f"{kind.__module__}:{kind.__qualname__}"
                text = None if got.text is None or got.text == event.text else self._redact.tagged(got.text)
                script.remarks[index] = ReturnedValue(got.is_text, text, got.status, error, got.types)

    @contextmanager
    def inside_tool(self) -> Iterator[None]:
        token = _INSIDE_TOOL.set(self)
        try:
            yield
        finally:
            _INSIDE_TOOL.reset(token)

    def returned(self, call_id: str | None, got: CallOutcome) -> None:
        """What the agent's code got for the result of this call that is recorded next; with no id, for a reply."""
        self._waiting[call_id] = got

    def answer(self, kind: str, tool: str | None, arguments: str | None, answer: Any) -> None:
        answers = self._script.answers.setdefault(question(kind, tool, self._redact.alike(arguments or "")), [])
        answers.append(self._redact.tagged(answer) if isinstance(answer, str) else answer)

    def line(self) -> bytes:
        return msgspec.json.encode(write_run(Recording(self._info, self._events)) | {"replay": self._script})


def masked(event: Event, redact: Callable[[str], str]) -> Event:
    return masked_event(event, lambda text: redact(text.encode(errors="replace").decode()))


class Recorder:
    """Appends to one file, which threads and processes may share."""

    def __init__(self, path: str | PathLike[str]) -> None:
        self._path = Path(path).absolute()
        self._lock = Lock()
        after_fork(self, Recorder._forked)
        if self._path.suffix == ".gz":
            raise ConfigError(f"Guard(record={str(path)!r}): runs are appended as plain text; compress the file later")
        try:
            self._path.parent.mkdir(parents=True, exist_ok=True)
            self._path.touch(0o600)
            self._path.open("ab").close()
        except OSError as error:
            raise ConfigError(f"Guard(record={str(path)!r}) cannot be written: {error.strerror}") from None

    def start(self, info: RunInfo, redact: Redactor) -> RunLog:
        return RunLog(info, redact)

    def append(self, log: RunLog) -> None:
        body = log.line()[:-1]
        with self._lock, self._path.open("a+b", buffering=0) as file, _exclusive(file.fileno()):
            file.seek(max(file.seek(0, os.SEEK_END) - _SEAL_BYTES, 0))
            tail = file.read()
            last = _SEAL.search(tail)
            sealed = body + b',"chain":{"previous":"%s",' % (last[3] if last else b"")
            torn = b"\n" if tail and not tail.endswith(b"\n") else b""  # a writer died in mid-line
            line = memoryview(torn + sealed + b'"hash":"%s"}}\n' % sha256(sealed).hexdigest().encode())
            while line:  # unbuffered, so that a child forked meanwhile has no copy to write again
                line = line[file.write(line) :]

    def _forked(self) -> None:
        self._lock = Lock()


@contextmanager
def _exclusive(descriptor: int) -> Iterator[None]:
    """Closing the file would not end the lock while a child that was forked meanwhile has it open too."""
    if sys.platform != "win32":
        fcntl.flock(descriptor, fcntl.LOCK_EX)
    try:
        yield
    finally:
        if sys.platform != "win32":
            fcntl.flock(descriptor, fcntl.LOCK_UN)


def links(line: bytes, where: str) -> tuple[bytes, bytes] | None:
    """The line's previous and own hash, or None if it has none. Raises InputError if the line was changed."""
    line = line.removeprefix(_BOM).strip()
    seal = _SEAL.search(line, max(len(line) - _SEAL_BYTES, 0))
    if seal is None:
        return None
    if sha256(line[: seal.start(2)]).hexdigest().encode() != seal[3]:
        raise InputError(f"{where}: the run does not match its hash, so it was changed after it was recorded")
    return seal[1] or b"", seal[3]


def verify_chain(path: str | PathLike[str]) -> str:
    """Check a recorded file, and return its last hash. Keep that elsewhere to notice runs cut from the end too."""
    last = b""
    with open(path, "rb") as file:
        for number, line in enumerate(file, 1):
            if line.removeprefix(_BOM).strip():
                found = links(line, f"{path}:{number}")
                if found is None:
                    raise InputError(f"{path}:{number}: the line has no hash; a guard did not write it, or not all")
                if found[0] != last:
                    raise InputError(f"{path}:{number}: the chain is broken; a run before this was removed or moved")
                last = found[1]
    return last.decode()
