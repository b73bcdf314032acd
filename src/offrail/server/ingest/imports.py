"""Taking in recorded runs, each at most once."""

from datetime import UTC, datetime

from msgspec import structs
from sqlalchemy import Connection

from offrail.fleet.problems.occurrences import real_time
from offrail.model.errors import InputError
from offrail.model.imports import ImportResult, ImportState, RecordedRun
from offrail.model.wire import NAME_CHARS
from offrail.server.ingest.receiver import Receiver
from offrail.store.db.columns import as_name
from offrail.store.log.event_log import LogRecord
from offrail.store.log.payloads import Imported
from offrail.store.runs.run_rows import read_rows

_SUFFIX_CHARS = 7


class Import:
    """One request. Runs last heard of before ``oldest`` would only be deleted again."""

    def __init__(self, connection: Connection, receiver: Receiver, now: float, oldest: float) -> None:
        self.records: list[LogRecord] = []
        self._connection = connection
        self._receiver = receiver
        self._now = now
        self._oldest = oldest
        self._held: dict[str, tuple[int, int, int] | None] = {}  # None for a run that was sent live

    def take(self, runs: list[RecordedRun]) -> list[ImportResult]:
        self._look_up([run.info.id for run in runs])
        return [self._take(run) for run in runs]

    def _take(self, run: RecordedRun) -> ImportResult:
        last = max(filter(None, (real_time(event.at) for event in run.events)), default=self._now)
        if last < self._oldest:
            return ImportResult(run.info.id, "expired", f"it ended on {datetime.fromtimestamp(last, UTC):%Y-%m-%d}")
        try:
            payload = self._under_free_id(self._receiver.masked_import(run))
            run_id = as_name(payload.info.id)
            state: ImportState = "updated" if run_id in self._held else "stored"
            held = self._held.get(run_id)
            # An older copy of a log must not cut a run short.
            if state == "updated" and (held is None or held[1] == payload.digest or held[2] > payload.total):
                return ImportResult(run_id, "known")
            self.records += self._receiver.imported(payload, self._now)
        except InputError as error:
            return ImportResult(run.info.id, "refused", str(error))
        self._held[run_id] = payload.opening, payload.digest, payload.total
        return ImportResult(run_id, state)

    def _under_free_id(self, payload: Imported) -> Imported:
        """Files often number their runs from 1. A run that opens otherwise is another run, and both are kept."""
        held = self._held.get(as_name(payload.info.id))
        if held is None or held[0] == payload.opening:
            return payload
        run_id = f"{payload.info.id[: NAME_CHARS - _SUFFIX_CHARS]}~{payload.opening:014x}"[:-8]
        self._look_up([run_id])
        return structs.replace(payload, info=structs.replace(payload.info, id=run_id))

    def _look_up(self, run_ids: list[str]) -> None:
        for row in read_rows(self._connection, run_ids).values():
            if row.source != "import" or row.progress.imported:  # an import that broke off is sent again
                self._held.setdefault(row.id, row.progress.imported if row.source == "import" else None)
