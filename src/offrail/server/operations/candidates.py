"""Candidate profiles, fitted from an agent's stored runs or corrected by a person, and what one would have flagged."""

from collections import Counter
from contextlib import suppress
from itertools import islice

from msgspec import Struct
from sqlalchemy import Connection

from offrail.engine.score import ALARM_LINE
from offrail.learned.corrections import Correction
from offrail.learned.evidence.checks import ERROR, NEW_TOOL, RELEVANCE, SHAPE
from offrail.learned.outcomes.model import FEWEST_FAILURES
from offrail.learned.profile import Profile
from offrail.model.errors import InputError
from offrail.model.findings import Severity
from offrail.model.labels import Label
from offrail.server.service.isolation import for_each
from offrail.server.service.service import Service
from offrail.store.fleet import instances, profiles
from offrail.store.fleet.profiles import ProfileVersion
from offrail.store.quality import labels
from offrail.store.runs.assembler import read_recording
from offrail.store.runs.findings import run_findings
from offrail.store.runs.runs import RunFilter, RunSummary, every_run, get_runs, list_runs

WEEK_S = 7 * 86_400
TRIED_RUNS = 1000
EXAMPLE_RUNS = 20
_LABELLED_RUNS = 10_000
_FEWEST_GOOD_LABELS = 40
_VALUE_RULES = (SHAPE.id, NEW_TOOL.id, ERROR.id, RELEVANCE.id)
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
    from offrail.engine.fitting.fit import fit

    settings = service.settings.profiles
    with service.database.read() as connection:
        stored = labels.agent_labels(connection, agent, _LABELLED_RUNS)
        recent = islice(every_run(connection, RunFilter(agent=agent)), settings.runs * _LOOKED_AT)
        quiet = list(
            islice((run for run in recent if run.id not in stored and _is_healthy(connection, run)), settings.runs)
        )
        if not quiet and all(label.failed for label in stored.values()):
            raise InputError(f"no healthy run of the agent {agent!r} is stored")
        known = {name: Label(label.failed, group=label.group) for name, label in stored.items()}
        failures = sum(label.failed for label in known.values())
        if failures >= FEWEST_FAILURES and len(known) - failures < max(failures, _FEWEST_GOOD_LABELS):
            known |= {run.id: Label(False) for run in quiet}  # people report what went wrong, and little else
        keep = {run.id for run in quiet if run.score >= ALARM_LINE}
        keep |= {name for name, label in stored.items() if label.marked and not label.failed}
        accept = labels.runs_with_false_alarms(connection, agent, _VALUE_RULES, settings.runs)
        # A value that came from a mark goes with the mark, unless the run has expired since.
        earlier = _corrections(service, connection, agent)
        withdrawn = (
            {run.id for run in get_runs(connection, {made.run for made in earlier if made.run})} - keep - {*accept}
        )
        names = dict.fromkeys((*(run.id for run in reversed(quiet)), *reversed(stored), *accept))
        recordings = (read_recording(connection, name) for name in names)
        corrections = [made for made in earlier if made.run not in withdrawn]
        profile = fit(
            recordings,
            service.config,
            settings.false_alarms,
            keep,
            labels=known,
            accept=set(accept),
            corrections=corrections,
        ).profile
    with service.database.write() as connection:
        # A person may have made a correction while this was fitted.
        profiles.lock_versions(connection, agent)
        latest = _corrections(service, connection, agent)
        standing = [made for made in profile.corrections if made in latest or made not in earlier]
        profile = profile.with_corrections([*standing, *(made for made in latest if made not in earlier)])
        return profiles.add_candidate(connection, agent, profile.to_bytes(), profile.runs, service.clock())


def correct_profile(
    service: Service, version: int, contract: str, action: str, allow: str | None, limit: float | None
) -> ProfileVersion:
    """A new candidate: this version's contracts, with the corrections made so far and one more."""
    if (action == "loosen") != (bool(allow) or limit is not None):
        raise InputError("give a value to allow or a higher limit to loosen a contract, and only then")
    with service.database.write() as connection:
        agent = profiles.get_profile(connection, version).agent
        profiles.lock_versions(connection, agent)
        shown = Profile.from_bytes(profiles.profile_content(connection, version))
        made = shown.restore(contract) if action == "restore" else shown.correct(contract, allow or None, limit)
        undone = set(shown.corrections) - set(made.corrections)
        others = (each for each in _corrections(service, connection, agent) if each not in undone)
        profile = made.with_corrections([*others, *made.corrections])
        return profiles.add_candidate(connection, agent, profile.to_bytes(), profile.runs, service.clock())


def _corrections(service: Service, connection: Connection, agent: str) -> list[Correction]:
    """Those that the agent's next version inherits."""
    version = profiles.newest_standing(connection, agent)
    if version is not None:
        return list(Profile.from_bytes(profiles.profile_content(connection, version)).corrections)
    from_file = service.engines.base.profile
    return [made for made in from_file.corrections if made.agent in (agent, None)] if from_file else []


def fit_all(service: Service, now: float) -> None:
    """A new candidate for each agent that has had a run or a label since its last."""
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
    if since is not None and labels.labelled_since(connection, agent, since):
        return True
    return bool(list_runs(connection, RunFilter(agent=agent, received_since=since), None, 1).items)


def _is_healthy(connection: Connection, run: RunSummary) -> bool:
    """It finished, nobody halted it, and a person has cleared whatever alarms it had."""
    if run.outcome not in ("completed", "ended") or run.halt is not None:
        return False
    found = run_findings(connection, run.id)
    return all(item.false_alarm or item.finding.severity is Severity.INFO for item in found)
