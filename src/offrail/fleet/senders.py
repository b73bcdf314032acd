"""The clients that speak for one instance: a guard, a supervisor, a span processor. Each has a stream of its own."""

from msgspec import Struct

from offrail.model.bounded import keep_newest

SENDERS_KEPT = 16


class Sender(Struct, frozen=True, array_like=True):
    heard: float
    halts: bool | None  # None if it has not said


class Senders(Struct, omit_defaults=True):
    streams: dict[str, Sender] = {}

    @property
    def can_halt(self) -> bool:
        """Whether any of them may carry out a halt."""
        return any(sender.halts is not False for sender in self.streams.values())

    def hear(self, stream: str, halts: bool | None, now: float) -> None:
        self.streams.pop(stream, None)
        self.streams[stream] = Sender(now, halts)
        keep_newest(self.streams, SENDERS_KEPT)

    def forget(self, before: float) -> bool:
        """Drop those not heard since then, but never the last. True if there were any."""
        silent = [stream for stream, sender in list(self.streams.items())[:-1] if sender.heard < before]
        for stream in silent:
            del self.streams[stream]
        return bool(silent)
