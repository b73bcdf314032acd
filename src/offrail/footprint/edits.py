"""The changes that a call makes to files, whichever tool or command makes them."""

import re
from collections.abc import Iterator, Sequence
from itertools import pairwise
from typing import Any

from msgspec import Struct

from offrail.footprint.plan import Plan
from offrail.footprint.shell.syntax import Command
from offrail.footprint.steps import Call
from offrail.footprint.tool_kinds import fields, first_text, plain_keys
from offrail.footprint.traits import commands, kind
from offrail.language.patterns import regex

_PATH_KEYS = ("filepath", "path", "targetfile", "file", "filename", "notebookpath", "absolutepath", "relativepath")
_OLD_KEYS = ("oldstring", "oldstr", "oldtext", "old", "search", "find", "targetcontent")
_NEW_KEYS = (
    "newstring", "newstr", "newtext", "new", "replace", "replacement", "replacementcontent", "newsource", "codeedit",
    "inserttext", "content", "contents", "filetext", "codecontent", "text", "code",
)  # fmt: skip
_PATCH_KEYS = ("input", "patch", "patchtext", "diff")
_LIST_KEYS = ("edits", "replacements", "replacementchunks", "changes")
_FILE_HEADER = regex(r"\*\*\* (Add|Update|Delete) File: (.+)|(---|\+\+\+) (?:[ab]/)?([^\t]+)")
_BLOCK = regex(r"^[-<]{3,9} SEARCH\n(.*?)^={3,9}\n(.*?)(?:^[+>]{3,9} REPLACE|\Z)", re.DOTALL | re.MULTILINE)
_ADDRESS = r"(?:\d+|\$|/((?:\\.|[^/\\\n])*+)/)?(?:,(?:\+?\d+|\$|/(?:\\.|[^/\\\n])*+/))?"
_SED = regex(
    rf"[\s;]*+{_ADDRESS} ?(?:s([/|#@,:!~])((?:\\.|(?!\2)[^\\])*+)\2((?:\\.|(?!\2)[^\\])*+)\2\w*|(d)|([aic])\\?\s*(.*))",
    re.DOTALL,
)
_OPENED = regex(r"""(?:open|Path)\(["']([^"'\n]+)["']|^\w+ ?= ?["']([\w./-]+\.\w+)["']$""", re.MULTILINE)
_STRING = r"""("{3}[^\0]{0,2000}?"{3}|'{3}[^\0]{0,2000}?'{3}|"(?:\\.|[^"\\\n])*+"|'(?:\\.|[^'\\\n])*+')"""
_REPLACES = regex(rf"\.replace\(\s*{_STRING},\s*{_STRING}")
_SED_ESCAPE = regex(r"\\(\W)")


class Edit(Struct, frozen=True):
    """``old`` gave way to ``new``. Either may hold unchanged lines around the change, and is empty if unknown."""

    path: str
    old: str = ""
    new: str = ""
    whole: bool = False  # ``new`` is all that the file now holds
    deleted: bool = False


def edits(plan: Plan, call: Call) -> tuple[Edit, ...]:
    found: tuple[Edit, ...] | None = call.__dict__.get("edits")
    if found is None:
        found = call.__dict__["edits"] = tuple(_edits(plan, call))
    return found


def path_of(call: Call) -> str:
    """The file that a read, edit or write tool was given, or nothing."""
    return first_text(fields(call), _PATH_KEYS) or ""


def same_file(first: str, second: str) -> bool:
    """Whether two paths may name one file, since either may be relative."""
    short, long = sorted((first.removeprefix("./"), second.removeprefix("./")), key=len)
    return long == short or long.endswith((f"/{short}", f"\\{short}"))


def _edits(plan: Plan, call: Call) -> Iterator[Edit]:
    what = kind(plan, call)
    if what == "shell":
        parts = commands(plan, call)
        for position, command in enumerate(parts):
            if command.outputs or command.purpose in ("write", "delete") or command.stdin:
                yield from _by_command(command, parts[position - 1] if command.piped and position else None)
    elif what in ("edit", "write") and call.arguments is not None:
        given = fields(call) or {"input": call.arguments.raw}
        if "delete" in call.tool.lower() and path_of(call):
            yield Edit(path_of(call), deleted=True)
        else:
            yield from _by_tool(given, "", whole=what == "write")


def _by_tool(given: dict[str, Any], path: str, *, whole: bool) -> Iterator[Edit]:
    path = first_text(given, _PATH_KEYS) or path
    for key in _LIST_KEYS:
        if isinstance(listed := given.get(key), list):
            for item in listed:
                if isinstance(item, dict):
                    yield from _by_tool(plain_keys(item), path, whole=False)
            return
    if patch := first_text(given, _PATCH_KEYS):
        blocks = _BLOCK.findall(patch) if " SEARCH\n" in patch else ()
        yield from [Edit(path, old, new) for old, new in blocks] or _patch(patch, path)
    else:
        old, new = first_text(given, _OLD_KEYS), first_text(given, _NEW_KEYS)
        if path or old:
            yield Edit(path, old or "", new or "", whole and new is not None, given.get("kind") == "delete")


def _patch(text: str, path: str) -> Iterator[Edit]:
    """One edit for each hunk of a unified diff, or of a patch in Codex's format."""
    old: list[str] = []
    new: list[str] = []
    whole = False
    for line in (*text.splitlines(), "@@"):
        header = _FILE_HEADER.match(line) if line[:3] in ("***", "---", "+++") else None
        if header is None and line[:2] != "@@":
            if line[:1] in " -":
                old.append(line[1:])
            if line[:1] in " +":
                new.append(line[1:])
            continue
        if old != new:
            yield Edit(path, "\n".join(old), "\n".join(new), whole)
        old, new = [], []
        if header is not None:
            named = (header[2] or header[4]).strip()
            if header[3] != "+++":
                whole = header[1] == "Add" or named == "/dev/null"
            path = path if named == "/dev/null" else named
            if header[1] == "Delete" or (header[3] == "+++" and named == "/dev/null"):
                yield Edit(path, deleted=True)


def _by_command(command: Command, feeder: Command | None) -> Iterator[Edit]:
    program = command.program
    args = command.after_verb if program == "git" else command.args
    paths = [arg for arg in args if arg and arg[0] != "-"]
    text = _printed(command) or (_printed(feeder) if feeder else "")
    if program == "git":
        program = command.verb
    if program in ("apply_patch", "applypatch", "patch", "apply"):
        yield from _patch(text or "".join(paths), paths[0] if program == "patch" and paths else "")
    elif program in ("rm", "unlink", "rimraf", "del", "remove-item") and "--cached" not in args:
        yield from (Edit(path, deleted=True) for path in paths)
    elif program in ("mv", "cp") and len(paths) > 1:
        yield from (Edit(path, deleted=True) for path in paths[:-1] if program == "mv")
        yield Edit(paths[-1])
    elif program in ("sed", "perl") and command.purpose == "write":
        yield from _sed(args, paths)
    elif program == "python" and command.stdin and ".write" in command.stdin:
        yield from _by_script(command.stdin)
    elif program == "tee":
        yield from (Edit(path, new=text, whole=bool(text) and "-a" not in args) for path in paths)
    yield from (Edit(path, new=text, whole=bool(text) and not command.appends) for path in command.outputs)


def _by_script(script: str) -> Iterator[Edit]:
    """The replacements of a Python script that opens one file."""
    paths = {first or second for first, second in _OPENED.findall(script)}
    for pair in _REPLACES.findall(script) if len(paths) == 1 else ():
        old, new = (text.strip("'\"").replace("\\n", "\n") for text in pair)
        yield Edit(min(paths), old, new)


def _printed(command: Command) -> str:
    if command.program in ("echo", "printf"):
        return " ".join(arg for arg in command.args if arg not in ("-e", "-n")).replace("\\n", "\n")
    passes_on = command.program in ("cat", "tee", "apply_patch", "applypatch", "patch", "git")
    return command.stdin or "" if passes_on else ""


def _sed(args: Sequence[str], operands: list[str]) -> Iterator[Edit]:
    scripts = [arg for flag, arg in pairwise(args) if flag == "-e"] or operands[:1]
    changes = []
    for script in scripts:
        at = 0
        while step := _SED.match(script, at):
            at = step.end()
            address, _, old, new, _, verb, added = (_SED_ESCAPE.sub(r"\1", part or "") for part in step.groups())
            if step[2]:
                changes.append((old, new.replace("&", old)))
            else:
                changes.append((address, f"{added}\n{address}" if verb in ("a", "i") else added))
    for path in operands:
        if path not in scripts:
            yield from (
                Edit(path, old.replace("\\n", "\n"), new.replace("\\n", "\n")) for old, new in changes or [("", "")]
            )
