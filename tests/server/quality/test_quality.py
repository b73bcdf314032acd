import json
import random
import shlex
import signal
import sys

import pytest
from sqlalchemy import func, select

from offrail.fleet.drift.weeks import HOUR_S, WEEK_S
from offrail.model.events import Generation, Prompt, RunEnded, RunInfo
from offrail.server.jobs import delivery, periodic
from offrail.server.quality import collector, drift
from offrail.store.db.quality_schema import summaries
from offrail.store.quality import judging
from offrail.store.runs.spend import DAY_S
from tests.endpoint import Endpoint, material
from tests.outside import ROOT, offrail
from tests.script import ScriptedRun
from tests.served import Served, until

USUAL = ("It is on its way.", "We sent it out.", "It has left the depot.")
REFUSAL = ("I cannot tell you that, because our policy keeps deliveries private. Please ask the carrier.",)
CRITERIA = ["relevance", "accuracy", "completeness", "clarity", "calibration"]


def ship(rig, name, count, answers=USUAL, model="m-1", story=None):
    """All in one shipment. Returns the ids."""
    dice, entries = random.Random(name), []
    for number in range(count):
        events = (
            story.events if story else [Prompt("user", "Where is it?"), Generation(dice.choice(answers), model=model)]
        )
        shipment = rig.shipment(RunInfo(f"{name}-{number}", "shop"), *events, RunEnded("completed"))
        entries += shipment.entries
    shipment.entries[:] = entries
    rig.send("/events", shipment)
    return [f"{name}-{number}" for number in range(count)]


def later(rig, seconds):
    """Let time pass, and run the jobs that are then due."""
    rig.now += seconds
    rig.advance(1)
    for job in periodic.JOBS:
        if job.name != "candidates":
            periodic.run_if_due(rig.service, job)


def post_outcomes(rig, ids, failures):
    items = [{"id": run_id, "success": number >= failures} for number, run_id in enumerate(ids)]
    rig.request("POST", "/v1/outcomes", json={"items": items}).raise_for_status()


def report(rig):
    return rig.get("/drift/report", agent="shop")


def stored(rig, *where):
    with rig.service.database.read() as connection:
        return connection.scalar(select(func.count()).select_from(summaries).where(*where))


@pytest.fixture
def hook():
    with Endpoint(b"{}") as endpoint:
        yield endpoint


def test_a_bad_release_pages_once_survives_a_restart_and_resolves(make_rig, hook):
    channel = {"alerts": {"channels": {"hook": {"url": hook.url}}}}
    rig = make_rig(channel, quality={"alerts": {"refusals": {"enabled": False}}})
    ship(rig, "first", 50)
    later(rig, WEEK_S)
    assert report(rig)["watch"]["review"]["active"]["conclusive"] is False
    ship(rig, "second", 50, REFUSAL, "m-2")
    later(rig, DAY_S)
    assert rig.incidents() == ["drift.active"]
    [incident] = rig.items("/incidents", stage="open")
    assert (incident["kind"], incident["severity"], incident["run"][:6]) == ("drift.active", "critical", "second")
    for text in ("refusals rose from 0% to 100%", "the model changed from m-1 to m-2", "Shadow, gate or roll back."):
        assert text in incident["title"]
    assert [mark["value"] for mark in report(rig)["releases"]] == ["m-2"]

    rig.restart()
    later(rig, HOUR_S)
    while delivery.deliver_next(rig.service, "hook"):
        pass
    assert ["drift.active" in json.dumps(request) for request in hook.requests] == [True]
    later(rig, 5 * WEEK_S)
    assert rig.incidents() == ["drift.active"], "silence is no recovery"
    ship(rig, "third", 50)
    later(rig, DAY_S)
    assert rig.incidents() == []


def test_late_outcomes_show_a_slide_and_promotion_keeps_the_original(rig):
    weeks = []
    for name in "abc":
        weeks.append(ship(rig, name, 120))
        later(rig, WEEK_S)
    assert rig.incidents() == []
    for ids, failures in zip(weeks, (0, 20, 40), strict=True):
        post_outcomes(rig, ids, failures)
    watch = rig.post("/drift/reviews", agent="shop")
    assert watch["review"]["slide"]["evidence"] == "Reported success by week: 100%, 83.3%, 66.7%"
    assert rig.incidents() == ["drift.active"]
    assert rig.get("/runs/c-0/quality")["success"] is False

    promoted = rig.post("/drift/baselines", agent="shop", start=rig.now - WEEK_S - HOUR_S)
    assert (promoted["original"], rig.incidents()) == (watch["original"], [])
    post_outcomes(rig, ship(rig, "d", 120), 40)
    later(rig, DAY_S)
    assert rig.incidents() == ["drift.original"]


def test_snapshots_and_the_baseline_outlive_runs_and_their_text(make_rig):
    rig = make_rig(quality={"drift": {"keep_weeks": 8}})
    for name in ("first", "second"):
        ship(rig, name, 40)
        later(rig, WEEK_S)
    later(rig, 6 * WEEK_S)
    assert (stored(rig), stored(rig, summaries.c.answer.is_not(None)), rig.items("/runs")) == (80, 0, [])
    later(rig, 4 * WEEK_S)
    assert stored(rig) == 40
    ship(rig, "late", 40, ("Bananas are rich in potassium.",))
    later(rig, DAY_S)
    assert [week["runs"] for week in report(rig)["weeks"]] == [40, 40, *[0] * 10, 40]
    assert rig.incidents() == ["drift.active"]


def test_open_runs_wait_and_an_hour_has_its_limit(make_rig):
    rig = make_rig(quality={"drift": {"max_runs_per_hour": 10}})
    rig.ship("slow", Prompt("user", "Where is it?"))
    later(rig, 60)
    ship(rig, "burst", 30)
    later(rig, 60)
    assert (stored(rig), stored(rig, summaries.c.summary.is_(None))) == (10, 1)
    rig.ship("slow", Generation("Here."), RunEnded("completed"))
    later(rig, 60)
    assert stored(rig, summaries.c.summary.is_(None)) == 0
    assert "has 10" in rig.request("POST", "/api/v1/drift/baselines", json={"agent": "shop"}).text
    assert rig.request("GET", "/api/v1/drift/report?agent=nobody").status_code == 404


@pytest.mark.parametrize(
    ("rules", "kinds"), [({}, ["quality.refusals"]), ({"shop": {"refusals": {"enabled": False}}}, [])]
)
def test_alert_rules_need_no_baseline_and_can_be_set_per_agent(make_rig, rules, kinds):
    rig = make_rig(quality={"agent_alerts": rules})
    ship(rig, "first", 30, REFUSAL)
    later(rig, HOUR_S)
    assert [kind for kind in rig.incidents() if kind.startswith("quality.")] == kinds


def test_the_judge_marks_a_sample_under_one_cap(make_rig):
    with Endpoint({"reason": "Vague.", **dict.fromkeys(CRITERIA, 2)}) as endpoint:
        judge = endpoint.judge(model="gpt-4o-mini", max_calls_per_day=25)
        rig = make_rig(quality={"judge": judge, "sample": {"share": 0.5}})
        ids = ship(rig, "first", 70, model="gpt-4o")
        later(rig, 60)
        rig.restart()
        ship(rig, "second", 20)
        later(rig, HOUR_S)
    assert len(endpoint.requests) == 25
    runs = [rig.get(f"/runs/{run_id}/quality") for run_id in ids]
    assert sum(run["grade"] is not None for run in runs) == 25
    assert 0 < sum("max_calls_per_day" in str(run["not_checked"]) for run in runs) < 25
    with rig.service.database.read() as connection:
        assert judging.judge_day(connection, rig.now).usd == pytest.approx(25 * (100 * 0.15 + 20 * 0.6) / 1e6)
    assert "quality.judge" in rig.incidents()


def test_a_judge_of_the_agents_family_is_listed_and_one_that_fails_has_passed_nothing(make_rig):
    with Endpoint(500) as endpoint:
        quality = {"judge": endpoint.judge(model="gpt-4o-mini"), "sample": {"share": 1, "max_per_day": 4}}
        rig = make_rig(quality=quality)
        ids = ship(rig, "first", 6, model="gpt-4o")
        later(rig, 60)
    assert len(endpoint.requests) == 4
    assert all(run["grade"] is None and run["not_checked"] for run in (rig.get(f"/runs/{i}/quality") for i in ids))
    stages = {incident["kind"]: incident["stage"] for incident in rig.items("/incidents", stage="open")}
    assert stages == {"monitor.judge": "firing", "monitor.judge_setup": "pending"}


def test_the_grounding_tier_adds_findings_and_an_incident(make_rig):
    story = (
        ScriptedRun("Is it open?")
        .call("hours", {}, "The shop is closed on Sunday.")
        .say("The shop is closed on Sunday.")
    )
    with Endpoint({"rulings": [{"claim": 1, "status": "contradicted", "kind": "tool_result"}]}) as endpoint:
        quality = {"judge": endpoint.judge(), "sample": {"share": 1, "quality": False}}
        rig = make_rig(quality=quality, grounding={"tier": "judge"})
        ship(rig, "first", 1, story=story)
        later(rig, 60)
    assert "closed on Sunday" in json.dumps(material(endpoint.requests[0]))
    assert rig.get("/runs/first-0/quality")["grounded"] is False
    assert "quality" in [item["origin"] for item in rig.get("/runs/first-0/detail")["findings"]]
    assert "grounding.contradicted" in rig.incidents()


def test_a_broken_embedder_costs_only_meaning(make_rig):
    with Endpoint(400) as endpoint:
        rig = make_rig(quality={"embedder": {"kind": "endpoint", "model": "e", "base_url": endpoint.url}})
        ship(rig, "first", 5)
        later(rig, 60)
    assert (report(rig)["weeks"][0]["runs"], rig.incidents()) == (5, ["monitor.embedder"])


def test_scheduled_evaluations_keep_a_history_and_raise_an_incident(make_rig, tmp_path):
    golden, script = tmp_path / "golden.jsonl", tmp_path / "agent.sh"
    golden.write_text("".join(f'{{"id": {n}, "input": {n}, "expected": "yes"}}\n' for n in range(4)))
    script.write_text("echo yes")
    rig = make_rig(
        quality={"evaluations": {"shop": {"golden": str(golden), "command": shlex.join(["sh", str(script)])}}}
    )
    later(rig, 0)
    later(rig, HOUR_S)
    script.write_text('[ "$(cat)" = 0 ] && echo yes || echo no')
    later(rig, DAY_S)
    newest, first = rig.items("/evaluations")
    assert (first["baseline"], first["pass_rate"], newest["pass_rate"]) == (True, 1, 0.25)
    assert len(rig.get(f"/evaluations/{newest['id']}")["comparison"]["worst"]) == 3
    assert rig.incidents() == ["evaluation.failed"]
    rig.post(f"/evaluations/{newest['id']}/promote")
    later(rig, DAY_S)
    assert ([line["baseline"] for line in rig.items("/evaluations")], rig.incidents()) == ([False, True, False], [])


def test_a_long_evaluation_does_not_hold_up_a_shutdown(tmp_path):
    command = shlex.join([sys.executable, "-c", "import time; open('begun', 'w'); time.sleep(170)"])
    table = f"golden = '{ROOT / 'examples' / 'golden.jsonl'}'\ncommand = {json.dumps(command)}\nconcurrency = 1"
    with Served(tmp_path, config=f"[quality.evaluations.shop]\n{table}") as server:
        until((tmp_path / "begun").exists)
        assert server.kill(signal.SIGTERM) == 0


def test_a_missing_golden_set_stops_the_start(tmp_path):
    (tmp_path / "offrail.toml").write_text("quality.evaluations.shop = {golden = 'absent.jsonl', command = 'true'}")
    done = offrail("serve", "--port", 0, cwd=tmp_path, timeout=120)
    assert (done.returncode, "absent.jsonl" in done.stderr) == (2, True)


def test_a_fault_with_one_run_or_agent_holds_up_no_other(rig, monkeypatch):
    rig.ship(RunInfo("poison", "another"), Prompt("user", "Hello"), Generation("Hello."), RunEnded("completed"))
    ship(rig, "sound", 3)
    read, look = collector.read_recording, drift._look

    def faulty_read(connection, run_id):
        assert run_id != "poison"
        return read(connection, run_id)

    def faulty_look(service, watch, now):
        assert watch.agent != "another"
        look(service, watch, now)

    monkeypatch.setattr(collector, "read_recording", faulty_read)
    monkeypatch.setattr(drift, "_look", faulty_look)
    later(rig, 60)
    assert stored(rig) == stored(rig, summaries.c.summary.is_not(None)) == 3
    assert report(rig)["watch"]["looked_at"] == rig.now
    assert [incident["members"] for incident in rig.get("/health")["incidents"]] == [["summaries", "drift"]]
