import pytest

from offrail.engine.config import Config
from offrail.fleet.overdue import Durations, Overdue, OverdueLevel
from offrail.model.config.fleet import OverdueSettings
from offrail.model.errors import ConfigError

SETTINGS = OverdueSettings()


def test_the_limit_is_the_deadline_until_it_is_learned():
    durations = Durations()
    for seconds in range(10, 200, 10):
        durations.add(seconds)
    assert durations.limit_s(SETTINGS) == 3600
    durations.add(100_000)
    assert durations.limit_s(SETTINGS) == 2 * 190


def test_very_quick_runs_get_the_floor():
    assert Durations([0.1] * 50).limit_s(SETTINGS) == 60


def test_each_rung_comes_once_at_its_deadline():
    clock, climbed = Overdue(1000), []
    while (due := clock.next_deadline(100, SETTINGS)) is not None:
        assert clock.climb(due - 1, 100, SETTINGS) == []
        climbed.append((due, *clock.climb(due, 100, SETTINGS)))
    assert climbed == [(1100, "flag"), (1150, "probe"), (1200, "retry"), (1300, "stop")]


def test_a_retry_is_not_retried():
    assert Overdue(0, retried=True).climb(1000, 100, SETTINGS) == [
        OverdueLevel.FLAG,
        OverdueLevel.PROBE,
        OverdueLevel.STOP,
    ]


def test_waiting_and_downtime_do_not_count():
    clock = Overdue(0)
    clock.pause(50)
    assert clock.climb(5000, 100, SETTINGS) == []
    clock.resume(5000)
    clock.excuse(1000)
    assert clock.next_deadline(100, SETTINGS) == 6050


def test_crossed_rungs_are_refused():
    with pytest.raises(ConfigError, match="must rise"):
        Config({"server": {"overdue": {"probe": 9}}})
