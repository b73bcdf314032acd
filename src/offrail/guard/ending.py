"""How a run ends: its outcome, what is still open then, and its verdict."""

from offrail.guard.gate.writes import WriteGate
from offrail.guard.ledger import WriteCause, is_pause
from offrail.guard.recovery import Recovery
from offrail.guard.state.run_state import RunState
from offrail.guard.stops import Halted
from offrail.model.events import Data, Outcome, RunEnded
from offrail.model.findings import NotChecked, Verdict


def outcome_of(state: RunState, error: BaseException | None, flawed: bool) -> Outcome | None:
    """None if it is paused for a person. A run is ``flawed`` if its answer needed a repair and got none."""
    if state.enforcement.halted is not None or isinstance(error, Halted):
        return "halted"
    if error is None or (isinstance(error, SystemExit) and not error.code):
        return "failed" if flawed else "completed"
    if is_pause(error):
        return None
    return "failed" if isinstance(error, Exception | SystemExit) else "abandoned"


def ends_gracefully(state: RunState, error: Halted) -> bool:
    """A halt from above goes on up, so that the parent's block ends too."""
    parent = state.tree.parent
    if not state.context.enforce or state.context.settings.halt_reply is None:
        return False
    if parent is not None and parent.enforcement.halted is not None:
        return False
    state.halt(error.reason, error.finding)  # for an uncaught denial, or a child's halt
    halted = state.enforcement.halted
    return halted is not None and halted.reply is not None


def conclude(recovery: Recovery, writes: WriteGate, outcome: Outcome | None, flawed: bool) -> Verdict:
    """The run's lock is held."""
    state = recovery.state
    enforcement, is_root = state.enforcement, state.tree.parent is None
    state.tree.account.reserved = None
    state.feed(RunEnded(outcome, at=state.context.clock()))
    recovery.conclude(outcome == "completed")
    totals = state.monitor.totals
    if is_root and totals.steps and Data.USAGE in totals.absent and not state.tree.account.total.tokens:
        state.warn_if_unmeasured(usage=False, price=False)  # only its tools were guarded
    if enforcement.escalation is None and flawed and enforcement.flaws:
        cause = max((finding for _, finding in enforcement.flaws), key=lambda finding: finding.severity.rank)
        state.escalate(f"The final answer was not repaired. {cause.rule}: {cause.message}", cause)
    if is_root:
        for write in state.writes.ledger.writes:
            writes.move(write, WriteCause.RUN_ENDED)
    return state.monitor.verdict()


def unchecked(run_id: str) -> Verdict:
    return Verdict(run_id, False, 0.0, None, 0, 0, 0, 0, (), (NotChecked("*", "the guard had a fault"),))
