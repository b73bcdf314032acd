"""Problems, search, and what a list of runs says of each."""

import json
import shutil

import pytest
from sqlalchemy import delete, update

from offrail.engine.engine import Engine
from offrail.formats.readers.chat import read_run
from offrail.model.events import Generation, HostedCall, RunEnded
from offrail.model.findings import Finding, Severity
from offrail.model.wire import Found
from offrail.server.operations.problems import index_earlier_runs
from offrail.store import retention
from offrail.store.db import schema
from offrail.store.runs import search
from tests.outside import ROOT
from tests.script import ScriptedRun
from tests.server.rig import Rig
from tests.spans import looping, trace_id

REFUSED = Finding("g", "gate.scope", 0, Severity.WARNING, "exact", "refund needs the scope payments", "refund")


def failing(rig, name, **options):
    run = ScriptedRun(f"Where is order {name}?", **options).call(
        "get_order", {"id": 7}, f"Error: Order {name}1 not found"
    )
    rig.ship(name, *run.recording().events)


def found(rig, words, **filters):
    return [run["id"] for run in rig.items("/runs", search=words, **filters)]


def states(rig):
    return [(problem["runs"], problem["state"]) for problem in rig.items("/problems")]


def test_a_resolved_problem_comes_back_and_an_ignored_one_does_not(rig):
    failing(rig, "a")
    [problem] = rig.items("/problems")
    rig.advance(5)
    assert rig.post(f"/problems/{problem['id']}/resolve")["state"] == "resolved"
    rig.advance(5)
    assert states(rig) == [(1, "resolved")]
    failing(rig, "b", clock=rig.now - 3600)  # its sender's clock is behind
    assert states(rig) == [(2, "came_back")]
    assert [run["id"] for run in rig.items("/runs", problem=problem["id"])] == ["a", "b"]
    rig.post(f"/problems/{problem['id']}/ignore")
    rig.advance(5)
    failing(rig, "c")
    assert states(rig) == [(3, "ignored")]
    assert rig.items("/problems", state="open") == rig.items("/problems", agent="other") == []
    assert rig.post(f"/problems/{problem['id']}/reopen")["state"] == "open"
    assert rig.request("POST", "/api/v1/problems/none/resolve").status_code == 404


def test_an_open_run_counts_once_across_batches_and_a_restart(rig):
    run = ScriptedRun("Find it")
    for number in range(3):
        sent = len(run.events) if number else 0
        rig.ship("a", *run.call("get", {"id": number}, f"Error: no row {number}").say(f"word{number}").events[sent:])
        rig.restart()
    assert [(problem["runs"], problem["count"]) for problem in rig.items("/problems") if not problem["rule"]] == [
        (1, 3)
    ]
    assert found(rig, "find word0 word2") == ["a"]


def test_a_traces_alarm_is_a_problem_and_its_start_is_its_own(rig):
    spans = looping(1)
    rig.traces(spans)
    assert "loop.repeat" in [problem["rule"] for problem in rig.items("/problems")]
    assert rig.summary(trace_id(1))["started_at"] < rig.now


def test_a_clock_that_runs_ahead_gives_no_start_in_the_future(rig):
    failing(rig, "a", clock=rig.now + 10**6)
    assert rig.summary("a")["started_at"] == rig.now


def test_a_guards_finding_is_an_alarm_in_the_list_and_the_download_until_it_is_marked_false(rig):
    run = ScriptedRun("Refund it").call("refund", {}, "no").say("I cannot.")
    rig.ship("a", *run.events[:3], Found(REFUSED))
    rig.ship("a", *run.events[3:], RunEnded())

    def downloaded():
        verdict = Engine().check(read_run(json.loads(rig.request("GET", "/download?run=a").text)))
        return [(finding.rule, finding.step) for finding in verdict.findings]

    [row] = rig.items("/runs", alarm=True)
    assert (row["request"], row["rules"], row["finding"]["message"]) == ("Refund it", ["gate.scope"], REFUSED.message)
    assert downloaded() == [("gate.scope", 0)]
    assert found(rig, "PAYMENTS refund") == ["a"]
    assert [problem["rule"] for problem in rig.items("/problems")] == ["gate.scope"]
    rig.post("/runs/a/findings/g")
    assert rig.items("/runs", alarm=True) == rig.items("/problems") == downloaded() == []
    rig.post("/runs/a/findings/g", false_alarm=False)
    assert rig.summary("a")["alarm"]


def test_a_mark_holds_while_the_run_goes_on(rig):
    run = ScriptedRun()
    for _ in range(3):
        run.call("get", {}, "same")
    rig.ship("a", *run.events)
    rig.post(f"/runs/a/findings/{rig.summary('a')['finding']['id']}")
    rig.ship("a", RunEnded())
    assert (rig.summary("a")["alarm"], rig.summary("a")["finding"], rig.get("/runs/a")["alarm"]) == (False, None, True)


@pytest.mark.parametrize("few", [0, 5000])
def test_search_finds_the_runs_that_hold_all_the_words(rig, monkeypatch, few):
    monkeypatch.setattr(search, "_SORTED_RUNS", few)
    arguments = json.dumps({"note": "first\nsecond Café"})
    rig.ship(
        "a", *ScriptedRun("Refund the LAMP").call("get_order", arguments, "Straße 请给我退款 A-1001").say("Sent").events
    )
    rig.advance(5)
    rig.ship("b", *ScriptedRun("Refund the kettle, not near").say("x" * 5000).events)
    for words in ("lamp REFUND", "sent lamp", "second", "CAFÉ", "strasse", "退款", "a-1001", "get_order", "lamp*"):
        assert found(rig, words) == ["a"], words
    assert found(rig, "refund") == ["b", "a"]
    assert found(rig, "refund", cursor=rig.get("/runs", search="refund", limit=1)["next"]) == ["a"]
    assert found(rig, "NOT NEAR") == found(rig, "x" * 5000) == found(rig, "b") == ["b"]
    for words in ("lamp kettle", "lamp OR kettle", "lam", "'; --", '"', "words:lamp", "\0", "lamp | kettle", "cafe"):
        assert found(rig, words) == [], words
    assert found(rig, "refund", agent="other") == []
    assert rig.request("GET", "/api/v1/runs", params={"search": " ".join(map(str, range(200)))}).status_code == 400


def test_search_pages_through_ids_and_words_by_the_start_that_the_runs_now_have(rig):
    for name, request in (("x", "Lamp"), ("lamp-1", "Kettle"), ("y", "Lamp"), ("lamp-2", "Lamp")):
        rig.ship(name, *ScriptedRun(request).say("Sent").events)
        rig.advance(5)
    with rig.service.database.write() as connection:
        connection.execute(update(schema.runs).where(schema.runs.c.id == "y").values(started_at=1.0))
        search.add_words(connection, {"y": set()})
    pages = [rig.get("/runs", search="lamp", limit=1)]
    while pages[-1]["next"]:
        pages.append(rig.get("/runs", search="lamp", limit=1, cursor=pages[-1]["next"]))
    assert [run["id"] for page in pages for run in page["items"]] == ["lamp-2", "lamp-1", "x", "y"]


def test_search_sees_the_calls_that_a_provider_ran(rig):
    rig.ship("a", Generation("Done", hosted=(HostedCall("1", "refund", '{"item": "lamp"}', "issued"),)))
    assert found(rig, "refund lamp issued") == ["a"]


def test_a_run_with_more_words_than_an_index_takes_is_still_found(rig):
    rig.ship("a", *ScriptedRun("lamp " + " ".join(f"{number:060}" for number in range(20_000))).events)
    assert found(rig, "lamp") == ["a"]


def test_without_content_nothing_of_it_is_indexed(make_rig):
    rig = make_rig({"storage": {"content": False}})
    failing(rig, "a")
    assert found(rig, "where") == []
    assert rig.summary("a")["request"] is None


def test_expired_runs_leave_the_problems_and_the_index(rig):
    failing(rig, "a")
    retention.expire(rig.service.database, rig.now + 1)
    failing(rig, "b")
    assert (states(rig), found(rig, "a1"), found(rig, "order")) == ([(1, "open")], [], ["b"])


def test_runs_stored_before_the_upgrade_are_read_in_the_background(rig):
    failing(rig, "a")
    rig.traces(looping(1))
    before = rig.get("/problems"), rig.items("/runs"), rig.items("/incidents")
    with rig.service.database.write() as connection:
        search.forget_words(connection, ["a", trace_id(1)])
        connection.execute(delete(schema.occurrences))
        connection.execute(update(schema.runs).values(unindexed=True, request=None, finding=None))
    assert rig.get("/problems") == {"items": [], "runs": 2, "unindexed": 2}
    index_earlier_runs(rig.service, rig.now)
    assert (rig.get("/problems"), rig.items("/runs"), rig.items("/incidents")) == before
    assert found(rig, "where order") == ["a"]


def test_the_first_releases_database_gets_its_problems_and_keeps_its_verdicts(tmp_path):
    rig = Rig(str(shutil.copy(ROOT / "tests/releases/0.1.0/offrail.db", tmp_path)))
    stored = rig.items("/runs")
    verdicts = [rig.get(f"/runs/{run['id']}") for run in stored]
    index_earlier_runs(rig.service, rig.now)
    listed = rig.get("/problems")
    assert (listed["unindexed"], listed["runs"]) == (0, len(stored))
    assert set() < {rule for run in stored for rule in run["rules"]} <= {problem["rule"] for problem in listed["items"]}
    assert [rig.get(f"/runs/{run['id']}") for run in stored] == verdicts
    asked = next(run for run in rig.items("/runs") if run["request"])
    assert asked["id"] in found(rig, asked["request"], limit=1000)
    rig.close()
