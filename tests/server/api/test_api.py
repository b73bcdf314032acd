"""Lists, paging, precision and profiles."""

from urllib.parse import quote

import pytest

from offrail.formats.files import read_paths
from offrail.learned.profile import Profile
from offrail.model.events import Prompt, RunInfo
from offrail.server.operations import candidates
from tests.outside import ROOT
from tests.spans import healthy, looping, trace_id

AGENT = "support-agent"


def numbers(rig, **params):
    return [int(run["id"], 16) for run in rig.items("/runs", **params)]


def test_runs_are_filtered(rig):
    rig.traces(looping(1, **{"offrail.task": "refund", "gen_ai.conversation.id": "talk"}))
    rig.traces(healthy(0x20), service="other")
    rig.traces(looping(0x21)[:-1])
    start = rig.summary(trace_id(1))["started_at"]  # the spans' own, which all three share
    assert numbers(rig) == [0x21, 0x20, 1]
    assert numbers(rig, agent="shop") == numbers(rig, rule="loop.repeat") == numbers(rig, alarm=True) == [0x21, 1]
    assert numbers(rig, task="refund") == numbers(rig, search="talk") == [1]
    assert numbers(rig, until=start + 1) == numbers(rig, since=start) == [0x21, 0x20, 1]
    assert numbers(rig, until=start) == numbers(rig, since=start + 1) == []
    assert numbers(rig, outcome="open") == numbers(rig, rule="loop.repeat", outcome="open", since=start) == [0x21]
    assert numbers(rig, search=trace_id(0x20)[:-1]) == [0x21, 0x20]
    assert numbers(rig, search="%") == numbers(rig, agent="\x00") == []


@pytest.mark.parametrize("params", [{}, {"rule": "loop.repeat"}])
def test_pages_miss_and_repeat_nothing_while_runs_are_added(rig, params):
    rig.traces([span for number in range(1, 8) for span in looping(number)])
    seen, cursor = [], ""
    for added in range(100, 103):
        page = rig.get("/runs", limit=3, cursor=cursor, **params)
        seen += [int(run["id"], 16) for run in page["items"]]
        cursor = page["next"]
        rig.traces(looping(added))
    assert (seen, cursor) == ([7, 6, 5, 4, 3, 2, 1], None)
    assert rig.request("GET", "/api/v1/runs", params={"cursor": "made up"}).status_code == 400


def test_instances_are_paged_worst_first(rig):
    rig.beat(instance="left", exited=True)
    rig.beat(instance="z-dead", interval_s=1)
    rig.beat(instance="idle", interval_s=100)
    rig.advance(10)
    first = rig.get("/agents", limit=2)
    rest = rig.items("/agents", cursor=first["next"])
    assert [item["instance"] for item in first["items"] + rest] == ["z-dead", "idle", "left"]
    assert [item["instance"] for item in rig.items("/agents", state="IDLE")] == ["idle"]
    assert rig.items("/fleet")[0]["instances"] == {"OFFLINE": 2, "IDLE": 1}


@pytest.mark.parametrize(
    ("body", "cause"),
    [
        (b'{"agent": "a", "instance": "b"}', "interval_s"),
        (b'{"agent": "a", "instance": "b", "interval_s": -1}', "interval_s"),
        (b'{"x": ' + b"[" * 200 + b"]" * 200 + b"}", "nested"),
        (b"[" * 100_000, "nested"),
        (b"\xff", "Heartbeat"),
    ],
    ids=["missing", "negative", "deep", "very deep", "binary"],
)
def test_a_bad_heartbeat_is_refused_with_its_cause(rig, body, cause):
    reply = rig.request("POST", "/v1/heartbeats", content=body)
    assert reply.status_code == 400
    assert cause in reply.json()["detail"]


def test_a_body_from_a_file_may_start_with_a_byte_order_mark(rig):
    body = '{"agent": "shop", "instance": "one", "interval_s": 30}\r\n'.encode("utf-8-sig")
    assert rig.request("POST", "/v1/heartbeats", content=body).status_code == 200


def test_false_alarms_lower_a_rules_precision_and_outlast_late_spans(rig):
    whole = looping(1, steps=3)
    rig.traces(whole[:-1])
    rig.traces(looping(2, steps=3))
    (finding,) = rig.get(f"/runs/{trace_id(1)}")["findings"]
    path = f"/runs/{trace_id(1)}/findings/{finding['id']}"
    assert rig.post(path)["false_alarm"]
    assert rig.post(path)["false_alarm"]
    rig.traces(whole[-1:], service="renamed")
    assert rig.get(f"/runs/{trace_id(1)}/detail")["findings"][0]["false_alarm"]
    assert rig.items("/precision") == [{"rule": "loop.repeat", "alarms": 2, "false_alarms": 1, "precision": 0.5}]
    rig.post(path, false_alarm=False)
    assert rig.items("/precision")[0]["precision"] == 1


def test_a_candidate_is_fitted_from_healthy_runs_and_counts_only_once_promoted(rig):
    examples = {run.info.id: run for run in read_paths([ROOT / "examples" / "runs.jsonl"])}

    def ship(name, recording):
        rig.ship(RunInfo(name, AGENT, recording.info.task), *recording.events)
        return rig.summary(name)

    ship("loop", examples["loop"])
    assert "no healthy run" in rig.request("POST", "/api/v1/profiles", json={"agent": AGENT}).text
    for recording in read_paths([ROOT / "examples" / "healthy.jsonl"]):
        ship(recording.info.id, recording)
    rig.now += 1
    candidates.fit_all(rig.service, rig.now)
    candidates.fit_all(rig.service, rig.now)
    (first,) = rig.items("/profiles")
    assert (first["state"], first["runs"]) == ("candidate", 40)
    assert Profile.from_bytes(rig.request("GET", f"/api/v1/profiles/{first['version']}/file").content).runs == 40

    odd = examples["skipped-policy"]
    assert not ship("before", odd)["alarm"]
    assert "before" in rig.get(f"/profiles/{first['version']}/trial")["newly_flagged"]
    rig.post(f"/profiles/{first['version']}/promote")
    after = ship("after", odd)
    assert (after["alarm"], after["profile"]) == (True, first["version"])

    for finding in rig.get("/runs/after")["findings"]:
        rig.post(f"/runs/after/findings/{finding['id']}")
    rig.post("/runs/before/halt")
    second = rig.post("/profiles", agent=AGENT)
    assert second["runs"] == 41  # with the run that was cleared, and without the one that was halted
    rig.post(f"/profiles/{second['version']}/promote")
    assert rig.post("/profiles/roll-back", agent=AGENT)["version"] == first["version"]
    assert rig.post("/profiles/roll-back", agent=AGENT) is None
    assert not ship("at last", odd)["alarm"]


@pytest.mark.parametrize("run_id", ["suite/case 1", "a%2Fb?#", "../halt", "häft"])
def test_any_run_id_can_be_named_in_a_path(rig, run_id):
    rig.ship(run_id, Prompt("user", "Hello"))
    assert rig.post(f"/runs/{quote(run_id, safe='')}/halt")["id"] == run_id
