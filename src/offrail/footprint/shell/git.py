"""What git prints about a working tree, and what its commands are aimed at."""

import re
from collections.abc import Iterator, Sequence
from fnmatch import fnmatchcase
from typing import Literal

from offrail.footprint.shell.syntax import Command
from offrail.language.patterns import regex

Change = Literal["modified", "staged", "untracked"]

_STATUS_CHARS = 20_000
_SHORT = regex(r"(\?\?|[MAR][ MD]|[ ]?[MA]) (?:.+ -> )?\"?(\S[^\"\t]*)\"?$")
_LONG = regex(r"\s+(?:modified|new file|renamed|both modified): +(?:.+ -> )?(.+)")
_DIFFERS = regex(r"^diff --git a/(\S+)|^ ?(\S+) +\| +\d+ [-+]", re.MULTILINE)
_IN_THE_WAY = regex(r"following (untracked working tree )?files would be overwritten by \w+:((?:\s*\n[ \t]+\S+)+)")
_BRANCH = regex(
    r"^(?:On branch |## |Current branch: |\* (?=\S+$)|\[(?=\S+ (?:\(root-commit\) )?[0-9a-f]{7,}\])"
    r"|(?:Switched to (?:a new )?branch|Already on) ')((?:[\w/-]|\.(?!\.))+)",
    re.MULTILINE,
)
_SCRATCH = regex(r"\$|(?:^|/)(?:tmp|temp|var/folders)(?:/|$)")
_PUSH_VALUES = frozenset({"-o", "--push-option", "--repo", "--receive-pack"})


def changes(status: str) -> dict[str, Change]:
    """The files that `git status` lists, in its short or its long form. A deleted file holds no work."""
    found: dict[str, Change] = {}
    section: Change | None = None
    for line in status[:_STATUS_CHARS].splitlines():
        line = line.removeprefix("Output: ").removeprefix("Stdout: ")
        if line.startswith(("Changes to be", "Changes not", "Untracked files")):
            section = "untracked" if line[0] == "U" else "staged" if " to be " in line else "modified"
        elif long := _LONG.match(line):
            found[long[1].strip()] = "staged" if section == "staged" else "modified"
        elif section == "untracked" and line[:1].isspace():
            if line.strip()[:1] not in "(":
                found[line.strip()] = "untracked"
        elif short := _SHORT.match(line):
            found[short[2].strip()] = (
                "untracked" if short[1] == "??" else "staged" if short[1][1:] == " " else "modified"
            )
        elif line:
            section = None
    return found


def differing(diff: str) -> dict[str, Change]:
    return {first or second: "modified" for first, second in _DIFFERS.findall(diff[:_STATUS_CHARS])}


def in_the_way(output: str) -> dict[str, Change]:
    """The files whose changes kept git from merging or switching."""
    found = _IN_THE_WAY.search(output, 0, _STATUS_CHARS)
    return dict.fromkeys(found[2].split(), "untracked" if found[1] else "modified") if found else {}


def branch_shown(output: str) -> str | None:
    found = _BRANCH.findall(output[:_STATUS_CHARS])
    return str(found[-1]) if found else None


def operands(args: Sequence[str]) -> list[str]:
    return [arg for arg in args if arg and arg[0] != "-"]


def has_flag(args: Sequence[str], letters: str, *names: str) -> bool:
    """Whether one of some short options is given, alone or as in `-fd`, or one of some long ones."""
    return any(
        arg.partition("=")[0] in names if arg[:2] == "--" else arg[:1] == "-" and not set(letters).isdisjoint(arg)
        for arg in args
    )


def covers(pattern: str, path: str) -> bool:
    """Whether a path, a folder or a glob on a command line takes in a file that git listed."""
    pattern, path = pattern.removeprefix("./").rstrip("/"), path.rstrip("/")
    if pattern in ("", ".", ":", "*") or path == pattern or path.startswith(f"{pattern}/"):
        return True
    return fnmatchcase(path, pattern) or (pattern[0] in "/~" and pattern.endswith(f"/{path}"))


def located(parts: Sequence[Command], folder: str) -> Iterator[tuple[Command, str]]:
    """Each part of a line with the folder that it runs in, as far as the line says."""
    for part in parts:
        if part.program in ("cd", "pushd") and part.args:
            folder = part.args[-1]
        elsewhere = part.program == "git" and part.args[:1] == ["-C"] and len(part.args) > 1
        yield part, part.args[1] if elsewhere else folder


def is_scratch(folder: str) -> bool:
    return _SCRATCH.search(folder) is not None


def switched_to(part: Command) -> str | None:
    """The branch that a `checkout` or a `switch` moves to. Empty if it moves to one that it does not name."""
    args = part.after_verb
    if part.program == "gh" and part.args[:2] == ["pr", "checkout"]:
        return ""
    if part.program != "git" or part.verb not in ("checkout", "switch") or "--" in args or "." in args:
        return None
    return next(iter(operands(args)), "")


def push_targets(part: Command, current: str) -> list[str]:
    """The branches that a `git push` updates: `*` for all, and an empty name for one that is not known."""
    args = part.after_verb
    if has_flag(args, "", "--all", "--mirror", "--branches"):
        return ["*"]
    named = operands([arg for before, arg in zip(["", *args], args, strict=False) if before not in _PUSH_VALUES])[1:]
    targets = [name.rpartition(":")[2].lstrip("+").removeprefix("refs/heads/") for name in named]
    if not targets and "--tags" in args:
        return [""]
    return [current if name in ("HEAD", "@") or "$" in name else name for name in targets] or [current]
