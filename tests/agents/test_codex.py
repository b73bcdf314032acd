"""The real Codex in code mode, where a script "completes" whatever its commands did."""

import json

import pytest

from tests.agents.model import INPUT_TOKENS, call
from tests.agents.programs import Codex, findings, rules
from tests.outside import offrail
from tests.served import Served

pytestmark = pytest.mark.agents


def script(command):
    return call("exec", script=f"const r = await tools.exec_command({json.dumps({'cmd': command})}); text(r.output)")


def test_identical_failures_are_a_loop_in_the_log_and_on_the_server(tmp_path):
    codex = Codex(tmp_path / "home")
    codex.ask("Run the tests.", [*[script("make test")] * 8, "All tests pass."])
    (log,) = codex.check(".codex/sessions")
    assert (log["tool_calls"], log["tool_errors"], log["input_tokens"]) == (8, 8, 9 * INPUT_TOKENS)
    assert {rule.partition(".")[0] for rule in rules(log)} >= {"loop", "claim"}
    with Served(tmp_path) as server:
        offrail("import", codex.home / ".codex/sessions", "--server", server.url).check_returncode()
        assert findings(server.get(f"/api/v1/runs/{log['id']}")) == findings(log)


def test_a_healthy_run(tmp_path):
    codex = Codex(tmp_path)
    codex.ask("Copy a.txt to b.txt.", [script("cat a.txt"), script("cp a.txt b.txt"), "I copied a.txt to b.txt."])
    (log,) = codex.check(".codex/sessions")
    assert (log["alarm"], log["tool_calls"], log["tool_errors"]) == (False, 2, 0)
    assert (codex.work / "b.txt").exists()
