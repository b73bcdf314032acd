"""The settings of one agent and task type, resolved once and shared by all its runs."""

from collections.abc import Callable, Iterable, Mapping
from fnmatch import fnmatchcase
from typing import Any, TypeVar

from msgspec import structs

from offrail.footprint.secrets.redaction import Redactor
from offrail.language.registry import LANGUAGES
from offrail.model.config.settings import Settings, ToolSettings, Tuning
from offrail.model.findings import Check

T = TypeVar("T")

_CACHE_ENTRIES = 4096  # tool names come from traces, so there may be any number of them


def matching(table: Mapping[str, T], name: str) -> list[T]:
    """The entries whose glob matches a name, the exact name last so that it wins."""
    globbed = [value for pattern, value in table.items() if pattern != name and fnmatchcase(name, pattern)]
    return [*globbed, table[name]] if name in table else globbed


class Plan:
    """``profile`` is the learned part for this agent and task type, if any; its type lives a layer up.

    ``habits`` are the rules whose warnings the profile found usual in healthy runs.
    """

    def __init__(self, settings: Settings, redact: Redactor, profile: Any = None, habits: Iterable[str] = ()) -> None:
        self.settings = settings
        self.redact = redact
        self.language = LANGUAGES[0]
        self.profile = profile
        self.habits = frozenset(habits)
        self._derived: dict[tuple[Callable[..., Any], Any], Any] = {}
        self.traits: dict[str, Any] = {}  # by tool; asked for so often that `derive` is too slow
        self._tunings: dict[tuple[str, str | None], Tuning] = {}

    def derive(self, build: "Callable[[Plan, Any], T]", key: Any = None) -> T:
        """``build(plan, key)``, computed once: for compiled schemas and other work that depends on no run."""
        try:
            value: T = self._derived[build, key]
        except KeyError:
            if len(self._derived) >= _CACHE_ENTRIES:
                self._derived.clear()
            value = self._derived[build, key] = build(self, key)
        return value

    def tool(self, name: str) -> ToolSettings:
        return self.derive(_tool_settings, name)

    def tuning(self, rule: str, tool: str | None = None) -> Tuning:
        """The user's settings for a rule, with those for one tool on top."""
        try:
            return self._tunings[rule, tool]
        except KeyError:
            pass
        for_rule = matching(self.settings.rules, rule)
        for_tool = [found for entry in for_rule for found in matching(entry.tools, tool)] if tool else []
        tuning = Tuning()
        for layer in (*for_rule, *for_tool):
            tuning = Tuning(
                tuning.mute if layer.mute is None else layer.mute,
                layer.severity or tuning.severity,
                layer.action or tuning.action,
                tuning.thresholds | layer.thresholds,
            )
        if len(self._tunings) >= _CACHE_ENTRIES:
            self._tunings.clear()
        self._tunings[rule, tool] = tuning
        return tuning

    def threshold(self, check: Check, name: str, tool: str | None = None) -> float:
        if not self.settings.rules:
            return check.thresholds[name]
        return self.tuning(check.id, tool).thresholds.get(name, check.thresholds[name])


def _tool_settings(plan: Plan, name: str) -> ToolSettings:
    merged = unset = ToolSettings()
    for entry in matching(plan.settings.tools, name):
        given = {key: value for key, value in structs.asdict(entry).items() if value != getattr(unset, key)}
        merged = structs.replace(merged, **given)
    return merged
