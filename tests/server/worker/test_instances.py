"""A halt reaches the process that it was meant for, and one process is one instance."""

import subprocess
import sys

import pytest

from offrail.model.events import Prompt, RunEnded
from offrail.model.instance import resource_instance
from offrail.model.wire import Shipment
from tests.spans import healthy, trace_id

START = Prompt("user", "Do the task.")
RANDOM_ID = "7fdb9fdf-82bb-4a62-aefc-1a6386efa17d"


def offered(rig, stream):
    return [each["type"] for each in rig.send("/events", Shipment("shop", "one", stream, [], 10))["directives"]]


def test_a_restarted_process_is_spared_the_halt_of_the_one_before(rig):
    offered(rig, "old")
    rig.post("/instances/halt", agent="shop", instance="one")
    assert (offered(rig, "old"), offered(rig, "new")) == (["halt"], [])
    for _ in range(5):
        rig.advance(10)
        offered(rig, "new")
    assert rig.beat() == []


def test_a_halt_is_dropped_when_its_instance_goes_offline(rig):
    rig.beat()
    rig.post("/instances/halt", agent="shop", instance="one")
    rig.advance(60)
    assert rig.beat() == []


@pytest.mark.parametrize(("outcome", "state"), [("halted", "confirmed"), ("completed", "missed")])
def test_only_a_run_that_stopped_confirms_its_halt(rig, outcome, state):
    rig.ship("run", START)
    rig.post("/runs/run/halt")
    rig.ship("run", RunEnded(outcome))
    assert rig.summary("run")["halt"] == state


def test_spans_of_a_guarded_run_belong_to_the_guards_instance(rig):
    rig.ship(trace_id(1), START, instance="host-7")
    rig.traces(healthy(1), instance="default")
    assert list(rig.states()) == ["host-7"]


@pytest.mark.parametrize(
    ("resource", "name"),
    [
        ({"host.name": "host", "process.pid": 7}, "host-7"),
        ({"host.name": "host", "process.pid": 7, "service.instance.id": RANDOM_ID}, "host-7"),
        ({"host.name": "host", "process.pid": 7, "service.instance.id": "blue"}, "blue"),
        ({"host.name": "host"}, "host"),
    ],
)
def test_a_resource_is_named_as_a_guard_in_its_process_would_be(resource, name):
    assert resource_instance(resource) == name


def test_a_guard_takes_the_name_that_tracing_gave_its_process():
    program = """
from opentelemetry import trace
from opentelemetry.sdk.resources import Resource
from opentelemetry.sdk.trace import TracerProvider
from offrail.client.shipper import _this_process
resource = Resource.create({"service.name": "shop", "service.instance.id": "blue"})
trace.set_tracer_provider(TracerProvider(resource=resource))
print(_this_process("shop"), _this_process("other") == "blue")
"""
    assert subprocess.check_output([sys.executable, "-c", program], text=True).split() == ["blue", "False"]
