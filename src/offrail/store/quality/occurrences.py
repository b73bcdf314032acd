"""The problems of the runs that drift compares, as far as those runs are still stored."""

from collections.abc import Sequence

from sqlalchemy import Connection, select

from offrail.fleet.problems.problem_set import ProblemSet
from offrail.store.db.schema import occurrences, runs

_RUNS_AT_ONCE = 500


def gather_problems(connection: Connection, run_ids: Sequence[str], gathered: ProblemSet) -> list[str]:
    """Returns the runs that were counted."""
    stored: list[str] = []
    for start in range(0, len(run_ids), _RUNS_AT_ONCE):
        indexed = select(runs.c.id).where(runs.c.unindexed.is_not(True))
        some = connection.scalars(indexed.where(runs.c.id.in_(run_ids[start : start + _RUNS_AT_ONCE]))).all()
        query = select(occurrences.c.occurrence, occurrences.c.run_id).where(occurrences.c.run_id.in_(some))
        for found, run_id in connection.execute(query):
            gathered.add(found, run_id, None)
        stored += some
    gathered.add_runs(None, len(stored))
    return stored
