"""Every format that offrail reads. A new one is a module with a `Reader`, and a line here."""

from offrail.formats.readers.chat import RunFile
from offrail.formats.readers.claude_code import ClaudeCodeLog
from offrail.formats.readers.codex import CodexLog
from offrail.formats.readers.codex_exec import CodexExecOutput
from offrail.formats.readers.langfuse import LangfuseExport
from offrail.formats.readers.langsmith import LangSmithExport
from offrail.formats.readers.otlp import OtlpExport
from offrail.formats.readers.reader import Reader

# The first that recognises a record reads its file.
READERS: tuple[type[Reader], ...] = (
    RunFile,
    OtlpExport,
    LangSmithExport,
    LangfuseExport,
    CodexLog,
    CodexExecOutput,
    ClaudeCodeLog,
)
FORMATS = tuple(dict.fromkeys(reader.name for reader in READERS))
UNRECOGNISED = (
    "not in a format that offrail reads. Those are: run files with OpenAI or Anthropic messages (runs), "
    "OTLP traces in JSON or protobuf (otlp), Claude Code and Codex transcripts (claude-code, codex), "
    "and Langfuse and LangSmith exports (langfuse, langsmith)"
)
