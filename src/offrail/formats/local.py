"""Where coding agents keep their logs. Only names that a log has are matched, never the settings and keys beside it."""

from collections.abc import Iterator, Mapping
from pathlib import Path
from typing import NamedTuple

_EDITORS = ("Code", "Code - Insiders", "VSCodium", "Cursor", "Windsurf")
_CLINE_TASK = "*/api_conversation_history.json"
_CLAUDE_CODE = ("*/*.jsonl", "*/*/subagents/**/agent-*.jsonl")
_CODEX = ("**/rollout-*.jsonl", "**/rollout-*.jsonl.zst")
_TRACING = "*.trajectory.jsonl"  # OpenClaw's second record of a session


class LogFolder(NamedTuple):
    agent: str
    folder: Path
    files: list[Path]  # sorted, and never empty. OpenHands keeps a log as a folder, which is listed as one file


def find_logs(home: Path, environ: Mapping[str, str]) -> list[LogFolder]:
    """The usual folders that hold logs, on Linux, macOS and Windows. Nothing is opened."""
    found: dict[Path, LogFolder] = {}
    for agent, folder, patterns in _places(home, environ):
        if files := sorted({path for pattern in patterns for path in folder.glob(pattern) if not path.match(_TRACING)}):
            found.setdefault(folder.resolve(), LogFolder(agent, folder, files))
    return list(found.values())


def _places(home: Path, environ: Mapping[str, str]) -> Iterator[tuple[str, Path, tuple[str, ...]]]:
    def place(variable: str, default: Path) -> Path:
        value = environ.get(variable)
        return default if not value else home / value[2:] if value == "~" or value.startswith("~/") else Path(value)

    config, data = place("XDG_CONFIG_HOME", home / ".config"), place("XDG_DATA_HOME", home / ".local/share")
    mac = home / "Library/Application Support"
    for root in (home / ".claude", config / "claude"):
        yield "claude-code", place("CLAUDE_CONFIG_DIR", root) / "projects", _CLAUDE_CODE
    for name in ("sessions", "archived_sessions"):
        yield "codex", place("CODEX_HOME", home / ".codex") / name, _CODEX
    chats = ("*/chats/session-*.json", "*/chats/session-*.jsonl", "*/chats/*/*.jsonl")
    yield "gemini-cli", place("GEMINI_CLI_HOME", home) / ".gemini/tmp", chats
    yield "opencode", data / "opencode", ("opencode*.db",)
    yield "cursor", home / ".cursor/projects", ("*/agent-transcripts/**/*.jsonl",)
    yield "copilot-cli", place("COPILOT_HOME", home / ".copilot") / "session-state", ("*/events.jsonl", "*.jsonl")
    cline = place("CLINE_DATA_DIR", place("CLINE_DIR", home / ".cline") / "data")
    yield "cline", cline / "sessions", ("*/*.messages.json",)
    yield "cline", cline / "tasks", (_CLINE_TASK,)
    editors = [root / name for root in (config, mac, place("APPDATA", home / "AppData/Roaming")) for name in _EDITORS]
    for editor in (*editors, home / ".vscode-server/data"):
        yield "cline", editor / "User/globalStorage/saoudrizwan.claude-dev/tasks", (_CLINE_TASK,)
    yield "pi", place("PI_CODING_AGENT_DIR", home / ".pi/agent") / "sessions", ("*/*.jsonl",)
    openclaw = place("OPENCLAW_STATE_DIR", place("OPENCLAW_HOME", home) / ".openclaw")
    yield "openclaw", openclaw / "agents", ("*/sessions/*.jsonl",)
    yield "openhands", home / ".openhands", ("sessions/*/events", "conversations/*/events")
    for root in (config, mac, place("LOCALAPPDATA", home / "AppData/Local") / "mini-swe-agent"):
        yield "mini-swe-agent", place("MSWEA_GLOBAL_CONFIG_DIR", root / "mini-swe-agent"), ("*.traj.json",)
