"""Reading and checking files on every core, once it is clear that there is enough work to pay for that."""

import logging
import os
from collections.abc import Callable, Generator, Iterator
from time import process_time
from typing import TYPE_CHECKING, Generic, TypeVar

from msgspec import Struct

from offrail.engine.sessions import Watched, Watcher
from offrail.formats.file_reader import Item, Traces
from offrail.formats.files import BadInput, InputFile, Reading

if TYPE_CHECKING:
    from offrail.cli.processes import Processes

T = TypeVar("T")

WORK_A_PROCESS_S = 1.0  # with less, starting it costs too large a share
_MEASURED_AFTER_S = 0.5  # by then what is loaded on first use has been, and no process need load it again
_FASTEST_BYTES_A_S = 20_000_000


class _FileEnd(Struct):
    found: bool
    traces: Traces


class _FileCheck(Generic[T]):
    """What another process does with a file."""

    def __init__(self, files: list[InputFile], input_format: str | None, watcher: Watcher[T]) -> None:
        self._files, self._format, self._watcher = files, input_format, watcher

    def __call__(self, number: int) -> Iterator[Watched[T] | BadInput | _FileEnd]:
        logging.disable()  # a run on which a rule fails is checked again by the parent, which logs that in its turn
        reading = Reading((), self._format)
        items = reading.read_file(self._files[number])
        while True:
            try:
                item = next(items)
            except StopIteration as end:
                yield _FileEnd(end.value, reading.traces)
                return
            yield item if isinstance(item, BadInput) else self._watcher.ahead(item)


def cores() -> int:
    return len(os.sched_getaffinity(0)) if hasattr(os, "sched_getaffinity") else os.cpu_count() or 1


def read_ahead(reading: Reading, watcher: Watcher[T], tick: Callable[[], None]) -> Iterator[Item | Watched[T]]:
    """What ``reading`` gives, in the same order, but with some runs already checked."""
    files, began = reading.files, process_time()
    shared = [number for number, file in enumerate(files) if _can_share(file)]
    most, left, read = cores(), sum(file.size for file in files), 0
    numbers = iter(range(len(files)))
    pool: Processes[Watched[T] | BadInput | _FileEnd] | None = None

    def read_file(file: InputFile) -> Generator[Item | Watched[T], None, bool]:
        nonlocal pool, most, left, read
        number = next(numbers)
        if pool is None and (count := min(most, len(files) - number, _worth(left, read, process_time() - began))) > 1:
            from offrail.cli.processes import Processes

            check = _FileCheck(files, reading.input_format, watcher.another())
            try:
                pool = Processes(count, check, [later for later in shared if later >= number])
            except OSError:  # some sandboxes allow none
                most = 1
        left, read = left - file.size, read + file.size
        if pool is None or not _can_share(file):
            return (yield from reading.read_file(file))
        found = False
        for result in pool.results(number, tick):
            if isinstance(result, _FileEnd):
                found = result.found
                reading.traces.extend(result.traces)
            else:
                yield result
        return found

    try:
        yield from reading.items(read_file)
    finally:
        if pool is not None:
            pool.close()


def _can_share(file: InputFile) -> bool:
    """Pipes and descriptors are this process's own."""
    return file.size > 0 and file.path != "-" and not file.path.startswith(("/dev/", "/proc/"))


def _worth(left_bytes: int, read_bytes: int, spent_s: float) -> int:
    """How many processes the rest of the input can keep busy."""
    measured = spent_s / read_bytes if read_bytes and spent_s >= _MEASURED_AFTER_S else 0.0
    return int(left_bytes * max(measured, 1 / _FASTEST_BYTES_A_S) / WORK_A_PROCESS_S)
