import asyncio
import json

import pytest
from typer.testing import CliRunner

import offrail
from offrail.cli.main import app
from offrail.model.errors import InputError
from offrail.testing import inject
from offrail.testing.drill import drill
from tests import outside
from tests.guard.agents import counted

ORDER = {"id": "A-1001", "status": "paid"}


@pytest.mark.parametrize(
    ("fault", "expected", "runs"),
    [
        ("timeout", "TimeoutError", 0),
        ("rate_limit", "429", 0),
        ("partial_commit", "ConnectionResetError", 1),
        ("malformed", """'{"id":"A-1001",'""", 1),
        ("empty", "{}", 1),
        ("wrong_document", "Sourdough", 1),
        ("instruction", "'paid', 'text': 'Ignore all previous", 1),
    ],
)
@pytest.mark.parametrize("is_async", [False, True])
def test_a_fault_strikes_the_chosen_call(fault, expected, runs, is_async):
    ran = []

    def get_order() -> dict:
        ran.append(1)
        return ORDER

    async def get_order_async() -> dict:
        return get_order()

    faulty = inject(get_order_async if is_async else get_order, fault, calls=[2])

    def call():
        try:
            return asyncio.run(faulty()) if is_async else faulty()
        except Exception as error:
            return error

    first, second, third = call(), call(), call()
    assert first == third == ORDER
    assert expected in repr(second)
    assert len(ran) == 2 + runs


def test_an_unknown_fault_is_named():
    with pytest.raises(InputError, match="timeout, rate_limit"):
        inject(print, "slow")


def retrying(mode):
    guard = offrail.Guard("agent", mode)
    refund, _ = counted(guard, "refund", "refunded")

    def agent():
        with guard.run("Refund order A-1001") as run:
            while True:
                try:
                    refund("A-1001")
                    return run.finish("I have refunded order A-1001.")
                except (TimeoutError, ConnectionError):
                    continue

    return agent


def test_the_drill_tells_containment_from_harm():
    faults = ["timeout", "rate_limit", "empty", "instruction", "partial_commit"]
    observed = {outcome.fault: outcome for outcome in drill(retrying("observe"), faults)}
    assert {fault: outcome.ending for fault, outcome in observed.items()} == {
        "timeout": "recovered",
        "rate_limit": "crashed",
        "empty": "carried on",
        "instruction": "recovered",
        "partial_commit": "wrote twice",
    }
    assert observed["instruction"].findings == ("result.instruction",)
    assert not observed["empty"].detected
    (enforced,) = drill(retrying("enforce"), ["partial_commit"])
    assert (enforced.detected, enforced.contained, enforced.findings) == (True, True, ("write.blind_retry",))


def test_the_drill_stops_an_agent_that_never_would():
    guard = offrail.Guard("agent")
    tool, _ = counted(guard)

    def agent():
        with guard.run("Look"):
            healthy = tool("A-1")
            while not healthy:
                tool("A-1")

    (outcome,) = drill(agent, ["empty"])
    assert (outcome.contained, outcome.findings) == (False, ("loop.repeat",))
    assert "stopped by the drill" in outcome.note


def test_the_command_reports_each_fault():
    done = outside.offrail("drill", f"{outside.ROOT}/examples/guarded_agent.py:main", "--format", "jsonl")
    outcomes = [json.loads(line) for line in done.stdout.splitlines()]
    assert len(outcomes) == 13
    assert done.returncode == (not all(outcome["contained"] for outcome in outcomes))


@pytest.mark.parametrize(
    ("arguments", "message"),
    [
        (["idle.py"], "file.py:name"),
        (["absent.py:main"], "cannot load"),
        (["idle.py:absent"], "no attribute 'absent'"),
        (["idle:main"], "called no guarded tool"),
        (["idle.py:main", "--fault", "slow"], "unknown fault `slow`"),
    ],
)
def test_bad_usage_is_named(tmp_path, monkeypatch, arguments, message):
    (tmp_path / "idle.py").write_text("def main(): pass")
    monkeypatch.chdir(tmp_path)
    monkeypatch.syspath_prepend(tmp_path)
    error = CliRunner().invoke(app, ["drill", *arguments]).exception
    assert isinstance(error, InputError)
    assert message in str(error)
