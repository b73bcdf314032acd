"""Arguments that several commands share."""

from collections.abc import Iterator, Sequence
from pathlib import Path
from typing import Annotated

import typer

from offrail.cli.progress import ProgressLine
from offrail.cli.terminal import complain
from offrail.engine.config import DEFAULT_FILE, Config
from offrail.engine.engine import Engine
from offrail.formats.files import FORMATS, BadInput, Reading
from offrail.learned.profile import Profile
from offrail.model.errors import InputError
from offrail.model.events import Recording

PathsArgument = Annotated[list[str], typer.Argument(metavar="PATH...", help="Files or folders; - is standard input.")]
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


class InputRuns:
    """The runs in some paths. Bad input is reported as it is met and counted in `bad`; then the exit code is 2."""

    def __init__(self, paths: Sequence[str], input_format: str | None = None) -> None:
        self._paths = paths
        self._input_format = input_format
        self._reading: Reading | None = None
        self.progress = ProgressLine(lambda: self._reading.share_read() if self._reading else None)
        self.count = 0
        self.bad = 0

    def __iter__(self) -> Iterator[Recording]:
        self._reading = Reading(self._paths, self._input_format, lambda: self.progress.show(self.count))
        try:
            for item in self._reading:
                if isinstance(item, BadInput):
                    self.bad += 1
                    self.progress.clear()
                    complain(f"{item.source}: {item.cause}")
                else:
                    self.count += 1
                    yield item
        finally:
            self.progress.clear()
