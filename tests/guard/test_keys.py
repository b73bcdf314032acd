"""A keyed write runs once, and a different write is never taken for it."""

import asyncio
import collections
import contextlib
import dataclasses
import datetime
import enum
import fractions
import hashlib
import json
import pathlib
import sqlite3
import subprocess
import sys
import threading
import uuid
from decimal import Decimal

import msgspec
import numpy
import pydantic
import pytest

import offrail
from offrail.testing import record, replay
from tests.guard.agents import counted, rules


@pytest.fixture
def guard():
    made = offrail.Guard("agent", mode="enforce")
    yield made
    assert not made.faults


def in_two_runs(guard, *calls):
    results = []
    for call in calls:
        with guard.run("Charge order A-1"):
            results.append(call())
    return results


@pytest.mark.parametrize(
    "result",
    [
        "Previous attempt failed, charged now",
        "Error: the receipt could not be printed",
        "The user rejected the first offer; the second was charged.",
        {"charged": True, "error": "previous error cleared"},
        {"charge_id": "ch_1", "errors": ["no receipt was sent"]},
        {"message": "Failed over to the second bank"},
        {"ok": True, "status": "failed"},
    ],
    ids=str,
)
def test_wording_alone_keeps_the_key(guard, result):
    charge, ran = counted(guard, "charge", result, key="order_id")
    assert in_two_runs(guard, *[lambda: charge("A-1")] * 2) == [result, result]
    assert ran == ["A-1"]


@pytest.mark.parametrize(
    "result",
    [
        {"ok": False},
        '{"success": false, "reason": "no funds"}',
        {"isError": True},
        {"status": "Declined", "id": "ch_1", "amount": 5, "currency": "eur", "card": "visa"},
        {"status_code": 402},
        {"error": "card declined", "code": "do_not_honor", "charge_id": None},
        ValueError("card declined"),
    ],
    ids=str,
)
def test_a_real_decline_can_be_retried(guard, result):
    charge, ran = counted(guard, "charge", result, key="order_id")
    for _ in range(2):
        with contextlib.suppress(ValueError), guard.run("Charge order A-1"):
            charge("A-1")
    assert len(ran) == 2


@pytest.mark.parametrize("duplicate", [False, True])
def test_settling_frees_a_key_that_wording_kept(guard, duplicate):
    charge, ran = counted(guard, "charge", "Error: card declined", key="order_id")
    if duplicate:
        in_two_runs(guard, lambda: charge("A-1"))
    with guard.run("Charge order A-1") as run:
        charge("A-1")
        run.settle(run.writes[-1], False)
        charge("A-1")
    assert (len(ran), rules(run.verdict)) == (2, [])


def test_a_timeout_that_the_tool_rewords_is_still_unknown(guard):
    @guard.tool(key="order_id")
    def charge(order_id, times_out):
        if not times_out:
            raise ValueError("declined")
        try:
            raise TimeoutError
        except TimeoutError:
            raise ValueError("the bank is in trouble") from None

    with guard.run("Charge") as run:
        with pytest.raises(ValueError, match="trouble"):
            charge("A-1", True)
        try:
            raise TimeoutError("the caller's own")
        except TimeoutError:
            with pytest.raises(ValueError, match="declined"):
                charge("A-2", False)
    assert [write.state for write in run.writes] == ["unknown", "failed"]


def test_a_denial_within_a_write_does_not_free_its_key(guard):
    mail, _ = counted(guard, "send_receipt", check=lambda order_id, amount: False)
    charge, ran = counted(guard, "charge", mail, key="order_id")
    for _ in range(2):
        with pytest.raises(offrail.Denied), guard.run("Charge"):
            charge("A-1")
    assert len(ran) == 1


def test_a_framework_that_fails_over_the_result_does_not_free_the_key(guard):
    charge, ran = counted(guard, "charge", key="order_id")
    with guard.run("Charge") as run:
        assert run.admit("c1", "charge", {"order_id": "A-1"}).allowed
        charge("A-1")
        run.error("c1", ValueError("the result does not fit the output schema"))
    assert in_two_runs(guard, lambda: charge("A-1")) == ["ok"]
    assert len(ran) == 1


def test_a_key_with_no_value_joins_no_two_writes():
    guard = offrail.Guard("agent", "enforce", config={"guard": {"tools": {"charge": {"idempotency_key": ["orderid"]}}}})
    charge, ran = counted(guard, "charge")
    in_two_runs(guard, lambda: charge("A-1"), lambda: charge("A-2"), lambda: charge("A-1"))
    assert ran == ["A-1", "A-2"]


def test_a_key_may_be_an_async_function(guard):
    async def key(order_id, amount):
        return order_id

    charge, ran = counted(guard, "charge", key=key)
    in_two_runs(guard, lambda: charge("A-1"), lambda: charge("A-1"))
    assert len(ran) == 1


class Bare:
    def __init__(self, number):
        self.data = numpy.zeros(5000)
        self.data[2500] = number


class Elided(Bare):
    def __repr__(self):
        return f"Elided({self.data!r})"


class Constant(Bare):
    def __repr__(self):
        return "Batch()"


class Locked(Constant):
    def __init__(self, number):
        super().__init__(number)
        self.lock = threading.Lock()


class Slotted:
    __slots__ = ("number",)

    def __init__(self, number):
        self.number = number


class Holder(pydantic.BaseModel, arbitrary_types_allowed=True):
    data: numpy.ndarray


class Login(pydantic.BaseModel):
    password: pydantic.SecretStr


def large(number):
    data = numpy.zeros(200_000)
    data[100_000] = number
    return data


ALIKE = [Bare, Elided, Constant, Slotted, large, lambda number: Holder(data=Bare(number).data)]


@pytest.mark.parametrize("make", [*ALIKE, Locked, lambda number: object(), lambda number: lambda: number])
def test_objects_that_print_alike_are_different_arguments(guard, make):
    upload, ran = counted(guard, "upload", key="order_id")
    score, scored = counted(guard, "get_score")
    with guard.run("Upload the batches") as run:
        for number in range(6):
            upload(make(number))
        for number in range(6):
            score(make(number))
    in_two_runs(guard, lambda: upload(make(6)), lambda: upload(make(7)))
    assert (len(ran), len(scored), run.verdict.findings) == (8, 6, ())


@pytest.mark.parametrize("make", [*ALIKE, lambda number: Login(password=str(number))])
def test_equal_objects_are_one_key(guard, make):
    upload, ran = counted(guard, "upload", key="order_id")
    in_two_runs(guard, lambda: upload(make(1)), lambda: upload(make(2)), lambda: upload(make(1)))
    assert len(ran) == 2


def test_objects_are_told_apart_with_no_decorator_too():
    guard = offrail.Guard("agent", "enforce", config={"guard": {"tools": {"upload": {"idempotency_key": ["batch"]}}}})
    for number in range(2):
        with guard.run("Upload") as run:
            assert run.admit("c1", "upload", {"batch": Constant(number)}).allowed
            run.result("c1", "ok")


def test_one_key_with_arguments_that_only_print_alike_is_denied_aloud(guard):
    upload, _ = counted(guard, "upload", key="order_id")
    with pytest.raises(offrail.Denied):
        in_two_runs(guard, lambda: upload("A-1", Constant(1)), lambda: upload("A-1", Constant(2)))


def test_an_object_that_the_caller_refills_is_a_new_argument(guard):
    upload, ran = counted(guard, "upload", key="order_id")
    batch = Bare(0)
    with guard.run("Upload") as run:
        for number in range(6):
            batch.data[7] = number
            upload(batch)
    assert (len(ran), rules(run.verdict)) == (6, [])


def test_a_handle_that_the_tool_changes_is_the_same_argument(guard):
    class Bank:
        def __init__(self):
            self.log, self.lock = [], threading.Lock()

    bank = Bank()
    charge = guard.tool(lambda bank, order: bank.log.append(order) or "ok", name="charge", key="order")
    look = guard.tool(lambda bank, order: bank.log.append("look") or "ok", name="get_order")
    assert in_two_runs(guard, *[lambda: charge(bank, "A-1")] * 2) == ["ok", "ok"]
    with pytest.raises(offrail.Halted), guard.run("Look"):
        [look(bank, "A-1") for _ in range(30)]
    assert bank.log[:2] == ["A-1", "look"]


def test_a_class_with_its_own_equality_decides(guard):
    class Row:
        def __init__(self, key):
            self.key, self.cache = key, object()

        def __eq__(self, other):
            return self.key == other.key

        def __hash__(self):
            return hash(self.key)

    charge, ran = counted(guard, "charge", key="order_id")
    in_two_runs(guard, lambda: charge(Row(1)), lambda: charge(Row(2)), lambda: charge(Row(1)))
    assert len(ran) == 2


def test_one_method_of_different_objects_is_no_loop(guard):
    class Account:
        def __init__(self, name):
            self.name = name

        @guard.tool(writes=True, check=lambda: True)
        def close(self):
            return "closed"

    with guard.run("Close the accounts") as run:
        assert [Account(name).close() for name in "abcdef"] == ["closed"] * 6
    assert not run.verdict.findings


def test_a_set_is_the_same_key_in_every_process(tmp_path):
    program = (
        "import offrail, sys; guard = offrail.Guard('agent', 'enforce', ledger=sys.argv[1]);"
        "guard.tool(lambda to: print('sent'), name='send', key='to')(set('abcdefgh'))"
    )
    command = [sys.executable, "-c", program, tmp_path / "writes.db"]
    sent = [subprocess.run(command, capture_output=True, check=True, env={"PYTHONHASHSEED": n}).stdout for n in "12"]
    assert sent == [b"sent\n", b""]


def test_a_key_of_the_first_release_over_an_object_still_matches(tmp_path):
    def digest(value):
        return hashlib.sha256(json.dumps(value, separators=(",", ":"), sort_keys=True).encode()).hexdigest()

    guard = offrail.Guard("agent", "enforce", ledger=tmp_path / "writes.db")
    row = (f"pay:{digest(['Fraction(1, 3)'])}", digest({"order_id": "Fraction(1, 3)", "amount": 0}))
    with contextlib.closing(sqlite3.connect(tmp_path / "writes.db")) as database, database:
        database.execute("INSERT INTO writes VALUES (?, ?, 'observed', 'paid', 1, 1, 0)", row)
    pay, ran = counted(guard, "pay", key="order_id")
    assert (pay(fractions.Fraction(1, 3)), ran) == ("paid", [])


class Currency(enum.Enum):
    EUR = "eur"


@dataclasses.dataclass(frozen=True)
class Receipt:
    total: Decimal
    lines: tuple = ()


class Charge(pydantic.BaseModel, extra="forbid", strict=True):
    charge_id: uuid.UUID = pydantic.Field(alias="id")
    total: Decimal

    @pydantic.computed_field
    def cents(self) -> int:
        return int(self.total * 100)


class Entry(msgspec.Struct, rename="camel"):
    booked_on: datetime.date


Pair = collections.namedtuple("Pair", "amount currency")
RESULTS = [
    Decimal("4.20"),
    Receipt(Decimal("4.20"), (Receipt(Decimal(1)), Currency.EUR)),
    Charge(id=uuid.UUID(int=1), total=Decimal("4.20")),
    Entry(datetime.date(2026, 1, 2)),
    {"total": Decimal(1), "at": datetime.datetime(2026, 1, 2, tzinfo=datetime.UTC), "tags": {"a"}, "raw": b"\xff"},
    {1: Pair(Decimal(2), Currency.EUR), 2: None},
    collections.OrderedDict(file=pathlib.PurePosixPath("a/b")),
    [Receipt(Decimal(1)), Receipt(Decimal(2))],
    (),
    numpy.int32(5),
]


@pytest.mark.parametrize("result", RESULTS, ids=lambda result: type(result).__name__)
def test_a_result_comes_back_as_its_type_with_no_annotation(tmp_path, result):
    def agent(**options):
        guard = offrail.Guard("agent", "enforce", **options)
        charge, ran = counted(guard, "charge", result, key="order_id")
        return in_two_runs(guard, lambda: charge("A-1"))[0], len(ran), guard.faults

    agent(ledger=tmp_path / "writes.db")
    assert repr(agent(ledger=tmp_path / "writes.db")) == repr((result, 0, 0))
    with record(tmp_path / "runs.jsonl"):
        agent()
    with replay(tmp_path / "runs.jsonl"):
        assert repr(agent()) == repr((result, 0, 0))


def test_a_result_that_cannot_be_rebuilt_is_kept_in_the_process(guard):
    charge, _ = counted(guard, "charge", lambda order: Slotted(order), key="order_id")
    first, second = in_two_runs(guard, *[lambda: charge("A-1")] * 2)
    assert second is first


@contextlib.contextmanager
def locked(path):
    with contextlib.closing(sqlite3.connect(path, isolation_level=None)) as database:
        database.execute("BEGIN EXCLUSIVE")
        yield


def test_a_ledger_that_stays_locked_doubles_nothing_and_learns_later(tmp_path, monkeypatch):
    monkeypatch.setattr("offrail.guard.keys.BUSY_S", 0)
    guard, other = (offrail.Guard("agent", "enforce", ledger=tmp_path / "writes.db") for _ in range(2))
    charge, ran = counted(guard, "charge", key="order_id")
    wire, _ = counted(guard, "wire", key="order_id", high_impact=True)
    with locked(tmp_path / "writes.db"):
        assert in_two_runs(guard, *[lambda: charge("A-1")] * 2) == ["ok", "ok"]
        with pytest.raises(offrail.Denied, match="could not be checked"):
            wire("A-1")
    in_two_runs(guard, lambda: charge("A-2"))
    assert counted(other, "charge", "again", key="order_id")[0]("A-1") == "ok"
    assert ran == ["A-1", "A-2"]


def test_a_call_cancelled_at_a_locked_ledger_keeps_no_key(tmp_path):
    guard = offrail.Guard("agent", "enforce", ledger=tmp_path / "writes.db")

    @guard.tool(key="order_id")
    async def charge(order_id):
        return "charged"

    async def agent():
        async with guard.run("Charge"):
            with locked(tmp_path / "writes.db"), pytest.raises(TimeoutError):
                await asyncio.wait_for(charge("A-1"), 0.05)
            for thread in threading.enumerate():
                if thread.name == "offrail-callback":
                    thread.join()
            return await charge("A-1")

    assert (asyncio.run(agent()), guard.faults) == ("charged", 0)
