"""The rules that apply under one plan, arranged for dispatch."""

from collections.abc import Callable, Iterable
from typing import Any

from offrail.footprint.answers import SPEAKING_KINDS
from offrail.footprint.plan import Plan
from offrail.footprint.rule import Rule
from offrail.footprint.run import Totals
from offrail.footprint.traits import traits
from offrail.model.findings import NotChecked

HOOKS = tuple(name for name in vars(Rule) if name.startswith("on_"))
_TOOLS_KEPT = 4096  # tool names come from traces

Hook = tuple[tuple[int, Callable[..., Any]], ...]


class RuleSet:
    def __init__(self, plan: Plan, rules: Iterable[type[Rule]], absent: Iterable[NotChecked] = ()) -> None:
        self._absent = tuple(absent)
        self.plan = plan
        self.rules = tuple(rule for rule in rules if rule.applies(plan))
        self.names = tuple(f"{rule.__module__}.{rule.__qualname__}" for rule in self.rules)
        self.shared = frozenset(index for index, rule in enumerate(self.rules) if rule.shared)
        self.by_tool: dict[str, tuple[Hook, Hook, bool]] = {}
        self.hooks: dict[str, Hook] = {
            name: tuple(
                (index, getattr(rule, name))
                for index, rule in enumerate(self.rules)
                if getattr(rule, name) is not getattr(Rule, name)
            )
            for name in HOOKS
        }

    def tool_hooks(self, tool: str) -> tuple[Hook, Hook, bool]:
        """A tool's `on_call` and `on_result` hooks, and whether it can carry an answer. Look in `by_tool` first."""
        if len(self.by_tool) >= _TOOLS_KEPT:
            self.by_tool.clear()
        on_call, on_result = (
            tuple(hook for hook in self.hooks[name] if self._concerns(self.rules[hook[0]], tool))
            for name in ("on_call", "on_result")
        )
        found = self.by_tool[tool] = on_call, on_result, traits(self.plan, tool).kind in SPEAKING_KINDS
        return found

    def _concerns(self, rule: type[Rule], tool: str) -> bool:
        try:
            return rule.concerns(self.plan, tool)
        except Exception:  # a fault here must not stop the run, and running the hooks is always right
            return True

    def not_checked(self, totals: Totals, faults: dict[str, str]) -> tuple[NotChecked, ...]:
        partial, absent = totals.partial, totals.absent
        lacking = self.plan.derive(self._lacking, ((*partial, *absent), (*partial.values(), *absent.values())))
        if not faults:
            return lacking
        return lacking + tuple(
            NotChecked(check.id, f"the rule failed: {faults[name]}")
            for name, rule in zip(self.names, self.rules, strict=True)
            if name in faults
            for check in rule.checks
        )

    def _lacking(self, plan: Plan, gaps: Any) -> tuple[NotChecked, ...]:
        reasons = dict(zip(*gaps, strict=True))
        skipped = list(self._absent)
        for rule in self.rules:
            for check in rule.checks:
                if plan.tuning(check.id).mute:
                    skipped.append(NotChecked(check.id, "muted by the configuration"))
                elif found := [reasons[data] for data in check.needs if data in reasons]:
                    skipped.append(NotChecked(check.id, found[0]))
        return tuple(skipped)
