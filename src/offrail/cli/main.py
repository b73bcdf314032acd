"""The ``offrail`` command. Exit 0: nothing found; 1: an alarm, drift or a regression; 2: bad usage or input."""

import gc
import os
import sys
from importlib import import_module
from typing import Annotated, Any

import typer
from typer.core import TyperGroup

from offrail.cli.app import new_app
from offrail.model.errors import OffrailError

_OBJECTS_BETWEEN_COLLECTIONS = 100_000
_CLOSED_PIPE = 141  # what a shell reports for SIGPIPE

# Each lives in the module of its name, as a function `command` or a Typer `app`, and is imported only when used.
# Those modules import what needs an extra inside their functions, so that --help works on a base install.
COMMANDS = (
    "problems",
    "check",
    "show",
    "rules",
    "convert",
    "fit",
    "profile",
    "backtest",
    "drift",
    "eval",
    "ground",
    "drill",
    "serve",
    "import",
    "status",
    "run",
    "tail",
    "hooks",
    "db",
    "demo",
)


class _Commands(TyperGroup):
    def list_commands(self, ctx: Any) -> list[str]:
        return list(COMMANDS)

    def invoke(self, ctx: Any) -> Any:
        try:
            return super().invoke(ctx)
        except BrokenPipeError:
            # The reader has left, as `head` does. Typer would exit with 1, which here means an alarm.
            os.dup2(os.open(os.devnull, os.O_WRONLY), sys.stdout.fileno())
            raise typer.Exit(_CLOSED_PIPE) from None

    def get_command(self, ctx: Any, cmd_name: str) -> Any:
        if cmd_name not in COMMANDS:
            return None
        module = import_module(f"offrail.cli.{cmd_name}")
        if hasattr(module, "app"):
            command = typer.main.get_command(module.app)
        else:
            single = new_app()
            single.command(cmd_name)(module.command)
            command = typer.main.get_command(single)
        command.name = cmd_name
        command.short_help = (command.help or "").partition("\n")[0]  # or the list of commands cuts it short
        return command


app = new_app(cls=_Commands, no_args_is_help=True, pretty_exceptions_enable=False)


def _print_version(wanted: bool) -> None:
    if wanted:
        from importlib.metadata import version

        print(f"offrail {version('offrail')}")
        raise typer.Exit


@app.callback()
def _offrail(
    version: Annotated[
        bool, typer.Option("--version", callback=_print_version, is_eager=True, help="Print the version.")
    ] = False,
) -> None:
    """See when an LLM agent goes off the rails, and why."""


def main() -> None:
    # One step's arithmetic is far too small to share out, and idle BLAS threads spin.
    os.environ.setdefault("OPENBLAS_NUM_THREADS", "1")
    # Checking makes many short-lived objects and no cycles, so the collector's frequent passes find nothing.
    gc.set_threshold(_OBJECTS_BETWEEN_COLLECTIONS)
    try:
        app(prog_name="offrail")
    except (OffrailError, OSError) as error:
        from offrail.cli.terminal import complain

        complain(str(error))
        sys.exit(2)
    finally:
        gc.freeze()  # or else the interpreter searches everything for cycles as it ends
