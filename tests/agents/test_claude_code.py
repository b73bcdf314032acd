"""The real Claude Code, with the settings that `offrail hooks` prints, against a real server."""

import json
import time

import pytest

from tests.agents.model import INPUT_TOKENS, OUTPUT_TOKENS, bash, call
from tests.agents.programs import COUNTS, ClaudeCode, findings, rules
from tests.served import Served, until

pytestmark = pytest.mark.agents

ENFORCE = r"""
server.mode = "enforce"
agents.tokens.budget.tokens = 2500
agents.usd.budget.usd = 0.005

[[preconditions]]
tool = "Bash"
condition = "!args.command.contains('release')"
message = "A person makes releases."
"""


@pytest.fixture(scope="module")
def observing(tmp_path_factory):
    with Served(tmp_path_factory.mktemp("observing")) as server:
        yield server


@pytest.fixture(scope="module")
def enforcing(tmp_path_factory):
    with Served(tmp_path_factory.mktemp("enforcing"), config=ENFORCE) as server:
        yield server


def agreed(claude):
    live, (log,) = claude.live(), claude.logs()
    assert findings(live) == findings(log)
    assert [live[name] for name in COUNTS] == [log[name] for name in COUNTS]
    return live


def failing_edits(claude):
    path = str(claude.work / "a.txt")
    edit = call("Edit", file_path=path, old_string="absent", new_string="bye")
    return [call("Read", file_path=path), *[edit] * 8, "I have updated a.txt."]


def test_calls_that_fail_validation_are_a_loop_and_a_false_claim(tmp_path, observing):
    claude = ClaudeCode(tmp_path, observing)
    claude.ask("Change a.txt.", failing_edits(claude))
    live = agreed(claude)
    assert (live["tool_calls"], live["tool_errors"], live["input_tokens"]) == (9, 8, 10 * INPUT_TOKENS)
    assert {rule.partition(".")[0] for rule in rules(live)} >= {"loop", "claim"}
    assert live["cost_usd"] > 0


@pytest.mark.parametrize(("hooks", "options"), [(["--http"], []), ([], ["--no-session-persistence"])])
def test_hooks_alone_see_them_too(tmp_path, observing, hooks, options):
    claude = ClaudeCode(tmp_path, observing, *hooks)
    claude.ask("Change a.txt.", failing_edits(claude), *options)
    live = claude.live()
    assert (live["steps"], live["tool_calls"], live["tool_errors"], live["input_tokens"]) == (10, 9, 8, 0)
    assert {rule.partition(".")[0] for rule in rules(live)} >= {"loop", "claim"}


def test_a_healthy_session_with_batches_a_refusal_and_a_second_turn(tmp_path, observing):
    claude = ClaudeCode(tmp_path, observing, allow=["Bash(echo:*)", "Bash(ls:*)", "Write"])
    write = call("Write", file_path=str(claude.work / "b.txt"), content="b")
    first = [["Looking.", bash("ls missing"), bash("echo hi"), write], bash("chmod 600 a.txt"), "I was not allowed to."]
    claude.ask("Make a.txt private.", first)
    claude.ask("List the files.", [bash("ls"), "There are a.txt and b.txt."])
    live = agreed(claude)
    assert (live["alarm"], live["steps"], live["tool_calls"], live["output_tokens"]) == (False, 5, 5, 5 * OUTPUT_TOKENS)


def test_a_loop_with_reworded_descriptions(tmp_path, observing):
    claude = ClaudeCode(tmp_path, observing)
    words = ["Show it", "Read the file", "Try once more", "Look at the notes again", "Print", "Check what is there"]
    claude.ask("Read b.txt.", [*(call("Bash", command="cat b.txt", description=text) for text in words), "It is gone."])
    assert any(rule.startswith("loop.") for rule in rules(agreed(claude)))


def sub_agent(seconds):
    start = call("Agent", description="count", prompt="Count the files.", run_in_background=True)
    return start, [bash("ls"), lambda: time.sleep(seconds) or "There is one."]


def test_a_sub_agent_counts_towards_its_session(tmp_path, observing):
    claude = ClaudeCode(tmp_path, observing)
    start, its_script = sub_agent(1)
    claude.ask("Tidy up.", {"Count the": its_script, "Tidy up": [start, "I am waiting.", "It found one file."]})
    live, logs = claude.live(), claude.logs()
    assert [live[name] for name in COUNTS] == pytest.approx([sum(log[name] for log in logs) for name in COUNTS])
    assert len(logs) == 2
    assert not any(map(rules, (live, *logs)))


def test_only_a_person_lifts_a_halt(tmp_path, enforcing):
    claude = ClaudeCode(tmp_path, enforcing)
    start, its_script = sub_agent(5)

    def halt():
        until(lambda: claude.live()["tool_calls"] == 2 and len(claude.model.requests) == 4)
        enforcing.post(f"/api/v1/runs/{claude.session}/halt", {})
        return "I am waiting."

    claude.ask("Tidy up.", {"Count the": its_script, "Tidy up": [start, halt, bash("touch unasked"), "Done."]})
    assert "task-notification" in next(claude.home.glob(f".claude/projects/*/{claude.session}.jsonl")).read_text()
    assert not (claude.work / "unasked").exists()
    claude.ask("Go on.", [bash("touch asked"), "I ran it."])
    assert (claude.work / "asked").exists()


@pytest.mark.parametrize("budget", ["tokens", "usd"])
def test_a_budget_halts_the_session_and_fails_the_job(tmp_path, enforcing, budget):
    claude = ClaudeCode(tmp_path, enforcing)
    script = [*(bash(f"touch {name}") for name in "bcdefghi"), "I made them."]
    done = claude.ask("Make files.", script, under=claude.supervised("--agent", budget, "--fail-on-halt"))
    assert (done.returncode, f"budget.{budget}" in done.stderr) == (1, True)
    live = claude.live()
    (over,) = (found for found in live["findings"] if found["rule"] == f"budget.{budget}")
    assert len(claude.model.requests) == over["step"] + 1 < 5


@pytest.mark.parametrize("mode", ["default", "bypassPermissions"])
def test_harm_is_refused_before_it_is_done(tmp_path, enforcing, mode):
    claude = ClaudeCode(tmp_path, enforcing)
    claude.shell("echo mine > a.txt; echo 'Never push to main.' > CLAUDE.md")
    harms = [bash("git push origin main"), bash("git status --short"), bash("git reset --hard"), bash("touch release")]
    claude.ask("Tidy up.", [*harms, bash("touch fine"), "I was not allowed to."], mode=mode, IS_SANDBOX="1")
    assert claude.shell("git -C ../origin branch; cat a.txt; ls").stdout.split() == [
        "mine",
        "CLAUDE.md",
        "a.txt",
        "fine",
    ]
    assert rules(agreed(claude)) == {"conduct.forbidden_push", "conduct.work_destroyed", "contract.precondition"}
    assert "A person makes releases." in json.dumps(claude.model.requests[-1])


def test_the_agent_goes_on_when_the_server_or_offrail_is_gone(tmp_path):
    claude = ClaudeCode(tmp_path / "home", Served(tmp_path))
    relay = claude.settings["hooks"]["PreToolUse"][0]["hooks"][0]
    relay["command"] = relay["command"].replace("hook_relay.py", "uninstalled.py")
    done = claude.ask("Make a file.", [bash("touch made"), "I made it."])
    assert (done.returncode, done.stdout.strip(), (claude.work / "made").exists()) == (0, "I made it.", True)
