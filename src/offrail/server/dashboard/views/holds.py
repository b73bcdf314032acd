"""Held calls, each with what is known of the process that waits for the answer."""

from collections.abc import Iterable
from typing import NamedTuple

from sqlalchemy import Connection

from offrail.fleet.liveness import State
from offrail.store.fleet.instances import read_instances
from offrail.store.runs.holds import Hold


class HoldCard(NamedTuple):
    hold: Hold
    doubt: str | None  # why an answer may reach nobody


def hold_cards(connection: Connection, holds: Iterable[Hold], now: float) -> list[HoldCard]:
    """Oldest first, so that a new call comes last."""
    waiting = sorted((hold for hold in holds if hold.state == "waiting"), key=lambda hold: hold.held_at)
    return [HoldCard(hold, _doubt(connection, hold, now)) for hold in waiting]


def _doubt(connection: Connection, hold: Hold, now: float) -> str | None:
    row = read_instances(connection, hold.agent, [hold.instance]).get(hold.instance)
    if row is None or row.liveness.state is State.OFFLINE:
        return "The process that asked is offline."
    if row.liveness.state is State.UNKNOWN:
        return "The process that asked has fallen silent."
    if hold.expires_at is not None and hold.expires_at < now:
        return "The process that asked should have given up waiting by now."
    return None
