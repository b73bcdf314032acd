"""The rule that collects the features of each run while fitting. It reports nothing, and is never snapshotted."""

from msgspec import field

from offrail.footprint.run import RunView
from offrail.footprint.steps import Call, Step
from offrail.footprint.text import Text, digest
from offrail.footprint.traits import SideEffect, effect
from offrail.learned.contracts.bounds import REPEATS, STEPS, STREAK
from offrail.learned.contracts.failures import error_kind
from offrail.learned.contracts.provenance import note_answer, note_arguments
from offrail.learned.contracts.relevance import PASSAGE_CHARS, query_match
from offrail.learned.contracts.shapes import note_shape
from offrail.learned.contracts.totals import note_amounts, stated_figures
from offrail.learned.evidence.actions import Features
from offrail.learned.evidence.checks import COVERAGE
from offrail.learned.evidence.features import RunFeatures
from offrail.learned.layers.baselines import note_measures
from offrail.learned.layers.content import measure_content
from offrail.learned.tracking import TrackingRule, answer_action
from offrail.model.events import Status

_ACTIONS_KEPT = 200
_RESULTS_KEPT = 16  # of each tool


class FeatureRule(TrackingRule):
    features: RunFeatures = field(default_factory=lambda: RunFeatures(peaks={STREAK: 0}))

    def on_generation(self, run: RunView, step: Step) -> None:
        counts = self.counts
        if step.model:
            self.features.models.add(step.model)
        self.uncertainty = None
        if step.logprobs:
            self.track_logprobs(step.logprobs, measure_uncertainty=True)
        before, waiting = counts.last_at, counts.waiting
        counts.working_s(run)
        if step.duration_s is not None:
            self._timed("", step.duration_s)
        elif step.at is not None and before is not None and not waiting:
            self._timed("", max(step.at - before, 0.0))

    def on_call(self, run: RunView, call: Call) -> None:
        features = self.features
        calls, repeats = self.counts.ask(call)
        if calls == 1 and call.tool in self.counts.called:
            features.earlier[call.tool] = set(self.counts.succeeded)
        if effect(run.plan, call) is not SideEffect.READ:
            features.actors.add(call.tool)
        if call.key is not None:
            features.peaks[REPEATS] = max(features.peaks.get(REPEATS, 0), repeats)
        note_arguments(features, run, call)

    def on_result(self, run: RunView, call: Call) -> None:
        features, counts, tool, result = self.features, self.counts, call.tool, call.result
        counts.end(call)
        counts.working_s(run)
        if call.status is Status.DENIED:
            return
        failed = call.status is not Status.OK
        features.failed[tool] = features.failed.get(tool, False) or failed
        features.peaks[STREAK] = max(features.peaks[STREAK], counts.streak)
        if call.duration_s is not None:
            self._timed(tool, call.duration_s)
        if result is None:
            return
        likeness = (call.key or 0) ^ result.digest
        features.likeness = min(features.likeness or likeness, likeness)
        match = query_match(call, result)
        if not failed:
            self._succeeded(run, call, result, match)
        elif kind := error_kind(call):
            features.error_kinds.add(kind)
        self._acted(tool, self.call_action(call, result, failed, match))

    def _succeeded(self, run: RunView, call: Call, result: Text, match: float | None) -> None:
        features, tool = self.features, call.tool
        note_shape(features, tool, result)
        note_amounts(self.amounts, call, result, self.counts.results)
        if match is not None:
            features.on_topic[tool] = features.on_topic.get(tool, True) and match > 0.0
        if self.phrases.shared_phrase(run, call, result) is not None:
            features.phrase_pairs.add(self.phrases.pair())
        contents = features.contents.setdefault(tool, [])
        if len(contents) < _RESULTS_KEPT:
            contents.append(measure_content(result, match))
            if result.data is None and " " in result.raw:
                features.passages.setdefault(tool, []).append(run.quote(result, PASSAGE_CHARS))

    def on_answer(self, run: RunView, step: Step) -> None:
        if not run.lane.name:
            self.track_answer(step, keep_text=True)
        if step.text is not None:
            note_answer(self.features, run, step.text)
            self._acted("", answer_action(step.text))

    def on_end(self, run: RunView) -> None:
        features, counts = self.features, self.counts
        features.called, features.succeeded = counts.called, counts.succeeded
        whole = run.can(COVERAGE)
        features.finished = whole and counts.finished(run)
        features.earlier = features.earlier if whole else {}
        features.peaks[STEPS] = run.totals.steps
        request = run.lane.request
        features.likeness = features.likeness or (request.digest if request else digest(run.info.id))
        if counts.answered and self.answer:
            features.stated = [(figure.value, figure.precision) for figure in stated_figures(self.answer)]
            features.amounts = {term: sum(by_call.values()) for term, by_call in self.amounts.items()}
            features.amount_counts = {term: len(by_call) for term, by_call in self.amounts.items()}
        note_measures(features, run, counts)

    def _acted(self, tool: str, action: Features) -> None:
        if len(self.features.actions) < _ACTIONS_KEPT:
            self.features.actions.append((tool, action, self.uncertainty))

    def _timed(self, tool: str, seconds: float) -> None:
        times = self.features.step_s.setdefault(tool, [])
        if len(times) < _ACTIONS_KEPT:
            times.append(seconds)
