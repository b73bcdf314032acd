import asyncio
import contextlib
import json
import time
from concurrent.futures import ProcessPoolExecutor, ThreadPoolExecutor
from dataclasses import dataclass
from datetime import UTC, datetime
from multiprocessing import get_context

import pydantic
import pytest
import time_machine

import offrail
from offrail.model.errors import InputError
from offrail.testing import Diverged, ScriptedModel, record, replay, verify_chain
from tests import outside
from tests.guard.agents import converse, counted

pytest_plugins = ["pytester"]

ORDER = {"order_id": "A-1001"}


@pytest.fixture
def file(tmp_path):
    return tmp_path / "runs.jsonl"


def support(mode="enforce", request="Refund order A-1001", amount=42, **options):
    guard = offrail.Guard("support", mode, **options)
    get_order, looked = counted(guard, "get_order", {"id": "A-1001", "total": 42})
    refund, refunded = counted(guard, "refund", "refunded", key="order_id")
    tools = {"get_order": get_order, "refund": lambda order_id: refund(order_id, amount) if amount else "skipped"}
    model = ScriptedModel(("get_order", ORDER), ("refund", ORDER), "I have refunded order A-1001.")
    return converse(guard, model, tools, request), len(looked + refunded + model.requests)


def one_run(file):
    return offrail.Guard("agent", record=file).start("Hello " * 5000).finish("Hello.").id


def test_check_reads_a_recording_and_agrees(file):
    guard = offrail.Guard("support", record=file)
    tool, _ = counted(guard, "refund", TimeoutError("no answer"))
    with guard.run("Refund order A-1001", task="refund") as run:
        for _ in range(4):
            with contextlib.suppress(TimeoutError), run.waiting("rate_limit", seconds=1):
                tool("A-1001")
        run.finish("I have refunded order A-1001.")
    checked = outside.offrail("check", file, "--format", "jsonl")
    verdict = json.loads(checked.stdout)
    assert checked.returncode == 1
    assert [f["id"] for f in verdict["findings"]] == [finding.id for finding in run.verdict.findings]
    assert (verdict["task"], verdict["score"]) == ("refund", run.verdict.score)


def test_a_recording_holds_no_secret_and_still_replays(file):
    def agent(**options):
        guard = offrail.Guard("support", config={"redact": {"patterns": ["hunter2"]}}, **options)
        with guard.run("My password is hunter2") as run:
            counted(guard, result={"password": "hunter2"})[0]("hunter2")
            run.finish(guard.model(lambda messages: {"role": "assistant", "content": "It is hunter2."})([])["content"])

    agent(record=file)
    assert "hunter2" not in file.read_text()
    with replay(file):
        agent()


@pytest.mark.parametrize(
    ("damage", "message"),
    [
        (lambda lines: [lines[0], lines[1].replace("Hello.", "Bye."), lines[2]], ":2: the run does not match"),
        (lambda lines: [lines[0], lines[2]], ":2: the chain is broken"),
        (lambda lines: lines[1:], ":1: the chain is broken"),
        (lambda lines: [lines[0], '{"id": "x", "messages": []}', *lines[1:]], ":2: the line has no hash"),
    ],
)
def test_the_chain_shows_tampering(file, damage, message):
    [one_run(file) for _ in range(3)]
    last = verify_chain(file)
    lines = file.read_text().splitlines()
    file.write_bytes(b"\xef\xbb\xbf" + "\r\n\r\n".join(lines).encode())
    assert verify_chain(file) == last
    file.write_text("\n".join(damage(lines)))
    with pytest.raises(InputError, match=message):
        verify_chain(file)


def test_processes_share_one_chain(file):
    with ProcessPoolExecutor(2, get_context("fork")) as pool:
        ids = set(pool.map(one_run, [file] * 20))
    assert verify_chain(file)
    assert {json.loads(line)["id"] for line in file.read_text().splitlines()} == ids


@pytest.mark.parametrize("mode", ["observe", "enforce"])
def test_unchanged_code_replays_without_touching_anything(file, mode):
    recorded, touched = support(mode, record=file)
    before = file.read_bytes()
    with replay(file) as played:
        _, touched_again = support(mode, record=file)
    assert (touched, touched_again, file.read_bytes()) == (5, 0, before)
    assert (played.verdicts[0].steps, played.verdicts[0].duration_s) == (
        3,
        pytest.approx(recorded.verdict.duration_s, abs=1e-4),
    )


@pytest.mark.parametrize("mode", ["observe", "enforce"])
@pytest.mark.parametrize(
    ("change", "step", "diff"),
    [
        ({"request": "Cancel order A-1001"}, 0, "-Refund order A-1001\n+Cancel order A-1001"),
        ({"amount": 0}, 1, '+"skipped"'),
        ({"amount": 43}, 1, '-  "amount": 42,\n+  "amount": 43,'),
    ],
)
def test_changed_code_diverges_at_its_step(file, mode, change, step, diff):
    support(mode, record=file)
    with pytest.raises(Diverged, match=f"at step {step}") as diverged, replay(file):
        support(mode, **change)
    assert diff.replace('"skipped"', "skipped") in diverged.value.diff


def steps(*orders, **options):
    guard = offrail.Guard("agent", **options)
    tool, _ = counted(guard, result=str)
    with guard.run("Look"):
        for order in orders:
            with contextlib.suppress(Exception):
                tool(order)


@pytest.mark.parametrize(("orders", "step"), [("ab", 2), ("abcd", 3), ("acb", 1), ("", 0)])
def test_a_missing_extra_or_moved_call_diverges_even_if_swallowed(file, orders, step):
    steps(*"abc", record=file)
    with pytest.raises(Diverged) as diverged, replay(file):
        steps(*orders)
    assert diverged.value.step == step


def test_a_missing_or_extra_run_diverges(file):
    steps("a", record=file)
    with pytest.raises(Diverged, match="never started"), replay(file):
        pass
    with pytest.raises(Diverged, match="not recorded"), replay(file):
        [steps("a") for _ in range(2)]


def test_one_run_of_many_is_chosen_by_its_id(file):
    steps("a", record=file)
    steps("b", record=file)
    with replay(file, json.loads(file.read_text().splitlines()[1])["id"]):
        steps("b")
    with pytest.raises(InputError, match="no run with the id 'x'"), replay(file, "x"):
        pass


class Order(pydantic.BaseModel):
    id: str


@dataclass
class Page:
    orders: list[Order]


class Declined(Exception):
    def __init__(self, *, code):
        super().__init__(f"code {code}")


def test_values_exceptions_and_time_come_back_as_they_were(file):
    def agent():
        guard = offrail.Guard("agent")

        @guard.tool
        def list_orders(day) -> Page:
            return Page([Order(id="A-1")])

        with guard.run("List"):
            page = list_orders(datetime.now(UTC).date())
            with pytest.raises(Declined, match=r"^code 7$"):
                counted(guard, result=Declined(code=7))[0]("A-1")
            return page, counted(guard, "count", "12")[0](1), counted(guard, "size", 12)[0](1), time.time()

    with time_machine.travel(1_700_000_000, tick=False), record(file):
        recorded = agent()
    with replay(file):
        assert agent() == recorded


def test_parallel_calls_nested_calls_and_child_runs_replay(file):
    def agent(order):
        guard = offrail.Guard("agent", mode="enforce")
        inner, ran = counted(guard, result=str)

        @guard.tool
        def research(topic):
            with guard.run("Hidden in a tool"):
                inner("deep")
            return inner(topic)

        async def part(name):
            async with guard.run(f"Part {name}"):
                await asyncio.sleep(0)
                return inner(name)

        async def parts():
            return await asyncio.gather(*map(part, order))

        with guard.run("Go"), ThreadPoolExecutor(3) as pool:
            found = [research("x"), *pool.map(inner, order), *asyncio.run(parts())]
        return sorted(found), len(ran)

    with record(file):
        found, _ = agent("abc")
    with replay(file):
        assert agent("cba") == (found, 0)


def test_approvals_read_backs_and_halts_replay(file):
    def agent(approve, verify):
        guard = offrail.Guard("agent", mode="enforce", approve=approve)
        wire, _ = counted(guard, "wire", TimeoutError(), high_impact=True, verify=verify)
        look, _ = counted(guard)
        seen = []
        with guard.run("Pay A-1 and A-2") as run:
            for call in [lambda: wire("A-1"), lambda: wire("A-2"), *[lambda: look("A-1")] * 6]:
                try:
                    seen.append(call())
                except (TimeoutError, offrail.Halted) as error:
                    seen.append(type(error).__name__)
        return seen, [write.state for write in run.writes]

    with record(file):
        recorded = agent(lambda request: request.arguments["order_id"] == "A-2", lambda write: True)
    assert recorded == (["Denied", "TimeoutError", *["ok"] * 4, "Halted", "Halted"], ["rejected", "reconciled"])
    with replay(file):
        assert agent(pytest.fail, pytest.fail) == recorded


def test_an_integration_gets_replies_and_results_through_the_seam(file):
    def agent(live):
        with offrail.Guard("agent").run("Look at A-1") as run:
            for reply in [("", [("c1", "get_order", {"id": "A-1"})]), ("It is paid.",)]:
                run.before_model()
                if recorded := run.recorded_reply():
                    run.observe(recorded)
                else:
                    run.reply(*live(reply))
                for call in run.pending:
                    admission = run.admit(call.id)
                    result = live("paid") if admission.allowed else admission.text
                    run.result(call.id, result)
        return result

    with record(file):
        agent(lambda value: value)
    with replay(file):
        assert agent(pytest.fail) == "paid"


@pytest.mark.parametrize("content", ["", "[]", "{", '{"messages": 3}', '{"messages": [], "replay": {"version": 9}}'])
def test_a_bad_file_is_named(file, content):
    file.write_text(content)
    with pytest.raises(InputError, match=r"runs\.jsonl"), replay(file):
        pass


GOLDEN_TEST = """
import offrail

def test_agent(golden_trace):
    guard = offrail.Guard("agent")
    with golden_trace("golden/look.jsonl"), guard.run("Look"):
        guard.tool(lambda order: "paid", name="get_order")({order!r})
"""


def test_the_fixture_makes_a_regression_test(pytester, monkeypatch):
    monkeypatch.setenv("PYTEST_DISABLE_PLUGIN_AUTOLOAD", "1")

    def run(order, *options):
        pytester.makepyfile(GOLDEN_TEST.format(order=order))
        return pytester.runpytest("-p", "offrail.testing.plugin", *options)

    run("A-1").stdout.fnmatch_lines(["*record it with: pytest --offrail-record*"])
    run("A-1", "--offrail-record").assert_outcomes(passed=1)
    run("A-1").assert_outcomes(passed=1)
    run("A-22").stdout.fnmatch_lines(["*diverged at step 0*", '*+  "order": "A-22"'])
