"""Drawing each agent's runs, and summarising them once they are over."""

from functools import lru_cache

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
from offrail.server.service.fleet_transaction import FleetTransaction
from offrail.server.service.isolation import for_each
from offrail.server.service.service import Service
from offrail.store.db.database import StoreUnavailable
from offrail.store.fleet import instances
from offrail.store.fleet.incidents import MONITOR_AGENT
from offrail.store.log.partitions import checked_to, read_partitions
from offrail.store.quality import drift, summaries
from offrail.store.runs.assembler import read_recording
from offrail.store.runs.runs import get_verdict

SETTLE_S = 30.0  # for late spans
_BATCH_RUNS = 32
_BATCHES_A_TURN = 150
_BUSY_BACKLOG = 1000  # checking live runs comes first


def collect(service: Service, now: float, settle_s: float = SETTLE_S) -> None:
    with service.database.read() as connection:
        # A run that waits in the log has no row yet, and would be passed over for good.
        checked = checked_to(read_partitions(connection, service.log.partitions)) or now
        drawn_to, agents = drift.drawn_to(connection), instances.agent_circuits(connection)
    for agent in agents:
        _draw(service, agent, drawn_to.get(agent, 0.0), min(now - settle_s, checked))
    for _ in range(_BATCHES_A_TURN):
        busy = service.backlog > _BUSY_BACKLOG or service.stopping.is_set()
        if busy or not _summarise_some(service, now - settle_s):
            break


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
        drawn = [(run_id, times[run_id], _uniform(run_id)) for run_id in sorted(times, key=digest)[:room]]
        with service.database.write() as connection:
            drift.start_watch(connection, agent, first)
            summaries.enter(connection, agent, drawn)
            drift.update_watch(connection, agent, drawn_to=since)


def _uniform(run_id: str) -> float:
    """From 0 to 1, and independent of the hash by which the run was drawn."""
    return digest(f"draw {run_id}") / 2**56


def _summarise_some(service: Service, quiet_since: float) -> bool:
    """Whether there were any."""
    with service.database.read() as connection:
        draws = summaries.waiting(connection, quiet_since, _BATCH_RUNS)
    if not draws:
        return False
    try:
        _save_summaries(service, draws)
    except StoreUnavailable:
        raise
    except Exception:
        for_each(service, draws, lambda run_id: _save_or_leave_out(service, run_id, draws[run_id]))
    return True


def _save_or_leave_out(service: Service, run_id: str, draw: float) -> None:
    """The oldest runs go first, so one that trips a fault would otherwise hold up every agent's drift for good."""
    try:
        _save_summaries(service, {run_id: draw})
    except StoreUnavailable:
        raise
    except Exception:
        with service.database.write() as connection:
            summaries.leave_out(connection, run_id)
        raise


def _save_summaries(service: Service, draws: dict[str, float]) -> None:
    with service.database.read() as connection:
        runs = [(read_recording(connection, run_id), get_verdict(connection, run_id)) for run_id in draws]
    file = service.config.file
    modelled = file.grounding.tier != "rules" or (file.quality.sample.quality and file.quality.judge is not None)
    made = _summarise(service, runs)
    with service.database.write() as connection:
        for (run_id, draw), summary in zip(draws.items(), made, strict=True):
            picked = modelled and "length" in summary.numbers and draw < file.quality.sample.share
            summaries.save(connection, run_id, summary, picked, service.clock())
            if summary.flags["findings"]:
                summaries.restate_alarms(connection, run_id, service.clock())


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
