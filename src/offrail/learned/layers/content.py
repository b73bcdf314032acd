"""The content layer: how far one result is from its tool's usual length, characters and match with the query."""

from collections.abc import Sequence
from functools import partial
from math import exp, log

from msgspec import Struct

from offrail.footprint.run import RunView
from offrail.footprint.steps import Call
from offrail.footprint.text import Text
from offrail.learned.evidence.checks import CONTENT
from offrail.learned.evidence.features import RunFeatures
from offrail.learned.evidence.score import LearnedScore
from offrail.learned.evidence.support import collate
from offrail.stats.quantiles import quantile

# Each measure, with the least difference that counts as one unit however steady the tool is.
_MEASURES = (
    ("length", 0.35),  # natural logarithm of characters
    ("share of digits", 0.06),
    ("share of capitals", 0.05),
    ("share of punctuation", 0.05),
    ("share of unprintable or non-ASCII bytes", 0.08),
    ("share of query words missing", 0.25),
    ("broken JSON", 0.2),
)
_SAMPLE_CHARS = 512
_SHORT_BYTES = 16  # added to the length that shares are taken of, as a few characters prove little
_EDGE_SHARE = 0.02
_RUNS_READ = 1000


def _class_of(byte: int) -> bytes:
    sign = chr(byte)
    if byte > 126 or not (sign.isprintable() or sign.isspace()):
        return b"?"
    if sign.isalnum():
        return b"9" if sign.isdigit() else b"A" if sign.isupper() else b"a"
    return b" " if sign.isspace() else b"."


_CLASSES = b"".join(map(_class_of, range(256)))


def measure_content(result: Text, match: float | None) -> tuple[float, ...]:
    raw = result.raw
    classes = raw[:_SAMPLE_CHARS].encode().translate(_CLASSES)
    size = len(classes) + _SHORT_BYTES
    return (
        log(result.size + _SHORT_BYTES),
        classes.count(57) / size,
        classes.count(65) / size,
        classes.count(46) / size,
        classes.count(63) / size,
        -1.0 if match is None else 1.0 - match,
        1.0 if raw.startswith(('{"', "[{")) and result.data is None else 0.0,
    )


class Content(Struct, frozen=True):
    """For each measure, the range of nearly all healthy results and the unit of a distance from it."""

    ranges: tuple[tuple[float, float, float], ...]
    results: int

    def check(self, run: RunView, evidence: LearnedScore, call: Call, measures: tuple[float, ...]) -> None:
        worst, which = 0.0, 0
        for index, (low, high, unit) in enumerate(self.ranges):
            value = measures[index]
            if value > high or 0.0 <= value < low:
                distance = (value - high if value > high else low - value) / unit
                if distance > worst:
                    worst, which = distance, index
        if worst > run.plan.profile.quiet_levels[CONTENT.id]:
            evidence.level(run, CONTENT, call.tool, worst, partial(self._explain, run, call, which, measures[which]))

    def _explain(self, run: RunView, call: Call, index: int, value: float) -> str:
        low, high, _ = self.ranges[index]
        name = _MEASURES[index][0]
        if index == 0:
            low, high, value = (max(exp(size) - _SHORT_BYTES, 0) for size in (low, high, value))
            usual, here = f"{low:,.0f} to {high:,.0f} characters", f"{value:,.0f}"
        else:
            usual, here = f"{low:.0%} to {high:.0%}", f"{value:.0%}"
        expected = f"{name} was {usual} in nearly all {self.results} healthy results of {call.tool}"
        return f'{expected}; here {here}: "{run.quote(call.result, 80)}"'


def mine_content(runs: Sequence[RunFeatures]) -> dict[str, Content]:
    found = {}
    for tool, samples in collate(runs[:_RUNS_READ], lambda run: run.contents).items():
        rows = [row for _, results in samples for row in results]
        ranges = []
        for column, (_, least) in zip(zip(*rows, strict=True), _MEASURES, strict=True):
            values = sorted(value for value in column if value >= 0.0) or [0.0, 1.0]
            low, high = quantile(values, _EDGE_SHARE), quantile(values, 1 - _EDGE_SHARE)
            unit = max(least, (high - low) / 2)
            ranges.append((max(round(low - 1e-4, 4), 0.0), round(high + 1e-4, 4), round(unit, 4)))
        found[tool] = Content(tuple(ranges), len(rows))
    return found
