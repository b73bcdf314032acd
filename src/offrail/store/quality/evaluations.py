"""The history of scheduled evaluations. Each name has one baseline, which only a person replaces."""

from msgspec import Struct
from sqlalchemy import Connection, delete, func, insert, select, update

from offrail.model.errors import InputError
from offrail.model.evaluation import Evaluation, EvaluationReport
from offrail.store.db.database import NotFound
from offrail.store.db.pages import PAGE_ITEMS, Page, as_records, page_rows
from offrail.store.db.quality_schema import evaluations


class EvaluationLine(Struct, frozen=True):
    id: int
    name: str
    agent: str
    at: float
    baseline: bool
    passed: bool
    conclusive: bool
    pass_rate: float | None
    judge_mean: float | None
    summary: str


_LINE = [evaluations.c[name] for name in EvaluationLine.__struct_fields__]


def list_evaluations(
    connection: Connection, agent: str | None = None, cursor: str | None = None, limit: int = PAGE_ITEMS
) -> Page[EvaluationLine]:
    """Newest first."""
    query = select(*_LINE) if agent is None else select(*_LINE).where(evaluations.c.agent == agent)
    rows, following = page_rows(connection, query, [evaluations.c.id], cursor, limit)
    return Page(as_records(rows, EvaluationLine), following)


def latest(connection: Connection) -> list[EvaluationLine]:
    """The newest of each name."""
    newest = select(func.max(evaluations.c.id)).group_by(evaluations.c.name)
    return as_records(connection.execute(select(*_LINE).where(evaluations.c.id.in_(newest))).all(), EvaluationLine)


def get_line(connection: Connection, number: int) -> EvaluationLine:
    rows = connection.execute(select(*_LINE).where(evaluations.c.id == number)).all()
    if not rows:
        raise _unknown(number)
    return as_records(rows, EvaluationLine)[0]


def get_report(connection: Connection, number: int) -> EvaluationReport:
    report: EvaluationReport | None = connection.scalar(select(evaluations.c.report).where(evaluations.c.id == number))
    if report is None:
        raise _unknown(number)
    return report


def baseline(connection: Connection, name: str) -> Evaluation | None:
    chosen = select(evaluations.c.report).where(evaluations.c.name == name, evaluations.c.baseline)
    # Nothing can fall below one that failed every case, which 0.1.0 could store as a baseline.
    report: EvaluationReport | None = connection.scalar(chosen.where(evaluations.c.pass_rate > 0))
    return report.current if report else None


def add(connection: Connection, name: str, agent: str, report: EvaluationReport) -> None:
    """The first that passes becomes the baseline."""
    current, first = report.current, report.passed and report.baseline is None
    if first:
        connection.execute(update(evaluations).where(evaluations.c.name == name).values(baseline=False))
    connection.execute(
        insert(evaluations).values(
            name=name,
            agent=agent,
            at=current.at,
            baseline=first,
            passed=report.passed,
            conclusive=report.conclusive,
            pass_rate=current.pass_rate,
            judge_mean=current.judge_mean,
            summary=report.summary,
            report=report,
        )
    )


def promote(connection: Connection, number: int) -> EvaluationLine:
    line = get_line(connection, number)
    if not line.pass_rate:
        raise InputError("no case passed in that evaluation, so it cannot be a baseline")
    connection.execute(
        update(evaluations).where(evaluations.c.name == line.name).values(baseline=evaluations.c.id == number)
    )
    return get_line(connection, number)


def expire(connection: Connection, before: float) -> None:
    connection.execute(delete(evaluations).where(evaluations.c.at < before, ~evaluations.c.baseline))


def _unknown(number: int) -> NotFound:
    return NotFound(f"no evaluation has the number {number}")
