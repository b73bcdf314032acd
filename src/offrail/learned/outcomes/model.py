"""The risk model as a profile stores it: a logistic regression on a run's signs."""

from collections.abc import Iterator
from math import exp

from msgspec import Struct

from offrail.learned.evidence.checks import RISK
from offrail.learned.evidence.support import Sentence
from offrail.learned.outcomes.signs import MEASURES, describe

FEWEST_FAILURES = 10
UNIT = 10_000  # weights are whole numbers of this part of a log odds, so that their sum does not depend on its order

_MOST_LOG_ODDS = 12.0


class Estimate(Struct, frozen=True, array_like=True):
    """With its 95% interval."""

    value: float
    low: float
    high: float

    def __format__(self, spec: str) -> str:
        return f"{self.value:{spec}} ({self.low:{spec}} to {self.high:{spec}})"


class Quality(Struct, frozen=True):
    """Of all alarms together, on runs of tasks that the scoring model had not seen."""

    auroc: Estimate
    caught: Estimate
    false_alarms: Estimate
    auroc_without: float  # the model
    caught_without: float

    def __str__(self) -> str:
        return (
            f"AUROC {self.auroc:.2f}, {self.caught:.0%} of failed runs caught, {self.false_alarms:.1%} false alarms; "
            f"without the model, AUROC {self.auroc_without:.2f} and {self.caught_without:.0%} caught"
        )


class Sign(Struct, frozen=True, array_like=True):
    """One term, with the number of failed and of healthy runs that showed it."""

    kind: str
    term: str
    failed: int
    healthy: int


class NoModel(Struct, frozen=True, tag="none"):
    """Why an agent's labels gave no risk model."""

    agent: str | None
    reason: str


class RiskModel(Struct, frozen=True, kw_only=True, tag="logistic"):
    agent: str | None = None
    failed: int
    healthy: int
    weights: dict[str, dict[str, int]]  # by kind and term
    slopes: tuple[float, float, float]  # log odds for a unit of each measure
    centres: tuple[float, float, float]
    intercept: float
    usual_closing: float  # stands in for the closing signs while a run is open
    threshold: float  # log odds, once the run is over
    early_threshold: float  # while it is open
    quality: Quality
    strongest: tuple[Sign, ...]

    def __str__(self) -> str:
        return f"{self.failed} failed and {self.healthy} healthy runs"

    def sentences(self) -> Iterator[Sentence]:
        for name, slope in zip(MEASURES, self.slopes, strict=True):
            if slope > 0:
                yield Sentence("risk", name, f"{name}.", name, rule=RISK.id)
        for sign in self.strongest:
            raises = self.weights.get(sign.kind, {}).get(sign.term, 0) > 0
            claim = describe(sign.kind, [sign.term])
            counts = f"in {sign.failed} of {self.failed} failed runs and {sign.healthy} of {self.healthy} healthy ones"
            yield Sentence("risk" if raises else "safety", sign.term, f"{claim}, {counts}.", claim, rule=RISK.id)


def odds(log_odds: float) -> float:
    return exp(max(-_MOST_LOG_ODDS, min(log_odds, _MOST_LOG_ODDS)))


def chance(log_odds: float) -> float:
    return 1 - 1 / (1 + odds(log_odds))
