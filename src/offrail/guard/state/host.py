"""What all the runs of one guard share."""

import logging
from collections.abc import Callable
from dataclasses import dataclass, field
from os import PathLike
from threading import RLock
from typing import TYPE_CHECKING, Any

from offrail.engine.config import Config
from offrail.engine.engine import Engine
from offrail.engine.monitor import Monitor
from offrail.engine.sessions import Sessions
from offrail.guard.locks import shared_lock
from offrail.guard.stops import Escalation
from offrail.guard.tool_policy import Declaration
from offrail.model.events import RunInfo
from offrail.model.findings import Finding

if TYPE_CHECKING:
    from offrail.guard.keys import Keys

log = logging.getLogger("offrail")

_FAULTS_LOGGED = 10
_WARNINGS_LOGGED = 100
_SCOPES = ("agents", "tasks")


@dataclass(eq=False)
class Host:
    agent: str
    enforce: bool
    base: Engine  # as configured, without what the decorators declare
    clock: Callable[[], float | None]
    approve: Callable[..., object] | None = None
    on_finding: Callable[[Finding], object] | None = None
    on_escalation: Callable[[Escalation], object] | None = None
    faults: int = 0
    lock: RLock = field(default_factory=shared_lock)
    declarations: dict[str, Declaration] = field(default_factory=dict)
    defaults: dict[str, dict[str, Any]] = field(default_factory=dict)  # of each decorated function's parameters
    _warned: set[str] = field(default_factory=set)
    sessions: Sessions = field(default_factory=Sessions)
    _engine: Engine | None = None
    _keys: "Keys | None" = None

    def declare(self, tool: str, declaration: Declaration, defaults: dict[str, Any]) -> None:
        with self.lock:
            self.defaults[tool] = defaults
            earlier = self.declarations.get(tool)
            self.declarations[tool] = declaration
            if earlier is None or declaration.settings() != earlier.settings():
                self._engine = None

    def watch(self, info: RunInfo) -> tuple[Engine, Monitor]:
        """If the profile or a user's rule cannot even start, the run keeps its gate and its built-in rules."""
        try:
            engine = self._engine
            if engine is None:
                with self.lock:
                    engine = self._engine = self._declared_engine()
            monitor = engine.monitor(info)
            monitor.view()
        except Exception as error:
            self.fault(error)
            engine = Engine(Config(_untuned(self.base.config.table) | {"plugins": []}))
            monitor = engine.monitor(info)
        self.sessions.join(monitor)
        return engine, monitor

    @property
    def keys(self) -> "Keys":
        if self._keys is not None:
            return self._keys
        with self.lock:
            return self._keys or self.open_ledger(None)

    def open_ledger(self, path: str | PathLike[str] | None) -> "Keys":
        from offrail.guard.keys import Keys

        self._keys = Keys(path)
        return self._keys

    def fault(self, error: BaseException) -> None:
        """Count and log a failure of offrail or of a callback. The agent never sees it."""
        self.faults += 1
        level = logging.ERROR if self.faults <= _FAULTS_LOGGED else logging.DEBUG
        log.log(level, "the guard of %s had a fault and let the agent go on", self.agent, exc_info=error)

    def warn_once(self, message: str) -> None:
        if message not in self._warned and len(self._warned) < _WARNINGS_LOGGED:
            self._warned.add(message)
            log.warning("the guard of %s: %s", self.agent, message)

    def notify(self, callback: Callable[[Any], object] | None, subject: object) -> None:
        if callback is not None:
            try:
                callback(subject)
            except Exception as error:
                self.fault(error)

    def _declared_engine(self) -> Engine:
        declared = {tool: entry.settings() for tool, entry in self.declarations.items()}
        if not declared:
            return self.base
        table = self.base.config.table
        configured = table.get("tools", {})
        tools = configured | {tool: settings | configured.get(tool, {}) for tool, settings in declared.items()}
        return Engine(Config(table | {"tools": tools}, self.base.config.source), self.base.profile, self.base.rules)


def _untuned(table: dict[str, Any]) -> dict[str, Any]:
    """A configuration without its `rules` tables, which may name the checks of rules that are left out."""
    scopes = {key: {name: _untuned(scope) for name, scope in table[key].items()} for key in _SCOPES if key in table}
    return {key: value for key, value in table.items() if key != "rules"} | scopes
