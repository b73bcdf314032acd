"""The registry behind the generated suite. Every ``cases.py`` under tests/ exports a list ``CASES``."""

from collections.abc import Callable
from dataclasses import dataclass
from importlib import import_module
from typing import Any

from offrail.engine.config import Config
from offrail.engine.engine import Engine
from tests.outside import ROOT
from tests.script import ScriptedRun


@dataclass(frozen=True)
class Case:
    """Runs on which one check must fire, and healthy look-alikes on which it must not.

    ``profile`` is called when a test needs it, so give it a cache. A ``quiet`` run must raise no alarm from any rule,
    unless ``alone`` is false; then only this check must keep quiet.
    """

    check: str
    fires: list[ScriptedRun]
    quiet: list[ScriptedRun]
    config: dict[str, Any] | None = None
    profile: Callable[[], Any] | None = None
    alone: bool = True

    def engine(self):
        return Engine(Config(self.config), self.profile() if self.profile else None)


def all_cases():
    files = sorted(file.relative_to(ROOT) for file in ROOT.glob("tests/**/cases.py"))
    return [case for file in files for case in import_module(".".join(file.with_suffix("").parts)).CASES]
