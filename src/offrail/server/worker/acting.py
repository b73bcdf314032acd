"""What the server does about findings, and how a halt and a budget reach over a run's children."""

from collections.abc import Callable, Iterable, Sequence

from offrail.engine.hints import describe, hint
from offrail.engine.policy import decide, remedy
from offrail.footprint.plan import Plan
from offrail.model.config.guard import Remedy
from offrail.model.events import Event
from offrail.model.findings import Action, Finding, Severity
from offrail.model.wire import Approval, Halt, Note, Nudge, Signal
from offrail.server.service.fleet_transaction import FleetTransaction
from offrail.store.runs import directives
from offrail.store.runs.directives import Order, directive_id, halt_family
from offrail.store.runs.families import Member, ancestors, descendants
from offrail.store.runs.findings import add_findings, run_findings
from offrail.store.runs.run_rows import RunRow
from offrail.store.runs.runs import get_run

# The limits of `[budget]` that add up over a family.
_SPENT: dict[str, Callable[[Member], float]] = {
    "steps": lambda run: run.steps,
    "calls": lambda run: run.tool_calls,
    "tokens": lambda run: run.input_tokens + run.output_tokens,
    "usd": lambda run: run.cost_usd or 0.0,
}


def enforce(transaction: FleetTransaction, row: RunRow, fresh: Sequence[Finding]) -> None:
    if transaction.settings.mode != "enforce" or not fresh:
        return
    engine = transaction.service.engines.get(row.profile)
    plan = engine.ruleset(row.verdict.agent, row.verdict.task).plan
    if row.source == "hook":
        refused = [finding for finding in fresh if _refuses_call(plan, finding)]
        for finding in refused:
            name, text = directive_id(Action.REPAIR, row.id, finding.id), describe(finding, engine.checks)
            refusal = Nudge(name, row.id, f"This call was not run. {text}", finding.evidence["call_id"])
            directives.issue(transaction.connection, [Order(refusal, row.service, row.instance, transaction.now)])
        fresh = [finding for finding in fresh if finding not in refused]
    decision = decide(plan, fresh)
    cause = decision.cause
    if cause is None:
        return
    if decision.action is Action.HALT:
        halt_family(transaction.connection, row.id, _reason(cause), transaction.now)
    # A guard repairs and holds by itself, and sooner.
    elif row.outcome == "open" and row.source != "guard" and decision.action > Action.WARN:
        name = directive_id(decision.action, row.id, cause.id)
        text = hint("located", [cause], engine.checks) or ""
        asks = decision.action is Action.HOLD and row.source == "hook"
        directive = Approval(name, row.id, reason=_reason(cause)) if asks else Nudge(name, row.id, text)
        directives.issue(transaction.connection, [Order(directive, row.service, row.instance, transaction.now)])


def _refuses_call(plan: Plan, finding: Finding) -> bool:
    declared = finding.rule.startswith("contract.") and "call_id" in finding.evidence
    return declared and remedy(plan, finding) is Remedy.DENY


def pass_on_halts(transaction: FleetTransaction, rows: Iterable[RunRow]) -> None:
    """A child that turns up after its parent was halted is halted too."""
    children = [row for row in rows if row.parent is not None and row.outcome == "open"]
    halts = directives.halts(transaction.connection, {name for row in children for name in (row.id, str(row.parent))})
    for row in children:
        order = halts.get(str(row.parent))
        if order is not None and isinstance(order.directive, Halt) and row.id not in halts:
            halt_family(transaction.connection, row.id, order.directive.reason, transaction.now)


def hold_family_to_budgets(transaction: FleetTransaction, row: RunRow) -> None:
    """Children in other processes each see only their own spending."""
    for head in ancestors(transaction.connection, row.id):
        budget = transaction.service.engines.base.ruleset(head.agent, head.task).plan.settings.budget
        limits = {name: limit for name in _SPENT if (limit := getattr(budget, name)) is not None}
        family = descendants(transaction.connection, head.id) if limits else []
        for name, limit in limits.items():
            if len(family) > 1 and (spent := sum(map(_SPENT[name], family))) > limit:
                _overspent(transaction, head, name, spent, limit)


def session_went_on(transaction: FleetTransaction, row: RunRow, entries: Sequence[Event | Note]) -> None:
    """A session has stopped when its turn ends. A new prompt means that a person has taken over, and lifts the halt."""
    if not any(isinstance(entry, Signal) and entry.kind == "idle" for entry in entries):
        return
    directives.confirm_ended(transaction.connection, [row.id], transaction.now, "the turn ended")
    spent = any(f.rule.startswith("budget.") and f.severity is Severity.CRITICAL for f in row.verdict.findings)
    if not spent and any(isinstance(entry, Signal) and entry.kind == "progress" for entry in entries):
        directives.lift_halts(transaction.connection, row.id, transaction.now)


def _overspent(transaction: FleetTransaction, head: Member, name: str, spent: float, limit: float) -> None:
    rule = f"budget.{name}"
    plan = transaction.service.engines.base.ruleset(head.agent, head.task).plan
    stored = [item.finding for item in run_findings(transaction.connection, head.id)]
    if plan.tuning(rule).mute or any(f.rule == rule and f.severity is Severity.CRITICAL for f in stored):
        return
    message = f"The run and its child runs have used {spent:.6g} against a `{rule}` of {limit:.6g}."
    evidence = {"amount": spent, "limit": limit}
    step = max(head.steps - 1, 0)
    finding = Finding(
        f"family-{name}", rule, step, Severity.CRITICAL, "exact", message, at=transaction.now, evidence=evidence
    )
    add_findings(transaction.connection, head.id, [finding], "server")
    transaction.finding(get_run(transaction.connection, head.id), finding)
    if transaction.settings.mode == "enforce" and decide(plan, [finding]).action is Action.HALT:
        halt_family(transaction.connection, head.id, _reason(finding), transaction.now)


def _reason(finding: Finding) -> str:
    return f"{finding.rule} at step {finding.step}: {finding.message}"
