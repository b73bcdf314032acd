"""What a comparison comes to: better or worse, why in plain words, and what to do."""

from collections.abc import Iterator, Sequence

from msgspec.structs import replace

from offrail.fleet.drift.measurement import show
from offrail.fleet.drift.metrics import METRICS
from offrail.model.drift import NEXT_STEPS, DriftReport, DriftResult, Level, Measure, Overall, Slide

_OPENINGS: dict[Overall, str] = {"worse": "Worse", "better": "Better", "mixed": "Mixed", "changed": "Changed"}
_ADVICE: dict[Overall, str] = {
    "better": "Nothing needs undoing. Make this the baseline, so that a relapse is seen.",
    "mixed": "Weigh the loss against the gain. If the trade is wanted, make this the baseline.",
    "changed": "No measure got better or worse. Read the examples; if the change is wanted, make this the baseline.",
}
_MEASURES = (
    *("outcome", "success", "crashes", "findings", "judge", "errors", "refusals"),
    *("cost", "input_tokens", "output_tokens", "latency", "latency_p95"),
)
# A headline leaves out what only repeats one of these.
_REPEATS = {
    "success": ("crashes", "findings"),
    "rules": ("findings",),
    "hallucination": ("findings",),
    "latency_p95": ("latency",),
    "input_tokens": ("cost",),
    "output_tokens": ("cost", "input_tokens"),
    "opening": ("wording",),
}
_IN_WORDS = {
    "format": "the answers are laid out differently",
    "meaning": "the answers say something else",
    "opening": "the answers open differently",
    "wording": "the answers are worded differently",
}
_NAMED = 3
_TIMES_FROM = 2  # a larger ratio is said as "times", and a smaller one in percent


def conclude(report: DriftReport, slide: Slide | None = None) -> DriftReport:
    """Fill in all that follows from the results. A ``slide`` that is sliding counts as a worsening."""
    moved = [result for result in report.results if result.status in ("drifted", "improved")]
    if len({result.task for result in report.results}) == 1:  # there is no other to tell it from
        moved = [replace(result, task=None) for result in moved]
    worse, better = ([result for result in moved if result.direction == way] for way in ("worse", "better"))
    losses, gains = _phrases(worse), _phrases(better)
    levels = [result.severity for result in worse]
    if slide is not None and slide.sliding:
        losses.insert(0, f"success is sliding ({slide.evidence})")
        levels.append(slide.severity)
    overall: Overall
    if losses and gains:
        overall, said = "mixed", f"{_listed(losses[:2])}, but {_listed(gains[:2])}"
    elif losses or gains:
        overall, said = "worse" if losses else "better", _listed(losses or gains)
    elif moved:
        overall, said, levels = "changed", _listed(_phrases(moved)), [result.severity for result in moved]
    else:
        return replace(report, headline=_calm(report), measures=list(_measures(report.results)))
    level: Level = "high" if "high" in levels else "low"
    step = NEXT_STEPS[level] if overall == "worse" else _ADVICE[overall]
    return replace(
        report,
        drifted=True,
        conclusive=True,
        overall=overall,
        severity=None if overall == "better" else level,
        headline=f"{_OPENINGS[overall]}: {said}.",
        next_step=step,
        results=[replace(r, next_step=step) if r.status == "drifted" else r for r in report.results],
        measures=list(_measures(report.results)),
    )


def _calm(report: DriftReport) -> str:
    if any(result.status == "traffic" for result in report.results):
        return "No drift is proven, but the traffic changed too much to rule it out."
    return f"No drift in {len(report.results)} comparisons." if report.conclusive else "Too little data to tell."


def _listed(phrases: Sequence[str]) -> str:
    return "; ".join(phrases[:_NAMED])


def _phrases(results: Sequence[DriftResult]) -> list[str]:
    """One for each metric, over all task types where it moved there too."""
    chosen: dict[str, DriftResult] = {}
    for result in results:
        if result.task is None or result.metric not in chosen:
            chosen[result.metric] = result
    distinct = [result for result in chosen.values() if chosen.keys().isdisjoint(_REPEATS.get(result.metric, ()))]
    return [_phrase(result) for result in sorted(distinct, key=lambda result: result.metric in _IN_WORDS)]


def _phrase(result: DriftResult) -> str:
    place, metric = f" in {result.task}" if result.task else "", METRICS.get(result.metric)
    if result.metric in _IN_WORDS:
        return _IN_WORDS[result.metric] + place
    title = result.title if metric is None else result.title[0].lower() + result.title[1:]
    if metric is None or metric.kind == "labels" or result.before is None or result.after is None:
        return f"{title}{place} changed ({result.evidence})"
    if result.interval is not None and metric.kind == "numbers" and result.interval[0] < 0 < result.interval[1]:
        return f"the spread of {title}{place} changed"
    before, after = result.before, result.after
    course = f"{'rose' if after > before else 'fell'} from {show(before, result.unit)} to {show(after, result.unit)}"
    if metric.expense and before > 0:
        ratio = after / before
        course += f" ({show(round(ratio, 1), 'number')} times)" if ratio >= _TIMES_FROM else f" ({ratio - 1:+.0%})"
    return f"{title}{place} {course}"


def _measures(results: Sequence[DriftResult]) -> Iterator[Measure]:
    """They restate the results, so they spend nothing of the budget and cannot disagree with it."""
    for name in _MEASURES:
        own = [result for result in results if result.metric == name]
        whole = max(own, key=lambda r: (r.task is None, r.reference_runs + r.current_runs), default=None)
        if whole is None or whole.before is None or whole.after is None or whole.interval is None:
            continue
        moved = [result for result in own if result.direction != "unclear"]
        ways = {result.direction for result in moved}
        direction = next((way for way in ("worse", "better") if way in ways), whole.direction)
        if direction == "changed" and whole.interval[0] < 0 < whole.interval[1]:  # in its spread alone
            direction = "unclear"
        measure = Measure(
            name,
            whole.title,
            whole.unit,
            whole.before,
            whole.after,
            whole.interval,
            "mixed" if {"worse", "better"} <= ways else direction,
            []
            if ways <= {whole.direction} or direction == "unclear"
            else [result.task for result in moved if result.task],
        )
        if name == "success":
            flipped = {"before": max(1 - whole.before, 0.0), "after": max(1 - whole.after, 0.0)}
            interval = (-whole.interval[1], -whole.interval[0])
            measure = replace(measure, metric="failures", title="Failure rate", interval=interval, **flipped)
        yield measure


def show_change(measure: Measure) -> str:
    """With its interval: of a rate in points, and of the rest in their own unit."""

    def signed(value: float) -> str:
        size = f"{100 * abs(value):.1f}" if measure.unit == "share" else show(round(abs(value), 9), measure.unit)
        return f"{'-' if value < -1e-9 else '+'}{size}"

    low, high = map(signed, measure.interval)
    return f"{signed(measure.after - measure.before)}{' points' * (measure.unit == 'share')} ({low} to {high})"
