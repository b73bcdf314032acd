"""Each library at work once, through the commands that use it. `make test-lowest` runs this at the lower bounds."""

import json

import pytest
from typer.testing import CliRunner

from offrail.cli.main import COMMANDS, app
from offrail.engine.pricing import _listed
from tests.outside import ROOT
from tests.served import Served

EXAMPLES = ROOT / "examples"


def run(*arguments):
    done = CliRunner().invoke(app, list(map(str, arguments)), catch_exceptions=False)
    return done.exit_code, done.stdout


def test_every_command_has_help_and_bad_usage_is_refused():
    assert {run(command, "--help")[0] for command in COMMANDS} == {0}
    assert run("check", "--format", "yaml", EXAMPLES / "runs.jsonl")[0] == 2


def test_fit_check_and_drift(tmp_path):
    assert run("fit", EXAMPLES / "healthy.jsonl", "--out", tmp_path / "profile")[0] == 0
    code, table = run("check", EXAMPLES / "runs.jsonl", "--profile", tmp_path / "profile")
    assert (code, "loop.repeat" in table) == (1, True)
    code, result = run("drift", EXAMPLES / "healthy.jsonl", EXAMPLES / "drifted.jsonl", "--format", "json")
    assert (code, json.loads(result)["drifted"]) == (1, True)


def test_the_price_list():
    facts = _listed("gpt-4o", 20_000)
    assert (facts.input, facts.window) == (((-1, pytest.approx(2.5)),), 128_000)


def test_a_server_takes_runs_and_shows_them(tmp_path):
    with Served(tmp_path, config="server.storage.keep_days = 36500") as server:
        assert run("import", EXAMPLES / "runs.jsonl", "--server", server.url)[0] == 0
        first = next(server.every("/api/v1/runs"))["id"]
        for path in ("/", "/runs", f"/runs/{first}", "/problems", "/metrics", "/api/v1/problems"):
            assert server.client.get(path).status_code == 200, path
