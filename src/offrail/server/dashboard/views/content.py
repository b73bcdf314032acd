"""Trace text in a readable form. It stays text: no HTML in it takes effect, and nothing in it links or loads."""

import difflib
import re
from collections.abc import Iterable, Iterator, Sequence
from functools import cache
from typing import Any, NamedTuple

import msgspec
from markdown_it import MarkdownIt
from markdown_it.token import Token
from markupsafe import Markup

from offrail.footprint.edits import Edit, edits
from offrail.footprint.plan import Plan
from offrail.footprint.steps import Call
from offrail.footprint.text import Text
from offrail.footprint.traits import command, kind

PARSED_CHARS = 20_000  # longer arguments and results are shown as they are
_FIELDS_SHOWN = 12  # an object with more reads better as indented JSON
_DIFF_LINES = 400
_SHORT_CHARS = 80
_OPENS, _CLOSES = "\ufdd0", "\ufdd1"  # Unicode reserves these for a program's own use
_HIGHLIGHT = re.compile(f"{_OPENS}([^<>{_CLOSES}]*)(?={_CLOSES}|<)")


class Diff(NamedTuple):
    path: str
    lines: list[tuple[str, str]]  # "added", "removed", "same" or "gap", and the text


class CallContent(NamedTuple):
    """``fields`` are the arguments that the command or the diffs do not already show."""

    command: str | None
    diffs: list[Diff]
    fields: list[tuple[str, str]]


def markdown(pieces: Iterable[tuple[str, bool]]) -> Markup:
    """Each piece says whether to highlight it."""
    plain = ((text.replace(_OPENS, "").replace(_CLOSES, ""), marked) for text, marked in pieces)
    rendered = _parser().render("".join(f"{_OPENS}{text}{_CLOSES}" if marked else text for text, marked in plain))
    return Markup(_HIGHLIGHT.sub(r"<mark>\1</mark>", rendered).replace(_OPENS, "").replace(_CLOSES, ""))


def fields(text: str) -> list[tuple[str, str]]:
    """The members of a small JSON object, with strings unquoted. Empty for any other text."""
    data = Text.of(text).data if len(text) <= PARSED_CHARS else None
    if not isinstance(data, dict) or len(data) > _FIELDS_SHOWN:
        return []
    return [(name, value if isinstance(value, str) and value else _json(value)) for name, value in data.items()]


def indented(text: str) -> str:
    data = Text.of(text).data if _SHORT_CHARS < len(text) <= PARSED_CHARS else None
    return text if data is None else _json(data)


def call_content(plan: Plan, tool: str, arguments: str) -> CallContent | None:
    """None if the arguments have no better form than their text."""
    if len(arguments) > PARSED_CHARS:
        return None
    call, given = Call("", tool, 0, Text.of(arguments)), fields(arguments)
    what = kind(plan, call)
    if what == "shell" and (line := command(call)):
        return CallContent(line, [], [(name, value) for name, value in given if value != line and value[0] != "["])
    changes = edits(plan, call) if what in ("edit", "write") else ()
    if any(edit.old or edit.new for edit in changes):
        shown = {part for edit in changes for part in (edit.path, edit.old, edit.new)}
        rest = [(name, value) for name, value in given if value not in shown and "\n" not in value]
        return CallContent(None, [Diff(edit.path, list(_diff(edit))) for edit in changes], rest)
    return CallContent(None, [], given) if given else None


def _diff(edit: Edit) -> Iterator[tuple[str, str]]:
    if edit.deleted:
        yield "gap", "deleted"
    lines = list(difflib.unified_diff(edit.old.splitlines(), edit.new.splitlines(), lineterm=""))[3:]
    for line in lines[:_DIFF_LINES]:
        sort = {"+": "added", "-": "removed", " ": "same"}.get(line[0], "gap")
        yield sort, "…" if sort == "gap" else line
    if len(lines) > _DIFF_LINES:
        yield "gap", f"and {len(lines) - _DIFF_LINES} more lines"


def _json(value: Any) -> str:
    try:
        content = msgspec.json.encode(value)
    except RecursionError:
        return "(nested too deeply to show)"
    return msgspec.json.format(content, indent=2 if len(content) > _SHORT_CHARS else 0).decode()


@cache
def _parser() -> MarkdownIt:
    """Links, images, references and entities stay as they were written, so that no part of the text is hidden."""
    parser = MarkdownIt("commonmark", {"html": False, "breaks": True}).enable("table")
    parser.disable(["link", "image", "autolink", "reference", "entity", "html_block", "html_inline"])

    def bare(_: Any, tokens: Sequence[Token], index: int, *__: Any) -> str:
        """A heading must not pass for one of the page, and the page's policy allows no style."""
        token = tokens[index]
        tag = "h5" if token.type.startswith("heading") else token.tag
        return f"<{tag}>" if token.nesting > 0 else f"</{tag}>"

    def fence(_: Any, tokens: Sequence[Token], index: int, *__: Any) -> str:
        return str(Markup("<pre>{}</pre>").format(tokens[index].content))

    parser.add_render_rule("fence", fence)
    for rule in ("heading_open", "heading_close", "th_open", "td_open"):
        parser.add_render_rule(rule, bare)
    return parser
