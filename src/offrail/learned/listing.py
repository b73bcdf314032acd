"""A profile as a person reads it, on the command line and on the page."""

from msgspec import Struct

from offrail.footprint.plan import Plan
from offrail.learned.corrections import contract_id
from offrail.learned.evidence.checks import WEIGHT
from offrail.learned.evidence.support import Sentence
from offrail.learned.outcomes.model import NoModel, RiskModel
from offrail.learned.scope import Scope

HEADINGS = {
    "coverage": "Coverage",
    "order": "Order",
    "total": "Totals",
    "provenance": "Provenance",
    "shape": "Result shapes",
    "relevance": "Relevance",
    "error": "Failures",
    "bound": "Bounds",
    "habit": "Usual warnings",
    "baseline": "Baselines",
    "risk": "Signs of failure",
    "safety": "Signs of success",
}


class ListedContract(Struct, frozen=True):
    id: str
    sentence: Sentence
    muted: bool


def describe_outcome(outcome: RiskModel | NoModel) -> str:
    whose = "" if outcome.agent is None else f" for agent {outcome.agent}"
    if isinstance(outcome, NoModel):
        return f"The risk model{whose} is left out, as {outcome.reason}."
    return f"Risk model{whose}, from {outcome}. On new tasks expect, with 95% intervals: {outcome.quality}."


def is_muted(plan: Plan, sentence: Sentence) -> bool:
    tuning = plan.tuning(sentence.check, sentence.tool)
    return bool(tuning.mute) or tuning.thresholds.get(WEIGHT) == 0


def listing(scope: Scope, plan: Plan) -> dict[str, list[ListedContract]]:
    """By kind."""
    found: dict[str, list[ListedContract]] = {}
    for sentence in scope.sentences():
        name = contract_id(scope.agent, scope.task, sentence.kind, sentence.subject)
        found.setdefault(sentence.kind, []).append(ListedContract(name, sentence, is_muted(plan, sentence)))
    return found
