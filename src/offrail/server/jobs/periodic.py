"""Periodic work. Each job fires once across a cluster, in a thread of whichever worker takes its turn."""

import logging
from collections.abc import Callable

from msgspec import Struct

from offrail.engine.config import Config
from offrail.fleet.incidents import Symptom
from offrail.fleet.open_run import spoken
from offrail.server.operations import candidates, overview, problems
from offrail.server.quality import collector, drift, evaluations, sampler
from offrail.server.service.fleet_transaction import FleetTransaction
from offrail.server.service.service import Service
from offrail.store import retention
from offrail.store.db.database import StoreUnavailable
from offrail.store.fleet import jobs
from offrail.store.fleet.incidents import MONITOR_AGENT, list_incidents
from offrail.store.runs.spend import DAY_S

log = logging.getLogger("offrail")

LEASE_S = 3600.0  # a job whose worker died fires again after this, or its period if that is shorter
BACKLOG = "monitor.backlog"


class Job(Struct, frozen=True):
    """``every_s`` may depend on the configuration; 0 switches the job off. ``run`` gets the time."""

    name: str
    every_s: float | Callable[[Config], float]
    run: Callable[[Service, float], object]

    def period_s(self, config: Config) -> float:
        return self.every_s(config) if callable(self.every_s) else self.every_s


def run_if_due(service: Service, job: Job) -> bool:
    """Whether this call had the turn."""
    now, period_s = service.clock(), job.period_s(service.config)
    with service.database.read() as connection:
        due_at = jobs.due_times(connection).get(job.name, now)
    if not period_s or now < due_at <= now + period_s:
        return False
    with service.database.write() as connection:
        if not jobs.take_turn(connection, job.name, now, now + min(period_s, LEASE_S), period_s):
            return False
    try:
        job.run(service, now)
    except StoreUnavailable:
        raise
    except Exception as error:
        log.exception("the job %s failed", job.name)
        with (
            service.database.write() as connection,
            FleetTransaction(connection, service, service.clock()) as transaction,
        ):
            title = f"The scheduled job {job.name} failed with {type(error).__name__}; see the server's log"
            transaction.report(MONITOR_AGENT, Symptom("monitor.jobs", job.name, title, lasts=False))
    with service.database.write() as connection:
        jobs.reschedule(connection, job.name, now + period_s)
    return True


def _expire(service: Service, now: float) -> None:
    retention.expire(service.database, now - service.settings.storage.keep_days * DAY_S)


def _watch_backlog(service: Service, now: float) -> None:
    with service.database.read() as connection:
        lag_s = overview.lag_s(service, connection)
        reported = any(each.kind == BACKLOG for each in list_incidents(connection, "open", MONITOR_AGENT).items)
    # A server that has just started is behind by its own downtime, which is over.
    behind = min(lag_s, now - service.started_at) >= overview.LAG_ALERT_S
    if behind or (reported and lag_s < overview.LAG_ALERT_S):
        with service.database.write() as connection, FleetTransaction(connection, service, now) as transaction:
            if behind:
                title = f"Checks and timers are {spoken(lag_s)} behind: there is a backlog, or no receiver is running"
                transaction.report(MONITOR_AGENT, Symptom(BACKLOG, "log", title))
            else:
                transaction.clear(MONITOR_AGENT, BACKLOG, "log")


JOBS: tuple[Job, ...] = (
    Job("retention", 600, _expire),
    Job("earlier runs", 10, problems.index_earlier_runs),
    Job("backlog", 10, _watch_backlog),
    Job("candidates", lambda config: config.file.server.profiles.every_hours * 3600, candidates.fit_all),
    Job("summaries", lambda config: 60 * config.file.quality.drift.enabled, collector.collect),
    Job("drift", drift.turn_s, drift.look_at_all),
    Job("quality retention", 3600, drift.expire),
    Job("sample", 60, sampler.check_sample),
    Job("evaluations", lambda config: 10 * bool(config.file.quality.evaluations), evaluations.evaluate_due),
)
