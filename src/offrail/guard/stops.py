"""How an enforcing guard says no."""

from typing import Any

from msgspec import Struct, to_builtins

from offrail.model.errors import OffrailError
from offrail.model.findings import Finding


class Escalation(Struct, frozen=True):
    """What a person needs to take over a run that the guard gave up on. Secrets in it are masked."""

    run: str
    agent: str | None
    reason: str
    context: dict[str, Any]  # the request, the last steps, and what was spent
    evidence: tuple[Finding, ...]
    writes: tuple[dict[str, Any], ...]  # each write, with its state in the ledger
    repairs: tuple[dict[str, Any], ...]
    next_steps: tuple[str, ...]
    version: int = 1

    def plain(self) -> dict[str, Any]:
        """The packet as dictionaries and lists, ready for JSON."""
        packet: dict[str, Any] = to_builtins(self)
        return packet


class Halted(OffrailError):
    """The guard stopped the run. Catching this does not undo it: each later call in the run raises it again."""

    reply: str | None = None  # `guard.halt_reply`: what to tell the end user, in place of raising this

    def __init__(self, reason: str, finding: Finding | None = None, escalation: Escalation | None = None) -> None:
        super().__init__(reason)
        self.reason = reason
        self.finding = finding
        self.escalation = escalation

    def again(self) -> "Halted":
        """A copy to raise, as one exception raised by many threads would collect all their tracebacks."""
        return type(self)(self.reason, self.finding, self.escalation).with_reply(self.reply)

    def with_reply(self, reply: str | None) -> "Halted":
        self.reply = reply
        return self


class Denied(Halted):
    """One call was refused and did not run. Catch this before `Halted` to give the model `text` and go on."""

    @property
    def text(self) -> str:
        return self.reason
