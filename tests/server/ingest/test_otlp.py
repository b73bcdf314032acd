"""OTLP/HTTP as the specification has it, and what late, repeated and odd spans do to a run."""

import gzip
import json
import random
import zlib

import pytest
from opentelemetry.proto.collector.trace.v1.trace_service_pb2 import (
    ExportTraceServiceRequest,
    ExportTraceServiceResponse,
)

from offrail.engine.engine import Engine
from offrail.formats.files import read_paths
from tests import outside, spans
from tests.server.rig import plain
from tests.spans import JSON, healthy, looping, trace_id

PROTOBUF = "application/x-protobuf"
RUN = trace_id(1)


def send(rig, body, kind=JSON, **headers):
    return rig.request("POST", "/v1/traces", content=body, headers={"Content-Type": kind} | headers)


def alarms(rig, run_id=RUN):
    return {found["rule"] for found in rig.get(f"/runs/{run_id}")["findings"] if found["severity"] != "info"}


def test_the_server_and_check_agree_on_every_capture(rig):
    folders = sorted(outside.data("otlp").glob("*/*/"))
    assert folders
    for folder in folders:
        for path in sorted(folder.iterdir()):
            assert send(rig, path.read_bytes(), JSON if path.suffix == ".json" else PROTOBUF).status_code == 200
        (recording,) = read_paths([folder])
        assert rig.get(f"/runs/{recording.info.id}") == plain(Engine().check(recording)), folder


def test_spans_in_any_order_and_any_number_of_times_give_one_verdict(rig):
    rig.traces(looping(1))
    expected = rig.get(f"/runs/{RUN}")
    for number in (2, 3, 4):
        shuffled = looping(number) * 2
        random.Random(number).shuffle(shuffled)
        for start in range(0, len(shuffled), 3):
            rig.traces(shuffled[start : start + 3])
        found = rig.get(f"/runs/{trace_id(number)}")
        assert [(f["rule"], f["step"]) for f in found["findings"]] == [
            (f["rule"], f["step"]) for f in expected["findings"]
        ]
        stored = rig.get(f"/runs/{trace_id(number)}/detail")["findings"]
        assert sorted(item["finding"]["id"] for item in stored) == sorted(f["id"] for f in found["findings"])
    assert rig.get("/stats") == {"spans_stored": 4 * len(looping(1)), "backlog": 0}
    assert rig.items("/fleet")[0]["runs_today"] == 4


def test_a_late_span_joins_its_run_even_after_a_restart(rig):
    whole = healthy(1, steps=3)
    rig.traces(whole[:2] + whole[4:])
    rig.restart(down_s=10)
    rig.traces(whole[2:4])
    rig.traces(whole[:2])
    verdict = rig.get(f"/runs/{RUN}")
    assert (verdict["steps"], verdict["tool_calls"], verdict["alarm"]) == (4, 3, False)
    assert [run["id"] for run in rig.items("/runs")] == [RUN]


def test_a_run_with_no_root_is_checked_at_once_and_later_closed_as_abandoned(rig):
    rig.traces(looping(1)[:-2])
    assert "loop.repeat" in alarms(rig)
    assert rig.summary(RUN)["outcome"] == "open"
    for _ in range(3):
        rig.advance(1300)
    assert rig.summary(RUN)["outcome"] == rig.get(f"/runs/{RUN}")["outcome"] == "abandoned"
    rig.traces(looping(1)[:2])
    assert rig.summary(RUN)["outcome"] == "abandoned"
    rig.traces(looping(1)[-2:])
    assert rig.summary(RUN)["outcome"] == "completed"


def test_a_long_trace_that_arrives_backwards_is_settled_by_a_timer(rig):
    calls = [
        spans.span(RUN, number, {"gen_ai.operation.name": "execute_tool", "gen_ai.tool.name": f"tool_{number}"})
        for number in range(2, 302)
    ]
    rig.traces(calls[10:])
    rig.traces(calls[:10])
    rig.advance(5)
    assert rig.get(f"/runs/{RUN}")["tool_calls"] == 300


def test_a_trace_of_web_requests_is_stored_but_is_no_run(rig):
    rig.traces([spans.span(RUN, 1, {"http.route": "/"})])
    assert rig.get("/stats")["spans_stored"] == 1
    assert rig.items("/runs") == rig.items("/agents") == []
    assert not rig.get(f"/runs/{RUN}")["alarm"]


def test_an_agent_named_only_by_the_root_pages_once(rig):
    whole = looping(1, **{"gen_ai.agent.name": "refunds"})
    rig.traces(whole[:-1])
    before = rig.incidents()
    rig.traces(whole[-1:])
    assert rig.incidents() == before != []
    assert (rig.summary(RUN)["agent"], rig.summary(RUN)["service"]) == ("refunds", "shop")
    assert {day["agent"]: day["runs"] for day in rig.items("/spend") if day["runs"]} == {"refunds": 1}


@pytest.mark.parametrize(("encoding", "squeeze"), [("gzip", gzip.compress), ("deflate", zlib.compress)])
def test_compressed_bodies_are_limited_once_unzipped(make_rig, encoding, squeeze):
    rig = make_rig({"limits": {"body_mb": 1}})
    headers = {"Content-Encoding": encoding}
    assert send(rig, squeeze(spans.request(healthy(1))), **headers).json() == {}
    assert send(rig, squeeze(b" " * 2**21), **headers).status_code == 413
    assert send(rig, b" " * 2**21).status_code == 413
    assert send(rig, b"not squeezed", **headers).status_code == 400
    assert send(rig, squeeze(spans.request(healthy(2)))[:-4], **headers).status_code == 400


def test_replies_are_in_the_type_received(rig):
    empty = send(rig, b"", PROTOBUF)
    assert (empty.status_code, empty.content, empty.headers["content-type"]) == (200, b"", PROTOBUF)
    broken = send(rig, b"\x0a\xff", PROTOBUF)
    assert (broken.status_code, broken.headers["content-type"]) == (400, PROTOBUF)
    assert broken.content.startswith(b"\x12")  # field 2 of google.rpc.Status
    assert "message" in send(rig, b"{").json()
    assert send(rig, b"[" * 100_000).status_code == 400
    assert send(rig, b"{}", "text/plain").status_code == 415
    assert send(rig, b"{}", **{"Content-Encoding": "br"}).status_code == 415


def test_one_bad_span_is_a_partial_success(rig):
    reply = rig.traces([*healthy(1), spans.span("not an id!", 1, {})]).json()
    assert reply["partialSuccess"]["rejectedSpans"] == "1"
    assert rig.get("/stats")["spans_stored"] == len(healthy(1))
    request = ExportTraceServiceRequest()
    request.resource_spans.add().scope_spans.add().spans.add(name="no ids")
    refused = ExportTraceServiceResponse.FromString(send(rig, request.SerializeToString(), PROTOBUF).content)
    assert refused.partial_success.rejected_spans == 1


def test_a_span_too_large_for_the_log_takes_no_other_with_it(rig):
    rig.service.log.largest_bytes = 2000
    small = healthy(1, steps=4)
    large = spans.span(RUN, 99, {"gen_ai.operation.name": "execute_tool", "gen_ai.tool.call.result": "word " * 1000})
    assert rig.traces([*small, large]).json()["partialSuccess"]["rejectedSpans"] == "1"
    assert rig.get("/stats")["spans_stored"] == len(small)


def test_text_and_numbers_that_databases_refuse_are_stored(rig):
    odd = "a\x00b \ud800 NaN"
    whole = spans.trace(RUN, [(odd, {"x": odd}, odd)] * 4, **{"gen_ai.agent.name": odd * 200})
    whole[0]["attributes"][-1]["value"] = {"intValue": str(2**63 - 1)}
    whole[2]["attributes"][-1]["value"] = {"intValue": str(2**63 - 1)}
    assert rig.traces(whole, service=odd, instance=odd * 200).json() == {}
    assert rig.get(f"/runs/{RUN}")["tool_calls"] == 4
    assert [run["id"] for run in rig.items("/runs", agent=rig.summary(RUN)["agent"])] == [RUN]
    assert rig.get("/health")["dropped_events"] == 0


def test_a_huge_inline_image_is_stored_as_a_stub(rig):
    image = "data:image/png;base64," + "QUJD" * 5_000_000
    rig.traces([*healthy(2, steps=24), spans.span(RUN, 1, {"openinference.span.kind": "TOOL", "output.value": image})])
    assert rig.get("/stats")["spans_stored"] == 51
    assert len(json.dumps(rig.get(f"/runs/{RUN}/recording"))) < 10_000


def test_a_backlog_turns_spans_away_but_not_heartbeats(make_rig):
    rig = make_rig({"limits": {"backlog": 5}})
    rig.paused = True
    rig.traces(looping(1))
    assert rig.get("/stats") == {"spans_stored": 14, "backlog": 14}
    rig.service.backlog = 14
    refused = send(rig, spans.request(healthy(2)))
    assert (refused.status_code, refused.headers["retry-after"]) == (503, "1")
    assert rig.beat() == []


def test_the_oldest_open_runs_are_closed_beyond_the_limit(make_rig):
    rig = make_rig({"limits": {"open_runs": 2}})
    for number in (1, 2, 3):
        rig.traces(healthy(number)[:2])
        rig.advance(5)
    assert [run["outcome"] for run in rig.items("/runs")] == ["open", "open", "abandoned"]


def test_a_trace_without_end_is_checked_only_up_to_a_limit(make_rig):
    rig = make_rig({"limits": {"trace_mb": 0.001}})
    whole = looping(1)
    for part in (whole[:8], whole[8:10], whole[10:]):
        rig.traces(part)
    verdict = rig.get(f"/runs/{RUN}")
    assert (verdict["steps"], verdict["alarm"], verdict["not_checked"][-1]["rule"]) == (4, True, "*")
    assert (rig.get("/stats")["spans_stored"], rig.get("/health")["dropped_events"]) == (len(whole), 6)
