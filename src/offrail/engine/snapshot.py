"""A monitor's state as bytes. It only saves time: the events remain the record."""

import msgspec

from offrail.engine.corrections import BeforeAnswer
from offrail.footprint.run import Lane, Totals
from offrail.model.errors import OffrailError
from offrail.model.events import RunInfo

VERSION = 2


class StaleSnapshot(OffrailError):
    """The snapshot comes from other code or other rules. Replay the run's events."""


class MonitorSnapshot(msgspec.Struct):
    version: int
    info: RunInfo
    totals: Totals
    rules: tuple[str, ...]
    lanes: list[tuple[Lane, list[msgspec.Raw]]]
    faults: dict[str, str]
    before_answer: BeforeAnswer | None = None


encode = msgspec.msgpack.Encoder().encode


def decode_snapshot(content: bytes) -> MonitorSnapshot:
    try:
        snapshot = msgspec.msgpack.decode(content, type=MonitorSnapshot)
    except msgspec.DecodeError as error:
        raise StaleSnapshot(str(error)) from None
    if snapshot.version != VERSION:
        raise StaleSnapshot(f"snapshot version {snapshot.version}")
    return snapshot
