"""What each release stored must open, whole, in this one."""

import json
import shutil
import tomllib
from contextlib import closing
from decimal import Decimal
from pathlib import Path

import pytest
from sqlalchemy import func, select

import offrail
from offrail.formats.labels import read_labels
from offrail.model.labels import Label
from offrail.store.db.quality_schema import metadata
from offrail.store.db.schema import records
from offrail.store.log.payloads import unpack
from offrail.store.migrations import open_database
from offrail.testing import replay, verify_chain
from tests.outside import ROOT
from tests.outside import offrail as command
from tests.releases import freeze, history
from tests.releases.traffic import agent
from tests.served import Served, until

RELEASES = sorted(Path(__file__).parent.glob("[0-9]*"), key=lambda path: [*map(int, path.name.split("."))])


@pytest.fixture(params=RELEASES, ids=lambda path: path.name)
def stored(request, tmp_path):
    return shutil.copytree(request.param, tmp_path / "release")


def since(version):
    """For the files that earlier releases did not have."""
    first = RELEASES.index(Path(__file__).with_name(version))
    return pytest.mark.parametrize("stored", RELEASES[first:], indirect=True, ids=lambda path: path.name)


def rules(*arguments):
    done = command("check", *arguments, "--format", "jsonl")
    assert done.returncode == 1, done.stderr
    verdicts = map(json.loads, done.stdout.splitlines())
    return {v["id"]: {f["rule"] for f in v["findings"] if f["severity"] != "info"} for v in verdicts}


def test_this_release_is_frozen():
    assert RELEASES[-1].name == tomllib.loads((ROOT / "pyproject.toml").read_text())["project"]["version"]


def test_the_configuration_applies(stored):
    found = rules(stored / "runs.jsonl", "--config", stored / "offrail.toml")
    assert (found["healthy"], found["skipped-policy"]) == (set(), {"contract.missing_call"})


def test_the_profile_detects(stored):
    found = rules(stored / "runs.jsonl", "--profile", stored / "support.profile")
    assert (found["healthy"], "learned.shape" in found["odd-result"]) == (set(), True)
    assert offrail.Profile.load(stored / "support.profile").runs == 40


def test_the_recording_replays(stored):
    assert verify_chain(stored / "recording.jsonl")
    with replay(stored / "recording.jsonl") as played:
        agent(offrail.Guard("order-agent"), "recorded", 1)
    assert [verdict.tool_calls for verdict in played.verdicts] == [1]


def test_the_ledger_remembers_its_write(stored):
    guard = offrail.Guard("order-agent", "enforce", ledger=stored / "ledger.db")
    with guard.run("Refund order A-1001"):
        assert guard.tool(lambda order_id: "refunded twice", name="refund", key="order_id")("A-1001") == "refunded once"


def test_the_baseline_shows_a_regression(stored):
    examples = ROOT / "examples"
    careless = f"{examples / 'shop_agent.py'}:careless"
    done = command("eval", examples / "golden.jsonl", "--agent", careless, "--baseline", stored / "baseline.json")
    assert (done.returncode, done.stderr) == (1, "")


@since("0.2.0")
def test_the_preconditions_and_pinned_contracts_apply(stored):
    found = rules(stored / "tickets.jsonl", "--config", stored / "offrail.toml")
    assert (found["ticket-0"], found["ticket-1"]) == ({"contract.precondition"}, set())
    found = rules(stored / "runs.jsonl", "--config", stored / "pinned.toml")
    assert (found["healthy"], "contract.missing_call" in found["skipped-policy"]) == (set(), True)


@since("0.2.0")
def test_the_risk_model_detects_and_its_correction_holds(stored):
    files = (stored / "tickets.jsonl", "--profile", stored / "outcomes.profile")
    found = rules(*files)
    assert ("learned.risk" in found["ticket-0"], found["ticket-1"], found["ticket-2"]) == (True, set(), set())
    assert len(offrail.Profile.load(stored / "outcomes.profile").corrections) == 1
    labels = read_labels(stored / "labels.jsonl")
    assert (len(labels), labels["ticket-3"]) == (60, Label(True, group="task 1"))


@since("0.2.0")
def test_a_recording_with_corrections_and_a_secret_replays(stored):
    assert "correct-horse" not in (stored / "corrected.jsonl").read_text()
    with replay(stored / "corrected.jsonl") as played:
        freeze.corrected()
    (verdict,) = played.verdicts
    assert (verdict.tool_calls, verdict.findings[0].rule) == (1, "claim.unsupported_id")


@since("0.2.0")
def test_the_ledger_remembers_a_type(stored):
    guard = offrail.Guard("order-agent", "enforce", ledger=stored / "ledger.db")
    assert freeze.keyed_amount(guard, "99") == Decimal("12.50")


def test_every_row_of_the_database_decodes(stored):
    with closing(open_database(stored / "offrail.db")) as database, database.read() as connection:
        for table in metadata.sorted_tables:
            assert len(connection.execute(select(table)).all()) == connection.scalar(
                select(func.count()).select_from(table)
            )
        assert [unpack(content) for content in connection.scalars(select(records.c.content))]


def test_the_database_serves_all_that_it_held(stored):
    with Served(stored, config=(stored / "offrail.toml").read_text()) as server:
        problems = until(lambda: not (listed := server.get("/api/v1/problems"))["unindexed"] and listed)
        runs = [run["id"] for run in server.every("/api/v1/runs")]
        assert problems["runs"] == len(runs) >= 22
        for run in runs:
            assert server.get(f"/api/v1/runs/{run}/recording")["messages"]
            assert server.client.get(f"/runs/{run}").status_code == 200
        for run in ("looping", history.TRACE_ID):
            assert "loop.repeat" in {finding["rule"] for finding in server.get(f"/api/v1/runs/{run}")["findings"]}
        assert history.TRACE_ID in [run["id"] for run in server.every("/api/v1/runs", search="kettle")]
        assert "loop.repeat" in {problem["rule"] for problem in problems["items"]}
        assert [profile["state"] for profile in server.every("/api/v1/profiles")][-1] == "active"
        assert server.get("/api/v1/profiles/1/trial", since=0)["runs"] >= 21
        assert list(server.every("/api/v1/incidents"))
        assert server.client.get("/quality", params={"agent": "order-agent"}).status_code == 200
        if (stored / "answers.json").exists():
            said = json.loads((stored / "answers.json").read_text())
            assert history.lost(said, history.ask(server, said)) == []
            assert "ignored" in {problem["state"] for problem in problems["items"]}
