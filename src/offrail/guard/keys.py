"""Idempotency keys, in SQLite: in memory for one guard, or in a file that outlives and is shared by processes."""

import os
import sqlite3
from os import PathLike
from threading import Lock

import psutil
from msgspec import Struct

from offrail.guard.ledger import DONE, WITHOUT_EFFECT, WriteState
from offrail.model.errors import ConfigError

VERSION = 1
KEPT_IN_MEMORY = 100_000
_BUSY_S = 10

_TABLE = """
CREATE TABLE IF NOT EXISTS writes (
    key TEXT PRIMARY KEY, arguments TEXT NOT NULL, state TEXT NOT NULL, result TEXT, is_text INTEGER NOT NULL,
    pid INTEGER NOT NULL, born REAL NOT NULL
)
"""


class KeyRecord(Struct, frozen=True):
    """What became of the earlier write with some key."""

    arguments: str  # a digest
    state: WriteState
    result: str | None
    is_text: bool


class Keys:
    def __init__(self, path: str | PathLike[str] | None) -> None:
        self._path = path
        self._lock = Lock()
        try:
            self._connect()
        except (sqlite3.Error, OSError) as error:
            raise ConfigError(f"Guard(ledger={str(path)!r}) cannot be used: {error}") from None

    def claim(self, key: str, arguments: str) -> KeyRecord | None:
        """Take the key for a write that is about to run. If it is taken, return what is known of that write."""
        with self._lock, self._database() as database:
            database.execute("BEGIN IMMEDIATE")
            query = "SELECT arguments, state, result, is_text, pid, born FROM writes WHERE key = ?"
            row = database.execute(query, (key,)).fetchone()
            if row is not None and (state := WriteState(row[1])) not in WITHOUT_EFFECT:
                if state is WriteState.EXECUTED and not _alive(row[4], row[5]):
                    state = WriteState.UNKNOWN
                    database.execute("UPDATE writes SET state = ? WHERE key = ?", (state, key))
                return KeyRecord(row[0], state, row[2], bool(row[3]))
            values = (key, arguments, WriteState.EXECUTED, self._pid, self._born)
            number = database.execute("REPLACE INTO writes VALUES (?, ?, ?, NULL, 0, ?, ?)", values).lastrowid or 0
            if self._path is None:
                database.execute(
                    "DELETE FROM writes WHERE rowid <= ? AND state IN (?, ?, ?, ?, ?, ?)",
                    (number - KEPT_IN_MEMORY, *DONE, *WITHOUT_EFFECT),
                )
        return None

    def update(
        self, key: str, before: WriteState, state: WriteState, result: str | None = None, is_text: bool = False
    ) -> None:
        """Does nothing unless the state is still ``before``: another run may have settled it and claimed the key."""
        with self._lock, self._database() as database:
            database.execute(
                "UPDATE writes SET state = ?, result = coalesce(?, result), is_text = max(?, is_text)"
                " WHERE key = ? AND state = ?",
                (state, result, is_text, key, before),
            )

    def _database(self) -> sqlite3.Connection:
        if self._pid != os.getpid():  # a connection must not be used across a fork
            self._connect()
        return self._connection

    def _connect(self) -> None:
        if self._path is not None:
            os.close(os.open(self._path, os.O_CREAT | os.O_RDWR, 0o600))
        target = ":memory:" if self._path is None else self._path
        self._connection = sqlite3.connect(target, _BUSY_S, isolation_level=None, check_same_thread=False)
        version = self._connection.execute("PRAGMA user_version").fetchone()[0]
        if version > VERSION:
            raise sqlite3.DatabaseError(f"it has format {version}, from a newer offrail")
        if version < VERSION:
            self._connection.execute(_TABLE)
            self._connection.execute(f"PRAGMA user_version = {VERSION}")
        self._pid, self._born = os.getpid(), psutil.Process().create_time()

    def __del__(self) -> None:
        if hasattr(self, "_connection"):
            self._connection.close()


def _alive(pid: int, born: float) -> bool:
    """The start time tells a process from a later one with the same id."""
    try:
        process = psutil.Process(pid)
        return bool(abs(process.create_time() - born) < 1 and process.status() != psutil.STATUS_ZOMBIE)
    except psutil.Error:
        return False
