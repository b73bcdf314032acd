"""Arguments that several commands share."""

import os
import re
from collections.abc import Callable, Iterable, Iterator, Sequence
from pathlib import Path
from typing import Annotated, TypeVar

import typer

from offrail.cli.parallel import read_ahead
from offrail.cli.progress import ProgressLine
from offrail.cli.terminal import complain, counted
from offrail.engine.config import DEFAULT_FILE, Config
from offrail.engine.engine import Engine
from offrail.engine.sessions import Watcher
from offrail.formats.files import FORMATS, BadInput, Reading
from offrail.formats.local import find_logs
from offrail.learned.profile import Profile
from offrail.model.errors import InputError
from offrail.model.events import Recording

T = TypeVar("T")

_PLACE_IN_FILE = re.compile(r"(?::\d+)?(?:\[\d+\])*$")
_TRACE_ID = re.compile(r"[0-9a-f]{32}")

PathsArgument = Annotated[list[str], typer.Argument(metavar="PATH...", help="Files or folders; - is standard input.")]
OptionalPaths = Annotated[
    list[str] | None, typer.Argument(metavar="PATH...", help="Files or folders; - is standard input.")
]
LocalOption = Annotated[bool, typer.Option("--local", help="Read the logs of the coding agents on this machine.")]
ConfigOption = Annotated[
    Path | None, typer.Option("--config", metavar="FILE", help=f"Default: {DEFAULT_FILE}, if there is one here.")
]
ProfileOption = Annotated[Path | None, typer.Option("--profile", metavar="FILE", help="A profile from `offrail fit`.")]
InputFormatOption = Annotated[
    str | None,
    typer.Option("--input-format", metavar="NAME", help=f"One of {', '.join(FORMATS)}. Default: told by content."),
]


def _report_file(path: Path | None) -> Path | None:
    """Checked before the work begins. Whoever forgets the name must not lose the run file that comes next."""
    if path is not None and (path.is_dir() or not path.parent.is_dir()):
        raise InputError(f"{path}: cannot write a file there")
    if path is not None and path.is_file() and path.suffix.lower() not in (".html", ".htm"):
        raise InputError(f"{path}: --html replaces only a file that ends in .html")
    return path


HtmlOption = Annotated[
    Path | None,
    typer.Option("--html", metavar="FILE", callback=_report_file, help="Also write a self-contained report."),
]


def load_config(path: Path | None) -> Config:
    if path is None and not Path(DEFAULT_FILE).is_file():
        return Config()
    return Config.load(path or DEFAULT_FILE)


def load_engine(config: Path | None, profile: Path | None = None) -> Engine:
    return Engine(load_config(config), Profile.load(profile) if profile else None)


def paths_to_read(paths: Sequence[str] | None, local: bool) -> list[str]:
    """With ``local``, each log folder is named on standard error."""
    if not local:
        if not paths:
            raise InputError("name some files or folders, or give --local for the logs of your coding agents")
        return list(paths)
    found = find_logs(Path.home(), os.environ)
    for agent, folder, files in found:
        complain(f"reading {counted(len(files), 'log')} of {agent} in {folder}")
    if not found and not paths:
        raise InputError(f"--local: no coding agent that offrail knows has logs under {Path.home()}; name a path")
    return [*(paths or ()), *(str(file) for logs in found for file in logs.files if file.stat().st_size)]


class InputRuns:
    """The runs in some paths. Bad input is reported as it is met and counted in `bad`; then the exit code is 2."""

    def __init__(self, paths: Sequence[str], input_format: str | None = None) -> None:
        self._paths = paths
        self._input_format = input_format
        self._reading: Reading | None = None
        self.progress = ProgressLine(lambda: self._reading.share_read() if self._reading else None)
        self.live = "-" in paths
        self.count = 0
        self.bad = 0

    def path_of(self, recording: Recording) -> str | None:
        """Where `offrail show` finds a run. None for standard input, which cannot be read again."""
        file = _PLACE_IN_FILE.sub("", recording.source)
        if not _TRACE_ID.fullmatch(recording.info.id) and os.path.isfile(file):  # a trace may span several files
            return file
        return max((path for path in self._paths if recording.source.startswith(path)), key=len, default=None)

    def __iter__(self) -> Iterator[Recording]:
        return self._counted(iter)

    def summaries(self, watcher: Watcher[T], *, live: bool = False) -> Iterator[T]:
        """Check the runs, on every core if there are many files."""
        return watcher.summaries(self._counted(lambda reading: read_ahead(reading, watcher, self._tick)), live=live)

    def _tick(self) -> None:
        self.progress.show(self.count)

    def _counted(self, read: Callable[[Reading], Iterable[T | BadInput]]) -> Iterator[T]:
        self._reading = Reading(self._paths, self._input_format, self._tick)
        try:
            for item in read(self._reading):
                if isinstance(item, BadInput):
                    self.bad += 1
                    self.progress.clear()
                    complain(f"{item.source}: {item.cause}")
                else:
                    self.count += 1
                    yield item
        finally:
            self.progress.clear()
