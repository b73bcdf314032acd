"""offrail convert"""

import gzip
import os
import sys
from collections.abc import Iterator
from contextlib import contextmanager
from io import BufferedIOBase
from pathlib import Path
from typing import IO, Annotated

import msgspec
import typer

from offrail.cli.options import ConfigOption, InputFormatOption, InputRuns, PathsArgument, load_config
from offrail.cli.terminal import counted, printable
from offrail.footprint.secrets.redaction import Redactor
from offrail.formats.readers.chat import write_run
from offrail.formats.traces.span import redact_event
from offrail.model.errors import InputError


def command(
    paths: PathsArgument,
    out: Annotated[
        Path | None, typer.Option("--out", metavar="FILE", help="Compressed if it ends in .gz. Default: print them.")
    ] = None,
    input_format: InputFormatOption = None,
    config: ConfigOption = None,
    redact: Annotated[bool, typer.Option(help="Mask keys, tokens, card numbers and your own patterns.")] = True,
) -> None:
    """Write traces, transcripts and exports as a run file, one run a line."""
    if out is not None and out.exists() and any(os.path.isfile(path) and out.samefile(path) for path in paths):
        raise InputError(f"{out}: that is one of the inputs; write to another file")
    redactor = Redactor(load_config(config).file.redact)
    runs = InputRuns(paths, input_format)
    with _destination(out, runs) as file:
        for recording in runs:
            events = [redact_event(event, redactor) for event in recording.events] if redact else recording.events
            file.write(msgspec.json.encode(write_run(msgspec.structs.replace(recording, events=events))) + b"\n")
    if out is not None and runs.count:
        print(f"Wrote {counted(runs.count, 'run')} to {printable(str(out))}.")
    raise typer.Exit(2 if runs.bad else 0)


@contextmanager
def _destination(out: Path | None, runs: InputRuns) -> Iterator[IO[bytes] | BufferedIOBase]:
    """An earlier file is replaced only once there are runs to replace it with."""
    if out is None:
        yield sys.stdout.buffer
        return
    if out.is_dir() or not out.parent.is_dir():
        raise InputError(f"{out}: cannot be written, as it is a folder or its folder does not exist")
    if out.exists() and not out.is_file():  # a pipe or a device
        with out.open("wb") as file:
            yield file
        return
    draft = out.with_name(f".{out.name}.{os.getpid()}")
    try:
        with gzip.open(draft, "wb") if out.suffix == ".gz" else draft.open("wb") as file:
            yield file
        if runs.count:
            draft.replace(out)
    finally:
        draft.unlink(missing_ok=True)
