"""An agent's history as weekly snapshots. Its weeks are counted from its first run."""

from collections import Counter, defaultdict
from collections.abc import Collection, Iterator, Sequence
from itertools import pairwise
from math import ceil

from offrail.fleet.drift.release import NAME
from offrail.model.drift import Period, ReleaseMark, Snapshot, Tally
from offrail.model.summary import DriftSummary

HOUR_S = 3600
WEEK_S = 7 * 24 * HOUR_S
_TASKS_KEPT = 100  # the others are counted together
_RELEASE_VALUES_KEPT = 8
_RELEASE_SHARE = 0.02  # rarer values, such as prompts that differ in every run, are no release
_RELEASE_RUNS = 3
_NAMES_KEPT = 200
_ARRIVAL_RUNS = 20  # after a gap, over which a value's share is taken
_ARRIVAL_MISSED = 10  # at that share, the runs that it must have missed in the gap


def week_of(origin: float, at: float) -> Period:
    start = origin + (at - origin) // WEEK_S * WEEK_S
    return Period(start, start + WEEK_S)


def snapshot(period: Period, runs: Sequence[DriftSummary]) -> Snapshot:
    busiest = dict(Counter(run.task or "" for run in runs).most_common(_TASKS_KEPT))
    by_task: dict[str, list[DriftSummary]] = defaultdict(list)
    for run in runs:
        by_task[run.task if run.task in busiest else ""].append(run)
    tasks = {task: _tallies(members) for task, members in by_task.items()}
    metrics: dict[str, Tally] = {}
    for tallies in tasks.values():
        for name, tally in tallies.items():
            earlier = metrics.get(name, Tally())
            metrics[name] = Tally(earlier.total + tally.total, earlier.runs + tally.runs)
    releases = _releases(runs)
    return Snapshot(
        period,
        len(runs),
        metrics,
        tasks,
        releases,
        arrivals=[mark for part, values in releases.items() for mark in _arrivals(part, values, runs)],
        imported=sum(run.imported for run in runs),
        latency_p95_s=quantile(sorted(run.numbers["latency"] for run in runs if "latency" in run.numbers), 0.95),
    )


def quantile(ordered: Sequence[float], level: float) -> float | None:
    return ordered[ceil(level * len(ordered)) - 1] if ordered else None


def weeks_of(runs: Sequence[DriftSummary]) -> list[Snapshot]:
    """The weeks that have any of these runs, oldest first. Runs with no time are left out."""
    dated = [(run.at, run) for run in runs if run.at is not None]
    origin = min((at for at, _ in dated), default=0.0)
    members: dict[Period, list[DriftSummary]] = defaultdict(list)
    for at, run in dated:
        members[week_of(origin, at)].append(run)
    return [snapshot(week, members[week]) for week in sorted(members, key=lambda week: week.start)]


def _tallies(runs: Sequence[DriftSummary]) -> dict[str, Tally]:
    tallies = {}
    for tables in ([run.flags for run in runs], [run.numbers for run in runs]):
        for name in sorted(set[str]().union(*tables)):
            values = [table[name] for table in tables if name in table]
            tallies[name] = Tally(float(sum(values)), len(values))
    return tallies


def _releases(runs: Sequence[DriftSummary]) -> dict[str, dict[str, float]]:
    times: dict[tuple[str, str], list[float]] = defaultdict(list)
    for run in runs:
        for entry in run.release.items():
            times[entry].append(run.at or 0.0)
    releases: dict[str, dict[str, float]] = defaultdict(dict)
    for (part, value), seen in sorted(times.items(), key=lambda item: -len(item[1])):
        common = part == NAME or len(seen) >= max(_RELEASE_RUNS, _RELEASE_SHARE * len(runs))
        if common and len(releases[part]) < (_NAMES_KEPT if part == NAME else _RELEASE_VALUES_KEPT):
            releases[part][value] = min(seen)
    return dict(releases)


def _arrivals(part: str, values: Collection[str], runs: Sequence[DriftSummary]) -> Iterator[ReleaseMark]:
    """Only a name can come back, as in a rollback. A prompt that does so is more likely that of a nightly job."""
    ordered = sorted(runs, key=lambda run: run.at or 0.0)
    series = [run.release.get(part) for run in ordered]
    latest: dict[str, int] = {}
    for place, value in enumerate(series):
        if value is None or value not in values:
            continue
        gap = place - latest.get(value, -1) - 1
        if gap >= _ARRIVAL_MISSED and (part == NAME or value not in latest):
            following = series[place : place + _ARRIVAL_RUNS]
            if gap * following.count(value) >= _ARRIVAL_MISSED * _ARRIVAL_RUNS:
                yield ReleaseMark(ordered[place].at or 0.0, part, value)
        latest[value] = place


def release_marks(weeks: Sequence[Snapshot]) -> list[ReleaseMark]:
    """Oldest first. What an agent began with is no change, unless it has a name."""
    known = [week for week in weeks if week.releases]
    marks = {
        ReleaseMark(at, part, value)
        for earlier, week in pairwise(known)
        for part, values in week.releases.items()
        for value, at in values.items()
        if value not in earlier.releases.get(part, ())
    }
    for week in known[:1]:
        marks.update(week.arrivals, (ReleaseMark(at, NAME, name) for name, at in week.releases.get(NAME, {}).items()))
    marks.update(mark for week in known for mark in week.arrivals if mark.part == NAME)
    for week in known:  # a canary that was withdrawn, or a rollback as a week turned, leaves another name in service
        names = week.releases.get(NAME, {})
        named = [mark for mark in marks if mark.part == NAME and mark.at < week.period.end]
        if names and named and max(named, key=lambda mark: mark.at).value not in names:
            commonest = next(iter(names))
            marks.add(ReleaseMark(names[commonest], NAME, commonest))
    return sorted(marks, key=lambda mark: (mark.at, mark.part))
