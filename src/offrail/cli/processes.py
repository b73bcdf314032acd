"""Numbered tasks shared among processes, whose results are read in order and in bounded memory.

The standard pools hand over a task's results all at once, and may hang if a process dies while it sends them.
"""

import gc
import multiprocessing
import pickle
import signal
import sys
from collections import deque
from collections.abc import Callable, Iterable, Iterator
from contextlib import suppress
from multiprocessing.connection import wait
from typing import Any, Generic, TypeVar

from offrail.model.errors import OffrailError

T = TypeVar("T")

# A forked process begins with the modules, patterns and prices that are loaded. Elsewhere forking is not safe.
START_METHOD = "fork" if sys.platform == "linux" else "spawn"
_AHEAD_BYTES = 8_000_000  # of results from one process; past this it waits for them to be read
_TICK_S = 0.2


class _Inbox:
    def __init__(self) -> None:
        self.messages: deque[tuple[int, Any, int]] = deque()  # a task, a result or None for its end, and the size
        self.size = 0


class Processes(Generic[T]):
    """Each process takes the next task as soon as it is free. Raises OSError where none can be started."""

    def __init__(self, count: int, work: Callable[[int], Iterable[T]], tasks: list[int]) -> None:
        context: Any = multiprocessing.get_context(START_METHOD)
        self._taken = context.Value("q", 0)
        self._inboxes: dict[Any, _Inbox] = {}  # by the pipe that fills it
        self._running: dict[Any, Any] = {}  # likewise
        gc.freeze()  # or else the collector would touch, and so copy, all that the processes share
        handler = signal.signal(signal.SIGINT, signal.SIG_IGN)  # they inherit this, and leave Ctrl-C to their parent
        try:
            for _ in range(count):
                reader, writer = context.Pipe(duplex=False)
                self._inboxes[reader] = _Inbox()
                arguments = (work, tasks, self._taken, writer, list(self._inboxes))
                process = context.Process(target=_serve, args=arguments, daemon=True)
                with writer:
                    process.start()
                self._running[reader] = process
        except OSError:
            self.close()
            raise
        finally:
            signal.signal(signal.SIGINT, handler)
            gc.unfreeze()

    def results(self, task: int, tick: Callable[[], None]) -> Iterator[T]:
        """Ask for every task in turn. ``tick`` is called now and then."""
        while True:
            inbox = next((box for box in self._inboxes.values() if box.messages and box.messages[0][0] == task), None)
            self._receive(_TICK_S if inbox is None else 0)
            tick()
            if inbox is not None:
                _, result, size = inbox.messages.popleft()
                inbox.size -= size
                if result is None:
                    return
                yield result

    def _receive(self, timeout_s: float) -> None:
        pipes: list[Any] = wait([pipe for pipe in self._running if self._inboxes[pipe].size < _AHEAD_BYTES], timeout_s)
        for pipe in pipes:
            try:
                message = pipe.recv_bytes()
            except (EOFError, OSError):
                process = self._running.pop(pipe)
                process.join()
                if process.exitcode:
                    raise OffrailError(f"a process that read files ended early, with code {process.exitcode}") from None
            else:
                task, result = pickle.loads(message)
                self._inboxes[pipe].messages.append((task, result, len(message)))
                self._inboxes[pipe].size += len(message)

    def close(self) -> None:
        for process in self._running.values():
            process.kill()
        for process in self._running.values():
            process.join()
        for pipe in self._inboxes:
            pipe.close()


def _serve(work: Callable[[int], Iterable[Any]], tasks: list[int], taken: Any, pipe: Any, inherited: list[Any]) -> None:
    for reader in inherited:
        reader.close()  # so that sending fails once the parent is gone
    with suppress(BrokenPipeError):
        while True:
            with taken.get_lock():
                place = taken.value
                taken.value += 1
            if place >= len(tasks):
                return
            for result in work(tasks[place]):
                pipe.send_bytes(pickle.dumps((tasks[place], result), pickle.HIGHEST_PROTOCOL))
            pipe.send_bytes(pickle.dumps((tasks[place], None)))
