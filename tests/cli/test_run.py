import json
import os
import pty
import signal
import subprocess
import sys
from contextlib import contextmanager

import psutil
import pytest

from tests.outside import offrail
from tests.receiver import Receiver
from tests.served import Served, until


@pytest.fixture
def receiver(monkeypatch):
    with Receiver() as started:
        monkeypatch.setenv("OFFRAIL_SERVER", started.url)
        yield started


@contextmanager
def started(*arguments, **options):
    command = [sys.executable, "-m", "offrail", *map(str, arguments)]
    with subprocess.Popen(command, **{"stdin": subprocess.DEVNULL, "stdout": subprocess.PIPE, **options}) as process:
        try:
            yield process
        finally:
            process.terminate()


def kinds(receiver):
    return [record["kind"] for record in receiver.records("signal") if record["kind"] != "output"]


def outcomes(receiver):
    return [record.get("outcome") for record in receiver.records("end")]


def test_output_input_and_exit_code_pass_through(receiver):
    script = "cat; echo '[RUNNING] tool=x'; echo '[DONE]'; echo oops >&2; printf '[RUNNING]'; exit 3"
    done = offrail("run", "--agent", "job", "--", "sh", "-c", script, input="typed\n")
    assert (done.returncode, done.stdout, done.stderr) == (3, "typed\n[RUNNING] tool=x\n[DONE]\n[RUNNING]", "oops\n")
    assert kinds(receiver) == ["progress", "call_started", "idle", "progress", "run_ended"]
    assert outcomes(receiver) == ["completed", "failed"]
    assert [(goodbye["agent"], goodbye["exit_code"]) for goodbye in receiver.goodbyes()] == [("job", 3)]


def test_a_program_that_cannot_start(receiver):
    done = offrail("run", "no-such-program")
    assert (done.returncode, done.stderr) == (2, "offrail: cannot start no-such-program: No such file or directory\n")
    assert receiver.goodbyes()[0]["exit_code"] == 127


def test_a_program_keeps_its_terminal(receiver):
    ours, theirs = pty.openpty()
    with started("run", "sh", "-c", "test -t 1 && echo terminal", stdout=theirs) as process:
        assert process.wait(60) == 0
    assert os.read(ours, 100) == b"terminal\r\n"
    os.close(ours)
    os.close(theirs)


def test_a_halt_stops_orphans_and_those_that_ignore_it_before_it_is_confirmed(receiver):
    script = "(setsid sleep 300 & echo $!); trap '' TERM; sleep 300 & echo $!; wait"
    with started("run", "--interval", 0.1, "--grace", 0.2, "sh", "-c", script) as process:
        tree = [psutil.Process(int(process.stdout.readline())) for _ in range(2)]
        receiver.directives = [{"type": "halt", "id": "other", "run": "a guard's"}, {"type": "probe", "id": "probe"}]
        until(lambda: receiver.records("confirmed"))
        assert process.poll() is None
        receiver.directives = [{"type": "halt", "id": "halt"}]
        assert process.wait(60) == 1
    until(lambda: not any(one.is_running() and one.status() != psutil.STATUS_ZOMBIE for one in tree))
    assert [record["directive"] for record in receiver.records("confirmed")] == ["probe", "halt"]
    assert (outcomes(receiver), receiver.goodbyes()[0]["exit_code"]) == (["halted"], 0)


def test_retries_are_capped(receiver):
    with started("run", "--interval", 0.1, "--retries", 1, "sh", "-c", "echo up; sleep 300") as process:
        for attempt in range(2):
            assert process.stdout.readline() == b"up\n"
            receiver.directives = [{"type": "halt", "id": f"halt-{attempt}", "retry": True}]
        assert process.wait(60) == 1
    assert outcomes(receiver) == ["halted", "halted"]


def test_a_stop_by_the_operator_is_passed_on_and_is_clean(receiver):
    with started("run", "sh", "-c", "echo up; exec sleep 300") as process:
        process.stdout.readline()
        until(lambda: receiver.requests)
        process.terminate()
        assert process.wait(60) == 128 + signal.SIGTERM
    assert receiver.goodbyes()[0]["exit_code"] == 0


GUARDED = """
import offrail
with offrail.Guard("inner", "enforce", config={"guard": {"halt_reply": "Sorry."}}).run("Go.") as run:
    run.halt("It went round in circles.")
"""
HOOKED = """
import json, os, sys, urllib.request
headers = {"X-Offrail-Instance": os.environ["OFFRAIL_INSTANCE"], "Content-Type": "application/json"}
def post(path, body):
    request = urllib.request.Request(os.environ["OFFRAIL_SERVER"] + path, json.dumps(body).encode(), headers)
    return json.load(urllib.request.build_opener(urllib.request.ProxyHandler({})).open(request))
for number in range(int(sys.argv[1])):
    call = {"session_id": sys.argv[1], "tool_name": "Read", "tool_input": {"path": "a"}, "tool_use_id": str(number)}
    for name in ("PreToolUse", "PostToolUse"):
        if post("/v1/hooks/claude-code", call | {"hook_event_name": name, "tool_response": "x"}).get("stopReason"):
            sys.exit(0)
"""


def test_a_halt_by_a_guard_fails_the_command_only_on_request(receiver):
    assert offrail("run", "--", sys.executable, "-c", GUARDED).returncode == 0
    done = offrail("run", "--fail-on-halt", "--", sys.executable, "-c", GUARDED)
    assert (done.returncode, "It went round in circles." in done.stderr) == (1, True)


def test_a_halt_by_a_hook_fails_the_command_and_no_later_one(tmp_path):
    with Served(tmp_path, config='[server]\nmode = "enforce"\n[budget]\nsteps = 3') as server:
        command = ("run", "--server", server.url, "--instance", "one", "--fail-on-halt", "--", sys.executable, "-c")
        halted, healthy = (offrail(*command, HOOKED, calls) for calls in ("200", "1"))
    assert (halted.returncode, "was halted" in halted.stderr) == (1, True)
    assert (healthy.returncode, healthy.stderr) == (0, "")


def test_tail_starts_at_the_last_status_and_follows_rotation_and_truncation(receiver, tmp_path):
    log = tmp_path / "worker.log"
    log.write_bytes(b"[RUNNING] tool=old\r\n[RUNNING] tool=first\r\nnoise\r\n")

    def tools():
        return [record["tool"] for record in receiver.records("signal") if "tool" in record]

    with started("tail", log):
        until(tools)
        log.rename(tmp_path / "worker.log.1")
        log.write_text("[RUNNING] tool=after-rotation\n")
        until(lambda: len(tools()) == 2)
        log.write_text("[RUNNING] tool=cut\n")
        until(lambda: len(tools()) == 3)
    assert tools() == ["first", "after-rotation", "cut"]
    assert {(shipment["agent"], shipment["interval_s"]) for shipment in receiver.taken("/v1/events")} == {
        ("worker", None)
    }


def test_tail_names_what_it_cannot_read(receiver, tmp_path):
    (tmp_path / "wide.log").write_text("[RUNNING]\n", encoding="utf-16")
    done = offrail("tail", tmp_path / "wide.log")
    assert (done.returncode, "UTF-16" in done.stderr) == (2, True)


def test_hooks_prints_settings_with_a_short_timeout(receiver):
    settings = json.loads(offrail("hooks", "--http").stdout)["hooks"]
    (hook,) = settings["PreToolUse"][0]["hooks"]
    assert (hook["url"], hook["timeout"]) == (f"{receiver.url}/v1/hooks/claude-code", 3)
    assert "SessionStart" not in settings


def test_status_with_no_server_says_what_to_do():
    with Receiver() as gone:
        pass
    done = offrail("status", "--server", gone.url)
    assert (done.returncode, "offrail serve" in done.stderr) == (2, True)
