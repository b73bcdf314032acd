"""What a call's result amounts to, for the rules that compare one attempt with another."""

import re

from offrail.footprint.run import RunView
from offrail.footprint.steps import Call
from offrail.footprint.text import digest
from offrail.language.registry import LANGUAGES
from offrail.language.tables.errors import ErrorWording
from offrail.model.events import Status

FAILED = (Status.ERROR, Status.UNKNOWN)
_USUAL = LANGUAGES[0].errors

_BLURRED_CHARS = 3_000  # at each end of a long result; the middle is compared as it is
_SYMPTOM_CHARS = 800
_VOLATILE_CHARS = 40
_MESSAGE_CHARS = 300

_LETTER = re.compile(r"[^\W\d_]")


def outcome(call: Call, wording: ErrorWording = _USUAL) -> int | None:
    """Equal for results that differ only in volatile text. None, which must equal nothing, if it is hidden."""
    found: int | None = call.__dict__.get("outcome")
    result = call.result
    if found is not None or result is None:
        return found
    if result.cut:
        return result.digest
    text = result.lower
    volatile = wording.volatile_in_failure if call.status in FAILED else wording.volatile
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


def symptom(call: Call, wording: ErrorWording = _USUAL) -> int | None:
    """Equal for failures that begin and end alike, which is where tools put the cause. Cheaper than `outcome`."""
    found: int | None = call.__dict__.get("symptom")
    if found is None and call.result is not None:
        text = call.result.lower
        if len(text) > _SYMPTOM_CHARS:
            ending = text[-_SYMPTOM_CHARS:]
            text = text[:_MESSAGE_CHARS].partition("\n")[0] + (ending.partition("\n")[2] or ending)
        found = call.__dict__["symptom"] = digest(wording.volatile_in_failure.sub("~", text))
    return found


def similar_size(first: int, second: int) -> bool:
    """Whether volatile text alone could account for the difference between two lengths."""
    return abs(first - second) <= _VOLATILE_CHARS + first // 20


def opening(call: Call) -> str:
    """The start of a result in lower case, where a tool says how things stand."""
    return "" if call.result is None else call.result.lower[:_MESSAGE_CHARS]


def empty(call: Call, wording: ErrorWording = _USUAL) -> bool:
    """Whether a call succeeded and found nothing."""
    return call.result is not None and wording.nothing.match(opening(call)) is not None


def fruitless(call: Call, wording: ErrorWording = _USUAL) -> bool:
    """Whether a result is empty, or short and negative, though it does not count as an error."""
    if empty(call, wording):
        return True
    return (
        call.result is not None and call.result.size <= _MESSAGE_CHARS and bool(wording.negative.search(opening(call)))
    )


def rate_limited(call: Call, wording: ErrorWording = _USUAL) -> bool:
    return call.status is Status.ERROR and wording.rate_limit.search(opening(call)) is not None


def asked_wait_s(call: Call, wording: ErrorWording = _USUAL) -> float | None:
    """How long a failure says to wait before trying again."""
    asked = wording.asks_to_wait.search(opening(call))
    return None if asked is None else float(asked[1]) * wording.seconds_in[asked[2]]


def transient(call: Call, wording: ErrorWording = _USUAL) -> bool:
    """Whether a call failed in a way that waiting may cure."""
    if call.status is Status.UNKNOWN or rate_limited(call, wording):
        return True
    return call.status is Status.ERROR and wording.outage.search(opening(call)) is not None


def failing_count(call: Call, wording: ErrorWording = _USUAL) -> int | None:
    """How many tests or checks a result says are failing, if it closes with such a count."""
    if call.result is None:
        return None
    counts = [int(before or after) for before, after in wording.failing.findall(call.result.lower[-_MESSAGE_CHARS:])]
    return sum(counts) if counts else None


def recalled(run: RunView, step: int, call_id: str) -> Call | None:
    """An earlier call, while its step is still among the recent ones."""
    for earlier in reversed(run.lane.recent):
        if earlier.index == step:
            return next((call for call in earlier.calls if call.id == call_id), None)
    return None
