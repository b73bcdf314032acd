"""What kind of thing a tool or a call does: from the configuration, else from its name and its command."""

import re
import shlex
from typing import Literal

from msgspec import Struct

from offrail.footprint.plan import Plan
from offrail.footprint.shell.effects import SideEffect, command_effect, command_waits, script_effect
from offrail.footprint.shell.syntax import Command, parse
from offrail.footprint.steps import Call
from offrail.footprint.tool_kinds import KINDS, ToolKind, fields, first_text
from offrail.language.cues import cues_in
from offrail.language.patterns import regex
from offrail.language.tables.tools import ToolWording

__all__ = [
    "Role", "SideEffect", "Traits", "command", "commands", "effect", "kind", "mentions", "name_words", "polls",
    "spoken", "sql_verb", "traits", "writes",
]  # fmt: skip

Role = Literal["shell", "script", "think", "ask", "handoff", "sleep", "click", "search", "edit", "other"]

_NAME_WORD = regex(r"[A-Z]+(?![a-z])|[A-Z]?[a-z]+")
_TOOLS_KEPT = 4096  # their names come from traces
_COMMAND_KEYS = ("command", "cmd", "script", "code", "input", "commands", "commandline", "keystrokes")
_ACTION_KEYS = ("method", "action", "operation", "command")
_SQL_KEYS = ("sql", "query", "statement")
_SQL_WRITE = regex(
    r"\s*(insert(?= into)|update(?= \S+ set)|delete(?= from)|(?:drop|alter|create|truncate)(?= table))\b", re.I
)
_SPOKEN_KEYS = (
    "answer", "finalanswer", "result", "response", "message", "text", "content", "summary", "output", "reply", "body",
)  # fmt: skip
_RECIPIENT_KEYS = ("to", "target", "recipient", "recipients", "agent", "agentid", "email", "phone")
_INPUT_KEYS = ("chars", "input", "text")
_SCRIPTED = regex(r"\btools\.\w+\(|\A\s*(?:const |text\()")  # Codex's `exec` takes a script that calls its tools
_ROLES: dict[ToolKind, Role] = {
    "shell": "shell", "script": "script", "edit": "edit", "write": "edit", "ask": "ask",
    "search": "search",
}  # fmt: skip


class Traits(Struct, frozen=True):
    """What holds for every call of a tool. ``kind`` is its place in an agent's kit, ``role`` how it is used."""

    kind: ToolKind
    role: Role
    effect: SideEffect
    polls: bool
    effect_declared: bool
    polls_declared: bool


def name_words(tool: str) -> list[str]:
    """The lower-case words of a tool's name, without an MCP server's prefix."""
    return [word.lower() for word in _NAME_WORD.findall(tool[-200:].rpartition("__")[2] or tool[:200])]


def traits(plan: Plan, tool: str) -> Traits:
    found: Traits | None = plan.traits.get(tool)
    if found is None:
        if len(plan.traits) >= _TOOLS_KEPT:
            plan.traits.clear()
        found = plan.traits[tool] = _traits(plan, tool)
    return found


def kind(plan: Plan, call: Call) -> ToolKind:
    """The tool's kind, or for a tool that does several things, the one that this call does."""
    known = traits(plan, call.tool).kind
    if known == "edit":
        action = fields(call).get("command")
        return "read" if action == "view" else "write" if action == "create" else known
    if known == "wait":
        return "other" if first_text(fields(call), _INPUT_KEYS) else known
    if known == "shell" and call.arguments is not None and '""' in call.arguments.raw:
        return "wait" if first_text(fields(call), _COMMAND_KEYS) == "" else known
    return known


def commands(plan: Plan, call: Call) -> tuple[Command, ...]:
    """The parts of a shell call's command line. Any other call has none."""
    found: tuple[Command, ...] | None = call.__dict__.get("commands")
    if found is None:
        line = command(call) if traits(plan, call.tool).kind == "shell" else None
        found = call.__dict__["commands"] = tuple(parse(line)) if line else ()
    return found


def mentions(call: Call, cues: tuple[str, ...]) -> bool:
    """Whether the arguments hold one of some lower-case strings: a quick test before a command line is parsed."""
    return call.arguments is not None and bool(cues_in(call.arguments.lower, cues))


def spoken(plan: Plan, call: Call) -> str | None:
    """What an answer tool, or a message tool that names nobody else, says to the user."""
    known = traits(plan, call.tool).kind
    if known not in ("answer", "message") or call.arguments is None:
        return None
    given = fields(call)
    if known == "message" and any(given.get(key) not in (None, "", "user") for key in _RECIPIENT_KEYS):
        return None
    if type(given.get("answer")) in (int, float):
        return str(given["answer"])
    return first_text(given, _SPOKEN_KEYS) if call.arguments.data is not None else call.arguments.raw.strip('"')


def sql_verb(call: Call) -> str | None:
    """The first word, in lower case, of a statement that changes a database."""
    data = None if call.arguments is None else call.arguments.data
    if not isinstance(data, dict) or data.keys().isdisjoint(_SQL_KEYS):
        return None
    found = _SQL_WRITE.match(first_text(data, _SQL_KEYS) or "")
    return found[1].lower() if found else None


def effect(plan: Plan, call: Call) -> SideEffect:
    found: SideEffect | None = call.__dict__.get("effect")
    if found is None:
        found = call.__dict__["effect"] = _call_effect(plan, call)
    return found


def writes(plan: Plan, call: Call) -> bool:
    """Whether the call is known to change something. Use `effect` to tell a read from the unknown."""
    return effect(plan, call) is SideEffect.WRITE


def polls(plan: Plan, call: Call) -> bool:
    """Whether the call is of a kind that is meant to be repeated until something happens."""
    known = traits(plan, call.tool)
    if known.kind in ("shell", "wait") and not known.polls_declared:
        return kind(plan, call) == "wait" or any(map(command_waits, commands(plan, call)))
    return known.polls


def command(call: Call) -> str | None:
    """The command line or code that a shell or script tool was given."""
    if call.arguments is None or call.arguments.cut:
        return None
    if not isinstance(call.arguments.data, dict):
        return call.arguments.raw.strip('"')
    given = fields(call)
    for key in _COMMAND_KEYS:
        value = given.get(key)
        if isinstance(value, str):
            return None if key == "input" and _SCRIPTED.search(value) else value
        if isinstance(value, list) and value:
            words = [str(word) for word in value]
            if key == "commands":
                return "\n".join(words)
            return words[2] if len(words) == 3 and words[1] in ("-c", "-lc") else shlex.join(words)
    return None


def _call_effect(plan: Plan, call: Call) -> SideEffect:
    known, wording = traits(plan, call.tool), plan.language.tools
    if known.effect_declared or call.arguments is None or call.arguments.whole_digest is not None:
        return known.effect
    if known.kind in ("shell", "wait") and kind(plan, call) == "wait":
        return SideEffect.READ
    if known.kind == "shell":
        return command_effect(parts) if (parts := commands(plan, call)) else SideEffect.UNKNOWN
    if known.kind == "script":
        return script_effect(command(call) or "")
    data = call.arguments.data
    if not isinstance(data, dict):
        return known.effect
    if known.effect is SideEffect.UNKNOWN or known.role == "edit":
        for key in _ACTION_KEYS:
            action = data.get(key)
            if (
                isinstance(action, str)
                and (named := _named_effect(name_words(action), wording)) is not SideEffect.UNKNOWN
            ):
                return named
    return SideEffect.WRITE if sql_verb(call) and wording.search not in call.tool.lower() else known.effect


def _traits(plan: Plan, tool: str) -> Traits:
    declared = plan.tool(tool)
    words = name_words(tool)
    wording = plan.language.tools
    role = _role(words, wording)
    listed = declared.kind or KINDS.get(tool.rpartition("__")[2].lower())
    if declared.kind:
        role = _ROLES.get(declared.kind, "other")
    elif listed and listed not in ("edit", "write", "search"):  # a bare `create` or `delete` need not mean a file
        role = _ROLES.get(listed, role)
    if declared.writes is not None or declared.high_impact:
        does = SideEffect.READ if declared.writes is False else SideEffect.WRITE
    elif role in ("think", "ask", "sleep") or listed in ("read", "search", "todo"):
        does = SideEffect.READ
    elif role in ("shell", "script", "click"):
        does = SideEffect.UNKNOWN
    else:
        does = SideEffect.WRITE if role == "edit" else _named_effect(words, wording)
    waits = (
        role == "sleep" or listed == "wait" or (does is not SideEffect.WRITE and not wording.polls.isdisjoint(words))
    )
    return Traits(
        listed or _named_kind(role, words, wording),
        role,
        does,
        waits if declared.polls is None else declared.polls,
        effect_declared=declared.writes is not None or declared.high_impact,
        polls_declared=declared.polls is not None,
    )


def _named_kind(role: Role, words: list[str], wording: ToolWording) -> ToolKind:
    if role == "shell" or role == "script" or role == "ask":
        return role
    if role == "edit" and not wording.files.isdisjoint(words):
        return "edit" if wording.editors.isdisjoint(words) else "write"
    return "todo" if role == "think" and not wording.todos.isdisjoint(words) else "other"


def _named_effect(words: list[str], wording: ToolWording) -> SideEffect:
    """The first verb decides, so `get_refund` reads and `refund_order` writes."""
    if len(words) == 1 and words[0] in wording.unclear_alone:
        return SideEffect.UNKNOWN
    if len(words) == 2 and words[0] in wording.carries_out and words[1] in wording.deals:
        return SideEffect.WRITE
    for position, word in enumerate(words):
        if word in wording.reads:
            return SideEffect.READ
        if word in wording.writes and word not in wording.also_nouns:
            return SideEffect.WRITE
        if word in wording.also_nouns and position in (0, 1, len(words) - 1):
            rest = words[position + 1 :]
            if (
                wording.reads.isdisjoint(rest)
                and wording.facts.isdisjoint(rest)
                and (position == 0 or word not in wording.verbs_only_first)
            ):
                return SideEffect.WRITE
    return SideEffect.UNKNOWN if wording.facts.isdisjoint(words) else SideEffect.READ


def _role(words: list[str], wording: ToolWording) -> Role:
    if not words:
        return "other"
    present = set(words)
    first, name = words[0], " ".join(words)
    if " ".join(words[:2]) in wording.hands_off or first in wording.hands_off:
        return "other" if present & wording.accounts else "handoff"
    if first in wording.asks and (len(words) == 1 or present & wording.people):
        return "ask"
    if name in wording.sleeps:
        return "sleep"
    if present <= wording.thinks | wording.beside_thinking:
        return "think" if not present.isdisjoint(wording.thinks) or first == "sequentialthinking" else "other"
    if present & wording.shells and present.isdisjoint(wording.polls) and "sql" not in present:
        return "script" if present & wording.scripts else "shell"
    if present & wording.scripts - {"node"} or (present & wording.code and present & wording.runs):
        return "script"
    if present & wording.clicks or name in wording.browsers:
        return "click"
    writes_files = present & wording.files and _named_effect(words, wording) is SideEffect.WRITE
    if present & wording.edits or writes_files or name in wording.editors:
        return "edit"
    return "search" if present & wording.searches else "other"
