"""What must hold of a server after any mishap."""

from collections import Counter, defaultdict

from offrail.engine.engine import Engine
from offrail.formats.traces import otlp
from offrail.formats.traces.trace import Trace
from tests.server.rig import plain


def assert_agrees_with_check(server, requests):
    """Every span is stored once, every verdict is that of `check`, and no finding or incident is doubled."""
    assert server.drained()["spans_stored"] == sum(count for _, count in requests)
    traces = defaultdict(list)
    for body, _ in requests:
        for span in otlp.decode(body, json=True).spans:
            traces[span.trace_id].append(span)
    engine, alarms, alarmed = Engine(), Counter(), set()
    for run_id, spans in traces.items():
        trace = Trace(run_id)
        trace.add(spans)
        verdict = engine.check(trace.recording())
        assert server.get(f"/api/v1/runs/{run_id}") == plain(verdict)
        for finding in verdict.findings:
            if finding.severity != "info":
                alarms[finding.rule] += 1
                alarmed.add(run_id)
    assert alarms
    assert {rule["rule"]: rule["alarms"] for rule in server.get("/api/v1/precision")["items"]} == alarms
    incidents = [incident for incident in server.every("/api/v1/incidents") if incident["rule"]]
    assert len(incidents) == len({incident["kind"] for incident in incidents})
    assert all(incident["count"] == len(set(incident["members"])) for incident in incidents)
    assert {run_id for incident in incidents for run_id in incident["members"]} == alarmed
    assert sum(day["runs"] for day in server.get("/api/v1/spend")["items"]) == len(traces)
    assert server.get("/api/v1/health")["dropped_events"] == 0
