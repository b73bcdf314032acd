"""The rule that scores a run by the risk model."""

from collections.abc import Iterable

from offrail.footprint.plan import Plan
from offrail.footprint.run import RunView
from offrail.footprint.steps import Step
from offrail.learned.evidence.checks import RISK
from offrail.learned.outcomes.model import UNIT, RiskModel, chance, odds
from offrail.learned.outcomes.signs import MEASURES, SignRule, describe, measures

ODDS = "risk"  # the signal: the odds that the run fails. Unlike other signals, it can fall

_CAUSES_NAMED = 3
_TERMS_NAMED = 3


class RiskRule(SignRule):
    checks = (RISK,)

    seen: dict[str, set[str]] = {}  # only terms that the model weighs, which bounds it
    weight: int = 0
    alarmed: bool = False

    @classmethod
    def applies(cls, plan: Plan) -> bool:
        return plan.profile is not None and plan.profile.risk is not None

    def take(self, run: RunView, kind: str, terms: Iterable[str]) -> None:
        weights = run.plan.profile.risk.weights.get(kind)
        if weights:
            seen = self.seen.setdefault(kind, set())
            new = (weights.keys() & terms) - seen
            seen |= new
            self.weight += sum(map(weights.__getitem__, new))

    def on_step(self, run: RunView, step: Step) -> None:
        model: RiskModel = run.plan.profile.risk
        self.take_findings(run)
        self._score(run, model, model.usual_closing, model.early_threshold)

    def on_end(self, run: RunView) -> None:
        model: RiskModel = run.plan.profile.risk
        if run.totals.steps:
            self.take_findings(run)
            self.take_closing(run)
            self._score(run, model, 0.0, model.threshold)

    def _score(self, run: RunView, model: RiskModel, pending: float, threshold: float) -> None:
        if run.plan.tuning(RISK.id).mute:
            return
        measured = zip(model.slopes, measures(run.totals), model.centres, strict=True)
        parts = [slope * (value - centre) for slope, value, centre in measured]
        log_odds = model.intercept + pending + self.weight / UNIT + sum(parts)
        run.totals.signals[ODDS] = odds(log_odds)
        if log_odds > threshold and not self.alarmed:
            self.alarmed = True
            causes = self._causes(model, parts)
            usual = model.failed / (model.failed + model.healthy)
            message = (
                f"The run resembles those that failed: its estimated risk is {min(chance(log_odds), 0.99):.0%}, "
                f"against {usual:.0%} for all labelled runs. What raised it most: {'; '.join(causes) or 'no one sign'}."
            )
            evidence = {"risk": round(chance(log_odds), 4), "threshold": round(chance(threshold), 4), "signs": causes}
            run.report(RISK, message, evidence=evidence)

    def _causes(self, model: RiskModel, parts: list[float]) -> list[str]:
        causes = list(zip(parts, MEASURES, strict=True))
        for kind, seen in self.seen.items():
            weights = model.weights[kind]
            top = sorted(((weights[term], term) for term in seen if weights[term] > 0), reverse=True)[:_TERMS_NAMED]
            causes.append((sum(weight for weight, _ in top) / UNIT, describe(kind, [term for _, term in top])))
        return [cause for rise, cause in sorted(causes, reverse=True)[:_CAUSES_NAMED] if rise > 0]
