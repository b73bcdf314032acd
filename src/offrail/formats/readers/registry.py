"""Every format that offrail reads. A new one is a module with a `Reader`, and a line here."""

from importlib import import_module
from typing import Any, NamedTuple

from offrail.formats.readers.reader import BARE_LIST, Reader


class Format(NamedTuple):
    name: str  # for --input-format. Two shapes of one tool's logs share it
    reader: str  # module and class, loaded only for a record that may be its own, to keep start-up short
    keys: tuple[str, ...]  # such a record has one of these

    def load(self) -> type[Reader]:
        module, _, name = self.reader.partition(".")
        reader: type[Reader] = getattr(import_module(f"{__package__}.{module}"), name)
        return reader


# The first that recognises a record reads its file. Those before `runs` have `messages` or `role` too.
READERS = (
    Format("gemini-cli", "gemini_cli.GeminiCliLog", ("projectHash", "toolCalls", "thoughts")),
    Format("opencode", "opencode.OpencodeExport", ("info",)),
    Format("cursor", "cursor.CursorLog", ("role", "status")),
    Format("cline", "cline.ClineLog", ("updated_at", BARE_LIST)),
    Format("mini-swe-agent", "mini_swe_agent.MiniSweAgentTrajectory", ("trajectory_format", "info", BARE_LIST)),
    Format("inspect", "inspect_ai.InspectLog", ("eval", "epoch")),
    Format("runs", "chat.RunFile", ("messages", "role")),
    Format(
        "otlp",
        "otlp.OtlpExport",
        (
            "resourceSpans",
            "resource_spans",
            "batches",
            "trace",
            "result",
            "resourceLogs",
            "resource_logs",
            "resourceMetrics",
        ),
    ),
    Format("jaeger", "jaeger.JaegerExport", ("data", "processes")),
    Format("langsmith", "langsmith.LangSmithExport", ("run_type", "dotted_order", "runs", "post", "patch")),
    Format("langfuse", "langfuse.LangfuseExport", ("data", "observations", "trace", "traceId", "trace_id")),
    Format("codex", "codex.CodexLog", ("payload", "record_type", "instructions")),
    Format("codex", "codex_exec.CodexExecOutput", ("thread_id", "item")),
    Format("copilot-cli", "copilot_cli.CopilotCliLog", ("data",)),
    Format("openclaw", "pi.OpenClawLog", ("id",)),
    Format("pi", "pi.PiLog", ("id",)),
    Format("atif", "atif.AtifTrajectory", ("schema_version",)),
    Format("swe-agent", "swe_agent.SweAgentTrajectory", ("trajectory",)),
    Format("openhands", "openhands.OpenHandsLog", ("source", "history")),
    Format("openhands", "openhands_sdk.OpenHandsSdkLog", ("kind",)),
    Format("claude-code", "claude_code.ClaudeCodeLog", ("type",)),  # last: it takes any line with a type and a session
)
FORMATS = tuple(sorted({known.name for known in READERS}))
UNRECOGNISED = f"not in a format that offrail reads. Those are: {', '.join(FORMATS)}"


def reader_for(record: dict[str, Any], forced: str | None) -> type[Reader] | None:
    """The reader of a file that has this record. With a ``forced`` format there always is one."""
    candidates = [known for known in READERS if forced in (None, known.name)]
    for known in candidates:
        if (forced or not record.keys().isdisjoint(known.keys)) and (reader := known.load()).recognise(record):
            return reader
    return candidates[0].load() if forced else None
