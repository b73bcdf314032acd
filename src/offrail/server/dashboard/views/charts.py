"""The geometry of charts, in percent of their box, so that they stretch to any width while their text does not."""

from collections.abc import Sequence
from math import ceil, floor, log1p, log10
from typing import NamedTuple

from offrail.engine.score import ALARM_LINE
from offrail.model.drift import Unit
from offrail.server.dashboard.views.formatting import amount, day, moment
from offrail.server.dashboard.views.timeline import StepRow

_TICKS = 12
_DATES = 4
_MOST_DOTS = 80
_LABEL_CHARS = 10
_LABEL_ROOM = 2.6  # percent of a small chart's width that one character takes
_LEAST_TOP_SCORE = 3.0


class Dot(NamedTuple):
    x: float
    y: float
    title: str
    shape: str | None = None  # the name of an icon
    step: int | None = None


class Line(NamedTuple):
    """Across the chart or down it. ``kind`` is its class in the stylesheet."""

    at: float
    label: str
    kind: str = "grid"


class Plot(NamedTuple):
    description: str
    points: list[tuple[float, float]]
    dots: list[Dot]
    levels: list[Line]
    ticks: list[Line]
    marks: Sequence[Line] = ()

    @property
    def path(self) -> str:
        return "M" + " ".join(f"{x:.2f},{y:.2f}" for x, y in self.points)

    @property
    def area(self) -> str:
        return f"{self.path}V100H{self.points[0][0]:.2f}Z"


def scores(steps: Sequence[StepRow]) -> Plot:
    """On a logarithmic scale, so that a high score does not flatten the approach to the alarm line."""
    peak = max(step.score for step in steps)
    top = max(ceil(peak), _LEAST_TOP_SCORE)

    def place(step: StepRow) -> tuple[float, float]:
        return round(100 * (step.index + 0.5) / len(steps), 2), height(step.score)

    def height(score: float) -> float:
        return round(100 * (1 - log1p(score) / log1p(top)), 2)

    dots = []
    for step in steps if len(steps) <= _MOST_DOTS else [step for step in steps if step.severity][:_MOST_DOTS]:
        rules = dict.fromkeys(noted.finding.rule for noted in step.findings)
        title = ", ".join((f"Step {step.index}: score {step.score:.2f}", *rules))
        dots.append(Dot(*place(step), title, step.severity, step.index))
    crossing = next((step for step in steps if step.score >= ALARM_LINE), None)
    course = f"crosses the alarm line at step {crossing.index}" if crossing else "stays below the alarm line"
    return Plot(
        f"The score {course}, and peaks at {peak:.2f}.",
        list({round(x, 1): (x, y) for x, y in map(place, steps)}.values()),
        dots,
        [Line(100, "0"), Line(0, f"{top:g}"), Line(height(ALARM_LINE), f"{ALARM_LINE:g}", "alarm")],
        [Line(place(step)[0], str(step.index)) for step in steps[:: ceil(len(steps) / _TICKS)]],
    )


class ChartValue(NamedTuple):
    at: float
    value: float
    note: str
    shape: str | None = None


def trend(
    title: str,
    unit: Unit,
    readings: Sequence[ChartValue],
    baselines: dict[str, float],
    marks: Sequence[tuple[float, str]],
    span: tuple[float, float] | None = None,
    hourly: bool = False,
) -> Plot:
    """From zero, so that noise does not look like a cliff. ``baselines`` are by their class in the stylesheet."""
    top = _round_up(max(*(reading.value for reading in readings), *baselines.values(), 0.0))
    first, last = span or (readings[0].at, max([readings[-1].at, *(at for at, _ in marks)]))

    def when(at: float) -> str:
        return f"{day(at)} {moment(at, '%H:00')}" if hourly else day(at)

    def across(at: float) -> float:
        return round(3 + 94 * (at - first) / (last - first), 2) if last > first else 50

    def height(value: float) -> float:
        return round(100 * (1 - value / top), 2)

    dots = [
        Dot(across(at), height(value), f"{when(at)}: {amount(value, unit)}, {note}", shape)
        for at, value, note, shape in readings
    ]
    ticks: list[Line] = []
    for reading in readings:
        if not ticks or (across(reading.at) - ticks[-1].at >= 100 / _DATES and when(reading.at) != ticks[-1].label):
            ticks.append(Line(across(reading.at), when(reading.at)))
    return Plot(
        f"{title} went from {amount(readings[0].value, unit)} to {amount(readings[-1].value, unit)}.",
        [(dot.x, dot.y) for dot in dots],
        dots,
        [Line(height(level), amount(level, unit)) for level in (0, top)]
        + [Line(height(level), "", kind) for kind, level in baselines.items()],
        ticks,
        _spaced([Line(across(at), label) for at, label in marks if first <= at <= last]),
    )


def _spaced(marks: list[Line]) -> list[Line]:
    """Every mark keeps its line. Where labels would collide, the later one stays."""
    spaced, edge = [], float("inf")
    for mark in reversed(marks):
        label = mark.label if len(mark.label) <= _LABEL_CHARS else f"{mark.label[: _LABEL_CHARS - 1]}…"
        half = _LABEL_ROOM * len(label) / 2
        fits = mark.at + half <= edge
        edge = mark.at - half if fits else edge
        spaced.append(Line(mark.at, label if fits else ""))
    return spaced[::-1]


def _round_up(value: float) -> float:
    if value <= 0:
        return 1.0
    magnitude = 10.0 ** floor(log10(value))
    return next((step * magnitude for step in (1, 1.5, 2, 3, 4, 5, 6, 8) if step * magnitude >= value), 10 * magnitude)
