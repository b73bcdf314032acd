"""The rule that takes a `RunFeatures` of each run while fitting. It reports nothing, and is never snapshotted."""

from msgspec import field

from offrail.footprint.rule import Rule
from offrail.footprint.run import RunView
from offrail.footprint.steps import Call, Step
from offrail.footprint.text import Text, digest
from offrail.footprint.traits import SideEffect, effect
from offrail.learned.contracts.attribution import Lookups, note_attributions, note_lookup
from offrail.learned.contracts.bounds import REPEATS, STEPS, STREAK
from offrail.learned.contracts.failures import error_kind
from offrail.learned.contracts.provenance import note_answer, note_arguments
from offrail.learned.contracts.relevance import PASSAGE_CHARS, SharedPhrases, query_match
from offrail.learned.contracts.shapes import note_shape
from offrail.learned.contracts.totals import Amounts, note_amounts, stated_figures
from offrail.learned.evidence.actions import Features, action_features, sum_logprobs, uncertainty_features
from offrail.learned.evidence.checks import COVERAGE
from offrail.learned.evidence.counts import RunCounts
from offrail.learned.evidence.features import RunFeatures
from offrail.learned.layers.baselines import note_measures
from offrail.learned.layers.content import measure_content
from offrail.model.events import Compaction, Handoff, Status, Wait

_ACTIONS_KEPT = 200
_RESULTS_KEPT = 16  # of each tool


class FeatureRule(Rule):
    shared = True

    specimen: RunFeatures = field(default_factory=lambda: RunFeatures(peaks={STREAK: 0}))
    trail: RunCounts = field(default_factory=RunCounts)
    echoes: SharedPhrases = field(default_factory=SharedPhrases)
    amounts: Amounts = {}
    lookups: Lookups = {}
    uncertainty: Features | None = None
    answer: str = ""

    def on_user(self, run: RunView, text: Text | None) -> None:
        self.trail.user_spoke(run)

    def on_notice(self, run: RunView, event: Wait | Compaction | Handoff) -> None:
        if isinstance(event, Wait):
            self.trail.wait(run)

    def on_generation(self, run: RunView, step: Step) -> None:
        trail = self.trail
        if step.model:
            self.specimen.models.add(step.model)
        self.uncertainty = None
        if step.logprobs:
            total = sum_logprobs(step.logprobs)
            trail.logprob += total
            trail.logprob_tokens += len(step.logprobs)
            self.uncertainty = uncertainty_features(step.logprobs, total)
        before, waiting = trail.last_at, trail.waiting
        trail.working_s(run)
        if step.duration_s is not None:
            self._timed("", step.duration_s)
        elif step.at is not None and before is not None and not waiting:
            self._timed("", max(step.at - before, 0.0))

    def on_call(self, run: RunView, call: Call) -> None:
        specimen = self.specimen
        calls, repeats = self.trail.ask(call)
        if calls == 1 and call.tool in self.trail.called:
            specimen.earlier[call.tool] = set(self.trail.succeeded)
        if effect(run.plan, call) is not SideEffect.READ:
            specimen.actors.add(call.tool)
        if call.key is not None:
            specimen.peaks[REPEATS] = max(specimen.peaks.get(REPEATS, 0), repeats)
        note_arguments(specimen, run, call)

    def on_result(self, run: RunView, call: Call) -> None:
        specimen, trail, tool, result = self.specimen, self.trail, call.tool, call.result
        trail.end(call)
        trail.working_s(run)
        if call.status is Status.DENIED:
            return
        failed = call.status is not Status.OK
        specimen.failed[tool] = specimen.failed.get(tool, False) or failed
        specimen.peaks[STREAK] = max(specimen.peaks[STREAK], trail.streak)
        if call.duration_s is not None:
            self._timed(tool, call.duration_s)
        if result is None:
            return
        likeness = (call.key or 0) ^ result.digest
        specimen.likeness = min(specimen.likeness or likeness, likeness)
        match = query_match(call, result)
        if not failed:
            self._succeeded(run, call, result, match)
        elif kind := error_kind(call):
            specimen.error_kinds.add(kind)
        repeated = call.key is not None and trail.tries.get(call.key, 0) > 1
        self._acted(
            tool, action_features(result, call.arguments.size if call.arguments else 0, failed, repeated, match)
        )

    def _succeeded(self, run: RunView, call: Call, result: Text, match: float | None) -> None:
        specimen, tool = self.specimen, call.tool
        note_shape(specimen, tool, result)
        note_amounts(self.amounts, call, result, self.trail.results)
        note_lookup(self.lookups, call, result)
        if match is not None:
            specimen.on_topic[tool] = specimen.on_topic.get(tool, True) and match > 0.0
        if self.echoes.shared_phrase(run, call, result) is not None:
            specimen.echoes.add(self.echoes.pair())
        contents = specimen.contents.setdefault(tool, [])
        if len(contents) < _RESULTS_KEPT:
            contents.append(measure_content(result, match))
            if result.data is None and " " in result.raw:
                specimen.passages.setdefault(tool, []).append(run.quote(result, PASSAGE_CHARS))

    def on_answer(self, run: RunView, step: Step) -> None:
        if not run.lane.name:
            self.trail.answered = True
            self.answer = step.text.raw if step.text else ""
        if step.text is not None:
            note_answer(self.specimen, run, step.text)
            self._acted("", action_features(step.text, 0, False, False, None))

    def on_end(self, run: RunView) -> None:
        specimen, trail = self.specimen, self.trail
        specimen.called, specimen.succeeded = trail.called, trail.succeeded
        whole = run.can(COVERAGE)
        specimen.finished = whole and trail.finished(run)
        specimen.earlier = specimen.earlier if whole else {}
        specimen.peaks[STEPS] = run.totals.steps
        request = run.lane.request
        specimen.likeness = specimen.likeness or (request.digest if request else digest(run.info.id))
        if trail.answered and self.answer:
            note_attributions(specimen, self.lookups, self.answer)
            specimen.stated = [(figure.value, figure.precision) for figure in stated_figures(self.answer)]
            specimen.amounts = {term: sum(by_call.values()) for term, by_call in self.amounts.items()}
            specimen.amount_counts = {term: len(by_call) for term, by_call in self.amounts.items()}
        note_measures(specimen, run, trail)

    def _acted(self, tool: str, features: Features) -> None:
        if len(self.specimen.actions) < _ACTIONS_KEPT:
            self.specimen.actions.append((tool, features, self.uncertainty))

    def _timed(self, tool: str, seconds: float) -> None:
        times = self.specimen.step_s.setdefault(tool, [])
        if len(times) < _ACTIONS_KEPT:
            times.append(seconds)
