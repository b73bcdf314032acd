"""Tools whose calls never come to the gate, such as those that the provider runs."""

from collections.abc import Container
from fnmatch import fnmatchcase

from msgspec import structs

from offrail.guard.state.run_state import RunState
from offrail.guard.tool_policy import ToolPolicy
from offrail.model.events import Data, Gap
from offrail.rules import guard as checks

_TOOLS_NAMED = 5


class UnappliedGates:
    """One for each run that has such a tool. The lock is held."""

    def __init__(self, state: RunState) -> None:
        self._state = state
        self._seen: set[str] = set()
        self._reasons: list[str] = []

    def add(self, tool: str, why: str, gated: Container[str]) -> None:
        """``tool`` may be a glob, for a server that does not list its tools."""
        if tool in self._seen:
            return
        self._seen.add(tool)
        state, context = self._state, self._state.context
        configured = (name for name in (*context.plan.settings.tools, *context.settings.tools) if name not in gated)
        # A decorated function under that name runs here, so it says nothing of what an unlisted server offers.
        names = (
            tool,
            *(name for name in configured if fnmatchcase(name, tool) and name not in context.host.declarations),
        )
        policies = [context.policy(name) for name in names]
        gates = dict.fromkeys(gate for policy in policies for gate in _gates(policy))
        if not gates:
            return
        reason = f"{', '.join(gates)} cannot be applied to {state.view.quote(tool)}: {why}"
        context.host.warn_once(reason)
        if context.enforce and any(policy.high_impact for policy in policies):
            state.report(structs.replace(checks.UNAPPLIED, needs=()), f"{reason}.", tool=tool)
            state.halt(f"{checks.UNAPPLIED.id}: {reason}.", None)  # muting the check does not open the gate
        if len(self._reasons) < _TOOLS_NAMED:
            self._reasons.append(reason)
            state.feed(Gap(Data.GATE, "; ".join(self._reasons), at=context.clock()))


def _gates(policy: ToolPolicy) -> list[str]:
    gates = {
        "high_impact": policy.high_impact,
        "allowed_tools": not policy.allowed,
        "scopes": policy.scopes,
        "arguments_schema": policy.schemas,
        "idempotency_key": policy.key is not None,
    }
    return [f"`{name}`" for name, configured in gates.items() if configured]
