"""``python -m tests.releases.killed_upgrade DB``: upgrades that die by SIGKILL, each one statement later than the last.

The last dies with all its work done but the commit. It prints the statement after which each died.
"""

import itertools
import os
import signal
import sys

import alembic.command  # noqa: F401  (loaded once here, and not by each fork)
from sqlalchemy import Engine, event

from offrail.store.migrations import open_database

WRITES = ("ALTER", "CREATE", "DELETE", "DROP", "INSERT", "UPDATE")


def upgrade(db, statements):
    writes = itertools.count(1)

    @event.listens_for(Engine, "engine_connect")
    def spill(connection):
        """As in a large database, pages that are not committed reach the disk."""
        if connection.dialect.name == "sqlite":
            connection.connection.execute("PRAGMA cache_size = 1")

    @event.listens_for(Engine, "after_cursor_execute")
    def die(connection, cursor, statement, *_):
        if statement.split()[0] in WRITES and next(writes) == statements:
            print(*statement.split(), flush=True)
            os.kill(os.getpid(), signal.SIGKILL)

    event.listen(Engine, "commit", lambda _: os._exit(0))
    open_database(db)


if __name__ == "__main__":
    for statements in itertools.count(1):
        if not (child := os.fork()):
            upgrade(sys.argv[1], statements)
        if (code := os.waitstatus_to_exitcode(os.waitpid(child, 0)[1])) != -signal.SIGKILL:
            sys.exit(code)
