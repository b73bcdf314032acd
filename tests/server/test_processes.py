"""Real processes against a real server: each fault must reach its state, its page and its remedy."""

import json
import os
import signal
import subprocess
import sys
import textwrap
from contextlib import suppress

import psutil
import pytest

from tests.outside import offrail
from tests.receiver import Receiver
from tests.served import Served, until

CONFIG = """
[server]
mode = "enforce"
tick_s = 0.1
liveness = {{ stall_s = {{ "hung-*" = 1.5 }}, grace_s = 0.5 }}
alerts.channels.hook.url = "{url}"
expect.nightly = {{ every_s = 1, grace_s = 0 }}

[agents.family.budget]
calls = 4
"""
GUARD = """
    import sys, time, offrail
    guard = offrail.Guard(AGENT, mode="enforce")
    @guard.tool
    def fetch(page: int) -> str:
        time.sleep(0.05)
        return f"page {page}"
    @guard.tool
    def hang() -> str:
        return sys.stdin.readline()
    @guard.tool(high_impact=True)
    def pay(amount: int) -> str:
        return "paid"
"""
OTEL = """
    import sys
    from opentelemetry.exporter.otlp.proto.http.trace_exporter import OTLPSpanExporter
    from opentelemetry.sdk.resources import Resource
    from opentelemetry.sdk.trace import TracerProvider
    from opentelemetry.sdk.trace.export import BatchSpanProcessor
    from offrail.integrations.otel import LivenessProcessor
    provider = TracerProvider(resource=Resource.create({"service.name": AGENT}))
    provider.add_span_processor(BatchSpanProcessor(OTLPSpanExporter(), schedule_delay_millis=100))
    provider.add_span_processor(LivenessProcessor(provider.resource))
    span = provider.get_tracer("app").start_as_current_span
    def agent():
        return span("invoke_agent", attributes={"gen_ai.operation.name": "invoke_agent", "gen_ai.agent.name": "Bo"})
    def tool(name):
        return span("execute_tool", attributes={"gen_ai.operation.name": "execute_tool", "gen_ai.tool.name": name})
"""


@pytest.fixture(scope="module")
def pager():
    with Receiver() as receiver:
        yield receiver


@pytest.fixture(scope="module")
def server(tmp_path_factory, pager):
    with Served(tmp_path_factory.mktemp("fleet"), config=CONFIG.format(url=pager.url)) as served:
        yield served
        assert "Traceback" not in served.log.read_text()


@pytest.fixture
def launch(server):
    started = []

    def start(*command):
        address = {"OFFRAIL_SERVER": server.url, "OTEL_EXPORTER_OTLP_ENDPOINT": server.url}
        environment = os.environ | address | {"OFFRAIL_HEARTBEAT_S": "0.5", "PYTHONUNBUFFERED": "1"}
        pipes = {"stdin": subprocess.PIPE, "stdout": subprocess.PIPE, "text": True, "bufsize": 1}
        started.append(subprocess.Popen(command, env=environment, start_new_session=True, **pipes))
        return started[-1]

    yield start
    for process in started:
        with suppress(ProcessLookupError):
            os.killpg(process.pid, signal.SIGKILL)
        process.communicate()


def python(agent, opening, body):
    return sys.executable, "-c", f"AGENT = {agent!r}\n{textwrap.dedent(opening)}{textwrap.dedent(body)}"


def supervised(agent, *command):
    return sys.executable, "-m", "offrail", "run", "--agent", agent, *command


def reaches(server, agent, state):
    def found():
        return [view for view in server.every("/api/v1/agents", agent=agent) if view["state"] == state]

    return until(found)[0]


def pages(pager, agent, kind):
    alerts = {alert["id"]: alert for alert in pager.taken()}.values()
    return [
        alert["status"] for alert in alerts if (alert["incident"]["agent"], alert["incident"]["kind"]) == (agent, kind)
    ]


def summary(server, run):
    return server.get(f"/api/v1/runs/{run}/detail")["run"]


def test_a_guard_that_hangs_with_a_live_heartbeat_pages_once(server, pager, launch):
    process = launch(*python("hung-guard", GUARD, "with guard.run('Go.'):\n    hang()\nsys.stdin.read()"))
    assert reaches(server, "hung-guard", "STUCK")["reason"].startswith("hang has not returned")
    until(lambda: pages(pager, "hung-guard", "agent.stuck"))
    process.stdin.write("go on\n")
    reaches(server, "hung-guard", "IDLE")
    until(lambda: pages(pager, "hung-guard", "agent.stuck") == ["firing", "resolved"])
    process.communicate()
    assert until(lambda: reaches(server, "hung-guard", "OFFLINE")["clean_exit"])


def test_a_guard_that_is_paused_and_then_killed(server, pager, launch):
    process = launch(*python("mortal", GUARD, "with guard.run('Go.'):\n    hang()"))
    reaches(server, "mortal", "BUSY")
    process.send_signal(signal.SIGSTOP)
    reaches(server, "mortal", "OFFLINE")
    # A read works out the state at once, and the timer that pages comes a tick later.
    until(lambda: pages(pager, "mortal", "agent.offline")[-1:] == ["firing"])
    process.send_signal(signal.SIGCONT)
    reaches(server, "mortal", "BUSY")
    process.kill()
    view = reaches(server, "mortal", "OFFLINE")
    assert (view["clean_exit"], view["last_confirmed"]) == (False, "BUSY")
    until(lambda: pages(pager, "mortal", "agent.offline")[:3] == ["firing", "resolved", "firing"])


def test_a_guard_waits_for_approval_longer_than_its_stall_limit(server, pager, launch):
    process = launch(*python("hung-payer", GUARD, "with guard.run('Pay 5.'):\n    print(pay(5))"))
    until(lambda: reaches(server, "hung-payer", "WAITING")["ages"]["hook"] > 3)
    (hold,) = server.every("/api/v1/holds")
    server.post(f"/api/v1/holds/{hold['id']}/approve")
    assert process.communicate(timeout=60)[0] == "paid\n"
    assert pages(pager, "hung-payer", "agent.stuck") == []


def test_a_halt_is_requested_until_the_guard_and_its_child_have_stopped(server, launch):
    body = """
        try:
            with guard.run("Lead.", id="parent"), guard.run("Help.", id="child"):
                hang()
                for page in range(10_000):
                    fetch(page)
        except offrail.Halted:
            print("halted")
    """
    process = launch(*python("leader", GUARD, body))
    until(lambda: server.client.get("/api/v1/runs/child").status_code == 200)
    assert server.post("/api/v1/runs/parent/halt")["halt"] == summary(server, "child")["halt"] == "requested"
    assert process.communicate("go on\n", timeout=60)[0] == "halted\n"
    until(lambda: summary(server, "parent")["halt"] == summary(server, "child")["halt"] == "confirmed")


def test_five_children_elsewhere_share_their_parents_budget_and_its_halt(server):
    def ship(name, *records):
        run = {"id": name, "agent": "family", "parent": None if name == "head" else "head"}
        entries = [{"seq": seq, "record": record, "run": run} for seq, record in enumerate(records)]
        return server.post("/v1/events", {"agent": "family", "instance": name, "stream": name, "entries": entries})

    names = ["head", *(f"child-{n}" for n in range(5))]
    for name in names:
        ship(name, {"type": "call", "call": {"id": "a", "tool": "fetch", "arguments": "{}"}})
    for name in names:
        (directive,) = until(lambda name=name: ship(name)["directives"])
        assert (directive["type"], summary(server, name)["halt"]) == ("halt", "requested")
        assert "budget.calls" in directive["reason"]


def test_a_supervised_program_through_every_state(server, pager, launch):
    process = launch(*supervised("program", "cat"))
    reaches(server, "program", "BUSY")
    lines = [("[WAITING] approval", "WAITING"), ("[RUNNING] tool=build timeout=0.5", "STUCK"), ("[DONE]", "IDLE")]
    for line, state in lines:
        process.stdin.write(f"{line}\n")
        reaches(server, "program", state)
    (child,) = psutil.Process(process.pid).children()
    child.suspend()
    reaches(server, "program", "OFFLINE")
    child.resume()
    reaches(server, "program", "IDLE")
    child.kill()
    assert process.wait(60) == 137
    until(lambda: pages(pager, "program", "agent.crashed"))
    shown = offrail("status", "--server", server.url, "--agent", "program")
    assert (shown.returncode, "OFFLINE" in shown.stdout) == (1, True)
    (view,) = json.loads(offrail("status", "--server", server.url, "--agent", "program", "--format", "json").stdout)[
        "items"
    ]
    assert view["reason"] == "killed by signal 9"


def test_quick_status_lines_end_in_the_last_state(server, launch):
    process = launch(*supervised("hung-quick", "--service", "cat"))
    process.stdin.write("[RUNNING] tool=a\n[DONE]\n" * 5)
    until(lambda: [run["outcome"] for run in server.every("/api/v1/runs", agent="hung-quick")] == ["completed"] * 5)
    until(lambda: reaches(server, "hung-quick", "IDLE")["ages"]["status"] > 2)


def test_a_hang_at_start_up_is_stuck_and_a_halt_ends_it_despite_a_guard_inside(server, launch):
    process = launch(*supervised("hung-start", *python("hung-start", GUARD, "sys.stdin.read()")))
    run = reaches(server, "hung-start", "STUCK")["run"]
    server.post(f"/api/v1/runs/{run}/halt")
    assert process.wait(60) == 1
    until(lambda: (summary(server, run)["halt"], summary(server, run)["outcome"]) == ("confirmed", "halted"))


def test_a_whole_instance_is_halted(server, launch):
    process = launch(*supervised("daemon", "--service", "cat"))
    server.post(
        "/api/v1/instances/halt", {"agent": "daemon", "instance": reaches(server, "daemon", "IDLE")["instance"]}
    )
    assert process.wait(60) == 1
    assert until(lambda: reaches(server, "daemon", "OFFLINE")["clean_exit"])


def test_failures_of_all_instances_open_one_breaker(server, pager, launch):
    for process in [launch(*supervised("flaky", "cat")) for _ in range(2)]:
        process.communicate("[RUNNING]\n[FAILED]\n" * 5)
    until(lambda: pages(pager, "flaky", "agent.breaker"))
    assert launch(*supervised("flaky", "--breaker", "true")).wait(60) == 75


def test_a_followed_log_whose_writer_dies(server, launch, tmp_path):
    (tmp_path / "logged.log").write_text("[RUNNING] tool=export\n")
    writer = launch("cat")
    tail = launch(sys.executable, "-m", "offrail", "tail", tmp_path / "logged.log", "--pid", str(writer.pid))
    assert reaches(server, "logged", "BUSY")["reason"] == "running export"
    writer.kill()
    assert tail.wait(60) == 0
    assert not reaches(server, "logged", "OFFLINE")["clean_exit"]


def test_the_span_processor_shows_a_hang_that_the_exporter_cannot(server, launch):
    body = """
        with agent():
            with tool("search"):
                pass
            with tool("fetch"):
                sys.stdin.readline()
        sys.stdin.read()
    """
    process = launch(*python("hung-otel", OTEL, body))
    view = until(lambda: "fetch" in (stuck := reaches(server, "hung-otel", "STUCK"))["reason"] and stuck)
    process.stdin.write("go on\n")
    until(lambda: server.client.get(f"/api/v1/runs/{view['run']}").json().get("tool_calls") == 2)
    reaches(server, "hung-otel", "IDLE")
    process.communicate()
    until(lambda: reaches(server, "hung-otel", "OFFLINE")["clean_exit"])
    assert len(list(server.every("/api/v1/agents", agent="hung-otel"))) == 1


def test_an_approval_pause_in_a_span_is_a_wait_and_no_error(server, launch):
    body = """
        class GraphInterrupt(Exception):
            __module__ = "langgraph.errors"
        try:
            with agent(), tool("refund"):
                raise GraphInterrupt("approve?")
        except GraphInterrupt:
            sys.stdin.read()
    """
    launch(*python("hung-graph", OTEL, body))
    view = until(lambda: (waiting := reaches(server, "hung-graph", "WAITING"))["ages"]["span"] > 2 and waiting)
    verdict = server.get(f"/api/v1/runs/{view['run']}")
    assert (verdict["alarm"], verdict["tool_errors"]) == (False, 0)


def test_a_claude_code_session(server):
    def hook(name, **fields):
        return server.post("/v1/hooks/claude-code", {"session_id": "session", "hook_event_name": name, **fields})

    call = {"tool_name": "Bash", "tool_input": {"command": "grep -r total src"}}
    assert hook("UserPromptSubmit", prompt="Fix it.") == hook("PreToolUse", tool_use_id="t", **call) == {}
    reaches(server, "claude-code", "BUSY")
    assert hook("PermissionRequest", **call) == {}
    reaches(server, "claude-code", "WAITING")
    replies = []
    for n in range(12):
        replies.append(hook("PostToolUse", tool_use_id="t" * (n + 1), tool_response={"stdout": "a.py"}, **call))
        replies.append(hook("PreToolUse", tool_use_id="t" * (n + 2), **call))
    assert replies[0] == {}
    assert reaches(server, "claude-code", "STUCK")["looping"]
    assert until(lambda: hook("PreToolUse", tool_use_id="last", **call))["continue"] is False
    hook("SessionEnd")
    assert reaches(server, "claude-code", "OFFLINE")["clean_exit"]


def test_an_expected_agent_that_never_appears(server, pager):
    until(lambda: pages(pager, "nightly", "agent.missing") == ["firing"])
    server.post("/v1/heartbeats", {"agent": "nightly", "instance": "one", "interval_s": 3600})
    until(lambda: "resolved" in pages(pager, "nightly", "agent.missing"))
