"""A run's events, as its log records tell them. The worker and every reader go through this, and so agree."""

from collections.abc import Iterable, Iterator, Sequence
from typing import get_args

from msgspec import Struct
from sqlalchemy import Connection, select

from offrail.formats.traces.span import Span
from offrail.formats.traces.trace import Trace, Update
from offrail.model.events import Event, Gap, Recording, RunEnded, RunInfo
from offrail.model.wire import Note, Signal
from offrail.store.db.schema import runs
from offrail.store.log.payloads import LogPayload, Shipped, Spans, unpack
from offrail.store.log.records import run_records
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


class AssemblyUpdate(Struct):
    """What one parcel added. With ``restart``, ``events`` is the whole run, for a new monitor."""

    events: Sequence[Event] = ()
    restart: bool = False
    entries: Sequence[Event | Note] = ()  # of a shipped parcel: those not seen before, in order
    spans: int = 0  # not seen before


class RunAssembler:
    """Spans are assembled into a `Trace`; shipped events pass through. A run is whichever it began as."""

    def __init__(self, run_id: str, plot: AssemblyState | None = None) -> None:
        self.plot = plot or AssemblyState(RunInfo(run_id))
        self.trace: Trace | None = None

    @property
    def listed(self) -> bool:
        """Whether it is an agent's run. Many traces are only of web requests."""
        return self.trace.relevant if self.trace is not None else self.plot.source is not None

    @property
    def agent(self) -> str:
        return self.plot.info.agent or self.service

    @property
    def service(self) -> str:
        return self.plot.service or UNNAMED_AGENT

    def add(self, parcel: LogPayload) -> AssemblyUpdate:
        if isinstance(parcel, Shipped):
            return self._shipped(parcel)
        if not isinstance(parcel, Spans):
            return AssemblyUpdate()
        if self.plot.source not in (None, "otlp"):
            return AssemblyUpdate(spans=len(parcel.spans))
        if self.trace is None:
            self.trace, self.plot.source = Trace(self.plot.info.id), "otlp"
        self.plot.service = self.plot.service or next((s.service for s in parcel.spans if s.kind != "other"), None)
        before = len(self.trace)
        news = self._follow(self.trace, self.trace.add(parcel.spans))
        news.spans = len(self.trace) - before
        return news

    def settle(self) -> AssemblyUpdate:
        return AssemblyUpdate() if self.trace is None else self._follow(self.trace, self.trace.settle())

    def close(self) -> AssemblyUpdate:
        """Stop waiting for the rest. Nothing may be added afterwards: tell the story again from its records."""
        if self.trace is not None:
            news = self._follow(self.trace, self.trace.close())
        else:
            news = AssemblyUpdate([] if self.plot.ended else [RunEnded("abandoned")])
            self.plot.events += len(news.events)
        self.plot.ended = True
        return news

    def _follow(self, trace: Trace, update: Update) -> AssemblyUpdate:
        plot = self.plot
        plot.info, plot.instance = trace.info, trace.instance or UNNAMED_INSTANCE
        plot.ended, plot.events = trace.ended, len(trace.events)
        return AssemblyUpdate(update.events, update.restart)

    def _shipped(self, parcel: Shipped) -> AssemblyUpdate:
        plot = self.plot
        entries = self._unseen(parcel)
        if self.trace is not None:
            return AssemblyUpdate(entries=[entry for entry in entries if not isinstance(entry, EVENT_TYPES)])
        events: list[Event] = [entry for entry in entries if isinstance(entry, EVENT_TYPES)]
        if plot.source is None and parcel.info is not None:
            plot.info = parcel.info
            # A span processor sends signals under a trace's id before any of its spans has ended.
            if not _only_signals(entries):
                plot.source = "hook" if parcel.stream is None else "guard"
        plot.service, plot.instance = parcel.agent, parcel.instance
        for event in events:
            if isinstance(event, RunEnded) and not event.lane:
                plot.ended = True
            elif plot.source == "hook":
                plot.ended = False  # a session can be resumed
        plot.events += len(events)
        return AssemblyUpdate(events, entries=entries)

    def _unseen(self, parcel: Shipped) -> list[Event | Note]:
        if parcel.stream is None:
            return [entry for _, entry in parcel.entries]
        seqs = self.plot.seqs
        last = seqs.pop(parcel.stream, -1)
        unseen = []
        for seq, entry in parcel.entries:
            # A gap takes the number of the entry that it stands for, and saying it twice does no harm.
            if seq > last or (isinstance(entry, Gap) and not self.plot.ended):
                unseen.append(entry)
                last = max(last, seq)
        seqs[parcel.stream] = last
        if len(seqs) > _STREAMS_KEPT:
            del seqs[next(iter(seqs))]
        return unseen


def stored_parcels(connection: Connection, run_id: str, start: int, stop: int) -> Iterator[LogPayload]:
    """A stretch of a run's parcels, with all its spans in one, as a trace is then assembled only once."""
    spans: list[Span] = []
    for record in run_records(connection, run_id, start, stop):
        parcel = unpack(record.content)
        if isinstance(parcel, Spans):
            spans += parcel.spans
            continue
        # What comes first decides whether the run is a trace, so spans may not be put off past anything but signals.
        if spans and isinstance(parcel, Shipped) and not _only_signals(entry for _, entry in parcel.entries):
            yield Spans(spans)
            spans = []
        yield parcel
    if spans:
        yield Spans(spans)


def _only_signals(entries: Iterable[Event | Note]) -> bool:
    return all(isinstance(entry, Signal) for entry in entries)


def read_story(connection: Connection, run_id: str) -> tuple[Recording, list[Note]]:
    """The run as far as it has been checked, and what its guard noted: repairs, held calls, escalations."""
    progress = connection.scalar(select(runs.c.progress).where(runs.c.id == run_id))
    if progress is None:
        raise unknown_run(run_id)
    story = RunAssembler(run_id)
    events: list[Event] = []
    notes: list[Note] = []
    for parcel in stored_parcels(connection, run_id, 0, progress.records):
        news = story.add(parcel)
        events += () if story.trace is not None else news.events
        notes += (entry for entry in news.entries if not isinstance(entry, (*EVENT_TYPES, Signal)))  # type: ignore[misc]
    events += (story.close() if progress.closed else story.settle()).events
    return Recording(story.plot.info, events if story.trace is None else story.trace.events, run_id), notes


def read_recording(connection: Connection, run_id: str) -> Recording:
    return read_story(connection, run_id)[0]
