"""Runs as the worker keeps them. Only the worker of a run's partition writes its row, but for `_OF_FINDINGS`."""

from collections.abc import Collection, Iterable, Mapping

from msgspec import Struct, structs
from sqlalchemy import Connection, func, select, true

from offrail.model.findings import Finding, Severity, Verdict
from offrail.store.db.database import upsert
from offrail.store.db.pages import as_records
from offrail.store.db.schema import runs, snapshots
from offrail.store.db.state import RunProgress
from offrail.store.runs.runs import RunOutcome, RunSource


class RunRow(Struct, kw_only=True):
    id: str
    slot: int
    started_at: float
    received_at: float
    seen_at: float
    progress: RunProgress
    verdict: Verdict
    agent: str = ""
    task: str | None = None
    service: str = ""
    instance: str = ""
    session: str | None = None
    parent: str | None = None
    source: RunSource = "otlp"
    outcome: RunOutcome = "ended"
    profile: int | None = None
    listed: bool = False
    spans: int = 0
    due_at: float | None = None
    request: str | None = None
    unindexed: bool | None = None


_ROW = [runs.c[name] for name in RunRow.__struct_fields__]
_FROM_VERDICT = ("score", "steps", "tool_calls", "input_tokens", "output_tokens", "cost_usd", "duration_s")
_OF_FINDINGS = ("alarm", "rules", "finding")  # once a row is stored, `findings.restate_alarms` writes these
_OPEN = (runs.c.listed == true(), runs.c.outcome == "open")


def read_rows(connection: Connection, run_ids: Collection[str]) -> dict[str, RunRow]:
    if not run_ids:
        return {}
    rows = connection.execute(select(*_ROW).where(runs.c.id.in_(run_ids))).all()
    return {row.id: row for row in as_records(rows, RunRow)}


def save_rows(connection: Connection, rows: Iterable[RunRow]) -> None:
    upsert(connection, runs, [_columns(row) for row in rows], keep=_OF_FINDINGS)


def due_runs(connection: Connection, now: float, partition: int, partitions: int, limit: int) -> list[str]:
    due = select(runs.c.id).where(runs.c.due_at <= now, runs.c.slot % partitions == partition)
    return list(connection.scalars(due.order_by(runs.c.due_at).limit(limit)))


def surplus_runs(connection: Connection, allowed: int, limit: int) -> list[tuple[str, int]]:
    """Open runs beyond the newest ``allowed``, each with its slot."""
    newest_first = select(runs.c.id, runs.c.slot).where(*_OPEN).order_by(runs.c.started_at.desc())
    return [(run_id, slot) for run_id, slot in connection.execute(newest_first.offset(allowed).limit(limit))]


def open_sessions(connection: Connection, service: str, instance: str) -> list[str]:
    """One instance's open runs that come from hooks."""
    own = (runs.c.source == "hook", runs.c.service == service, runs.c.instance == instance)
    return list(connection.scalars(select(runs.c.id).where(*_OPEN, *own)))


def count_open(connection: Connection) -> int:
    return connection.scalar(select(func.count()).where(*_OPEN)) or 0


def read_snapshot(connection: Connection, run_id: str) -> bytes | None:
    content: bytes | None = connection.scalar(select(snapshots.c.content).where(snapshots.c.run_id == run_id))
    return content


def save_snapshots(connection: Connection, contents: Mapping[str, bytes]) -> None:
    upsert(connection, snapshots, [{"run_id": run_id, "content": content} for run_id, content in contents.items()])


def alarms_among(findings: Iterable[Finding]) -> list[Finding]:
    """In an order that does not depend on where they were read from."""
    alarms = [finding for finding in findings if finding.severity is not Severity.INFO]
    return sorted(alarms, key=lambda finding: (finding.step, finding.severity.rank, finding.rule, finding.id))


def alarm_columns(standing: Iterable[Finding]) -> dict[str, object]:
    alarms = alarms_among(standing)
    worst = max(alarms, key=lambda finding: (finding.severity.rank, finding.basis == "exact"), default=None)
    return {
        "alarm": bool(alarms),
        "rules": tuple(dict.fromkeys([finding.rule for finding in alarms])),
        "finding": worst and structs.replace(worst, evidence={}),
    }


def _columns(row: RunRow) -> dict[str, object]:
    summed_up = {name: getattr(row.verdict, name) for name in _FROM_VERDICT}
    return structs.asdict(row) | summed_up | alarm_columns(row.verdict.findings)
