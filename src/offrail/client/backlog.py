"""The bounded queue of entries that the server has not yet been sent."""

import json
from collections import deque

import msgspec
from msgspec.structs import replace

from offrail.model.bounded import keep_newest
from offrail.model.events import Data, Event, Gap, Generation, Prompt, RunInfo, ToolResult
from offrail.model.wire import Entry, Note

ENTRIES_KEPT = 20_000
BYTES_KEPT = 32 * 2**20
ENTRY_BYTES = 4 * 2**20
BATCH_ENTRIES = 500
BATCH_BYTES = 2**20
DAMAGED_RUNS_KEPT = 1000


class _Place(msgspec.Struct):
    """An entry without its record, which may be what is wrong with it."""

    seq: int
    run: RunInfo | None = None


class SendQueue:
    """When full it drops the oldest, so that the server's picture is current as soon as it is back. Not thread-safe."""

    def __init__(self) -> None:
        self.dropped = 0
        self._entries: deque[tuple[int, RunInfo | None, bytes]] = deque()
        self._bytes = 0
        self._seq = 0
        self._damaged: dict[str, tuple[int, RunInfo]] = {}

    def __len__(self) -> int:
        return len(self._entries)

    @property
    def has_batch(self) -> bool:
        return len(self._entries) >= BATCH_ENTRIES or self._bytes >= BATCH_BYTES

    def add(self, record: Event | Note, run: RunInfo | None) -> None:
        self._seq += 1
        encoded = _encode(Entry(self._seq, record, run))
        if len(encoded) > ENTRY_BYTES and isinstance(record, Prompt | Generation | ToolResult):
            encoded = _encode(Entry(self._seq, replace(record, text=None), run))
        if len(encoded) > ENTRY_BYTES:
            self.dropped += 1
            encoded = _gap(self._seq, run) if run else b""
        if encoded:
            self._entries.append((self._seq, run, encoded))
            self._bytes += len(encoded)
        while len(self._entries) > ENTRIES_KEPT or self._bytes > BYTES_KEPT:
            self._drop_oldest()

    def take(self) -> list[bytes]:
        """The next batch. A run that lost entries first gets a `Gap`, so that no rule takes the loss for a fault."""
        batch = [_gap(seq, run) for seq, run in sorted(self._damaged.values(), key=lambda lost: lost[0])]
        self._damaged.clear()
        size = 0
        while self._entries and len(batch) < BATCH_ENTRIES and size < BATCH_BYTES:
            batch.append(self._entries.popleft()[2])
            size += len(batch[-1])
        self._bytes -= size
        return batch

    def refused(self, encoded: bytes) -> bytes | None:
        """The server will not take this entry. Gives the `Gap` to send in its place, if it belongs to a run."""
        try:
            place = msgspec.json.decode(encoded, type=_Place)
            gap = _gap(place.seq, place.run) if place.run else None
        except (msgspec.DecodeError, RecursionError):
            gap = None
        if gap == encoded:
            return None
        self.dropped += 1
        return gap

    def _drop_oldest(self) -> None:
        seq, run, encoded = self._entries.popleft()
        self._bytes -= len(encoded)
        self.dropped += 1
        if run is not None:
            self._damaged.pop(run.id, None)
            self._damaged[run.id] = (seq, run)
            keep_newest(self._damaged, DAMAGED_RUNS_KEPT)


def _gap(seq: int, run: RunInfo) -> bytes:
    return _encode(Entry(seq, Gap(Data.CALLS, "some events were lost on the way to the server"), run))


def _encode(entry: Entry) -> bytes:
    try:
        return msgspec.json.encode(entry, enc_hook=repr)
    except UnicodeEncodeError:
        # Half a surrogate pair, which is not UTF-8.
        return json.dumps(msgspec.to_builtins(entry, enc_hook=repr), ensure_ascii=False).encode(errors="replace")
