"""The problems of the stored runs, and reading the runs that an earlier release stored."""

import logging

from offrail.engine import problems as replayed
from offrail.engine.engine import Engine
from offrail.server.service.service import Service
from offrail.store.db.database import StoreUnavailable
from offrail.store.runs import indexing, problems
from offrail.store.runs.assembler import read_recording
from offrail.store.runs.indexing import RunIndex
from offrail.store.runs.problems import Mark, StoredProblem
from offrail.store.runs.words import words_in_events

log = logging.getLogger("offrail")

_INDEXED_AT_ONCE = 50
_BUSY_BACKLOG = 1000  # checking live runs comes first


def list_problems(
    service: Service, agent: str | None = None, since: float | None = None, problem: str | None = None
) -> tuple[list[StoredProblem], int]:
    """Worst first, and among how many runs."""
    gathered = replayed.new_problem_set(service.engines.base)
    with service.database.read() as connection:
        return problems.list_problems(connection, gathered, agent, since, problem), gathered.runs


def get_problem(service: Service, problem: str) -> tuple[StoredProblem, int]:
    found, runs = list_problems(service, problem=problem)
    if not found:
        raise problems.unknown_problem(problem)
    return found[0], runs


def mark_problem(service: Service, problem: str, mark: Mark) -> StoredProblem:
    with service.database.write() as connection:
        problems.mark_problem(connection, problem, mark, service.clock())
    return get_problem(service, problem)[0]


def index_earlier_runs(service: Service, now: float) -> None:
    """Their verdicts stay as they are, and nobody is paged."""
    while not service.stopping.is_set() and service.backlog <= _BUSY_BACKLOG:
        with service.database.read() as connection:
            waiting = indexing.unindexed_runs(connection, _INDEXED_AT_ONCE)
        if not waiting:
            return
        indexes = {run_id: _index(service, service.engines.base, run_id) for run_id in waiting}
        with service.database.write() as connection:
            indexing.index_runs(connection, indexes)


def _index(service: Service, engine: Engine, run_id: str) -> RunIndex:
    try:
        with service.database.read() as connection:
            recording = read_recording(connection, run_id)
        monitor = replayed.replay(engine, recording)
    except StoreUnavailable:
        raise
    except Exception:  # one run must not hold up all that are older
        log.exception("the run %r could not be indexed", run_id)
        return RunIndex(None, set(), [], {})
    events, failures = recording.events, replayed.failures(monitor).found
    return RunIndex(
        indexing.request_of(events), words_in_events(events), list(failures.values()), replayed.losses(monitor)
    )
