"""offrail db"""

import gzip
import os
import sys
import time
from collections.abc import Iterator
from contextlib import AbstractContextManager, closing, contextmanager
from pathlib import Path
from typing import IO, TYPE_CHECKING, Annotated, cast

import msgspec
import typer

from offrail.cli.app import new_app
from offrail.cli.serve import DEFAULT_DB, DbOption, server_extra
from offrail.formats.readers.chat import write_run
from offrail.model.errors import InputError

if TYPE_CHECKING:
    from offrail.store.db.database import Database

_DAY_S = 86_400

app = new_app(no_args_is_help=True, help="Back up, export, prune or move the server's store.")


@app.command()
def upgrade(db: DbOption = DEFAULT_DB) -> None:
    """Create the tables or bring them up to date. `offrail serve` does this too."""
    with _open(db, create=True) as database:
        print(f"{database.name} is up to date.")


@app.command()
def backup(target: Annotated[Path, typer.Argument(metavar="FILE")], db: DbOption = DEFAULT_DB) -> None:
    """Copy a SQLite database, even while the server runs."""
    with server_extra("offrail db"):
        from offrail.store.db.database import Database
        from offrail.store.transfer import back_up

    # Not upgraded first: the backup before an upgrade must be of the old version.
    with closing(Database(db, create=False)) as database:
        back_up(database, target)
    print(f"Copied {database.name} to {target}.")


@app.command()
def export(
    db: DbOption = DEFAULT_DB,
    out: Annotated[Path | None, typer.Option(metavar="FILE", help="May end in .gz. Default: standard output.")] = None,
    agent: Annotated[str | None, typer.Option(help="Only this agent's runs.")] = None,
    task: Annotated[str | None, typer.Option(help="Only this task type.")] = None,
    days: Annotated[float | None, typer.Option(min=0, help="Only runs that began in the last so many days.")] = None,
    alarm: Annotated[bool | None, typer.Option("--alarms/--no-alarms", help="Only runs with, or without.")] = None,
) -> None:
    """Write stored runs as a run file, oldest first, for `check`, `fit` and `drift`."""
    with _open(db) as database, database.read() as connection, _output(out, database.path) as file:
        from offrail.store.runs.download import read_download
        from offrail.store.runs.runs import RunFilter, every_run

        since = None if days is None else time.time() - days * _DAY_S
        wanted = RunFilter(agent=agent, task=task, alarm=alarm, since=since)
        run_ids = [run.id for run in every_run(connection, wanted)]
        for run_id in reversed(run_ids):
            file.write(msgspec.json.encode(write_run(read_download(connection, run_id))) + b"\n")
    print(f"Exported {len(run_ids)} runs.", file=sys.stderr)


@app.command()
def prune(
    keep_days: Annotated[float, typer.Option(min=0, help="Delete finished runs older than this.")],
    db: DbOption = DEFAULT_DB,
) -> None:
    """Delete old runs now. The server does so by itself after `server.storage.keep_days`."""
    with _open(db) as database:
        from offrail.store.retention import expire

        print(f"Deleted {expire(database, time.time() - keep_days * _DAY_S)} runs.")


@app.command()
def move(
    target: Annotated[str, typer.Argument(metavar="URL", help="An empty PostgreSQL database.")],
    db: DbOption = DEFAULT_DB,
) -> None:
    """Copy a SQLite database to PostgreSQL. Stop the server first; the file is left as it is."""
    with _open(db) as source:
        from offrail.store import transfer

        rows = transfer.move(source, target)
    print(f"Copied {rows} rows. Now start the server with --db and that URL.")


def _open(db: str, *, create: bool = False) -> AbstractContextManager["Database"]:
    with server_extra("offrail db"):
        from offrail.store.migrations import open_database

    return closing(open_database(db, create=create))


@contextmanager
def _output(path: Path | None, database: Path | None) -> Iterator[IO[bytes]]:
    """A file is replaced only by a whole export, and never if it is the database."""
    if path is None:
        yield sys.stdout.buffer
        return
    target = path.resolve()
    if database is not None and str(target) in (f"{database.resolve()}{part}" for part in ("", "-wal", "-shm")):
        raise InputError(f"{path}: that is the database itself; give --out another name")
    if not target.parent.is_dir():
        raise InputError(f"{path.parent}: no such folder")
    replaceable = path.is_file() or not path.exists()  # and not a pipe or a device
    draft = target.with_name(f".{target.name}.{os.getpid()}.partial") if replaceable else path
    try:
        with gzip.open(draft, "wb") if path.suffix == ".gz" else draft.open("wb") as file:
            yield cast(IO[bytes], file)
        if replaceable:
            draft.replace(target)
    finally:
        if replaceable:
            draft.unlink(missing_ok=True)
