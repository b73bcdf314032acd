"""One open run as one source sees it, and how it stands at a given time."""

from enum import Enum, auto
from fnmatch import fnmatchcase
from math import inf

from msgspec import Struct

from offrail.fleet.step_durations import BETWEEN_CALLS, StepDurations
from offrail.model.bounded import keep_newest
from offrail.model.config.fleet import LivenessSettings
from offrail.model.events import WaitReason
from offrail.model.wire import NAME_CHARS, Signal, Source

CALLS_KEPT = 64
RECENT_TOOLS = 6  # enough to hold one turn of any cycle that the loop rules report
VARIED_CALLS = 10  # in a row, with arguments unlike the recent ones, after which a loop is taken to be over
SLOW_SHARE = 0.5  # of the stall limit, from which silence is longer than usual

_WAITING_ON: dict[WaitReason, str] = {"person": "a person", "rate_limit": "a rate limit", "other": "something else"}


class Phase(Enum):
    """Where an instance has several runs, the first of these that applies to any of them describes it."""

    LOOPING = auto()
    WORKING = auto()
    OVERRUN = auto()  # past a time that the agent itself declared
    STALLED = auto()  # past a time that we inferred
    SLOW = auto()
    WAITING = auto()
    IDLE = auto()


class RunStatus(Struct, frozen=True):
    phase: Phase
    reason: str
    until: float = inf  # when time alone changes the phase
    silent_since: float = 0.0  # for a late run: the start of the silence, and how long it could have been
    limit_s: float = 0.0
    run: str = ""
    doubted: bool = False


class StallLimits(Struct, frozen=True):
    """How long one agent may go without progress."""

    agent: str
    pace: StepDurations
    settings: LivenessSettings

    def stall_s(self, tool: str) -> float:
        settings = self.settings
        for pattern, fixed_s in settings.stall_s.items():
            if fnmatchcase(self.agent, pattern):
                return fixed_s
        default_s = settings.usual_step_s if tool == BETWEEN_CALLS else settings.usual_call_s
        return max(settings.stall_steps * self.pace.usual_s(tool, default_s), settings.stall_floor_s)


class RunningCall(Struct, array_like=True):
    tool: str
    started: float
    timeout_s: float | None


class Pause(Struct, array_like=True):
    reason: WaitReason
    detail: str
    started: float
    timeout_s: float | None
    call: str | None  # the call that waits, if known; its siblings may end meanwhile


class OpenRun(Struct, omit_defaults=True):
    progressed: float
    calls: dict[str, RunningCall] = {}
    pause: Pause | None = None
    parked: bool = False  # its trace ended while it waited for a person; the answer will start another
    tools: list[str] = []
    checksums: list[int] = []  # of the recent calls' arguments
    varied: int = 0  # calls in a row, since the loop was found, that repeated none of those
    loop: str | None = None
    doubted: bool = False  # it departs from its profile or lost events, so its timing means less

    def take(self, signal: Signal, now: float, pace: StepDurations) -> None:
        if signal.kind == "waiting":
            self._wait(signal, now)
            return
        self._learn(signal, now, pace)
        self.progressed = now
        sibling_ended = (
            signal.kind == "call_ended" and self.pause is not None and self.pause.call not in (None, signal.call)
        )
        if not sibling_ended:
            self._resume(now)
        self.calls.pop("", None)  # a call with no id lasts until the source speaks again
        if signal.kind == "call_ended":
            self.calls.pop(signal.call, None)
        elif signal.kind == "call_started":
            self._start(signal, now)

    def shift(self, seconds: float, end: float) -> None:
        self.progressed = shifted(self.progressed, seconds, end)
        for timed in (*self.calls.values(), self.pause):
            if timed is not None:
                timed.started = shifted(timed.started, seconds, end)

    def standing(self, run: str, now: float, progressed: float, patience: StallLimits) -> RunStatus:
        """``progressed`` is the latest sign of progress from elsewhere, such as the program's output."""
        if self.pause is not None:
            return self._waiting(self.pause, run, now, patience.settings)
        if self.loop is not None:
            return RunStatus(Phase.LOOPING, self.loop, run=run)
        # Of the clocks that run, the one that allows the most time decides.
        since = max(self.progressed, progressed)
        limit_s, declared, subject = patience.stall_s(BETWEEN_CALLS), False, None
        if any(call.started >= since for call in self.calls.values()):
            limit_s = 0.0
        for call in self.calls.values():
            allowed_s = call.timeout_s + patience.settings.grace_s if call.timeout_s else patience.stall_s(call.tool)
            if call.started + allowed_s > since + limit_s:
                since, limit_s, declared, subject = call.started, allowed_s, bool(call.timeout_s), call
        slow_at = since + limit_s * (1 if declared else SLOW_SHARE)
        if now < slow_at:
            reason = f"running {subject.tool}" if subject else "a run is in progress"
            return RunStatus(Phase.WORKING, reason, slow_at, run=run, doubted=self.doubted)
        silent = spoken(now - since)
        reason = f"{subject.tool} has not returned for {silent}" if subject else f"no progress for {silent}"
        if subject is None and self.calls:
            reason += f", with {list(self.calls.values())[-1].tool} still open"
        if now < since + limit_s:
            reason += ", which is longer than usual"
            return RunStatus(Phase.SLOW, reason, since + limit_s, run=run, doubted=self.doubted)
        reason += f"; the limit is {spoken(limit_s)}"
        return RunStatus(Phase.OVERRUN if declared else Phase.STALLED, reason, inf, since, limit_s, run, self.doubted)

    def _waiting(self, pause: Pause, run: str, now: float, settings: LivenessSettings) -> RunStatus:
        subject = _WAITING_ON[pause.reason] + (f": {pause.detail}" if pause.detail else "")
        timeout_s = pause.timeout_s
        if timeout_s is None and pause.reason == "rate_limit":
            timeout_s = settings.rate_limit_s
        limit_s = inf if timeout_s is None else timeout_s + settings.grace_s
        if now < pause.started + limit_s:
            return RunStatus(Phase.WAITING, f"waiting on {subject}", pause.started + limit_s, run=run)
        reason = f"did not go on after its wait of {spoken(limit_s)} on {subject}"
        return RunStatus(Phase.OVERRUN, reason, inf, pause.started, limit_s, run, self.doubted)

    def _learn(self, signal: Signal, now: float, pace: StepDurations) -> None:
        if self.pause is not None or self.doubted or self.loop is not None:
            return
        # Spans arrive in batches, so only the durations that they carry say anything of the pace.
        live = signal.source is not Source.SPAN
        ended = self.calls.get(signal.call if signal.kind == "call_ended" else "")
        if ended is not None:
            if signal.duration_s is not None or live:
                pace.add(ended.tool, signal.duration_s or now - ended.started)
        elif signal.kind == "progress" and signal.duration_s is not None:
            pace.add(BETWEEN_CALLS, signal.duration_s)
        elif live and not self.calls and now > self.progressed:
            pace.add(BETWEEN_CALLS, now - self.progressed)

    def _start(self, signal: Signal, now: float) -> None:
        tool = (signal.tool or "a tool")[:NAME_CHARS]
        self.calls[signal.call] = RunningCall(tool, now, signal.timeout_s)
        keep_newest(self.calls, CALLS_KEPT)
        # An agent with few tools, such as only a shell, recovers without ever turning to another.
        unlike = signal.checksum is not None and signal.checksum not in self.checksums
        self.varied = self.varied + 1 if unlike else 0
        if tool not in self.tools or self.varied >= VARIED_CALLS:
            self.loop = None
        self.tools = [*self.tools[1 - RECENT_TOOLS :], tool]
        if signal.checksum is not None:
            self.checksums = [*self.checksums[1 - RECENT_TOOLS :], signal.checksum]

    def _wait(self, signal: Signal, now: float) -> None:
        earlier = self.pause
        waiting = next((key for key, call in reversed(self.calls.items()) if call.tool == signal.tool), None)
        if earlier is not None and waiting is None:
            waiting = earlier.call
        self._resume(now)
        self.pause = Pause(signal.wait or "other", signal.detail[:NAME_CHARS], now, signal.timeout_s, waiting)

    def _resume(self, now: float) -> None:
        if self.pause is not None:
            for call in self.calls.values():
                call.started = min(call.started + now - self.pause.started, now)
        self.pause = None


def shifted(moment: float, seconds: float, end: float) -> float:
    """Move a moment past a gap in the watch that lasted ``seconds`` until ``end``."""
    return moment if moment >= end else min(moment + seconds, end)


def spoken(seconds: float) -> str:
    if seconds < 120:
        return f"{seconds:.0f} s"
    if seconds < 7200:
        return f"{seconds / 60:.0f} min"
    return f"{seconds / 3600:.1f} h"
