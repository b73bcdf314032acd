"""One cause gives one incident and one page, and an incident says only what still holds."""

import pytest

from offrail.model.drift import Period
from offrail.model.events import Prompt, RunEnded
from offrail.model.findings import Finding, Severity
from offrail.model.wire import Escalated, Found, Held
from offrail.server.quality.collector import collect
from offrail.store.db.schema import outbox
from offrail.store.quality.summaries import read
from tests.outside import free_port
from tests.spans import looping, trace_id

START = Prompt("user", "Do the task.")


@pytest.fixture
def rig(make_rig):
    """Nothing delivers, so the outbox keeps every page."""
    return make_rig({"alerts": {"channels": {"pager": {"url": f"http://127.0.0.1:{free_port()}"}}}})


def pages(rig):
    with rig.service.database.read() as connection:
        notices = [row.notice for row in connection.execute(outbox.select().order_by(outbox.c.id))]
    return ["resolved" if notice.resolved else notice.incident.title for notice in notices]


def found(rule, severity=Severity.CRITICAL, tool=None):
    return Found(Finding(f"{rule}-{tool}", rule, 0, severity, "exact", f"{rule} fired", tool))


def only(rig, stage="open"):
    (incident,) = rig.items("/incidents", stage=stage)
    return incident


@pytest.mark.parametrize("action", [None, "acknowledge", "mute"])
def test_an_escalation_joins_the_incident_of_its_cause(rig, action):
    rig.ship("first", START, found("loop.repeat"), Escalated("it loops"))
    if action:
        rig.post(f"/incidents/{only(rig)['id']}/{action}")
    rig.ship("second", START, found("loop.repeat"), Escalated("it loops"))
    assert (only(rig)["members"], pages(rig)) == (["first", "second"], ["loop.repeat fired"])


@pytest.mark.parametrize("halt", [("/runs/run/halt", {}), ("/instances/halt", {"agent": "shop", "instance": "one"})])
def test_a_persons_halt_opens_no_incident(rig, halt):
    rig.ship("run", START)
    rig.post(halt[0], **halt[1])
    rig.ship("run", found("gate.stopped"), Escalated("halted"), RunEnded("halted"))
    assert rig.incidents() == []


def test_departures_from_a_profile_are_told_apart_by_check_and_tool(rig):
    for run in ("down", "still-down"):
        rig.ship(run, START, found("learned.failure", Severity.WARNING, "get_order"), found("spiral.errors"))
    rig.ship("corrupt", START, found("learned.shape", Severity.WARNING, "get_order"))
    assert {each["rule"]: each["members"] for each in rig.items("/incidents")} == {
        "spiral.errors": ["down", "still-down"],
        "learned.shape": ["corrupt"],
    }


def test_muting_one_departure_from_a_profile_leaves_the_others_to_page(rig):
    rig.ship("down", START, found("learned.failure", Severity.WARNING, "get_order"), found("loop.repeat"))
    rig.post(f"/incidents/{only(rig)['id']}/mute")
    rig.ship("corrupt", START, found("learned.shape", Severity.WARNING, "get_order"))
    assert [mute["kind"] for mute in rig.items("/mutes")] == ["loop.repeat", "learned.failure"]
    assert only(rig, "firing")["rule"] == "learned.shape"


def test_each_held_call_pages_and_is_resolved_by_its_own_answer(rig):
    rig.ship("a", START, Held("1", "refund"))
    rig.ship("b", START, Held("2", "wire"))
    (first,) = [hold for hold in rig.items("/holds") if hold["tool"] == "refund"]
    rig.post(f"/holds/{first['id']}/approve")
    assert only(rig)["title"] == "A call of wire waits for approval"
    assert pages(rig) == ["A call of refund waits for approval", only(rig)["title"], "resolved"]


def test_the_title_passes_on_when_its_instance_recovers(rig):
    for name in ("one", "two"):
        rig.beat(instance=name)
    rig.advance(100)
    gone = only(rig)["instance"]
    rig.beat(instance=gone)
    assert {only(rig)["instance"], only(rig)["title"].partition(":")[0]} == {"one", "two"} - {gone}


def test_a_mute_keeps_the_acknowledgement_and_is_listed_past_its_incident(rig):
    rig.ship("run", START, found("loop.repeat"))
    path = f"/incidents/{only(rig)['id']}"
    rig.post(f"{path}/acknowledge")
    rig.post(f"{path}/mute", for_s=86_400)
    assert rig.post(f"{path}/mute", for_s=0)["stage"] == "acknowledged"
    rig.post(f"{path}/mute", for_s=86_400)
    rig.post(f"{path}/resolve")
    assert rig.items("/mutes") == [{"agent": "shop", "kind": "loop.repeat", "until": rig.now + 86_400}]
    rig.post("/mutes/lift", agent="shop", kind="loop.repeat")
    rig.ship("next", START, found("loop.repeat"))
    assert (rig.items("/mutes"), only(rig)["stage"]) == ([], "firing")


def test_a_resolve_is_taken_back_unless_the_cause_has_gone(rig):
    rig.beat()
    rig.advance(100)
    incident = only(rig)
    path = f"/incidents/{incident['id']}"
    rig.post(f"{path}/resolve")
    assert rig.post(f"{path}/reopen")["stage"] == "firing"
    assert pages(rig) == [incident["title"], "resolved", incident["title"]]
    rig.post(f"{path}/resolve")
    rig.beat()
    assert rig.request("POST", f"/api/v1{path}/reopen").status_code == 400


def mark_all(rig, run, false_alarm=True):
    for item in rig.get(f"/runs/{run}/detail")["findings"]:
        rig.post(f"/runs/{run}/findings/{item['finding']['id']}", false_alarm=false_alarm)


def test_an_incident_follows_the_alarms_that_are_not_marked_false(rig):
    rig.ship("mild", START, found("loop.repeat", Severity.WARNING))
    rig.ship("grave", START, found("loop.repeat"))
    mark_all(rig, "grave")
    assert (only(rig)["severity"], only(rig)["run"]) == ("warning", "mild")
    mark_all(rig, "mild")
    assert (rig.incidents(), pages(rig)[-1]) == ([], "resolved")
    mark_all(rig, "grave", false_alarm=False)
    assert only(rig)["severity"] == "critical"


@pytest.mark.parametrize("summarised_first", [True, False])
def test_a_run_with_only_false_alarms_is_no_failure_in_drift(rig, summarised_first):
    rig.traces(looping(1))
    rig.advance(60)
    if summarised_first:
        collect(rig.service, rig.now)
    mark_all(rig, trace_id(1))
    collect(rig.service, rig.now)
    with rig.service.database.read() as connection:
        (summary,) = read(connection, "shop", Period(0, rig.now), 10)
    assert (summary.flags["success"], summary.flags["findings"], summary.labels["rules"]) == (True, False, ())
