"""Every format that offrail reads. A new one is a module with a `Reader`, and a line here."""

from offrail.formats.readers import (
    atif,
    chat,
    claude_code,
    cline,
    codex,
    codex_exec,
    copilot_cli,
    cursor,
    gemini_cli,
    inspect_ai,
    jaeger,
    langfuse,
    langsmith,
    mini_swe_agent,
    opencode,
    openhands,
    openhands_sdk,
    otlp,
    pi,
    swe_agent,
)
from offrail.formats.readers.reader import Reader

# The first that recognises a record reads its file. Two shapes of one tool's logs share a name.
READERS: tuple[type[Reader], ...] = (
    # These have `messages` or `role`, as a run file does.
    gemini_cli.GeminiCliLog,
    opencode.OpencodeExport,
    cursor.CursorLog,
    cline.ClineLog,
    mini_swe_agent.MiniSweAgentTrajectory,
    inspect_ai.InspectLog,
    chat.RunFile,
    otlp.OtlpExport,
    jaeger.JaegerExport,
    langsmith.LangSmithExport,
    langfuse.LangfuseExport,
    codex.CodexLog,
    codex_exec.CodexExecOutput,
    copilot_cli.CopilotCliLog,
    pi.OpenClawLog,
    pi.PiLog,
    atif.AtifTrajectory,
    swe_agent.SweAgentTrajectory,
    openhands.OpenHandsLog,
    openhands_sdk.OpenHandsSdkLog,
    claude_code.ClaudeCodeLog,  # last, since it takes any line with a type and a session
)
FORMATS = tuple(sorted({reader.name for reader in READERS}))
UNRECOGNISED = f"not in a format that offrail reads. Those are: {', '.join(FORMATS)}"
