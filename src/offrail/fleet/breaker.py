"""A circuit breaker that opens on evidence rather than on a streak of bad luck.

A plain "30% of the last 20" trips an agent that fails one task in ten every few hundred tasks. So the breaker opens
only when the Wilson lower bound of the failure rate reaches the limit. It has no timer: the cool-down is checked on
admission. Then it leases a few probes, and only their outcomes count, since work admitted before it opened says
nothing about the recovery.
"""

from enum import Enum, auto

from msgspec import Struct

from offrail.model.config.fleet import BreakerSettings
from offrail.model.wire import Admission, Circuit
from offrail.stats.intervals import wilson

DEFAULTS = BreakerSettings()


class BreakerCause(Enum):
    TOO_MANY_FAILURES = auto()
    COOLED_DOWN = auto()
    PROBE_FAILED = auto()
    PROBES_PASSED = auto()
    RESET = auto()


TRANSITIONS: dict[tuple[Circuit, BreakerCause], Circuit] = {
    (Circuit.CLOSED, BreakerCause.TOO_MANY_FAILURES): Circuit.OPEN,
    (Circuit.CLOSED, BreakerCause.RESET): Circuit.CLOSED,
    (Circuit.OPEN, BreakerCause.COOLED_DOWN): Circuit.HALF_OPEN,
    (Circuit.OPEN, BreakerCause.RESET): Circuit.CLOSED,
    (Circuit.HALF_OPEN, BreakerCause.PROBE_FAILED): Circuit.OPEN,
    (Circuit.HALF_OPEN, BreakerCause.PROBES_PASSED): Circuit.CLOSED,
    (Circuit.HALF_OPEN, BreakerCause.RESET): Circuit.CLOSED,
}


class Breaker(Struct, omit_defaults=True):
    """Ask `admit` before a piece of work and `record` how it went. A ``ticket``, such as a run id, pairs the two."""

    state: Circuit = Circuit.CLOSED
    since: float = 0.0
    outcomes: list[bool] = []  # oldest first; True is a success
    leases: list[tuple[str | None, float]] = []  # each probe under way: its ticket, and when it lapses
    passed: int = 0

    @property
    def failures(self) -> int:
        return self.outcomes.count(False)

    def admit(self, now: float, settings: BreakerSettings = DEFAULTS, ticket: str | None = None) -> Admission:
        if self.state is Circuit.CLOSED:
            return Admission(True, self.state)
        if self.state is Circuit.OPEN:
            if wait_s := self.retry_after_s(now, settings):
                return Admission(False, self.state, retry_after_s=wait_s)
            self._move(BreakerCause.COOLED_DOWN, now)
        self.leases = [(holder, lapses) for holder, lapses in self.leases if lapses > now]
        if ticket is None or all(holder != ticket for holder, _ in self.leases):
            if self.passed + len(self.leases) >= settings.probes:
                first_lapse = min((lapses for _, lapses in self.leases), default=now)
                return Admission(False, self.state, retry_after_s=first_lapse - now)
            self.leases.append((ticket, now + settings.lease_s))
        return Admission(True, self.state, probe=True)

    def record(self, ok: bool, now: float, settings: BreakerSettings = DEFAULTS, ticket: str | None = None) -> bool:
        """Take one outcome, and say whether the state changed."""
        before = self.state
        if before is Circuit.CLOSED:
            self.outcomes.append(ok)
            del self.outcomes[: -settings.window]
            if not ok and self._failing(settings):
                self._move(BreakerCause.TOO_MANY_FAILURES, now)
        elif before is Circuit.HALF_OPEN and self._release(ticket):
            self.passed += ok
            if not ok:
                self._move(BreakerCause.PROBE_FAILED, now)
            elif self.passed >= settings.probes:
                self._move(BreakerCause.PROBES_PASSED, now)
        return self.state is not before

    def reset(self, now: float) -> None:
        """Close it by hand."""
        self._move(BreakerCause.RESET, now)

    def retry_after_s(self, now: float, settings: BreakerSettings = DEFAULTS) -> float:
        """What is left of the cool-down. Unlike `admit`, this leases nothing."""
        return max(self.since + settings.cooldown_s - now, 0.0) if self.state is Circuit.OPEN else 0.0

    def _failing(self, settings: BreakerSettings) -> bool:
        total = len(self.outcomes)
        return total >= settings.min_outcomes and wilson(self.failures, total)[0] >= settings.failure_rate

    def _release(self, ticket: str | None) -> bool:
        """Give back this ticket's lease, or else one that was taken with no ticket."""
        holders = [holder for holder, _ in self.leases]
        for wanted in (ticket, None):
            if wanted in holders:
                del self.leases[holders.index(wanted)]
                return True
        return False

    def _move(self, cause: BreakerCause, now: float) -> None:
        self.state = TRANSITIONS[self.state, cause]
        self.since = now
        self.leases = []
        self.passed = 0
        if self.state is Circuit.CLOSED:
            self.outcomes = []
