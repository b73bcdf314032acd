from datetime import datetime

import pytest

from offrail.engine.config import Config
from offrail.fleet.schedule import Schedule
from offrail.model.config.fleet import Expected
from offrail.model.errors import ConfigError

NIGHTLY = Expected(at=("2:00",))


def at(text):
    return datetime.fromisoformat(f"2026-03-{text}+00:00").timestamp()


def test_a_job_that_hangs_before_its_first_event_is_missed():
    schedule = Schedule(at("02 12:00"))
    assert schedule.next_deadline(at("02 12:00"), NIGHTLY) == at("03 02:10")
    assert schedule.missed(at("03 02:09"), NIGHTLY) is None
    assert schedule.missed(at("03 02:10"), NIGHTLY) == at("03 02:00")
    schedule.seen(at("03 06:00"))
    assert schedule.missed(at("03 06:00"), NIGHTLY) is None


@pytest.mark.parametrize("seen", ["03 01:59", "03 02:00", "03 02:09"])
def test_a_start_that_is_nearly_on_time_counts(seen):
    assert Schedule(at("02 12:00"), at(seen)).next_deadline(at(seen), NIGHTLY) == at("04 02:10")


def test_close_times_each_need_a_start():
    expected = Expected(at=("02:00", "02:05"))
    assert Schedule(at("02 12:00"), at("03 02:00")).missed(at("03 02:15"), expected) == at("03 02:05")


def test_weekdays_and_summer_time():
    expected = Expected(at=("09:00",), days=("mon", "fri"), timezone="Europe/Berlin", grace_s=0)
    assert Schedule(at("24 00:00")).next_deadline(0, expected) == at("27 08:00")
    assert Schedule(at("28 00:00")).next_deadline(0, expected) == at("30 07:00")


def test_an_interval():
    assert Schedule(0, 500).next_deadline(500, Expected(every_s=3600, grace_s=60)) == 4160


def test_downtime_over_the_start_is_excused_and_an_earlier_miss_is_not():
    schedule = Schedule(at("02 12:00"))
    schedule.excuse(at("03 01:00"), at("03 03:00"), NIGHTLY)
    assert schedule.missed(at("03 04:00"), NIGHTLY) is None
    schedule.excuse(at("04 03:00"), at("04 04:00"), NIGHTLY)
    assert schedule.missed(at("04 05:00"), NIGHTLY) == at("04 02:00")


@pytest.mark.parametrize(
    ("table", "cause"),
    [
        ({}, "either"),
        ({"at": ["2am"]}, "24-hour"),
        ({"at": ["25:00"]}, "24-hour"),
        ({"at": ["02:00"], "timezone": "Mars"}, "unknown `timezone`"),
    ],
)
def test_mistakes_are_named(table, cause):
    with pytest.raises(ConfigError, match=cause):
        Config({"server": {"expect": {"nightly": table}}})
