"""Time as the log tells it, and when a silent run is given up."""

from collections.abc import Collection, Iterable

from msgspec import structs
from sqlalchemy import Connection

from offrail.fleet.liveness import State
from offrail.fleet.open_run import shifted
from offrail.model.config.server import LimitSettings, ServerSettings
from offrail.server.worker.sessions import LOOKS_AGAIN_S
from offrail.store.db.state import RunProgress
from offrail.store.fleet.deadlines import Timer
from offrail.store.fleet.instances import read_instances
from offrail.store.log.partitions import Partition
from offrail.store.log.payloads import Tick
from offrail.store.runs.run_rows import RunRow

OUTAGES_KEPT = 64
# Exporters batch and retry, so the last spans of a process that has gone may still come within this time.
STRAGGLERS_S = 30.0
_LATE_TICK_S = 0.5  # beyond two periods; a longer gap between ticks is an outage
_SETTLE_S_PER_SPAN = 0.001  # keeps assembling a long trace again to a small share of the time


class Timers:
    """Which of the timers that are due a batch serves: all of them, or ``only`` some while a fault is traced."""

    def __init__(self, only: Collection[Timer] | None = None) -> None:
        self.passed_over: list[Timer] = []
        self._only = None if only is None else set(only)

    def serves(self, timer: Timer) -> bool:
        if self._only is None or timer in self._only:
            return True
        self.passed_over.append(timer)
        return False


def next_partition(partition: Partition, ticks: Iterable[tuple[float, Tick]], tick_s: float) -> Partition:
    """Where ticks are missing no receiver was listening, and nobody is to blame for that silence."""
    reached, outages = partition.checked_to, list(partition.outages)
    for at, tick in ticks:
        if reached is not None and at > reached and (tick.first or at - reached > 2 * tick_s + _LATE_TICK_S):
            outages.append((reached, at))
        reached = max(at, reached or at)
    return structs.replace(partition, checked_to=reached, outages=tuple(outages[-OUTAGES_KEPT:]))


def excuse_run(progress: RunProgress, outages: Iterable[tuple[float, float]]) -> None:
    for start, end in outages:
        if end > progress.excused_to:
            progress.quiet_since = shifted(progress.quiet_since, end - start, end)
            if progress.clock is not None:
                progress.clock.excuse(end - start)
            progress.excused_to = end


def is_abandoned(connection: Connection, row: RunRow, now: float, limits: LimitSettings) -> bool:
    silent_s = now - row.progress.quiet_since
    if silent_s < min(STRAGGLERS_S, limits.abandon_after_s):
        return False
    instance_row = read_instances(connection, row.service, [row.instance]).get(row.instance)
    if row.progress.self_contained or (instance_row is not None and instance_row.liveness.state is State.OFFLINE):
        return True
    if instance_row is not None and instance_row.liveness.state is not State.UNKNOWN:
        # A hang with a live heartbeat and a wait for a person both stay open, so that they stay in sight.
        works = [feed.runs[row.id] for feed in instance_row.liveness.feeds.values() if row.id in feed.runs]
        if any(instance_row.liveness.interval_s or work.pause for work in works):
            return False
    return silent_s >= limits.abandon_after_s


def next_look(row: RunRow, now: float, settings: ServerSettings, partitions: int) -> float | None:
    """When a timer must next look at a run."""
    progress = row.progress
    moments = [now + row.spans * _SETTLE_S_PER_SPAN] if progress.unsettled else []
    if partitions > 1 and progress.asked and row.verdict.alarm:
        moments += [row.seen_at + wait for wait in LOOKS_AGAIN_S if row.seen_at + wait > now]
    if row.outcome == "open":
        # Looks grow rarer as the silence grows, so that many quiet runs cost little.
        moments.append(now + max(now - progress.quiet_since, STRAGGLERS_S))
        if (given_up_at := progress.quiet_since + settings.limits.abandon_after_s) > now:
            moments.append(given_up_at)
        if progress.clock and (overdue_at := progress.clock.next_deadline(progress.limit_s, settings.overdue)):
            moments.append(overdue_at)
    return min(moments, default=None)
