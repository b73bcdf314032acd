"""Drawing each agent's runs, and summarising them once they are over."""

from functools import lru_cache

from msgspec.structs import replace

from offrail.fleet.drift.release import NAME
from offrail.fleet.drift.weeks import HOUR_S
from offrail.fleet.incidents import Symptom
from offrail.footprint.text import digest
from offrail.model.config.quality import EmbedderSettings
from offrail.model.drift import Period
from offrail.model.errors import OffrailError
from offrail.model.events import Recording
from offrail.model.findings import Verdict
from offrail.model.summary import DriftSummary
from offrail.quality.summaries.embedder import Embedder, load_embedder
from offrail.quality.summaries.summariser import Summariser
from offrail.server.quality.history import read_watch, refresh_weeks
from offrail.server.service.fleet_transaction import FleetTransaction
from offrail.server.service.isolation import for_each
from offrail.server.service.service import Service
from offrail.store.db.database import StoreUnavailable
from offrail.store.fleet import instances
from offrail.store.fleet.incidents import MONITOR_AGENT
from offrail.store.log.partitions import checked_to, read_partitions
from offrail.store.quality import drift, summaries
from offrail.store.quality.summaries import EnteredRun
from offrail.store.runs.assembler import read_recording
from offrail.store.runs.runs import get_verdict

SETTLE_S = 30.0  # for late spans
_BATCH_RUNS = 32
_BATCHES_A_TURN = 150
_BUSY_BACKLOG = 1000  # checking live runs comes first


def collect(service: Service, now: float, *, asked: bool = False) -> None:
    """When a person has ``asked``, it waits neither for late spans nor for a backlog to clear."""
    settle_s = 0.0 if asked else SETTLE_S
    with service.database.read() as connection:
        # A run that waits in the log has no row yet, and would be passed over for good.
        checked = checked_to(read_partitions(connection, service.log.partitions)) or now
        drawn_to, agents = drift.drawn_to(connection), instances.agent_circuits(connection)
    for agent in agents:
        _draw(service, agent, drawn_to.get(agent, 0.0), min(now - settle_s, checked))
    news: set[str] = set()
    for _ in range(_BATCHES_A_TURN):
        busy = (service.backlog > _BUSY_BACKLOG and not asked) or service.stopping.is_set()
        if busy or not _summarise_some(service, now - settle_s, news):
            break
    for_each(service, sorted(news), lambda agent: refresh_weeks(service, read_watch(service, agent), now))


def _draw(service: Service, agent: str, since: float, until: float) -> None:
    """An hour at a time, so that each hour keeps to its limit."""
    limit = service.config.file.quality.drift.max_runs_per_hour
    while True:
        with service.database.read() as connection:
            first = summaries.next_start(connection, agent, since)
            if first is None or first >= until:
                return
            hour = Period(first // HOUR_S * HOUR_S, (first // HOUR_S + 1) * HOUR_S)
            since = min(hour.end, until)
            times = summaries.started(connection, agent, Period(first, since))
            room = max(limit - summaries.count(connection, agent, hour), 0)
        drawn = [(run_id, agent, times[run_id]) for run_id in sorted(times, key=digest)[:room]]
        with service.database.write() as connection:
            drift.watch_from(connection, agent, first)
            summaries.enter(connection, drawn)
            drift.update_watch(connection, agent, drawn_to=since)


def _summarise_some(service: Service, quiet_since: float, news: set[str]) -> bool:
    """Whether there were any. ``news`` gets the agents with imported runs or a new release, which pages await."""
    with service.database.read() as connection:
        entered = {run.id: run for run in summaries.waiting(connection, quiet_since, _BATCH_RUNS)}
    if not entered:
        return False
    try:
        _save_summaries(service, list(entered.values()), news)
    except StoreUnavailable:
        raise
    except Exception:
        for_each(service, entered, lambda run_id: _save_or_leave_out(service, entered[run_id], news))
    return True


def _save_or_leave_out(service: Service, run: EnteredRun, news: set[str]) -> None:
    """One run that trips a fault would otherwise hold up every agent's drift for good."""
    try:
        _save_summaries(service, [run], news)
    except StoreUnavailable:
        raise
    except Exception:
        with service.database.write() as connection:
            summaries.leave_out(connection, run.id)
        raise


def _save_summaries(service: Service, entered: list[EnteredRun], news: set[str]) -> None:
    with service.database.read() as connection:
        runs = [(read_recording(connection, run.id), get_verdict(connection, run.id)) for run in entered]
        newest = {agent: drift.list_weeks(connection, agent, 1) for agent in {run.agent for run in entered}}
    file = service.config.file
    modelled = file.grounding.tier != "rules" or (file.quality.sample.quality and file.quality.judge is not None)
    made = _summarise(service, runs)
    with service.database.write() as connection:
        for run, summary in zip(entered, made, strict=True):
            picked = modelled and "length" in summary.numbers and run.draw < file.quality.sample.share
            if summary.flags.get("crashes"):
                summary.flags["crashes"] = bool(run.crashed)
            marked = replace(summary, imported=bool(run.imported))
            summaries.save(connection, run.id, marked, picked and not run.imported, service.clock())
            if summary.flags["findings"]:
                summaries.restate_alarms(connection, run.id, service.clock())
        for agent, at in sorted((run.agent, run.at) for run in entered if run.imported):
            drift.watch_from(connection, agent, at)
    for run, summary in zip(entered, made, strict=True):
        names = [name for week in newest[run.agent] for name in week.releases.get(NAME, ())]
        if run.imported or summary.release.get(NAME) not in (None, *names):
            news.add(run.agent)


def _summarise(service: Service, runs: list[tuple[Recording, Verdict]]) -> list[DriftSummary]:
    """Without its embedder the server still watches all but meaning."""
    redact, content = service.engines.base.redact, service.settings.storage.content
    try:
        return Summariser(_embedder(service.config.file.quality.embedder), redact, content).summarise(runs)
    except OffrailError as error:
        title = f"Drift in meaning is not checked: {redact(str(error))[:300]}"
        with (
            service.database.write() as connection,
            FleetTransaction(connection, service, service.clock()) as transaction,
        ):
            transaction.report(MONITOR_AGENT, Symptom("monitor.embedder", "embedder", title, lasts=False))
        return Summariser(None, redact, content).summarise(runs)


@lru_cache(maxsize=1)
def _embedder(settings: EmbedderSettings) -> Embedder:
    return load_embedder(settings)
