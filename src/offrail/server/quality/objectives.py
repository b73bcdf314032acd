"""The newest runs held against `[server.objectives]`."""

from collections import Counter
from contextlib import suppress
from typing import NamedTuple

from sqlalchemy import Connection

from offrail.server.service.metrics import BOUNDARIES, boundaries
from offrail.server.service.service import Service
from offrail.stats.intervals import wilson
from offrail.store.db.database import NotFound
from offrail.store.quality import drift
from offrail.store.runs.histories import recent_courses

_RECENT_RUNS = 500
_SLOW_FACTOR = 2  # times the p95 of an agent's baseline, where no limit is set
_LEAST_SLOW_S = 1.0


class Objective(NamedTuple):
    """``runs`` are those that could be held against it."""

    name: str
    failed: int
    runs: int
    objective: float
    note: str = ""

    @property
    def share(self) -> float:
        return self.failed / self.runs if self.runs else 0.0

    @property
    def interval(self) -> tuple[float, float]:
        return wilson(self.failed, self.runs)

    @property
    def missed(self) -> bool:
        return self.interval[0] > self.objective


def objectives(service: Service, connection: Connection, agent: str | None) -> list[Objective]:
    settings, courses = service.settings.objectives, recent_courses(connection, agent, _RECENT_RUNS)
    failed: Counter[str] = Counter()
    for course in courses:
        failed.update(boundaries(course.findings, repaired=course.repaired, escalated=course.escalated))
    limits = {name: settings.latency_s or _usual_limit(connection, name) for name in {run.agent for run in courses}}
    slow = [run.duration_s > limit for run in courses if run.duration_s and (limit := limits[run.agent])]
    known = set(filter(None, limits.values()))
    if len(known) == 1:
        note = f"runs of over {known.pop():.3g} s"
    else:
        note = (
            "runs of over twice their baseline's p95" if known else "needs a baseline, or server.objectives.latency_s"
        )
    return [
        Objective("crashes", sum(run.crashed for run in courses), len(courses), settings.crashes),
        Objective("latency", sum(slow), len(slow), settings.latency, note),
        *(Objective(name, failed[name], len(courses), getattr(settings, name)) for name in BOUNDARIES),
    ]


def _usual_limit(connection: Connection, agent: str) -> float | None:
    with suppress(NotFound):
        baseline = drift.get_watch(connection, agent).active
        if baseline is not None and baseline.latency_p95_s is not None:
            return max(_SLOW_FACTOR * baseline.latency_p95_s, _LEAST_SLOW_S)
    return None
