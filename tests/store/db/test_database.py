"""Schema, migrations and the move between databases."""

import random
import sqlite3
import threading
from concurrent.futures import ThreadPoolExecutor
from contextlib import closing, suppress

import pytest
from alembic.autogenerate import compare_metadata
from alembic.migration import MigrationContext

from offrail.model.errors import InputError
from offrail.store import transfer
from offrail.store.db import counters
from offrail.store.db.database import Database, StoreUnavailable, allow_pauses
from offrail.store.fleet import instances, jobs
from offrail.store.fleet.incidents import MONITOR_AGENT
from offrail.store.migrations import open_database
from tests.outside import free_port, offrail
from tests.served import until
from tests.server.rig import Rig
from tests.spans import looping, trace_id


@pytest.fixture
def database(db):
    with closing(open_database(db)) as opened:
        yield opened


def test_the_migrations_make_the_schema(database):
    with database.read() as connection:
        shared = {"include_name": lambda name, *_: not str(name).startswith("search_")}  # each has its own index
        assert compare_metadata(MigrationContext.configure(connection, opts=shared), transfer.metadata) == []


def test_a_database_from_a_newer_release_is_refused(database, db):
    with database.write() as connection:
        connection.exec_driver_sql("UPDATE alembic_version SET version_num = '9999'")
    with pytest.raises(InputError, match="newer offrail"):
        open_database(db)


def test_another_programs_tables_are_left_alone(tmp_path):
    with closing(sqlite3.connect(tmp_path / "other.db")) as other:
        other.execute("CREATE TABLE jobs (name)")
    with pytest.raises(InputError, match="another program"):
        open_database(tmp_path / "other.db")


def test_a_transaction_that_fails_leaves_nothing(database):
    def fail():
        with database.write() as connection:
            counters.add(connection, {("name", ""): 1})
            raise KeyError

    with pytest.raises(KeyError):
        fail()
    with database.read() as connection:
        assert counters.read(connection) == {}


def test_locks_on_new_and_known_agents_never_wait_for_each_other(database):
    def work(seed):
        rng = random.Random(seed)
        for turn in range(40):
            names = {"known", *rng.sample([f"{delivery}{turn}" for delivery in "ajz"] + [MONITOR_AGENT], 2)}
            with database.write() as connection:
                assert instances.lock_agent_states(connection, names, 0).keys() == names
                assert instances.lock_agent_states(connection, [MONITOR_AGENT], 0)

    with ThreadPoolExecutor(4) as pool:
        list(pool.map(work, range(4)))


def test_of_many_who_try_at_once_one_has_the_turn(database, db):
    turns = []

    def attempt():
        with closing(Database(db)) as own, own.write() as connection:
            turns.append(jobs.take_turn(connection, "job", 100, 200, 100))

    threads = [threading.Thread(target=attempt) for _ in range(6)]
    for thread in threads:
        thread.start()
    for thread in threads:
        thread.join()
    assert sorted(turns) == [False] * 5 + [True]


@pytest.mark.parametrize("where", ["mysql://host/name", ":memory:", "sqlite://", "postgresql://host:port/name"])
def test_what_cannot_be_a_store_is_refused(where):
    with pytest.raises(InputError):
        Database(where)


def test_an_unreachable_database_is_named_without_its_password():
    with pytest.raises(StoreUnavailable, match=r"127\.0\.0\.1") as raised:
        open_database(f"postgresql://me:hunter2@127.0.0.1:{free_port()}/name")
    assert "hunter2" not in str(raised.value)


def test_commands_create_no_database_by_mistake(tmp_path):
    result = offrail("db", "export", "--db", "misspelt.db", cwd=tmp_path)
    assert (result.returncode, "no such database" in result.stderr, list(tmp_path.iterdir())) == (2, True, [])


@pytest.mark.cluster
def test_a_moved_database_goes_on_where_it_was(tmp_path, postgres):
    source, target = str(tmp_path / "offrail.db"), postgres.new_database()
    with closing(Rig(source)) as rig:
        rig.beat()
        rig.traces(looping(1))
        rig.traces(looping(2)[:5])
        before = rig.get(f"/runs/{trace_id(1)}/detail"), rig.items("/incidents")[0]["id"]
        rig.paused = True
        rig.traces(looping(2)[5:9])
    assert offrail("db", "move", target, "--db", source).returncode == 0
    assert "already holds" in offrail("db", "move", target, "--db", source).stderr
    with closing(Rig(target)) as rig:
        rig.traces(looping(2)[9:])
        assert (rig.get(f"/runs/{trace_id(1)}/detail"), rig.items("/incidents")[0]["id"]) == before
        assert rig.get(f"/runs/{trace_id(2)}")["steps"] == 7
        assert rig.get("/stats") == {"spans_stored": 2 * len(looping(1)), "backlog": 0}


@pytest.mark.cluster
def test_a_process_paused_in_a_transaction_loses_its_locks_and_its_work(postgres):
    with closing(open_database(postgres.new_database())) as database:

        def pause_while_another_writes():
            with database.write() as paused:
                counters.add(paused, {("name", ""): 1})
                with database.write() as other:
                    counters.add(other, {("name", ""): 10})

        with pytest.raises(StoreUnavailable):
            pause_while_another_writes()
        with database.read() as connection:
            assert counters.read(connection) == {("name", ""): 10}


def begin_a_statement(driver, state):
    """Leaves the session in that state, with PostgreSQL's idle timeout stopped."""
    driver.pgconn.enter_pipeline_mode()
    if state == "active":
        driver.pgconn.send_query_params(b"SELECT 1", None)
    driver.pgconn.send_flush_request()
    driver.pgconn.flush()


@pytest.mark.cluster
def test_a_process_paused_half_way_through_a_statement_loses_them_too_and_others_keep_theirs(postgres):
    import psycopg

    where, states = postgres.new_database() + "%20-clock_timeout%3D500", ("active", "idle in transaction")
    with closing(open_database(where)) as database, closing(psycopg.connect(where)) as another_program:

        def another_writes():
            with suppress(StoreUnavailable), database.write() as other:
                counters.add(other, {(state, ""): 10 for state in states})
                return True

        def pause_while_another_writes():
            with database.write() as first, database.write() as second:
                for paused, state in zip((first, second), states, strict=True):
                    counters.add(paused, {(state, ""): 1})
                    begin_a_statement(paused.connection.driver_connection, state)
                until(another_writes, 30)

        another_program.execute("SELECT pg_current_xact_id()")
        with database.write() as upgrade:
            allow_pauses(upgrade)
            counters.add(upgrade, {("upgraded", ""): 1})
            with pytest.raises(StoreUnavailable):
                pause_while_another_writes()
        another_program.commit()
        with database.read() as connection:
            assert counters.read(connection) == {("upgraded", ""): 1} | {(state, ""): 10 for state in states}
