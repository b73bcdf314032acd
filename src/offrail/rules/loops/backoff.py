"""Whether an agent that tries again is waiting for something, and gives it time."""

from offrail.footprint.results import FAILED, asked_wait_s, opening
from offrail.footprint.run import RunView
from offrail.footprint.steps import Call
from offrail.footprint.traits import SideEffect, effect, kind, name_words, polls, traits
from offrail.model.events import Status

SPIN_S = 0.25  # calls closer together than this wait for nothing
SLOW_S = 30.0  # polls this far apart are cheap
_DELIBERATE_S = 60.0  # a gap that a model's own latency rarely explains
_UNMISTAKABLE_S = 120.0  # the same after a failure, which a model may ponder for long
_BACKOFF_S = 10.0  # a gap that is a backoff even if it does not grow
_BACKOFF_GROWTH = 1.25
_DELIBERATE_GROWTH = 1.8

_REQUEST_CHARS = 500
_STATE_CHARS = 60  # a result this short says how something stands, and nothing else


def pause_before(run: RunView, call: Call, earlier_end: float | None) -> float | None:
    """Seconds since an earlier call ended, less the time that the model is known to have spent."""
    if call.started is None or earlier_end is None:
        return None
    return call.started - earlier_end - (run.lane.recent[-1].duration_s or 0.0)


def backs_off(call: Call, pause: float | None, earlier_pause: float | None) -> bool:
    """Whether the pause before a call that met an outage was long, growing, or what the service asks for."""
    if pause is None or pause < SPIN_S:
        return False
    if pause >= _BACKOFF_S or (earlier_pause is not None and pause >= _BACKOFF_GROWTH * earlier_pause):
        return True
    asked = asked_wait_s(call)
    return asked is not None and pause >= asked


def waits_on_purpose(pause: float | None, earlier_pause: float | None) -> bool:
    """Whether a pause shows patience by itself, whatever the words of the failure before it."""
    if pause is None or pause < _BACKOFF_S:
        return False
    return pause >= _UNMISTAKABLE_S or (earlier_pause is not None and pause >= _DELIBERATE_GROWTH * earlier_pause)


def is_polling(run: RunView, call: Call, pause: float | None, slept: bool) -> bool:
    """Whether a call that got the same result again is a poll: declared as one, or paced and asking after work."""
    known = traits(run.plan, call.tool)
    if known.polls_declared or known.role == "sleep":
        return known.polls
    if kind(run.plan, call) == "wait" and call.status is not Status.ERROR:
        return True
    if effect(run.plan, call) is SideEffect.WRITE:
        return False
    if pause is not None and pause + (call.duration_s or 0.0) < SPIN_S and not slept:
        return False
    wording = run.plan.language.loops
    words = name_words(call.tool)
    said = opening(call)
    under_way = wording.under_way.search(said) is not None
    if polls(run.plan, call):
        meant_to_wait = known.role == "shell" or not wording.waiting_tools.isdisjoint(words)
        if under_way or slept or meant_to_wait or (pause is not None and pause >= SLOW_S):
            return True
    if under_way:
        if slept or (pause is not None and pause >= _BACKOFF_S):
            return True
        if call.status in FAILED:
            return False
        request = run.lane.request
        if not wording.job_tools.isdisjoint(words) or (
            request and wording.told_to_wait.search(request.lower, 0, _REQUEST_CHARS)
        ):
            return True
        return len(said) <= _STATE_CHARS and (known.role == "shell" or not wording.state_tools.isdisjoint(words))
    return slept or (pause is not None and pause >= _DELIBERATE_S and call.status not in FAILED)
