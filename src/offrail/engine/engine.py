"""Configuration, profile and rules, put together once for any number of runs."""

from collections.abc import Iterable
from pkgutil import resolve_name

from offrail.engine.config import Config
from offrail.engine.monitor import Monitor
from offrail.engine.ruleset import RuleSet
from offrail.engine.score import WriteSignal
from offrail.engine.snapshot import decode_snapshot
from offrail.footprint.plan import Plan
from offrail.footprint.rule import Rule
from offrail.footprint.secrets.redaction import Redactor
from offrail.learned import LEARNED
from offrail.learned.profile import Profile
from offrail.model.errors import ConfigError
from offrail.model.events import Recording, RunInfo
from offrail.model.findings import Check, NotChecked, Verdict
from offrail.rules import BUILT_IN

_UNFITTED = NotChecked("learned.*", "the profile has no part for this agent and task type")
_SCOPES_KEPT = 1024  # agent and task names come from traces


class Engine:
    """Makes a `Monitor` for each run. One engine may be shared by threads; one monitor may not."""

    def __init__(
        self, config: Config | None = None, profile: Profile | None = None, rules: Iterable[type[Rule]] = ()
    ) -> None:
        self.config = config or Config()
        self.profile = profile
        every: list[type[Rule]] = [*BUILT_IN, *LEARNED, WriteSignal, *_plugins(self.config), *rules]
        self.rules = tuple(dict.fromkeys(every))
        self.checks: dict[str, Check] = {check.id: check for rule in self.rules for check in rule.checks}
        self.config.check_rules(self.checks.values())
        self.redact = Redactor(self.config.file.redact)
        self._rulesets: dict[tuple[str | None, str | None], RuleSet] = {}

    def __reduce__(self) -> tuple[type["Engine"], tuple[object, ...]]:
        """Another process is given only what an engine is made from."""
        return Engine, (self.config, self.profile, self.rules)

    def ruleset(self, agent: str | None, task: str | None) -> RuleSet:
        found = self._rulesets.get((agent, task))
        if found is None:
            if len(self._rulesets) >= _SCOPES_KEPT:
                self._rulesets.clear()
            learned = self.profile.select(agent, task) if self.profile else None
            habits = [habit.rule for habit in learned.habits] if learned else []
            plan = Plan(self.config.settings(agent, task), self.redact, learned, habits)
            unfitted = () if learned or not self.profile else (_UNFITTED,)
            found = self._rulesets[agent, task] = RuleSet(plan, self.rules, unfitted)
        return found

    def monitor(self, info: RunInfo) -> Monitor:
        return Monitor(info, self.ruleset(info.agent, info.task))

    def restore(self, snapshot: bytes) -> Monitor:
        """Go on from `Monitor.snapshot`. Raises StaleSnapshot if the events must be replayed instead."""
        saved = decode_snapshot(snapshot)
        return Monitor(saved.info, self.ruleset(saved.info.agent, saved.info.task), saved)

    def check(self, recording: Recording) -> Verdict:
        monitor = self.monitor(recording.info)
        observe = monitor.observe
        for event in recording.events:
            observe(event)
        return monitor.verdict()


def _plugins(config: Config) -> Iterable[type[Rule]]:
    for name in config.file.plugins:
        try:
            rule = resolve_name(name)
        except Exception as error:
            raise ConfigError(f"{config.source}: cannot load the plugin `{name}`: {error}") from error
        if not (isinstance(rule, type) and issubclass(rule, Rule)):
            raise ConfigError(f"{config.source}: the plugin `{name}` is not a subclass of offrail.Rule")
        yield rule
