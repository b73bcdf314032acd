"""Halts, breakers, held calls, hooks and incidents, through the API."""

from offrail.model.events import Generation, Prompt, RunEnded, RunInfo, Usage
from offrail.model.findings import Finding, Severity
from offrail.model.wire import Confirmed, Escalated, Found, Held, Released, Repair
from offrail.server.jobs import delivery
from tests.outside import free_port
from tests.spans import looping, trace_id

START = Prompt("user", "Do the task.")


def child(name, parent):
    return RunInfo(name, "helper", parent=parent)


def halts(directives):
    return {directive["run"]: directive["id"] for directive in directives if directive["type"] == "halt"}


def test_a_halt_covers_children_and_is_requested_until_confirmed(rig):
    rig.ship("parent", START)
    rig.ship(child("early", "parent"), START)
    rig.ship(child("over", "parent"), START, RunEnded("completed"))
    rig.ship("other", START)
    assert rig.post("/runs/parent/halt", reason="too dear")["halt"] == "requested"
    rig.ship(child("late", "over"), START)
    assert halts(rig.beat()).keys() == {"parent"}
    ordered = halts(rig.beat("helper"))
    assert ordered.keys() == {"early", "late"}
    rig.restart()
    rig.ship(child("early", "parent"), Confirmed(ordered["early"]))
    assert halts(rig.beat("helper")).keys() == {"late"}
    states = {run["id"]: run["halt"] for run in rig.items("/runs")}
    assert states == {
        "parent": "requested",
        "early": "confirmed",
        "over": "confirmed",
        "late": "requested",
        "other": None,
    }


def test_a_run_that_its_guard_halted_takes_its_children_with_it(rig):
    rig.ship("parent", START)
    rig.ship(child("child", "parent"), START)
    rig.ship("parent", RunEnded("halted"))
    assert halts(rig.beat("helper")).keys() == {"child"}


def test_runs_that_are_each_others_parents_can_be_halted(rig):
    rig.ship(child("a", "b"), START)
    rig.ship(child("b", "a"), START)
    rig.post("/runs/a/halt")
    assert halts(rig.beat("helper")).keys() == {"a", "b"}


def test_a_budget_sums_over_children_in_other_processes(make_rig):
    rig = make_rig({"mode": "enforce"}, budget={"tokens": 1000})
    rig.ship("parent", START)
    for number in range(3):
        assert rig.summary("parent")["halt"] is None
        rig.ship(child(f"c{number}", "parent"), START, Generation("Working.", usage=Usage(400)), instance=f"{number}")
    assert {run["halt"] for run in rig.items("/runs")} == {"requested"}
    assert rig.incidents() == ["budget.tokens"]


def test_a_whole_instance_can_be_halted(rig):
    rig.beat()
    rig.post("/instances/halt", agent="shop", instance="one")
    assert [directive["type"] for directive in rig.beat()] == ["halt"]
    rig.beat(exited=True)
    assert rig.beat() == []  # the next process of that name is not the one that was halted
    assert rig.request("POST", "/api/v1/instances/halt", json={"agent": "shop", "instance": "x"}).status_code == 404


def test_halting_an_instance_stops_its_session_and_no_other(rig):
    for session in ("halted", "other"):
        rig.hook("UserPromptSubmit", session, prompt="Fix the tests")
    rig.post("/instances/halt", agent="claude-code", instance="halted")
    assert rig.hook("PreToolUse", "halted", tool_name="Bash")["continue"] is False
    assert rig.hook("PreToolUse", "other", tool_name="Bash") == {}


def test_a_breaker_is_shared_by_instances_and_closes_after_probes(rig):
    def admit(run):
        return rig.send("/admissions", {"agent": "shop", "run": run})

    for number in range(10):
        assert admit(f"r{number}")["allowed"]
        rig.ship(f"r{number}", START, RunEnded("failed"), instance=f"{number % 2}")
    rig.restart()
    assert not admit("next")["allowed"]
    assert rig.beat(instance="new") == [{"type": "breaker", "state": "open", "retry_after_s": 300}]
    assert rig.incidents() == ["agent.breaker"]
    rig.now += 300
    assert [admit(f"p{number}")["allowed"] for number in range(4)] == [True, True, True, False]
    for number in range(3):
        rig.ship(f"p{number}", START, Generation("Hello."), RunEnded("completed"))
    assert admit("next")["state"] == "closed"
    assert "agent.breaker" not in rig.incidents()


def test_a_breaker_can_be_closed_by_hand(rig):
    rig.traces([span for number in range(1, 12) for span in looping(number)])
    assert rig.items("/fleet")[0]["breaker"] == "open"
    rig.post("/breakers/reset", agent="shop")
    assert rig.items("/fleet")[0]["breaker"] == "closed"


def test_a_held_call_is_answered_once(rig):
    rig.ship("run", START, Held("h1", "refund", "{}"), Held("h2", "refund"), Held("h3", "refund"))
    holds = {hold["name"]: hold["id"] for hold in rig.items("/holds")}
    assert (rig.states(), rig.incidents()) == ({"one": "WAITING"}, ["run.held"] * 3)
    assert rig.post(f"/holds/{holds['h1']}/approve")["state"] == "approved"
    assert rig.request("POST", f"/api/v1/holds/{holds['h1']}/deny").status_code == 400
    assert [(answer["hold"], answer["approved"]) for answer in rig.beat()] == [("h1", True)]
    rig.ship("run", Released("h2", "expired"), RunEnded("completed"))
    assert (rig.items("/holds"), rig.incidents(), rig.beat()) == ([], [], [])


def test_repairs_and_escalations_are_kept_and_counted(rig):
    rig.ship("run", START, Repair(1, "output.schema"), Escalated("gave up", {"tried": 2}), RunEnded("failed"))
    assert [note["type"] for note in rig.get("/runs/run/detail")["notes"]] == ["repair", "escalated"]
    assert rig.incidents("firing") == ["run.escalated"]
    metrics = rig.request("GET", "/metrics").text
    assert 'offrail_boundary_rate{boundary="escalations"} 1.0' in metrics
    assert 'offrail_runs_total{outcome="failed"} 1.0' in metrics


def repeat_call(rig, number, **fields):
    call = {"tool_name": "Bash", "tool_input": {"command": "ls"}, "tool_use_id": f"t{number}", **fields}
    return [rig.hook("PreToolUse", **call), rig.hook("PostToolUse", tool_response="a.txt", **call)]


def test_an_observing_server_never_objects_to_a_hook(rig):
    rig.hook("UserPromptSubmit", prompt="List the files.")
    assert [reply for number in range(8) for reply in repeat_call(rig, number)] == [{}] * 16
    assert rig.summary("session")["rules"] == ["loop.repeat"]


def test_an_enforcing_server_nudges_then_halts_until_a_person_takes_over(make_rig):
    rig = make_rig({"mode": "enforce"})
    rig.hook("UserPromptSubmit", prompt="List the files.")
    replies = [reply for number in range(8) for reply in repeat_call(rig, number) if reply]
    assert "loop.repeat" in replies[0]["hookSpecificOutput"]["additionalContext"]
    assert all(reply["continue"] is False for reply in replies[1:])
    assert repeat_call(rig, 9, agent_id="sub")[0]["hookSpecificOutput"]["permissionDecision"] == "deny"
    assert rig.summary("session")["halt"] == "requested"
    rig.hook("Stop")
    assert rig.summary("session")["halt"] == "confirmed"
    assert rig.hook("UserPromptSubmit", prompt="Try something else.") == {}
    rig.post("/runs/session/halt")
    assert repeat_call(rig, 10)[0]["continue"] is False


def test_a_new_prompt_does_not_lift_the_halt_of_a_spent_budget(make_rig):
    rig = make_rig({"mode": "enforce"}, budget={"calls": 1})
    repeat_call(rig, 1)
    assert repeat_call(rig, 2)[0]["continue"] is False
    assert rig.hook("UserPromptSubmit", prompt="Go on.")["continue"] is False


def found(rule, severity="warning"):
    basis = "statistical" if rule.startswith("learned.") else "exact"
    return Found(Finding(f"{rule} {severity}", rule, 0, Severity(severity), basis, f"{rule} fired"))


def test_one_bad_run_opens_one_incident_under_its_gravest_finding(rig):
    rig.ship("run", START, found("learned.bound"), found("learned.order"))
    rig.ship("run", found("claim.false_success"), found("learned.total"))
    assert [(each["kind"], each["title"]) for each in rig.items("/incidents")] == [
        ("learned", "claim.false_success fired")
    ]
    rig.ship("run", found("loop.repeat", "critical"), Escalated("gave up"))
    assert [(each["rule"], each["count"]) for each in rig.items("/incidents")] == [("loop.repeat", 1)]


def test_an_incident_that_another_run_opened_hides_no_new_kind_of_failure(rig):
    rig.ship("noisy", START, found("learned.bound"))
    rig.ship("bad", START, found("learned.order"), found("loop.repeat"), found("claim.false_success"))
    rig.ship("again", START, found("loop.repeat"), found("learned.bound"))
    assert {each["rule"]: each["members"] for each in rig.items("/incidents", stage="firing")} == {
        "learned.bound": ["noisy", "again"],
        "loop.repeat": ["bad", "again"],
    }


def test_an_incident_is_acknowledged_muted_and_resolved(rig):
    rig.traces(looping(1))
    rig.traces(looping(2))
    (incident,) = rig.items("/incidents")
    assert incident["members"] == [trace_id(1), trace_id(2)]
    path = f"/incidents/{incident['id']}"
    assert (rig.post(f"{path}/acknowledge")["stage"], rig.get(path)["by"]) == ("acknowledged", "local")
    assert rig.post(f"{path}/mute", for_s=100)["stage"] == "muted"
    assert rig.post(f"{path}/resolve")["stage"] == "resolved"
    rig.traces(looping(3))
    assert rig.incidents("muted") == ["loop.repeat"]
    rig.advance(100)
    assert rig.incidents("firing") == ["loop.repeat"]
    rig.advance(1800)
    assert rig.incidents() == []


def test_alerts_wait_in_the_outbox_with_backoff_and_keep_their_order(make_rig, monkeypatch):
    channels = {"ops": {"url": f"http://127.0.0.1:{free_port()}/", "about": "agents"}}
    rig = make_rig({"alerts": {"channels": channels}})
    rig.traces(looping(1))
    rig.post(f"/incidents/{rig.items('/incidents')[0]['id']}/resolve")
    for wait_s in (0, 1, 1, 4):
        rig.now += wait_s
        assert not delivery.deliver_next(rig.service, "ops")
    assert 'offrail_deliveries_total{result="failed"} 3.0' in rig.request("GET", "/metrics").text
    assert rig.incidents() == ["monitor.deliveries"]
    rig.restart(down_s=8)
    sent = []
    monkeypatch.setattr(rig.service.notifier, "deliver", lambda channel, notice: sent.append(notice.resolved))
    while delivery.deliver_next(rig.service, "ops"):
        pass
    assert (sent, rig.incidents(), rig.get("/health")["undelivered_alerts"]) == ([False, True], [], 0)
