"""From runs to ranked problems, and from two sets of them to what changed."""

import random

import pytest

from offrail.engine import problems
from offrail.engine.config import Config
from offrail.engine.engine import Engine
from offrail.fleet.problems import problem_set
from offrail.fleet.problems.comparison import compare_problems
from offrail.fleet.problems.grouping import named_cause
from offrail.fleet.problems.occurrences import Occurrence
from offrail.fleet.problems.problem_set import ProblemSet
from offrail.model.events import Status, Usage
from tests.script import ScriptedRun

DAY_S = 86_400
NOW = 1_800_000_000
USAGE = {"usage": Usage(900, 100, usd=0.5)}
RED = "Exit code 1\nFAILED tests/test_a.py::test_a - assert 1 == 2\n=== 1 failed, 3 passed in 0.1s ==="


def ranked(*runs, config=None):
    engine = problems.with_rules(Engine(Config(config)))
    found = problems.new_problem_set(engine)
    for run in runs:
        monitor = problems.replay(engine, run.recording())
        found.add_runs(problems.started_at(monitor))
        for occurrence in (*problems.failures(monitor).found.values(), *problems.alarms(monitor)):
            found.add(occurrence, run.info.id, problems.started_at(monitor))
    return found.ranked()


def missing(number, **options):
    return ScriptedRun(id=f"r{number}", **options).call("get_order", {"id": number}, f"Error: Order {number} not found")


def gathered(counts, runs, times=None):
    """``counts`` are the runs that have each problem, the first so many of all."""
    found = ProblemSet({})
    for number in range(runs):
        found.add_runs(at := times and times(number))
        for name in (name for name, count in counts.items() if number < count):
            found.add(Occurrence(named_cause("tool", name), "tool", 0, name), f"r{number}", at)
    return found


def changes(before, now, runs=200):
    compared = compare_problems(gathered(before, runs).ranked(), runs, gathered(now, runs).ranked(), runs)
    return {problem.title.removeprefix("tool: "): problem.change for problem in compared}


def test_failed_calls_count_whether_or_not_the_agent_recovered():
    recovered = (
        missing(1, clock=NOW).call("get_order", {"id": 7}, "Error: Order 7 not found").call("get_order", {}, "ok")
    )
    [problem] = ranked(recovered, missing(2, clock=NOW + DAY_S))
    assert (problem.title, problem.runs, problem.count) == ("get_order: Order … not found", 2, 3)
    assert (problem.unrecovered_runs, problem.first_seen, problem.last_seen) == (1, NOW + 3, NOW + DAY_S + 3)
    assert [(example.run, example.step) for example in problem.examples] == [("r2", 0), ("r1", 0)]


def test_a_timeout_is_a_problem_but_a_wait_that_runs_out_is_not():
    run = ScriptedRun().call("charge", {}, None, Status.UNKNOWN).call("wait_agent", {}, {"timed_out": True})
    assert [problem.title for problem in ranked(run)] == ["charge: the call timed out"]


def test_expected_failures_are_not_listed():
    run = ScriptedRun().call("Bash", {"command": "rg needle src"}, "Exit code 1", Status.ERROR)
    run.call("Bash", {"command": "pytest"}, RED, Status.ERROR)
    run.call("Edit", {"file_path": "a.py"}, "<tool_use_error>Sibling tool call errored</tool_use_error>", Status.ERROR)
    run.call("Edit", {"file_path": "a.py"}, "The user doesn't want to proceed with this tool use.", Status.ERROR)
    assert [problem.title for problem in ranked(run)] == ["Bash: the tests were still failing when the run ended"]
    assert ranked(run.call("Bash", {"command": "pytest -q"}, "=== 4 passed in 0.1s ===")) == []


def test_tests_that_cannot_run_are_a_problem():
    run = ScriptedRun().call("Bash", {"command": "pytest"}, "Exit code 127\nbash: pytest: command not found")
    assert [problem.title for problem in ranked(run)] == ["Bash: pytest: command not found"]


def test_a_failed_call_loses_its_share_of_the_step():
    [problem] = ranked(ScriptedRun().batch(("get", {"id": 1}, "Error: down"), ("list", {}, "fine"), **USAGE))
    assert (problem.steps_lost, problem.tokens_lost, problem.usd_lost) == (0.5, 500, 0.25)


def test_a_loop_loses_its_repeats_and_not_the_work_around_them():
    run = ScriptedRun().call("list_orders", {}, "A-1", **USAGE)
    for _ in range(40):
        run.call("get_order", {"id": "A-1"}, "lamp", **USAGE)
    [loop] = ranked(run.call("get_user", {}, "Ada", **USAGE).call("get_user", {}, "Ada", **USAGE))
    assert (loop.rule, loop.tool, loop.severity) == ("loop.repeat", "get_order", "critical")
    assert (loop.steps_lost, loop.tokens_lost, loop.usd_lost) == (39, 39_000, 19.5)


def test_a_secret_reaches_no_title_or_example():
    key = "sk-" + "aB3d" * 9
    assert "aB3d" not in repr(ranked(ScriptedRun().call("get", {}, f"Error: the key {key} is revoked")))


@pytest.mark.parametrize("muted", ["get_order: *", "GET_ORDER: order 1 not found", None])
def test_a_problem_is_muted_by_its_id_or_title(muted):
    muted = muted or ranked(missing(1))[0].id
    other = ScriptedRun().call("refund", {}, "Error: too late")
    assert [each.title for each in ranked(missing(1), other, config={"problems": {"mute": [muted]}})] == [
        "refund: too late"
    ]


def test_the_order_of_the_runs_makes_no_difference():
    runs = [missing(number, clock=NOW + number * 40_000) for number in range(250)]
    shuffled = random.Random(1).sample(runs, len(runs))
    assert ranked(*runs) == ranked(*shuffled)


def test_a_trend_is_of_the_share_of_runs():
    def trend(count, times):
        return gathered({"a": count}, 300, times).ranked()[0].trend

    assert trend(60, lambda number: NOW + number * 9000) == "falling"
    assert trend(60, lambda number: NOW - number * 9000) == "rising"
    assert trend(60, lambda number: NOW + number % 20 * DAY_S) == "steady"
    assert trend(1, lambda number: NOW - number * 9000) is None
    assert trend(60, None) is None


def test_endless_different_causes_do_not_push_out_a_common_one(monkeypatch):
    monkeypatch.setattr(problem_set, "PROBLEMS_KEPT", 50)
    found = gathered({"common": 5} | {f"rare {number}": 1 for number in range(40)}, 5)
    for number in range(500):
        found.add(Occurrence(named_cause("tool", f"more {number}"), "tool", 0, ""), "r", None)
    assert (found.ranked()[0].runs, len(found) + found.dropped) == (5, 541)
    assert len(found) <= 50


def test_a_comparison_tells_each_kind_of_change():
    before = {"same": 40, "worse": 10, "better": 60, "gone": 20, "rare and gone": 1}
    now = {"same": 46, "worse": 40, "better": 20, "new": 12, "rare and new": 1}
    assert changes(before, now) == {name: name for name in ("same", "worse", "better", "gone", "new")} | {
        "rare and new": "same"
    }


def test_problems_too_rare_to_test_take_none_of_the_budget():
    rare = {f"rare {number}": 1 for number in range(300)}
    assert changes({}, rare | {"new": 7})["new"] == "new"


def test_two_samples_of_one_agent_seldom_differ():
    dice = random.Random(0)

    def sample():
        return {f"p{n}": sum(dice.random() < 0.5 / (1 + n) for _ in range(100)) for n in range(30)}

    differing = sum(set(changes(sample(), sample(), 100).values()) != {"same"} for _ in range(60))
    assert differing <= 3
