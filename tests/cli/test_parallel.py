"""Files shared among processes give what one process gives."""

import json
import multiprocessing
import os
import signal
import subprocess
import sys

import psutil
import pytest
from typer.testing import CliRunner

from offrail import Rule
from offrail.cli import parallel, processes
from offrail.cli.main import app
from offrail.model.errors import OffrailError
from tests.outside import ROOT

ORDER = json.dumps({"order": "ORD-48213", "total": 1250.0})
REPEATED = "Your order number is ORD-48213. Its total of $1,250.00 is paid."


class Faulty(Rule):
    def on_end(self, run):
        if run.info.id == "plain-7":
            raise ValueError("broken")


def run(name, result, answer, session=None, minute=0):
    call = {"id": "c", "function": {"name": "get_order", "arguments": "{}"}}
    messages = [
        {"role": "user", "content": "How does it stand?"},
        {"role": "assistant", "tool_calls": [call]},
        {"role": "tool", "tool_call_id": "c", "content": result},
        {"role": "assistant", "content": answer},
    ]
    timed = [message | {"timestamp": f"2026-01-01T12:{minute:02}:00Z"} for message in messages]
    return json.dumps({"id": name, "session": session, "messages": timed}) + "\n"


def span(number, name, attributes):
    listed = [{"key": key, "value": {"stringValue": value}} for key, value in attributes.items()]
    times = {"startTimeUnixNano": str(number * 10**9), "endTimeUnixNano": str(number * 10**9 + 1)}
    made = {"traceId": "ab" * 16, "spanId": f"{number:016x}", "name": name, "attributes": listed, **times}
    return json.dumps({"resourceSpans": [{"scopeSpans": [{"spans": [made]}]}]})


@pytest.fixture
def folder(tmp_path):
    """Sessions and a trace that span files, in both orders, among healthy runs, alarms and bad input."""
    files = [(ROOT / "examples/runs.jsonl").read_text(), "", run("good", "paid", "Paid.") + "{broken\n"]
    for n in range(6):
        pair = [run(f"first-{n}", ORDER, "Found.", f"s{n}", 1), run(f"second-{n}", "paid", REPEATED, f"s{n}", 2)]
        files += pair[:: 1 if n % 2 else -1]
    files += [run("alone", "paid", REPEATED, "other")]
    files += [run(f"plain-{n}", f"order {n} is paid", "It is paid.") for n in range(25)]
    files += [
        span(n, "execute_tool", {"gen_ai.operation.name": "execute_tool", "gen_ai.tool.name": "ls"}) for n in (1, 2)
    ]
    (tmp_path / "runs").mkdir()
    for number, content in enumerate(files):
        (tmp_path / f"runs/{number:02}.jsonl").write_text(content)
    return tmp_path / "runs"


@pytest.fixture
def pools(monkeypatch):
    started, start = [], processes.Processes.__init__
    monkeypatch.setattr(processes.Processes, "__init__", lambda *given: started.append(start(*given)))
    monkeypatch.setattr(parallel, "cores", lambda: 3)
    return started


def outputs(*arguments):
    done = CliRunner().invoke(app, list(map(str, arguments)), catch_exceptions=False)
    return done.exit_code, done.output


@pytest.mark.parametrize(
    ("method", "arguments"),
    [
        ("fork", ["check", "--format", "jsonl"]),
        ("fork", ["check", "--all", "--html", "out.html"]),
        ("fork", ["problems", "--format", "json"]),
        ("fork", ["fit", "--out", "out.profile", "--false-alarms", "0.2"]),
        ("spawn", ["check"]),
    ],
)
def test_the_output_is_the_same(folder, pools, monkeypatch, method, arguments):
    monkeypatch.chdir(folder.parent)
    monkeypatch.setattr(processes, "START_METHOD", method)
    alone = outputs(*arguments, folder)
    assert (alone[0], pools) == (2, [])
    assert "02.jsonl:2" in alone[1]
    monkeypatch.setattr(parallel, "WORK_A_PROCESS_S", 1e-9)
    monkeypatch.setattr(processes, "_AHEAD_BYTES", 1)
    assert outputs(*arguments, folder) == alone
    assert len(pools) == 1
    assert not multiprocessing.active_children()


def test_a_session_holds_across_processes_and_a_fault_is_logged_once(folder, pools, monkeypatch, caplog):
    monkeypatch.setattr(parallel, "WORK_A_PROCESS_S", 1e-9)
    (config := folder.parent / "offrail.toml").write_text(f'plugins = ["{__name__}:Faulty"]')
    lines = outputs("check", folder, "--format", "jsonl", "--config", config)[1].splitlines()
    verdicts = {verdict["id"]: verdict for verdict in (json.loads(line) for line in lines if line.startswith("{"))}
    assert [verdicts[name]["alarm"] for name in (*(f"second-{n}" for n in range(6)), "alone")] == [False] * 6 + [True]
    assert verdicts["ab" * 16]["tool_calls"] == 2
    assert (len(pools), caplog.text.count("Faulty failed on run 'plain-7'")) == (1, 1)


def test_a_process_that_dies_is_an_error():
    pool = processes.Processes(2, lambda task: os._exit(9), [0, 1])
    with pytest.raises(OffrailError, match="ended early, with code 9"):
        list(pool.results(0, lambda: None))
    pool.close()


@pytest.mark.parametrize("ending", [signal.SIGINT, signal.SIGKILL])
def test_no_process_outlives_the_command(tmp_path, ending):
    for name in "abc":
        (tmp_path / f"{name}.jsonl").write_text(run(name, "paid", "Paid.") * 5000)
    code = "from offrail.cli import main, parallel as p; p.WORK_A_PROCESS_S = 1e-9; p.cores = lambda: 2; main.main()"
    command = [sys.executable, "-c", code, "check", tmp_path, "--format", "jsonl"]
    with subprocess.Popen(
        command,
        stdout=subprocess.PIPE,
        stderr=subprocess.PIPE,
        start_new_session=True,
        preexec_fn=lambda: signal.signal(signal.SIGINT, signal.SIG_DFL),
    ) as process:
        process.stdout.readline()
        assert len(psutil.Process(process.pid).children()) >= 2
        (os.killpg if ending == signal.SIGINT else os.kill)(process.pid, ending)
        _, errors = process.communicate(timeout=60)  # it returns once every process has let go of the pipes
    assert b"Traceback" not in errors
    assert process.returncode == (130 if ending == signal.SIGINT else -signal.SIGKILL)
