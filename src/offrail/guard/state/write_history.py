"""What a run knows of its own writes and of those before it."""

from offrail.guard.ledger import Ledger


class WriteHistory:
    __slots__ = ("ledger", "resumed")

    def __init__(self, parent: "WriteHistory | None") -> None:
        self.ledger: Ledger = parent.ledger if parent else Ledger()
        self.resumed = False  # the run goes on from one that an error ended

    def resume(self, earlier: "WriteHistory") -> None:
        self.resumed = True
        for write in list(earlier.ledger.doubted):
            if write not in self.ledger.doubted:
                self.ledger.adopt(write)
