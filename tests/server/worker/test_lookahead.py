"""What a child process checks ahead of the worker changes nothing that is stored."""

import os
import threading
from contextlib import closing

import pytest
from msgspec import msgpack
from sqlalchemy import select

from offrail.engine.engine import Engine
from offrail.server.worker import lookahead
from offrail.server.worker.precheck import Question, precheck
from offrail.store.db import schema
from offrail.store.log import database_log
from tests import spans
from tests.served import until
from tests.server.rig import Rig

pytestmark = pytest.mark.skipif(os.cpu_count() == 1, reason="there is no second core")


def later(trace):
    for span in trace:
        for edge in ("startTimeUnixNano", "endTimeUnixNano"):
            span[edge] = str(int(span[edge]) + 600 * 10**9)
    return trace


def requests():
    """Whole traces, traces in two parts, and claims that rest on an earlier run of their session or on nothing."""
    for first in range(1, 100, 10):
        yield spans.healthy(first) + spans.looping(first + 1)
        looping = spans.looping(first + 2)
        yield looping[:7]
        for told, number in ((True, first + 3), (False, first + 5)):
            session = {"session.id": str(number)}
            if told:
                yield spans.trace(spans.trace_id(number), [("get_order", {}, "total: $1250")], "$1,250.", **session)
            calls = [("get_status", {}, "paid"), ("get_label", {}, "Error: no printer")]
            yield later(spans.trace(spans.trace_id(number + 1), calls, "The $1,250 are paid.", **session))
        yield looping[7:]


def stored(rig):
    rig.paused = True
    for some in requests():
        rig.traces(some)
    rig.paused = False
    rig.drain()
    with rig.service.database.read() as connection:
        tables = (schema.runs, schema.findings, schema.occurrences, schema.agents, schema.instances, schema.counters)
        rows = [connection.execute(select(table).order_by(*table.primary_key)).all() for table in tables]
        words = connection.execute(select(schema.run_words.c.run_id, schema.run_words.c.words))
        return rows, {run: set(text.split()) for run, text in words}


def test_the_same_is_stored(rig, tmp_path, monkeypatch):
    monkeypatch.setattr(database_log, "BATCH_RECORDS", 10)
    with closing(Rig(tmp_path / "alone.db")) as alone:
        expected = stored(alone)

    monkeypatch.setattr(lookahead, "_RECORDS_AT_ONCE", 2)
    monkeypatch.setattr(lookahead, "Thread", type("InTime", (threading.Thread,), {"start": threading.Thread.run}))
    restored, restore = [], Engine.restore
    monkeypatch.setattr(Engine, "restore", lambda *given: restored.append(given) or restore(*given))
    child = rig.worker.lookahead.child
    with child.allowed():
        child.want()
        until(lambda: child.ask(msgpack.encode(Question([], set()))))
        assert stored(rig) == expected
    assert len(restored) > 40


def test_an_agent_with_a_promoted_profile_is_left_to_the_worker(rig):
    rig.paused = True
    rig.traces(spans.healthy(1))
    with rig.service.database.read() as connection:
        (record,) = database_log.first_records(connection, 0, lookahead.LEAST_SPANS)
    assert precheck(rig.service.engines.base, record, {"other"})
    assert precheck(rig.service.engines.base, record, {"shop"}) is None
