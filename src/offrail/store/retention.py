"""Deleting what is past its time, a little in each transaction, so that ingest never waits long."""

from sqlalchemy import Connection, delete, exists, false, func, select, true

from offrail.store.db import counters
from offrail.store.db.database import Database
from offrail.store.db.quality_schema import run_marks
from offrail.store.db.schema import (
    agents,
    directives,
    findings,
    holds,
    incidents,
    instances,
    occurrences,
    outbox,
    profiles,
    records,
    runs,
    snapshots,
)
from offrail.store.log.records import SET_ASIDE
from offrail.store.runs.search import forget_words

_RUNS_AT_ONCE = 200


def expire(database: Database, before: float) -> int:
    """Delete the runs that are over and were last heard of before this time, with all of theirs. Returns how many."""
    deleted = 0
    for listed in (true(), false()):
        old = select(runs.c.id).where(
            runs.c.listed == listed, runs.c.started_at < before, runs.c.seen_at < before, runs.c.outcome != "open"
        )
        while True:
            with database.write() as connection:
                some = list(connection.scalars(old.limit(_RUNS_AT_ONCE).with_for_update()))
                _delete_runs(connection, some)
            deleted += len(some)
            if len(some) < _RUNS_AT_ONCE:
                break
    with database.write() as connection:
        connection.execute(delete(incidents).where(incidents.c.opened_at < before, incidents.c.resolved_at < before))
        connection.execute(delete(directives).where(directives.c.run_id.is_(None), directives.c.issued_at < before))
        connection.execute(delete(records).where(records.c.run_id == SET_ASIDE, records.c.at < before))
        connection.execute(delete(outbox).where(outbox.c.created_at < before))
        connection.execute(delete(profiles).where(profiles.c.state == "candidate", profiles.c.created_at < before))
        _delete_idle_agents(connection)
    return deleted


def _delete_idle_agents(connection: Connection) -> None:
    """Those of which nothing else is left. Names come from traces, and some are used only once."""
    left = (
        exists().where(instances.c.agent == agents.c.name),
        exists().where(runs.c.listed == true(), runs.c.agent == agents.c.name),
        exists().where(incidents.c.agent == agents.c.name),
        exists().where(profiles.c.agent == agents.c.name),
    )
    connection.execute(delete(agents).where(agents.c.due_at.is_(None), *(~some for some in left)))


def _delete_runs(connection: Connection, run_ids: list[str]) -> None:
    spans = connection.scalar(select(func.sum(runs.c.spans)).where(runs.c.id.in_(run_ids))) or 0
    counters.add(connection, {(counters.SPANS_EXPIRED, ""): int(spans)})
    for table in (records, snapshots, findings, directives, holds, occurrences, run_marks):
        connection.execute(delete(table).where(table.c.run_id.in_(run_ids)))
    forget_words(connection, run_ids)
    connection.execute(delete(runs).where(runs.c.id.in_(run_ids)))
