"""One source's account of one instance, and the breaker that shuts it out when it misbehaves."""

from msgspec import Struct

from offrail.fleet.breaker import Breaker
from offrail.fleet.open_run import OpenRun, shifted
from offrail.fleet.step_durations import StepDurations
from offrail.model.wire import Circuit, Signal, Source

RUNS_KEPT = 128
FLOOD_PER_S = {Source.HOOK: 5000, Source.STATUS: 200, Source.SPAN: 50_000, Source.HEARTBEAT: 100}
FLOOD_S = 10  # a client that catches up after an outage sends a burst, and that is no flood
REPEATS_ALLOWED = 3  # a sender retries when a reply is lost
CLOCK_JITTER_S = 0.25


class Feed(Struct, omit_defaults=True):
    received: float  # the true time of its last word, for people
    heard: float  # the same with the monitor's downtime taken out, for timers
    told: float | None = None  # when it last said what the agent is doing
    runs: dict[str, OpenRun] = {}
    breaker: Breaker | None = None  # made at the first fault, as most sources never have one
    fault: str = ""
    last_id: str | None = None
    repeats: int = 0
    last_at: float | None = None
    second: int = 0
    in_second: int = 0
    flooded_s: int = 0

    @property
    def shut_out(self) -> bool:
        return self.breaker is not None and self.breaker.state is not Circuit.CLOSED

    def hear(self, signal: Signal, now: float) -> bool:
        """Judge the source's conduct, and say whether the signal is news."""
        self.received = self.heard = now
        self.repeats = self.repeats + 1 if signal.id is not None and signal.id == self.last_id else 0
        self.last_id = signal.id
        fault = self._fault(signal, now)
        if fault:
            self.fault = fault
            self.breaker = self.breaker or Breaker()
        if self.breaker is not None and self.breaker.admit(now).allowed:
            self.breaker.record(not fault, now)
        return not self.repeats

    def take(self, signal: Signal, now: float, pace: StepDurations) -> None:
        """Follow the runs even while shut out, so that the account is right when the source is trusted again."""
        work = self.runs.get(signal.run)
        if work is None and signal.kind == "run_ended":
            return  # it may have been told of by another source, and must not overrule that one
        if work is not None and work.parked and signal.kind != "idle":
            return  # the exporter and the span processor tell of one trace in either order
        self.told = now
        if signal.kind == "idle":
            self.runs.clear()
        elif signal.kind == "run_ended":
            if work and work.pause and work.pause.reason == "person" and signal.source is Source.SPAN:
                work.parked = True
            else:
                self.runs.pop(signal.run, None)
        else:
            (work or self._open(signal.run, now)).take(signal, now, StepDurations() if self.shut_out else pace)

    def shift(self, seconds: float, end: float) -> None:
        self.heard = shifted(self.heard, seconds, end)
        if self.told is not None:
            self.told = shifted(self.told, seconds, end)
        for work in self.runs.values():
            work.shift(seconds, end)

    def _open(self, run: str, now: float) -> OpenRun:
        for answered in [key for key, work in self.runs.items() if work.parked]:
            del self.runs[answered]
        if len(self.runs) >= RUNS_KEPT:
            del self.runs[next(iter(self.runs))]
        work = self.runs[run] = OpenRun(now)
        return work

    def _fault(self, signal: Signal, now: float) -> str:
        if int(now) != self.second:
            flooded = self.in_second > FLOOD_PER_S[signal.source] and int(now) == self.second + 1
            self.flooded_s = self.flooded_s + 1 if flooded else 0
            self.second, self.in_second = int(now), 0
        self.in_second += 1
        previous, self.last_at = self.last_at, signal.at
        if self.flooded_s >= FLOOD_S:
            return "it floods"
        if self.repeats > REPEATS_ALLOWED:
            return "it repeats itself"
        # A parent span ends last and began first, so spans are in no order.
        in_order = signal.source is not Source.SPAN
        if in_order and previous is not None and signal.at is not None and signal.at < previous - CLOCK_JITTER_S:
            return "its clock runs backwards"
        return ""
