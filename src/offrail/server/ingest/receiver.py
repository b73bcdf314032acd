"""Turning what arrives into log records. A receiver keeps no state, so there can be any number of them."""

from collections import defaultdict
from collections.abc import Iterable, Sequence
from typing import cast

from msgspec import structs

from offrail.footprint.text import digest
from offrail.formats.hooks import Hook
from offrail.formats.parsing.limits import TooLarge
from offrail.formats.parsing.values import LARGEST_COUNT
from offrail.model.errors import InputError
from offrail.model.events import Event, Generation, RunInfo, Usage
from offrail.model.imports import RecordedRun
from offrail.model.wire import NAME_CHARS, Confirmed, Heartbeat, Note, Shipment, Signal
from offrail.server.ingest.exports import PackedSpans
from offrail.server.ingest.privacy import Privacy
from offrail.server.service.service import Service
from offrail.store.db.columns import as_name
from offrail.store.log.event_log import LogRecord, Receipt, slot_of
from offrail.store.log.payloads import Imported, LogPayload, Shipped, SignOfLife, Tick, pack, pack_within


class Receiver:
    """The methods that make records do no I/O, and raise InputError for what cannot be stored."""

    def __init__(self, service: Service) -> None:
        self._service = service
        self._privacy = Privacy(service.engines.base.redact, content=service.settings.storage.content)

    async def store(self, records: Sequence[LogRecord]) -> Receipt:
        """Returns once they would survive a crash."""
        receipt = await self._service.log.append(records) if records else {}
        self._service.watermark.appended |= receipt
        return receipt

    def spans(self, traces: Iterable[PackedSpans], now: float) -> list[LogRecord]:
        named = ((as_name(trace.trace_id), trace) for trace in traces)
        return [LogRecord(slot_of(run), run, now, trace.spans, trace.items, trace.content) for run, trace in named]

    def heartbeat(self, beat: Heartbeat, now: float) -> list[LogRecord]:
        return [self._record(None, f"{beat.agent} {beat.instance}", SignOfLife(sign=beat), now, 1)]

    def shipment(self, shipment: Shipment, now: float) -> list[LogRecord]:
        sender = f"{shipment.agent} {shipment.instance}"
        records = []
        if shipment.interval_s is not None or shipment.dropped:
            records.append(
                self._record(None, sender, SignOfLife(envelope=structs.replace(shipment, entries=[])), now, 1)
            )
        runs: dict[RunInfo | None, list[tuple[int, Event | Note]]] = defaultdict(list)
        for entry in shipment.entries:
            if entry.run is None and not isinstance(entry.record, Signal | Confirmed):
                raise InputError(f"the entry numbered {entry.seq} names no run")
            if isinstance(entry.record, Generation) and not _is_plausible(entry.record.usage):
                raise InputError(f"the entry numbered {entry.seq} has a token count beyond {LARGEST_COUNT}")
            runs[entry.run].append((entry.seq, self._privacy.entry(entry.record)))
        for info, entries in runs.items():
            shipped = Shipped(shipment.agent, shipment.instance, info, entries, shipment.stream, shipment.halts)
            records += self._shipped(shipped, now)
        return records

    def hook(self, hook: Hook, now: float) -> list[LogRecord]:
        if not all(_is_plausible(event.usage) for event in hook.logged if isinstance(event, Generation)):
            raise InputError(f"the transcript has a token count beyond {LARGEST_COUNT}")
        entries = [(int(account), self._privacy.entry(event)) for account, event in hook.told]
        entries += [(0, self._privacy.entry(signal)) for signal in hook.signals]
        return self._shipped(Shipped(as_name(hook.info.agent or ""), as_name(hook.instance), hook.info, entries), now)

    def masked_import(self, run: RecordedRun) -> Imported:
        if not 0 < len(run.info.id) <= NAME_CHARS:
            raise InputError(f"a run's id must have from 1 to {NAME_CHARS} characters")
        if not all(_is_plausible(event.usage) for event in run.events if isinstance(event, Generation)):
            raise InputError(f"it has a token count beyond {LARGEST_COUNT}")
        events = cast(list[Event], [self._privacy.entry(event) for event in run.events])
        whole = digest(pack_within(events))
        # Only its time tells a log that has grown from another try of the same task.
        first_at = next((event.at for event in events if event.at is not None), None)
        return Imported(run.info, events, len(events), whole if first_at is None else digest(repr(first_at)), whole)

    def imported(self, payload: Imported, now: float) -> list[LogRecord]:
        events, half = payload.events, len(payload.events) // 2
        try:
            return [self._record(payload.info.id, None, payload, now, max(len(events), 1))]
        except TooLarge:
            if not half:
                raise
        later = structs.replace(payload, events=events[half:], first=payload.first + half)
        return self.imported(structs.replace(payload, events=events[:half]), now) + self.imported(later, now)

    def ticks(self, now: float, *, first: bool) -> list[LogRecord]:
        """One for each partition."""
        return [
            LogRecord(slot, None, now, 0, 0, pack(Tick(first))) for slot in range(len(self._service.log.partitions))
        ]

    def _shipped(self, payload: Shipped, now: float) -> list[LogRecord]:
        run, entries = payload.info.id if payload.info else None, payload.entries
        if run is not None and not 0 < len(run) <= NAME_CHARS:
            raise InputError(f"a run's id must have from 1 to {NAME_CHARS} characters")
        try:
            return [self._record(run, f"{payload.agent} {payload.instance}", payload, now, len(entries))]
        except TooLarge:
            if len(entries) == 1:
                raise
        halves = entries[: len(entries) // 2], entries[len(entries) // 2 :]
        return [record for half in halves for record in self._shipped(structs.replace(payload, entries=half), now)]

    def _record(self, run: str | None, sender: str | None, payload: LogPayload, now: float, items: int) -> LogRecord:
        content = pack_within(payload, self._service.log.largest_bytes)
        run = run and as_name(run)
        return LogRecord(slot_of(run or as_name(sender or "")), run, now, 0, items, content)


def _is_plausible(usage: Usage | None) -> bool:
    """A run's sums must still fit its row."""
    return usage is None or all(abs(amount or 0) <= LARGEST_COUNT for amount in structs.astuple(usage))
