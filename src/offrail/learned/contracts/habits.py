"""Habits: built-in warnings that healthy runs raise so often that they alone would spend the false-alarm budget."""

from collections import Counter
from collections.abc import Iterator, Sequence

from msgspec import Struct

from offrail.learned.evidence.features import RunFeatures
from offrail.learned.evidence.support import Sentence

# Never what the user declared, nor what guards against harm, such as repeated writes and injected instructions.
_FAMILIES = ("loop.", "spiral.", "claim.", "completion.", "call.", "grounding.", "citation.")
_FEWEST_RUNS = 2
_TELLING_RATIO = 3.0  # of a warning's share of failed runs to its share of healthy ones
_BUDGET_SHARE = 0.5  # the other half is for the learned checks


class Habit(Struct, frozen=True):
    """With the profile, this rule's warnings are reported as info. Its critical findings stand."""

    rule: str
    fired: int
    runs: int

    def __str__(self) -> str:
        return f"{self.rule} warned in {self.fired} of {self.runs} healthy runs, so its warnings count as info"


def mine_habits(
    runs: Sequence[RunFeatures], false_alarms: float, failed: Sequence[RunFeatures] = ()
) -> tuple[Habit, ...]:
    """Given ``failed`` runs, a warning that says little about failure is one too. The risk model weighs it."""
    fired = Counter(rule for run in runs for rule in run.warnings if rule.startswith(_FAMILIES))
    rightly = Counter(rule for run in failed for rule in run.warnings)
    return tuple(
        Habit(rule, count, len(runs))
        for rule, count in sorted(fired.items())
        if count >= _FEWEST_RUNS
        and (
            count >= _BUDGET_SHARE * false_alarms * len(runs)
            or rightly[rule] * len(runs) < _TELLING_RATIO * count * len(failed)
        )
    )


def habit_sentences(habits: Sequence[Habit]) -> Iterator[Sentence]:
    for habit in habits:
        yield Sentence("habit", habit.rule, f"{habit}.", f"warnings of {habit.rule} count as info", rule=habit.rule)
