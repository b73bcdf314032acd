"""A new monitor given a trace's first record. That needs no database, so a child process can do it ahead of time."""

import os
import pickle
from collections.abc import Callable, Container

from msgspec import Struct, msgpack

from offrail.engine.engine import Engine
from offrail.formats.traces.trace import Trace
from offrail.model.findings import Finding
from offrail.server.service.child import serve
from offrail.store.log.event_log import LogRecord
from offrail.store.log.payloads import Spans, unpack
from offrail.store.log.shared_messages import MessageTable

_NICENESS = 10  # nobody waits for it, so it should have only the time that is left over


class Precheck(Struct, frozen=True, array_like=True, gc=False):
    """As the base engine checks the run if its session has no earlier ones."""

    monitor: bytes
    fresh: list[Finding]
    asked: bool  # for the evidence of such runs


class Question(Struct, frozen=True):
    records: list[LogRecord]
    fitted: set[str]  # the agents that another engine checks


def precheck(engine: Engine, record: LogRecord, fitted: Container[str | None]) -> Precheck | None:
    payload, trace = unpack(record.content), Trace(str(record.run))
    if isinstance(payload, Spans):
        trace.add(MessageTable().read(payload))
    if not trace.relevant or trace.info.agent in fitted:
        return None
    monitor = engine.monitor(trace.info)
    fresh = [finding for event in trace.events for finding in monitor.observe(event)]
    # A rule's fault must be met by the worker, which logs it.
    return None if monitor.faults else Precheck(monitor.snapshot(), fresh, monitor.session.asked)


def _prepare(settings: bytes) -> Callable[[bytes], bytes]:
    engine = pickle.loads(settings)  # from the server that started this process

    def answer(content: bytes) -> bytes:
        question = msgpack.decode(content, type=Question)
        return msgpack.encode([precheck(engine, record, question.fitted) for record in question.records])

    return answer


if __name__ == "__main__":
    if hasattr(os, "nice"):
        os.nice(_NICENESS)
    serve(_prepare)
