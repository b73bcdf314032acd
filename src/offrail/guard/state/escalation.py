"""The packet that hands a failed run to a person."""

from collections.abc import Iterator
from typing import TYPE_CHECKING, Any

from msgspec import structs

from offrail.footprint.run import RunView
from offrail.footprint.steps import Step
from offrail.guard.ledger import DONE, WriteState
from offrail.guard.stops import Escalation
from offrail.model.findings import Finding, Severity

if TYPE_CHECKING:
    from offrail.guard.state.run_state import RunState

_STEPS_SHOWN = 5
_CALLS_SHOWN = 10
_WRITES_SHOWN = 50
_QUOTE_CHARS = 300


def escalate(state: "RunState", reason: str, cause: Finding | None) -> Escalation:
    view, totals = state.view, state.monitor.totals
    evidence = [finding for finding in totals.findings if finding.severity is not Severity.INFO and finding != cause]
    if cause is not None:
        evidence.insert(0, cause)
    context = {
        "task": state.info.task,
        "parent": state.info.parent,
        "request": view.quote(view.lane.request, 2 * _QUOTE_CHARS),
        "last_steps": [_step(view, step) for step in view.lane.recent[-_STEPS_SHOWN:]],
        "steps": totals.steps,
        "tool_calls": totals.calls,
        "tokens": totals.input_tokens + totals.output_tokens,
        "usd": totals.usd,
    }
    writes = tuple(
        {
            "id": write.id,
            "tool": write.tool,
            "arguments": view.quote(state.spelling.text(write.arguments), _QUOTE_CHARS),
            "state": str(write.state),
        }
        for write in dict.fromkeys((*state.ledger.unsettled(), *state.ledger.writes[-_WRITES_SHOWN:]))
    )
    repairs = tuple(structs.asdict(repair) for repair in state.repairs)
    next_steps = tuple(dict.fromkeys(_next_steps(state, evidence)))
    return Escalation(state.info.id, state.info.agent, reason, context, tuple(evidence), writes, repairs, next_steps)


def _step(view: RunView, step: Step) -> dict[str, Any]:
    calls = [
        {
            "tool": call.tool,
            "arguments": view.quote(call.arguments, _QUOTE_CHARS),
            "result": view.quote(call.result, _QUOTE_CHARS),
            "status": call.status and str(call.status),
        }
        for call in step.calls[:_CALLS_SHOWN]
    ]
    return {"step": step.index, "text": step.text and view.quote(step.text, _QUOTE_CHARS), "calls": calls}


def _next_steps(state: "RunState", evidence: list[Finding]) -> Iterator[str]:
    """The safe ones first: what must be looked at before anything is run again."""
    for write in state.ledger.writes:
        if write.state is WriteState.PARTIAL:
            yield f"Finish or undo the partial write {write.id} ({write.tool}) by hand."
        elif write.state in (WriteState.UNKNOWN, WriteState.EXECUTED):
            yield f"Find out whether the write {write.id} ({write.tool}) happened. Do not run the task again before."
    if done := sorted({write.tool for write in state.ledger.writes if write.state in DONE}):
        yield f"These writes took effect, and running the task again would repeat them: {', '.join(done)}."
    elif not state.ledger.changes:
        yield "No known write took effect."
    for finding in evidence:
        check = state.engine.checks.get(finding.rule)
        if check is not None and check.advice:
            yield check.advice
