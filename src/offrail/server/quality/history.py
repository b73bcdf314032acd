"""Keeping each agent's weekly snapshots up to date."""

from msgspec.structs import replace

from offrail.fleet.drift.weeks import WEEK_S, snapshot, week_of
from offrail.model.drift import Period, Snapshot
from offrail.model.summary import DriftSummary
from offrail.server.service.service import Service
from offrail.store.quality import drift, summaries, trends
from offrail.store.quality.drift import Watch
from offrail.store.runs.spend import DAY_S

_COMMIT_MARGIN_S = 60.0  # a change may be committed a little after the time that it bears


def refresh_weeks(service: Service, watch: Watch, now: float) -> list[Snapshot]:
    """A closed week is counted again when runs, outcomes or marks for it come in, while its summaries are kept."""
    since = watch.looked_at or watch.origin
    with service.database.read() as connection:
        changed = summaries.earliest_change(connection, watch.agent, since - _COMMIT_MARGIN_S)
        stored = {round(week.period.start): week for week in drift.list_weeks(connection, watch.agent)}
    oldest = max(min(since, changed or since), watch.origin)
    numbers = range(int((oldest - watch.origin) // WEEK_S), int((now - watch.origin) // WEEK_S) + 1)
    fresh = []
    for period in (week_of(watch.origin, watch.origin + (number + 0.5) * WEEK_S) for number in numbers):
        known = stored.get(round(period.start))
        if known is None or period.end > min(since, kept_from(service, watch, now)) + 1:
            fresh.append(_week(service, watch.agent, period, known, now))
    with service.database.write() as connection:
        drift.save_weeks(connection, watch.agent, fresh)
        return drift.list_weeks(connection, watch.agent)


def _week(service: Service, agent: str, period: Period, known: Snapshot | None, now: float) -> Snapshot:
    figures = known.figures if known else None
    if figures is None or period.start >= runs_kept_from(service, now):
        with service.database.read() as connection:
            figures = next(iter(trends.figures(connection, agent, period, WEEK_S)), None)
    return replace(snapshot(period, read_summaries(service, agent, period)), figures=figures)


def kept_from(service: Service, watch: Watch, now: float) -> float:
    """Summaries expire a whole week at a time, so that no snapshot is made of half a week."""
    return week_of(watch.origin, now - service.config.file.quality.drift.keep_weeks * WEEK_S).start


def runs_kept_from(service: Service, now: float) -> float:
    return now - service.settings.storage.keep_days * DAY_S


def read_watch(service: Service, agent: str) -> Watch:
    with service.database.read() as connection:
        return drift.get_watch(connection, agent)


def read_summaries(service: Service, agent: str, period: Period) -> list[DriftSummary]:
    with service.database.read() as connection:
        return summaries.read(connection, agent, period, service.config.file.quality.drift.max_runs)
