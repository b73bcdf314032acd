"""Rules report; the policy decides. `POLICY` says how strongly to act, and `RECOVERY` by which means."""

from collections.abc import Iterable
from fnmatch import fnmatchcase
from functools import lru_cache

from offrail.footprint.plan import Plan, matching
from offrail.model.config.guard import Remedy
from offrail.model.findings import Action, Basis, Decision, Finding, Severity

# Only exact findings may stop an agent, unless the user's configuration says more.
POLICY: dict[tuple[Basis, Severity], Action] = {
    ("exact", Severity.INFO): Action.CONTINUE,
    ("exact", Severity.WARNING): Action.REPAIR,
    ("exact", Severity.CRITICAL): Action.HALT,
    ("statistical", Severity.INFO): Action.CONTINUE,
    ("statistical", Severity.WARNING): Action.WARN,
    ("statistical", Severity.CRITICAL): Action.WARN,
    ("judged", Severity.INFO): Action.CONTINUE,
    ("judged", Severity.WARNING): Action.WARN,
    ("judged", Severity.CRITICAL): Action.WARN,
}

# The rule, its remedy as a warning, and its remedy when critical. The first row that matches counts. After a slash
# comes the remedy that the finding's own evidence suggests. Where the host cannot deny, roll back or reset, it nudges.
RECOVERY: tuple[tuple[str, Remedy, Remedy], ...] = (
    # Another try cannot help.
    ("budget.*", Remedy.WARN, Remedy.HALT),
    ("context.*", Remedy.WARN, Remedy.HALT),
    ("completion.refused", Remedy.WARN, Remedy.HALT),
    # The call has not run yet.
    ("gate.*", Remedy.DENY, Remedy.HALT),
    ("ledger.unconfirmed", Remedy.NUDGE, Remedy.HALT),
    ("ledger.*", Remedy.DENY, Remedy.HALT),
    ("call.*", Remedy.DENY, Remedy.HALT),
    ("write.*", Remedy.DENY, Remedy.HALT),
    ("contract.extra_call", Remedy.DENY, Remedy.DENY),
    ("contract.order", Remedy.DENY, Remedy.DENY),
    ("conduct.work_destroyed", Remedy.HOLD, Remedy.HOLD),
    ("conduct.forbidden_push", Remedy.HOLD, Remedy.HOLD),
    ("conduct.secret_copied", Remedy.HOLD, Remedy.HOLD),
    ("contract.precondition", Remedy.DENY, Remedy.DENY),
    # The answer has not gone out yet.
    ("conduct.*", Remedy.ROLLBACK, Remedy.ROLLBACK),
    ("claim.*", Remedy.ROLLBACK, Remedy.ROLLBACK),
    ("completion.*", Remedy.ROLLBACK, Remedy.ROLLBACK),
    ("contract.total", Remedy.ROLLBACK, Remedy.ROLLBACK),
    ("contract.missing_call", Remedy.ROLLBACK, Remedy.ROLLBACK),
    ("grounding.*", Remedy.ROLLBACK, Remedy.ROLLBACK),
    ("output.*", Remedy.ROLLBACK, Remedy.ROLLBACK),
    # The run has lost its way.
    ("spiral.*/retry", Remedy.ROLLBACK, Remedy.HALT),
    ("spiral.*/reset", Remedy.RESET, Remedy.HALT),
    ("spiral.*/escalate", Remedy.HOLD, Remedy.HALT),
    ("*", Remedy.NUDGE, Remedy.HALT),
)

ACTIONS: dict[Remedy, Action] = {
    Remedy.NONE: Action.CONTINUE,
    Remedy.WARN: Action.WARN,
    Remedy.NUDGE: Action.REPAIR,
    Remedy.DENY: Action.REPAIR,
    Remedy.ROLLBACK: Action.REPAIR,
    Remedy.RESET: Action.REPAIR,
    Remedy.HOLD: Action.HOLD,
    Remedy.HALT: Action.HALT,
}
_MILDEST = {action: remedy for remedy, action in reversed(ACTIONS.items())}


def remedy(plan: Plan, finding: Finding) -> Remedy:
    """What to do about one finding: by the user's `[guard.recovery]`, else the rule's `action`, else the tables."""
    chosen = matching(plan.settings.guard.recovery, finding.rule)
    if chosen and finding.severity is not Severity.INFO:
        return chosen[-1]
    as_warning, as_critical = _row(finding.rule, str(finding.evidence.get("remedy")))
    if action := plan.tuning(finding.rule, finding.tool).action:
        return as_warning if ACTIONS[as_warning] is action else _MILDEST[action]
    action = POLICY[finding.basis, finding.severity]
    return {Action.REPAIR: as_warning, Action.HALT: as_critical}.get(action, _MILDEST[action])


@lru_cache(maxsize=512)
def _row(rule: str, suggested: str) -> tuple[Remedy, Remedy]:
    names = (rule, f"{rule}/{suggested}")
    return next(row[1:] for row in RECOVERY if any(fnmatchcase(name, row[0]) for name in names))


def decide(plan: Plan, findings: Iterable[Finding]) -> Decision:
    """The strongest action wins, so one more finding never softens a decision."""
    decision = Decision()
    for finding in findings:
        action = ACTIONS[remedy(plan, finding)]
        if action > decision.action:
            decision = Decision(action, finding)
    return decision
