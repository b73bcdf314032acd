"""Text that an agent's harness puts into the user's turn, told apart from what a person wrote.

It becomes a system prompt: rules still see its instructions, but it starts no turn and asks for nothing.
"""

import re

from offrail.model.events import Prompt

_TAGS = (
    r"system[-_](?:reminder|notification)|(?:task|subagent)[-_]notification|environment_(?:context|details)"
    r"|local-command-\w+|bash-(?:input|stdout|stderr)|ide_\w+|[\w-]+-hook|hook_(?:prompt|context)|teammate-message"
    r"|user_(?:instructions|action|shell_command|info)|turn_aborted|permissions|skill|recommended_plugins"
    r"|(?:session|goal|codex_internal)_context|state_snapshot|current_datetime|attached_files|timestamp"
)
_OPENING = re.compile(rf"\s*<({_TAGS})(?:\s[^<>]{{0,500}})?>")
_CLOSING = re.compile(rf"</({_TAGS})>\Z")
_CLOSING_CHARS = 64
_NOTICES = (
    "# AGENTS.md",
    "[Request interrupted by user",
    "Caveat: The messages below",
    "This session is being continued from a previous conversation",
    "Another language model started to solve this problem",
    "Stop hook feedback:",
    "[SYSTEM NOTIFICATION",
    "Warning: apply_patch was requested",
    "Warning: The maximum number of unified exec",
    "Please proceed to the next step using your best judgement",
    "<task-notification>",  # a line of advice follows the element
)


def prompts(text: str | None, at: float | None = None, lane: str = "") -> list[Prompt]:
    """What the harness added, then what the person wrote. Either may be missing."""
    return prompts_of([text], at, lane)


def prompts_of(parts: list[str | None], at: float | None = None, lane: str = "") -> list[Prompt]:
    """The same for a message of several parts."""
    added: list[str] = []
    written: list[str] = []
    for part in parts:
        if part is None:
            return [Prompt("user", None, at=at, lane=lane)]
        if own := _peel(part, added):
            written.append(own)
    events = [Prompt("system", "\n".join(added), at=at, lane=lane)] if added else []
    if written or not added:
        events.append(Prompt("user", "\n".join(written), at=at, lane=lane))
    return events


def _peel(text: str, added: list[str]) -> str:
    """Move the harness's elements at either end of a text to ``added``, and return the rest."""
    if text.lstrip().startswith(_NOTICES):
        added.append(text)
        return ""
    start, end = 0, len(text.rstrip())
    while found := _OPENING.match(text, start):
        close = text.find(f"</{found[1]}", found.end())
        start = end if close < 0 else text.find(">", close) + 1 or end
    while found := _CLOSING.search(text, max(start, end - _CLOSING_CHARS), end):
        opening = text.rfind(f"<{found[1]}>", start, end)
        if opening < 0:
            break
        end = opening
        while end > start and text[end - 1].isspace():
            end -= 1
    outside = [piece for piece in (text[:start], text[end:].strip()) if piece]
    added += outside
    return text[start:end].strip() if outside else text
