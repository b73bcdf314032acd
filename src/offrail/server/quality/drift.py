"""The hourly look at each agent: weekly snapshots, the alert rules, a review when one is due, and their incidents."""

from functools import partial

from offrail.engine.config import Config
from offrail.fleet.drift.levels import level_alerts, level_span_s
from offrail.fleet.drift.versions import find_release, list_releases, of_release
from offrail.fleet.drift.watch import ACTIVE, ORIGINAL, baseline_runs, first_baseline, review, review_due
from offrail.fleet.drift.weeks import HOUR_S, WEEK_S, snapshot, week_of
from offrail.fleet.incidents import Symptom
from offrail.model.drift import Alert, Baselines, Period
from offrail.model.errors import InputError
from offrail.server.quality.collector import collect
from offrail.server.quality.history import kept_from, read_summaries, read_watch, refresh_weeks, runs_kept_from
from offrail.server.service.fleet_transaction import FleetTransaction
from offrail.server.service.isolation import for_each
from offrail.server.service.service import Service
from offrail.store.quality import drift, evaluations, summaries
from offrail.store.quality.drift import Watch
from offrail.store.runs.spend import DAY_S

_TURN_S = 300.0
_CALM_S = DAY_S  # an alert's incident resolves after this long without it, so that a level on the edge pages once


def turn_s(config: Config) -> float:
    """How often to see whether some agent is due a look."""
    settings = config.file.quality.drift
    return min(settings.every_hours * HOUR_S, _TURN_S) if settings.enabled else 0


def look_at_all(service: Service, now: float) -> None:
    every_s = min(service.config.file.quality.drift.every_hours, 1) * HOUR_S
    with service.database.read() as connection:
        agents = list(drift.drawn_to(connection))

    def look_if_due(agent: str) -> None:
        watch = read_watch(service, agent)
        last = watch.looked_at
        if last is None or now - last >= every_s or week_of(watch.origin, last) != week_of(watch.origin, now):
            _look(service, watch, now)

    for_each(service, agents, look_if_due)


def look_now(service: Service, agent: str) -> Watch:
    """Out of turn, at a person's wish."""
    collect(service, service.clock(), asked=True)
    _look(service, read_watch(service, agent), service.clock(), forced=True)
    return read_watch(service, agent)


def promote_baseline(
    service: Service, agent: str, start: float | None = None, end: float | None = None, release: str | None = None
) -> Watch:
    """Accept a release or a period as the agent's normal. The original baseline stays.

    The default is the last week or, if a release began in it, that release: a blend of two would match neither.
    """
    now, settings = service.clock(), service.config.file.quality.drift
    collect(service, now, asked=True)
    watch = read_watch(service, agent)
    releases = list_releases(refresh_weeks(service, watch, now))
    until = now if end is None else min(end, now)
    chosen = None
    if release is not None:
        if start is not None or end is not None:
            raise InputError("give either a release or a period")
        chosen = find_release(releases, release)
        until = chosen.end or now
    elif start is None and end is None and len(releases) > 1 and releases[-1].start > now - WEEK_S:
        chosen = releases[-1]
    period = Period(chosen.start if chosen else until - WEEK_S if start is None else start, until)
    runs = of_release(chosen, read_summaries(service, agent, period))
    if len(runs) < settings.min_runs:
        what = f"release {chosen.name}" if chosen else "that period"
        raise InputError(f"a baseline needs {settings.min_runs} finished runs, and {what} has {len(runs)}")
    figures = snapshot(period, runs)
    original = watch.original or figures
    settled = (ACTIVE, ORIGINAL) if chosen else (ACTIVE,)
    with service.database.write() as connection, FleetTransaction(connection, service, now) as transaction:
        for rule in settled:
            transaction.clear(agent, rule, agent)
        kept = [entry for entry in drift.get_watch(connection, agent).alerts if entry[1].rule not in settled]
        baselines = Baselines(original.period, period, chosen)
        drift.update_watch(
            connection, agent, baselines=baselines, original=original, active=figures, review=None, alerts=kept
        )
    return read_watch(service, agent)


def _look(service: Service, watch: Watch, now: float, forced: bool = False) -> None:
    quality = service.config.file.quality
    settings, rules, read = (
        quality.drift,
        quality.alerts_for(watch.agent),
        partial(read_summaries, service, watch.agent),
    )
    weeks = refresh_weeks(service, watch, now)
    recent = [run for run in read(Period(now - level_span_s(rules), now)) if not run.imported]
    alerts = level_alerts(now, recent, rules, settings.min_runs)
    baselines, last = watch.baselines or first_baseline(now, weeks, settings), watch.review
    changes: dict[str, object] = {"looked_at": now}
    if baselines and (forced or review_due(now, last, weeks, settings)):
        last = review(now, baselines, weeks, read, settings, rules.meaning)
        alerts += last.alerts
        sides = baseline_runs(baselines, read, settings)
        figures = {name: snapshot(getattr(baselines, name), runs) for name, runs in sides.items()}
        changes |= {"baselines": baselines, "review": last, **figures}
    unknown = (ACTIVE, ORIGINAL) if last is None or not last.active.conclusive else ()
    with service.database.write() as connection, FleetTransaction(connection, service, now) as transaction:
        transaction.lock([watch.agent])
        stored = drift.get_watch(connection, watch.agent)
        if stored.baselines == watch.baselines:  # or else a person promoted one meanwhile, and this look is stale
            drift.update_watch(connection, watch.agent, alerts=_follow(transaction, stored, alerts, unknown), **changes)


def _follow(
    transaction: FleetTransaction, watch: Watch, alerts: list[Alert], unknown: tuple[str, ...]
) -> list[tuple[float, Alert]]:
    """Open and resolve incidents. Too little data to compare is no recovery."""
    held = {alert.rule: (at, alert) for at, alert in watch.alerts}
    for alert in alerts:
        held[alert.rule] = (transaction.now, alert)
        title, example = f"{alert.message.removesuffix('.')}. {alert.next_step}", next(iter(alert.examples), None)
        transaction.report(watch.agent, Symptom(alert.rule, watch.agent, title, alert.severity, run=example))
    for rule, (at, _) in list(held.items()):
        if transaction.now - at >= _CALM_S and rule not in unknown:
            transaction.clear(watch.agent, rule, watch.agent)
            del held[rule]
    return list(held.values())


def expire(service: Service, now: float) -> None:
    """Weekly snapshots are never deleted, nor are the summaries of a baseline."""
    settings = service.config.file.quality.drift
    runs_before = runs_kept_from(service, now)
    with service.database.read() as connection:
        agents = list(drift.drawn_to(connection))
    for agent in agents:
        with service.database.write() as connection:
            watch = drift.get_watch(connection, agent)
            spared = [watch.baselines.original, watch.baselines.active] if watch.baselines else []
            summaries.expire(connection, agent, kept_from(service, watch, now), runs_before, spared)
            summaries.thin(connection, agent, week_of(watch.origin, now - 2 * WEEK_S), settings.max_runs)
    with service.database.write() as connection:
        summaries.expire_outcomes(connection, runs_before)
        evaluations.expire(connection, now - settings.keep_weeks * WEEK_S)
