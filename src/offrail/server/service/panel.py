"""Buttons that the program which starts a server puts at the top of the Fleet page."""

from collections.abc import Callable, Sequence
from typing import NamedTuple


class Pressed(NamedTuple):
    """What the person is told, and the run or else the agent to look at. The run need not have arrived yet."""

    message: str
    run: str | None = None
    agent: str | None = None
    page: str = "/"  # on which to look at the agent


class Button(NamedTuple):
    """``press`` is called in a thread and may block. The message of an `OffrailError` that it raises is shown."""

    label: str
    description: str
    press: Callable[[], Pressed]


class Panel(NamedTuple):
    title: str
    explanation: str
    buttons: Sequence[Button]
    note: str = ""  # at the top of every page
