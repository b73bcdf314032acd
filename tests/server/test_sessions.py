"""Evidence lasts for a session, and the three hosts agree on it."""

import pytest
from msgspec.structs import replace

import offrail
from offrail.engine.engine import Engine
from offrail.engine.sessions import watch_runs
from tests import spans
from tests.engine.test_sessions import conversation
from tests.server.rig import plain


def checked(recordings):
    return [plain(monitor.verdict().findings) for _, monitor in watch_runs(Engine(), recordings)]


def served(rig, recordings):
    return [rig.get(f"/runs/{recording.info.id}")["findings"] for recording in recordings]


@pytest.mark.parametrize("timed", [True, False])
def test_the_three_hosts_agree_also_across_a_restart(rig, timed):
    recordings = conversation(timed)
    expected = checked(recordings)
    assert [bool(findings) for findings in expected] == [False, False, True, True]

    now, guarded = None, []
    guard = offrail.Guard("shop", clock=lambda: now)
    for recording in recordings:
        run = guard.start(None, id=recording.info.id, session=recording.info.session)
        for event in recording.events[:-1]:
            now = event.at
            run.observe(event)
        guarded.append(plain(run.end().findings))
        rig.ship(recording.info, *recording.events[:2])
        rig.restart(down_s=1)
        rig.ship(recording.info, *recording.events[2:])
    assert guarded == expected
    assert served(rig, recordings) == expected


@pytest.mark.parametrize("one_batch", [True, False])
def test_an_earlier_run_may_arrive_later(rig, one_batch):
    recordings = conversation(timed=True)
    rig.paused = one_batch
    for recording in reversed(recordings):
        rig.ship(recording.info, *recording.events)
    rig.paused = False
    rig.drain()
    assert served(rig, recordings) == checked(recordings)
    rig.advance(60)
    assert served(rig, recordings) == checked(recordings)
    assert {run for incident in rig.items("/incidents", stage="open") for run in incident["members"]} == {"c", "d"}


def test_a_run_that_is_still_open_is_no_evidence(rig):
    first, second, *_ = conversation(timed=True)
    rig.ship(first.info, *first.events[:-1])
    rig.ship(second.info, *second.events)
    rig.ship(first.info, replace(first.events[-1], at=second.events[-1].at))
    assert rig.get("/runs/b")["alarm"]


@pytest.mark.parametrize("order", [1, -1])
def test_traces_of_one_session(rig, order):
    session = {"session.id": "s"}
    first = spans.trace(spans.trace_id(1), [("get_order", {}, "total: $1250")], "It is $1,250.", **session)
    second = spans.trace(spans.trace_id(2), [("get_status", {}, "paid")], "The $1,250 are paid.", **session)
    for span in second:
        for edge in ("startTimeUnixNano", "endTimeUnixNano"):
            span[edge] = str(int(span[edge]) + 600 * 10**9)
    rig.traces([span for trace in [first, second][::order] for span in trace])
    assert not rig.get(f"/runs/{spans.trace_id(2)}")["alarm"]
    rig.traces(spans.trace(spans.trace_id(3), [("get_status", {}, "paid")], "The $1,250 are paid."))
    assert rig.get(f"/runs/{spans.trace_id(3)}")["alarm"]
