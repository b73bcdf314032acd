"""Testing an agent: a fake clock, a scripted model, injected faults, and replay of recorded runs."""

from importlib import import_module
from typing import TYPE_CHECKING, Any

if TYPE_CHECKING:
    from offrail.guard.replay.recorder import verify_chain as verify_chain
    from offrail.testing.fakes import FakeClock as FakeClock
    from offrail.testing.fakes import ScriptedModel as ScriptedModel
    from offrail.testing.faults import inject as inject
    from offrail.testing.playback import Diverged as Diverged
    from offrail.testing.playback import record as record
    from offrail.testing.playback import replay as replay

# Loaded on first use, since pytest imports this package for the fixture in every project that has offrail.
_HOMES = {
    "Diverged": "testing.playback",
    "FakeClock": "testing.fakes",
    "ScriptedModel": "testing.fakes",
    "inject": "testing.faults",
    "record": "testing.playback",
    "replay": "testing.playback",
    "verify_chain": "guard.replay.recorder",
}
__all__ = list(_HOMES)

if not TYPE_CHECKING:

    def __getattr__(name: str) -> Any:
        if name not in _HOMES:
            raise AttributeError(f"module 'offrail.testing' has no attribute {name!r}")
        return getattr(import_module(f"offrail.{_HOMES[name]}"), name)
