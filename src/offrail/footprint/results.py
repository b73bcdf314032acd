"""What a call's result amounts to, for the rules that compare one attempt with another."""

import re

from offrail.footprint.run import RunView
from offrail.footprint.steps import Call
from offrail.footprint.text import digest
from offrail.model.events import Status

FAILED = (Status.ERROR, Status.UNKNOWN)

_BLURRED_CHARS = 3_000  # at each end of a long result; the middle is compared as it is
_SYMPTOM_CHARS = 800
_VOLATILE_CHARS = 40
_MESSAGE_CHARS = 300

# Text that differs between two runs of the same thing. All of it starts at a word's edge, which is tested once.
_TIMES = (
    r"(?<!eta )(?<!eta: )(?>\d(?:\d{3}-\d\d-\d\d[t ]\d\d:\d\d[\d:.,]{0,12}(?:z|[+-]\d\d:?\d\d)?"
    r"|\d?:\d\d:\d\d(?:[.,]\d+)?"
    r"|[\d.]{0,12} ?(?:[mnµu]?s|m\d+s|sec(?:ond)?s?|min(?:ute)?s?)\b))"
    r"(?! (?:remaining|left|to go|of \d)|/\d)"  # a countdown, or a position in a whole, is progress
)
_LABELLED = (
    r"(?:(?:request|req|trace|correlation|span|ray|call|chunk)[ _-]?id|pid|nonce|timestamp|ts|attempt|retry"
    r"|(?:took|elapsed|duration|latency|uptime|(?:response|query|wall|server)[ _]time)\w{0,10}|(?:checked|fetched)_at)"
    r"[\"']?[ :=#]{1,3}[\"']?(?=[a-z_-]{0,40}\d)[\w.:+-]{1,80}|req[_-]\w{1,60}"
)
_PLACES = r"(?<=[/\\])(?:tmp|var/folders|temp)[/\\][^\s:\"']{0,200}|0x[0-9a-f]{4,16}\b"
_VOLATILE = re.compile(rf"\b(?=\w)(?:{_TIMES}|{_LABELLED}|{_PLACES})")
# In a failure, an unlabelled id is a request's, a numbered folder is scratch space, and a line number moves with
# every edit.
_INCIDENTAL = (
    r"[0-9a-f]{8}[0-9a-f-]{0,56}\b|line \d+|(?<=[a-z]:)\d+(?::\d+)?\b"
    r"|(?<=[/\\])(?=[a-z_.-]{0,40}\d)[\w.-]{1,80}+(?=[/\\])"
    r"|(?:seed|run|job|build|worker|thread|process|session|time|seconds)(?:[ _-]?id)?"
    r"[\"']?[ :=#]{1,3}[\"']?(?=[a-z_-]{0,40}\d)[\w.-]{1,80}"
)
_VOLATILE_IN_FAILURE = re.compile(rf"\b(?=\w)(?:{_TIMES}|{_LABELLED}|{_PLACES}|{_INCIDENTAL})")
_LETTER = re.compile(r"[^\W\d_]")

_NOTHING = re.compile(r"\W*$|\W*(?:no|0|nothing|none|null)\b|.{0,80}(?:not found|no (?:results|matches)|\[\])")
_NEGATIVE = re.compile(r"fail|error|assert|expected|missing|mismatch|invalid|broken|\bnot\b|n't\b")
_RATE_LIMIT = re.compile(
    r"\b429\b|(?:rate|request|usage).?limit|too many|throttl|quota|slow.down|retry.after|resource.?exhausted"
)
_ASKS_TO_WAIT = re.compile(r"(?:retry.after|(?:again|retry) in|wait)\W{1,4}(\d{1,6}(?:\.\d{1,3})?) ?(ms|milli|m|h)?")
_SECONDS_IN = {"ms": 0.001, "milli": 0.001, None: 1, "m": 60, "h": 3600}
_OUTAGE = re.compile(
    r"\b5(?:0[0234]|29)\b|unavailable|overload|temporar|(?:try again|retry|come back) (?:later|in|shortly)|server error"
    r"|bad gateway|capacity|unreachable|connection ?(?:refused|error)|econn|\b(?:busy|locked)\b"
)
_FAILING = re.compile(
    r"\b(\d{1,9}) (?:\w+ )?(?:fail(?:ed|ing|ures?)|errors?|problems?|violations?)\b"
    r"|\b(?:failures|errors|failed)\"?[=:] ?(\d{1,9})\b"
)


def outcome(call: Call) -> int | None:
    """Equal for results that differ only in volatile text. None, which must equal nothing, if it is hidden."""
    found: int | None = call.__dict__.get("outcome")
    result = call.result
    if found is not None or result is None:
        return found
    if result.cut:
        return result.digest
    text = result.lower
    volatile = _VOLATILE_IN_FAILURE if call.status in FAILED else _VOLATILE
    if len(text) > 2 * _BLURRED_CHARS:
        # Cut at line ends, so that a longer duration near one end does not shift the cuts.
        start = text.rfind("\n", 0, _BLURRED_CHARS) + 1 or _BLURRED_CHARS
        end = max(text.find("\n", -_BLURRED_CHARS), len(text) - _BLURRED_CHARS)
        blurred = volatile.sub("~", text[:start]) + text[start:end] + volatile.sub("~", text[end:])
    else:
        blurred = volatile.sub("~", text)
    # With nothing else left, as in a clock's reading, the volatile part is the result.
    found = call.__dict__["outcome"] = digest(blurred if _LETTER.search(blurred) else text)
    return found


def symptom(call: Call) -> int | None:
    """Equal for failures that begin and end alike, which is where tools put the cause. Cheaper than `outcome`."""
    found: int | None = call.__dict__.get("symptom")
    if found is None and call.result is not None:
        text = call.result.lower
        if len(text) > _SYMPTOM_CHARS:
            ending = text[-_SYMPTOM_CHARS:]
            text = text[:_MESSAGE_CHARS].partition("\n")[0] + (ending.partition("\n")[2] or ending)
        found = call.__dict__["symptom"] = digest(_VOLATILE_IN_FAILURE.sub("~", text))
    return found


def similar_size(first: int, second: int) -> bool:
    """Whether volatile text alone could account for the difference between two lengths."""
    return abs(first - second) <= _VOLATILE_CHARS + first // 20


def opening(call: Call) -> str:
    """The start of a result in lower case, where a tool says how things stand."""
    return "" if call.result is None else call.result.lower[:_MESSAGE_CHARS]


def empty(call: Call) -> bool:
    """Whether a call succeeded and found nothing."""
    return call.result is not None and _NOTHING.match(opening(call)) is not None


def fruitless(call: Call) -> bool:
    """Whether a result is empty, or short and negative, though it does not count as an error."""
    if empty(call):
        return True
    return call.result is not None and call.result.size <= _MESSAGE_CHARS and bool(_NEGATIVE.search(opening(call)))


def rate_limited(call: Call) -> bool:
    return call.status is Status.ERROR and _RATE_LIMIT.search(opening(call)) is not None


def asked_wait_s(call: Call) -> float | None:
    """How long a failure says to wait before trying again."""
    asked = _ASKS_TO_WAIT.search(opening(call))
    return None if asked is None else float(asked[1]) * _SECONDS_IN[asked[2]]


def transient(call: Call) -> bool:
    """Whether a call failed in a way that waiting may cure."""
    if call.status is Status.UNKNOWN or rate_limited(call):
        return True
    return call.status is Status.ERROR and _OUTAGE.search(opening(call)) is not None


def failing_count(call: Call) -> int | None:
    """How many tests or checks a result says are failing, if it closes with such a count."""
    if call.result is None:
        return None
    counts = [int(before or after) for before, after in _FAILING.findall(call.result.lower[-_MESSAGE_CHARS:])]
    return sum(counts) if counts else None


def recalled(run: RunView, step: int, call_id: str) -> Call | None:
    """An earlier call, while its step is still among the recent ones."""
    for earlier in reversed(run.lane.recent):
        if earlier.index == step:
            return next((call for call in earlier.calls if call.id == call_id), None)
    return None
