"""One run being checked: its assembler and its monitor, and how to get both back after a restart.

Trackers in memory only save time. A worker that lacks one, or holds an old one, goes on from the run's snapshot or
from nothing, and replays the records that it has missed.
"""

from collections import OrderedDict
from collections.abc import Callable, Mapping, Sequence
from contextlib import suppress

import msgspec
from msgspec import Struct, field
from sqlalchemy import Connection

from offrail.engine.monitor import Monitor
from offrail.engine.snapshot import StaleSnapshot
from offrail.footprint.session import Recall
from offrail.formats.parsing.limits import MIB
from offrail.model.config.server import LimitSettings
from offrail.model.events import Event
from offrail.model.findings import Finding
from offrail.server.service.engines import Engines
from offrail.server.worker.precheck import Precheck
from offrail.server.worker.sessions import StoredEvidence
from offrail.store.db.columns import as_name
from offrail.store.runs.assembler import AssemblyState, AssemblyUpdate, RunAssembler, stored_payloads
from offrail.store.runs.indexing import request_of
from offrail.store.runs.run_rows import RunRow, read_snapshot
from offrail.store.runs.words import words_in_events

KEPT_S = 300.0
# Memory is reckoned in bytes of records, which is about what their spans and monitors hold.
_SPARE_BYTES = 64 * MIB
_EMPTY_BYTES = 16_384
_MONITOR_BYTES = MIB  # a monitor's state is bounded, however long the run


class _Saved(Struct):
    records: int
    assembly: AssemblyState = field(name="plot")  # the name under which it is stored
    monitor: bytes


class Tracker:
    def __init__(self, row: RunRow, engines: Engines) -> None:
        self.assembler = RunAssembler(row.id)
        self.monitor: Monitor | None = None
        self.profile = row.profile
        self.records = 0
        self.bytes = 0
        self.received_at = row.received_at  # tells this run from an expired one of the same id
        self.words: set[str] = set()  # of the events checked since its last batch
        self.request: str | None = None
        self.recall: Callable[[str], Recall] | None = None  # by session, while a batch is being checked
        self._agent = row.agent if row.listed else None
        self._engines = engines
        self._saved_events = 0

    def catch_up(self, connection: Connection, row: RunRow, profiles: Mapping[str, int]) -> None:
        if not self.records and row.progress.records and row.source != "otlp":
            self._restore(connection, row)
        if self.records < row.progress.records:
            self.profile, self._agent = row.profile, row.agent if row.listed else None
            for payload in stored_payloads(connection, row.id, self.records, row.progress.records):
                self.check(self.assembler.add(payload), profiles)
            if not row.progress.unsettled:
                self.check(self.assembler.settle(), profiles)
            self.records = row.progress.records
            self.bytes = row.progress.bytes

    def check(
        self, update: AssemblyUpdate, profiles: Mapping[str, int], ahead: Precheck | None = None
    ) -> list[Finding]:
        """Give the monitor what is new. Returns the findings that had not been made before.

        ``ahead`` is of the run's first record, where that is the update.
        """
        assembler = self.assembler
        if not assembler.listed:
            return []
        events: Sequence[Event] = update.events
        known = set()
        if self.monitor is None or update.restart:
            known = {finding.id for finding in self.monitor.totals.findings} if self.monitor else set()
            if self._agent != (agent := as_name(assembler.agent)):
                self._agent, self.profile = agent, profiles.get(agent)
            self.monitor = self._engines.get(self.profile).monitor(assembler.assembly.info)
            events = events if assembler.trace is None else assembler.trace.events
            self.request = None
        if events:
            self.words |= words_in_events(events)
            self.request = self.request or request_of(events)
        monitor, session = self.monitor, assembler.assembly.info.session
        recall = self.recall(session) if session and self.recall else None
        if ahead is not None and self._adopt(ahead, recall):
            return ahead.fresh
        monitor.session.recall = recall
        fresh = [finding for event in events for finding in monitor.observe(event) if finding.id not in known]
        monitor.session.recall = None
        return fresh

    def snapshot(self, every_events: int) -> bytes | None:
        """If one is due. A trace has none, since a late span may call for all its spans."""
        assembly = self.assembler.assembly
        if self.monitor is None or assembly.source == "otlp" or assembly.events - self._saved_events < every_events:
            return None
        self._saved_events = assembly.events
        return msgspec.msgpack.encode(_Saved(self.records, assembly, self.monitor.snapshot()))

    @property
    def weight(self) -> int:
        return _EMPTY_BYTES + (self.bytes if self.assembler.trace is not None else min(self.bytes, _MONITOR_BYTES))

    def _adopt(self, ahead: Precheck, recall: Recall | None) -> bool:
        if self.profile is None:
            with suppress(StaleSnapshot):
                monitor = self._engines.base.restore(ahead.monitor)
                monitor.session.asked = ahead.asked
                if not (ahead.asked and recall and next(iter(recall(monitor.totals.started)), None)):
                    self.monitor = monitor
                    return True
        return False

    def _restore(self, connection: Connection, row: RunRow) -> None:
        if content := read_snapshot(connection, row.id):
            with suppress(StaleSnapshot, msgspec.DecodeError):
                saved = msgspec.msgpack.decode(content, type=_Saved)
                self.monitor = self._engines.get(self.profile).restore(saved.monitor)
                self.assembler = RunAssembler(row.id, saved.assembly)
                self.request = row.request
                self.records, self._saved_events = saved.records, saved.assembly.events


class Trackers:
    """The most recently used. One is taken out for a batch, and put back only once that batch is committed."""

    def __init__(self, engines: Engines, limits: LimitSettings) -> None:
        self._engines = engines
        self.evidence = StoredEvidence(engines)
        # With room for the largest trace and more, so that it does not take turns with the others at being replayed.
        self._room = limits.trace_mb * MIB + _SPARE_BYTES
        self._kept: OrderedDict[str, tuple[Tracker, float]] = OrderedDict()
        self._bytes = 0

    def take(self, row: RunRow) -> Tracker:
        tracker = self._drop(row.id)
        if tracker is None or tracker.records > row.progress.records or tracker.received_at != row.received_at:
            return Tracker(row, self._engines)
        return tracker

    def put_back(self, run_id: str, tracker: Tracker, now: float) -> None:
        self._kept[run_id] = tracker, now
        self._bytes += tracker.weight

    def shed(self, now: float) -> None:
        """Also those long unused: another worker may have seen their runs end."""
        while self._kept:
            run_id, (_, used_at) = next(iter(self._kept.items()))
            if self._bytes <= self._room and now - used_at < KEPT_S:
                return
            self._drop(run_id)

    def _drop(self, run_id: str) -> Tracker | None:
        if run_id not in self._kept:
            return None
        tracker, _ = self._kept.pop(run_id)
        self._bytes -= tracker.weight
        return tracker
