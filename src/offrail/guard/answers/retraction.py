"""Making the rules forget an answer that was sent back for repair.

In a conversation a rule speaks of each thing once, and takes what the agent has said before as known. A rejected
answer reached nobody, so the next one has to be judged as if it were the first. Findings and spend stay.
"""

from copy import copy

import msgspec

from offrail.footprint.rule import Rule
from offrail.guard.state.run_state import RunState

_encode = msgspec.msgpack.Encoder().encode


class Retraction:
    def __init__(self, state: RunState) -> None:
        kinds = state.context.engine.ruleset(state.context.info.agent, state.context.info.task).rules
        found = (state.monitor.rule(kind) for kind in kinds if kind.on_answer is not Rule.on_answer)
        self._rules = [rule for rule in found if rule is not None]
        self._state = state

    def mark(self) -> None:
        """Call this just before an answer."""
        self._saved = [_encode(rule) for rule in self._rules]
        self._said = copy(self._state.view.lane.said)
        self._said.chunks = self._said.chunks.copy()
        self._reported = self._state.monitor.totals.keys.copy()

    def retract(self) -> None:
        for rule, saved in zip(self._rules, self._saved, strict=True):
            earlier = msgspec.msgpack.decode(saved, type=type(rule))
            for field in rule.__struct_fields__:
                setattr(rule, field, getattr(earlier, field))
        self._state.view.lane.said = self._said
        self._state.monitor.totals.keys = self._reported
