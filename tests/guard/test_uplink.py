import asyncio
import contextlib
import json
import subprocess
import sys
import threading
from concurrent.futures import ThreadPoolExecutor

import pytest

import offrail
from offrail.model.wire import Admission, Circuit
from tests.guard.agents import counted
from tests.receiver import Receiver
from tests.served import until


@pytest.fixture
def server():
    with Receiver() as started:
        yield started


@pytest.fixture
def connect(server):
    made = []

    def make(mode="enforce", **options):
        made.append(offrail.Guard("agent", mode, server=server.url, **options))
        return made[-1]

    yield make
    for guard in made:
        guard._uplink.shipper.close()


def direct(server, run, /, **directive):
    """The server's reply to the run's next event carries the directive."""
    server.directives = [{"id": directive["type"], **directive}]
    with run.waiting("rate_limit", seconds=5):
        pass


def test_events_repairs_and_the_escalation_are_shipped(server, connect):
    guard = connect(contract=offrail.Contract({"type": "object"}))
    with guard.run("Look at A-1", id="r1") as run, contextlib.suppress(offrail.Halted):
        with run.waiting("person", "a signature"):
            counted(guard)[0]("A-1")
        while run.review("Sure!").repair:
            pass
    assert guard.flush(60)
    kinds = [entry["record"]["type"] for entry in server.entries() if entry.get("run", {}).get("id") == "r1"]
    assert kinds[:6] == ["prompt", "wait", "call", "result", "generation", "finding"]
    assert kinds[-2:] == ["escalated", "end"]
    assert [repair.get("outcome", "requested") for repair in server.records("repair")] == ["requested", "failed"] * 2
    assert server.records("escalated")[0]["packet"]["context"]["request"] == "Look at A-1"


def test_a_halt_is_confirmed_only_when_the_run_has_stopped(server, connect):
    guard = connect()
    tool, ran = counted(guard)
    with guard.run("Go") as run, guard.run("Part") as child:
        direct(server, run, type="halt", run=run.id, reason="over budget")
        until(lambda: child.halted)
        with pytest.raises(offrail.Halted, match="over budget"):
            tool("A-1")
        assert guard.flush(60)
        assert not server.records("confirmed")
    assert until(lambda: server.records("confirmed"))[0]["detail"] == "stopped"
    assert not ran


def test_an_observing_guard_is_not_halted_and_says_so(server, connect):
    guard = connect("observe")
    with guard.run("Go") as run:
        direct(server, run, type="halt")
        until(lambda: run.verdict.alarm)
        assert counted(guard)[0]("A-1") == "ok"
    assert "only observes" in until(lambda: server.records("confirmed"))[0]["detail"]


def test_a_nudge_becomes_a_hint_and_a_probe_is_answered(server, connect):
    with connect().run("Go") as run:
        direct(server, run, type="nudge", run=run.id, text="Wrap up.")
        assert until(run.take_hint) == "[offrail] Wrap up."
        run.admit("c1", "build", {})
        direct(server, run, type="probe", run=run.id)
        until(lambda: len(server.records("confirmed")) == 2)
    assert "waiting for build" in server.records("confirmed")[1]["detail"]


@pytest.mark.parametrize("approved", [False, True])
def test_a_person_answers_a_held_call_from_the_server(server, connect, approved):
    guard = connect()
    wire, ran = counted(guard, "wire", high_impact=True)
    with guard.run("Pay A-1"), ThreadPoolExecutor(1) as pool:
        call = pool.submit(wire, "A-1", 50)
        (held,) = until(lambda: server.records("held"))
        assert json.loads(held["arguments"]) == {"order_id": "A-1", "amount": 50}
        answer = {"hold": held["hold"], "approved": approved, "reason": "Wrong account."}
        server.directives = [{"type": "approval", "id": "d1", **answer}]
    assert (ran == ["A-1"]) if approved else "Wrong account." in call.exception().text
    assert until(lambda: server.records("released"))[0]["outcome"] == ("approved" if approved else "denied")


def test_a_held_call_that_nobody_answers_is_denied(server, connect):
    guard = connect(config={"guard": {"hold_timeout_s": 0.05}})
    with guard.run("Pay"), pytest.raises(offrail.Denied, match="hold_timeout_s"):
        counted(guard, "wire", high_impact=True)[0]("A-1")
    assert until(lambda: server.records("released"))[0]["outcome"] == "expired"


def test_a_cancelled_task_releases_its_held_call(server, connect):
    guard = connect()

    @guard.tool(high_impact=True)
    async def wire(account):
        pytest.fail("it ran")

    async def agent():
        with guard.run("Pay") as run:
            task = asyncio.create_task(wire("A-1"))
            await asyncio.to_thread(until, lambda: server.records("held"))
            task.cancel()
            await asyncio.wait([task])
            assert (run.pending, run.writes[0].state) == ((), "rejected")

    asyncio.run(agent())
    assert until(lambda: server.records("released"))


def test_the_servers_breaker_refuses_a_run(connect, monkeypatch):
    guard = connect()
    monkeypatch.setattr(type(guard._uplink.shipper), "must_ask", True)
    monkeypatch.setattr(guard._uplink.shipper, "admit", lambda run: Admission(False, Circuit.OPEN, retry_after_s=40))
    with pytest.raises(offrail.Halted, match=r"server's breaker.*40 s"):
        guard.run("Go")


def test_a_run_left_open_at_exit_is_recorded_and_shipped(server, tmp_path):
    program = "import sys, offrail; offrail.Guard('agent', server=sys.argv[1], record=sys.argv[2]).start('Go')"
    subprocess.run([sys.executable, "-c", program, server.url, tmp_path / "runs.jsonl"], check=True)
    assert "abandoned" in (tmp_path / "runs.jsonl").read_text()
    assert server.records("end")[0]["outcome"] == "abandoned"


def test_a_parent_may_be_in_another_process(server, connect):
    connect().run("Part", parent="elsewhere").end()
    assert until(lambda: [entry for entry in server.entries() if "run" in entry])[0]["run"]["parent"] == "elsewhere"


def test_the_release_is_shipped(server, connect):
    connect(release="2026.3").run("Go").end()
    assert until(lambda: [entry for entry in server.entries() if "run" in entry])[0]["run"]["release"] == "2026.3"


@pytest.mark.parametrize("how", ["with", "astart"])
def test_a_silent_server_does_not_freeze_the_loop_and_is_waited_for_once(connect, monkeypatch, how):
    guard, asked, give_up = connect(), [], threading.Event()
    shipper = guard._uplink.shipper

    def request(path, body, timeout_s=None):
        if path == "/v1/admissions":
            asked.append(give_up.wait(30))
        raise TimeoutError

    async def one():
        if how == "astart":
            return await (await guard.astart("Go")).aend()
        async with guard.run("Go") as run:
            assert guard.current() is run
        return run.verdict

    async def agent():
        asyncio.get_running_loop().call_later(0.02, give_up.set)
        return [(await one()).outcome for _ in range(3)]

    assert guard.flush(60)
    monkeypatch.setattr(shipper.link, "request", request)
    shipper._breaker = Circuit.OPEN
    assert (asyncio.run(agent()), asked) == (["completed"] * 3, [True])


def test_an_open_breaker_refuses_a_run_on_a_loop_however_it_is_used(connect, monkeypatch):
    guard = connect(config={"guard": {"halt_reply": "Try later."}})
    monkeypatch.setattr(type(guard._uplink.shipper), "must_ask", True)
    monkeypatch.setattr(guard._uplink.shipper, "admit", lambda run: Admission(False, Circuit.OPEN, retry_after_s=40))

    async def agent():
        with pytest.raises(offrail.Halted) as refusal:
            async with guard.run("Go"):
                pass
        with pytest.raises(offrail.Halted), guard.run("Go"):
            pass
        with pytest.raises(offrail.Halted):
            guard.run("Go").before_model()
        return refusal.value.reply

    assert (asyncio.run(agent()), guard.current()) == ("Try later.", None)
