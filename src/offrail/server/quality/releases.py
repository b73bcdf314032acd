"""An agent's trends, and any two of its releases or periods compared. Nothing here raises an incident."""

from typing import Literal

from offrail.engine.problems import new_problem_set
from offrail.fleet.drift.causes import with_causes
from offrail.fleet.drift.compare import compare
from offrail.fleet.drift.release import PROMPT
from offrail.fleet.drift.versions import THROUGH, find_release, list_releases, of_release, read_period
from offrail.fleet.drift.weeks import HOUR_S, WEEK_S, week_of
from offrail.model.drift import DriftReport, Period, PeriodFigures, Release
from offrail.model.errors import InputError
from offrail.model.summary import DriftSummary
from offrail.quality.transcript import transcribe
from offrail.server.quality.history import read_summaries, runs_kept_from
from offrail.server.service.service import Service
from offrail.store.db.database import NotFound
from offrail.store.fleet.incidents import MONITOR_AGENT
from offrail.store.fleet.instances import agent_circuits
from offrail.store.quality import drift, evaluations, trends
from offrail.store.quality.occurrences import gather_problems
from offrail.store.runs.assembler import read_recording
from offrail.store.runs.spend import DAY_S

Grain = Literal["hour", "day", "week"]

STEPS_S: dict[Grain, float] = {"hour": HOUR_S, "day": DAY_S, "week": WEEK_S}
_STEPS_SHOWN: dict[Grain, int] = {"hour": 48, "day": 30, "week": 26}


def known_agents(service: Service) -> list[str]:
    """With those of which only history or an evaluation is left."""
    with service.database.read() as connection:
        names = {*agent_circuits(connection), *drift.drawn_to(connection)}
        names.update(line.agent for line in evaluations.latest(connection))
    names.update(each.agent or name for name, each in service.config.file.quality.evaluations.items())
    return sorted(names - {MONITOR_AGENT})


def require_agent(service: Service, agent: str) -> None:
    with service.database.read() as connection:
        has_runs = trends.has_runs(connection, agent)
    if not has_runs and agent not in known_agents(service):
        raise NotFound(f"no agent is named {agent!r}")


def agent_trends(service: Service, agent: str, by: Grain) -> list[PeriodFigures]:
    """Weeks are the agent's own, and those whose runs have expired come from its snapshots."""
    now, step_s = service.clock(), STEPS_S[by]
    with service.database.read() as connection:
        weeks = drift.list_weeks(connection, agent, _STEPS_SHOWN[by]) if by == "week" else []
        latest = week_of(weeks[-1].period.start, now).start if weeks else now // step_s * step_s
        span = Period(latest - (_STEPS_SHOWN[by] - 1) * step_s, latest + step_s)
        found = {round(each.start): each for each in trends.figures(connection, agent, span, step_s)}
    for week in weeks:
        if week.figures and span.start - 1 <= week.period.start < runs_kept_from(service, now):
            found[round(week.period.start)] = week.figures
    return [found[start] for start in sorted(found)]


def agent_releases(service: Service, agent: str) -> list[Release]:
    with service.database.read() as connection:
        return list_releases(drift.list_weeks(connection, agent))


def compare_sides(service: Service, agent: str, before: str, after: str) -> DriftReport:
    """Each side is the name of a release, or a period as ``FROM..TO``."""
    releases, quality = agent_releases(service, agent), service.config.file.quality
    reference, current = (_runs_of(service, agent, releases, side) for side in (before, after))
    if not {run.id for run in reference}.isdisjoint(run.id for run in current):
        raise InputError("the two sides have runs in common; choose two that do not overlap")
    report = compare(reference, current, quality.drift, quality.alerts_for(agent).meaning)
    earlier, later = new_problem_set(service.engines.base), new_problem_set(service.engines.base)
    with service.database.read() as connection:
        stored = {
            *gather_problems(connection, [run.id for run in reference], earlier),
            *gather_problems(connection, [run.id for run in current], later),
        }
        holders = {run.release.get(PROMPT): run.id for run in (*reference, *current) if run.id in stored}

        def prompt(digest: str) -> str | None:
            return transcribe(read_recording(connection, holders[digest])).system if digest in holders else None

        return with_causes(report, earlier, later, prompt)


def _runs_of(service: Service, agent: str, releases: list[Release], side: str) -> list[DriftSummary]:
    if THROUGH in side and all(release.name != side for release in releases):
        return read_summaries(service, agent, read_period(side))
    release = find_release(releases, side)
    start, end = next(each.start for each in releases if each.name == side), release.end or service.clock() + 1
    runs = of_release(release, read_summaries(service, agent, Period(start, end)))
    if release.named and release.end is not None:  # it may have gone on beside a canary
        runs += of_release(release, read_summaries(service, agent, Period(end, service.clock() + 1)))
    return runs
