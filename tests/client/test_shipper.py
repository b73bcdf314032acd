import subprocess
import sys
import textwrap

import msgspec
import pytest

from offrail.client import backlog
from offrail.client.shipper import Shipper
from offrail.model.errors import ConfigError
from offrail.model.events import Prompt, RunInfo, ToolResult
from offrail.model.wire import BreakerState, Circuit, Halt, Shipment
from tests.receiver import Receiver
from tests.served import until

RUN = RunInfo("run", "agent")


@pytest.fixture
def receiver():
    with Receiver() as started:
        yield started


@pytest.fixture
def ship(receiver):
    made = []

    def make(**options):
        made.append(Shipper("agent", receiver.url, interval_s=0.05, source=None, **options))
        return made[-1]

    yield make
    for shipper in made:
        shipper.close()


def texts(receiver):
    return [record["text"] for record in receiver.records("prompt")]


def test_everything_arrives_once_and_in_order_after_an_outage(receiver, ship, caplog):
    receiver.answer = lambda request: 503
    shipper = ship(token="a-token")
    for n in range(1200):
        shipper.send(Prompt("user", str(n)), RUN)
    until(lambda: len(receiver.requests) > 2)
    receiver.answer = lambda request: 200
    assert shipper.flush(60)
    assert texts(receiver) == [str(n) for n in range(1200)]
    assert len(caplog.records) == 1
    assert receiver.requests[-1].headers["authorization"] == "Bearer a-token"
    assert all(msgspec.json.decode(request.body, type=Shipment) for request in receiver.requests)


def test_a_full_queue_drops_the_oldest_and_says_so(receiver, ship, monkeypatch):
    monkeypatch.setattr(backlog, "ENTRIES_KEPT", 10)
    receiver.answer = lambda request: 503
    shipper = ship()
    for n in range(100):
        shipper.send(Prompt("user", str(n)), RUN)
    receiver.answer = lambda request: 200
    assert shipper.flush(60)
    assert texts(receiver)[-10:] == [str(n) for n in range(90, 100)]
    assert receiver.taken()[-1]["dropped"] == 100 - len(texts(receiver)) > 0
    assert receiver.records("gap")
    numbers = [entry["seq"] for entry in receiver.entries()]
    assert numbers == sorted(set(numbers))


def test_one_refused_entry_does_not_sink_the_others(receiver, ship):
    receiver.answer = lambda request: 400 if b"poison" in request.body else 200
    shipper = ship()
    for text in ["a", "b", "poison", "c", "d"]:
        shipper.send(Prompt("user", text), RUN)
    assert shipper.flush(60)
    assert (texts(receiver), shipper.dropped) == (["a", "b", "c", "d"], 1)
    assert len(receiver.records("gap")) == 1  # or the rules would take the loss for the agent's fault


def test_a_run_that_the_server_refuses_altogether_is_given_up(receiver, ship):
    receiver.answer = lambda request: 400 if b"poison" in request.body else 200
    shipper = ship()
    shipper.send(Prompt("user", "a"), RunInfo("poison"))
    shipper.send(Prompt("user", "b"), RUN)
    assert shipper.flush(60)
    assert (texts(receiver), shipper.dropped) == (["b"], 1)


def test_huge_and_broken_text_keeps_its_event(receiver, ship):
    shipper = ship()
    shipper.send(ToolResult("a", "x" * 5_000_000), RUN)
    shipper.send(ToolResult("b", "half \ud83d"), RUN)
    assert shipper.flush(60)
    assert [record["text"] for record in receiver.records("result")] == [None, "half ?"]


def test_each_directive_is_handed_over_once(receiver, ship):
    handed = []
    receiver.directives = [{"type": "future"}, {"type": "halt", "id": "h"}, {"type": "breaker", "state": "open"}]
    shipper = ship(on_directive=handed.append)
    until(lambda: len(receiver.requests) > 3)
    assert shipper.admit("run").allowed  # the receiver gives no admission, and a fault must not stop the agent
    receiver.directives = []
    until(lambda: len(handed) == 3)
    assert handed == [Halt("h"), BreakerState(Circuit.OPEN), BreakerState(Circuit.CLOSED)]


def test_clients_that_share_an_instance_get_only_their_own_directives(receiver, ship, monkeypatch):
    outer, inner = [], []
    supervisor = ship(instance="one", on_directive=outer.append)
    monkeypatch.setenv("OFFRAIL_SUPERVISED", "agent/one")
    ship(instance="one", on_directive=inner.append).send(Prompt("user", ""), RUN)
    receiver.directives = [{"type": "halt", "id": "all"}, {"type": "halt", "id": "one", "run": RUN.id}]
    until(lambda: outer and inner)
    supervisor.close()
    assert (outer, inner) == ([Halt("all")], [Halt("one", RUN.id)])


def test_only_the_last_of_two_guards_says_goodbye(receiver, ship):
    first, second = ship(), ship()
    first.close(timeout_s=60)
    assert not receiver.goodbyes()
    second.close(timeout_s=60)
    assert len(receiver.goodbyes()) == 1


@pytest.mark.parametrize("server", ["localhost:1", "ftp://host", "http://", "http://host:port"])
def test_a_bad_address_is_named(server):
    with pytest.raises(ConfigError, match="must look like"):
        Shipper("agent", server)


def program(receiver, body):
    opening = f"""
        import multiprocessing, os, sys
        from offrail.client.shipper import Shipper
        from offrail.model.events import Prompt, RunInfo
        shipper = Shipper("agent", {receiver.url!r}, instance="main")
        def say(text):
            shipper.send(Prompt("user", text), RunInfo(text))
    """
    code = textwrap.dedent(opening) + textwrap.dedent(body)
    return subprocess.run([sys.executable, "-c", code], capture_output=True, timeout=60)


@pytest.mark.parametrize(("ending", "code"), [("", None), ("1 / 0", 1)])
def test_the_exit_is_reported_after_the_last_event(receiver, ending, code):
    program(receiver, f"say('last')\n{ending}")
    assert texts(receiver) == ["last"]
    assert receiver.requests[-1].json["exited"]
    assert receiver.requests[-1].json.get("exit_code") == code


def test_forked_workers_are_instances_of_their_own(receiver):
    body = """
        say("parent")
        worker = multiprocessing.get_context("fork").Process(target=say, args=["child"])
        worker.start()
        worker.join()
    """
    program(receiver, body)
    assert sorted(texts(receiver)) == ["child", "parent"]
    assert [goodbye["instance"].partition("/")[:2] for goodbye in receiver.goodbyes()] == [("main", "/"), ("main", "")]


def test_the_thread_imports_nothing_as_a_child_forked_just_then_would_wait_for_that_import_for_ever(receiver):
    code = f"""
        import sys
        from offrail.client.shipper import Shipper
        loaded = set(sys.modules)
        assert Shipper("agent", {receiver.url!r}).flush(30)
        print(set(sys.modules) - loaded)
    """
    assert subprocess.check_output([sys.executable, "-c", textwrap.dedent(code)], text=True) == "set()\n"


def test_with_the_server_down_the_program_runs_and_ends():
    with Receiver() as gone:
        pass
    done = program(gone, "say('hello'); print('finished')")
    assert (done.returncode, done.stdout, done.stderr.count(b"\n")) == (0, b"finished\n", 1)
