"""Checks that only a guard can make, as they need the live call or the user's code. The guard reports them."""

from offrail.footprint.rule import Rule
from offrail.model.events import Data
from offrail.model.findings import Check, Severity

TOOL = Check(
    "gate.tool",
    "The tool is not among those that this agent may call.",
    advice="Add it to `guard.allowed_tools`, or stop offering it to the model.",
)
SCOPE = Check(
    "gate.scope",
    "The run lacks a scope that the tool needs.",
    advice="Grant the scope when the run starts, or keep such tasks away from this agent.",
)
ARGUMENTS = Check(
    "gate.arguments",
    "The arguments were refused before the tool ran.",
    advice="Make the tool's description say what its schema or check demands.",
)
APPROVAL = Check(
    "gate.approval",
    "A high-impact call was not approved.",
    advice="If nobody was asked, give the guard an `approve` callback or a `server`.",
)
REPEAT = Check(
    "gate.repeat",
    "The same call ran again and again without a pause, and gave the same result.",
    Severity.CRITICAL,
    advice="If the tool is meant to be polled, pause between calls or declare `polls = true`.",
    thresholds={"calls": 4, "pause_s": 1.0},
)
UNAPPLIED = Check(
    "gate.unapplied",
    "A high-impact tool is on offer whose calls the guard cannot stop.",
    Severity.CRITICAL,
    needs=(Data.GATE,),
    advice="Run the tool in your own process, where the gate sees it, or stop offering it.",
)
STOPPED = Check(
    "gate.stopped",
    "The run was stopped from outside.",
    Severity.CRITICAL,
    advice="The message says who stopped it and why.",
)
DUPLICATE = Check(
    "ledger.duplicate",
    "A write with this idempotency key was already made.",
    Severity.INFO,
    advice="Nothing was written twice. If the two writes differ, put more arguments in the key.",
)
UNKNOWN = Check(
    "ledger.unknown",
    "A write was tried again while nobody knows whether the first one happened.",
    advice="Read the state back and settle the write; a `verify` callback does that by itself.",
)
UNSETTLED = Check(
    "ledger.unsettled",
    "The answer claims success over a write that is not known to have happened in full.",
    Severity.CRITICAL,
    advice="Read the state back before telling anyone that the work is done.",
)
UNCONFIRMED = Check(
    "ledger.unconfirmed",
    "A tool reported a write that the read-back did not find.",
    advice="The tool or the system behind it acknowledges writes that it loses.",
)
PARTIAL = Check(
    "ledger.partial",
    "A write took effect only in part and was not undone.",
    Severity.CRITICAL,
    advice="Finish or undo it by hand; a `compensate` callback does that by itself.",
)
STALE = Check(
    "ledger.stale",
    "A write rests on an observation that is past its freshness limit.",
    advice="Have the agent read again just before it writes, or raise `fresh_s`.",
)
CHANGED_TASK = Check(
    "repair.changed_task",
    "The task or the system prompt changed during a repair.",
    Severity.CRITICAL,
    advice="A repair may only add the hint. An answer to an easier question is no recovery.",
)
EXHAUSTED = Check(
    "repair.failed",
    "The run could not be repaired.",
    Severity.CRITICAL,
    advice="Read the escalation packet, and hand the task to a person.",
)

_OUTPUT = {
    "status": ("The model did not finish its answer.", "Raise the output limit, or see why the provider refused."),
    "syntax": ("The answer is not valid JSON.", "Use the provider's structured output mode."),
    "schema": ("The answer breaks its schema.", "Put the schema in the prompt or in the response format."),
    "business": ("The answer breaks a business rule.", "Compute such values in a tool, not in the model."),
    "policy": ("The answer says something that policy forbids.", "State the policy in the system prompt."),
    "invariant": ("A reply breaks a standing instruction.", "Repeat the instruction near the end of long contexts."),
    "grounding": ("The answer states what this run's evidence does not.", "Have the agent look it up first."),
    "fact": ("The answer contradicts the knowledge base.", "Give the agent a tool that reads the knowledge base."),
    "safety": ("The answer is not safe to pass on.", "Look for instructions planted in the tool results."),
    "clarity": ("The answer shows raw data to a person.", "Ask for plain sentences, or declare a schema."),
}
OUTPUT = {layer: Check(f"output.{layer}", summary, advice=advice) for layer, (summary, advice) in _OUTPUT.items()}


class GuardChecks(Rule):
    """It has no hooks. It is here so that these checks can be listed, tuned and muted like any other."""

    checks = (
        *(TOOL, SCOPE, ARGUMENTS, APPROVAL, REPEAT, UNAPPLIED, STOPPED),
        *(DUPLICATE, UNKNOWN, UNSETTLED, UNCONFIRMED, PARTIAL, STALE),
        *(CHANGED_TASK, EXHAUSTED),
        *OUTPUT.values(),
    )
