"""While the worker is on one batch of a backlog, a child process prechecks the traces that begin in the next.

The worker never waits for it: it takes what has come, and checks the rest itself. So the two share the work whatever
their speeds.
"""

import pickle
from threading import Thread

from msgspec import msgpack

from offrail.server.service.child import ChildProcess
from offrail.server.service.service import Service
from offrail.server.worker import precheck
from offrail.server.worker.precheck import Precheck, Question
from offrail.store.fleet.profiles import active_versions
from offrail.store.log.database_log import DatabaseLog, first_records
from offrail.store.log.event_log import Batch, LogRecord

LEAST_SPANS = 3  # fewer take less time to check than their monitor takes to restore
_RECORDS_AT_ONCE = 16

_Answers = dict[str | None, tuple[bytes, Precheck]]  # by run, with the record's content


class Lookahead:
    def __init__(self, service: Service) -> None:
        self.child = ChildProcess(precheck.__name__, lambda: pickle.dumps(service.engines.base))
        self._service = service
        self._present: _Answers = {}
        self._next: _Answers = {}

    def follow(self, batch: Batch) -> None:
        """The worker begins this batch. In a cluster another worker may take the next."""
        self._present, self._next = self._next, {}
        if not (isinstance(self._service.log, DatabaseLog) and batch.full):
            return
        # Read here, as another thread would wait for the interpreter after every row.
        with self._service.database.read() as connection:
            records = first_records(connection, batch.position, LEAST_SPANS)
            fitted = set(active_versions(connection))
        if len(records) > _RECORDS_AT_ONCE:
            self.child.want()
            Thread(target=self._ask, args=(records, fitted, self._next), daemon=True).start()

    def take(self, record: LogRecord) -> Precheck | None:
        content, answer = self._present.pop(record.run, (None, None))
        return answer if content == record.content else None

    def _ask(self, records: list[LogRecord], fitted: set[str], answers: _Answers) -> None:
        """From the end, so that an answer that comes once the worker has begun the batch is still in time."""
        while records and answers is self._next:
            records, some = records[:-_RECORDS_AT_ONCE], records[-_RECORDS_AT_ONCE:]
            if not (content := self.child.ask(msgpack.encode(Question(some, fitted)))):
                return
            for record, answer in zip(some, msgpack.decode(content, type=list[Precheck | None]), strict=True):
                if answer is not None:
                    answers[record.run] = record.content, answer
