"""Behavioural baselines: what healthy runs take in time, failures, cost and confidence, and the limits that follow."""

from collections.abc import Callable, Iterator, Sequence
from math import exp, log
from typing import Literal

from msgspec import Struct

from offrail.footprint.run import RunView
from offrail.learned.evidence.checks import COST_SPIKE, ERROR_SPIKE, LOW_CONFIDENCE, OVERDUE
from offrail.learned.evidence.counts import RunCounts
from offrail.learned.evidence.features import RunFeatures
from offrail.learned.evidence.score import LearnedScore
from offrail.learned.evidence.support import Revise, Samples, Sentence, collate, revise_each, surprisal
from offrail.model.findings import Check
from offrail.stats.intervals import wilson
from offrail.stats.quantiles import quantile

_OVERDUE_TIMES_P95 = 2.0
_STALL_TIMES_MEDIAN = 5.0
_SHORTEST_LIMIT_S = 5.0  # below this, a busy host looks like a slow agent
_TAIL_POWER = 3 / 1.645  # carries a log-normal from its p95 on to three standard deviations
_LEAST_TIMES_P95 = 1.5
_LEAST_RATE_MARGIN = 0.1
_HIGHEST_RATE_LIMIT = 0.9
_FEWEST_FAILURES = 3
_FEWEST_TOKENS = 20
_LEAST_SURPRISAL = 0.01  # nats a token


class Spread(Struct, frozen=True, gc=False):
    """One measure over healthy runs. For confidence, where low is bad, ``p95`` is what 95% of runs reach."""

    median: float
    p95: float
    limit: float
    runs: int = 0
    beyond: int = 0  # healthy runs past the limit

    def describe(self, unit: Callable[[float], str]) -> str:
        return f"median {unit(self.median)}, p95 {unit(self.p95)}, limit {unit(self.limit)}"


def _seconds(value: float) -> str:
    return f"{value:,.1f} s" if value >= 1 else f"{value:.2g} s"


_MEASURES: dict[str, tuple[str, Callable[[float], str], Check]] = {
    "duration_s": ("working time", _seconds, OVERDUE),
    "tokens": ("tokens", "{:,.0f}".format, COST_SPIKE),
    "usd": ("cost", "${:,.4g}".format, COST_SPIKE),
    "error_rate": ("share of failed calls", "{:.0%}".format, ERROR_SPIKE),
    "confidence": ("mean token probability", "{:.1%}".format, LOW_CONFIDENCE),
}


class HealthyRanges(Struct, frozen=True, omit_defaults=True):
    """A measure is None where the fitted runs did not record it."""

    duration_s: Spread | None = None  # less waits for people and rate limits
    tokens: Spread | None = None
    usd: Spread | None = None
    error_rate: Spread | None = None
    confidence: Spread | None = None
    step_s: dict[str, Spread] = {}  # one call of each tool; "" is a model reply

    def check_progress(self, run: RunView, evidence: LearnedScore, counts: RunCounts) -> None:
        totals = run.totals
        if self.tokens is not None and (tokens := totals.input_tokens + totals.output_tokens) > self.tokens.limit:
            self._exceeded(run, evidence, "tokens", tokens, tokens / self.tokens.limit)
        if totals.usd is not None and self.usd is not None and totals.usd > self.usd.limit:
            self._exceeded(run, evidence, "usd", totals.usd, totals.usd / self.usd.limit)
        if totals.now is not None and self.duration_s is not None:
            seconds = counts.working_s(run) or 0.0
            if seconds > self.duration_s.limit:
                self._exceeded(run, evidence, "duration_s", seconds, seconds / self.duration_s.limit)

    def check_failures(self, run: RunView, evidence: LearnedScore, counts: RunCounts) -> None:
        if self.error_rate is not None and counts.failures >= _FEWEST_FAILURES:
            surely, _ = wilson(counts.failures, counts.results)
            if surely > self.error_rate.limit:
                rate = counts.failures / counts.results
                self._exceeded(run, evidence, "error_rate", rate, surely / self.error_rate.limit)

    def check_confidence(self, run: RunView, evidence: LearnedScore, counts: RunCounts) -> None:
        found = _token_surprisal(counts)
        if self.confidence is not None and found is not None and exp(-found) < self.confidence.limit:
            self._exceeded(run, evidence, "confidence", exp(-found), found / -log(self.confidence.limit))

    def _exceeded(self, run: RunView, evidence: LearnedScore, measure: str, value: float, ratio: float) -> None:
        spread: Spread = getattr(self, measure)
        name, unit, check = _MEASURES[measure]

        def explain() -> str:
            within = f"{spread.runs - spread.beyond} of {spread.runs} healthy runs kept within it"
            return f"{name}: {spread.describe(unit)}, and {within}; here {unit(value)}"

        evidence.excess(run, check, None, surprisal(spread.runs, spread.beyond), ratio, explain)

    def sentences(self) -> Iterator[Sentence]:
        spreads = [(*described, getattr(self, measure)) for measure, described in _MEASURES.items()]
        spreads += [(_time_of(tool), _seconds, OVERDUE, spread) for tool, spread in self.step_s.items()]
        for name, unit, check, spread in spreads:
            if spread is not None:
                claim = f"{name}: {spread.describe(unit)}"
                text = f"{claim}, from {spread.runs} healthy runs."
                raised: Literal["limit"] | None = None if check is LOW_CONFIDENCE else "limit"
                yield Sentence("baseline", name, text, claim, rule=check.id, loosened_by=raised, limit=spread.limit)

    def revised(self, revise: Revise) -> "HealthyRanges":
        return HealthyRanges(
            **{
                measure: revise("baseline", name, getattr(self, measure)) for measure, (name, _, _) in _MEASURES.items()
            },
            step_s=revise_each(self.step_s, lambda tool, spread: revise("baseline", _time_of(tool), spread)),
        )


def _time_of(tool: str) -> str:
    return f"time of {tool or 'a model reply'}"


def _token_surprisal(counts: RunCounts) -> float | None:
    return max(-counts.logprob / counts.logprob_tokens, 0.0) if counts.logprob_tokens >= _FEWEST_TOKENS else None


def note_measures(features: RunFeatures, run: RunView, counts: RunCounts) -> None:
    totals = run.totals
    measures = {
        "duration_s": counts.working_s(run),
        "tokens": totals.input_tokens + totals.output_tokens or None,
        "usd": totals.usd or None,
        "error_rate": counts.failures / counts.results if counts.results else None,
        "confidence": _token_surprisal(counts),
    }
    features.measures = {name: value for name, value in measures.items() if value is not None}


def _log_normal_limit(median: float, p95: float) -> float:
    return max(_LEAST_TIMES_P95 * p95, median * float((p95 / median) ** _TAIL_POWER) if median > 0 else 0.0)


_LIMITS: dict[str, Callable[[float, float], float]] = {
    "duration_s": lambda _, p95: max(_OVERDUE_TIMES_P95 * p95, _SHORTEST_LIMIT_S),
    "tokens": _log_normal_limit,
    "usd": _log_normal_limit,
    "error_rate": lambda _, p95: min(p95 + max(_LEAST_RATE_MARGIN, p95 / 2), _HIGHEST_RATE_LIMIT),
    "confidence": lambda median, p95: _log_normal_limit(max(median, _LEAST_SURPRISAL), max(p95, _LEAST_SURPRISAL)),
}


def _spread(values: list[float], runs: int, limit_of: Callable[[float, float], float]) -> Spread:
    values.sort()
    median, p95 = quantile(values, 0.5), quantile(values, 0.95)
    limit = limit_of(median, p95)
    return Spread(_round(median), _round(p95), _round(limit), runs, sum(value > limit for value in values))


def _round(value: float) -> float:
    return float(f"{value:.6g}")


def _step_spread(samples: Samples[list[float]]) -> Spread:
    return _spread(
        [seconds for _, times in samples for seconds in times],
        len(samples),
        lambda median, p95: max(_STALL_TIMES_MEDIAN * median, _OVERDUE_TIMES_P95 * p95, _SHORTEST_LIMIT_S),
    )


def mine_baselines(runs: Sequence[RunFeatures]) -> HealthyRanges:
    spreads = {
        measure: _spread([value for _, value in samples], len(samples), _LIMITS[measure])
        for measure, samples in collate(runs, lambda run: run.measures).items()
    }
    if doubt := spreads.get("confidence"):
        median, p95, limit = (_round(max(exp(-value), 1e-9)) for value in (doubt.median, doubt.p95, doubt.limit))
        spreads["confidence"] = Spread(median, p95, limit, doubt.runs, doubt.beyond)
    step_s = {tool: _step_spread(samples) for tool, samples in collate(runs, lambda run: run.step_s).items()}
    return HealthyRanges(**spreads, step_s=step_s)
