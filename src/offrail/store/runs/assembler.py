"""A run's events, as its log records tell them. The worker and every reader go through this, and so agree."""

from collections.abc import Iterable, Iterator, Sequence
from typing import get_args

from msgspec import Struct
from sqlalchemy import Connection, select

from offrail.formats.hook_merge import HookMerge
from offrail.formats.traces.trace import Trace, Update
from offrail.model.bounded import keep_newest
from offrail.model.events import Event, Gap, Recording, RunEnded, RunInfo
from offrail.model.wire import Note, Signal
from offrail.store.db.schema import runs
from offrail.store.log.payloads import Imported, LogPayload, Shipped, Spans, unpack
from offrail.store.log.records import run_records
from offrail.store.log.shared_messages import MessageTable
from offrail.store.runs.runs import RunSource, unknown_run

UNNAMED_AGENT = "unknown"
UNNAMED_INSTANCE = "default"
EVENT_TYPES = get_args(Event)
_STREAMS_KEPT = 16


class AssemblyState(Struct, omit_defaults=True):
    """All that must be remembered of a run that is shipped as events."""

    info: RunInfo
    service: str | None = None  # the name under which its process sends heartbeats
    instance: str = UNNAMED_INSTANCE
    source: RunSource | None = None  # None until it has had an event
    ended: bool = False
    events: int = 0
    seqs: dict[str, int] = {}  # the last entry taken from each stream
    digest: int | None = None  # of the recording that is being imported
    hooks: HookMerge | None = None


class AssemblyUpdate(Struct):
    """What one payload added. With ``restart``, ``events`` is the whole run, for a new monitor."""

    events: Sequence[Event] = ()
    restart: bool = False
    entries: Sequence[Event | Note] = ()  # of a shipped payload: those not seen before, in order
    spans: int = 0  # not seen before
    stored_as: LogPayload | None = None  # what must take the payload's place among the run's records


class RunAssembler:
    """Spans are assembled into a `Trace`; shipped events pass through. A run is whichever it began as."""

    def __init__(self, run_id: str, assembly: AssemblyState | None = None) -> None:
        self.assembly = assembly or AssemblyState(RunInfo(run_id))
        self.trace: Trace | None = None
        self._messages = MessageTable()

    @property
    def listed(self) -> bool:
        """Whether it is an agent's run. Many traces are only of web requests."""
        return self.trace.relevant if self.trace is not None else self.assembly.source is not None

    @property
    def agent(self) -> str:
        return self.assembly.info.agent or self.service

    @property
    def service(self) -> str:
        return self.assembly.service or UNNAMED_AGENT

    def add(self, payload: LogPayload | list[Spans]) -> AssemblyUpdate:
        """A list is of records that were checked before."""
        if isinstance(payload, Shipped):
            return self._shipped(payload)
        if isinstance(payload, Imported):
            return self._imported(payload)
        if self.assembly.source not in (None, "otlp") and isinstance(payload, Spans):
            return AssemblyUpdate(spans=sum(not span.from_log for span in payload.spans))
        if self.assembly.source not in (None, "otlp") or not isinstance(payload, Spans | list):
            return AssemblyUpdate()
        if isinstance(payload, list):
            spans, linked = [span for stored in payload for span in self._messages.read(stored)], None
        else:
            spans, linked = self._messages.link(payload)
        if self.trace is None:
            self.trace, self.assembly.source = Trace(self.assembly.info.id), "otlp"
        self.assembly.service = self.assembly.service or next((s.service for s in spans if s.kind != "other"), None)
        before = len(self.trace)
        update = self._follow(self.trace, self.trace.add(spans))
        update.spans, update.stored_as = len(self.trace) - before, linked
        return update

    def settle(self) -> AssemblyUpdate:
        return AssemblyUpdate() if self.trace is None else self._follow(self.trace, self.trace.settle())

    def close(self) -> AssemblyUpdate:
        """Stop waiting for the rest. Nothing may be added afterwards: assemble the run again from its records."""
        if self.trace is not None:
            update = self._follow(self.trace, self.trace.close())
        else:
            update = AssemblyUpdate([] if self.assembly.ended else [RunEnded("abandoned")])
            self.assembly.events += len(update.events)
        self.assembly.ended = True
        return update

    def _follow(self, trace: Trace, update: Update) -> AssemblyUpdate:
        assembly = self.assembly
        assembly.info = trace.info
        if not assembly.seqs:  # else a client in the same process has named the instance
            assembly.instance = trace.instance or UNNAMED_INSTANCE
        assembly.ended, assembly.events = trace.ended, len(trace.events)
        return AssemblyUpdate(update.events, update.restart)

    def _imported(self, payload: Imported) -> AssemblyUpdate:
        """Another recording of the run replaces the earlier one. A part that was taken before is passed over."""
        assembly = self.assembly
        restart = payload.digest != assembly.digest
        if assembly.source not in (None, "import") or payload.first != (0 if restart else assembly.events):
            return AssemblyUpdate()
        assembly.info, assembly.source, assembly.digest = payload.info, "import", payload.digest
        assembly.service, assembly.events = payload.info.agent, payload.first + len(payload.events)
        assembly.ended = assembly.events == payload.total
        return AssemblyUpdate(payload.events, restart)

    def _shipped(self, payload: Shipped) -> AssemblyUpdate:
        assembly = self.assembly
        entries = self._unseen(payload)
        if self.trace is not None:
            if payload.agent == self.service:
                assembly.instance = payload.instance
            return AssemblyUpdate(entries=[entry for entry in entries if not isinstance(entry, EVENT_TYPES)])
        events: list[Event] = [entry for entry in entries if isinstance(entry, EVENT_TYPES)]
        if assembly.source is None and payload.info is not None:
            assembly.info = payload.info
            # A span processor sends signals under a trace's id before any of its spans has ended.
            if not _only_signals(entries):
                assembly.source = "hook" if payload.stream is None else "guard"
        elif assembly.source == "import" and events and payload.stream is None:
            assembly.source = "hook"  # a session that was imported goes on live
        assembly.service, assembly.instance = payload.agent, payload.instance
        for event in events:
            if isinstance(event, RunEnded) and not event.lane:
                assembly.ended = True
            elif assembly.source == "hook":
                assembly.ended = False  # a session can be resumed
        assembly.events += len(events)
        return AssemblyUpdate(events, entries=entries)

    def _unseen(self, payload: Shipped) -> list[Event | Note]:
        if payload.stream is None:
            merge = self.assembly.hooks = self.assembly.hooks or HookMerge()
            merged = (entry if isinstance(entry, Note) else merge.add(seq, entry) for seq, entry in payload.entries)
            return [entry for entry in merged if entry is not None]
        seqs = self.assembly.seqs
        last = seqs.pop(payload.stream, -1)
        unseen = []
        for seq, entry in payload.entries:
            # A gap takes the number of the entry that it stands for, and saying it twice does no harm.
            if seq > last or (isinstance(entry, Gap) and not self.assembly.ended):
                unseen.append(entry)
                last = max(last, seq)
        seqs[payload.stream] = last
        keep_newest(seqs, _STREAMS_KEPT)
        return unseen


def stored_payloads(connection: Connection, run_id: str, start: int, stop: int) -> Iterator[LogPayload | list[Spans]]:
    """A stretch of a run's payloads, with those of spans in one list, as a trace is then assembled only once."""
    spans: list[Spans] = []
    for record in run_records(connection, run_id, start, stop):
        payload = unpack(record.content)
        if isinstance(payload, Spans):
            spans.append(payload)
            continue
        # What comes first decides whether the run is a trace, so spans may not be put off past anything but signals.
        if spans and not (isinstance(payload, Shipped) and _only_signals(entry for _, entry in payload.entries)):
            yield spans
            spans = []
        yield payload
    if spans:
        yield spans


def _only_signals(entries: Iterable[Event | Note]) -> bool:
    return all(isinstance(entry, Signal) for entry in entries)


def read_with_notes(connection: Connection, run_id: str) -> tuple[Recording, list[Note]]:
    """The run as far as it has been checked, and what its guard noted: repairs, held calls, escalations."""
    progress = connection.scalar(select(runs.c.progress).where(runs.c.id == run_id))
    if progress is None:
        raise unknown_run(run_id)
    assembler = RunAssembler(run_id)
    events: list[Event] = []
    notes: list[Note] = []
    for payload in stored_payloads(connection, run_id, 0, progress.records):
        update = assembler.add(payload)
        if update.restart:
            events.clear()
        events += () if assembler.trace is not None else update.events
        notes += (entry for entry in update.entries if not isinstance(entry, (*EVENT_TYPES, Signal)))  # type: ignore[misc]
    events += (assembler.close() if progress.closed else assembler.settle()).events
    return Recording(
        assembler.assembly.info, events if assembler.trace is None else assembler.trace.events, run_id
    ), notes


def read_recording(connection: Connection, run_id: str) -> Recording:
    return read_with_notes(connection, run_id)[0]
