"""Decoding OTLP on a second core, while there is enough of it to hold up the checks.

The child process starts under load and ends when its input closes: after a quiet time, or with the server, however that
ends. It keeps and stores nothing. Whatever it does not answer, the server decodes itself.
"""

import gc
import logging
import os
import subprocess
import sys
import threading
import time
from collections.abc import Iterator
from contextlib import contextmanager, suppress
from typing import IO

from msgspec import msgpack

from offrail.formats.parsing.limits import MIB
from offrail.server.ingest.exports import Decoded, Export, ExportReader, ExportSettings

log = logging.getLogger("offrail")

SMALL_BYTES = 32 * 1024  # less is not worth the trip, and must not wait behind a large request
# The child starts once requests are a burst ahead of this rate, which takes about a tenth of a core.
EASY_BYTES_PER_S = MIB // 2
BURST_BYTES = MIB
QUIET_S = 60.0
_LENGTH_BYTES = 8


class Decoder:
    """`read` blocks, and any thread may call it."""

    def __init__(self, settings: ExportSettings) -> None:
        self._settings = settings
        self._reader = ExportReader(settings)
        self._ahead = 0.0  # bytes
        self._asked_at = 0.0
        self._wanted = False
        self._allowed = False
        self._ending = threading.Event()
        self._keeper: threading.Thread | None = None
        self._turn = threading.Lock()
        self._pipes: tuple[IO[bytes], IO[bytes]] | None = None  # to the child and from it, once it is ready

    @contextmanager
    def second_core(self) -> Iterator[None]:
        """Outside this block there is no child."""
        self._allowed = os.cpu_count() != 1
        try:
            yield
        finally:
            self._allowed = False
            self._ending.set()

    def read(self, export: Export) -> Decoded:
        answer = self._ask(export) if self._allowed and len(export.body) >= SMALL_BYTES else b""
        return msgpack.decode(answer, type=Decoded) if answer else self._reader.read(export)

    def _ask(self, export: Export) -> bytes:
        with self._turn:
            now = time.monotonic()
            ahead = max(self._ahead - (now - self._asked_at) * EASY_BYTES_PER_S, 0.0) + len(export.body)
            self._ahead, self._asked_at = min(ahead, BURST_BYTES), now
            if ahead > BURST_BYTES:
                self._wanted = True
                if self._keeper is None or not self._keeper.is_alive():
                    self._keeper = threading.Thread(target=self._keep_child, daemon=True)
                    self._keeper.start()
            if self._pipes is not None:
                try:
                    _send(self._pipes[0], msgpack.encode(export))
                    return _receive(self._pipes[1])
                except (OSError, EOFError):
                    self._pipes = None
                    log.warning("the process that decodes OTLP has gone; the server decodes it for now")
            return b""

    def _keep_child(self) -> None:
        """One that failed is replaced only after the quiet time, so that a lasting fault costs little."""
        command = [sys.executable, "-P", "-m", __name__]
        environment = os.environ | {"PYTHONPATH": os.pathsep.join(sys.path)}
        try:
            # In a session of its own it does not get the terminal's Ctrl-C.
            with subprocess.Popen(
                command, stdin=subprocess.PIPE, stdout=subprocess.PIPE, env=environment, start_new_session=True
            ) as child:
                assert child.stdin is not None
                assert child.stdout is not None
                _send(child.stdin, msgpack.encode(self._settings))
                _receive(child.stdout)
                self._pipes = child.stdin, child.stdout
                while not self._ending.wait(QUIET_S) and self._wanted and self._pipes:
                    self._wanted = False
                with self._turn:
                    self._pipes = None
        except (OSError, EOFError) as error:
            log.warning("no second process decodes OTLP for now: %r", error)
            self._ending.wait(QUIET_S)


def _send(pipe: IO[bytes], content: bytes) -> None:
    pipe.writelines((len(content).to_bytes(_LENGTH_BYTES), content))
    pipe.flush()


def _receive(pipe: IO[bytes]) -> bytes:
    def exactly(size: int) -> bytes:
        if len(content := pipe.read(size)) < size:
            raise EOFError
        return content

    return exactly(int.from_bytes(exactly(_LENGTH_BYTES)))


def _serve(requests: IO[bytes], answers: IO[bytes]) -> None:
    reader = ExportReader(msgpack.decode(_receive(requests), type=ExportSettings))
    reader.read(Export("traces", False, b"", 0))  # loads protobuf
    gc.freeze()
    gc.set_threshold(50_000)
    _send(answers, b"")
    while True:
        export, answer = msgpack.decode(_receive(requests), type=Export), b""
        with suppress(Exception):  # the server meets the same fault, and reports it
            answer = msgpack.encode(reader.read(export))
        _send(answers, answer)


if __name__ == "__main__":
    with suppress(EOFError, BrokenPipeError):
        _serve(sys.stdin.buffer, sys.stdout.buffer)
