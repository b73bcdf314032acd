"""All that the configuration and the decorator say of one tool, put together once."""

from collections.abc import Callable
from dataclasses import dataclass
from fnmatch import fnmatchcase
from typing import TYPE_CHECKING, Any

from msgspec import Struct

from offrail.footprint.plan import Plan, matching
from offrail.footprint.schema import compile_schema
from offrail.footprint.traits import SideEffect, traits

if TYPE_CHECKING:
    from jsonschema_rs import Validator

Key = tuple[str, ...] | Callable[..., object]


@dataclass(frozen=True, eq=False)
class Declaration:
    """The options of `Guard.tool`."""

    writes: bool | None = None
    polls: bool | None = None
    high_impact: bool = False
    scopes: tuple[str, ...] = ()
    check: Callable[..., object] | None = None
    key: Key | None = None
    verify: Callable[..., object] | None = None
    compensate: Callable[..., object] | None = None
    fresh_s: float | None = None

    @property
    def plain(self) -> bool:
        """Nothing was declared that the gate has to check."""
        return not (self.scopes or self.check or self.settings().get("writes"))

    def settings(self) -> dict[str, Any]:
        """What the rules should know too, as a `[tools.NAME]` table."""
        implied = True if self.key is not None or self.verify or self.compensate else None
        given = {
            "writes": implied if self.writes is None else self.writes,
            "polls": self.polls,
            "high_impact": self.high_impact or None,
        }
        return {name: value for name, value in given.items() if value is not None}


UNDECLARED = Declaration()


class ToolPolicy(Struct, frozen=True):
    declaration: Declaration
    allowed: bool
    writes: bool
    declared_write: bool  # rather than guessed from the name
    polls: bool  # declared to
    high_impact: bool
    scopes: frozenset[str]
    schemas: "tuple[Validator, ...]"
    key: Key | None
    fresh_s: float | None
    gated: bool  # false for most tools, which lets their calls skip the gate


def build_policy(plan: Plan, subject: tuple[str, Declaration]) -> ToolPolicy:
    """For `Plan.derive`."""
    tool, declaration = subject
    settings, configured = plan.settings.guard, plan.tool(tool)
    entries = matching(settings.tools, tool)
    allowed = settings.allowed_tools is None or any(fnmatchcase(tool, name) for name in settings.allowed_tools)
    scopes = frozenset(declaration.scopes).union(*(entry.scopes for entry in entries))
    schemas = tuple(compile_schema(entry.arguments_schema) for entry in entries if entry.arguments_schema is not None)
    key, fresh_s = declaration.key, declaration.fresh_s
    for entry in entries:
        key = key if entry.idempotency_key is None else entry.idempotency_key
        fresh_s = entry.fresh_s or fresh_s
    high_impact = declaration.high_impact or configured.high_impact
    declared = declaration.settings().get("writes") if configured.writes is None else configured.writes
    if declared is None and (key is not None or high_impact):
        declared = True
    return ToolPolicy(
        declaration,
        allowed,
        writes=traits(plan, tool).effect is SideEffect.WRITE if declared is None else declared,
        declared_write=bool(declared),
        polls=bool(declaration.polls or configured.polls),
        high_impact=high_impact,
        scopes=scopes,
        schemas=schemas,
        key=key,
        fresh_s=fresh_s,
        gated=bool(not allowed or scopes or schemas or declaration.check),
    )
