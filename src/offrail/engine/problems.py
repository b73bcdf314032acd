"""Checking runs for their problems, and for what their alarms cost."""

from collections.abc import Sequence

from offrail.engine.engine import Engine
from offrail.engine.monitor import Monitor
from offrail.fleet.problems.alarm_losses import AlarmLosses
from offrail.fleet.problems.failed_calls import FailedCalls
from offrail.fleet.problems.occurrences import Loss, Occurrence, alarm_occurrences, real_time
from offrail.fleet.problems.problem_set import ProblemSet
from offrail.footprint.rule import Rule
from offrail.model.events import Data, Recording

PROBLEM_RULES: tuple[type[Rule], ...] = (FailedCalls, AlarmLosses)

_NEEDED = (Data.CALLS, Data.RESULTS, Data.USAGE, Data.PRICE)


def with_rules(engine: Engine, rules: Sequence[type[Rule]] = PROBLEM_RULES) -> Engine:
    return Engine(engine.config, engine.profile, [*engine.rules, *rules])


def new_problem_set(engine: Engine) -> ProblemSet:
    return ProblemSet(engine.checks, engine.config.file.problems.mute)


def replay(engine: Engine, recording: Recording) -> Monitor:
    monitor = engine.monitor(recording.info)
    for event in recording.events:
        monitor.observe(event)
    return monitor


def failures(monitor: Monitor) -> FailedCalls:
    return monitor.rule(FailedCalls) or FailedCalls()


def losses(monitor: Monitor) -> dict[str, Loss]:
    return (monitor.rule(AlarmLosses) or AlarmLosses()).losses


def alarms(monitor: Monitor) -> list[Occurrence]:
    return alarm_occurrences(monitor.totals.findings, losses(monitor))


def started_at(monitor: Monitor) -> float | None:
    return real_time(monitor.totals.started)


def blind_spots(monitor: Monitor) -> list[str]:
    """Why some of a run's problems, or what they cost, may be missing."""
    lacking = monitor.totals.partial | monitor.totals.absent
    if Data.USAGE in lacking:
        lacking.pop(Data.PRICE, None)
    return [lacking[data] for data in _NEEDED if data in lacking] + [
        f"the rule {name} failed" for name in monitor.faults
    ]
