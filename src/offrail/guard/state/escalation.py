"""The packet that hands a failed run to a person."""

from collections.abc import Iterator, Sequence
from typing import Any

from msgspec import structs

from offrail.footprint.run import RunView
from offrail.footprint.steps import Step
from offrail.guard.ledger import DONE, Ledger, WriteState
from offrail.guard.state.context import RunContext
from offrail.guard.stops import Escalation
from offrail.model.findings import Finding, Severity
from offrail.model.wire import Repair

_STEPS_SHOWN = 5
_CALLS_SHOWN = 10
_WRITES_SHOWN = 50
_QUOTE_CHARS = 300


def escalate(
    view: RunView, run: RunContext, ledger: Ledger, repairs: Sequence[Repair], reason: str, cause: Finding | None
) -> Escalation:
    totals = view.totals
    evidence = [finding for finding in totals.findings if finding.severity is not Severity.INFO and finding != cause]
    if cause is not None:
        evidence.insert(0, cause)
    context = {
        "task": run.info.task,
        "parent": run.info.parent,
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
            "arguments": view.quote(run.serializer.text(write.arguments), _QUOTE_CHARS),
            "state": str(write.state),
        }
        for write in dict.fromkeys((*ledger.unsettled(), *ledger.writes[-_WRITES_SHOWN:]))
    )
    tried = tuple(structs.asdict(repair) for repair in repairs)
    next_steps = tuple(dict.fromkeys(_next_steps(run, ledger, evidence)))
    return Escalation(run.info.id, run.info.agent, reason, context, tuple(evidence), writes, tried, next_steps)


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


def _next_steps(run: RunContext, ledger: Ledger, evidence: list[Finding]) -> Iterator[str]:
    """The safe ones first: what must be looked at before anything is run again."""
    for write in ledger.writes:
        if write.state is WriteState.PARTIAL:
            yield f"Finish or undo the partial write {write.id} ({write.tool}) by hand."
        elif write.state in (WriteState.UNKNOWN, WriteState.EXECUTED):
            yield f"Find out whether the write {write.id} ({write.tool}) happened. Do not run the task again before."
    if done := sorted({write.tool for write in ledger.writes if write.state in DONE}):
        yield f"These writes took effect, and running the task again would repeat them: {', '.join(done)}."
    elif not ledger.changes:
        yield "No known write took effect."
    for finding in evidence:
        check = run.engine.checks.get(finding.rule)
        if check is not None and check.advice:
            yield check.advice_for(finding)
