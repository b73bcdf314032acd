"""Each message is stored once a trace, and reads back as it came."""

import random

import pytest
from msgspec.structs import replace
from sqlalchemy import func, select

from offrail.engine.engine import Engine
from offrail.formats.traces import otlp
from offrail.formats.traces.dialects.attributes import conversation, history
from offrail.formats.traces.span import Span
from offrail.formats.traces.trace import Trace
from offrail.model.events import Generation, Prompt, ToolCall, ToolResult
from offrail.server.ingest import exports
from offrail.server.worker.worker import Worker
from offrail.store.db.schema import records
from offrail.store.log.payloads import Spans, pack, unpack
from offrail.store.log.shared_messages import MessageTable, shared
from offrail.store.retention import expire
from offrail.store.runs.assembler import read_recording
from tests import spans
from tests.server.rig import plain

RUN, STEPS = spans.trace_id(1), 8
SPANS = spans.trace(RUN, [("read", {"page": page}, f"page {page} " + "word " * 600) for page in range(STEPS)])


def assert_whole(rig):
    trace = Trace(RUN)
    trace.add(otlp.decode(spans.request(SPANS), json=True).spans)
    with rig.service.database.read() as connection:
        assert read_recording(connection, RUN).events == trace.recording().events
    assert rig.get(f"/runs/{RUN}") == plain(Engine().check(trace.recording()))


def copies(rig):
    with rig.service.database.read() as connection:
        return b"".join(connection.scalars(select(records.c.content))).count(b"page 0 word")


@pytest.mark.parametrize("order", [list, reversed])
def test_workers_that_take_turns_or_restart_store_one_copy(rig, order):
    workers = [rig.worker, Worker(rig.service)]
    for turn, span in enumerate(order(SPANS)):
        rig.paused = 8 < turn < 12
        if turn == 11:  # with records that are stored and not yet checked
            rig.restart()
            workers = [rig.worker, Worker(rig.service)]
        rig.worker = workers[turn % 3 == 0]
        rig.traces([span])
    rig.traces(SPANS)
    assert_whole(rig)
    assert copies(rig) == 1


def test_a_run_goes_on_from_rows_of_the_old_form(rig, monkeypatch):
    with monkeypatch.context() as patch:
        patch.setattr(exports, "shared", Spans)
        rig.traces(SPANS[:5])
    rig.restart()
    rig.traces(SPANS[5:9])
    rig.traces(SPANS[9:])
    assert_whole(rig)


def test_a_run_that_expired_and_comes_again_needs_nothing_that_was_deleted(rig):
    for _ in range(2):
        rig.traces(SPANS[:9])
        rig.traces(SPANS[9:])
        assert_whole(rig)
        rig.advance(10)
        assert expire(rig.service.database, rig.now) == 1
        with rig.service.database.read() as connection:
            assert not connection.scalar(select(func.count()).where(records.c.run_id == RUN))


@pytest.mark.parametrize("seed", range(30))
def test_any_spans_read_back_as_they_came(seed):
    choose = random.Random(seed)
    texts = [None, "", "short", *(letter * 1500 for letter in "abcd")]

    def reply():
        calls = (ToolCall("c", "tool", choose.choice(texts)),) * choose.randrange(2)
        return Generation(choose.choice(texts), calls, logprobs=choose.choice([None, None, [-0.5]]))

    def span(number):
        kinds = (reply, lambda: Prompt("system", choose.choice(texts)), lambda: ToolResult("", choose.choice(texts)))
        inputs = choose.choice([None, tuple(choose.choice(kinds)() for _ in range(choose.randrange(6)))])
        tools = tuple(choose.sample(texts[1:], choose.randrange(3)))
        made = Span(RUN, str(number), inputs=inputs, tools=tools, result=choose.choice(texts))
        return replace(made, reply=choose.choice([None, reply()]))

    live, replayed = MessageTable(), MessageTable()
    for _ in range(12):
        sent = [span(number) for number in range(choose.randint(1, 3))]
        payload = unpack(pack(shared(sent)))
        checked, linked = live.link(payload)
        assert checked == replayed.read(unpack(pack(linked or payload))) == sent


@pytest.mark.parametrize("item", ['{"role": "user", "content": "hi"}', '{"type": "reasoning"}', "7", "[]", "{", "NaN"])
def test_a_long_history_parses_as_a_short_one_does(item):
    value = f'[{{"role": "user", "content": "{"word " * 4000}"}}, {item}]'
    assert history(Span(RUN, "1"), value) == history(Span(RUN, "2"), value) == conversation(value)
