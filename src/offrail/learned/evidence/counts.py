"""The counts that contracts are about, kept the same way while fitting and while checking."""

from msgspec import Struct

from offrail.footprint.run import RunView
from offrail.footprint.steps import Call
from offrail.model.events import Status

_CALLS_KEPT = 128
_TOOLS_KEPT = 256
_OK = Status.OK  # looking a member up costs as much as a call


class RunCounts(Struct, omit_defaults=True):
    """What a run has done so far, over all its agents."""

    called: dict[str, int] = {}
    succeeded: dict[str, int] = {}  # calls with distinct arguments
    tries: dict[int, int] = {}  # by call key
    done: dict[int, bool] = {}  # the keys of calls that succeeded
    results: int = 0
    failures: int = 0
    streak: int = 0  # failures in a row
    answered: bool = False  # the newest step of the main agent is an answer
    logprob: float = 0.0
    logprob_tokens: int = 0
    waited_s: float = 0.0
    waiting: bool = False
    last_at: float | None = None

    def ask(self, call: Call) -> tuple[int, int]:
        """Count a call. Returns how often its tool has been called, and how often with these arguments."""
        self.answered = False
        called = self.called
        calls = called.get(call.tool, 0) + 1
        if calls > 1 or len(called) < _TOOLS_KEPT:
            called[call.tool] = calls
        key = call.key
        if key is None:
            return calls, 1
        tries = self.tries
        repeats = tries[key] = tries.get(key, 0) + 1
        if len(tries) > _CALLS_KEPT:
            oldest = next(iter(tries))
            del tries[oldest]
            self.done.pop(oldest, None)
        return calls, repeats

    def end(self, call: Call) -> None:
        if call.status is not _OK:
            if call.status is not Status.DENIED:
                self.results += 1
                self.failures += 1
                self.streak += 1
            return
        self.results += 1
        self.streak = 0
        key = call.key
        if key not in self.done and call.tool in self.called:
            self.succeeded[call.tool] = self.succeeded.get(call.tool, 0) + 1
            if key is not None and key in self.tries:
                self.done[key] = True

    def working_s(self, run: RunView) -> float | None:
        """How long the run has taken, less its waits for people and rate limits. Ask at every event."""
        now, started = run.totals.now, run.totals.started
        if now is None or started is None:
            return None
        if self.waiting:
            self.waited_s += now - (started if self.last_at is None else self.last_at)
            self.waiting = False
        self.last_at = now
        return now - started - self.waited_s

    def user_spoke(self, run: RunView) -> None:
        if not run.lane.name:
            self.answered = False
            self.waiting = run.totals.now is not None
            self.working_s(run)

    def wait(self, run: RunView) -> None:
        self.waiting = self.working_s(run) is not None

    def finished(self, run: RunView) -> bool:
        """Whether the agent regards the work as done, so that what is missing now stays missing."""
        outcome = run.totals.outcome
        return outcome == "completed" or (outcome is None and self.answered)
