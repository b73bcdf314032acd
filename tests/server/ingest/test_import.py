"""Recorded runs, sent to a server."""

import json
import time

import msgspec
import pytest

from offrail.engine.engine import Engine
from offrail.formats.readers.chat import write_run
from offrail.model.imports import ImportRequest, RecordedRun
from tests.outside import ROOT, free_port, offrail
from tests.script import ScriptedRun
from tests.served import Served
from tests.server.rig import plain

DAY_S = 86_400
KEY = "sk-" + "aB3d" * 9


def looping(name="loop", times=6, **options):
    run = ScriptedRun("Find my lamp", id=name, agent="shop", **options)
    for _ in range(times):
        run.call("get_order", {"id": 1}, "lamp")
    return run


def send(rig, *runs):
    request = ImportRequest([RecordedRun(run.info, run.recording().events) for run in runs])
    return [(result["id"], result["state"]) for result in rig.send("/imports", request)["results"]]


def test_an_imported_run_keeps_its_times_and_verdict_and_wakes_nobody(make_rig):
    rig = make_rig({"mode": "enforce"})
    run = looping(clock=rig.now - 3 * DAY_S)
    assert send(rig, run, looping("untimed")) == [("loop", "stored"), ("untimed", "stored")]
    rig.advance(4000)
    assert rig.get("/runs/loop") == plain(Engine().check(run.recording()))
    listed = [
        (each["id"], each["started_at"], each["source"], each["alarm"], each["halt"]) for each in rig.items("/runs")
    ]
    assert listed == [
        ("untimed", rig.now - 4000, "import", True, None),
        ("loop", run.events[0].at, "import", True, None),
    ]
    assert rig.items("/incidents") == rig.items("/agents") == []


def test_importing_again_adds_nothing_even_if_the_first_is_not_yet_checked(rig):
    request = msgspec.json.encode(ImportRequest([RecordedRun(looping().info, looping().recording().events)]))
    payload = rig._receiver.masked_import(msgspec.json.decode(request, type=ImportRequest).runs[0])
    rig.run(rig._receiver.store(rig._receiver.imported(payload, rig.now) * 2))
    rig.drain()
    assert send(rig, looping(), looping()) == [("loop", "known")] * 2
    assert [run["steps"] for run in rig.items("/runs")] == [6]
    assert [problem["runs"] for problem in rig.items("/problems")] == [1]


def test_a_log_that_has_grown_replaces_its_start_and_never_the_reverse(rig):
    short, long = looping(times=1, clock=rig.now - 100), looping(clock=rig.now - 100)
    assert [send(rig, run)[0][1] for run in (short, long, short, long)] == ["stored", "updated", "known", "known"]
    rig.restart()
    assert rig.get("/runs/loop/recording") == plain(write_run(long.recording()))
    assert [(run["steps"], run["alarm"]) for run in rig.items("/runs")] == [(6, True)]


def test_two_runs_with_one_id_are_both_kept(rig):
    first, (other, _) = send(rig, looping(), looping(times=1))
    assert first == ("loop", "stored")
    assert send(rig, looping(times=1)) == [(other, "known")]
    assert {run["id"]: run["steps"] for run in rig.items("/runs")} == {"loop": 6, other: 1}


def test_a_live_run_is_not_replaced_and_an_imported_session_can_go_on_live(rig):
    rig.ship("loop", *looping(times=1).events)
    assert send(rig, looping(), looping("session", 1)) == [("loop", "known"), ("session", "stored")]
    rig.hook("PreToolUse", tool_name="Read", tool_input={}, tool_use_id="c")
    assert (rig.summary("loop")["steps"], rig.summary("session")["source"]) == (1, "hook")
    assert rig.summary("session")["outcome"] == "open"


def test_a_run_larger_than_a_record_arrives_whole(rig):
    rig.service.log.largest_bytes = 300
    assert send(rig, looping(times=40)) == [("loop", "stored")]
    assert (rig.summary("loop")["steps"], rig.summary("loop")["outcome"]) == (40, "ended")
    huge = ScriptedRun("x" * 400, id="huge")
    assert send(rig, huge, looping("next")) == [("huge", "refused"), ("next", "stored")]


def test_secrets_are_masked_before_they_are_stored(rig):
    send(rig, ScriptedRun(f"Use {KEY}").call("get", {}, f"Error: {KEY} is revoked"))
    assert "aB3d" not in json.dumps([rig.get("/runs/run/recording"), rig.get("/runs"), rig.get("/problems")])
    assert rig.items("/runs", search=KEY) == []


@pytest.mark.parametrize("lines", [1, 2])
@pytest.mark.parametrize(
    ("kind", "status"), [("application/json", 400), ("application/x-protobuf", 400), ("text/plain", 415)]
)
def test_a_run_file_posted_as_traces_is_refused_with_the_way_to_send_it(rig, kind, status, lines):
    body = (json.dumps(write_run(looping().recording())) + "\n") * lines
    reply = rig.request("POST", "/v1/traces", content=body, headers={"Content-Type": kind})
    assert (reply.status_code, b"offrail import" in reply.content) == (status, True)


def test_the_command_imports_names_what_is_too_old_and_agrees_with_problems(tmp_path, db):
    examples, old = ROOT / "examples/runs.jsonl", tmp_path / "old.jsonl"
    ancient = (looping(name, clock=1_600_000_000).recording() for name in ("ancient", *"bcdefgh"))
    old.write_text("\n".join(json.dumps(write_run(run)) for run in ancient))
    with Served(tmp_path, db=db, config=f"[server.storage]\nkeep_days = {time.time() / DAY_S - 19_000}") as server:
        done = offrail("import", examples, old, "--server", server.url)
        assert done.returncode == 0, done.stderr
        assert "ancient is older than the server's retention: it ended on 2020-09-13" in done.stderr
        assert (done.stderr.count("is older"), " days: 8." in done.stdout) == (5, True)
        assert "Imported 7 runs" in done.stdout
        assert "Already there: 7" in offrail("import", examples, "--server", server.url).stdout
        stored = server.get("/api/v1/problems")["items"]
    listed = json.loads(offrail("problems", examples, "--format", "json").stdout)["problems"]
    same = ("id", "title", "runs", "count", "harm", "tokens_lost", "advice")
    assert [[each[key] for key in same] for each in stored] == [[each[key] for key in same] for each in listed] != []


def test_with_no_server_the_command_says_so():
    done = offrail("import", ROOT / "examples/runs.jsonl", "--server", f"http://127.0.0.1:{free_port()}")
    assert (done.returncode, "no server answers" in done.stderr) == (2, True)
