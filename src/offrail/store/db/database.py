"""One connection pool, and transactions that mean the same in SQLite and PostgreSQL."""

import sqlite3
import threading
from collections.abc import Callable, Collection, Iterator, Mapping, Sequence
from contextlib import AbstractContextManager, contextmanager, nullcontext, suppress
from functools import cache
from itertools import chain
from operator import itemgetter
from pathlib import Path
from typing import Any

from sqlalchemy import URL, Connection, Engine, Executable, Insert, Table, create_engine, event, exc, false, make_url
from sqlalchemy.dialects import postgresql, sqlite

from offrail.model.errors import InputError, MissingExtra, OffrailError

LOCK_WAIT_S = 10
# PostgreSQL ends a transaction that idles this long, so a paused process cannot keep its locks.
IDLE_TRANSACTION_S = 5
_CONNECT_S = 5
_ROWS_A_STATEMENT = 100
_WRITER_CACHE_KB = 16_000
_LOCK_TIMED_OUT = "55P03"
# The idle timeout stops at a statement's first message, so it misses a process paused or cut off before the last.
_END_STALLED = f"""
    SELECT pg_terminate_backend(pid) FROM pg_stat_activity
    WHERE (datname, usename, application_name) = (current_database(), session_user, current_setting('application_name'))
    AND wait_event_type = 'Client' AND state_change < now() - interval '{IDLE_TRANSACTION_S} s'
    AND pid IN (SELECT pid FROM pg_locks WHERE locktype IN ('transactionid', 'advisory'))
"""


class StoreUnavailable(OffrailError):
    """The database or the log cannot be used just now. Nothing was written; try again."""


class NotFound(OffrailError):
    """No such run, incident, held call or profile is stored."""


class Database:
    """``where`` is the path of a SQLite file or a ``postgresql://`` URL."""

    def __init__(self, where: str | Path, *, create: bool = True) -> None:
        url = _parse(str(where))
        self.path = Path(url.database or "") if url.drivername == "sqlite" else None
        self.name = str(self.path or url.set(drivername="postgresql", query={}))  # with the password hidden
        if self.path and not create and not self.path.is_file():
            raise InputError(f"{self.path}: no such database")
        self._engine = _sqlite(url) if self.path else _postgresql(url)
        # A connection drops its cached pages whenever another has written, so one does all the writing.
        self._writer = _sqlite(url, _WRITER_CACHE_KB) if self.path else self._engine
        # SQLite has one writer. Threads that queue here take turns at once; its own busy handler sleeps and polls.
        self._turn: AbstractContextManager[object] = threading.Lock() if self.path else nullcontext()

    @contextmanager
    def read(self) -> Iterator[Connection]:
        """Each statement sees what is committed. No transaction stays open, so the caller may take its time."""
        with self._failures(), self._engine.connect() as connection:
            yield connection if self.path else connection.execution_options(isolation_level="AUTOCOMMIT")

    @contextmanager
    def write(self) -> Iterator[Connection]:
        """One transaction, on disk when the block ends. Do not nest them."""
        with self._failures(), self._turn, self._writer.begin() as connection:
            if self.path:
                connection.exec_driver_sql("BEGIN IMMEDIATE")
            yield connection

    def ping(self) -> None:
        with self.read() as connection:
            connection.exec_driver_sql("SELECT 1")

    def close(self) -> None:
        self._engine.dispose()
        self._writer.dispose()

    @contextmanager
    def _failures(self) -> Iterator[None]:
        try:
            yield
        except exc.TimeoutError as error:
            raise StoreUnavailable(f"{self.name}: every connection is in use") from error
        except exc.DBAPIError as error:
            if getattr(error.orig, "sqlstate", None) == _LOCK_TIMED_OUT:
                with suppress(exc.SQLAlchemyError), self._engine.connect() as connection:
                    connection.exec_driver_sql(_END_STALLED)
            broken = isinstance(error, exc.OperationalError | exc.InterfaceError) or error.connection_invalidated
            if broken or type(error) is exc.DatabaseError:
                raise StoreUnavailable(f"{self.name}: {str(error.orig).strip().splitlines()[0]}") from error
            raise


def allow_pauses(connection: Connection) -> None:
    """For a long transaction in PostgreSQL: neither the idle timeout nor a process that wants its locks ends it."""
    connection.exec_driver_sql(
        "SET LOCAL idle_in_transaction_session_timeout = 0; SET LOCAL application_name = 'offrail maintenance'"
    )


def upsert(
    connection: Connection,
    table: Table,
    rows: Sequence[Mapping[str, Any]],
    *,
    add: bool = False,
    keep: bool | Collection[str] = (),
) -> None:
    """Insert rows. Where one exists, replace the given columns or ``add`` to them, but ``keep`` some or all."""
    if not rows:
        return
    columns = () if keep is True else tuple(name for name in rows[0] if name not in (keep or ()))
    statement = _upsert(connection.dialect.name, table, columns, add)
    if connection.dialect.name == "sqlite":
        connection.exec_driver_sql(*_for_sqlite(statement, rows))
    else:
        connection.execute(statement, rows)


def insert_together(connection: Connection, table: Table, rows: Sequence[Mapping[str, Any]]) -> None:
    """In few statements, since after each a thread must wait to get the interpreter back from a busy one."""
    if rows and connection.dialect.name == "sqlite":
        sql, values = _for_sqlite(_insert("sqlite", table), rows)
        for first in range(0, len(values), _ROWS_A_STATEMENT):
            some = values[first : first + _ROWS_A_STATEMENT]
            further = f",{sql.partition(' VALUES')[2]}" * (len(some) - 1)
            connection.exec_driver_sql(sql + further, tuple(chain.from_iterable(some)))
    elif rows:
        connection.execute(table.insert(), rows)


def insert_or_lock(connection: Connection, table: Table, rows: Sequence[Mapping[str, Any]]) -> None:
    """Insert the rows that are missing and lock those that exist, in the order given."""
    connection.execute(_insert_or_lock(connection.dialect.name, table), rows)


@cache
def _insert(dialect: str, table: Table) -> sqlite.Insert | postgresql.Insert:
    return sqlite.insert(table) if dialect == "sqlite" else postgresql.insert(table)


@cache
def _insert_or_lock(dialect: str, table: Table) -> Executable:
    """PostgreSQL locks the row of a conflict even where the update's condition then leaves it alone."""
    other = next(column for column in table.c if not column.primary_key)
    return _insert(dialect, table).on_conflict_do_update(
        index_elements=list(table.primary_key), set_={other: other}, where=false()
    )


@cache
def _upsert(dialect: str, table: Table, columns: tuple[str, ...], add: bool) -> Insert:
    statement = _insert(dialect, table)
    key = [column.name for column in table.primary_key]
    changes = {
        name: table.c[name] + statement.excluded[name] if add else statement.excluded[name]
        for name in columns
        if name not in key
    }
    if not changes:
        return statement.on_conflict_do_nothing()
    return statement.on_conflict_do_update(index_elements=key, set_=changes)


def _for_sqlite(statement: Insert, rows: Sequence[Mapping[str, Any]]) -> tuple[str, list[tuple[Any, ...]]]:
    """SQLAlchemy takes longer over each row than SQLite does, so the values are converted a column at a time."""
    sql, conversions = _compiled(statement, tuple(rows[0]))
    columns = []
    for name, convert in conversions:
        values = map(itemgetter(name), rows)
        columns.append(map(convert, values) if convert else values)
    return sql, list(zip(*columns, strict=True))


@cache
def _compiled(statement: Insert, given: tuple[str, ...]) -> tuple[str, list[tuple[str, Callable[[Any], Any] | None]]]:
    """The text, and the column and conversion of each of its parameters."""
    dialect, columns = sqlite.dialect(dbapi=sqlite3), statement.table.c
    compiled = statement.compile(dialect=dialect, column_keys=list(given))
    names = compiled.positiontup or ()
    return compiled.string, [(name, columns[name].type.dialect_impl(dialect).bind_processor(dialect)) for name in names]


def _parse(where: str) -> URL:
    if "://" not in where:
        return URL.create("sqlite", database=str(Path(where).expanduser()))
    try:
        url = make_url(where)
    except (exc.ArgumentError, ValueError):
        raise InputError("the database URL cannot be read; write postgresql://USER:PASSWORD@HOST:PORT/NAME") from None
    if url.get_backend_name() in ("postgresql", "postgres"):
        return url.set(drivername="postgresql+psycopg")
    if url.get_backend_name() == "sqlite" and url.database:
        return URL.create("sqlite", database=url.database)
    raise InputError(f"cannot store in {url.drivername}://; give the path of a SQLite file or a postgresql:// URL")


def _sqlite(url: URL, cache_kb: int = 2000) -> Engine:
    if url.database == ":memory:":
        raise InputError("the database must be a file, as the server acknowledges only what is on disk")
    # With isolation_level None the driver begins no transaction of its own, and `write` says BEGIN IMMEDIATE.
    engine = create_engine(url, connect_args={"timeout": LOCK_WAIT_S, "isolation_level": None}, max_overflow=32)

    @event.listens_for(engine, "connect")
    def prepare(connection: sqlite3.Connection, _: object) -> None:
        # Records shrink once they are checked, and the file with them. Only a new database can be told so.
        if not connection.execute("PRAGMA page_count").fetchall()[0][0]:
            connection.execute("PRAGMA auto_vacuum = FULL")
        connection.execute("PRAGMA journal_mode = WAL")
        connection.execute("PRAGMA synchronous = FULL")
        connection.execute("PRAGMA journal_size_limit = 67108864")
        connection.execute(f"PRAGMA cache_size = -{cache_kb}")

    return engine


def _postgresql(url: URL) -> Engine:
    options = (
        f"-c idle_in_transaction_session_timeout={IDLE_TRANSACTION_S}s -c lock_timeout={LOCK_WAIT_S}s "
        f"{url.query.get('options', '')}"
    )
    arguments = {"options": options, "connect_timeout": _CONNECT_S, "fallback_application_name": "offrail"}
    try:
        return create_engine(url, connect_args=arguments, max_overflow=16)
    except ImportError:
        raise MissingExtra("cluster", "PostgreSQL") from None
