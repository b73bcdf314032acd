"""What is fixed when a run starts."""

from collections.abc import Sequence

from offrail.engine.engine import Engine
from offrail.footprint.plan import Plan
from offrail.guard.serializer import Serializer
from offrail.guard.state.host import Host
from offrail.guard.tool_policy import UNDECLARED, Declaration, ToolPolicy, build_policy
from offrail.model.events import RunInfo


class RunContext:
    __slots__ = ("clock", "enforce", "engine", "host", "info", "plan", "scopes", "serializer", "settings")

    def __init__(
        self,
        host: Host,
        info: RunInfo,
        engine: Engine,
        plan: Plan,
        scopes: Sequence[str] | None,
        parent: "RunContext | None",
    ) -> None:
        self.host = host
        self.info = info
        self.engine = engine
        self.plan = plan
        self.settings = plan.settings.guard
        self.enforce = host.enforce
        self.clock = host.clock
        self.serializer = Serializer()
        self.scopes: frozenset[str] = frozenset(self.settings.scopes if scopes is None else scopes)
        if parent is not None:  # a child holds no more than its parent
            self.scopes = parent.scopes & self.scopes if self.scopes or scopes is not None else parent.scopes

    def policy(self, tool: str, declaration: Declaration | None = None) -> ToolPolicy:
        return self.plan.derive(build_policy, (tool, declaration or self.host.declarations.get(tool, UNDECLARED)))
