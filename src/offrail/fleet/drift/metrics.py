"""The metrics that drift compares, and their values in some runs."""

from collections import Counter, defaultdict
from collections.abc import Iterator, Sequence
from itertools import chain, compress
from operator import attrgetter
from typing import Any, Literal, NamedTuple

from offrail.model.drift import Family, Unit
from offrail.model.summary import DriftSummary, JsonField

_FIELDS_COMPARED = 128  # of one tool, the commonest
_ENUM_VALUES = 12  # a field with more distinct words than this is free text


class Metric(NamedTuple):
    """``kind`` names the table of `DriftSummary` that holds it. ``worse`` is the bad direction, or 0 for any change."""

    id: str
    family: Family
    title: str
    kind: Literal["flags", "numbers", "labels", "phrases", "vectors"]
    worse: Literal[-1, 0, 1] = 0
    unit: Unit = "share"
    phrasing: str = "{}"  # how one of its labels reads in a sentence
    min_change: float | None = None  # for a number on a fixed scale, in place of a relative change
    structural: bool = False  # code that reads the value may break
    weight: int = 1  # its part of the family's false-alarm budget
    expense: bool = False  # time or money: it follows the traffic, and falls when runs give up
    quantile: float | None = None  # compared in place of the mean
    source: str | None = None  # its name in a summary, if that is not its id


def _count(name: str, title: str) -> Metric:
    return Metric(name, "behaviour", title, "numbers", unit="number")


def _expense(name: str, title: str, unit: Unit = "number") -> Metric:
    return Metric(name, "behaviour", title, "numbers", worse=1, unit=unit, expense=True)


METRICS = {
    metric.id: metric
    for metric in (
        Metric("outcome", "quality", "Reported success", "flags", worse=-1),
        Metric("crashes", "quality", "Crash rate", "flags", worse=1),
        Metric("success", "quality", "Success", "flags", worse=-1),
        Metric("findings", "quality", "Alarm rate", "flags", worse=1),
        Metric("rules", "quality", "Findings by rule", "labels", worse=1),
        Metric("hallucination", "quality", "Hallucination", "flags", worse=1),
        Metric("ungrounded", "quality", "Hallucination, by a model on a sample", "flags", worse=1),
        Metric("judge", "quality", "Judge's mean mark", "numbers", worse=-1, unit="number", min_change=0.15),
        Metric("refusals", "behaviour", "Refusals", "flags", worse=1),
        _expense("cost", "Cost per run", "usd"),
        _expense("latency", "Median latency", "seconds")._replace(quantile=0.5),
        _expense("latency_p95", "Latency (p95)", "seconds")._replace(quantile=0.95, source="latency"),
        Metric("errors", "behaviour", "Runs with a tool error", "flags", worse=1),
        _expense("input_tokens", "Input tokens per run"),
        _expense("output_tokens", "Output tokens per run"),
        Metric("questions", "behaviour", "Clarifying questions", "flags"),
        Metric("lists", "behaviour", "Answers with a list", "flags"),
        Metric("hedging", "behaviour", "Hedging", "flags"),
        Metric("tool_use", "behaviour", "Runs that call a tool", "flags"),
        Metric("tools", "behaviour", "Tool mix", "labels", phrasing="calls {}"),
        # Where only some runs change, they stand out by their form long before any average moves.
        Metric("format", "behaviour", "Shape of the answer (a is words, 0 a number)", "labels", weight=3),
        _count("length", "Characters in the answer"),
        _count("calls", "Calls per run"),
        Metric("meaning", "meaning", "Meaning of the answer", "vectors", unit="number"),
        Metric("opening", "meaning", "Opening words", "phrases", phrasing="opens with “{}”"),
        Metric("wording", "meaning", "Wording", "phrases", phrasing="says “{}”"),
    )
}
TOKENS = ("input_tokens", "output_tokens")  # they come after the cost


class Column(NamedTuple):
    """The values of a metric, with the positions of the runs that have it."""

    metric: Metric
    rows: list[int]
    values: list[Any]


def columns(runs: Sequence[DriftSummary]) -> Iterator[Column]:
    for metric in METRICS.values():
        if column := recorded(metric, runs):
            yield column
    sources: dict[str, list[int]] = defaultdict(list)
    for row, run in enumerate(runs):
        for source in run.fields:
            sources[source].append(row)
    for source, rows in sorted(sources.items()):
        yield from _contracts(source, rows, [runs[row].fields[source] for row in rows])


def recorded(metric: Metric, runs: Sequence[DriftSummary]) -> Column | None:
    values = [table.get(metric.source or metric.id) for table in map(attrgetter(metric.kind), runs)]
    if metric.kind == "vectors":
        spaces = [value and (run.embedder, len(value)) for run, value in zip(runs, values, strict=True)]
        newest = next(filter(None, reversed(spaces)), None)
        values = [value if space == newest else None for space, value in zip(spaces, values, strict=True)]
    column = _known(metric, range(len(runs)), values)
    return column if column.rows else None


def _known(metric: Metric, rows: Sequence[int], values: list[Any]) -> Column:
    known = [value is not None for value in values]
    return Column(metric, list(compress(rows, known)), list(compress(values, known)))


def _contracts(source: str, rows: list[int], records: list[dict[str, JsonField]]) -> Iterator[Column]:
    """Each run gives one observation of each field, since the results within one run are far from independent."""
    name = source or "answer"
    if not any(records):
        return
    parses = Metric(f"json:{name}", "contracts", f"{name} is JSON", "flags", structural=True)
    yield Column(parses, rows, list(map(bool, records)))
    present = Metric(f"fields:{name}", "contracts", f"Fields of {name}", "labels", phrasing="has {}", structural=True)
    yield _known(present, rows, [tuple(filter(None, record)) if record else None for record in records])
    for path, _ in Counter(chain.from_iterable(records)).most_common(_FIELDS_COMPARED):
        yield from _field(name + path, rows, [record.get(path) for record in records])


def _field(place: str, rows: list[int], fields: list[JsonField | None]) -> Iterator[Column]:
    types = [field and field.type for field in fields]
    if "null" in types:
        nulls = Metric(f"nulls:{place}", "contracts", f"{place} is null", "flags", structural=True)
        yield _known(nulls, rows, [kind and kind == "null" for kind in types])
    if len(set(types) - {None, "null"}) > 1:
        mixed = Metric(f"type:{place}", "contracts", f"Type of {place}", "labels", structural=True)
        yield _known(mixed, rows, [None if kind in (None, "null") else (kind,) for kind in types])
    values = [field and field.value for field in fields]
    distinct = set(values)
    if 1 < sum(isinstance(value, str) for value in distinct) <= _ENUM_VALUES:
        words = Metric(f"enum:{place}", "contracts", f"Values of {place}", "labels", phrasing="“{}”")
        yield _known(words, rows, [(value,) if isinstance(value, str) else None for value in values])
    if any(isinstance(value, float) for value in distinct):
        numbers = Metric(f"values:{place}", "contracts", f"Values of {place}", "numbers", unit="number")
        yield _known(numbers, rows, [value if isinstance(value, float) else None for value in values])
