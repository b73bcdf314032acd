"""What kind of thing a tool or a call does: from the configuration, else from its name and its command."""

import re
from typing import Literal

from msgspec import Struct

from offrail.footprint.plan import Plan
from offrail.footprint.shell import SideEffect, command_effect, command_waits, names, script_effect
from offrail.footprint.steps import Call

__all__ = ["Role", "SideEffect", "Traits", "command", "effect", "name_words", "polls", "traits", "writes"]

Role = Literal["shell", "script", "think", "ask", "handoff", "sleep", "click", "search", "edit", "other"]

_NAME_WORD = re.compile(r"[A-Z]+(?![a-z])|[A-Z]?[a-z]+")
_READS = names(
    "get list read search find fetch lookup look query show view describe check count calculate calculator calc"
    " compute grep glob ls cat inspect retrieve browse preview validate verify estimate compare summarize summarise"
    " translate analyze analyse screenshot snapshot poll wait is has can select scan extract parse download test tests"
    " lint ping think diff"
)
_WRITES = names(
    "create add insert update edit write save set put post patch delete remove drop cancel send forward reply submit"
    " book reserve charge pay refund transfer withdraw deposit purchase buy sell place issue apply move rename copy"
    " upload deploy publish commit push merge install restart reboot reset enable disable toggle grant revoke approve"
    " reject assign schedule reschedule modify change replace append store register unregister subscribe unsubscribe"
    " invite notify close archive exchange return resume suspend start stop kill terminate provision make mkdir rm"
    " mv upsert wire mark fix share connect disconnect rollback revert launch trigger enqueue debit credit email order"
    " checkout dispatch ship fulfil fulfill renew activate deactivate tweet reimburse disburse rebook escalate"
)
# These are nouns as often as verbs, so they count only as the first word, and not before a noun such as "status".
_ALSO_NOUNS = names(
    "book charge refund transfer deposit purchase issue commit schedule change store exchange return post patch reply"
    " place start stop close share credit debit email order mark copy archive wire resume"
)
_FACTS = names(
    "status state info details detail history rate rates policy price prices balance log logs summary total score"
    " options eligibility quote hours id progress result results output"
)
_CARRIES_OUT = names("process execute run do perform initiate complete confirm finalize open file")
_DEALS = names("payment payout payroll trade order transaction booking migration ticket claim")
_POLLS = names("poll polling wait await watch status progress heartbeat health healthcheck ready output tail monitor")
_SHELLS = names("bash shell sh zsh terminal cmd command powershell exec console")
_SCRIPTS = names("python ipython repl interpreter javascript node jupyter")
_THINKS = names("think thinking thought reflect reflection reason plan planner planning todo todos scratchpad critique")
_PEOPLE = names("user human customer followup clarification question")
_CLICKS = names("click tap press scroll hover swipe keypress computer mouse")
_SEARCHES = names("search google bing websearch retrieve retriever grep find query lookup")
_EDITS = names("edit editor patch replace multiedit")
_FILES = names("file files code notebook")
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
        found = call.__dict__["effect"] = _call_effect(traits(plan, call.tool), call)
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


def _call_effect(known: Traits, call: Call) -> SideEffect:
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
            if isinstance(action, str) and (named := _named_effect(name_words(action))) is not SideEffect.UNKNOWN:
                return named
    if "search" in call.tool.lower():
        return known.effect
    for key in _SQL_KEYS:
        statement = data.get(key)
        if isinstance(statement, str) and _SQL_WRITE.match(statement):
            return SideEffect.WRITE
    return known.effect


def _traits(plan: Plan, tool: str) -> Traits:
    declared = plan.tool(tool)
    words = name_words(tool)
    role = _role(words)
    if declared.writes is not None or declared.high_impact:
        does = SideEffect.READ if declared.writes is False else SideEffect.WRITE
    elif role in ("think", "ask", "sleep"):
        does = SideEffect.READ
    elif role in ("shell", "script", "click"):
        does = SideEffect.UNKNOWN
    else:
        does = SideEffect.WRITE if role == "edit" else _named_effect(words)
    waits = role == "sleep" or (does is not SideEffect.WRITE and not _POLLS.isdisjoint(words))
    return Traits(
        role,
        does,
        waits if declared.polls is None else declared.polls,
        effect_declared=declared.writes is not None or declared.high_impact,
        polls_declared=declared.polls is not None,
    )


def _named_effect(words: list[str]) -> SideEffect:
    """The first verb decides, so `get_refund` reads and `refund_order` writes."""
    if words == ["add"]:
        return SideEffect.UNKNOWN  # as often a calculator
    if len(words) == 2 and words[0] in _CARRIES_OUT and words[1] in _DEALS:
        return SideEffect.WRITE
    for position, word in enumerate(words):
        if word in _READS:
            return SideEffect.READ
        if word in _WRITES and word not in _ALSO_NOUNS:
            return SideEffect.WRITE
        if word in _ALSO_NOUNS and position in (0, 1, len(words) - 1):
            rest = words[position + 1 :]
            if (
                _READS.isdisjoint(rest)
                and _FACTS.isdisjoint(rest)
                and (position == 0 or word not in ("order", "email"))
            ):
                return SideEffect.WRITE
    return SideEffect.UNKNOWN if _FACTS.isdisjoint(words) else SideEffect.READ


def _role(words: list[str]) -> Role:
    if not words:
        return "other"
    present = set(words)
    first = words[0]
    if words[:2] in (["transfer", "to"], ["hand", "off"], ["transfer", "back"]) or first in ("handoff", "delegate"):
        return "other" if present & {"account", "savings", "wallet", "bank"} else "handoff"
    if first in ("ask", "clarify") and (len(words) == 1 or present & _PEOPLE):
        return "ask"
    if words in (["sleep"], ["pause"], ["delay"], ["wait"], ["wait", "seconds"], ["sleep", "seconds"]):
        return "sleep"
    if present <= _THINKS | {"write", "update", "make", "create", "sequential", "sequentialthinking", "self", "tool"}:
        return "think" if not present.isdisjoint(_THINKS) or first == "sequentialthinking" else "other"
    if present & _SHELLS and present.isdisjoint(_POLLS) and "sql" not in present:
        return "script" if present & _SCRIPTS else "shell"
    if present & _SCRIPTS - {"node"} or ("code" in present and present & {"run", "execute", "execution"}):
        return "script"
    if present & _CLICKS or words in (["browser"], ["browser", "action"], ["browser", "use"]):
        return "click"
    if present & _EDITS or (present & _FILES and _named_effect(words) is SideEffect.WRITE) or words == ["write"]:
        return "edit"
    return "search" if present & _SEARCHES else "other"
