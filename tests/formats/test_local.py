"""Finding agents' logs under a home folder."""

from offrail.formats.local import find_logs

LOGS = {
    ".claude/projects/p/s.jsonl": "claude-code",
    ".claude/projects/p/s/subagents/agent-1.jsonl": "claude-code",
    ".codex/sessions/2026/01/02/rollout-a.jsonl": "codex",
    ".codex/archived_sessions/rollout-b.jsonl.zst": "codex",
    ".gemini/tmp/p/chats/session-1.jsonl": "gemini-cli",
    ".local/share/opencode/opencode.db": "opencode",
    ".cursor/projects/p/agent-transcripts/a/a.jsonl": "cursor",
    ".copilot/session-state/s/events.jsonl": "copilot-cli",
    ".cline/data/sessions/s/s.messages.json": "cline",
    ".config/Code/User/globalStorage/saoudrizwan.claude-dev/tasks/1/api_conversation_history.json": "cline",
    ".pi/agent/sessions/--p--/s.jsonl": "pi",
    ".openclaw/agents/main/sessions/0a.jsonl": "openclaw",
    ".openclaw/agents/main/sessions/0a-topic-news.jsonl": "openclaw",
    ".config/mini-swe-agent/last_mini_run.traj.json": "mini-swe-agent",
}
OTHERS = [
    *(".claude/.credentials.json", ".claude/history.jsonl", ".claude/projects/p/s/subagents/agent-1.meta.json"),
    *(".codex/auth.json", ".gemini/tmp/p/logs.json", ".local/share/opencode/auth.json", ".config/mini-swe-agent/.env"),
    *(".openclaw/agents/main/sessions/sessions.json", ".openclaw/agents/main/sessions/0a.trajectory.jsonl"),
]


def make(home, names):
    for name in names:
        (home / name).parent.mkdir(parents=True, exist_ok=True)
        (home / name).touch()


def found(home, **environ):
    return {str(path.relative_to(home)): logs.agent for logs in find_logs(home, environ) for path in logs.files}


def test_only_logs_are_found(tmp_path):
    assert find_logs(tmp_path, {}) == []
    make(tmp_path, [*LOGS, *OTHERS])
    assert found(tmp_path) == LOGS


def test_the_environment_moves_them(tmp_path):
    moved = ["a/projects/p/s.jsonl", "b/sessions/rollout-a.jsonl", "c/opencode/opencode.db"]
    make(tmp_path, [*moved, ".claude/projects/p/s.jsonl"])
    environ = {"CLAUDE_CONFIG_DIR": str(tmp_path / "a"), "CODEX_HOME": "~/b", "XDG_DATA_HOME": str(tmp_path / "c")}
    assert list(found(tmp_path, **environ)) == moved
    assert len(find_logs(tmp_path, environ)) == 3
