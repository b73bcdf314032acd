"""Habits: built-in warnings that healthy runs raise so often that they alone would spend the false-alarm budget."""

from collections import Counter
from collections.abc import Iterator, Sequence

from msgspec import Struct

from offrail.learned.evidence.features import RunFeatures
from offrail.learned.evidence.support import Sentence

# Never what the user declared, nor what guards against harm, such as repeated writes and injected instructions.
_FAMILIES = ("loop.", "spiral.", "claim.", "completion.", "call.", "grounding.", "citation.")
_FEWEST_RUNS = 2
_BUDGET_SHARE = 0.5  # the other half is for the learned checks


class Habit(Struct, frozen=True):
    """With the profile, this rule's warnings are reported as info. Its critical findings stand."""

    rule: str
    fired: int
    runs: int

    def __str__(self) -> str:
        return f"{self.rule} warned in {self.fired} of {self.runs} healthy runs, so its warnings count as info"


def mine_habits(runs: Sequence[RunFeatures], false_alarms: float) -> tuple[Habit, ...]:
    fired = Counter(rule for run in runs for rule in run.warnings if rule.startswith(_FAMILIES))
    least = max(_FEWEST_RUNS, _BUDGET_SHARE * false_alarms * len(runs))
    return tuple(Habit(rule, count, len(runs)) for rule, count in sorted(fired.items()) if count >= least)


def habit_sentences(habits: Sequence[Habit]) -> Iterator[Sentence]:
    for habit in habits:
        yield Sentence("habit", habit.rule, f"{habit}.", f"warnings of {habit.rule} count as info")
