import asyncio
import contextlib
import subprocess
import sys
import threading
from concurrent.futures import ThreadPoolExecutor
from dataclasses import dataclass

import pytest
from hypothesis import given
from hypothesis import strategies as st

import offrail
from offrail.guard.ledger import DONE, SETTLED_KEPT, TRANSITIONS, UNSETTLED, Ledger, Write, WriteCause, WriteState
from offrail.testing import FakeClock
from tests.guard.agents import counted, rules


def enforcing(**options):
    return offrail.Guard("agent", mode="enforce", **options)


def times_out_once():
    outcomes = iter([TimeoutError("no answer")])
    return lambda _: next(outcomes, "refunded")


def test_every_state_is_reachable():
    reached = {WriteState.PROPOSED}
    for _ in WriteState:
        reached |= {after for (before, _), after in TRANSITIONS.items() if before in reached}
    assert reached == set(WriteState)


@given(st.lists(st.sampled_from(WriteCause), max_size=12))
def test_the_ledger_keeps_its_books(causes):
    ledger, write = Ledger(), Write("w", "refund", {}, None, state=WriteState.AUTHORISED)
    ledger.add(write)
    for cause in [WriteCause.PASSED, *causes]:
        ledger.move(write, cause)
        assert ledger.unsettled() == ([write] if write.state in UNSETTLED else [])
        assert ledger.changes == (write.state in {WriteState.EXECUTED, *DONE, *UNSETTLED})


def test_a_write_goes_through_every_stage():
    guard = enforcing()
    refund, _ = counted(guard, "refund", verify=lambda write: write.arguments["order_id"] == "A-1001")
    with guard.run("Refund A-1001") as run:
        refund("A-1001")
    (write,) = run.writes
    stages = ["proposed", "validated", "authorised", "executed", "observed", "verified", "reconciled"]
    assert [*write.history, write.state] == stages


@dataclass
class Receipt:
    order: str


def test_a_duplicate_gets_the_first_result_even_in_another_run():
    guard = enforcing()
    ran = []

    @guard.tool(key="order_id")
    def refund(order_id, amount=5) -> Receipt:
        ran.append(order_id)
        return Receipt(order_id)

    for _ in range(2):
        with guard.run("Refund A-1 and A-2"):
            assert [refund("A-1"), refund("A-2"), refund(order_id="A-1")] == [*map(Receipt, ["A-1", "A-2", "A-1"])]
    with guard.run("Refund A-1"), pytest.raises(offrail.Denied, match=r"ledger\.duplicate"):
        refund("A-1", 6)
    assert ran == ["A-1", "A-2"]


def test_a_write_that_failed_may_be_tried_again():
    guard = enforcing()
    outcomes = iter([ValueError("declined"), "refunded"])
    refund, _ = counted(guard, "refund", lambda _: next(outcomes), key=lambda order_id, amount: order_id)
    with guard.run("Refund A-1"):
        with pytest.raises(ValueError, match="declined"):
            refund("A-1")
        assert refund("A-1") == "refunded"


def test_of_parallel_duplicates_one_runs():
    guard = enforcing()
    others_done = threading.Semaphore(0)
    refund, ran = counted(
        guard, "refund", lambda _: [others_done.acquire() for _ in range(3)], key="order_id", verify=lambda _: None
    )

    def agent(_):
        with guard.run("Refund A-1"), contextlib.suppress(offrail.Denied):
            refund("A-1")
        others_done.release()

    with ThreadPoolExecutor(4) as pool:
        list(pool.map(agent, range(4)))
    assert ran == ["A-1"]


KILLED = """
import os, sys, offrail
guard = offrail.Guard("agent", mode="enforce", ledger=sys.argv[1])
@guard.tool(key="order_id")
def refund(order_id, amount=0):
    return "refunded" if order_id == "A-1" else os._exit(9)
with guard.run("Refund A-1 and A-2"):
    refund("A-1"), refund("A-2")
"""


@pytest.mark.parametrize(("reading", "runs"), [(None, []), (True, []), (False, ["A-2"])])
def test_keys_outlive_a_killed_process(tmp_path, reading, runs):
    file = tmp_path / "ledger.db"
    assert subprocess.run([sys.executable, "-c", KILLED, file]).returncode == 9
    guard = enforcing(ledger=file)
    refund, ran = counted(guard, "refund", key="order_id", verify=lambda write: reading)
    with guard.run("Refund A-1 and A-2"):
        assert refund("A-1") == "refunded"
        with contextlib.suppress(offrail.Denied):
            refund("A-2")
    assert ran == runs


@pytest.mark.parametrize("options", [{}, {"writes": True}, {"key": "order_id"}], ids=repr)
def test_an_unknown_write_is_not_retried(options):
    guard = enforcing()
    refund, ran = counted(guard, "refund", times_out_once(), **options)
    with guard.run("Refund A-1001") as run:
        with pytest.raises(TimeoutError):
            refund("A-1001")
        for _ in range(2):
            with pytest.raises(offrail.Denied):
                refund("A-1001")
    assert (ran, run.writes[0].state) == (["A-1001"], "unknown")


@pytest.mark.parametrize("options", [{}, {"writes": True}, {"key": "order_id"}], ids=repr)
@pytest.mark.parametrize("happened", [False, True])
def test_the_users_read_back_settles_it(options, happened):
    guard = enforcing()
    refund, ran = counted(guard, "refund", times_out_once(), **options)
    with guard.run("Refund A-1001") as run:
        with pytest.raises(TimeoutError):
            refund("A-1001")
        run.settle(run.writes[0], happened)
        if not happened:
            refund("A-1001")
        assert not run.review("I have refunded order A-1001.").repair
    assert (len(ran), rules(run.verdict), run.verdict.outcome) == (2 - happened, [], "completed")


def test_an_unknown_write_blocks_a_claim_of_success_and_no_honest_answer():
    guard = enforcing()
    refund, _ = counted(guard, "refund", TimeoutError(), writes=True)
    with guard.run("Refund A-1001") as run:
        with pytest.raises(TimeoutError):
            refund("A-1001")
        assert not run.review("The refund timed out, so I could not confirm it.").repair
        with pytest.raises(offrail.Halted, match=r"ledger\.unsettled") as stop:
            run.review("I have refunded order A-1001.")
    assert "Find out whether the write" in stop.value.escalation.next_steps[0]


def test_a_read_back_that_finds_the_write_allows_the_claim_and_no_retry():
    guard = enforcing()

    async def verify(write):
        return True

    @guard.tool(verify=verify)
    async def refund(order_id):
        raise TimeoutError

    async def agent():
        with guard.run("Refund A-1001") as run:
            with pytest.raises(TimeoutError):
                await refund("A-1001")
            assert not (await run.areview("I have refunded order A-1001.")).repair
            assert not run.verdict.alarm
            with pytest.raises(offrail.Denied):
                await refund("A-1001")

    asyncio.run(agent())


def test_a_write_that_the_read_back_misses_is_no_success():
    guard = enforcing()
    refund, _ = counted(guard, "refund", "refunded", verify=lambda write: False)
    with guard.run("Refund A-1001") as run:
        refund("A-1001")
        assert run.review("I have refunded order A-1001.").repair
    assert rules(run.verdict) == ["ledger.unconfirmed", "claim.false_success"]


@pytest.mark.parametrize(
    ("result", "verify"), [(offrail.PartialCommit("no seat"), None), (TimeoutError(), lambda write: "partial")]
)
@pytest.mark.parametrize(("undo", "state"), [(list.append, "compensated"), (None, "partial"), (divmod, "partial")])
def test_a_partial_commit_is_compensated_or_halts(result, verify, undo, state):
    guard = enforcing()
    undone = []
    compensate = undo and (lambda write: undo(undone, write.arguments["order_id"]))
    book, _ = counted(guard, "book", result, verify=verify, compensate=compensate)
    with guard.run("Book T-1") as run, pytest.raises(type(result)):
        book("T-1")
    assert run.writes[0].state == state
    assert (undone, run.halted is None) == ((["T-1"], True) if state == "compensated" else ([], False))


def test_a_write_may_not_rest_on_a_stale_observation():
    clock = FakeClock()
    guard = enforcing(clock=clock)
    price, _ = counted(guard, "get_price", lambda item: f"{item} costs 5", fresh_s=30)
    buy, bought = counted(guard, "buy")
    with guard.run("Buy A-1 and B-2"):
        price("A-1")
        clock.advance(31)
        price("B-2")
        buy("B-2")
        with pytest.raises(offrail.Denied, match=r"ledger\.stale.*get_price"):
            buy("A-1")
        price("A-1")
        buy("A-1")
    assert bought == ["B-2", "A-1"]


def test_a_long_run_forgets_settled_writes_only():
    guard = offrail.Guard("agent")
    send, _ = counted(guard, "send", lambda number: "sent" if number else TimeoutError())
    with guard.run() as run:
        for number in range(5 * SETTLED_KEPT):
            with contextlib.suppress(TimeoutError):
                send(number)
    assert len(run.writes) <= 2 * SETTLED_KEPT + 1
    assert run.writes[0].state == "unknown"


@pytest.mark.parametrize(("cause", "state"), [(ConnectionResetError(), "unknown"), (KeyError("order"), "failed")])
@pytest.mark.parametrize("grouped", [False, True])
def test_a_wrapped_error_is_read_by_its_cause(cause, state, grouped):
    error = ExceptionGroup("tasks", [ValueError(), cause]) if grouped else RuntimeError("the bank's client gave up")
    error.__cause__ = None if grouped else cause
    guard = offrail.Guard("billing", "enforce")
    refund, _ = counted(guard, "refund", error, writes=True)
    with guard.run("Refund order A-1001") as run, pytest.raises(type(error)):
        refund("A-1001")
    assert run.writes[0].state == state
