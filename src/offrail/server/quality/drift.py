"""The hourly look at each agent: weekly snapshots, the alert rules, a review when one is due, and their incidents."""

from functools import partial

from offrail.engine.config import Config
from offrail.fleet.drift.levels import level_alerts, level_span_s
from offrail.fleet.drift.watch import ACTIVE, ORIGINAL, first_baseline, review, review_due
from offrail.fleet.drift.weeks import HOUR_S, WEEK_S, snapshot, week_of
from offrail.fleet.incidents import Symptom
from offrail.model.drift import Alert, Baselines, Period, Snapshot
from offrail.model.errors import InputError
from offrail.model.summary import DriftSummary
from offrail.server.quality.collector import collect
from offrail.server.service.fleet_transaction import FleetTransaction
from offrail.server.service.isolation import for_each
from offrail.server.service.service import Service
from offrail.store.quality import drift, evaluations, summaries
from offrail.store.quality.drift import Watch
from offrail.store.runs.spend import DAY_S

_TURN_S = 300.0
_CALM_S = DAY_S  # an alert's incident resolves after this long without it, so that a level on the edge pages once
_COMMIT_MARGIN_S = 60.0  # a change may be committed a little after the time that it bears


def turn_s(config: Config) -> float:
    """How often to see whether some agent is due a look."""
    settings = config.file.quality.drift
    return min(settings.every_hours * HOUR_S, _TURN_S) if settings.enabled else 0


def look_at_all(service: Service, now: float) -> None:
    every_s = min(service.config.file.quality.drift.every_hours, 1) * HOUR_S
    with service.database.read() as connection:
        agents = list(drift.drawn_to(connection))

    def look_if_due(agent: str) -> None:
        watch = _watch(service, agent)
        last = watch.looked_at
        if last is None or now - last >= every_s or week_of(watch.origin, last) != week_of(watch.origin, now):
            _look(service, watch, now)

    for_each(service, agents, look_if_due)


def look_now(service: Service, agent: str) -> Watch:
    """Out of turn, at a person's wish."""
    collect(service, service.clock(), settle_s=0)
    _look(service, _watch(service, agent), service.clock(), forced=True)
    return _watch(service, agent)


def promote_baseline(service: Service, agent: str, start: float | None = None, end: float | None = None) -> Watch:
    """Accept a period, by default the last week, as the agent's normal. The original baseline stays."""
    now = service.clock()
    collect(service, now, settle_s=0)
    end = now if end is None else min(end, now)
    period, watch = Period(end - WEEK_S if start is None else start, end), _watch(service, agent)
    runs, needed = _read(service, agent, period), service.config.file.quality.drift.min_runs
    if len(runs) < needed:
        raise InputError(f"a baseline needs {needed} finished runs, and that period has {len(runs)}")
    figures = snapshot(period, runs)
    original = watch.original or figures
    with service.database.write() as connection, FleetTransaction(connection, service, now) as transaction:
        transaction.clear(agent, ACTIVE, agent)
        kept = [entry for entry in drift.get_watch(connection, agent).alerts if entry[1].rule != ACTIVE]
        baselines = Baselines(original.period, period)
        drift.update_watch(
            connection, agent, baselines=baselines, original=original, active=figures, review=None, alerts=kept
        )
    return _watch(service, agent)


def _look(service: Service, watch: Watch, now: float, forced: bool = False) -> None:
    quality = service.config.file.quality
    settings, rules, read = quality.drift, quality.alerts_for(watch.agent), partial(_read, service, watch.agent)
    weeks = _refresh_weeks(service, watch, now)
    alerts = level_alerts(now, read(Period(now - level_span_s(rules), now)), rules, settings.min_runs)
    baselines, last = watch.baselines or first_baseline(now, weeks, settings), watch.review
    changes: dict[str, object] = {"looked_at": now}
    if baselines and (forced or review_due(now, last, weeks, settings)):
        last = review(now, baselines, weeks, read, settings, rules.meaning)
        alerts += last.alerts
        figures = {name: snapshot(period, read(period)) for name, period in _periods(baselines).items()}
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


def _refresh_weeks(service: Service, watch: Watch, now: float) -> list[Snapshot]:
    """A closed week is counted again when outcomes or marks for it come in, for as long as its summaries are kept."""
    since = watch.looked_at or watch.origin
    with service.database.read() as connection:
        changed = summaries.earliest_change(connection, watch.agent, since - _COMMIT_MARGIN_S)
    oldest = max(min(since, changed or since), watch.origin)
    if watch.looked_at is not None:
        oldest = max(oldest, min(since, _kept_from(service, watch, now)))
    numbers = range(int((oldest - watch.origin) // WEEK_S), int((now - watch.origin) // WEEK_S) + 1)
    periods = [week_of(watch.origin, watch.origin + (number + 0.5) * WEEK_S) for number in numbers]
    fresh = [snapshot(period, _read(service, watch.agent, period)) for period in periods]
    with service.database.write() as connection:
        drift.save_weeks(connection, watch.agent, fresh)
        return drift.list_weeks(connection, watch.agent)


def expire(service: Service, now: float) -> None:
    """Weekly snapshots are never deleted, nor are the summaries of a baseline."""
    settings = service.config.file.quality.drift
    runs_before = now - service.settings.storage.keep_days * DAY_S
    with service.database.read() as connection:
        agents = list(drift.drawn_to(connection))
    for agent in agents:
        with service.database.write() as connection:
            watch = drift.get_watch(connection, agent)
            spared = list(_periods(watch.baselines).values()) if watch.baselines else []
            summaries.expire(connection, agent, _kept_from(service, watch, now), runs_before, spared)
            summaries.thin(connection, agent, week_of(watch.origin, now - 2 * WEEK_S), settings.max_runs)
    with service.database.write() as connection:
        summaries.expire_outcomes(connection, runs_before)
        evaluations.expire(connection, now - settings.keep_weeks * WEEK_S)


def _kept_from(service: Service, watch: Watch, now: float) -> float:
    """Summaries expire a whole week at a time, so that no snapshot is made of half a week."""
    return week_of(watch.origin, now - service.config.file.quality.drift.keep_weeks * WEEK_S).start


def _periods(baselines: Baselines) -> dict[str, Period]:
    return {"original": baselines.original, "active": baselines.active}


def _watch(service: Service, agent: str) -> Watch:
    with service.database.read() as connection:
        return drift.get_watch(connection, agent)


def _read(service: Service, agent: str, period: Period) -> list[DriftSummary]:
    with service.database.read() as connection:
        return summaries.read(connection, agent, period, service.config.file.quality.drift.max_runs)
