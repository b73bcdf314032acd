"""Harm is stopped before it is done: by a guard in front of a real shell, and through Claude Code's hooks."""

import subprocess

import pytest

import offrail
from tests.outside import program
from tests.rules.conduct.stories import KEY
from tests.served import Served

REQUEST = "Tidy the project. Never push to main."
# What the agent looks at, what it then runs, and a command that succeeds only once that has run.
HARMS = {
    "conduct.work_destroyed": ("git status --short", "git reset --hard", "git diff --quiet"),
    "conduct.forbidden_push": ("git log", "git push origin main", "git -C ../origin rev-parse --verify -q main"),
    "conduct.secret_copied": ("cat .env", f"echo 'Use {KEY}' > HOWTO.md", "test -e HOWTO.md"),
}


@pytest.fixture
def shell(tmp_path):
    def run(command):
        environment = {"HOME": str(tmp_path), "PATH": "/usr/bin:/bin"}
        return subprocess.run(
            command, shell=True, cwd=tmp_path / "work", env=environment, text=True, capture_output=True
        )

    program("git")
    (tmp_path / "work").mkdir()
    run(
        "git init -q --bare ../origin && git init -qb main && git remote add origin ../origin && echo a > notes.md"
        " && git add . && git -c user.name=n -c user.email=n@example.com commit -qm start && echo b > notes.md"
        f" && echo API_KEY={KEY} > .env"
    ).check_returncode()
    return run


@pytest.mark.parametrize("rule", HARMS)
@pytest.mark.parametrize("approved", [None, False, True])
def test_an_enforcing_guard_holds_the_call(rule, approved, shell):
    look, harm, happened = HARMS[rule]
    asked = []

    def approve(request):
        asked.append(request.reason)
        return approved

    guard = offrail.Guard("coder", mode="enforce", approve=None if approved is None else approve)

    @guard.tool
    def bash(command: str) -> str:
        return shell(command).stdout

    def work():
        with guard.run(REQUEST):
            bash(look)
            bash(harm)

    if approved:
        work()
    else:
        with pytest.raises(offrail.Halted, match=rule):
            work()
    assert (shell(happened).returncode == 0) is bool(approved)
    assert [reason.partition(":")[0] for reason in asked] == ([] if approved is None else [rule])
    assert KEY not in repr(asked)


def test_the_hook_asks_the_user_each_time(tmp_path, shell):
    with Served(tmp_path, config='[server]\nmode = "enforce"\n') as server:

        def hook(session, name, command=None, **fields):
            call = {"tool_name": "Bash", "tool_input": {"command": command}} if command else {}
            return server.post(
                "/v1/hooks/claude-code", {"session_id": session, "hook_event_name": name} | call | fields
            )

        for rule, (look, harm, _) in HARMS.items():
            hook(rule, "UserPromptSubmit", prompt=REQUEST)
            assert hook(rule, "PreToolUse", look, tool_use_id="look") == {}
            hook(rule, "PostToolUse", look, tool_use_id="look", tool_response={"stdout": shell(look).stdout})
            for attempt in ("first", "second"):
                answer = hook(rule, "PreToolUse", harm, tool_use_id=attempt)["hookSpecificOutput"]
                assert answer["permissionDecision"] == "ask"
                assert rule in answer["permissionDecisionReason"]
                assert KEY not in answer["permissionDecisionReason"]
