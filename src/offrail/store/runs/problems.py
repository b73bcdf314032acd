"""The problems of stored runs, and what people have said of them."""

from collections.abc import Iterable, Mapping
from typing import Literal

from msgspec import Struct, structs
from sqlalchemy import BigInteger, Connection, bindparam, cast, delete, func, select, true

from offrail.fleet.problems.occurrences import Occurrence
from offrail.fleet.problems.periods import HOUR_S
from offrail.fleet.problems.problem_set import Problem, ProblemSet
from offrail.store.db.database import NotFound, upsert
from offrail.store.db.schema import occurrences, problem_marks, runs

Mark = Literal["open", "resolved", "ignored"]
ProblemState = Literal["open", "came_back", "resolved", "ignored"]


class StoredProblem(Problem, frozen=True, kw_only=True):
    """One that was resolved has come back if it happened again after ``marked_at``."""

    state: ProblemState
    marked_at: float | None


class RunOccurrences(Struct, frozen=True):
    found: Iterable[Occurrence]
    seen_at: float
    imported: bool


def save_occurrences(connection: Connection, by_run: Mapping[str, RunOccurrences], *, alarms: bool) -> None:
    """Replace the ``alarms`` of these runs, or else their failed calls."""
    if not by_run:
        return
    stored = {
        (row.run_id, row.problem): row
        for row in connection.execute(select(occurrences).where(occurrences.c.run_id.in_(by_run)))
        if (row.occurrence.severity is not None) == alarms
    }
    rows = []
    for run_id, run in by_run.items():
        for found in run.found:
            old = stored.pop((run_id, found.cause.id), None)
            if old is not None and old.occurrence == found:
                continue
            # A live sender's clock cannot be held against the time at which a person resolved the problem.
            heard_at = min(found.last_at or run.seen_at, run.seen_at) if run.imported else run.seen_at
            if old is not None and old.occurrence.count >= found.count:
                heard_at = old.heard_at
            rows.append({"run_id": run_id, "problem": found.cause.id, "heard_at": heard_at, "occurrence": found})
    upsert(connection, occurrences, rows)
    if stored:
        gone = delete(occurrences).where(
            occurrences.c.run_id == bindparam("r"), occurrences.c.problem == bindparam("p")
        )
        connection.execute(gone, [{"r": run_id, "p": problem} for run_id, problem in stored])


def list_problems(
    connection: Connection,
    gathered: ProblemSet,
    agent: str | None = None,
    since: float | None = None,
    problem: str | None = None,
) -> list[StoredProblem]:
    """Worst first. ``gathered`` must be empty, and is filled with the runs that began ``since``."""
    wanted = [runs.c.listed == true()]
    wanted += [] if agent is None else [runs.c.agent == agent]
    wanted += [] if since is None else [runs.c.started_at >= since]
    # SQLite's cast cuts off, and PostgreSQL's rounds.
    hours = runs.c.started_at / HOUR_S
    hour = cast(hours if connection.dialect.name == "sqlite" else func.floor(hours), BigInteger).label("hour")
    for start, count in connection.execute(select(hour, func.count()).where(*wanted).group_by("hour")):
        gathered.add_runs(start * HOUR_S, count)
    query = select(occurrences.c.occurrence, occurrences.c.run_id, occurrences.c.heard_at, runs.c.started_at)
    query = query.join_from(occurrences, runs, runs.c.id == occurrences.c.run_id).where(*wanted[1:])
    heard: dict[str, float] = {}
    for found, run_id, heard_at, started_at in connection.execute(
        query if problem is None else query.where(occurrences.c.problem == problem)
    ):
        gathered.add(found, run_id, started_at)
        heard[found.cause.id] = max(heard_at, heard.get(found.cause.id, 0.0))
    marks: dict[str, tuple[Mark, float]] = {
        name: (mark, at) for name, mark, at in connection.execute(select(problem_marks))
    }
    listed = []
    for each in gathered.ranked():
        mark, marked_at = marks.get(each.id, ("open", 0.0))
        state: ProblemState = "came_back" if mark == "resolved" and heard[each.id] > marked_at else mark
        listed.append(StoredProblem(**structs.asdict(each), state=state, marked_at=marked_at or None))
    return listed


def mark_problem(connection: Connection, problem: str, mark: Mark, now: float) -> None:
    """The mark outlives the problem's runs, so that its return is known even after they have expired."""
    if connection.scalar(select(occurrences.c.run_id).where(occurrences.c.problem == problem).limit(1)) is None:
        raise unknown_problem(problem)
    upsert(connection, problem_marks, [{"problem": problem, "state": mark, "marked_at": now}])


def unknown_problem(problem: str) -> NotFound:
    return NotFound(f"no stored run has the problem {problem!r}, or the configuration mutes it")
