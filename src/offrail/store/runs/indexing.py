"""What is derived from a run's events for lists, search and problems."""

from collections.abc import Iterable, Mapping

from msgspec import Struct
from sqlalchemy import Connection, bindparam, func, select, text, update

from offrail.fleet.problems.occurrences import Loss, Occurrence
from offrail.model.events import Event, Prompt
from offrail.store.db.schema import runs
from offrail.store.runs import findings, search
from offrail.store.runs.problems import RunOccurrences, save_occurrences

REQUEST_CHARS = 300

_UNINDEXED = text("unindexed")  # as the index spells it, or SQLite would not use that


class RunIndex(Struct):
    request: str | None
    words: set[str]
    failures: list[Occurrence]
    losses: dict[str, Loss]


def request_of(events: Iterable[Event]) -> str | None:
    """The start of the first user message. One in tags is a harness's, unless there is no other."""
    asked = [event.text for event in events if isinstance(event, Prompt) and event.role == "user" and not event.lane]
    texts = [start for said in asked if said and (start := " ".join(said[: 4 * REQUEST_CHARS].split()))]
    return next((said[:REQUEST_CHARS] for said in sorted(texts, key=lambda said: said.startswith("<"))), None)


def count_unindexed(connection: Connection) -> int:
    return connection.scalar(select(func.count()).select_from(runs).where(_UNINDEXED)) or 0


def unindexed_runs(connection: Connection, limit: int) -> list[str]:
    """Those stored by an earlier release, newest first."""
    return list(connection.scalars(select(runs.c.id).where(_UNINDEXED).order_by(runs.c.started_at.desc()).limit(limit)))


def index_runs(connection: Connection, indexes: Mapping[str, RunIndex]) -> None:
    """A run that a worker has meanwhile indexed is left as it is."""
    waiting = select(runs.c.id, runs.c.seen_at, runs.c.progress).where(runs.c.id.in_(indexes), _UNINDEXED)
    rows = connection.execute(waiting.order_by(runs.c.id).with_for_update()).all()
    if not rows:
        return
    for row in rows:
        row.progress.losses = indexes[row.id].losses
    connection.execute(
        update(runs).where(runs.c.id == bindparam("run")).values(unindexed=False),
        [{"run": row.id, "request": indexes[row.id].request, "progress": row.progress} for row in rows],
    )
    failures = {row.id: RunOccurrences(indexes[row.id].failures, row.seen_at, False) for row in rows}
    save_occurrences(connection, failures, alarms=False)
    words = {row.id: indexes[row.id].words for row in rows}
    findings.restate_alarms(connection, list(words), words)
    search.add_words(connection, words)
