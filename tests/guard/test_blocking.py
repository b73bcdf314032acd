"""The guard hangs no child, freezes no event loop, and fills no memory."""

import asyncio
import contextlib
import dataclasses
import fcntl
import os
import signal
import sqlite3
import threading
import tracemalloc
from unittest.mock import MagicMock

import numpy
import pytest

import offrail
from offrail.testing import verify_chain
from tests.guard.agents import counted

pytestmark = pytest.mark.filterwarnings("ignore:.*fork.*:DeprecationWarning")


def in_child(work):
    """The child's exit code; negative if it hung."""
    if not (pid := os.fork()):
        try:
            signal.signal(signal.SIGALRM, signal.SIG_DFL)
            signal.alarm(30)
            os._exit(0 if work() else 1)
        finally:
            os._exit(2)
    return os.waitstatus_to_exitcode(os.waitpid(pid, 0)[1])


@pytest.mark.parametrize("files", [False, True])
def test_a_fork_beside_guarded_calls_does_not_hang(tmp_path, files):
    options = {"ledger": tmp_path / "writes.db", "record": tmp_path / "runs.jsonl"} if files else {}
    guard = offrail.Guard("agent", "enforce", **options)
    charge, _ = counted(guard, "charge", key="order_id")
    stop = threading.Event()

    def work():
        with guard.run("Charge"):
            return charge(os.urandom(8).hex()) == "ok" and not guard.faults

    def busy():
        while not stop.wait(0.001 if files else 0):
            work()

    with guard.run("Charge all") as run:
        thread = threading.Thread(target=run.bind(busy))
        thread.start()
        try:
            assert not any(in_child(work) for _ in range(12))
        finally:
            stop.set()
            thread.join()
    assert not files or verify_chain(options["record"])


def test_a_fork_does_not_wait_for_a_thread_that_is_stuck(monkeypatch):
    monkeypatch.setattr("offrail.guard.locks._PATIENCE_S", 0.01)
    stuck, go = threading.Event(), threading.Event()
    guard = offrail.Guard("agent", on_finding=lambda finding: (stuck.set(), go.wait()))
    with guard.run("Look") as run:
        threading.Thread(target=run.halt, args=("enough",)).start()
        stuck.wait()
        code = in_child(lambda: counted(guard)[0]("A-1"))
        go.set()
    assert code == 0


def test_a_child_knows_the_keys_of_its_parent():
    charge, ran = counted(offrail.Guard("agent", "enforce"), "charge", key="order_id")
    charge("A-1")
    assert in_child(lambda: charge("A-1") and len(ran) == 1) == 0


async def while_the_loop_turns(work, unblock):
    """``work`` can end only after ``unblock``, which the loop has to call."""
    task = asyncio.ensure_future(work)
    await asyncio.sleep(0.02)
    assert not task.done()
    unblock()
    return await task


@pytest.mark.parametrize("during", ["claim", "result"])
def test_a_locked_ledger_does_not_freeze_the_loop(tmp_path, during):
    guard = offrail.Guard("agent", "enforce", ledger=tmp_path / "writes.db")
    database = sqlite3.connect(tmp_path / "writes.db", isolation_level=None)
    locked = asyncio.Event()

    def lock():
        database.execute("BEGIN EXCLUSIVE")
        locked.set()

    @guard.tool(key="order_id")
    async def charge(order_id):
        return lock() if during == "result" else None

    async def agent():
        async with guard.run("Charge"):
            if during == "claim":
                lock()
            task = asyncio.ensure_future(charge("A-1"))
            await locked.wait()
            await while_the_loop_turns(task, database.rollback)

    with contextlib.closing(database):
        asyncio.run(agent())
        assert (database.execute("SELECT state FROM writes").fetchall(), guard.faults) == ([("observed",)], 0)


@pytest.mark.parametrize("cancelled", [False, True])
def test_a_task_that_a_write_returns_is_closed_off_the_loop(tmp_path, cancelled):
    guard = offrail.Guard("agent", "enforce", ledger=tmp_path / "writes.db")
    database = sqlite3.connect(tmp_path / "writes.db", isolation_level=None)
    charge = guard.tool(lambda order: asyncio.create_task(asyncio.sleep(0, "paid")), name="charge", key="order")

    async def agent():
        async with guard.run("Charge") as run:
            task = charge("A-1")
            if cancelled:
                task.cancel()
                await asyncio.sleep(0.02)
            else:
                database.execute("BEGIN EXCLUSIVE")
                assert await while_the_loop_turns(task, database.rollback) == "paid"
            assert not run.pending

    with contextlib.closing(database):
        asyncio.run(agent())
        states = database.execute("SELECT state FROM writes").fetchall()
    assert (states, guard.faults) == ([("unknown" if cancelled else "observed",)], 0)


@pytest.mark.parametrize("how", ["with", "afinish"])
def test_a_locked_recording_does_not_freeze_the_loop(tmp_path, how):
    guard = offrail.Guard("agent", record=tmp_path / "runs.jsonl")

    async def agent():
        if how == "afinish":
            return await (await guard.astart("Say hello")).afinish("Hello.")
        async with guard.run("Say hello"):
            return None

    with (tmp_path / "runs.jsonl").open() as file:
        fcntl.flock(file, fcntl.LOCK_EX)
        asyncio.run(while_the_loop_turns(agent(), file.close))
    assert verify_chain(tmp_path / "runs.jsonl")


def test_calls_that_wait_for_people_leave_the_loops_pool_free():
    everyone = threading.Barrier(40, timeout=30)
    guard = offrail.Guard("agent", "enforce", approve=lambda request: everyone.wait() >= 0)

    @guard.tool(high_impact=True)
    async def wire(number):
        return number

    async def one(number):
        async with guard.run("Wire"):
            return await wire(number)

    async def agent():
        return await asyncio.gather(*map(one, range(40)))

    assert asyncio.run(agent()) == list(range(40))


@dataclasses.dataclass
class Node:
    children: list


class Endless:
    def model_dump(self, mode):
        return [Endless(), Endless()]


def doubled(wrap):
    value = "leaf"
    for _ in range(60):
        value = wrap([value, value])
    return value


def nested():
    value = []
    for _ in range(5000):
        value = [value]
    return value


@pytest.mark.parametrize(
    "make",
    [
        MagicMock,
        Endless,
        nested,
        lambda: numpy.zeros(8_000_000),
        lambda: numpy.broadcast_to(0.0, (10**6, 10**6)),
        lambda: [[0] * 10_000] * 100_000,
        lambda: ["x" * 10**6] * 10**4,
        lambda: doubled(list),
        lambda: doubled(Node),
    ],
)
def test_any_argument_or_result_takes_little_memory(make, monkeypatch):
    monkeypatch.setattr("offrail.guard.serializer.ITEMS", 20_000)  # tracing makes the real bound slow to reach
    monkeypatch.setattr("offrail.guard.fingerprint.SMALL_BYTES", 2**18)
    guard = offrail.Guard("agent", "enforce")
    value = make()
    upload, ran = counted(guard, "upload", lambda _: value, key="order_id")
    with guard.run("Upload") as run:
        tracemalloc.start()
        try:
            same = upload("A-1", value) is value
            peak = tracemalloc.get_traced_memory()[1]
        finally:
            tracemalloc.stop()
    assert (same, ran, guard.faults, run.writes[0].arguments["order_id"]) == (True, ["A-1"], 0, "A-1")
    assert peak < 32 * 2**20
