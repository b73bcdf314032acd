"""No list sorts or scans a whole table, so none slows down as the store grows."""

from contextlib import closing

import pytest
from sqlalchemy import event

from offrail.store.fleet import incidents, instances
from offrail.store.migrations import open_database
from offrail.store.runs import directives, holds, run_rows, runs, sessions
from offrail.store.runs.runs import RunFilter

CURSOR = "WzEuMCwiYSJd"  # [1.0, "a"]
FILTERS = [{}, {"agent": "a"}, {"task": "t"}, {"rule": "r"}, {"outcome": "open"}, {"alarm": True}, {"since": 1.0}]
READS = {
    **{f"runs {each}": lambda c, each=each: runs.list_runs(c, RunFilter(**each), CURSOR) for each in FILTERS},
    "runs of an agent and rule": lambda c: runs.list_runs(c, RunFilter(agent="a", rule="r")),
    "open incidents": lambda c: incidents.list_incidents(c, "open", None, CURSOR),
    "an agent's incidents": lambda c: incidents.list_incidents(c, None, "a"),
    "held calls": holds.list_holds,
    "instances": lambda c: instances.list_instances(c, None, None, "WzEsImEiLCJiIl0", 50),
    "due instances": lambda c: instances.due_instances(c, 1.0, 10),
    "due runs": lambda c: run_rows.due_runs(c, 1.0, 0, 1, 10),
    "surplus runs": lambda c: run_rows.surplus_runs(c, 10, 10),
    "directives on offer": lambda c: directives.unconfirmed(c, 1.0),
}


@pytest.fixture(scope="module")
def database(tmp_path_factory):
    with closing(open_database(tmp_path_factory.mktemp("plans") / "offrail.db")) as opened:
        yield opened


def plan(database, read, queries=1):
    statements = []
    with database.read() as connection:
        event.listen(connection, "before_cursor_execute", lambda *given: statements.append(given[2:4]))
        read(connection)
        explained = [
            connection.exec_driver_sql(f"EXPLAIN QUERY PLAN {sql}", given) for sql, given in statements[:queries]
        ]
        return [row.detail for rows in explained for row in rows]


@pytest.mark.parametrize("name", READS)
def test_a_list_walks_an_index_in_its_own_order(database, name):
    steps = plan(database, READS[name])
    assert all(step.startswith("SEARCH") for step in steps), steps


@pytest.mark.parametrize("wanted", FILTERS[1:-1], ids=str)
def test_a_filter_has_an_index_of_its_own(database, wanted):
    (name,) = wanted
    assert f"{name}=?" in plan(database, lambda connection: runs.list_runs(connection, RunFilter(**wanted)))[0]


def test_a_search_scans_nothing(database):
    steps = plan(database, lambda connection: runs.list_runs(connection, RunFilter(search="abc")), queries=4)
    assert not any(step.startswith("SCAN run") for step in steps), steps


def test_the_runs_of_a_session_are_found_by_its_index(database):
    steps = plan(database, lambda connection: sessions.ended_runs(connection, ["a", "b"], 10))
    steps += plan(database, lambda connection: sessions.doubted_runs(connection, ["a", "b"], 10))
    assert {step.split()[-1] for step in steps if " runs " in f"{step} "} == {"(session=?)", "(id=?)"}, steps
