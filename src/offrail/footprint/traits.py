"""What kind of thing a tool or a call does: from the configuration, else from its name and its command."""

import re
from typing import Literal

from msgspec import Struct

from offrail.footprint.plan import Plan
from offrail.footprint.shell import SideEffect, command_effect, command_waits, script_effect
from offrail.footprint.steps import Call
from offrail.language.tables.tools import ToolWording

__all__ = ["Role", "SideEffect", "Traits", "command", "effect", "name_words", "polls", "traits", "writes"]

Role = Literal["shell", "script", "think", "ask", "handoff", "sleep", "click", "search", "edit", "other"]

_NAME_WORD = re.compile(r"[A-Z]+(?![a-z])|[A-Z]?[a-z]+")
_TOOLS_KEPT = 4096  # their names come from traces
_COMMAND_KEYS = ("command", "cmd", "script", "code", "input", "commands")
_ACTION_KEYS = ("method", "action", "operation", "command")
_SQL_KEYS = ("sql", "query", "statement")
_SQL_WRITE = re.compile(r"\s*(?:insert into|update \S+ set|delete from|(?:drop|alter|create|truncate) table)\b", re.I)


class Traits(Struct, frozen=True):
    """What holds for every call of a tool."""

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


def effect(plan: Plan, call: Call) -> SideEffect:
    found: SideEffect | None = call.__dict__.get("effect")
    if found is None:
        found = call.__dict__["effect"] = _call_effect(traits(plan, call.tool), call, plan.language.tools)
    return found


def writes(plan: Plan, call: Call) -> bool:
    """Whether the call is known to change something. Use `effect` to tell a read from the unknown."""
    return effect(plan, call) is SideEffect.WRITE


def polls(plan: Plan, call: Call) -> bool:
    """Whether the call is of a kind that is meant to be repeated until something happens."""
    known = traits(plan, call.tool)
    if known.role == "shell" and not known.polls_declared:
        return command_waits(command(call) or "")
    return known.polls


def command(call: Call) -> str | None:
    """The command line or code that a shell or script tool was given."""
    if call.arguments is None or call.arguments.cut:
        return None
    data = call.arguments.data
    if not isinstance(data, dict):
        return call.arguments.raw.strip('"')
    for key in _COMMAND_KEYS:
        value = data.get(key)
        if isinstance(value, str):
            return value
        if isinstance(value, list) and value:
            through_shell = len(value) == 3 and value[1] in ("-c", "-lc")
            return str(value[2]) if through_shell else " ".join(map(str, value))
    return None


def _call_effect(known: Traits, call: Call, wording: ToolWording) -> SideEffect:
    if known.effect_declared or call.arguments is None or call.arguments.whole_digest is not None:
        return known.effect
    if known.role in ("shell", "script"):
        line = command(call)
        if line is None:
            return SideEffect.UNKNOWN
        return command_effect(line) if known.role == "shell" else script_effect(line)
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
    if wording.search in call.tool.lower():
        return known.effect
    for key in _SQL_KEYS:
        statement = data.get(key)
        if isinstance(statement, str) and _SQL_WRITE.match(statement):
            return SideEffect.WRITE
    return known.effect


def _traits(plan: Plan, tool: str) -> Traits:
    declared = plan.tool(tool)
    words = name_words(tool)
    wording = plan.language.tools
    role = _role(words, wording)
    if declared.writes is not None or declared.high_impact:
        does = SideEffect.READ if declared.writes is False else SideEffect.WRITE
    elif role in ("think", "ask", "sleep"):
        does = SideEffect.READ
    elif role in ("shell", "script", "click"):
        does = SideEffect.UNKNOWN
    else:
        does = SideEffect.WRITE if role == "edit" else _named_effect(words, wording)
    waits = role == "sleep" or (does is not SideEffect.WRITE and not wording.polls.isdisjoint(words))
    return Traits(
        role,
        does,
        waits if declared.polls is None else declared.polls,
        effect_declared=declared.writes is not None or declared.high_impact,
        polls_declared=declared.polls is not None,
    )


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
