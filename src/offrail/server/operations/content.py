"""What to do about runs that arrive with no content."""

from collections.abc import Collection

from sqlalchemy import Connection

from offrail.formats.traces.emitters import CONTENT_SETTINGS
from offrail.server.service.service import Service
from offrail.store.runs.run_rows import read_rows


def content_advice(service: Service, connection: Connection, run_ids: Collection[str]) -> str | None:
    """None unless all of these runs lack it, and the server would keep it."""
    emitters = [row.progress.without_content or "" for row in read_rows(connection, run_ids).values()]
    return (
        CONTENT_SETTINGS.get(emitters[0]) if emitters and all(emitters) and service.settings.storage.content else None
    )
