"""What the policy has decided about a run so far."""

from collections.abc import Callable

from msgspec import structs

from offrail.guard.stops import Escalation, Halted
from offrail.model.config.guard import Remedy
from offrail.model.findings import Finding
from offrail.model.wire import Repair

_FLAWS_KEPT = 64


class Enforcement:
    __slots__ = ("escalation", "flaws", "halted", "hold", "repairs")

    def __init__(self, halted: Halted | None) -> None:
        self.flaws: list[tuple[Remedy, Finding]] = []  # findings that wait for a repair
        self.hold: Finding | None = None  # the finding for which a person must approve the next call
        self.repairs: list[Repair] = []
        self.halted = halted
        self.escalation: Escalation | None = None

    def add_flaw(self, remedy: Remedy, finding: Finding) -> None:
        self.flaws.append((remedy, finding))
        del self.flaws[:-_FLAWS_KEPT]

    def keep_flaws(self, wanted: Callable[[Finding], bool]) -> None:
        self.flaws = [flaw for flaw in self.flaws if wanted(flaw[1])]

    def take_flaws(self) -> list[tuple[Remedy, Finding]]:
        flaws, self.flaws = self.flaws, []
        return flaws

    def hold_for(self, finding: Finding) -> None:
        self.hold = self.hold or finding

    def lift_hold(self, finding: Finding) -> bool:
        """False if it was lifted before: the calls of one batch may all wait for the same finding."""
        if self.hold is not finding:
            return False
        self.hold = None
        return True

    def add_repair(self, cause: Finding, hint: str) -> Repair:
        self.repairs.append(Repair(len(self.repairs) + 1, cause.rule, hint, cause.step))
        return self.repairs[-1]

    def settle_repair(self, index: int, recovered: bool) -> Repair:
        self.repairs[index] = structs.replace(self.repairs[index], outcome="recovered" if recovered else "failed")
        return self.repairs[index]

    def stop(self, halted: Halted) -> None:
        self.halted = self.halted or halted

    def escalate(self, packet: Escalation) -> None:
        self.escalation = packet
        if self.halted is not None:
            self.halted.escalation = packet
