"""All that was learned about one agent and task type."""

from msgspec import Struct, field, structs

from offrail.footprint.text import lazy
from offrail.learned.contracts.bounds import Bounds
from offrail.learned.contracts.failures import Failures
from offrail.learned.contracts.habits import Habit, habit_sentences
from offrail.learned.contracts.provenance import Provenance
from offrail.learned.contracts.relevance import Relevance
from offrail.learned.contracts.routine import Routine
from offrail.learned.contracts.shapes import Shape
from offrail.learned.contracts.totals import LearnedTotal
from offrail.learned.evidence.checks import LAYERS
from offrail.learned.evidence.score import Calibration
from offrail.learned.evidence.support import Revise, Sentence
from offrail.learned.layers.baselines import HealthyRanges
from offrail.learned.layers.content import Content
from offrail.learned.layers.dynamics import Dynamics
from offrail.learned.outcomes.model import RiskModel


class Scope(Struct, frozen=True, dict=True, kw_only=True):
    """``agent`` is None for runs that name none; ``task`` is None for all of the agent's task types together."""

    agent: str | None = None
    task: str | None = None
    runs: int
    models: tuple[str, ...]
    calibration: Calibration = field(default_factory=Calibration)
    habits: tuple[Habit, ...] = ()
    shapes: dict[str, Shape]
    failures: Failures
    routine: Routine
    provenance: Provenance
    totals: tuple[LearnedTotal, ...]
    relevance: Relevance
    bounds: Bounds
    baselines: HealthyRanges
    content: dict[str, Content]
    dynamics: Dynamics | None
    risk: RiskModel | None = None  # the agent's, which the file holds once for all its scopes

    @property
    def threshold(self) -> float:
        """The learned score, in nats, above which a run is an alarm."""
        return self.calibration.threshold

    @property
    def name(self) -> str:
        return scope_name(self.agent, self.task)

    @lazy
    def quiet_levels(self) -> dict[str, float]:
        """For each statistical layer, the level up to which it adds nothing."""
        return {check.id: self.calibration.scale(check.id, None).offset for check in LAYERS}

    @lazy
    def summed_tools(self) -> set[str]:
        """The tools whose results some total needs."""
        terms = {term for total in self.totals for term in total.terms}
        return {term[:end] for term in terms for end, sign in enumerate(f"{term}.") if sign == "."}

    def sentences(self) -> list[Sentence]:
        return [
            *self.routine.sentences(),
            *(total.sentence(total.support) for total in self.totals if total.support),
            *self.provenance.sentences(),
            *(sentence for tool, shape in self.shapes.items() for sentence in shape.sentences(tool)),
            *self.relevance.sentences(),
            *self.failures.sentences(),
            *self.bounds.sentences(),
            *habit_sentences(self.habits),
            *self.baselines.sentences(),
        ]

    def revised(self, revise: Revise) -> "Scope":
        return structs.replace(
            self,
            routine=self.routine.revised(revise),
            totals=tuple(total for total in self.totals if revise("total", total.subject, total)),
            provenance=self.provenance.revised(revise),
            shapes={tool: shape.revised(tool, revise) for tool, shape in self.shapes.items()},
            relevance=self.relevance.revised(revise),
            failures=self.failures.revised(revise),
            bounds=self.bounds.revised(revise),
            habits=tuple(habit for habit in self.habits if revise("habit", habit.rule, habit)),
            baselines=self.baselines.revised(revise),
        )


def scope_name(agent: str | None, task: str | None) -> str:
    named = [f"{kind} {name}" for kind, name in (("agent", agent), ("task", task)) if name is not None]
    return ", ".join(named) or "all runs"
