"""How runs turned out: as a program reported it, or as a person marked it. The mark counts."""

from collections.abc import Collection, Mapping

from msgspec import Struct, structs
from sqlalchemy import Connection, delete, func, or_, select, true, update

from offrail.model.labels import Label
from offrail.store.db.database import upsert
from offrail.store.db.pages import as_records
from offrail.store.db.quality_schema import outcomes, run_marks, summaries
from offrail.store.db.schema import findings, runs
from offrail.store.runs.runs import get_run


class RunMark(Struct, frozen=True):
    failed: bool
    note: str
    marked_by: str
    marked_at: float


class StoredLabel(Struct, frozen=True):
    run_id: str
    failed: bool
    group: str | None
    marked: bool  # by a person


_MARK = [run_marks.c[name] for name in RunMark.__struct_fields__]
_LABELLED = runs.outerjoin(run_marks, run_marks.c.run_id == runs.c.id).outerjoin(
    outcomes, outcomes.c.run_id == runs.c.id
)
_HAS_LABEL = or_(run_marks.c.run_id.is_not(None), outcomes.c.run_id.is_not(None))


def report_outcomes(connection: Connection, reported: Mapping[str, Label], now: float) -> None:
    """An outcome may come before its run does. A later report replaces an earlier one."""
    rows = [
        {"run_id": run_id, "success": not reported[run_id].failed, "task_group": reported[run_id].group, "at": now}
        for run_id in sorted(reported)
    ]
    upsert(connection, outcomes, rows)
    connection.execute(update(summaries).where(summaries.c.run_id.in_(reported)).values(changed_at=now))


def get_mark(connection: Connection, run_id: str) -> RunMark | None:
    rows = connection.execute(select(*_MARK).where(run_marks.c.run_id == run_id)).all()
    return next(iter(as_records(rows, RunMark)), None)


def set_mark(connection: Connection, run_id: str, mark: RunMark | None) -> None:
    get_run(connection, run_id)
    if mark is None:
        connection.execute(delete(run_marks).where(run_marks.c.run_id == run_id))
    else:
        upsert(connection, run_marks, [{"run_id": run_id, **structs.asdict(mark)}])


def agent_labels(connection: Connection, agent: str, limit: int) -> dict[str, StoredLabel]:
    """Of its newest runs that have one. A run that is still open counts only once a person has marked it."""
    query = select(runs.c.id, run_marks.c.failed, outcomes.c.success, outcomes.c.task_group).select_from(_LABELLED)
    query = query.where(runs.c.listed == true(), runs.c.agent == agent, _HAS_LABEL)
    query = query.where(or_(runs.c.outcome != "open", run_marks.c.run_id.is_not(None)))
    rows = connection.execute(query.order_by(runs.c.started_at.desc(), runs.c.id).limit(limit))
    return {
        run_id: StoredLabel(run_id, not success if marked is None else marked, group, marked is not None)
        for run_id, marked, success, group in rows
    }


def labelled_among(connection: Connection, run_ids: Collection[str]) -> set[str]:
    return set(connection.scalars(select(runs.c.id).select_from(_LABELLED).where(runs.c.id.in_(run_ids), _HAS_LABEL)))


def labelled_since(connection: Connection, agent: str, since: float) -> bool:
    newer = or_(run_marks.c.marked_at > since, outcomes.c.at > since)
    query = select(runs.c.id).select_from(_LABELLED).where(runs.c.listed == true(), runs.c.agent == agent, newer)
    return connection.scalar(query.limit(1)) is not None


def runs_with_false_alarms(connection: Connection, agent: str, rules: Collection[str], limit: int) -> list[str]:
    marked = (findings.c.run_agent == agent, findings.c.rule.in_(rules), findings.c.false_alarm)
    query = select(findings.c.run_id).where(*marked).group_by(findings.c.run_id)
    return list(connection.scalars(query.order_by(func.max(findings.c.run_started_at).desc()).limit(limit)))
