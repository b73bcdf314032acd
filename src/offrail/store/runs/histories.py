"""What happened in the newest finished runs, for failure rates that reflect the present."""

from collections import defaultdict
from typing import NamedTuple

from sqlalchemy import Connection, false, select, true

from offrail.model.findings import Finding
from offrail.model.summary import CRASHES
from offrail.store.db.schema import findings, runs


class RunHistory(NamedTuple):
    """One run. Findings that a person marked as false are left out."""

    findings: list[Finding]
    repaired: bool
    escalated: bool
    agent: str
    crashed: bool
    duration_s: float | None


def recent_courses(connection: Connection, agent: str | None, limit: int) -> list[RunHistory]:
    """The runs that are over, among the ``limit`` newest."""
    names = ("id", "outcome", "progress", "agent", "source", "duration_s")
    newest = select(*(runs.c[name] for name in names)).where(runs.c.listed == true())
    if agent is not None:
        newest = newest.where(runs.c.agent == agent)
    rows = connection.execute(newest.order_by(runs.c.started_at.desc()).limit(limit))
    over = {row.id: row for row in rows if row.outcome != "open"}
    found: dict[str, list[Finding]] = defaultdict(list)
    real = select(findings.c.run_id, findings.c.finding).where(findings.c.false_alarm == false())
    for run_id, finding in connection.execute(real.where(findings.c.run_id.in_(over))):
        found[run_id].append(finding)
    return [
        RunHistory(
            found[run_id],
            row.progress.repair is not None,
            row.progress.escalated,
            row.agent,
            row.outcome in CRASHES and (row.outcome, row.source) != ("abandoned", "hook"),  # people walk away
            row.duration_s,
        )
        for run_id, row in over.items()
    ]
