"""Releases over time, on a fake clock, as the API and the pages tell of them."""

import random
import re
import shlex

import msgspec
import pytest

from offrail.engine.config import Config
from offrail.engine.engine import Engine
from offrail.fleet.drift.weeks import HOUR_S, WEEK_S
from offrail.model.events import Generation, Prompt, RunEnded, RunInfo, Status, ToolCall, ToolResult, Usage
from offrail.model.imports import ImportRequest, RecordedRun
from offrail.server.quality import collector, drift
from offrail.store.runs.spend import DAY_S
from tests import spans
from tests.server.quality.test_quality import USUAL, later


def runs(at, release, count=45, seconds=2, usd=0.01, crashes=0, error=None, prompt="Be kind.", model="m-1"):
    dice = random.Random(f"{at} {release}")
    for number in range(count):
        start, crashed = at - 600 + number, number < crashes * count
        end = start + seconds * dice.uniform(0.8, 1.2) * (0.1 if crashed else 1)
        usage = Usage(100, 10, usd=usd * dice.uniform(0.8, 1.2))
        events = [
            Prompt("system", prompt, at=start),
            Prompt("user", "Where is it?", at=start),
            Generation(None, (ToolCall("c", "track", "{}"),), usage, model=model, at=start),
            ToolResult("c", error or "in transit", Status.ERROR if error else Status.OK, at=start),
            *([] if crashed else [Generation(dice.choice(USUAL), usage=usage, model=model, at=end)]),
            RunEnded("failed" if crashed else "completed", at=end),
        ]
        yield RecordedRun(RunInfo(f"{dice.getrandbits(48):x}", "shop", release=release), events)


def serve(rig, release, **options):
    made = [rig.shipment(run.info, *run.events) for run in runs(rig.now, release, **options)]
    rig.send("/events", msgspec.structs.replace(made[0], entries=[entry for one in made for entry in one.entries]))


def steady_then(rig, first="v1", second="v2", **change):
    """Ten steady days, and then a day of the second release."""
    for days in (7, 3):
        serve(rig, first)
        later(rig, days * DAY_S)
    serve(rig, second, **change)
    later(rig, DAY_S)


def drift_incidents(rig):
    return [each for each in rig.items("/incidents", stage="open") if each["kind"].startswith(("drift", "quality"))]


def text(rig, path, status=200):
    reply = rig.request("GET", path, headers={"Accept": "text/html"})
    assert reply.status_code == status, reply.text
    return " ".join(re.sub(r"<[^>]+>", " ", reply.text).split())


@pytest.mark.parametrize(
    ("change", "said", "objective"),
    [
        ({"seconds": 40}, "Worse: median latency rose from", "latency"),
        ({"crashes": 0.7}, "Worse: crash rate rose from 0% to 71", "crashes"),
        ({"usd": 0.04}, "Worse: cost per run rose from", None),
    ],
)
def test_a_worse_release_is_said_plainly_and_accepting_it_holds(rig, change, said, objective):
    steady_then(rig, **change)
    [incident] = drift_incidents(rig)
    assert (incident["severity"], incident["title"][: len(said)]) == ("critical", said)
    assert "roll back" in incident["title"]
    page = text(rig, "/quality?agent=shop")
    assert re.findall(r"runs miss: (\w+)", page) == ([objective] if objective else [])
    assert "Accept the last week" not in page

    assert rig.post("/drift/baselines", agent="shop")["baselines"]["release"]["name"] == "v2"
    assert re.search(r"accepted Release v2, .*? is the baseline", text(rig, "/quality?agent=shop"))
    serve(rig, "v2", **change)
    later(rig, DAY_S)
    assert drift_incidents(rig) == []
    verdict, _, charts = text(rig, "/quality?agent=shop").partition("Trends")
    assert "No drift in" in verdict
    assert "worse" not in charts


def test_a_person_need_not_wait_for_a_backlog_as_the_job_does(rig):
    serve(rig, "v1")
    rig.advance(40)
    rig.service.backlog = 5000
    collector.collect(rig.service, rig.now)
    assert rig.get("/drift/trends", agent="shop")["releases"] == []
    assert drift.promote_baseline(rig.service, "shop", release="v1").active.runs == 45


def test_a_cheaper_release_opens_no_incident_and_one_with_no_name_is_detected(rig):
    steady_then(rig, None, None, usd=0.002, model="m-2")
    assert drift_incidents(rig) == []
    assert [release["name"] for release in rig.get("/drift/trends", agent="shop")["releases"]] == ["R1", "R2"]
    report = rig.get("/drift/comparison", agent="shop", before="R1", after="R2")
    assert (report["drifted"], report["overall"], report["reference_runs"]) == (True, "better", 90)
    assert "roll back" not in text(rig, "/quality?agent=shop")


def test_imported_history_is_charted_and_compared_and_pages_nobody(rig):
    serve(rig, "v2", count=3)
    later(rig, 60)
    worse = {"seconds": 30, "error": "Error: the depot is closed", "prompt": "Be kind. Ask the depot."}
    for days, release, options in ((2, "v2", worse), (20, "v1", {}), (13, "v1", {})):
        rig.send("/imports", ImportRequest(list(runs(rig.now - days * DAY_S, release, **options))))
    later(rig, 60)
    trends = rig.get("/drift/trends", agent="shop", by="day")
    assert [(day["runs"], round(day["latency_s"], -1)) for day in trends["items"]] == [
        (45, 0),
        (45, 0),
        (45, 30),
        (3, 0),
    ]
    assert [release["name"] for release in trends["releases"]] == ["v1", "v2"]

    report = rig.get("/drift/comparison", agent="shop", before="v1", after="v2")
    assert (report["overall"], report["prompt_diff"]) == ("worse", [" Be kind.", "+Ask the depot."])
    assert [each["change"] for each in report["problems"] if "depot" in each["title"]] == ["new"]
    latency = next(measure for measure in report["measures"] if measure["metric"] == "latency")
    assert latency["interval"][0] < latency["after"] - latency["before"] < latency["interval"][1]
    assert "gone track" in text(rig, "/compare?agent=shop&before=v2&after=v1")
    assert "v2 against v1" in text(rig, "/compare?agent=shop")
    assert "90 runs before and 48 after" in text(rig, "/compare?agent=shop&before_to=2027-01-05&after_from=2027-01-06")
    assert "runs in common" in text(rig, "/compare?agent=shop&before=v1&after=..", 400)
    assert "not a time such as" in text(rig, "/compare?agent=shop&before=v1&after=May..", 400)

    for _ in range(2):
        later(rig, WEEK_S)
    assert drift_incidents(rig) == []
    later(rig, 4 * WEEK_S)
    assert rig.items("/runs") == []
    assert sum(week["runs"] for week in rig.get("/drift/trends", agent="shop", by="week")["items"]) == 138
    expired = rig.get("/drift/comparison", agent="shop", before="v1", after="v2")
    assert (expired["overall"], expired["prompt_diff"]) == ("worse", [])
    assert {"problems", "system prompt"} <= {skipped["metric"] for skipped in expired["not_checked"]}


def test_a_rollback_is_marked_and_a_release_is_compared_over_all_its_runs(rig):
    for release in ("v1", "v2", "v1"):
        serve(rig, release, count=25)
        later(rig, HOUR_S)
    drift.look_now(rig.service, "shop")
    assert [release["name"] for release in rig.get("/drift/trends", agent="shop")["releases"]] == ["v1", "v2", "v1"]
    report = rig.get("/drift/comparison", agent="shop", before="v1", after="v2")
    assert (report["overall"], report["reference_runs"], report["current_runs"]) == ("same", 50, 25)


def test_a_trace_names_its_release(rig):
    for number, root in enumerate(({}, {"gen_ai.agent.version": "agent-7"}), 1):
        body = spans.request(spans.healthy(number, **root))
        version = b'{"key": "service.version", "value": {"stringValue": "2.0"}}, {"key": "service.name"'
        body = body.replace(b'{"key": "service.name"', version)
        rig.request("POST", "/v1/traces", content=body, headers={"Content-Type": spans.JSON}).raise_for_status()
        rig.advance(100)
    collector.collect(rig.service, rig.now)
    assert [release["name"] for release in rig.get("/drift/trends", agent="shop")["releases"]] == ["2.0", "agent-7"]


def test_an_unknown_agent_is_not_found(rig):
    for path in ("/quality", "/compare", "/api/v1/drift/trends"):
        assert "nobody" in text(rig, f"{path}?agent=nobody", 404)


def test_a_first_evaluation_that_fails_is_no_baseline_and_can_be_run_again(make_rig, tmp_path):
    golden, script = tmp_path / "golden.jsonl", tmp_path / "agent.sh"
    golden.write_text('{"input": 1, "expected": "yes"}\n')
    script.write_text("echo no")

    def quality(*words):
        table = {"golden": str(golden), "command": shlex.join(words), "agent": "shop", "repeats": 1}
        return {"evaluations": {"orders": table}}

    rig = make_rig(quality=quality("sh", str(script)))
    later(rig, 0)
    [first] = rig.items("/evaluations")
    assert (first["passed"], first["baseline"], rig.incidents()) == (False, False, ["evaluation.failed"])
    assert "roll back" not in rig.items("/incidents", stage="open")[0]["title"]
    assert rig.request("POST", "/api/v1/evaluations/1/promote").status_code == 400
    assert "critical shop Evaluation orders. Failed: no case passed." in text(rig, "/quality")
    assert re.search("Evaluation orders #1 .* This is not the baseline", text(rig, "/evaluations/1"))

    script.write_text("echo yes")
    rig.post("/evaluations/runs", name="orders")
    assert "about to start" in text(rig, "/quality?agent=shop")
    later(rig, 10)
    assert ([line["baseline"] for line in rig.items("/evaluations")], rig.incidents()) == ([True, False], [])
    assert "baseline Later evaluations are compared with this one" in text(rig, "/evaluations/2")
    assert rig.request("POST", "/api/v1/evaluations/runs", json={"name": "other"}).status_code == 404

    rig._engine = Engine(Config({"quality": quality("echo", "yes")}))
    rig.restart()
    later(rig, 20)
    assert len(rig.items("/evaluations")) == 3, "a corrected command does not wait for the next day"
