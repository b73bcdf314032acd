"""A runtime health monitor for LLM agents.

The names here, `offrail.testing` and `offrail.integrations` are the public interface. All else may change.
"""

from importlib import import_module
from typing import TYPE_CHECKING, Any

if TYPE_CHECKING:
    from offrail.engine.config import Config as Config
    from offrail.footprint.rule import Rule as Rule
    from offrail.guard.answers.contract import Contract as Contract
    from offrail.guard.guard import Guard as Guard
    from offrail.guard.ledger import PartialCommit as PartialCommit
    from offrail.guard.stops import Denied as Denied
    from offrail.guard.stops import Halted as Halted
    from offrail.learned.profile import Profile as Profile
    from offrail.model.errors import OffrailError as OffrailError
    from offrail.model.findings import Action as Action
    from offrail.model.findings import Check as Check
    from offrail.model.findings import Finding as Finding
    from offrail.model.findings import Severity as Severity
    from offrail.model.findings import Verdict as Verdict
    from offrail.quality.grounding.grounder import Grounder as Grounder

# Loaded on first use, so that each command and each program pays only for its own part.
_HOMES = {
    "Action": "model.findings",
    "Check": "model.findings",
    "Config": "engine.config",
    "Contract": "guard.answers.contract",
    "Denied": "guard.stops",
    "Finding": "model.findings",
    "Grounder": "quality.grounding.grounder",
    "Guard": "guard.guard",
    "Halted": "guard.stops",
    "OffrailError": "model.errors",
    "PartialCommit": "guard.ledger",
    "Profile": "learned.profile",
    "Rule": "footprint.rule",
    "Severity": "model.findings",
    "Verdict": "model.findings",
}
__all__ = list(_HOMES)


def __dir__() -> list[str]:
    return __all__


if not TYPE_CHECKING:

    def __getattr__(name: str) -> Any:
        if name not in _HOMES:
            raise AttributeError(f"module 'offrail' has no attribute {name!r}")
        value = globals()[name] = getattr(import_module(f"offrail.{_HOMES[name]}"), name)
        return value
