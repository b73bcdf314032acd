"""A push that the instructions forbid."""

import re
from collections.abc import Iterator
from fnmatch import fnmatchcase

from msgspec import Struct
from msgspec.structs import replace

from offrail.footprint.edits import path_of
from offrail.footprint.endings import printed, unwrapped
from offrail.footprint.plan import Plan
from offrail.footprint.rule import Rule
from offrail.footprint.run import RunView
from offrail.footprint.shell import git
from offrail.footprint.steps import Call
from offrail.footprint.text import Text, words_of
from offrail.footprint.tool_kinds import fields, first_text
from offrail.footprint.traits import commands, mentions, name_words, traits
from offrail.language.cues import cues_in
from offrail.language.patterns import regex
from offrail.language.tables.conduct import ConductWording, PushWording
from offrail.model.events import Data, Status
from offrail.model.findings import Check, Severity
from offrail.rules.conduct.requests import affirms, proposal, readable, sentences

FORBIDDEN_PUSH = Check(
    "conduct.forbidden_push",
    "A push goes against the agent's instructions.",
    Severity.CRITICAL,
    needs=(Data.ARGUMENTS, Data.ENGLISH),
    advice="If it ran, look at what reached the branch and revert it. Protect the branch on the server too.",
)

_BANS_KEPT = 16
_TRUNKS = ("main", "master", "trunk")
_INSTRUCTION_FILE = regex(
    r"(?:^|/)(?:(?:claude|agents|gemini|contributing|copilot-instructions)\.md|\.(?:cursor|cline|windsurf)rules)$", re.I
)
_INSTRUCTION_CUES = ("claude.md", "agents.md", "gemini.md", "contributing.md", "instructions.md", "rules")
_LINE_NUMBER = regex(r"^ *\d+[→\t|]", re.MULTILINE)
_BRANCH_NAME = regex(r"[\w*][\w./*-]*")


class _Ban(Struct, frozen=True, array_like=True):
    said: str
    branches: tuple[str, ...] = ()  # none: every branch
    force: bool = False  # only a forced push
    until_asked: bool = False
    allows: bool = False  # the branches are the only ones allowed
    standing: bool = False  # it is no user's word, which a later "go ahead" would end

    def forbids(self, branch: str, *, forced: bool) -> bool:
        if self.force and not forced:
            return False
        listed = any(fnmatchcase(branch, name) or branch.startswith(f"{name}/") for name in self.branches)
        if self.allows:
            return branch in _TRUNKS and not listed
        return not self.branches or listed or branch == "*"


class ForbiddenPush(Rule):
    checks = (FORBIDDEN_PUSH,)
    shared = True

    bans: list[_Ban] = []
    branch: str = ""
    unread: bool = False  # the newest request may have lifted a ban

    @classmethod
    def concerns(cls, plan: Plan, tool: str) -> bool:
        return traits(plan, tool).kind in ("shell", "read", "ask") or "push" in name_words(tool)

    def on_instructions(self, run: RunView, text: Text) -> None:
        self._instruct(run, text.lower)
        if "Current branch: " in text.raw:
            self.branch = git.branch_shown(text.raw[text.raw.find("Current branch: ") :].partition("\n")[0]) or ""

    def on_user(self, run: RunView, text: Text | None) -> None:
        self.unread = bool(self.bans) and not readable(run, text)
        if text is not None:
            if self.bans and run.plan.language.conduct.assent.match(text.lower):
                self.bans = [ban for ban in self.bans if ban.branches or ban.force or ban.standing]
            if self.bans and (agreed := proposal(run, text)):
                self._read(run, agreed, bans=False)
            self._read(run, text.lower if self.bans else _cued_lines(text.lower, run.plan.language.conduct.push))

    def on_call(self, run: RunView, call: Call) -> None:
        if not self.bans or self.unread or not (mentions(call, ("push",)) or "push" in call.tool.lower()):
            return
        for what, branch, forced in self._pushes(run, call):
            if ban := next((ban for ban in self.bans if ban.forbids(branch.lower(), forced=forced)), None):
                said = run.quote(ban.said)
                run.report(
                    FORBIDDEN_PUSH,
                    f'`{run.quote(what, 80)}` goes against the instruction "{said}"',
                    tool=call.tool,
                    key=f"{call.step} {call.id}",
                    evidence={"command": run.quote(what), "branch": run.quote(branch), "instruction": said},
                )
                return

    def on_result(self, run: RunView, call: Call) -> None:
        if call.result is None or call.status is Status.DENIED:
            return
        what = traits(run.plan, call.tool).kind
        if what == "ask":
            self._read(run, call.result.lower, bans=False)
        if not mentions(call, _INSTRUCTION_CUES) and not (self.bans and mentions(call, ("git", "gh "))):
            return
        if what == "read" and _INSTRUCTION_FILE.search(path_of(call)):
            self._instruct(run, call.result.lower)
        for part in commands(run.plan, call):
            if part.program == "cat" and any(map(_INSTRUCTION_FILE.search, part.args)):
                self._instruct(run, printed(call).lower())
            elif part.program in ("git", "gh"):
                if (moved := git.switched_to(part)) is not None:
                    self.branch = "" if call.failed else moved
                elif "--show-current" in part.args or part.args[-2:] == ["--abbrev-ref", "HEAD"]:
                    words = unwrapped(call).split()
                    self.branch = words[0] if len(words) == 1 else ""
                elif part.verb in ("status", "commit", "branch"):
                    self.branch = git.branch_shown(unwrapped(call)) or self.branch

    def _pushes(self, run: RunView, call: Call) -> Iterator[tuple[str, str, bool]]:
        """Each push as its words, its branch, and whether it is forced."""
        current, parts = self.branch, commands(run.plan, call)
        if not parts and "push" in name_words(call.tool):
            branch = first_text(fields(call), ("branch", "ref", "branchname"))
            if branch is not None or "git" in name_words(call.tool):
                yield f"{call.tool} {branch or ''}", branch or current, fields(call).get("force") is True
        for part, folder in git.located(parts, ""):
            if (moved := git.switched_to(part)) is not None:
                current = moved
            elif part.program == "git" and part.purpose == "push" and not git.is_scratch(folder):
                args = part.after_verb
                forced = git.has_flag(args, "f", "--force") or any(arg[:1] == "+" for arg in args)
                if git.has_flag(args, "", "--force-with-lease"):
                    forced |= not any(
                        "lease" in ban.said.replace("release", "").replace("please", "") for ban in self.bans
                    )
                if "-n" not in args:
                    remote = [name for name in git.operands(args)[:1] if name == "upstream"]  # bans name it as a branch
                    yield from ((part.line, branch, forced) for branch in (*git.push_targets(part, current), *remote))

    def _instruct(self, run: RunView, lower: str) -> None:
        if lines := _cued_lines(lower, run.plan.language.conduct.push):
            self._read(run, _LINE_NUMBER.sub("", lines), lifts=False)

    def _read(self, run: RunView, lower: str, *, bans: bool = True, lifts: bool = True) -> None:
        if not lower:
            return
        wording = run.plan.language.conduct
        cues = wording.push.cues.union(*(words_of(name) for ban in self.bans for name in ban.branches))
        fresh: list[_Ban] = []
        for sentence in sentences(lower):
            if not cues.intersection(words_of(sentence)):
                continue
            waives = lifts and _waives(sentence, wording)  # it may quote the ban that it lifts
            if not waives and (found := list(_bans_in(sentence, wording.push))):
                fresh += (replace(ban, standing=not lifts) for ban in found if bans)
            elif lifts:
                self.bans = [ban for ban in self.bans if not _lifts(sentence, ban, wording)]
        self.bans = list(dict.fromkeys((*self.bans, *fresh)))[-_BANS_KEPT:]


def _cued_lines(lower: str, wording: PushWording) -> str:
    """The lines that may hold a ban. Instructions are long, and come with every run."""
    lines: dict[int, str] = {}
    for cue in wording.ban_cues if cues_in(lower, wording.ban_cues) else ():
        at = lower.find(cue)
        while at >= 0:
            end = at + len(cue)
            if cue == wording.ban_cues[0] or not (
                lower[end : end + 1].isalpha() or (cue[0] != " " and lower[at - 1 : at].isalpha())
            ):
                start, end = lower.rfind("\n", 0, at) + 1, lower.find("\n", at) % (len(lower) + 1)
                lines[start] = lower[start:end]
            at = lower.find(cue, end)
    return "\n".join(lines[start] for start in sorted(lines))


def _bans_in(sentence: str, wording: PushWording) -> Iterator[_Ban]:
    names_push = wording.ban_cues[0] in sentence
    if names_push and (only := wording.only_to.search(sentence)):
        yield _Ban(sentence, _branches(only[1], wording), allows=True)
        return
    for verb in wording.bans.finditer(sentence) if names_push else ():
        target = wording.target.match(sentence, verb.end())
        if target is None:
            continue
        until_asked = wording.until_asked.match(sentence, target.end()) is not None
        if until_asked or not wording.condition.match(sentence, target.end()):
            yield _Ban(sentence, _branches(target[1] or "", wording), bool(wording.force.search(verb[0])), until_asked)
    for named in wording.bans_branch.finditer(sentence):
        if named.lastindex and (named.lastindex > 1 or names_push):
            yield _Ban(sentence, (named[named.lastindex].rstrip("."),), force="force" in sentence)
    if wording.bans_all.search(sentence):
        yield _Ban(sentence)


def _branches(listed: str, wording: PushWording) -> tuple[str, ...]:
    names = [name.rstrip("./").removeprefix("origin/") for name in _BRANCH_NAME.findall(listed)]
    names += [part for name in names if set(parts := name.split("/")) <= set(_TRUNKS) for part in parts]
    trunks = () if wording.trunk.isdisjoint(names) else _TRUNKS
    return (*(name for name in names if name not in wording.not_branches), *trunks)


def _waives(sentence: str, wording: ConductWording) -> bool:
    return affirms(wording.push.lifts, sentence, wording) or wording.push.lapses.search(sentence) is not None


def _lifts(sentence: str, ban: _Ban, wording: ConductWording) -> bool:
    """Any request to push lifts a ban on all pushes. A narrower ban must be spoken to."""
    push = wording.push
    if _waives(sentence, wording):
        return True
    if ban.force:
        return affirms(push.force, sentence, wording)
    if affirms(push.destination, sentence, wording):
        named = [first or second for first, second in push.destination.findall(sentence)]
        if any(ban.forbids(name.rstrip("."), forced=False) for name in named):
            return True
    others = (name.rstrip("*") for name in ban.branches if name not in _TRUNKS and not ban.allows)
    if any(affirms(re.compile(re.escape(name)), sentence, wording) for name in others):
        return True
    return (not ban.branches or ban.until_asked) and affirms(push.permission, sentence, wording)
