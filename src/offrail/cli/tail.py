"""offrail tail"""

import codecs
import os
import signal
import socket
import time
from collections.abc import Iterator
from contextlib import suppress
from pathlib import Path
from typing import Annotated

import psutil
import typer

from offrail.cli.reporter import InstanceOption, IntervalOption, Reporter, ServerOption, TaskOption, is_running
from offrail.cli.terminal import complain
from offrail.client.shipper import Shipper
from offrail.formats.status_lines import read_status_line
from offrail.model.errors import InputError
from offrail.model.wire import NAME_CHARS, Directive, Halt, Nudge, Probe

CHUNK_BYTES = 65_536
POLL_S = 0.1


def command(
    file: Annotated[Path, typer.Argument(exists=True, dir_okay=False, help="The log. It may be rotated.")],
    agent: Annotated[str | None, typer.Option(metavar="NAME", help="Default: the file's name.")] = None,
    instance: InstanceOption = None,
    task: TaskOption = None,
    server: ServerOption = None,
    pid: Annotated[int | None, typer.Option(min=1, help="Send heartbeats for as long as this process runs.")] = None,
    interval: IntervalOption = None,
    from_start: Annotated[bool, typer.Option("--from-start", help="Not only from its last status line.")] = False,
) -> None:
    """Follow a log, and report its status lines."""
    try:
        writer = None if pid is None else psutil.Process(pid)
    except psutil.Error:
        raise InputError(f"there is no process {pid}") from None
    start = _start(file, from_start)
    reporter: Reporter | None = None

    def obey(directive: Directive) -> None:
        if reporter is None or not reporter.is_addressed(directive):
            return
        if isinstance(directive, Probe | Nudge):
            reporter.answer(directive)
        elif isinstance(directive, Halt):
            complain(f"the server asks for a halt, which only `offrail run` can carry out: {directive.reason}")

    shipper = Shipper(
        agent or file.stem,
        server,
        instance=instance or f"{socket.gethostname()}:{file.resolve()}"[-NAME_CHARS:],
        interval_s=interval,
        on_directive=obey,
        source=None,
        vouch=lambda: writer is not None and is_running(writer),
    )
    reporter = Reporter(shipper, task)
    complain(f"following {file} as {shipper.agent}, for {shipper.link.url}")
    signal.signal(signal.SIGTERM, signal.default_int_handler)
    try:
        gone = False
        for chunk in _follow(file, start):
            if chunk:
                reporter.read(chunk)
            elif gone:
                break
            else:
                gone = writer is not None and _has_ended(writer)
                time.sleep(POLL_S)
    except KeyboardInterrupt:
        reporter.end(None)
        shipper.close()
        return
    # We cannot learn the exit code. A process that went in mid-work is left to miss its heartbeats.
    at_work = reporter.run is not None
    reporter.end("abandoned")
    shipper.close(reporter.last.exit_code if reporter.last else None, goodbye=not at_work)


def _has_ended(process: psutil.Process) -> bool:
    with suppress(psutil.NoSuchProcess):
        return bool(not process.is_running() or process.status() == psutil.STATUS_ZOMBIE)
    return True


def _start(file: Path, from_start: bool) -> int:
    """The offset of the last status line near the end, which tells the present state."""
    if not file.is_file():
        raise InputError(f"{file}: not a regular file; for a program's output use `offrail run`")
    with file.open("rb") as log:
        if log.read(2) in (codecs.BOM_UTF16_LE, codecs.BOM_UTF16_BE):
            raise InputError(f"{file}: the log is UTF-16; write it as UTF-8")
        if from_start:
            return 0
        log.seek(max(log.seek(0, os.SEEK_END) - CHUNK_BYTES, 0))
        lines = log.read(CHUNK_BYTES).splitlines(keepends=True)
        offset = end = log.tell()
    for line in reversed(lines):
        offset -= len(line)
        status = read_status_line(line.decode(errors="replace"))
        if status is not None and status.kind != "alive":
            return offset
    return end


def _follow(file: Path, offset: int) -> Iterator[bytes]:
    """What is added to the file of this name, and an empty chunk whenever there is nothing."""
    while True:
        with file.open("rb", buffering=0) as log:
            log.seek(offset)
            replaced = False
            while (chunk := log.read(CHUNK_BYTES)) or not replaced:
                yield chunk
                with suppress(FileNotFoundError):
                    current = file.stat()
                    replaced = not os.path.samestat(current, os.fstat(log.fileno()))
                    if not replaced and current.st_size < log.tell():
                        log.seek(0)
        offset = 0
