"""Decoding OTLP in a child process, while there is enough of it to hold up the checks."""

import time
from collections.abc import Callable

from msgspec import msgpack

from offrail.formats.parsing.limits import MIB
from offrail.server.ingest.exports import Decoded, Export, ExportReader, ExportSettings
from offrail.server.service.child import ChildProcess, serve

SMALL_BYTES = 32 * 1024  # less is not worth the trip, and must not wait behind a large request
# The child is wanted once requests are a burst ahead of this rate, which takes a few percent of a core.
EASY_BYTES_PER_S = MIB // 2
BURST_BYTES = MIB


class Decoder:
    """`read` blocks, and any thread may call it."""

    def __init__(self, settings: ExportSettings) -> None:
        self.child = ChildProcess(__name__, lambda: msgpack.encode(settings))
        self._reader = ExportReader(settings)
        self._ahead = 0.0  # bytes
        self._read_at = 0.0

    def read(self, export: Export) -> Decoded:
        if len(export.body) >= SMALL_BYTES:
            now = time.monotonic()
            ahead = max(self._ahead - (now - self._read_at) * EASY_BYTES_PER_S, 0.0) + len(export.body)
            self._ahead, self._read_at = min(ahead, BURST_BYTES), now
            if ahead > BURST_BYTES:
                self.child.want()
            if answer := self.child.ask(msgpack.encode(export)):
                return msgpack.decode(answer, type=Decoded)
        return self._reader.read(export)


def _prepare(settings: bytes) -> Callable[[bytes], bytes]:
    reader = ExportReader(msgpack.decode(settings, type=ExportSettings))
    reader.read(Export("traces", False, b"", 0))  # loads protobuf
    return lambda export: msgpack.encode(reader.read(msgpack.decode(export, type=Export)))


if __name__ == "__main__":
    serve(_prepare)
