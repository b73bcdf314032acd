"""The recipe in examples/typescript, built and run as its comment says."""

import os
import shutil
import subprocess

import pytest

from tests.outside import ROOT, free_port, program
from tests.served import Served

pytestmark = pytest.mark.agents

ENFORCE = 'server.mode = "enforce"\n'
BAN = """preconditions = [{ tool = "get_order", condition = "args.id != 'A-1001'", message = "It is private." }]"""


@pytest.fixture(scope="module")
def agent(tmp_path_factory):
    folder = tmp_path_factory.mktemp("typescript") / "example"
    shutil.copytree(ROOT / "examples/typescript", folder, ignore=shutil.ignore_patterns("node_modules"))
    for command in (["install", "--no-audit", "--no-fund"], ["exec", "tsc"]):
        subprocess.run([program("npm"), *command], cwd=folder, check=True)

    def run(url):
        environment = {"PATH": os.environ["PATH"], "OFFRAIL_SERVER": url}
        return subprocess.run(["node", folder / "dist/agent.js"], env=environment, capture_output=True, text=True)

    return run


def test_it_is_warned_and_then_halted(agent, tmp_path):
    with Served(tmp_path, config=ENFORCE) as server:
        done = agent(server.url)
        server.drained()
        (run,) = server.every("/api/v1/runs")
    assert (done.returncode, run["agent"]) == (1, "support-agent")
    assert done.stderr.startswith("offrail: loop.repeat")
    assert "offrail: " in done.stdout
    assert done.stdout.count("no order A-1001") < 10


def test_a_refused_call_does_not_run(agent, tmp_path):
    with Served(tmp_path, config=ENFORCE + BAN) as server:
        done = agent(server.url)
    assert "It is private." in done.stdout
    assert "no order" not in done.stdout


def test_it_goes_on_without_a_server(agent):
    done = agent(f"http://127.0.0.1:{free_port()}")
    assert (done.returncode, done.stdout.count("no order A-1001")) == (0, 20)
    assert "offrail did not check" in done.stderr
