"""Idempotency keys, in SQLite: in memory for one guard, or in a file that outlives and is shared by processes.

Another process may hold the file's lock. So a change of state is queued, and only `claim` and `flush` wait.
"""

import atexit
import os
import sqlite3
import time
from collections import deque
from collections.abc import Callable
from contextlib import suppress
from functools import partial
from os import PathLike
from typing import Any, TypeVar

import msgspec
import psutil
from msgspec import Struct

from offrail.guard.ledger import DONE, WITHOUT_EFFECT, WriteState
from offrail.guard.locks import after_fork, shared_lock
from offrail.guard.replay.stand_in import CallOutcome
from offrail.model.bounded import keep_newest
from offrail.model.errors import ConfigError

T = TypeVar("T")

VERSION = 1
KEPT_IN_MEMORY = 100_000
VALUES_KEPT = 1024
BUSY_S = 10.0
_ATTEMPT_S = 0.05  # this process's own lock is let go between attempts, so that a fork need not wait

# `types` is a table apart, so that a process of release 0.1.0 can go on sharing the file.
_TABLES = {
    "writes": "key TEXT PRIMARY KEY, arguments TEXT NOT NULL, state TEXT NOT NULL, result TEXT,"
    " is_text INTEGER NOT NULL, pid INTEGER NOT NULL, born REAL NOT NULL",
    "types": "key TEXT PRIMARY KEY, types TEXT NOT NULL",
}
_READ = "SELECT arguments, state, result, is_text, pid, born, types FROM writes LEFT JOIN types USING (key) WHERE key=?"
_SETTLED = ", ".join(f"'{state}'" for state in sorted(DONE | WITHOUT_EFFECT))


class KeyRecord(Struct, frozen=True):
    """What became of the earlier write with some key."""

    key: str
    arguments: str  # a digest
    state: WriteState
    outcome: CallOutcome


class Keys:
    def __init__(self, path: str | PathLike[str] | None) -> None:
        self.on_disk = path is not None
        self._path = ":memory:" if path is None else os.path.abspath(path)
        self._lock = shared_lock()
        self._queue: deque[Callable[[sqlite3.Connection], object]] = deque()
        self._kept: dict[str, tuple[Any, ...]] = {}  # results that cannot be rebuilt from their text
        self._spare: Keys | None = None  # of the writes that ran while the file could not be used
        self._pid, self._born = os.getpid(), psutil.Process().create_time()
        self._connection: sqlite3.Connection | None = None
        try:
            self._retry(self._connect)
        except (sqlite3.Error, OSError) as error:
            raise ConfigError(f"Guard(ledger={str(path)!r}) cannot be used: {error}") from None
        after_fork(self, Keys._forked)

    def claim(self, key: str, arguments: str, former_key: str | None = None) -> KeyRecord | None:
        """Take the key for a write that is about to run. If it is taken, return what is known of that write.

        ``former_key`` is the name that release 0.1.0 gave the same write, where that differs.
        """
        if not self.on_disk:  # no other connection can see it, so the lock is all that it needs
            with self._lock:
                return self._claim(key, arguments, former_key, self._connection or self._connect())
        return self._retry(partial(self._transaction, partial(self._claim, key, arguments, former_key)))

    def claim_in_memory(self, key: str, arguments: str) -> KeyRecord | None:
        """The file cannot be used. This process still keeps from repeating itself, and tells the file later."""
        with self._lock:
            self._spare = self._spare or Keys(None)
            record = self._spare.claim(key, arguments)
            if record is None:
                self._queue.append(partial(self._claim, key, arguments, None))
        return record

    def update(self, key: str, before: WriteState, state: WriteState, outcome: CallOutcome | None = None) -> None:
        """Does nothing unless the state is still ``before``: another run may have settled it and claimed the key.

        A file has the change only after `flush`.
        """
        if outcome is not None and outcome.kept:
            self._kept[key] = outcome.kept
            keep_newest(self._kept, VALUES_KEPT)
        if not self.on_disk:
            with self._lock:
                _update(key, before, state, outcome, self._connection or self._connect())
            return
        self._queue.append(partial(_update, key, before, state, outcome))
        if self._spare is not None:
            self._spare.update(key, before, state, outcome)

    def flush(self) -> None:
        """If this raises, the changes stay queued for the next time, or for the end of the program."""
        try:
            if self._queue:
                self._retry(partial(self._transaction, lambda database: None))
        except (sqlite3.Error, OSError):
            atexit.unregister(self._last_flush)
            atexit.register(self._last_flush)
            raise

    def _last_flush(self) -> None:
        with suppress(sqlite3.Error, OSError):
            self._transaction(lambda database: None)

    def _claim(self, key: str, arguments: str, former: str | None, database: sqlite3.Connection) -> KeyRecord | None:
        for name in (key, former) if former else (key,):
            row = database.execute(_READ, (name,)).fetchone()
            if row is not None and (state := WriteState(row[1])) not in WITHOUT_EFFECT:
                if state is WriteState.EXECUTED and not _alive(row[4], row[5]):
                    state = WriteState.UNKNOWN
                    database.execute("UPDATE writes SET state = ? WHERE key = ?", (state, name))
                types = row[6] and msgspec.json.decode(row[6])
                return KeyRecord(
                    name,
                    row[0],
                    state,
                    CallOutcome(row[2], None, bool(row[3]), types=types, kept=self._kept.get(name, ())),
                )
            if row is not None and row[6]:
                database.execute("DELETE FROM types WHERE key = ?", (name,))
        self._kept.pop(key, None)
        values = (key, arguments, WriteState.EXECUTED, self._pid, self._born)
        number = database.execute("REPLACE INTO writes VALUES (?, ?, ?, NULL, 0, ?, ?)", values).lastrowid or 0
        if not self.on_disk and number > KEPT_IN_MEMORY:
            old = f"FROM writes WHERE rowid <= {number - KEPT_IN_MEMORY} AND state IN ({_SETTLED})"
            database.execute(f"DELETE FROM types WHERE key IN (SELECT key {old})")
            database.execute(f"DELETE {old}")
        return None

    def _transaction(self, work: Callable[[sqlite3.Connection], T]) -> T:
        """The queued changes go first."""
        with self._lock:
            queued = list(self._queue)
            with self._connection or self._connect() as database:
                database.execute("BEGIN IMMEDIATE")
                for change in queued:
                    change(database)
                result = work(database)
            for _ in queued:
                self._queue.popleft()
        return result

    def _retry(self, attempt: Callable[[], T]) -> T:
        deadline = time.monotonic() + BUSY_S
        while True:
            try:
                return attempt()
            except sqlite3.OperationalError as error:
                if error.sqlite_errorcode & 0xFF != sqlite3.SQLITE_BUSY or time.monotonic() > deadline:
                    raise
            time.sleep(_ATTEMPT_S / 10)

    def _connect(self) -> sqlite3.Connection:
        if self.on_disk:
            # Only a new file is opened here: closing any handle drops all of this process's locks on a file.
            with suppress(FileExistsError):
                os.close(os.open(self._path, os.O_CREAT | os.O_EXCL, 0o600))
        with self._lock:
            database = sqlite3.connect(self._path, _ATTEMPT_S, isolation_level=None, check_same_thread=False)
            try:
                version = database.execute("PRAGMA user_version").fetchone()[0]
                if version > VERSION:
                    raise sqlite3.DatabaseError(f"it has format {version}, from a newer offrail")
                for name, columns in _TABLES.items():
                    database.execute(f"CREATE TABLE IF NOT EXISTS {name} ({columns})")
                if version < VERSION:
                    database.execute(f"PRAGMA user_version = {VERSION}")
            except BaseException:
                database.close()
                raise
            self._connection = database
        return database

    def _forked(self) -> None:
        """A file's connection must not cross a fork. Keys in memory do, so the child repeats no write of the parent."""
        self._pid, self._born = os.getpid(), psutil.Process().create_time()
        self._queue.clear()
        if self.on_disk and self._connection is not None:
            self._connection.close()
            self._connection = None

    def __del__(self) -> None:
        if connection := getattr(self, "_connection", None):
            connection.close()


def _update(
    key: str, before: WriteState, state: WriteState, got: CallOutcome | None, database: sqlite3.Connection
) -> None:
    # Half a surrogate pair would fail the transaction, and every later one with it.
    result: Any = got and got.text and got.text.encode(errors="replace").decode()
    changed = database.execute(
        "UPDATE writes SET state = ?, result = coalesce(?, result), is_text = max(?, is_text)"
        " WHERE key = ? AND state = ?",
        (state, result, bool(got and got.is_text), key, before),
    ).rowcount
    if changed and got is not None and got.types is not None:
        database.execute("REPLACE INTO types VALUES (?, ?)", (key, msgspec.json.encode(got.types).decode()))


def _alive(pid: int, born: float) -> bool:
    """The start time tells a process from a later one with the same id."""
    try:
        process = psutil.Process(pid)
        return bool(abs(process.create_time() - born) < 1 and process.status() != psutil.STATUS_ZOMBIE)
    except psutil.Error:
        return False
