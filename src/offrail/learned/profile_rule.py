"""The rule that holds a run against its profile. It is one rule, so that each text is measured once."""

import logging

from msgspec import field

from offrail.footprint.plan import Plan
from offrail.footprint.run import RunView
from offrail.footprint.steps import Call, Step
from offrail.learned.contracts.bounds import REPEATS, STEPS, STREAK, calls_of
from offrail.learned.contracts.failures import OpenFailure
from offrail.learned.contracts.relevance import query_match
from offrail.learned.contracts.totals import note_amounts, stated_figures
from offrail.learned.evidence.checks import ERROR, OTHER_MODEL, RELEVANCE, SCORED, SHAPE
from offrail.learned.evidence.score import LearnedScore
from offrail.learned.layers.content import measure_content
from offrail.learned.layers.dynamics import OPENING_ACTIONS, TemporalState
from offrail.learned.scope import Scope
from offrail.learned.tracking import TrackingRule, answer_action
from offrail.model.events import Status

log = logging.getLogger("offrail")

_OK = Status.OK  # looking a member up costs as much as a call


class ProfileRule(TrackingRule):
    checks = (*SCORED.values(), OTHER_MODEL)

    evidence: LearnedScore = field(default_factory=LearnedScore)
    temporal: TemporalState = field(default_factory=TemporalState)
    failure: OpenFailure | None = None

    @classmethod
    def applies(cls, plan: Plan) -> bool:
        return plan.profile is not None

    def on_generation(self, run: RunView, step: Step) -> None:
        scope: Scope = run.plan.profile
        if step.model and scope.models and step.model not in scope.models:
            message = run.plan.derive(_other_model, run.quote(step.model, 80))
            run.report(OTHER_MODEL, message, key=step.model)
        self.uncertainty = None
        if step.logprobs:
            uncertain = scope.dynamics is not None and scope.dynamics.uncertain
            self.track_logprobs(step.logprobs, measure_uncertainty=uncertain and not self.evidence.alarmed)
        self._check_progress(run, scope)

    def on_call(self, run: RunView, call: Call) -> None:
        scope: Scope = run.plan.profile
        evidence, bounds, tool = self.evidence, scope.bounds, call.tool
        calls, repeats = self.counts.ask(call)
        if calls == 1:
            scope.routine.check_first_call(run, evidence, self.counts, call)
        elif (bound := bounds.calls.get(tool)) is not None and calls > bound.most:
            bound.exceeded(run, evidence, calls_of(tool), calls, tool)
        if repeats > 1 and bounds.repeats is not None and repeats > bounds.repeats.most:
            bounds.repeats.exceeded(run, evidence, REPEATS, repeats, tool)
        if tool in scope.provenance.arguments:
            scope.provenance.check_call(run, evidence, call)

    def on_result(self, run: RunView, call: Call) -> None:
        scope: Scope = run.plan.profile
        evidence, counts, tool, result = self.evidence, self.counts, call.tool, call.result
        counts.end(call)
        if run.totals.now is not None or not run.lane.recent[-1].generated:
            self._check_progress(run, scope)
        failed = call.status is not _OK
        if failed and call.status is Status.DENIED:
            return
        if self.failure is not None and call.step > self.failure.step:
            self._settle(run, put_right=tool == self.failure.tool and not failed)
        if failed:
            self._failed(run, scope, call)
        if result is None:
            return
        if failed and (evidence.alarmed or self.failure is not None):
            return
        # Once there is an alarm, only the contract on staying on topic still needs the match.
        wanted = not evidence.alarmed or (RELEVANCE.id not in evidence.spent and tool in scope.relevance.on_topic)
        match = query_match(call, result) if wanted else None
        if not failed:
            if tool in scope.summed_tools:
                note_amounts(self.amounts, call, result, counts.results)
            if SHAPE.id not in evidence.spent and (shape := scope.shapes.get(tool)) is not None:
                shape.check(run, evidence, call, result)
            if RELEVANCE.id not in evidence.spent:
                scope.relevance.check(run, evidence, self.phrases, call, result, match)
        # The layers are there to catch what no contract does, so an alarm ends their work.
        if evidence.alarmed or self.failure is not None:
            return
        if not failed and (content := scope.content.get(tool)) is not None:
            content.check(run, evidence, call, measure_content(result, match))
        dynamics = scope.dynamics
        if dynamics is not None and tool in dynamics.slots and call.arguments is not None:
            features = self.call_action(call, result, failed, match)
            dynamics.advance(run, evidence, self.temporal, tool, features, self.uncertainty)

    def _settle(self, run: RunView, put_right: bool = False) -> None:
        if self.failure is not None and not put_right:
            self.failure.stands(run, self.evidence)
        self.failure = None

    def _failed(self, run: RunView, scope: Scope, call: Call) -> None:
        evidence, counts, streak = self.evidence, self.counts, scope.bounds.streak
        if ERROR.id not in evidence.spent:
            self.failure = scope.failures.check(run, evidence, call, counts.failures == 1) or self.failure
        self.temporal.actions = OPENING_ACTIONS  # what follows a failure is no usual opening, and proves nothing more
        if streak is not None and counts.streak > streak.most:
            streak.exceeded(run, evidence, STREAK, counts.streak, call.tool)
        scope.baselines.check_failures(run, evidence, counts)

    def on_answer(self, run: RunView, step: Step) -> None:
        scope: Scope = run.plan.profile
        text = step.text
        if not run.lane.name:
            self._settle(run)
            self.track_answer(step, keep_text=bool(scope.totals))
        if text is None:
            return
        if scope.provenance.answers:
            scope.provenance.check_answer(run, self.evidence, self.counts, text)
        if scope.dynamics is not None and "" in scope.dynamics.slots and not self.evidence.alarmed:
            features = answer_action(text)
            scope.dynamics.advance(run, self.evidence, self.temporal, "", features, self.uncertainty)

    def on_end(self, run: RunView) -> None:
        scope: Scope = run.plan.profile
        evidence, counts = self.evidence, self.counts
        self._check_progress(run, scope)
        scope.baselines.check_confidence(run, evidence, counts)
        if counts.finished(run):
            scope.routine.check_end(run, evidence, counts)
            if counts.answered and self.answer:
                stated = stated_figures(self.answer)
                for total in scope.totals:
                    total.check(run, evidence, counts.called, self.amounts, stated)
        evidence.close(run)

    def _check_progress(self, run: RunView, scope: Scope) -> None:
        steps = scope.bounds.steps
        if steps is not None and run.totals.steps > steps.most:
            steps.exceeded(run, self.evidence, STEPS, run.totals.steps)
        scope.baselines.check_progress(run, self.evidence, self.counts)


def _other_model(plan: Plan, model: str) -> str:
    """The finding's message. Being derived, it reaches the log once for each model and not once for each run."""
    scope: Scope = plan.profile
    message = f"the profile was fitted on {', '.join(scope.models)}, not {model}; its false-alarm budget may not hold"
    if scope.threshold < float("inf"):
        log.warning("%s", ascii(message)[1:-1])
    return message
