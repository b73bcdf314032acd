import asyncio
import contextlib
import threading
from concurrent.futures import ThreadPoolExecutor

import pytest
from hypothesis import given
from hypothesis import strategies as st

import offrail
from offrail.testing import FakeClock
from tests.guard.agents import counted, rules

PRICES = {"m": {"input_usd_per_mtok": 1000, "output_usd_per_mtok": 1000}}


def limited(agent="agent", clock=None, mode="enforce", **budget):
    return offrail.Guard(agent, mode, config={"budget": budget, "models": PRICES}, clock=clock)


@pytest.mark.parametrize(("budget", "replies"), [({"steps": 3}, 3), ({"tokens": 1000}, 2), ({"usd": 1.0}, 2)])
def test_the_model_is_not_called_past_a_budget(budget, replies):
    def think(run):
        for step in range(10):
            run.before_model()
            run.before_model()
            run.reply(f"Thought {step}", usage=(350, 50), model="m")

    with pytest.raises(offrail.Halted, match=f"budget.{next(iter(budget))}"), limited(**budget).run("Go") as run:
        think(run)
    assert run.verdict.steps == replies


def test_a_large_request_is_refused_before_it_is_sent():
    with limited(tokens=1000).run("Go") as run, pytest.raises(offrail.Halted):
        run.before_model(input_tokens=1001)


@pytest.mark.parametrize("announced", [False, True])
def test_time_runs_out(announced):
    clock = FakeClock()
    guard = limited(clock=clock, seconds=60)
    tool, ran = counted(guard)
    with guard.run() as run:
        if announced:
            run.reply("", [("c1", "get_order", {"order_id": 1})])
        clock.advance(61)
        with pytest.raises(offrail.Halted, match=r"budget\.seconds"):
            tool(1)
    assert not ran


@given(limit=st.integers(0, 20), workers=st.integers(1, 8))
def test_threads_never_pass_the_call_budget(limit, workers):
    guard = limited(calls=limit)
    tool, ran = counted(guard, result=str)
    with guard.run("Go") as run, ThreadPoolExecutor(workers) as pool:
        futures = [pool.submit(tool, number) for number in range(30)]
    assert len(ran) == limit
    assert sum(isinstance(future.exception(), offrail.Halted) for future in futures) == 30 - limit
    assert run.verdict.outcome == "halted"


def test_threads_that_outlive_a_halted_run_stay_halted():
    guard = limited(calls=2)
    tool, ran = counted(guard, result=str)
    with contextlib.suppress(offrail.Halted), guard.run("Go"):
        [tool(number) for number in range(5)]
    with ThreadPoolExecutor(2) as pool:
        assert isinstance(pool.submit(tool, 9).exception(), offrail.Halted)
    assert ran == [0, 1]


def test_tasks_never_pass_the_concurrency_budget():
    guard = limited(concurrency=3)
    started = []

    @guard.tool
    async def fetch(page):
        started.append(page)
        await asyncio.sleep(0)

    async def agent():
        async with guard.run("Go"):
            return await asyncio.gather(*map(fetch, range(10)), return_exceptions=True)

    assert sum(isinstance(outcome, offrail.Halted) for outcome in asyncio.run(agent())) == 7
    assert started == [0, 1, 2]


def test_a_batch_over_the_budget_is_answered_in_full():
    with limited(calls=2).run("Go") as run:
        run.reply("", [(f"c{n}", "fetch", {"page": n}) for n in range(3)])
        admissions = [run.admit(call.id) for call in run.pending]
        assert all(a.halted and a.text and not a.allowed for a in admissions)
        assert (len(admissions), run.pending) == (3, ())


def test_children_each_under_their_own_cap_break_the_parents():
    parent, child = limited("parent", calls=10), limited("child", calls=4)
    tool, ran = counted(child, result=str)

    def children():
        for number in range(5):
            with child.run("Part"):
                [tool(f"{number}-{call}") for call in range(3)]

    with parent.run("Go") as run, pytest.raises(offrail.Halted, match=r"budget\.calls"):
        children()
    assert len(ran) == 10
    assert rules(run.verdict) == ["budget.calls"]


@pytest.mark.parametrize("mode", ["observe", "enforce"])
def test_tokens_add_up_over_grandchildren(mode):
    guard = limited(tokens=1000, mode=mode)
    with guard.run("Go") as top:
        for _ in range(3):
            with guard.run("Middle"), guard.run("Leaf") as leaf:
                leaf.reply("Here.", usage=(400, 0))
    assert rules(top.verdict) == ["budget.tokens"]
    assert (top.halted is not None) == (mode == "enforce")


def test_a_halt_covers_children_that_outlive_their_parent():
    guard = offrail.Guard("agent", mode="enforce")
    tool, ran = counted(guard)
    stopped = threading.Event()

    def child(parent):
        with guard.run("Part", parent=parent):
            stopped.wait()
            tool("A-1")

    with ThreadPoolExecutor(5) as pool:
        with guard.run("Go") as parent:
            children = [pool.submit(child, parent) for _ in range(5)]
            parent.halt("the operator said so")
        stopped.set()
    assert all("the operator said so" in str(future.exception()) for future in children)
    assert not ran


def test_a_childs_halt_leaves_its_parent_running():
    guard = offrail.Guard("agent", mode="enforce")
    tool, _ = counted(guard)
    with guard.run("Go") as parent:
        with pytest.raises(offrail.Halted), guard.run("Part"):
            [tool("A-1") for _ in range(9)]
        assert tool("A-2") == "ok"
    assert parent.verdict.outcome == "completed"


def test_an_enforcing_parent_holds_an_observing_child_to_its_budget():
    parent, child = limited("parent", calls=2), offrail.Guard("child")
    tool, ran = counted(child, result=str)
    with parent.run("Go"), child.run("Part"), pytest.raises(offrail.Halted):
        [tool(number) for number in range(5)]
    assert ran == [0, 1]
