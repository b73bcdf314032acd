"""The live state of one instance, fused from hooks, status lines, spans and heartbeats.

Two questions are answered apart. Is the process there? That is `Presence`, which only heartbeats prove. What is its
work doing? That is `Phase`, of which a heartbeat says nothing. `STATES` maps both answers to the state that people see.
With no heartbeats a hang, a death and a user who pressed Esc all look the same, so such silence is never called STUCK
with any confidence.

Nothing here reads a clock. Every ``now`` is a time of receipt, so a sender's wrong clock does no harm, and a server
that is behind passes the time up to which it has caught up. Between signals the state changes only at
`Instance.next_deadline`, so a fleet needs an index on that and no scan.
"""

from enum import Enum, StrEnum, auto
from math import floor, inf, log2, prod

from msgspec import Struct, field
from msgspec.structs import replace

from offrail.fleet.feed import Feed
from offrail.fleet.open_run import OpenRun, Phase, RunStatus, StallLimits, spoken
from offrail.fleet.senders import Senders
from offrail.fleet.signals import signals
from offrail.fleet.step_durations import StepDurations
from offrail.model.config.fleet import LivenessSettings
from offrail.model.events import Event
from offrail.model.findings import Finding, Severity
from offrail.model.wire import Heartbeat, Note, Shipment, Signal, Source


class State(StrEnum):
    IDLE = "IDLE"
    BUSY = "BUSY"
    WAITING = "WAITING"
    POSSIBLY_STUCK = "POSSIBLY_STUCK"
    STUCK = "STUCK"
    OFFLINE = "OFFLINE"
    UNKNOWN = "UNKNOWN"


class Presence(Enum):
    PROVEN = auto()  # heartbeats arrive
    ASSUMED = auto()  # it sends none, and nothing says that it has gone
    DOUBTED = auto()  # heartbeats are late, or an instance with none has long been silent
    GONE = auto()


STATES: dict[Presence, dict[Phase, State]] = {
    Presence.PROVEN: {
        Phase.IDLE: State.IDLE,
        Phase.WORKING: State.BUSY,
        Phase.WAITING: State.WAITING,
        Phase.SLOW: State.POSSIBLY_STUCK,
        Phase.STALLED: State.STUCK,
        Phase.OVERRUN: State.STUCK,
        Phase.LOOPING: State.STUCK,
    },
    Presence.ASSUMED: {
        Phase.IDLE: State.IDLE,
        Phase.WORKING: State.BUSY,
        Phase.WAITING: State.WAITING,
        Phase.SLOW: State.POSSIBLY_STUCK,
        Phase.STALLED: State.POSSIBLY_STUCK,
        Phase.OVERRUN: State.STUCK,
        Phase.LOOPING: State.STUCK,
    },
    Presence.DOUBTED: dict.fromkeys(Phase, State.UNKNOWN),
    Presence.GONE: dict.fromkeys(Phase, State.OFFLINE),
}

STALE_AFTER_S = {Source.HOOK: 5.0, Source.STATUS: 10.0, Source.SPAN: 60.0}
STALE_AFTER_BEATS = 2.5
BASE_CONFIDENCE = {Source.HOOK: 0.95, Source.STATUS: 0.80, Source.SPAN: 0.85, Source.HEARTBEAT: 0.60}
MOST_CONFIDENCE = 0.99
STALE_CONFIDENCE = 0.3  # in a state that nothing fresh supports and nothing contradicts
SILENCE_CONFIDENCE = 0.7  # when a silence has just reached its limit; the doubt halves each time the silence doubles
SILENCE_DOUBLINGS = 5  # after these the confidence has stopped growing, and no timer is needed
UNPROVEN_TRUST = 0.5  # left in a stall that may be a death or an interrupt
DOUBTED_TRUST = 0.7  # left in the timing of a run that departs from its profile
LOOP_FAMILIES = ("loop.", "spiral.")


class View(Struct, frozen=True):
    """An instance as people see it."""

    agent: str
    instance: str
    state: State
    confidence: float
    reason: str
    since: float
    ages: dict[Source, float]  # seconds since each source last spoke
    stale: bool  # no fresh source supports this state
    last_confirmed: State | None
    last_confirmed_at: float | None
    shut_out: dict[Source, str] = {}  # with the cause
    run: str | None = None
    looping: bool = False
    clean_exit: bool = False
    exit_code: int | None = None


class Exit(Struct, frozen=True):
    source: Source
    code: int | None


class Instance(Struct, omit_defaults=True):
    """Give it what arrives, then call `assess`; and call `assess` again at `next_deadline`."""

    agent: str
    instance: str
    feeds: dict[Source, Feed] = {}
    interval_s: float | None = None
    program: OpenRun | None = None  # its latest output; a program that says nothing else is one long run
    interactive: bool = False
    exit: Exit | None = None
    dropped: int = 0
    state: State = State.UNKNOWN
    since: float = 0.0
    confirmed: tuple[State, float] | None = None
    next_deadline: float | None = None
    senders: Senders = field(default_factory=Senders)

    def heartbeat(self, beat: Heartbeat, now: float) -> None:
        self._beat(beat.interval_s, now)
        if beat.exited:
            self._leave(Source.HEARTBEAT, beat.exit_code)

    def shipment(self, shipment: Shipment, now: float) -> None:
        """Take what the envelope says. Give each entry that is new to `record`."""
        if shipment.interval_s is not None:
            self._beat(shipment.interval_s, now)
        if shipment.dropped > self.dropped:
            for feed in self.feeds.values():
                for work in feed.runs.values():
                    work.doubted = True
            self.dropped = shipment.dropped  # never lowered, as a supervisor and a guard may share an instance

    def record(self, source: Source, run: str, record: Event | Note, now: float, pace: StepDurations) -> None:
        for signal in signals(source, run, record):
            self.signal(signal, now, pace)

    def signal(self, signal: Signal, now: float, pace: StepDurations) -> None:
        if signal.kind == "run_ended" and signal.source is Source.HOOK and Source.HOOK not in self.feeds:
            return  # the end of a supervisor's run, which must not show as a source of its own
        if not self._feed(signal.source, now).hear(signal, now):
            return
        self.interactive |= signal.interactive
        if self.exit is not None and (self.exit.source is not signal.source or signal.kind == "output"):
            return  # spans and output are still on their way when a process ends
        self.exit = None
        if signal.kind == "exited":
            self._leave(signal.source, signal.exit_code)
        elif signal.kind == "output":
            self.program = OpenRun(now)
        elif signal.kind != "alive":
            self.feeds[signal.source].take(signal, now, pace)
        elif signal.timeout_s:
            self._beat(signal.timeout_s, now)

    def finding(self, run: str, finding: Finding) -> None:
        """A loop makes a run stuck however lively it is. A departure from its profile makes its timing doubtful."""
        if finding.severity is Severity.INFO:
            return
        for feed in self.feeds.values():
            if work := feed.runs.get(run):
                if finding.rule.startswith(LOOP_FAMILIES):
                    work.loop, work.varied = f"looping: {finding.message}", 0
                elif finding.basis == "statistical":
                    work.doubted = True

    def excuse(self, start: float, end: float) -> None:
        """The monitor was not listening from ``start`` to ``end``. Timers keep what they had run, and no more."""
        for timed in (*self.feeds.values(), self.program):
            if timed is not None:
                timed.shift(end - start, end)
        if self.next_deadline is not None:
            self.next_deadline += end - start

    def forgettable(self, now: float, settings: LivenessSettings) -> bool:
        return now >= self._heard() + settings.forget_after_s

    def assess(self, now: float, pace: StepDurations, settings: LivenessSettings) -> View:
        patience = StallLimits(self.agent, pace, settings)
        accounts = {
            source: self._standing(feed, now, patience)
            for source, feed in self.feeds.items()
            if feed.told is not None and not feed.shut_out
        }
        standing = self._lead(accounts, now, patience)
        life, life_until, life_reason = self._life(standing, now, settings)
        state = STATES[life][standing.phase]
        fresh = {source: weight for source in self.feeds if (weight := self._weight(source, now))}
        confidence, grows_at = self._confidence(life, standing, accounts, fresh, now, settings)
        if state is not self.state or not self.since:
            self.state, self.since = state, now
        if fresh and life in (Presence.PROVEN, Presence.ASSUMED):
            self.confirmed = (state, max(self.feeds[source].received for source in fresh))
        # When the leading source goes stale, another may take over and tell a different story.
        handovers = [self._told_until(source) for source in accounts] if len(accounts) > 1 else []
        changes = [life_until, grows_at, self._heard() + settings.forget_after_s]
        if life is not Presence.GONE:
            changes += [standing.until, *handovers]
        self.next_deadline = min((moment for moment in changes if now < moment < inf), default=None)
        return View(
            self.agent,
            self.instance,
            state,
            round(confidence, 3),
            life_reason or standing.reason,
            self.since,
            ages={source: round(max(now - feed.received, 0.0), 3) for source, feed in self.feeds.items()},
            stale=state is State.UNKNOWN or (not fresh and state is not State.OFFLINE),
            last_confirmed=self.confirmed[0] if self.confirmed else None,
            last_confirmed_at=self.confirmed[1] if self.confirmed else None,
            shut_out={source: feed.fault for source, feed in self.feeds.items() if feed.shut_out},
            run=standing.run or None,
            looping=standing.phase is Phase.LOOPING,
            clean_exit=self.exit is not None and not self.exit.code,
            exit_code=self.exit.code if self.exit else None,
        )

    def _feed(self, source: Source, now: float) -> Feed:
        return self.feeds.get(source) or self.feeds.setdefault(source, Feed(now, now))

    def _beat(self, interval_s: float, now: float) -> None:
        self._feed(Source.HEARTBEAT, now).hear(Signal(Source.HEARTBEAT, "alive"), now)
        self.interval_s = interval_s
        self.exit = None

    def _leave(self, source: Source, code: int | None) -> None:
        self.exit = Exit(source, code)
        self.program = None
        self.dropped = 0
        for feed in self.feeds.values():
            feed.runs.clear()
            feed.told = None

    def _heard(self) -> float:
        return max((feed.heard for feed in self.feeds.values()), default=0.0)

    def _stale_at(self, source: Source) -> float:
        return self.feeds[source].heard + self._fresh_for_s(source)

    def _told_until(self, source: Source) -> float:
        """Mere output keeps a source fresh, but not its account of the work."""
        return (self.feeds[source].told or 0.0) + STALE_AFTER_S[source]

    def _fresh_for_s(self, source: Source) -> float:
        return STALE_AFTER_S.get(source) or STALE_AFTER_BEATS * (self.interval_s or 0.0)

    def _weight(self, source: Source, now: float) -> float:
        feed = self.feeds[source]
        if feed.shut_out or now >= self._stale_at(source):
            return 0.0
        return BASE_CONFIDENCE[source] * (1 - (max(now - feed.heard, 0.0) / self._fresh_for_s(source)) ** 2)

    def _standing(self, feed: Feed, now: float, patience: StallLimits) -> RunStatus:
        output_at = self.program.progressed if self.program else 0.0
        standings = [work.standing(run, now, output_at, patience) for run, work in feed.runs.items()]
        if not standings:
            return RunStatus(Phase.IDLE, "no run is open")
        first = min(standings, key=lambda standing: standing.phase.value)
        peers = [standing.until for standing in standings if standing.phase is Phase.WORKING]
        until = max(peers) if first.phase is Phase.WORKING else min(standing.until for standing in standings)
        return replace(first, until=until)

    def _lead(self, accounts: dict[Source, RunStatus], now: float, patience: StallLimits) -> RunStatus:
        """The highest fresh source picks the state. A stale one is no news: its open call or its wait still stands."""
        ranked = [source for source in Source if source in accounts]
        # A span tells of the past, so it does not overrule a call or a wait that is open now.
        newest_above = 0.0
        for source in ranked:
            told = self.feeds[source].told or 0.0
            if source is not Source.SPAN and now < self._told_until(source) and told >= newest_above:
                return accounts[source]
            newest_above = max(newest_above, told)
        for source in ranked:
            work = self.feeds[source].runs.get(accounts[source].run)
            if work is not None and (work.calls or work.pause) and accounts[source].until < inf:
                return accounts[source]
            if accounts[source].phase is Phase.WAITING:
                return accounts[source]
        if ranked:
            return accounts[max(ranked, key=lambda source: self.feeds[source].told or 0.0)]
        if self.program is not None and not any(feed.shut_out for feed in self.feeds.values()):
            return self.program.standing("", now, 0.0, patience)
        return RunStatus(Phase.IDLE, "no run is open")

    def _life(self, standing: RunStatus, now: float, settings: LivenessSettings) -> tuple[Presence, float, str]:
        """Whether it is there, until when that holds, and the reason if it outweighs what the work is doing."""
        if self.exit is not None:
            return Presence.GONE, inf, _exit_reason(self.exit.code)
        silent = spoken(now - self._heard())
        offline_at = self._offline_at(settings)
        if now >= offline_at:
            return Presence.GONE, inf, f"no heartbeat for {spoken(now - self.feeds[Source.HEARTBEAT].heard)}"
        shut = [source for source, feed in self.feeds.items() if feed.shut_out]
        if shut and not any(feed.told is not None and not feed.shut_out for feed in self.feeds.values()):
            return Presence.DOUBTED, offline_at, f"the {shut[0]} source is shut out: {self.feeds[shut[0]].fault}"
        if self.interval_s is not None:
            if self._weight(Source.HEARTBEAT, now):
                return Presence.PROVEN, self._stale_at(Source.HEARTBEAT), ""
            if self._outliving() or Source.HEARTBEAT in shut:
                return Presence.ASSUMED, offline_at, ""
            return Presence.DOUBTED, offline_at, f"heartbeats are late; last heard {silent} ago"
        if standing.phase in (Phase.WORKING, Phase.WAITING, Phase.SLOW):
            return Presence.ASSUMED, inf, ""
        unknown_at = max(self._heard(), standing.silent_since + standing.limit_s) + settings.unknown_after_s
        if now < unknown_at:
            return Presence.ASSUMED, unknown_at, ""
        return Presence.DOUBTED, inf, f"last heard {silent} ago, and it sends no heartbeats"

    def _outliving(self) -> list[Source]:
        """The sources that went on after the heartbeats had failed, and so show that those prove nothing."""
        failed_at = self._stale_at(Source.HEARTBEAT)
        return [source for source, feed in self.feeds.items() if feed.heard > failed_at and not feed.shut_out]

    def _offline_at(self, settings: LivenessSettings) -> float:
        if self.interval_s is None:
            return inf
        allowed_s = settings.missed_heartbeats * self.interval_s
        later = [self.feeds[source].heard + max(allowed_s, STALE_AFTER_S[source]) for source in self._outliving()]
        return max([self.feeds[Source.HEARTBEAT].heard + allowed_s, *later])

    def _confidence(
        self,
        life: Presence,
        standing: RunStatus,
        accounts: dict[Source, RunStatus],
        fresh: dict[Source, float],
        now: float,
        settings: LivenessSettings,
    ) -> tuple[float, float]:
        """The confidence, and when it will have grown enough to look again."""
        if self.exit is not None:
            return MOST_CONFIDENCE, inf
        if life is Presence.GONE:
            return _from_silence(self._heard(), self._offline_at(settings) - self._heard(), now)
        if life is Presence.DOUBTED:
            return 0.0, inf
        trust = DOUBTED_TRUST if standing.doubted else 1.0
        if standing.phase in (Phase.STALLED, Phase.OVERRUN):
            if life is Presence.ASSUMED or self.interactive:
                trust *= UNPROVEN_TRUST
            confidence, grows_at = _from_silence(standing.silent_since, standing.limit_s, now)
            return confidence * trust, grows_at
        against = [source for source in fresh if accounts.get(source, standing).phase is not standing.phase]
        confidence = 1 - prod(1 - weight for source, weight in fresh.items() if source not in against)
        confidence *= prod(1 - fresh[source] / 2 for source in against)
        if standing.phase is Phase.SLOW:
            trust *= UNPROVEN_TRUST
        return min(max(confidence, STALE_CONFIDENCE), MOST_CONFIDENCE) * trust, inf


def _from_silence(since: float, limit_s: float, now: float) -> tuple[float, float]:
    if limit_s <= 0:
        return SILENCE_CONFIDENCE, inf
    times = max((now - since) / limit_s, 1.0)
    doublings = floor(log2(times) + 1e-6) + 1
    grows_at = since + limit_s * 2**doublings if doublings <= SILENCE_DOUBLINGS else inf
    return min(1 - (1 - SILENCE_CONFIDENCE) / times, MOST_CONFIDENCE), grows_at


def _exit_reason(code: int | None) -> str:
    if not code:
        return "exited cleanly"
    return f"killed by signal {-code}" if code < 0 else f"exited with code {code}"
