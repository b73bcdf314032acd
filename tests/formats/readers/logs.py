"""Writing a log and reading it back."""

import json
import sys

from offrail.formats.files import read_paths
from offrail.model.events import Gap, Generation, Prompt, ToolResult

if sys.version_info >= (3, 14):
    import zipfile

    from compression import zstd
else:
    from backports import zstd
    from backports.zstd import zipfile

__all__ = ["calls", "gaps", "of_kind", "read", "said", "zipfile", "zstd"]


def read(tmp_path, *records):
    path = tmp_path / "export.jsonl"
    path.write_text("".join(json.dumps(record) + "\n" for record in records))
    return list(read_paths([path]))


def of_kind(recording, kind):
    return [event for event in recording.events if isinstance(event, kind)]


def said(recording, role="user"):
    return [prompt.text for prompt in of_kind(recording, Prompt) if prompt.role == role and prompt.text is not None]


def gaps(recording):
    return {gap.data for gap in of_kind(recording, Gap)}


def calls(recording):
    """Each call's tool, arguments and status, or "open" if it has no result."""
    statuses = {result.call_id: result.status for result in of_kind(recording, ToolResult)}
    made = (call for reply in of_kind(recording, Generation) for call in reply.calls)
    return [(call.tool, json.loads(call.arguments), statuses.get(call.id, "open")) for call in made]
