import random

import msgspec
import pytest
from hypothesis import given
from hypothesis import strategies as st
from scipy.stats import binomtest

from offrail.fleet.breaker import TRANSITIONS, Breaker
from offrail.model.config.fleet import BreakerSettings
from offrail.model.wire import Circuit
from offrail.stats.intervals import wilson


def tripped():
    breaker = Breaker()
    changes = [breaker.record(False, 0) for _ in range(10)]
    assert changes == [False] * 9 + [True]
    return breaker


@pytest.mark.parametrize(("count", "total"), [(0, 10), (1, 1), (6, 10), (11, 20), (3, 1000)])
def test_wilson_agrees_with_scipy(count, total):
    expected = binomtest(count, total).proportion_ci(method="wilson")
    assert wilson(count, total) == pytest.approx(tuple(expected), abs=1e-6)


def test_no_outcomes_allow_any_rate():
    assert wilson(0, 0) == (0, 1)


def test_every_state_is_reachable_and_can_be_left():
    assert set(TRANSITIONS.values()) == set(Circuit)
    assert {state for (state, _), target in TRANSITIONS.items() if target is not state} == set(Circuit)


def test_it_tells_bad_luck_from_a_bad_agent():
    rng = random.Random(1)

    def trips(rate):
        breaker = Breaker()
        return any(breaker.record(rng.random() >= rate, 0) for _ in range(200))

    assert sum(trips(0.1) for _ in range(200)) <= 1
    assert all(trips(0.6) for _ in range(200))


def test_three_probes_close_it():
    breaker = tripped()
    assert breaker.admit(100).retry_after_s == 200
    assert [breaker.admit(300, ticket=name).allowed for name in "abacd"] == [True, True, True, True, False]
    assert [breaker.record(True, 301, ticket=name) for name in "abc"] == [False, False, True]
    assert (breaker.state, breaker.failures) == (Circuit.CLOSED, 0)


def test_a_failed_probe_reopens_it_but_a_straggler_does_not():
    breaker = tripped()
    assert breaker.admit(300, ticket="probe").probe
    assert not breaker.record(False, 301, ticket="admitted long ago")
    assert breaker.record(False, 302, ticket="probe")
    assert breaker.retry_after_s(302) == 300


def test_lost_probes_give_up_their_places():
    breaker = tripped()
    assert [breaker.admit(300).allowed for _ in range(4)] == [True, True, True, False]
    assert breaker.admit(1201).allowed


def test_a_window_that_could_never_open_is_refused():
    with pytest.raises(ValueError, match="never open"):
        BreakerSettings(window=5)


@given(st.lists(st.tuples(st.sampled_from(["admit", "ok", "fail", "fail", "reset"]), st.integers(0, 400))))
def test_any_history_stays_bounded_and_survives_a_snapshot(history):
    settings = BreakerSettings(window=4, min_outcomes=2)
    breaker, now = Breaker(), 0.0
    for action, pause in history:
        now += pause
        if action == "admit":
            breaker.admit(now, settings)
        elif action == "reset":
            breaker.reset(now)
        else:
            breaker.record(action == "ok", now, settings)
        assert len(breaker.outcomes) <= 4
        assert breaker.passed + len(breaker.leases) <= 3
        assert msgspec.json.decode(msgspec.json.encode(breaker), type=Breaker) == breaker
