"""Tools whose work comes after they return, and tools that a framework pauses."""

import asyncio
import contextlib
import inspect
import threading
from concurrent.futures import Future, ThreadPoolExecutor
from decimal import Decimal
from typing import TypedDict

import pytest

import offrail
from offrail.testing import record, replay
from tests.guard.agents import rules


def shapes(work):
    """One job, written in each way."""

    def generator(query):
        yield work(query)

    async def async_generator(query):
        yield work(query)

    async def coroutine(query):
        return work(query)

    async def later_generator(query):
        return async_generator(query)

    def future(query):
        done = Future()
        try:
            done.set_result(work(query))
        except ValueError as error:
            done.set_exception(error)
        return done

    return {
        "generator": generator,
        "async generator": async_generator,
        "gives a generator": lambda query: generator(query),
        "gives an async generator": lambda query: async_generator(query),
        "gives a coroutine": lambda query: coroutine(query),
        "gives a task": lambda query: asyncio.ensure_future(coroutine(query)),
        "gives a future": future,
        "awaits to a generator": later_generator,
    }


async def consume(value):
    if inspect.isawaitable(value):
        return await consume(await value)
    if inspect.isasyncgen(value):
        return [item async for item in value][0]  # noqa: RUF015 - read to its end
    if inspect.isgenerator(value):
        return list(value).pop()
    return value.result() if isinstance(value, Future) else value


def play(guard, tool, *queries):
    async def agent():
        results = []
        with contextlib.suppress(offrail.Halted):
            async with guard.run("Look for it") as run:
                for query in queries:
                    with contextlib.suppress(ValueError):
                        results.append(await consume(tool(query)))
        return run.verdict, results

    return asyncio.run(agent())


@pytest.fixture(params=list(shapes(None)))
def made(request):
    guard, ran = offrail.Guard("agent", mode="enforce"), []

    def work(query):
        ran.append(query)
        if query == "bad":
            raise ValueError("no such index")
        return Decimal(1)

    yield guard, lambda name, **options: guard.tool(shapes(work)[request.param], name=name, **options), ran
    assert not guard.faults


def test_errors_are_counted(made):
    guard, tool, _ = made
    verdict, results = play(guard, tool("search"), "good", "bad")
    assert (verdict.tool_calls, verdict.tool_errors, results) == (2, 1, [1])


def test_identical_calls_are_halted(made):
    guard, tool, ran = made
    verdict, _ = play(guard, tool("search"), *["same"] * 30)
    assert (verdict.outcome, len(ran) <= 4) == ("halted", True)


def test_a_keyed_write_runs_once_and_a_failed_one_again(made):
    guard, tool, ran = made
    charge = tool("charge", key="query")
    assert repr([play(guard, charge, "A-1", "bad")[1] for _ in range(2)]) == repr([[Decimal(1)]] * 2)
    assert ran == ["A-1", "bad", "bad"]


def test_they_are_replayed(made, tmp_path):
    guard, tool, ran = made
    search = tool("search")
    with record(tmp_path / "runs.jsonl"):
        play(guard, search, "good", "bad")
    with replay(tmp_path / "runs.jsonl"):
        assert repr(play(guard, search, "good", "bad")[1]) == repr([Decimal(1)])
    assert len(ran) == 2


def test_a_generator_keeps_its_kind_and_its_protocol():
    guard = offrail.Guard("agent", mode="enforce")

    @guard.tool
    def echo():
        try:
            yield (yield "ready")
        except KeyError:
            yield "caught"
        return "done"

    with guard.run("Talk") as run:
        talk = echo()
        assert [next(talk), talk.send("hello"), talk.throw(KeyError())] == ["ready", "hello", "caught"]
        with pytest.raises(StopIteration, match="done"):
            next(talk)
        for _ in echo():
            break
        assert (run.pending, run.verdict.tool_errors) == ((), 0)
    assert inspect.isgeneratorfunction(echo)
    assert inspect.isasyncgenfunction(guard.tool(shapes(None)["async generator"]))


def test_a_write_that_breaks_off_halfway_is_unknown():
    guard = offrail.Guard("agent", mode="enforce")

    @guard.tool(key="batch")
    def pay_all(batch):
        yield "first paid"
        raise ValueError("the second was declined")

    with guard.run("Pay") as run:
        pay_all("never started")
        next(pay_all("left"))
        with pytest.raises(ValueError, match="declined"):
            list(pay_all("broken"))
    assert [write.state for write in run.writes] == ["unknown", "unknown"]


@pytest.mark.parametrize("one_run", [True, False])
def test_an_interrupt_of_langgraph_is_no_failure(one_run):
    from langgraph.checkpoint.memory import InMemorySaver
    from langgraph.graph import START, StateGraph
    from langgraph.types import Command, interrupt

    guard, ran = offrail.Guard("agent", mode="enforce"), []

    @guard.tool(key="order_id")
    def refund(order_id):
        answers = [interrupt(f"Step {step}?") for step in range(5)]
        ran.append(order_id)
        return answers[-1]

    class State(TypedDict, total=False):
        said: str

    runs = []

    def node(state):
        with contextlib.nullcontext(guard.current()) if one_run else guard.run("Refund A-1") as run:
            runs.append(run)
            return {"said": refund("A-1")}

    graph = StateGraph(State).add_node("node", node).add_edge(START, "node").compile(InMemorySaver())
    with guard.run("Refund A-1") if one_run else contextlib.nullcontext():
        for given in ({}, *[Command(resume="yes")] * 5):
            state = graph.invoke(given, {"configurable": {"thread_id": "1"}})
    assert (state["said"], ran, guard.faults) == ("yes", ["A-1"], 0)
    for run in runs:
        assert (rules(run.verdict), run.verdict.tool_errors, run.verdict.tool_calls) == ([], 0, 1)
        assert run.verdict.outcome != "failed"
        assert {write.state for write in run.writes} <= {"rejected", "observed"}


def test_a_call_on_a_pool_is_closed_before_its_future_is_done():
    guard, go = offrail.Guard("agent", mode="enforce"), threading.Event()
    with ThreadPoolExecutor(1) as pool, guard.run("Look") as run:
        search = guard.tool(lambda query: pool.submit(go.wait), name="search")
        first, second = search("a"), search("b")
        assert second.cancel()
        go.set()
        assert (first.result(), run.pending, second.cancelled()) == (True, (), True)
