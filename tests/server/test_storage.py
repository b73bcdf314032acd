"""What the worker's transaction promises: once only, across restarts, faults and rival workers."""

import json

import pytest
from msgspec import structs

from offrail.engine.engine import Engine
from offrail.fleet.liveness import Instance
from offrail.footprint.rule import Rule
from offrail.formats.readers.chat import read_run
from offrail.model.events import Generation, Prompt, RunEnded, Usage
from offrail.model.findings import Check
from offrail.model.wire import Escalated, Held
from offrail.server.jobs import periodic
from offrail.server.worker import checking, tracker
from offrail.server.worker.worker import Worker
from offrail.store import retention
from offrail.store.db.schema import metadata
from offrail.store.log.partitions import Overtaken
from offrail.store.runs import assembler, run_rows
from tests import spans
from tests.script import ScriptedRun
from tests.server.rig import plain
from tests.spans import healthy, looping, trace_id

SECRET = "sk-proj-" + "a1B2c3D4" * 6


def loop_story(steps=6, name="run"):
    story = ScriptedRun(id=name, agent="shop", clock=1000)
    for _ in range(steps):
        story.call("get_order", {"id": 1}, "delivered")
    return story


def test_a_shipment_that_is_sent_again_changes_nothing(rig):
    story = loop_story()
    first, second = rig.shipment("run", *story.events[:5]), rig.shipment("run", *story.recording().events[5:])
    for shipment in (first, first, structs.replace(second, entries=first.entries + second.entries), second):
        rig.send("/events", shipment)
    assert rig.get("/runs/run") == plain(story.verdict())
    assert rig.items("/precision")[0]["alarms"] == len(story.verdict().findings)


def test_a_restart_replays_only_what_follows_the_snapshot(make_rig, monkeypatch):
    rig = make_rig({"storage": {"snapshot_events": 4}})
    story = loop_story()
    events = story.recording().events
    for event in events[:6]:
        rig.ship("run", event)
    rig.restart()
    replayed = []
    real = tracker.stored_payloads
    monkeypatch.setattr(tracker, "stored_payloads", lambda *given: replayed.append(given[2:]) or real(*given))
    rig.ship("run", *events[6:])
    assert replayed == [(4, 6)]
    assert rig.get("/runs/run") == plain(story.verdict())


def test_a_snapshot_that_cannot_be_read_is_replaced_by_a_replay(rig):
    story = loop_story()
    rig.ship("run", *story.events[:6])
    with rig.service.database.write() as connection:
        run_rows.save_snapshots(connection, {"run": b"from another release"})
    rig.restart()
    rig.ship("run", *story.recording().events[6:])
    assert rig.get("/runs/run") == plain(story.verdict())


def test_two_workers_that_take_turns_give_the_verdict_of_one(rig):
    workers = [rig.worker, Worker(rig.service)]
    story = loop_story()
    for turn, (event, span) in enumerate(zip(story.recording().events, looping(1), strict=True)):
        rig.worker = workers[turn % 3 == 0]
        rig.ship("run", event)
        rig.traces([span])
    rig.traces(looping(2))
    assert rig.get("/runs/run") == plain(story.verdict())
    assert rig.get(f"/runs/{trace_id(1)}")["score"] == rig.get(f"/runs/{trace_id(2)}")["score"] >= 1


def test_a_worker_that_wakes_up_late_commits_nothing(rig, monkeypatch):
    rig.paused = True
    rig.traces(looping(1))
    batch = rig.run(rig.service.log.take())
    real = checking.Checking._sum_up

    def overtaken_meanwhile(self, change):
        monkeypatch.undo()
        Worker(rig.service).process(batch)
        real(self, change)

    monkeypatch.setattr(checking.Checking, "_sum_up", overtaken_meanwhile)
    with pytest.raises(Overtaken):
        rig.worker.process(batch)
    rig.worker.process(batch)
    assert rig.get("/stats") == {"spans_stored": len(looping(1)), "backlog": 0}
    assert [(item["count"], item["stage"]) for item in rig.items("/incidents")] == [(1, "firing")]
    assert rig.items("/fleet")[0]["runs_today"] == 1


def test_a_record_that_trips_a_fault_is_set_aside_and_reported(rig, monkeypatch):
    real = checking.Checking._add

    def faulty(self, record, *rest):
        assert record.run != trace_id(2)
        real(self, record, *rest)

    monkeypatch.setattr(checking.Checking, "_add", faulty)
    rig.traces(healthy(1) + healthy(2) + healthy(3))
    assert {run["id"] for run in rig.items("/runs")} == {trace_id(1), trace_id(3)}
    health = rig.get("/health")
    assert (health["ok"], health["backlog"], health["dropped_events"]) == (False, 0, len(healthy(2)))
    assert [incident["kind"] for incident in health["incidents"]] == ["monitor.dropped"]


@pytest.mark.parametrize(("kind", "method"), [(assembler.RunAssembler, "close"), (Instance, "assess")])
def test_a_timer_that_trips_a_fault_stops_no_other_and_is_tried_again(rig, monkeypatch, kind, method):
    real = getattr(kind, method)

    def faulty(self, *given):
        assert getattr(self, "assembly", self).instance != "bad"
        return real(self, *given)

    for name in ("bad", "good"):
        rig.ship(name, Prompt("user", "Hello"), instance=name, interval_s=10)
    monkeypatch.setattr(kind, method, faulty)
    for _ in range(5):
        rig.advance(30)
    monkeypatch.undo()
    assert (rig.states()["good"], rig.summary("good")["outcome"]) == ("OFFLINE", "abandoned")
    assert rig.incidents() == ["agent.offline", "monitor.dropped"]
    for _ in range(8):
        rig.advance(200)
    assert rig.summary("bad")["outcome"] == "abandoned"


class Broken(Rule):
    checks = (Check("test.broken", "Always raises."),)

    def on_answer(self, run, step):
        raise KeyError("no")


def test_a_failing_rule_and_a_lossy_client_are_the_monitors_own_incidents(make_rig):
    rig = make_rig(rules=[Broken])
    rig.ship("run", Prompt("user", "Hello"), Generation("Hello."), dropped=3)
    rig.restart()
    rig.ship("run", RunEnded(), dropped=3)
    health = rig.get("/health")
    assert (health["rule_faults"], health["dropped_events"]) == (1, 3)
    assert {incident["kind"] for incident in health["incidents"]} == {"monitor.rules", "monitor.dropped"}
    assert [(agent["agent"], agent["open_incidents"]) for agent in rig.items("/fleet")] == [("shop", 0)]


def stored_bytes(rig):
    with rig.service.database.read() as connection:
        tables = [connection.exec_driver_sql(f"SELECT * FROM {name}").all() for name in metadata.tables]
    return repr([tuple(row) for rows in tables for row in rows]).encode()


def send_everywhere(rig, text):
    rig.traces(spans.trace(trace_id(1), [("get_order", {"key": text}, text)] * 4, answer=text))
    events = ScriptedRun(text).call("get_order", {"key": text}, text).say(text).events
    rig.ship("run", *events, Held("h", "refund", text, text), Escalated(text, {"steps": [{"text": text}]}))
    rig.hook("UserPromptSubmit", prompt=text)
    rig.hook("PostToolUse", tool_name="Bash", tool_input={"command": text}, tool_response=text)
    rig.hook("Notification", notification_type="permission_prompt", message=text)


def test_secrets_are_never_stored(rig):
    send_everywhere(rig, f"marker {SECRET}")
    assert b"marker" in stored_bytes(rig)
    assert SECRET.encode() not in stored_bytes(rig)


def test_with_content_off_loops_are_still_found(make_rig):
    rig = make_rig({"storage": {"content": False}})
    send_everywhere(rig, "a private matter")
    assert rig.summary(trace_id(1))["rules"] == ["loop.repeat"]
    assert b"private matter" not in stored_bytes(rig)


def test_a_downloaded_run_gives_the_same_verdict(rig):
    rig.traces(looping(1))
    rig.ship("run", *loop_story().recording("failed").events)
    for run_id in (trace_id(1), "run"):
        line = json.dumps(rig.get(f"/runs/{run_id}/recording"))
        assert plain(Engine().check(read_run(json.loads(line)))) == rig.get(f"/runs/{run_id}")


def test_retention_takes_old_finished_runs_and_nothing_else(rig):
    rig.traces(looping(1))
    rig.traces(healthy(2)[:2])
    rig.now += 100
    rig.traces(healthy(3))
    assert retention.expire(rig.service.database, rig.now - 50) == 1
    assert {run["id"] for run in rig.items("/runs")} == {trace_id(2), trace_id(3)}
    assert rig.items("/runs", rule="loop.repeat") == []
    assert rig.get("/stats")["spans_stored"] == 2 + len(healthy(3))
    rig.run(rig.service.log.trim(rig.now + 10_000))
    rig.restart()
    rig.traces(healthy(2)[2:])
    assert rig.get(f"/runs/{trace_id(2)}")["steps"] == 3


def test_an_agent_of_which_nothing_is_left_leaves_the_fleet(make_rig):
    rig = make_rig({"liveness": {"forget_after_s": 100}})
    rig.traces(healthy(1))
    rig.advance(200)
    rig.beat("stays")
    retention.expire(rig.service.database, rig.now)
    assert [agent["agent"] for agent in rig.items("/fleet")] == ["stays"]


def test_a_job_fires_once_in_each_period_and_its_failure_is_an_incident(rig):
    fired = []
    job = periodic.Job("count", 100, lambda service, now: fired.append(now) or periodic.run_if_due(service, job))
    assert [periodic.run_if_due(rig.service, job) for _ in range(2)] == [True, False]
    rig.restart(down_s=99)
    assert not periodic.run_if_due(rig.service, job)
    rig.now += 1
    assert periodic.run_if_due(rig.service, job)
    assert len(fired) == 2
    assert not periodic.run_if_due(rig.service, periodic.Job("off", 0, None))
    periodic.run_if_due(rig.service, periodic.Job("faulty", 100, lambda service, now: 1 / 0))
    assert rig.incidents() == ["monitor.jobs"]


@pytest.mark.parametrize("at", [1.8e12, 1e308, -1e308])
def test_a_time_in_no_calendar_still_exports(rig, at):
    reply = Generation("Hello.", usage=Usage(10, 5), model="gpt-4o", at=at)
    rig.ship("run", reply)
    assert read_run(rig.get("/runs/run/recording")).events[0] == reply
    assert rig.get("/health")["ok"]


def test_an_absurd_token_count_is_refused_and_not_acknowledged(rig):
    shipment = rig.shipment("run", *[Generation("Hello.", usage=Usage(2**63 - 1))] * 3)
    reply = rig.request("POST", "/v1/events", json=plain(shipment))
    assert reply.status_code == 400
    assert "token count" in reply.text
