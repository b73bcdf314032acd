"""Finding the one line of a failed call's result that states the error."""

import re
from contextlib import suppress
from typing import Any

import msgspec

from offrail.language.en.problems import PROBLEMS  # programs word their errors in English, whatever the user speaks
from offrail.language.tables.problems import KnownError

_EDGE_CHARS = 6_000  # read at each end of a long output
_LINE_CHARS = 600
_LAST_LINES = 3  # only there does loose wording prove an error
_NESTING = 6

_MESSAGE_KEYS = (
    "error", "errors", "Error", "err", "exception", "error_message", "errorMessage", "message", "Message", "msg",
    "detail", "details", "reason", "stderr", "output", "stdout", "content", "text", "result", "title", "description",
    "error_code", "errorCode", "code", "data", "body", "response", "type",
)  # fmt: skip
_STATUS_KEYS = ("status", "status_code", "statusCode", "http_status", "code")
_ESCAPE = re.compile(r"\x1b\[[0-9;?]*[A-Za-z]")
_WRAPPER = re.compile(
    r"<(returncode|exit_code|warning|elided_chars)>[^<]*</\1>"
    r"|</?(?:tool_use_error|error|output(?:_head|_tail)?|std(?:out|err))>"
)
_PREAMBLE = re.compile(r"Command: .*?\nOutput:(?:\n|$)", re.DOTALL)
_PAGE_TITLE = re.compile(r"<title>([^<]{1,200})</title>", re.IGNORECASE)
_EMBEDDED = re.compile(r"""[{\[].*?["'](?:message|detail|msg)["']: ?(["'])((?:\\.|(?!\1).)+)\1.*""")
_QUOTED_WHOLE = re.compile(r"""(?:([\w.]+)\()?(["'])((?:(?!\2).)+)\2,?\)?""")  # as Python's repr gives it
_PACKAGE = re.compile(r"\b(?:[a-z]\w*\.)+(?=[A-Z]\w*(?:Error|Exception)\b)")
_LOG_PREFIX = re.compile(
    r"(?:\[?\d{4}[-/]\d\d[-/]\d\d[T ][\d:.,+Z-]+\]? +)?(?:\[[a-z][\w:.-]{0,30}\] |E   +|Output: )?"
)
_TRACEBACK = "Traceback (most recent call last)"
_FRAME = re.compile(r'^ +File "[^\n]*", line \d+', re.MULTILINE)
_EXCEPTION = re.compile(r"(?:\w+\.)*([A-Z]\w*(?::.*|$))")
# Source code, a search's hit and a diff speak of errors without being one.
_QUOTED_CODE = re.compile(r"[ \t]{2}|\t|[\w./-]+\.\w+(?::\d+:\D|-\d+-)|\d+[:-](?!\d)|[+#*|>$-]|//|.*[{;(,]$")


def error_line(result: str, *, output: bool) -> str:
    """Empty if no line states an error.

    A tool's own message leads with the error, and what follows quotes data. In a program's ``output`` the error
    stands anywhere, among what went well.
    """
    text = _unwrapped(result)
    if output and PROBLEMS.killed.match(text[:_EDGE_CHARS].lower()):
        return "the command timed out"
    lines = _lines(text)
    if (_TRACEBACK in text or _FRAME.search(text)) and (raised := _raised(lines)):
        return raised
    telling = [line for line in lines if not PROBLEMS.epilogue.search(_without_prefix(line).lower())]
    index = _most_telling(telling, output=output)
    if index is None:
        return "" if output or not lines else _bare(lines[0])
    line = _bare(telling[index])
    if not output and line.endswith(":") and index + 1 < len(telling) and not known_error(line):
        return f"{line} {_bare(telling[index + 1])}"
    return line


def known_error(line: str) -> KnownError | None:
    lower = line.lower()
    return next((known for known in PROBLEMS.known if known.pattern.search(lower)), None)


def _unwrapped(result: str) -> str:
    text = result.strip()
    if text[:1] in ("{", "["):
        with suppress(ValueError, RecursionError):
            data = msgspec.json.decode(text)
            text = _message(data, _NESTING) or _fields(data)
    if preamble := _PREAMBLE.match(text):
        text = text[preamble.end() :]
    if len(text) > 2 * _EDGE_CHARS:
        text = text[:_EDGE_CHARS] + "\n\t" + text[-_EDGE_CHARS:]  # indented, as the rest of a line is no line
    if text[:1] == "<" and (title := _PAGE_TITLE.search(text)):
        return title[1]
    return _WRAPPER.sub("", _ESCAPE.sub("", text)).strip("\n")


def _message(value: Any, depth: int) -> str:
    """What a JSON reply says of its error, after its HTTP status if it gives one."""
    if isinstance(value, str):
        return value.strip()
    if isinstance(value, list) and value and depth:
        return _message(value[0], depth - 1)
    if not isinstance(value, dict) or not depth:
        return ""
    said = next(filter(None, (_message(value[key], depth - 1) for key in _MESSAGE_KEYS if key in value)), "")
    if said and " " not in said and isinstance(detail := value.get("message"), str) and detail != said:
        said = f"{said}: {detail}"
    status = next((code for key in _STATUS_KEYS if type(code := value.get(key)) is int and 400 <= code < 600), None)
    return said if status is None or str(status) in said else f"HTTP {status} {said}".strip()


def _fields(data: Any) -> str:
    """For a reply with no message. Its fields in words, or quotes would hide what they say."""
    items = data.items() if isinstance(data, dict) else ()
    return ", ".join(f"{key}: {value}" for key, value in items if isinstance(value, str) and value)


def _lines(text: str) -> list[str]:
    lines = (line[:_LINE_CHARS].rstrip() for line in text.splitlines())
    return [line for line in lines if any(map(str.isalnum, line)) and not PROBLEMS.banner.match(line.lower())]


def _raised(lines: list[str]) -> str | None:
    """The exception under the last frame of a Python traceback."""
    last = max((index for index, line in enumerate(lines) if _FRAME.match(line) or _TRACEBACK in line), default=0)
    return next((found[1] for line in lines[last + 1 :] if (found := _EXCEPTION.fullmatch(line))), None)


def _most_telling(lines: list[str], *, output: bool) -> int | None:
    if not lines:
        return None
    if not output and (len(lines) == 1 or _says_failure(lines[0])):
        return 0
    ranks = [_rank(line, near_end=index >= len(lines) - _LAST_LINES) for index, line in enumerate(lines)]
    if any(ranks):
        return ranks.index(max(ranks))
    # No wording is known, as in another language. A short output then ends with its error.
    return len(lines) - 1 if output and len(lines) <= _LAST_LINES and not _QUOTED_CODE.match(lines[-1]) else None


def _rank(line: str, *, near_end: bool) -> int:
    lower = _without_prefix(line).lower()
    if _QUOTED_CODE.match(lower):
        return int(near_end and lower.lstrip().startswith(("error: ", "fatal: ")) and not lower.endswith(","))
    lower = lower.strip()
    known = known_error(lower)
    if known is not None and known.decisive:
        return 4
    if PROBLEMS.states_error.match(lower):
        return 3
    if known is not None and known.title:
        return 2
    return int(near_end and (known is not None or _says_failure(lower)))


def _says_failure(line: str) -> bool:
    lower = line.lower().strip()
    return bool(PROBLEMS.mentions_failure.search(lower) or PROBLEMS.states_error.match(lower))


def _without_prefix(line: str) -> str:
    return _LOG_PREFIX.sub("", line, count=1)


def _bare(line: str) -> str:
    line = _PACKAGE.sub("", " ".join(_without_prefix(line).split()))
    while (label := PROBLEMS.label.match(line.lower())) and line[label.end() :]:
        line = line[label.end() :]
    if quoted := _QUOTED_WHOLE.fullmatch(line):
        line = f"{quoted[1]}: {quoted[3]}" if quoted[1] and " " in quoted[3] else line if quoted[1] else quoted[3]
    return _EMBEDDED.sub(r"\2", line, count=1)
