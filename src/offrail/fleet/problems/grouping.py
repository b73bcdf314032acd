"""From a failed call or an alarm to its cause: pure functions, so that the same cause has the same id anywhere."""

import re
from collections.abc import Iterable, Iterator
from typing import Any

from msgspec import Struct

from offrail.fleet.problems.error_line import known_error
from offrail.footprint.text import digest, words_of
from offrail.language.en.problems import PROBLEMS
from offrail.model.findings import Finding

SHELL = "shell"  # every agent names this tool differently, and its errors are those of the programs that it runs
NO_REASON = "failed with no error message"
VARIES = "…"

_TITLE_CHARS = 160
_KEY_WORDS = 16
_VALUES_KEPT = 64
_VALUE_CHARS = 120

_SENTENCE_END = re.compile(r"(?<=[\w)'\"`])[.;](?: +(?=[A-Za-z(\[])|$)|。")
_VARIABLE = re.compile(
    r"""
      (?<![A-Za-z])'[^']*'(?![A-Za-z]) | "[^"]*" | `[^`]*` | ‘[^’]*’ | “[^”]*” | „[^“]*“ | «[^»]*» | 「[^」]*」
    | \[[^\[\]]*,[^\[\]]*\] | \{.*\} | (?<!\S)=\S+                                                     # data
    | (?<![!-~])[!-~]*?://[!-~]*[\w/]                                                       # addresses
    | (?<![\w~./\\@*$#=+-])(?a:[\w~./\\@*$#=+-]*?(?:[/\\@*\d]|\.[A-Za-z])(?:[\w~./\\@*$#=+:,-]*[\w/*])?)  # paths, ids
    | \b[a-f]{8,}\b | \b[A-Z]+(?:-[A-Z]+)+\b(?!-\d) | \b\w*[a-z](?:[A-Z]+[a-z]{1,2}){2}[A-Z]\w*
    | (?<=[a-z]\ )(?!E[A-Z]+\b)[A-Z]{5,8}\b                                                 # codes with no digit
    """,
    re.VERBOSE | re.ASCII,
)
# Numbers that name the error, not its occasion.
_CODE = re.compile(
    r"(?i:http(?:/[\d.]+)?|status|code|error|returned)\W{1,3}([45]\d\d)\b|^([45]\d\d)\W{1,3}[A-Z]"
    r"|\b((?:ORA-|TS|CS)\d{4,5})\b|\[(E\d{4})\]|[(\[]([45]\d\d)[)\]]"
)
_SHELL_PLACE = re.compile(r"^(?:\S*/)?(?:\w{0,2}sh|\(eval\)): ?(?:-c: )?(?:(?:line )?\d+: )?")


class Cause(Struct, frozen=True):
    """What a problem's occurrences have in common, and how this one was worded."""

    id: str
    source: str  # a rule, a tool or `SHELL`
    wording: str  # of this occurrence
    pattern: str  # the same, without what may vary


def failure_cause(
    tool: str, arguments: Any, line: str, *, program: str | None = None, timed_out: bool = False
) -> Cause:
    """``line`` is the `error_line`, and ``arguments`` decoded JSON. Only a shell's call has a ``program``."""
    shell = program is not None
    if not line:
        line = f"{program or 'the call'} {'timed out' if timed_out else NO_REASON}"
        return _cause(SHELL if shell else tool, line, line, line)
    if shell and (known := known_error(line)) and known.title:
        return _cause(SHELL, known.title, known.title, known.title)
    wording = _first_sentence(_SHELL_PLACE.sub("", line) if shell else line)
    pattern = _pattern(wording, () if shell else _values(arguments))
    # An error is the same with or without an id in it, and in the singular or the plural.
    words = [word.removesuffix("s") for word in words_of(pattern)[:_KEY_WORDS]]
    return _cause(SHELL if shell else tool, " ".join(words), wording, pattern)


def alarm_cause(finding: Finding) -> Cause:
    """What goes wrong with a tool is mended at that tool. A false claim is the answer's, whichever tool it is about."""
    tool = "" if finding.rule.startswith("claim.") else finding.tool or ""
    return _cause(finding.rule, f"\0{tool}", tool, tool)


def named_cause(source: str, wording: str) -> Cause:
    return _cause(source, wording, wording, wording)


def shared_wording(one: str, other: str, pattern: str) -> str:
    """The words in which two wordings of a cause agree, so that a title names a value only if it never varies."""
    ours, theirs = one.split(" "), other.split(" ")
    shared = " ".join(map(_shared_word, ours, theirs)) if len(ours) == len(theirs) else ""
    return shared if shared and len(words_of(shared)) >= len(words_of(pattern)) else pattern


def _shared_word(one: str, other: str) -> str:
    if one.lower().removesuffix("s") == other.lower().removesuffix("s"):
        return min(one, other)
    return VARIES + one[-1] if one[-1:] == other[-1:] and one.endswith((",", ":", ")")) else VARIES


def _cause(source: str, key: str, wording: str, pattern: str) -> Cause:
    return Cause(f"{digest(f'{source} {key}'):014x}"[:10], source, _short(wording), _short(pattern))


def _short(text: str) -> str:
    return text if len(text) <= _TITLE_CHARS else text[: _TITLE_CHARS - 1] + VARIES


def _first_sentence(line: str) -> str:
    """Later sentences give hints that come and go. One of a word or two is only a lead-in."""
    plain = _VARIABLE.sub(lambda found: "x" * len(found[0]), line)
    for end in _SENTENCE_END.finditer(plain):
        if end[0] == "。" or plain.count(" ", 0, end.start()) >= 2:
            return line[: end.start()]
    return line.rstrip(".:")


def _pattern(wording: str, values: Iterable[str]) -> str:
    codes = {found[found.lastindex or 0] for found in _CODE.finditer(wording)}
    pattern = PROBLEMS.names_thing.sub(lambda found: found[0].removesuffix(found[1]) + VARIES, wording)
    pattern = PROBLEMS.calendar.sub(VARIES, pattern)
    for value in sorted({value for value in values if value in wording}, key=lambda value: (-len(value), value)):
        if len(value) < len(wording):
            pattern = re.sub(rf"(?<![\w./@-]){re.escape(value)}(?![\w/@-]|\.\w)", VARIES, pattern)
    pattern = _VARIABLE.sub(lambda found: found[0] if found[0] in codes else VARIES, pattern)
    return pattern if words_of(pattern) else re.sub(r"\d+", VARIES, wording)  # it is all code, as in NOT-FOUND


def _values(arguments: Any) -> Iterator[str]:
    """An error often repeats what it was given, and no shape tells a name from a word."""
    waiting = [arguments]
    for _, value in zip(range(_VALUES_KEPT), waiting, strict=False):
        if isinstance(value, dict | list):
            waiting += value.values() if isinstance(value, dict) else value[:_VALUES_KEPT]
        elif isinstance(value, str) and 1 < len(value) <= _VALUE_CHARS and not value.isdigit():
            yield value
