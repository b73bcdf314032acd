"""The shared OTLP load, and what a server process spends on it."""

import importlib.util
import time

import psutil
from opentelemetry.proto.collector.trace.v1.trace_service_pb2 import ExportTraceServiceRequest

from bench import SHARED

SPANS = 20_000

_spec = importlib.util.spec_from_file_location("otlp_load", SHARED / "bench" / "otlp_load.py")
otlp_load = importlib.util.module_from_spec(_spec)
_spec.loader.exec_module(otlp_load)


def renumbered(bodies, number):
    """The same requests under other trace and session ids, since making new text takes longer than serving it."""
    for body, count in bodies:
        request = ExportTraceServiceRequest.FromString(body)
        for span in request.resource_spans[0].scope_spans[0].spans:
            span.trace_id = number.to_bytes(2) + span.trace_id[2:]
            next(pair for pair in span.attributes if pair.key == "session.id").value.string_value += f"-{number}"
        yield request.SerializeToString(), count


def send(server, bodies):
    result = otlp_load.send(server.url, bodies, max_seconds=900)
    assert result["acked"] == result["spans"], result
    return result


def wait_until_checked(server, spans):
    while (stats := server.get("/api/v1/stats"))["backlog"] or stats["spans_stored"] < spans:
        time.sleep(0.1)


def cpu_s(*processes):
    """With their children, living or not."""
    family = [psutil.Process(process.pid) for process in processes]
    family += [child for parent in family for child in parent.children()]
    return sum(sum(member.cpu_times()[:4]) for member in family)


def memory_mb(process):
    """With its children."""
    parent = psutil.Process(process.pid)
    return sum(member.memory_info().rss for member in (parent, *parent.children())) / 2**20
