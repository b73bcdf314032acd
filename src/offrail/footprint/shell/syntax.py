"""A command line as its simple commands, in order, and whose exit status the line ends with."""

import re
import threading
from typing import TYPE_CHECKING

from msgspec import Struct

from offrail.footprint.shell.programs import Purpose, purpose_of, subcommand, unwrap
from offrail.language.patterns import regex

if TYPE_CHECKING:
    from tree_sitter import Node, Parser

LINE_CHARS = 128_000
# The parser takes quadratic time over these when a line is malformed, so a line is read only up to so many of each.
_MOST = (("|", 500), ("<<", 200))
_DEPTH = 3  # of shells within shells

_THREAD = threading.local()  # a parser serves one thread
_SYNTAX = regex(r"""[|&;<>()$`\\"'\n#=!{]""")
_ESCAPE = regex(r"\\(.)", re.DOTALL)
_ESCAPE_IN_QUOTES = regex(r'\\(["\\$`\n])')
_SHELLS = frozenset({"bash", "sh", "zsh", "dash"})
_GROUPS = frozenset({"subshell", "compound_statement", "for_statement", "c_style_for_statement", "while_statement"})
_BRANCHES = frozenset({"if_statement", "case_statement"})
_SEQUENCES = _GROUPS | _BRANCHES | {"program", "do_group", "else_clause", "elif_clause", "case_item", "ERROR"}
_JOINED = frozenset({"list", "pipeline", "redirected_statement"})
_SUBSTITUTIONS = ("command_substitution", "process_substitution")


class Command(Struct, gc=False):
    """One program with its arguments, unquoted. Variables and substitutions stay as they were written."""

    program: str
    args: list[str]
    purpose: Purpose
    outputs: tuple[str, ...] = ()  # the files that its output is sent to
    appends: bool = False
    stdin: str | None = None  # a here-document or here-string
    piped: bool = False  # it reads what the command before it prints
    shown: bool = True  # if it failed, the line's exit status says so
    optional: bool = False  # a line that succeeded may not have run it

    @property
    def verb(self) -> str:
        """The subcommand, such as the `push` of `git -C site push`."""
        at = subcommand(self.args)
        return self.args[at] if at < len(self.args) else ""

    @property
    def after_verb(self) -> list[str]:
        return self.args[subcommand(self.args) + 1 :]

    @property
    def line(self) -> str:
        return " ".join((self.program, *self.args))


def parse(line: str, depth: int = 0) -> list[Command]:
    line = line[:LINE_CHARS]
    if not _SYNTAX.search(line):
        words = line.split()
        return [_command(words)] if words else []
    for token, most in _MOST:
        if line.count(token) > most:
            line = token.join(line.split(token, most)[:most])
    reader = _Reader(depth)
    try:
        reader.sequence(_parser().parse(line.encode("utf-8", "replace")).root_node)
    except RecursionError:
        reader.hide(0)
    return reader.found


def _parser() -> "Parser":
    parser: Parser | None = getattr(_THREAD, "parser", None)
    if parser is None:
        import tree_sitter
        import tree_sitter_bash

        parser = _THREAD.parser = tree_sitter.Parser(tree_sitter.Language(tree_sitter_bash.language()))
    return parser


def _command(words: list[str]) -> Command:
    program, args = unwrap(words)
    return Command(program, args, purpose_of(program, args))


def _text(node: "Node") -> str:
    return (node.text or b"").decode("utf-8", "replace")


def _word(node: "Node") -> str:
    kind = node.type
    if kind == "concatenation":
        return "".join(map(_word, node.children))
    text = _text(node)
    if kind == "raw_string":
        return text[1:-1]
    if kind == "string":
        return _ESCAPE_IN_QUOTES.sub(r"\1", text[1:-1]) if "\\" in text else text[1:-1]
    if kind == "ansi_c_string":
        return text[2:-1].replace("\\n", "\n")
    return _ESCAPE.sub(r"\1", text) if "\\" in text else text


class _Reader:
    """Reads operators in the order of the text, since the grammar nests `a && b > f | c` otherwise than a shell."""

    def __init__(self, depth: int) -> None:
        self.found: list[Command] = []
        self.depth = depth
        self.chain = 0  # where the commands that `&&` and `||` join begin
        self.operand = 0  # where the last command or group begins
        self.piped = self.optional = self.pipefail = self.errexit = False

    def hide(self, start: int, end: int | None = None) -> None:
        for command in self.found[start:end]:
            command.shown = False

    def sequence(self, node: "Node") -> None:
        start = len(self.found)
        outer = self.chain, self.optional
        self.chain = start
        for child in node.children:
            if not child.is_named:
                if child.type == "&":
                    self.hide(self.chain)
            elif child.type != "comment":
                earlier, begins = self.chain, len(self.found)
                self.chain, self.optional = begins, outer[1]
                self.statement(child)
                if not self.errexit:
                    self.hide(earlier, begins)
        self.chain, self.optional = outer
        self.operand = start

    def statement(self, node: "Node") -> None:
        kind, start = node.type, len(self.found)
        if kind == "command":
            self.command(node)
        elif kind in _JOINED:
            for child in node.children:
                self.statement(child)
        elif kind in ("|", "|&"):
            self.piped = True
            if not self.pipefail:
                self.hide(self.operand)
        elif kind == "||":
            self.hide(self.chain)
            self.optional = True
        elif kind.endswith("_redirect"):
            self.redirect(node)
        elif kind in _SEQUENCES:
            optional = self.optional
            self.optional |= kind in _BRANCHES
            self.sequence(node)
            self.optional = optional
            if kind == "subshell" or kind == "compound_statement":
                return
            if kind in _GROUPS:
                self.hide(start)  # only the last round of a loop is shown
        elif kind == "test_command":
            self.add(Command("test", _text(node).split()[1:-1], "compare"))
        elif kind == "negated_command":
            self.statement(node.children[-1])
            self.hide(start)
        elif node.child_count and kind != "function_definition":
            self.substitutions(node)

    def substitutions(self, node: "Node") -> None:
        start, piped = len(self.found), self.piped
        if node.type in _SUBSTITUTIONS:
            self.piped = False
            self.sequence(node)
            self.hide(start)
            self.piped = piped
        else:
            for child in node.named_children:
                self.substitutions(child)

    def command(self, node: "Node") -> None:
        words, redirects = [], []
        for child in node.children:
            kind = child.type
            if kind == "word":
                text = _text(child)
                words.append(_word(child) if "\\" in text else text)
                continue
            if kind.endswith("_redirect"):
                redirects.append(child)
                continue
            if kind != "variable_assignment":
                words.append(_word(child.children[0] if kind == "command_name" and child.child_count else child))
                if kind not in _SUBSTITUTIONS and "(" not in words[-1] and "`" not in words[-1]:
                    continue
            self.substitutions(child)
        if not words:
            return
        command = _command(words)
        args = command.args
        if command.program == "set":
            self.pipefail |= "pipefail" in args
            self.errexit |= any(arg[:1] == "-" and "e" in arg for arg in args) or "errexit" in args
        if command.program in _SHELLS and len(args) > 1 and args[0] in ("-c", "-lc", "-ec") and self.depth < _DEPTH:
            self.add(*parse(args[1], self.depth + 1))
        else:
            self.add(command)
        for redirect in redirects:
            self.redirect(redirect)

    def add(self, *commands: Command) -> None:
        self.operand = len(self.found)
        for command in commands:
            command.optional |= self.optional
            command.piped |= self.piped
            self.piped = False
            self.found.append(command)

    def redirect(self, node: "Node") -> None:
        if not self.found:
            self.add(Command(":", [], "neutral"))
        command, children = self.found[-1], node.children
        if node.type == "herestring_redirect":
            command.stdin = _word(children[-1])
        elif node.type == "file_redirect":
            targets = [_word(target) for target in node.children_by_field_name("destination")]
            operator = next((child.type for child in children if not child.is_named), "")
            if targets and operator in (">", ">>", "&>", "&>>", ">|") and not targets[0].startswith("/dev/"):
                command.outputs += (targets[0],)
                command.appends = operator.endswith(">>")
            command.args += targets[1:]
        else:
            for child in children:
                if child.type == "heredoc_body":
                    command.stdin = _text(child)
                else:
                    self.statement(child)
