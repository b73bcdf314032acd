"""Making the rules forget an answer that a guard sent back for repair.

In a conversation a rule speaks of each thing once, and takes what the agent has said before as known. A rejected
answer reached nobody, so the next one has to be judged as if it were the first. Findings and spend stay.
"""

from copy import copy

import msgspec

from offrail.footprint.memory import Memory
from offrail.footprint.rule import Rule
from offrail.footprint.run import RunView

_encode = msgspec.msgpack.Encoder().encode


class BeforeAnswer(msgspec.Struct):
    """What a provisional answer may change, as it was just before."""

    rules: dict[int, bytes]  # by position in the rule set
    said: Memory
    reported: dict[int, int]

    @staticmethod
    def of(run: RunView, rules: list[Rule | None]) -> "BeforeAnswer":
        said = copy(run.lane.said)
        said.chunks = said.chunks.copy()
        answering = {
            index: _encode(rule)
            for index, rule in enumerate(rules)
            if rule is not None and type(rule).on_answer is not Rule.on_answer
        }
        return BeforeAnswer(answering, said, run.totals.keys.copy())

    def restore(self, run: RunView, rules: list[Rule | None]) -> None:
        for index, saved in self.rules.items():
            if (rule := rules[index]) is not None:
                earlier = msgspec.msgpack.decode(saved, type=type(rule))
                for field in rule.__struct_fields__:  # in place, since lanes may share the rule
                    setattr(rule, field, getattr(earlier, field))
        run.lane.said = self.said
        run.totals.keys = self.reported
