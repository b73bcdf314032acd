"""offrail status"""

import sys
from collections import Counter
from typing import Annotated, Literal
from urllib.parse import urlencode

import msgspec
import typer
from rich.console import Console
from rich.table import Column, Table
from rich.text import Text

from offrail.cli.reporter import ServerOption
from offrail.cli.terminal import printable
from offrail.client.link import Link
from offrail.fleet.liveness import State, View
from offrail.fleet.open_run import spoken
from offrail.model.errors import OffrailError

PAGE_ITEMS = 500
TIMEOUT_S = 30.0
ROWS = 50

# In the order in which they need attention.
_STYLES = {
    State.STUCK: "bold red",
    State.OFFLINE: "red",
    State.POSSIBLY_STUCK: "yellow",
    State.WAITING: "cyan",
    State.UNKNOWN: "dim",
    State.BUSY: "green",
    State.IDLE: "",
}


class _Page(msgspec.Struct):
    items: list[View]
    next: str | None = None


class _ErrorReply(msgspec.Struct):
    detail: str


def command(
    server: ServerOption = None,
    agent: Annotated[str | None, typer.Option(metavar="NAME", help="Only this agent.")] = None,
    everything: Annotated[bool, typer.Option("--all", help="Every row, clean exits included.")] = False,
    output: Annotated[Literal["table", "json"], typer.Option("--format")] = "table",
) -> None:
    """Show the fleet, worst first. Exit 1 if an instance is stuck, or offline with no clean exit."""
    link = Link(server)
    views = [view for view in _fetch(link) if agent in (None, view.agent)]
    views.sort(key=lambda view: (view.clean_exit, list(_STYLES).index(view.state), view.agent, view.instance))
    if output == "json":
        sys.stdout.buffer.write(msgspec.json.encode({"items": views}) + b"\n")
    elif views:
        _show(views, everything)
    else:
        print(printable(f"{link.url} has not heard from {agent or 'any agent'} yet."))
    raise typer.Exit(int(any(view.state in (State.STUCK, State.OFFLINE) and not view.clean_exit for view in views)))


def _fetch(link: Link) -> list[View]:
    views: list[View] = []
    query: dict[str, str | int] = {"limit": PAGE_ITEMS}
    while True:
        try:
            response = link.request(f"/api/v1/agents?{urlencode(query)}", timeout_s=TIMEOUT_S)
        except OSError as error:
            cause = error.strerror or error
            raise OffrailError(f"no server answers at {link.url} ({cause}); start one with `offrail serve`") from None
        try:
            if response.status != 200:
                cause = msgspec.json.decode(response.body, type=_ErrorReply).detail
                advice = "; set OFFRAIL_TOKEN to a token with the read scope" if "token" in cause else ""
                raise OffrailError(f"{link.url} answered {response.status}: {cause}{advice}")
            page = msgspec.json.decode(response.body, type=_Page)
        except ValueError:
            raise OffrailError(f"{link.url} did not answer as an offrail server (status {response.status})") from None
        views += page.items
        if page.next is None:
            return views
        query["cursor"] = page.next


def _show(views: list[View], everything: bool) -> None:
    shown = views if everything else [view for view in views if not view.clean_exit][:ROWS]
    columns = [Column("Agent", overflow="fold"), Column("Instance", overflow="fold"), Column("State", no_wrap=True)]
    table = Table(*columns, Column("Sure", justify="right"), "Why", "Last heard", box=None, pad_edge=False)
    for view in shown:
        why = view.reason
        if view.state is State.UNKNOWN and view.last_confirmed is not None:
            why += f"; last confirmed {view.last_confirmed}"
        heard = [
            f"{source} {spoken(age)}" + (" (shut out)" if source in view.shut_out else "")
            for source, age in view.ages.items()
        ]
        state = view.state + (" (stale)" if view.stale and view.state is not State.UNKNOWN else "")
        table.add_row(
            Text(printable(view.agent)),
            Text(printable(view.instance)),
            Text(state, "dim" if view.clean_exit else _STYLES[view.state]),
            f"{view.confidence:.0%}",
            Text(printable(" ".join(why.split()))),
            ", ".join(heard),
        )
    console = Console(highlight=False)
    if shown:
        console.print(table)
    counts = Counter("exited cleanly" if view.clean_exit else view.state.lower().replace("_", " ") for view in views)
    summary = ", ".join(f"{count} {state}" for state, count in counts.items())
    console.print(summary + (f". {len(views) - len(shown)} not shown; see --all." if len(shown) < len(views) else "."))
