"""Golden sets, run on their schedules."""

from pathlib import Path

from offrail.fleet.drift.weeks import HOUR_S
from offrail.fleet.incidents import Symptom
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


def evaluate_due(service: Service, now: float) -> None:
    for name, settings in service.config.file.quality.evaluations.items():
        turn, every_s = f"evaluation {name}", settings.every_hours * HOUR_S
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
            transaction.report(agent, Symptom(FAILED, name, f"{title} {NEXT_STEPS['high']}", Severity.CRITICAL))


def promote_evaluation(service: Service, number: int) -> EvaluationLine:
    """Compare later evaluations of its name with this one."""
    with service.database.write() as connection, FleetTransaction(connection, service, service.clock()) as transaction:
        line = evaluations.promote(connection, number)
        transaction.clear(line.agent, FAILED, line.name)
        return line
