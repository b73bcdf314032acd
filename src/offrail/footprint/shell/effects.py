"""Whether a command line or a script changes anything, and whether it waits."""

import re
from collections.abc import Sequence
from enum import StrEnum

from offrail.footprint.shell.programs import READS, rewrites
from offrail.footprint.shell.syntax import Command


class SideEffect(StrEnum):
    """Whether a call changes anything."""

    READ = "read"
    WRITE = "write"
    UNKNOWN = "unknown"  # such as a script, or a tool whose name tells nothing


_SCRIPT_CHARS = 20_000
_SCRIPT_WRITE = re.compile(r"\.write(?:_text|_bytes|lines|FileSync)?\(|shutil\.|os\.(?:remove|rename|makedirs)\(")
_REMOTE = frozenset({"kubectl", "docker", "systemctl", "gh"})
_ASKS_AFTER = frozenset({"get", "ps", "status", "logs", "checks", "view"})
_HEALTH = re.compile("status|health|ready")


def command_effect(commands: Sequence[Command]) -> SideEffect:
    found = SideEffect.READ
    for command in commands:
        if command.outputs or (command.purpose == "lint" and rewrites(command.args)):
            return SideEffect.WRITE
        if command.purpose in READS:
            continue
        if command.purpose not in ("other", "build"):
            return SideEffect.WRITE
        found = script_effect(command.stdin or command.line)
        if found is SideEffect.WRITE:
            break
    return found


def script_effect(code: str) -> SideEffect:
    return SideEffect.WRITE if _SCRIPT_WRITE.search(code, 0, _SCRIPT_CHARS) else SideEffect.UNKNOWN


def command_waits(command: Command) -> bool:
    """Whether the command sleeps, or asks after something that runs elsewhere."""
    program, args = command.program, command.args
    if program in _REMOTE and not _ASKS_AFTER.isdisjoint(args[:5]):
        return True
    if program == "curl":
        return any(map(_HEALTH.search, args))
    return command.purpose == "wait" or program == "pgrep" or (program == "tail" and "-f" in args)
