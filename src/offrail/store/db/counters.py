"""Running totals. They commit with what they count, so they survive a restart and agree across a cluster."""

from collections import Counter
from collections.abc import Iterable, Mapping

from sqlalchemy import Connection, func, select

from offrail.model.findings import Finding, Severity
from offrail.store.db.database import upsert
from offrail.store.db.schema import counters

Counts = Counter[tuple[str, str]]  # by name and label

SPANS_REPEATED = "spans_repeated"
SPANS_EXPIRED = "spans_expired"
EVENTS = "events"
EVENTS_DROPPED = "events_dropped"  # by cause
RUNS = "runs"  # by outcome, once they are over
FINDINGS = "findings"  # by rule
ALARMS = "alarms"  # by rule: findings of severity warning or above
FALSE_ALARMS = "false_alarms"  # by rule
RULE_FAULTS = "rule_faults"  # by rule
BOUNDARY_RUNS = "boundary_runs"  # by failure boundary: runs that crossed it
REPAIRS = "repairs"  # by outcome
ESCALATIONS = "escalations"
INCIDENTS = "incidents"  # by kind
DELIVERIES = "deliveries"  # by result

SHARED = -1


def add(connection: Connection, amounts: Mapping[tuple[str, str], int], shard: int = SHARED) -> None:
    """Each partition adds to a ``shard`` of its own, so that workers do not queue for one row."""
    rows = [
        {"name": name, "label": label, "shard": shard, "value": value}
        for (name, label), value in sorted(amounts.items())
        if value
    ]
    upsert(connection, counters, rows, add=True)


def read(connection: Connection) -> dict[tuple[str, str], int]:
    query = select(counters.c.name, counters.c.label, func.sum(counters.c.value))
    rows = connection.execute(query.group_by(counters.c.name, counters.c.label))
    return {(name, label): int(value) for name, label, value in rows}


def total(counts: Mapping[tuple[str, str], int], name: str) -> int:
    """One counter over all its labels."""
    return sum(value for (counter, _), value in counts.items() if counter == name)


def of_findings(findings: Iterable[Finding]) -> Counts:
    counts: Counts = Counter()
    for finding in findings:
        counts[FINDINGS, finding.rule] += 1
        counts[ALARMS, finding.rule] += finding.severity > Severity.INFO
    return counts
