"""Candidate profiles, fitted from an agent's stored healthy runs, and what one would have flagged."""

from collections import Counter
from contextlib import suppress
from itertools import islice

from msgspec import Struct
from sqlalchemy import Connection

from offrail.engine.score import ALARM_LINE
from offrail.learned.profile import Profile
from offrail.model.errors import InputError
from offrail.model.findings import Severity
from offrail.server.service.isolation import for_each
from offrail.server.service.service import Service
from offrail.store.fleet import instances, profiles
from offrail.store.fleet.profiles import ProfileVersion
from offrail.store.runs.assembler import read_recording
from offrail.store.runs.findings import run_findings
from offrail.store.runs.runs import RunFilter, RunSummary, every_run, list_runs

WEEK_S = 7 * 86_400
TRIED_RUNS = 1000
EXAMPLE_RUNS = 20
_LOOKED_AT = 10  # times the runs wanted, so that an agent with few healthy runs does not cost a whole scan


class Trial(Struct, frozen=True):
    """A profile tried on stored runs. The lists hold a few of the runs whose verdict it would change."""

    runs: int
    alarms: int  # that they have now
    would_alarm: int
    newly_flagged: list[str]
    no_longer_flagged: list[str]
    rules: dict[str, int]  # runs in which each rule would alarm


def fit_candidate(service: Service, agent: str) -> ProfileVersion:
    """Raises InputError if there are too few healthy runs."""
    settings = service.settings.profiles
    with service.database.read() as connection:
        recent = islice(every_run(connection, RunFilter(agent=agent)), settings.runs * _LOOKED_AT)
        healthy = list(islice((run for run in recent if _is_healthy(connection, run)), settings.runs))
        if not healthy:
            raise InputError(f"no healthy run of the agent {agent!r} is stored")
        from offrail.engine.fitting import fit

        recordings = (read_recording(connection, run.id) for run in reversed(healthy))
        cleared = {run.id for run in healthy if run.score >= ALARM_LINE}
        profile = fit(recordings, service.config, settings.false_alarms, keep=cleared).profile
    with service.database.write() as connection:
        return profiles.add_candidate(connection, agent, profile.to_bytes(), profile.runs, service.clock())


def fit_all(service: Service, now: float) -> None:
    """A new candidate for each agent that has had a run since its last."""
    with service.database.read() as connection:
        agents = [agent for agent in instances.agent_circuits(connection) if _has_new_runs(connection, agent)]

    def fit_if_enough(agent: str) -> None:
        with suppress(InputError):
            fit_candidate(service, agent)

    for_each(service, agents, fit_if_enough)


def load_profile(service: Service, version: int) -> Profile:
    with service.database.read() as connection:
        return Profile.from_bytes(profiles.profile_content(connection, version))


def try_profile(service: Service, version: int, since: float | None = None, most_runs: int = TRIED_RUNS) -> Trial:
    """On the agent's newest runs of the last week, by default."""
    flagged: dict[bool, list[str]] = {True: [], False: []}
    rules: Counter[str] = Counter()
    count = alarms = would_alarm = 0
    with service.database.read() as connection:
        agent = profiles.get_profile(connection, version).agent
        engine = service.engines.get(version)
        wanted = RunFilter(agent=agent, received_since=service.clock() - WEEK_S if since is None else since)
        for run in islice(every_run(connection, wanted), most_runs):
            verdict = engine.check(read_recording(connection, run.id))
            count, alarms, would_alarm = count + 1, alarms + (run.score >= ALARM_LINE), would_alarm + verdict.alarm
            rules.update({finding.rule for finding in verdict.findings if finding.severity > Severity.INFO})
            if verdict.alarm != (run.score >= ALARM_LINE):
                flagged[verdict.alarm].append(run.id)
    return Trial(count, alarms, would_alarm, flagged[True][:EXAMPLE_RUNS], flagged[False][:EXAMPLE_RUNS], dict(rules))


def _has_new_runs(connection: Connection, agent: str) -> bool:
    latest = profiles.list_profiles(connection, agent, None, 1).items
    since = latest[0].created_at if latest else None
    return bool(list_runs(connection, RunFilter(agent=agent, received_since=since), None, 1).items)


def _is_healthy(connection: Connection, run: RunSummary) -> bool:
    """It finished, nobody halted it, and a person has cleared whatever alarms it had."""
    if run.outcome not in ("completed", "ended") or run.halt is not None:
        return False
    found = run_findings(connection, run.id)
    return all(item.false_alarm or item.finding.severity is Severity.INFO for item in found)
