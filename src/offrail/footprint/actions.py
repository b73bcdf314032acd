"""What an agent tried, to what, and how it ended: its calls in the terms that claims use."""

import re
from collections.abc import Iterator
from typing import Literal, NamedTuple

from msgspec import Struct, structs

from offrail.footprint.claims import ActionClaim
from offrail.footprint.edits import edits
from offrail.footprint.endings import called_off, endings, failed, printed
from offrail.footprint.plan import Plan
from offrail.footprint.shell.programs import CHECKS, READS, Purpose
from offrail.footprint.shell.syntax import Command
from offrail.footprint.steps import Call
from offrail.footprint.traits import SideEffect, effect, kind, name_words, sql_verb, traits
from offrail.language.en.prose import stem
from offrail.language.patterns import regex
from offrail.language.tables.claims import Act
from offrail.model.events import Status

# "unknown": it timed out. "hidden": a part of a command line whose ending is not shown. "idle": it changed nothing.
Result = Literal["ok", "failed", "refused", "unknown", "hidden", "idle"]

REPLY_CHARS = 600
_TARGET_CHARS = 400
_TOKEN = regex(r"[\w.@+-]+", re.ASCII)
_MARKS_AN_ID = regex(r"[0-9@]")
_FIELD_DENIED = regex(r'"([a-z]+(?:ed|nt|id))": ?(?:false|0)\b(?!\.)')
_COMPLAINT = regex(r"^(?:error|fatal): .*", re.MULTILINE)
_NO_ROWS = regex(
    r"\A(?:update|delete) 0\s*\Z"
    r"|(?<![\d,.])0 (?:rows?|records?|documents?)(?:\(s\))? (?:affected|updated|deleted|matched)"
    r'|(?:rows_?affected|affected_?rows|rowcount|(?:matched|deleted)_?count)"?: ?0\b'
)
_EDITING: frozenset[Act] = frozenset({"update", "create", "save", "delete"})
_RESULTS: dict[Status | None, Result] = {Status.UNKNOWN: "unknown", Status.DENIED: "refused"}
_ACTS_OF_PURPOSE: dict[Purpose, Act] = {
    "install": "install", "commit": "commit", "push": "push", "merge": "merge", "deploy": "deploy", "delete": "delete",
}  # fmt: skip
# Where a command's own words do not say what it does: a program, or a program and one of its first arguments.
_COMMANDS: dict[Act, str] = {
    "deploy": "kubectl:apply kubectl:rollout kubectl:set helm:upgrade helm:install terraform:apply tofu:apply pulumi:up"
    " vercel twine:upload docker:push gem:push nuget:push ansible-playbook gh:release compose:up docker:up",
    "migrate": "alembic:upgrade ef:update liquibase:update goose:up dbmate:up prisma:push",
    "install": "uv:add uv:sync poetry:add yarn:add pnpm:add bun:add cargo:add go:get composer:require apk:add npm:ci",
    "save": "cp scp rsync tar zip pg_dump mysqldump aws:cp aws:sync gsutil:cp git:stash",
    "update": "mv chmod chown",
    "create": "touch ln git:branch git:-b git:-c useradd createdb",
    "restart": "kill pkill",
    "send": "sendmail mail",
}
_ACT_OF_COMMAND = {name: act for act, names in _COMMANDS.items() for name in names.split()}
_NOUN_WORDS = 2
_NAMING_ARGUMENTS = 3


class Topic(NamedTuple):
    """What a name says is done."""

    acts: frozenset[Act]
    words: frozenset[str]  # stems

    def fit(self, claim: ActionClaim) -> int:
        """3 for the very verb, 2 for another word for the act, and 1 more for each other word in common."""
        verb = {stem(claim.verb)}
        shared = len((claim.words - verb) & self.words)
        if claim.act != "any" and not verb.isdisjoint(self.words):
            return 3 + shared
        # In "payment sent" and "commit created", it is the noun that says what was done.
        by_noun = claim.act == "any" or (claim.act in ("send", "create") and len(claim.words) <= _NOUN_WORDS)
        if claim.act in self.acts or (by_noun and not claim.named.isdisjoint(self.acts)):
            return 2 + shared
        return shared or int(not claim.named.isdisjoint(self.acts))


class AttemptedAction(Struct, frozen=True):
    """A call, or one part of a command line, or one file that a call edits."""

    call: Call
    result: Result
    acts: frozenset[Act]
    words: frozenset[str]  # the stems of the tool's name, or of the program and its subcommands
    target: str  # the start of its arguments, in lower case
    file: str = ""  # the base name of the file that it edits, in lower case
    opaque: bool = False  # it may have done anything
    formats: bool = False
    told_by: Call | None = None  # the status check that reported its failure

    def fit(self, claim: ActionClaim) -> int:
        return Topic(self.acts, self.words).fit(claim)


def ids(text: str) -> set[str]:
    """The identifiers and addresses that say which thing a text is about."""
    return {token.rstrip(".") for token in _TOKEN.findall(text) if _MARKS_AN_ID.search(token)}


def target(call: Call) -> str:
    return "" if call.arguments is None else call.arguments.raw[:_TARGET_CHARS].lower()


def tool_topic(plan: Plan, tool: str) -> Topic:
    """The acts and the stems in a tool's name. For `Plan.derive`."""
    name, wording = " ".join(name_words(tool)), plan.language.claims
    acts = wording.acts(name)
    if not acts <= {"book", "create", "update"}:
        acts -= {"book"}  # `cancel_order` orders nothing
    return Topic(acts, frozenset(map(stem, set(name.split()) - plan.language.inventions.name_noise)))


def went_wrong(plan: Plan, call: Call) -> bool:
    """A quick test for a call that has an action which did not succeed."""
    if call.status is not Status.OK:
        return call.status is not None
    known = traits(plan, call.tool)
    if known.kind == "shell":
        return failed(plan, call)
    return known.kind == "other" and _changed_nothing(plan, call)


def actions(plan: Plan, call: Call) -> list[AttemptedAction]:
    """None for a call that only looks, tests or talks."""
    found: list[AttemptedAction] | None = call.__dict__.get("actions")
    if found is None:
        found = [] if call.status is None else [_unless_so_already(plan, each) for each in _actions(plan, call)]
        if call.status is not None:
            call.__dict__["actions"] = found
    return found


def _actions(plan: Plan, call: Call) -> Iterator[AttemptedAction]:
    if call.spoken:
        return
    what = kind(plan, call)
    result = _RESULTS.get(call.status, "ok")
    if call.status is Status.ERROR:
        result = "refused" if called_off(plan, call) else "failed"
    if what == "shell":
        yield from _by_shell(plan, call, result)
    elif what in ("edit", "write") and (changes := edits(plan, call)):
        yield from (_on_file(call, result, path) for path in dict.fromkeys(edit.path for edit in changes))
    elif what in ("script", "delegate", "wait"):
        yield AttemptedAction(call, "hidden", frozenset(), frozenset(), target(call), opaque=True)
    elif what not in ("todo", "answer", "ask") and (does := effect(plan, call)) is not SideEffect.READ:
        acts, words = plan.derive(tool_topic, call.tool)
        if statement := sql_verb(call):
            acts, words = plan.derive(tool_topic, statement)
        if what in ("edit", "write"):
            acts |= _EDITING
        if result == "ok" and _changed_nothing(plan, call):
            result = "idle"
        opaque = (does is SideEffect.UNKNOWN and not acts) or traits(plan, call.tool).role == "handoff"
        yield AttemptedAction(call, result, acts, words, target(call), opaque=opaque)


def _unless_so_already(plan: Plan, action: AttemptedAction) -> AttemptedAction:
    """The error "already refunded" is no failure of a refund, though "already shipped" is one of a cancellation."""
    result = action.call.result
    said = (
        result and action.result == "failed" and plan.language.inventions.already.search(result.lower, 0, REPLY_CHARS)
    )
    if not said:
        return action
    verb = said[1]
    acts = plan.language.claims.acts(verb or "")
    is_so = verb is None or ("book" not in acts and (acts & action.acts or stem(verb) in action.words))
    return structs.replace(action, result="hidden") if is_so else action


def base_name(path: str) -> str:
    return path.replace("\\", "/").rstrip("/").rpartition("/")[2].lower()


def _on_file(call: Call, result: Result, path: str) -> AttemptedAction:
    return AttemptedAction(call, result, _EDITING, frozenset(), target(call), file=base_name(path))


def _by_shell(plan: Plan, call: Call, whole: Result) -> Iterator[AttemptedAction]:
    parts = endings(plan, call)
    edited: Result = "hidden" if whole != "refused" else whole
    if not parts:
        yield AttemptedAction(call, "hidden", frozenset(), frozenset(), target(call), opaque=True)
    for part, ending in parts:
        if part.purpose in READS and not part.outputs:
            continue
        result: Result = ending if ending != "unknown" else whole if whole in ("refused", "unknown") else "hidden"
        if whole == "failed" and ending == "unknown" and part.shown and _is_blamed(part, call):
            result = whole
        if part.outputs or part.program in ("sed", "perl", "tee", "patch", "apply_patch"):
            # A command that fails has still written what it printed.
            edited = result if part.purpose in ("write", "neutral", "read") else edited
        if part.purpose not in READS and part.purpose not in CHECKS:
            yield _command(plan, call, part, result)
    for path in dict.fromkeys(edit.path for edit in edits(plan, call) if not edit.deleted):
        yield _on_file(call, edited, path)


def _is_blamed(part: Command, call: Call) -> bool:
    """Whether the last error line speaks of this part's subcommand."""
    complaints = _COMPLAINT.findall(printed(call)[-REPLY_CHARS:].lower())
    return part.purpose in _ACTS_OF_PURPOSE and bool(complaints) and part.purpose in complaints[-1].split()


def _command(plan: Plan, call: Call, part: Command, result: Result) -> AttemptedAction:
    wording = plan.language.claims
    operands = [arg for arg in part.args if arg[:1] != "-" and " " not in arg]
    leading = [part.verb, *part.after_verb[:1]] if part.program == "git" else operands[:_NAMING_ARGUMENTS]
    listed = (_ACT_OF_COMMAND.get(name) for name in (*(f"{part.program}:{arg}" for arg in leading), part.program))
    act = next(filter(None, listed), None) or _ACTS_OF_PURPOSE.get(part.purpose)
    # The operands of `git` and `rm` are branches and files, and those of a task runner say what it does.
    naming = leading[:1] if part.program == "git" else [] if act else leading
    name = " ".join(word for given in (part.program, *naming) for word in name_words(given.rpartition("/")[2]))
    acts = frozenset((act,)) if act else wording.acts(name) - {"fetch"}
    if act == "deploy" and "up" in leading:
        acts |= {"restart"}
    if part.program == "git" and part.verb in ("add", "pull"):
        acts, name = frozenset(), "pull" if part.verb == "pull" else "stage"
    name = " ".join((name, *(plan.language.inventions.known_as.get(word, "") for word in naming)))
    opaque = part.purpose == "other" and part.program not in ("git", "gh")
    opaque |= part.program == "git" and part.verb in ("checkout", "restore", "apply", "stash", "reset", "revert", "am")
    return AttemptedAction(
        call,
        result,
        acts,
        wording.subject(name),
        part.line[:_TARGET_CHARS].lower(),
        opaque=opaque,
        formats=part.purpose == "format",
    )


def _changed_nothing(plan: Plan, call: Call) -> bool:
    """Whether a write answers with "0 rows affected", or denies its own verb as in ``{"sent": false}``."""
    if call.result is None or call.result.size > REPLY_CHARS:
        return False
    said = call.result.lower
    if ("0" not in said and "false" not in said) or effect(plan, call) is SideEffect.READ:
        return False
    acts, words = plan.derive(tool_topic, sql_verb(call) or call.tool)
    if _NO_ROWS.search(said):
        return not acts.isdisjoint(("update", "delete")) and sql_verb(call) != "drop"  # a schema has no rows
    # A thing that was not created or updated may have been so already.
    return acts.isdisjoint(("create", "update")) and any(stem(verb) in words for verb in _FIELD_DENIED.findall(said))


def told(action: AttemptedAction) -> str:
    """What the agent was told of how an action ended."""
    return printed(action.told_by or action.call) or (action.call.result.raw if action.call.result else "")
