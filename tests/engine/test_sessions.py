"""A run may repeat what an earlier run of its session saw."""

import pytest
from msgspec.structs import replace

from offrail.engine import sessions
from offrail.engine.engine import Engine
from offrail.engine.sessions import Sessions, watch_runs
from offrail.footprint.session import OUTGROWN, RUNS_KEPT
from offrail.model.events import RunInfo
from tests.script import ScriptedRun

NOON = 1_790_000_000.0
ORDER = {"order": "ORD-48213", "total": 1250.0, "shipping": 19.9}
REPEATED = "Your order number is ORD-48213. Its total of $1,250.00 is paid."
UNSUPPORTED = {"claim.unsupported_figure", "claim.unsupported_id"}


def turn(name, result, answer, session="s", clock=None, file="runs.jsonl", arguments=None):
    story = ScriptedRun("How does it stand?", clock=clock).call("get_order", arguments or {}, result).say(answer)
    return replace(story.recording("completed"), info=RunInfo(name, "shop", session=session), source=f"{file}:1")


def conversation(timed):
    """The second run repeats the first, the third invents, and the fourth is of another session."""
    clock = iter([NOON + 60 * minute if timed else None for minute in range(4)])
    return [
        turn("a", ORDER, "I found it.", clock=next(clock)),
        turn("b", {"paid": True}, REPEATED, clock=next(clock), arguments={"order_id": "ORD-48213"}),
        turn("c", {"paid": True}, "Your order number is ORD-77120, for $1,790.00.", clock=next(clock)),
        turn("d", {"paid": True}, REPEATED, "other", clock=next(clock)),
    ]


def verdicts(*recordings, **options):
    return [monitor.verdict() for _, monitor in watch_runs(Engine(), recordings, **options)]


def alarms(*recordings, **options):
    return [{f.rule for f in v.findings if f.severity != "info"} for v in verdicts(*recordings, **options)]


@pytest.mark.parametrize("timed", [True, False])
def test_a_run_may_repeat_its_session_and_no_more(timed):
    assert alarms(*conversation(timed)) == [set(), set(), UNSUPPORTED, UNSUPPORTED]
    assert not verdicts(*conversation(timed))[1].findings


def test_times_decide_wherever_the_runs_stand():
    first, second, *_ = conversation(timed=True)
    found = verdicts(replace(second, source="other.jsonl:7"), first)
    assert [(verdict.id, verdict.alarm) for verdict in found] == [("b", False), ("a", False)]
    assert alarms(second, first, live=True)[0]


@pytest.mark.parametrize(
    "recordings",
    [
        [turn("a", ORDER, "Found.", clock=NOON), turn("b", "paid", REPEATED, clock=NOON + 1)],
        [turn("a", ORDER, "Found.", clock=NOON + 60), turn("b", "paid", REPEATED, clock=NOON)],
        [turn("a", ORDER, "Found.", file="other.jsonl"), turn("b", "paid", REPEATED)],
        [turn("a", ORDER, "Found.", session=None), turn("b", "paid", REPEATED, session=None)],
        [turn("a", "paid", REPEATED), turn("b", "paid", REPEATED)],
    ],
    ids=["at the same time", "later", "another file", "no session", "only said"],
)
def test_what_is_no_evidence(recordings):
    assert alarms(*recordings)[1] == UNSUPPORTED


def test_a_figure_that_was_worked_out_long_ago():
    filler = [turn(f"f{n}", f"queue position {300 + n}", "Soon.") for n in range(8)]
    first = turn("a", ORDER, "That makes $1,269.90.")
    assert not alarms(first, *filler, turn("b", "paid", "You paid $1,269.90."))[-1]
    assert alarms(first, *filler, turn("b", "paid", "You paid $1,743.15."))[-1]


def test_a_session_that_outgrows_the_memory_is_not_checked():
    filler = [turn(f"f{n}", "waiting", "Soon.") for n in range(RUNS_KEPT)]
    verdict = verdicts(turn("a", ORDER, "Found."), *filler, turn("b", "paid", REPEATED))[-1]
    assert not verdict.alarm
    assert ("claim.unsupported_id", OUTGROWN) in [(entry.rule, entry.reason) for entry in verdict.not_checked]


def test_memory_is_bounded_and_forgetting_raises_no_alarm(monkeypatch):
    monkeypatch.setattr(sessions, "KEPT_CHARS", 20_000)
    others = [turn(f"o{n}", "x" * 4000, "Soon.", session=f"o{n}") for n in range(30)]
    kept = Sessions()
    for _, monitor in watch_runs(Engine(), others):
        kept.add(monitor)
    assert sum(run.seen.chars for runs in kept._sessions.values() for run in runs.kept) <= 20_000
    assert not alarms(turn("a", ORDER, "Found."), *others, turn("b", "paid", REPEATED))[-1]
