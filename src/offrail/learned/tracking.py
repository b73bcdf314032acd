"""What is kept of a run as it goes. Fitting and scoring share it, since the two must measure a run alike."""

from msgspec import field

from offrail.footprint.rule import Rule
from offrail.footprint.run import RunView
from offrail.footprint.steps import Call, Step
from offrail.footprint.text import Text
from offrail.learned.contracts.relevance import SharedPhrases
from offrail.learned.contracts.totals import Amounts
from offrail.learned.evidence.actions import Features, action_features, sum_logprobs, uncertainty_features
from offrail.learned.evidence.counts import RunCounts
from offrail.model.events import Compaction, Handoff, Wait


class TrackingRule(Rule):
    shared = True

    counts: RunCounts = field(default_factory=RunCounts)
    phrases: SharedPhrases = field(default_factory=SharedPhrases)
    amounts: Amounts = {}
    uncertainty: Features | None = None  # of the newest model reply
    answer: str = ""  # the main agent's newest

    def on_user(self, run: RunView, text: Text | None) -> None:
        self.counts.user_spoke(run)

    def on_notice(self, run: RunView, event: Wait | Compaction | Handoff) -> None:
        if isinstance(event, Wait):
            self.counts.wait(run)

    def track_logprobs(self, logprobs: list[float], measure_uncertainty: bool) -> None:
        total = sum_logprobs(logprobs)
        self.counts.logprob += total
        self.counts.logprob_tokens += len(logprobs)
        if measure_uncertainty:
            self.uncertainty = uncertainty_features(logprobs, total)

    def track_answer(self, step: Step, keep_text: bool) -> None:
        self.counts.answered = True
        self.answer = step.text.raw if keep_text and step.text is not None else ""

    def call_action(self, call: Call, result: Text, failed: bool, match: float | None) -> Features:
        repeated = self.counts.tries.get(call.key or 0, 0) > 1
        return action_features(result, call.arguments.size if call.arguments else 0, failed, repeated, match)


def answer_action(text: Text) -> Features:
    return action_features(text, 0, False, False, None)
