"""OTLP logs as the real programs sent them, against a scripted model.

`messages-*` and `details-*` are from opentelemetry-instrumentation-openai-v2 2.4b0, in its two forms of event. In the
first the refund succeeds, and in the second it fails. The rest are from Claude Code 2.1.358 and Codex 0.177.3.
"""

import json
import random
from pathlib import Path

import pytest
from google.protobuf.json_format import MessageToJson
from opentelemetry.proto.collector.logs.v1.logs_service_pb2 import ExportLogsServiceRequest
from sqlalchemy import select

from offrail.engine.engine import Engine
from offrail.formats.files import read_paths
from offrail.formats.readers import log_events
from offrail.formats.traces import otlp
from offrail.store.db.schema import records
from tests.formats.traces.spans import Live, alarms
from tests.server.rig import plain

CAPTURES = Path(__file__).parent / "captures"
PROTOBUF, JSON = "application/x-protobuf", "application/json"
COUNTS = ("steps", "tool_calls", "tool_errors", "input_tokens")


def captured(name):
    return (CAPTURES / f"{name}.pb").read_bytes()


def post(rig, signal, body, kind=PROTOBUF):
    return rig.request("POST", f"/v1/{signal}", content=body, headers={"Content-Type": kind})


def replay(rig, name, only="", order=list):
    for line in order((CAPTURES / f"{name}.jsonl").read_text().splitlines()):
        if only in line:
            post(rig, "logs" if "resourceLogs" in line else "traces", line, JSON).raise_for_status()


def the_run(rig):
    (run,) = rig.items("/runs")
    return rig.get(f"/runs/{run['id']}")


def checked(*names):
    (recording,) = read_paths([CAPTURES / name for name in names])
    return Engine().check(recording)


def one_each(body):
    for index in range(len(ExportLogsServiceRequest.FromString(body).resource_logs[0].scope_logs[0].log_records)):
        request = ExportLogsServiceRequest.FromString(body)
        listed = request.resource_logs[0].scope_logs[0].log_records
        del listed[index + 1 :], listed[:index]
        yield request.SerializeToString()


@pytest.mark.parametrize("order", [("logs", "traces"), ("traces", "logs")])
@pytest.mark.parametrize(("name", "found"), [("messages", set()), ("details", {"claim.false_success"})])
def test_events_join_their_spans_across_a_restart_as_they_do_in_files(rig, name, found, order):
    for signal in order:
        assert not rig.incidents()
        rig.restart()
        for _ in range(2):
            post(rig, signal, captured(f"{name}-{signal}")).raise_for_status()
    verdict = checked(*(f"{name}-{signal}.pb" for signal in order))
    assert (verdict.steps, verdict.tool_calls, alarms(verdict)) == (3, 2, found)
    assert the_run(rig) == plain(verdict)
    assert rig.get("/stats")["spans_stored"] == 4


@pytest.mark.parametrize("seed", range(30, 50))
def test_no_order_of_single_records_raises_a_false_alarm(seed):
    parts = [log_events.decode(body, json=False).spans for body in one_each(captured("messages-logs"))]
    system, *parts = parts  # nothing shows that a system prompt is missing from every call
    parts += [[span] for span in otlp.decode(captured("messages-traces"), json=False).spans]
    first = [part for part in parts if part[0].inputs == system[0].inputs]
    parts = [part for part in parts if part not in first] * 2
    random.Random(seed).shuffle(parts)
    live = Live(system[0].trace_id)
    for part in (system, *first, *parts):
        verdict = live.add(part)
        assert not (verdict and verdict.alarm)
    assert verdict == checked("messages-logs.pb", "messages-traces.pb")


def test_json_is_masked_and_other_records_are_dropped(rig):
    secret = "sk-ant-api03-" + "Zq7xK2mP9vL4" * 4
    body = MessageToJson(ExportLogsServiceRequest.FromString(captured("messages-logs"))).replace("broken", secret)
    assert post(rig, "logs", body, JSON).json() == {}
    other = {"resourceLogs": [{"scopeLogs": [{"logRecords": [{"body": {"stringValue": "a line of the app's"}}]}]}]}
    assert post(rig, "logs", json.dumps(other), JSON).json() == {}
    post(rig, "traces", captured("messages-traces"))
    assert the_run(rig)["tool_calls"] == 2
    with rig.service.database.read() as connection:
        stored = b"".join(connection.scalars(select(records.c.content)))
    assert b"arrived" in stored
    assert secret.encode() not in stored
    assert b"the app's" not in stored


def test_what_cannot_be_read_is_named(rig):
    assert post(rig, "logs", b"\xff\xff").status_code == 400
    assert "resourceLogs" in post(rig, "logs", '{"messages": []}', JSON).json()["message"]
    stray = {"resourceLogs": [{"scopeLogs": [{"logRecords": [{"eventName": "gen_ai.choice"}, 7]}]}]}
    assert post(rig, "logs", json.dumps(stray), JSON).json()["partialSuccess"]["rejectedLogRecords"] == "2"


def test_pages_name_the_setting_until_content_arrives(rig):
    post(rig, "traces", captured("messages-traces"))
    pages = ["/?agent=support", f"/runs/{the_run(rig)['id']}"]
    assert all("CAPTURE_MESSAGE_CONTENT" in rig.request("GET", page).text for page in pages)
    post(rig, "logs", captured("messages-logs"))
    assert not any("no content" in rig.request("GET", page).text for page in pages)


@pytest.mark.parametrize("order", [list, reversed])
@pytest.mark.parametrize(
    ("name", "counts", "rule"),
    [
        ("codex", [7, 6, 5, 7000], "loop.repeat"),
        ("claude-code", [12, 10, 5, 12000], "spiral.errors"),
        ("claude-code-traced", [12, 10, 5, 12000], "spiral.errors"),
    ],
)
def test_a_coding_agents_events_are_one_run_billed_once(rig, name, counts, rule, order):
    replay(rig, name, order=order)
    rig.restart()
    replay(rig, name, "resourceLogs")
    live, verdict = the_run(rig), checked(f"{name}.jsonl")
    assert [live[count] for count in COUNTS] == counts
    assert rule in alarms(verdict)
    assert live == plain(verdict)
    incidents = rig.incidents()
    rig.advance(1800)  # a person who has left is no hang
    assert set(rig.incidents()) <= set(incidents)


def test_events_with_a_trace_id_need_no_spans(rig):
    replay(rig, "claude-code-traced", "resourceLogs")
    assert [the_run(rig)[count] for count in COUNTS] == [12, 10, 5, 12000]


@pytest.mark.parametrize("name", ["claude-code", "claude-code-traced"])
def test_hooks_have_the_word_on_their_session(rig, name):
    (recording,) = read_paths([CAPTURES / f"{name}.jsonl"])
    rig.hook("UserPromptSubmit", recording.info.session, prompt="Change a.txt.")
    replay(rig, name)
    assert (the_run(rig)["id"], the_run(rig)["tool_calls"], rig.incidents()) == (recording.info.session, 0, [])
