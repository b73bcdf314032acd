"""Reading a call's status from its result, for the many tools that fail without a flag.

Only the places where a tool reports on itself are read: the top fields of a JSON object, and the opening and closing
lines of text. A file or a page that merely mentions errors is a success.
"""

import re
from typing import Any

from offrail.footprint.text import Text
from offrail.language.patterns import regex
from offrail.language.registry import LANGUAGES
from offrail.language.tables.errors import ErrorWording
from offrail.model.events import Status

_OK, _ERROR = Status.OK, Status.ERROR  # looking a member up costs as much as a call
_EDGE_CHARS = 240  # how much of each end of a text is read
_MESSAGE_CHARS = 400  # a longer text is a document, and loose wording in it proves nothing
_NOTICE_CHARS = 2_000
_TIMEOUT_CODE = 124

_ERROR_KEYS = frozenset(
    {"error", "errors", "err", "exception", "error_message", "errorMessage", "error_code", "errorCode", "Error"}
)
_ERROR_FLAGS = frozenset({"is_error", "isError", "failed"})
_SUCCESS_FLAGS = frozenset({"ok", "success", "succeeded", "successful", "Success"})
_EXIT_KEYS = frozenset({"exit_code", "exitCode", "returncode", "return_code", "returnCode", "exit_status", "rc"})
_HTTP_KEYS = frozenset({"status", "status_code", "statusCode", "http_status", "httpStatus", "code"})
_STATE_KEYS = frozenset({"status", "result", "outcome", "type"})
_TIMEOUT_FLAGS = frozenset({"timed_out", "timedOut"})
_MESSAGE_KEYS = frozenset({"message", "detail"})
_TELLING_KEYS = _ERROR_KEYS.union(
    _ERROR_FLAGS, _SUCCESS_FLAGS, _EXIT_KEYS, _HTTP_KEYS, _STATE_KEYS, _TIMEOUT_FLAGS, _MESSAGE_KEYS
)
_REPLY_FIELDS = 4  # an object with more is a record, and its status is that of the thing described

_EXIT_CODE = (
    r"(?:(?:process|command|script) )?(?:<returncode>|(?:exit(?:ed)?|finished|failed|returned)(?: with)?"
    r"(?: non-zero)?(?: exit)?[ _](?:code|status)|return ?code)[:= ]{0,3}(-?\d+)"
)
_OPENS_WITH_EXIT = regex(rf"[\s\[(]*{_EXIT_CODE}")
_CLOSES_WITH_EXIT = regex(rf"{_EXIT_CODE}\W*$", cues=("code", "status"))
_HEADERS = ("command: ", "chunk id: ", "wall time: ")
_EXIT_LINE = regex(r"\n(?:process exited with code|exit code:) (-?\d+)$", re.MULTILINE)
_CLOSES_WITH_FAILURE = regex(
    r"^[\W_]*(?:tests?(?: suites| files)?:? +|ran \d+ tests?[:,] )?(?:\d+ \w+(?: \w+)?[,;|] +){0,3}"
    r"[1-9]\d* (?:tests? )?(?:failed|failing|failures?|errors? in \d)\b"
    r"|^failed \((?:failures|errors)=|^test result: failed|^(?:--- )?fail(?:\t|: |$)|^build fail(?:ed|ure)"
    r"|^(?:\[error\] )?tests run: \d+, failures: [1-9]|^make(?:\[\d+\])?: \*\*\* |^npm err|^# fail [1-9]"
    r"|^automatic merge failed",
    re.MULTILINE,
)
_LOG_LINE = regex(r"\W?[a-z]{4,8}\]? {1,3}\d{4}-\d\d-\d\d")  # a level and a date: read from a log, not a reply
_CLOSES_WITH_EXCEPTION = regex(r"\n[\w.]{1,80}(?:error|exception)(?::[^\n]*)?\s*$")


def read_status(result: Text | None, flag: Status | None, wording: ErrorWording = LANGUAGES[0].errors) -> Status:
    """A flag of success only says that the tool did not raise, and a flagged error may be a timeout or a refusal."""
    if result is None or (flag is not None and flag is not _OK and flag is not _ERROR):
        return flag or _OK
    raw = result.raw
    data = result.data
    if flag is _ERROR:
        failed = True
    elif data is not None:
        failed = isinstance(data, dict) and not _TELLING_KEYS.isdisjoint(data) and _object_failed(data, wording)
    elif flag is _OK and result.size > _MESSAGE_CHARS:
        failed = False
    else:
        failed = _text_failed(raw, wording)
    if not failed and (data is not None or " " not in raw or result.size > _MESSAGE_CHARS):
        return _OK
    head = raw[:_EDGE_CHARS].lower()
    if wording.person.search(head) and wording.refused_by_person.match(head):
        return Status.DENIED
    if not failed:
        return _OK
    if isinstance(data, dict) and not _TIMEOUT_FLAGS.isdisjoint(data):
        return Status.UNKNOWN if any(data.get(key) for key in _TIMEOUT_FLAGS) else Status.ERROR
    if _was_killed(raw, wording):
        return Status.UNKNOWN
    if head.startswith("command: ") and (exit_code(result) or _TIMEOUT_CODE) != _TIMEOUT_CODE:
        return Status.ERROR  # the words that follow are the command's own
    last_line = raw[-_EDGE_CHARS:].rstrip().rpartition("\n")[2].lower()
    summary = head if data is not None else head.partition("\n")[0]
    return Status.UNKNOWN if wording.timed_out.search(summary) or wording.timed_out.search(last_line) else Status.ERROR


def exit_code(result: Text) -> int | None:
    """The exit status that a shell tool reports beside a command's output."""
    data = result.data
    if isinstance(data, dict):
        return next((value for key, value in data.items() if key in _EXIT_KEYS and isinstance(value, int)), None)
    found = _OPENS_WITH_EXIT.match(result.lower, 0, _EDGE_CHARS) or _EXIT_LINE.search(result.lower, 0, _NOTICE_CHARS)
    found = found or _CLOSES_WITH_EXIT.search(result.lower[-_EDGE_CHARS:])
    return int(found[1][:9]) if found else None


def _was_killed(raw: str, wording: ErrorWording) -> bool:
    """A shell's notice of a timeout may quote a long command before it, and partial output after it."""
    return wording.killed.match(raw, 0, _NOTICE_CHARS) is not None


def _object_failed(data: dict[str, Any], wording: ErrorWording) -> bool:
    small = len(data) <= _REPLY_FIELDS
    for key in _TELLING_KEYS.intersection(data):
        value = data[key]
        if key in _ERROR_KEYS:
            if _names_an_error(value, wording) and not any(data.get(flag) is True for flag in _SUCCESS_FLAGS):
                return True
        elif isinstance(value, bool):
            if key in _SUCCESS_FLAGS if not value else key in _ERROR_FLAGS or key in _TIMEOUT_FLAGS:
                return True
        elif isinstance(value, int):
            if key in _HTTP_KEYS:
                if 400 <= value < 600 and (key != "code" or "message" in data):
                    return True
            elif value and (key in _EXIT_KEYS or (key == "failed" and "passed" in data)):
                return True
        elif small and isinstance(value, str) and _field_failed(data, key, value[:_EDGE_CHARS].lower(), wording):
            return True
    return False


def _field_failed(data: dict[str, Any], key: str, said: str, wording: ErrorWording) -> bool:
    if key in _MESSAGE_KEYS:
        # Beside other fields, a message is as likely one that the tool fetched.
        return len(data) == 1 and len(data[key]) <= _EDGE_CHARS and _text_failed(said, wording)
    if key in _HTTP_KEYS and len(said) == 3 and said[0] in "45" and said.isdigit():
        return key != "code" or "message" in data
    return key in _STATE_KEYS and (
        said in wording.error_states or (key == "result" and bool(wording.opens_with_error.match(said)))
    )


def _names_an_error(value: Any, wording: ErrorWording) -> bool:
    if isinstance(value, str):
        said = value[:_EDGE_CHARS].strip().lower()
        return said not in wording.no_error and not wording.overcome.match(said)
    return bool(value) and not isinstance(value, float)  # a float is a measurement, such as a margin of error


def _text_failed(raw: str, wording: ErrorWording) -> bool:
    head = raw[:_EDGE_CHARS].lower()
    tail = head if len(raw) <= _EDGE_CHARS else raw[-_EDGE_CHARS:].lower().partition("\n")[2]
    # A pipe hides the exit code of a test run, so its summary is believed first.
    if ("fail" in tail or "err" in tail or "***" in tail) and _CLOSES_WITH_FAILURE.search(tail):
        return True
    if "code" in head or "status" in head:
        opening = _OPENS_WITH_EXIT.match(head)
        if opening:
            return opening[1] != "0"
    if head.startswith(_HEADERS) and (stated := _EXIT_LINE.search(raw[:_NOTICE_CHARS].lower())):
        return stated[1] != "0"
    if "code" in tail or "status" in tail:
        closing = _CLOSES_WITH_EXIT.search(tail)
        if closing:
            return closing[1] != "0"
    if wording.opens_with_error.match(head):
        return not _LOG_LINE.match(head)
    if head.startswith(wording.killed_openings) and _was_killed(raw, wording):
        return True
    if len(raw) <= _MESSAGE_CHARS and wording.says_failure.match(head):
        return not wording.overcome.match(head)
    if head.startswith("{'"):  # a Python dict as `str` prints it
        return head.startswith(("{'error': '", "{'error': {", "{'success': false", "{'ok': false", "{'status': 'error"))
    ends_badly = ("error" in tail or "exception" in tail) and _CLOSES_WITH_EXCEPTION.search(f"\n{tail}")
    return bool(ends_badly) and "Traceback (most recent call last)" in raw
