"""The real code of 0.1.0, taken from the history, beside this release's."""

import os
import subprocess
import sys
from contextlib import closing

import pytest
from sqlalchemy import inspect

from offrail.store.db.database import Database
from offrail.store.migrations import known_versions
from tests import spans
from tests.learned.tickets import tickets_profile
from tests.outside import ROOT, missing, offrail, program
from tests.releases import history
from tests.served import Served, until
from tests.server.agreement import assert_agrees_with_check
from tests.servers import Nats

FIRST_RELEASE = "f8573e0"
SETTINGS = "[server]\ntick_s = 0.1\nstorage = { snapshot_events = 2, keep_days = 36500 }\nprofiles.every_hours = 0"
PROBLEMS = {
    "claim.false_success": {"failing"},
    "gate.stopped": {"directed", "stopped"},
    "loop.repeat in get_order": {"looping"},
    "refund": {"failing"},
}


@pytest.fixture(scope="module")
def first_release(tmp_path_factory):
    """The environment in which a process imports it."""
    folder = tmp_path_factory.mktemp("first-release")
    archive = subprocess.run([program("git"), "archive", FIRST_RELEASE, "src"], cwd=ROOT, capture_output=True)
    if archive.returncode:
        missing(f"needs commit {FIRST_RELEASE} in the repository's history")
    subprocess.run([program("tar"), "-x"], input=archive.stdout, cwd=folder, check=True)
    env = {"PYTHONPATH": str(folder / "src")}
    assert python("-c", "import offrail; print(offrail.__file__)", env=env).stdout.startswith(str(folder))
    return env


def python(*arguments, env=None):
    command = [sys.executable, *map(str, arguments)]
    return subprocess.run(command, env=os.environ | (env or {}), cwd=ROOT, capture_output=True, text=True)


def contents(db):
    """Each table's indexes and rows, as they are stored."""
    with closing(Database(db)) as database, database.read() as connection:
        schema = inspect(connection)
        return {
            table: (
                [index["name"] for index in schema.get_indexes(table)],
                sorted(map(dict, connection.exec_driver_sql(f"SELECT * FROM {table}").mappings()), key=str),
            )
            for table in schema.get_table_names()
        }


def found(server, **filters):
    return {run["id"] for run in server.every("/api/v1/runs", **filters)}


def problems(server):
    listed = server.get("/api/v1/problems")["items"]
    return {each["title"].partition(":")[0]: found(server, problem=each["id"]) for each in listed}


def test_its_database_loses_nothing_to_an_upgrade_that_is_killed_at_every_statement(first_release, db, tmp_path):
    with Served(tmp_path, config=SETTINGS, db=db, env=first_release) as old:
        history.fill(old, first_release)
        said, runs, incidents = history.answers(old), found(old), old.get("/api/v1/incidents")["items"]
    stored = contents(db)
    assert all(stored[table][1] for table in ("snapshots", "directives", "holds", "outcomes", "incidents", "profiles"))

    killed = python("-m", "tests.releases.killed_upgrade", db)
    assert (killed.returncode, killed.stderr) == (0, "")
    assert f"version_num='{known_versions()[-1]}'" in killed.stdout.splitlines()[-1]
    assert contents(db) == stored

    with Served(tmp_path, config=SETTINGS, db=db) as server:
        until(lambda: not server.get("/api/v1/problems")["unindexed"])
        said["/runs/directed/detail"]["run"] |= {"alarm": True, "rules": ["gate.stopped"]}  # as a new run is listed
        assert history.lost(said, history.answers(server)) == []
        assert found(server) == runs
        for incident in incidents:
            assert server.get(f"/api/v1/incidents/{incident['id']}")["kind"] == incident["kind"]
        now = contents(db)
        for table in ("findings", "directives", "holds", "outcomes", "profiles", "spend"):
            assert history.lost(stored[table][1], now[table][1], table) == []
        assert all(server.client.get(f"/runs/{run}").status_code == 200 for run in history.SHOWN)

        words = {"MARMALADE gateway": "failing", "kettle": history.TRACE_ID, "summarise": "session"}
        assert {search: found(server, search=search) for search in words} == {k: {run} for k, run in words.items()}
        assert problems(server) == PROBLEMS | {"loop.repeat in search": {history.TRACE_ID}}

        # The runs that were open go on.
        server.traces(history.searches([7]), spans.JSON).raise_for_status()
        history.hooked_call(server, 1)
        server.drained()
        assert [server.get(f"/api/v1/runs/{run}")["tool_calls"] for run in (history.TRACE_ID, "session")] == [6, 2]
        assert "Traceback" not in server.log.read_text()

    refused = offrail("db", "upgrade", "--db", db, env=os.environ | first_release)
    assert (refused.returncode, "newer offrail" in refused.stderr) == (2, True)


def test_its_guard_works_with_this_server(first_release, tmp_path):
    with Served(tmp_path, config=SETTINGS) as server:
        guarded = history.play_guards(server, first_release)
        assert all(guarded[run] for run in ("looping", "failing", "directed", "stopped"))
        for run, findings in guarded.items():
            detail = server.get(f"/api/v1/runs/{run}/detail")
            assert {each["finding"]["id"] for each in detail["findings"]} == set(findings), run
            assert detail["run"]["alarm"] == bool(findings)
            assert detail["run"]["outcome"] == ("halted" if run in ("directed", "stopped") else "completed")
        assert (found(server, search="marmalade"), problems(server)) == ({"failing"}, PROBLEMS)
        instances = {
            each["agent"]: (each["reason"], *sorted(each["ages"])) for each in server.get("/api/v1/agents")["items"]
        }
        assert instances == dict.fromkeys(("order-agent", "pay-agent"), ("exited cleanly", "heartbeat", "hook"))

        server.post("/api/v1/profiles", {"agent": "order-agent"})
        (tmp_path / "plain.profile").write_bytes(server.client.get("/api/v1/profiles/1/file").content)
    tickets_profile().save(tmp_path / "risk.profile")
    load = "import offrail, sys; offrail.Guard('order-agent', profile=sys.argv[1])"
    assert python("-c", load, tmp_path / "plain.profile", env=first_release).stderr == ""
    assert "(format 2); upgrade" in python("-c", load, tmp_path / "risk.profile", env=first_release).stderr


@pytest.mark.cluster
def test_its_receiver_feeds_this_worker_during_a_clusters_upgrade(first_release, postgres, tmp_path):
    db, sent = postgres.new_database(), spans.mixed_requests(9)
    with (
        Nats(tmp_path, nodes=1) as nats,
        Served(tmp_path, "--role", "ingest", "--log", nats.urls, db=db, env=first_release) as receiver,
    ):
        receiver.traces(sent[0][0], spans.JSON).raise_for_status()
        with Served(tmp_path, "--log", nats.urls, db=db) as server:
            for body, _ in sent[1:]:
                receiver.traces(body, spans.JSON).raise_for_status()
            assert_agrees_with_check(server, sent)
