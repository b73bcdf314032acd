"""The rule that holds a run against its profile. It is one rule, so that each text is measured once."""

import logging

from msgspec import field

from offrail.footprint.plan import Plan
from offrail.footprint.rule import Rule
from offrail.footprint.run import RunView
from offrail.footprint.steps import Call, Step
from offrail.footprint.text import Text
from offrail.learned.contracts.attribution import Lookups, check_attribution, note_lookup
from offrail.learned.contracts.bounds import REPEATS, STEPS, STREAK, calls_of
from offrail.learned.contracts.failures import OpenFailure
from offrail.learned.contracts.relevance import SharedPhrases, query_match
from offrail.learned.contracts.totals import Amounts, note_amounts, stated_figures
from offrail.learned.evidence.actions import Features, action_features, sum_logprobs, uncertainty_features
from offrail.learned.evidence.checks import ERROR, OTHER_MODEL, RELEVANCE, SCORED, SHAPE
from offrail.learned.evidence.counts import RunCounts
from offrail.learned.evidence.score import LearnedScore
from offrail.learned.layers.content import measure_content
from offrail.learned.layers.dynamics import OPENING_ACTIONS, TemporalState
from offrail.learned.scope import Scope
from offrail.model.events import Compaction, Handoff, Status, Wait

log = logging.getLogger("offrail")

_OK = Status.OK  # looking a member up costs as much as a call


class ProfileRule(Rule):
    checks = (*SCORED.values(), OTHER_MODEL)
    shared = True

    evidence: LearnedScore = field(default_factory=LearnedScore)
    trail: RunCounts = field(default_factory=RunCounts)
    echoes: SharedPhrases = field(default_factory=SharedPhrases)
    rhythm: TemporalState = field(default_factory=TemporalState)
    amounts: Amounts = {}
    lookups: Lookups = {}
    uncertainty: Features | None = None  # of the newest model reply
    answer: str = ""
    setback: OpenFailure | None = None

    @classmethod
    def applies(cls, plan: Plan) -> bool:
        return plan.profile is not None

    def on_user(self, run: RunView, text: Text | None) -> None:
        self.trail.user_spoke(run)

    def on_notice(self, run: RunView, event: Wait | Compaction | Handoff) -> None:
        if isinstance(event, Wait):
            self.trail.wait(run)

    def on_generation(self, run: RunView, step: Step) -> None:
        scope: Scope = run.plan.profile
        if step.model and scope.models and step.model not in scope.models:
            message = run.plan.derive(_other_model, run.quote(step.model, 80))
            run.report(OTHER_MODEL, message, key=step.model)
        self.uncertainty = None
        logprobs = step.logprobs
        if logprobs:
            total = sum_logprobs(logprobs)
            self.trail.logprob += total
            self.trail.logprob_tokens += len(logprobs)
            if scope.dynamics is not None and scope.dynamics.uncertain and not self.evidence.alarmed:
                self.uncertainty = uncertainty_features(logprobs, total)
        self._check_progress(run, scope)

    def on_call(self, run: RunView, call: Call) -> None:
        scope: Scope = run.plan.profile
        evidence, bounds, tool = self.evidence, scope.bounds, call.tool
        calls, repeats = self.trail.ask(call)
        if calls == 1:
            scope.routine.check_first_call(run, evidence, self.trail, call)
        elif (bound := bounds.calls.get(tool)) is not None and calls > bound.most:
            bound.exceeded(run, evidence, calls_of(tool), calls, tool)
        if repeats > 1 and bounds.repeats is not None and repeats > bounds.repeats.most:
            bounds.repeats.exceeded(run, evidence, REPEATS, repeats, tool)
        if tool in scope.provenance.arguments:
            scope.provenance.check_call(run, evidence, call)

    def on_result(self, run: RunView, call: Call) -> None:
        scope: Scope = run.plan.profile
        evidence, trail, tool, result = self.evidence, self.trail, call.tool, call.result
        trail.end(call)
        if run.totals.now is not None or not run.lane.recent[-1].generated:
            self._check_progress(run, scope)
        failed = call.status is not _OK
        if failed and call.status is Status.DENIED:
            return
        if self.setback is not None and call.step > self.setback.step:
            self._settle(run, put_right=tool == self.setback.tool and not failed)
        if failed:
            self._failed(run, scope, call)
        if result is None:
            return
        if failed and (evidence.alarmed or self.setback is not None):
            return
        # Once there is an alarm, only the contract on staying on topic still needs the match.
        wanted = not evidence.alarmed or (RELEVANCE.id not in evidence.spent and tool in scope.relevance.on_topic)
        match = query_match(call, result) if wanted else None
        if not failed:
            if tool in scope.summed_tools:
                note_amounts(self.amounts, call, result, trail.results)
            if tool in scope.attributions:
                note_lookup(self.lookups, call, result)
            if SHAPE.id not in evidence.spent and (shape := scope.shapes.get(tool)) is not None:
                shape.check(run, evidence, call, result)
            if RELEVANCE.id not in evidence.spent:
                scope.relevance.check(run, evidence, self.echoes, call, result, match)
        # The layers are there to catch what no contract does, so an alarm ends their work.
        if evidence.alarmed or self.setback is not None:
            return
        if not failed and (content := scope.content.get(tool)) is not None:
            content.check(run, evidence, call, measure_content(result, match))
        dynamics = scope.dynamics
        if dynamics is not None and tool in dynamics.slots and call.arguments is not None:
            repeated = trail.tries.get(call.key or 0, 0) > 1
            features = action_features(result, call.arguments.size, failed, repeated, match)
            dynamics.advance(run, evidence, self.rhythm, tool, features, self.uncertainty)

    def _settle(self, run: RunView, put_right: bool = False) -> None:
        if self.setback is not None and not put_right:
            self.setback.stands(run, self.evidence)
        self.setback = None

    def _failed(self, run: RunView, scope: Scope, call: Call) -> None:
        evidence, trail, streak = self.evidence, self.trail, scope.bounds.streak
        if ERROR.id not in evidence.spent:
            self.setback = scope.failures.check(run, evidence, call, trail.failures == 1) or self.setback
        self.rhythm.actions = OPENING_ACTIONS  # what follows a failure is no usual opening, and proves nothing more
        if streak is not None and trail.streak > streak.most:
            streak.exceeded(run, evidence, STREAK, trail.streak, call.tool)
        scope.baselines.check_failures(run, evidence, trail)

    def on_answer(self, run: RunView, step: Step) -> None:
        scope: Scope = run.plan.profile
        text = step.text
        if not run.lane.name:
            self._settle(run)
            self.trail.answered = True
            self.answer = text.raw if text is not None and (scope.totals or self.lookups) else ""
        if text is None:
            return
        if scope.provenance.answers:
            scope.provenance.check_answer(run, self.evidence, self.trail, text)
        if scope.dynamics is not None and "" in scope.dynamics.slots and not self.evidence.alarmed:
            features = action_features(text, 0, False, False, None)
            scope.dynamics.advance(run, self.evidence, self.rhythm, "", features, self.uncertainty)

    def on_end(self, run: RunView) -> None:
        scope: Scope = run.plan.profile
        evidence, trail = self.evidence, self.trail
        self._check_progress(run, scope)
        scope.baselines.check_confidence(run, evidence, trail)
        if trail.finished(run):
            scope.routine.check_end(run, evidence, trail)
            if trail.answered and self.answer:
                check_attribution(run, evidence, scope.attributions, self.lookups, self.answer)
                stated = stated_figures(self.answer)
                for total in scope.totals:
                    total.check(run, evidence, trail.called, self.amounts, stated)
        evidence.close(run)

    def _check_progress(self, run: RunView, scope: Scope) -> None:
        steps = scope.bounds.steps
        if steps is not None and run.totals.steps > steps.most:
            steps.exceeded(run, self.evidence, STEPS, run.totals.steps)
        scope.baselines.check_progress(run, self.evidence, self.trail)


def _other_model(plan: Plan, model: str) -> str:
    """The finding's message. Being derived, it reaches the log once for each model and not once for each run."""
    scope: Scope = plan.profile
    message = f"the profile was fitted on {', '.join(scope.models)}, not {model}; its false-alarm budget may not hold"
    if scope.threshold < float("inf"):
        log.warning("%s", ascii(message)[1:-1])
    return message
