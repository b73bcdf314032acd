"""A process that takes work off a busy server, so that a second core is used.

It starts when it is wanted, and ends when its input closes: after a quiet time, or with the server, however that ends.
It stores nothing, and whatever it does not answer the server does itself.
"""

import gc
import logging
import os
import subprocess
import sys
import threading
from collections.abc import Callable, Iterator
from contextlib import contextmanager, suppress
from typing import IO

log = logging.getLogger("offrail")

QUIET_S = 60.0
YOUNG_OBJECTS = 200_000  # for the collector: a batch makes fewer, and nearly all are gone when it ends
_LENGTH_BYTES = 8


class ChildProcess:
    """The server's side. The ``module`` calls `serve`, which is first sent the ``settings``. Any thread may use it."""

    def __init__(self, module: str, settings: Callable[[], bytes]) -> None:
        self._module = module
        self._settings = settings
        self._allowed = self._wanted = False
        self._ending = threading.Event()
        self._keeping = threading.Lock()
        self._turn = threading.Lock()
        self._pipes: tuple[IO[bytes], IO[bytes]] | None = None  # to it and from it, once it is ready

    @contextmanager
    def allowed(self) -> Iterator[None]:
        """Outside this block there is no process."""
        self._allowed = os.cpu_count() != 1
        try:
            yield
        finally:
            self._allowed = False
            self._ending.set()

    def want(self) -> None:
        self._wanted = True
        if self._allowed and self._keeping.acquire(blocking=False):
            threading.Thread(target=self._keep, daemon=True).start()

    def ask(self, question: bytes) -> bytes:
        """Blocks. Empty if there is no process, or it has no answer."""
        with self._turn:
            if self._pipes is not None:
                try:
                    _send(self._pipes[0], question)
                    return _receive(self._pipes[1])
                except (OSError, EOFError):
                    self._pipes = None
                    log.warning("the process for %s has gone; the server does its work for now", self._module)
            return b""

    def _keep(self) -> None:
        """One that failed is replaced only after the quiet time, so that a lasting fault costs little."""
        try:
            # In a process group of its own it does not get the terminal's Ctrl-C.
            with subprocess.Popen(
                [sys.executable, "-P", "-m", self._module],
                stdin=subprocess.PIPE,
                stdout=subprocess.PIPE,
                env=os.environ | {"PYTHONPATH": os.pathsep.join(sys.path)},
                process_group=0,
            ) as process:
                assert process.stdin is not None
                assert process.stdout is not None
                _send(process.stdin, self._settings())
                _receive(process.stdout)
                self._pipes = process.stdin, process.stdout
                while not self._ending.wait(QUIET_S) and self._wanted and self._pipes:
                    self._wanted = False
                with self._turn:
                    self._pipes = None
        except Exception as error:
            log.warning("no process for %s; the server does its work for now: %r", self._module, error)
            self._ending.wait(QUIET_S)
        self._keeping.release()


def serve(prepare: Callable[[bytes], Callable[[bytes], bytes]]) -> None:
    """The child's side. ``prepare`` is given the settings, and returns what answers a question."""
    logging.disable()
    with suppress(EOFError, BrokenPipeError), open(os.dup(1), "wb") as answers:
        os.dup2(2, 1)  # a plugin may print
        answer = prepare(_receive(sys.stdin.buffer))
        gc.freeze()
        gc.set_threshold(YOUNG_OBJECTS)
        content = b""
        while True:
            _send(answers, content)
            question, content = _receive(sys.stdin.buffer), b""
            with suppress(Exception):  # the server meets the same fault, and reports it
                content = answer(question)


def _send(pipe: IO[bytes], content: bytes) -> None:
    pipe.writelines((len(content).to_bytes(_LENGTH_BYTES), content))
    pipe.flush()


def _receive(pipe: IO[bytes]) -> bytes:
    def exactly(size: int) -> bytes:
        if len(content := pipe.read(size)) < size:
            raise EOFError
        return content

    return exactly(int.from_bytes(exactly(_LENGTH_BYTES)))
