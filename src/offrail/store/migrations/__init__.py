"""Schema versions. Each file in versions/ is named NNNN_what.py, where NNNN is its Alembic revision."""

from pathlib import Path

from sqlalchemy import Connection, inspect

from offrail.model.errors import InputError
from offrail.store.db.database import Database, allow_pauses
from offrail.store.db.schema import metadata

_HERE = Path(__file__).parent
_UPGRADE_LOCK = 0x6F6666726169  # any number that all servers agree on


def known_versions() -> list[str]:
    return sorted(path.name.partition("_")[0] for path in (_HERE / "versions").glob("[0-9]*.py"))


def stored_version(connection: Connection) -> str | None:
    if not inspect(connection).has_table("alembic_version"):
        return None
    return connection.exec_driver_sql("SELECT version_num FROM alembic_version").scalar()


def upgrade(database: Database) -> None:
    """Bring the schema up to date in one transaction. Several servers may try at once."""
    known = known_versions()
    with database.read() as connection:
        version = stored_version(connection)
        foreign = version is None and not metadata.tables.keys().isdisjoint(inspect(connection).get_table_names())
    if version == known[-1]:
        return
    if version is not None and version not in known:
        raise InputError(f"{database.name} has schema version {version}, from a newer offrail or another program")
    from alembic import command
    from alembic.config import Config

    with database.write() as connection:
        if database.path is None:
            allow_pauses(connection)
            connection.exec_driver_sql("SET LOCAL lock_timeout = 0")
            connection.exec_driver_sql(f"SELECT pg_advisory_xact_lock({_UPGRADE_LOCK})")
        if foreign and stored_version(connection) is None:
            raise InputError(f"{database.name} holds another program's tables; give offrail a database of its own")
        config = Config(attributes={"connection": connection})
        config.set_main_option("script_location", str(_HERE).replace("%", "%%"))
        command.upgrade(config, "head")


def open_database(where: str | Path, *, create: bool = True) -> Database:
    """The database, ready for use. Without ``create`` it must already be offrail's."""
    database = Database(where, create=create)
    with database.read() as connection:
        ours = create or stored_version(connection) is not None
    if not ours:
        database.close()
        raise InputError(f"{database.name} is not a database of offrail's")
    upgrade(database)
    return database
