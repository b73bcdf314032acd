"""Golden sets, run on their schedules."""

from pathlib import Path

import msgspec
from sqlalchemy import Connection

from offrail.fleet.drift.weeks import HOUR_S
from offrail.fleet.incidents import Symptom
from offrail.footprint.text import digest
from offrail.model.config.quality import EvaluationSettings
from offrail.model.drift import NEXT_STEPS
from offrail.model.findings import Severity
from offrail.quality.evaluation.agent import CommandAgent
from offrail.quality.evaluation.evaluator import Evaluator, Interrupted
from offrail.quality.evaluation.golden import read_golden
from offrail.quality.evaluation.regression import conclude
from offrail.server.quality.sampler import judge_of
from offrail.server.service.fleet_transaction import FleetTransaction
from offrail.server.service.service import Service
from offrail.store.db.database import NotFound
from offrail.store.fleet import jobs
from offrail.store.fleet.incidents import MONITOR_AGENT
from offrail.store.quality import evaluations
from offrail.store.quality.evaluations import EvaluationLine

FAILED = "evaluation.failed"
UNCHECKED = "monitor.evaluation"


def preflight(service: Service) -> None:
    """Refuse at the start what would otherwise fail in the background, hours later."""
    if service.role in ("all", "worker"):
        judge_of(service)
        for settings in service.config.file.quality.evaluations.values():
            read_golden(Path(settings.golden))
            CommandAgent(settings.command)


def _turn(name: str, settings: EvaluationSettings) -> str:
    """Changed settings make a new turn, which is due at once."""
    return f"evaluation {name} {digest(msgspec.json.encode(settings)):014x}"


def run_now(service: Service, name: str) -> None:
    """A worker starts it at its next look, or after the one that is under way."""
    settings = service.config.file.quality.evaluations.get(name)
    if settings is None:
        raise NotFound(f"the configuration has no evaluation named {name!r}")
    with service.database.write() as connection:
        jobs.reschedule(connection, _turn(name, settings), service.clock())


def next_runs(service: Service, connection: Connection, agent: str | None = None) -> dict[str, float]:
    """When each configured evaluation is due."""
    due = jobs.due_times(connection)
    return {
        name: due.get(_turn(name, settings), 0.0)
        for name, settings in service.config.file.quality.evaluations.items()
        if agent in (None, settings.agent or name)
    }


def evaluate_due(service: Service, now: float) -> None:
    for name, settings in service.config.file.quality.evaluations.items():
        turn, every_s = _turn(name, settings), settings.every_hours * HOUR_S
        # A turn of its own, as an evaluation may outlast the turn of the job that starts it.
        with service.database.write() as connection:
            due = jobs.take_turn(connection, turn, now, now + every_s, every_s)
        if not due:
            continue
        try:
            _evaluate(service, name, settings)
        except Interrupted:
            with service.database.write() as connection:
                jobs.reschedule(connection, turn, now)
            return


def _evaluate(service: Service, name: str, settings: EvaluationSettings) -> None:
    agent = settings.agent or name
    evaluator = Evaluator(
        service.engines.base, judge_of(service), agent, settings.repeats, settings.concurrency, settings.timeout_s
    )
    evaluator.stopping = service.stopping
    cases = read_golden(Path(settings.golden))
    current = evaluator.evaluate(CommandAgent(settings.command), cases, settings.golden, service.clock())
    with service.database.read() as connection:
        baseline = evaluations.baseline(connection, name)
    report = conclude(current, baseline, settings.min_pass_rate, settings.false_alarms)
    title = f"Evaluation {name}. {report.summary}"
    if report.comparison and report.comparison.worst:
        title += f" Worst: {', '.join(change.id for change in report.comparison.worst)}."
    with service.database.write() as connection, FleetTransaction(connection, service, service.clock()) as transaction:
        transaction.lock([agent, MONITOR_AGENT])
        evaluations.add(connection, name, agent, report)
        if not report.conclusive:
            transaction.report(MONITOR_AGENT, Symptom(UNCHECKED, name, title))
            return
        transaction.clear(MONITOR_AGENT, UNCHECKED, name)
        if report.passed:
            transaction.clear(agent, FAILED, name)
        else:
            worsened = report.comparison is not None and report.comparison.regressed
            step = NEXT_STEPS["high"] if worsened else "Check the agent, the command and the cases, then run it again."
            transaction.report(agent, Symptom(FAILED, name, f"{title} {step}", Severity.CRITICAL))


def promote_evaluation(service: Service, number: int) -> EvaluationLine:
    """Compare later evaluations of its name with this one."""
    with service.database.write() as connection, FleetTransaction(connection, service, service.clock()) as transaction:
        line = evaluations.promote(connection, number)
        transaction.clear(line.agent, FAILED, line.name)
        return line
