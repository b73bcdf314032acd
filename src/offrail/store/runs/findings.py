"""Findings by run and by rule, and what people said of them."""

from collections.abc import Collection, Iterable
from typing import Any, Literal

from msgspec import Struct
from sqlalchemy import Connection, Row, bindparam, delete, select, update

from offrail.fleet.problems.occurrences import alarm_occurrences
from offrail.model.findings import Finding, Severity
from offrail.store.db import counters
from offrail.store.db.database import NotFound, upsert
from offrail.store.db.pages import as_records
from offrail.store.db.schema import findings, runs
from offrail.store.runs.problems import RunOccurrences, save_occurrences
from offrail.store.runs.run_rows import RunRow, alarm_columns, alarms_among
from offrail.store.runs.runs import RunSummary, get_run
from offrail.store.runs.search import add_words
from offrail.store.runs.words import words_in_findings

# Only the engine's findings belong to the verdict, which therefore equals that of `offrail check`.
Origin = Literal["engine", "guard", "server", "quality"]


class StoredFinding(Struct, frozen=True):
    finding: Finding
    origin: Origin
    false_alarm: bool


class Precision(Struct, frozen=True):
    """``precision`` is the share of a rule's alarms that nobody marked as false, so it is an upper bound."""

    rule: str
    alarms: int
    false_alarms: int
    precision: float


def run_findings(connection: Connection, run_id: str) -> list[StoredFinding]:
    """In order of step."""
    query = select(findings.c.finding, findings.c.origin, findings.c.false_alarm).where(findings.c.run_id == run_id)
    return sorted(as_records(connection.execute(query).all(), StoredFinding), key=lambda found: found.finding.step)


def finding_rows(
    run: RunRow | RunSummary, found: Iterable[tuple[Finding, Origin]], rules_seen: set[str]
) -> list[dict[str, Any]]:
    """Rows for new findings. ``rules_seen`` holds the rules that the run has rows for, and is added to."""
    rows = []
    for finding, origin in found:
        rows.append(
            {
                "run_id": run.id,
                "id": finding.id,
                "rule": finding.rule,
                "run_agent": run.agent,
                "run_started_at": run.started_at,
                "first": finding.rule not in rules_seen,
                "origin": origin,
                "finding": finding,
                "false_alarm": False,
            }
        )
        rules_seen.add(finding.rule)
    return rows


def add_findings(connection: Connection, run_id: str, found: Iterable[Finding], origin: Origin) -> list[Finding]:
    """Attach findings made outside the engine, such as a judge's, and return those that were new."""
    stored = [item.finding for item in run_findings(connection, run_id)]
    known = {finding.id for finding in stored}
    new = [finding for finding in found if finding.id not in known]
    run, rules = get_run(connection, run_id), {finding.rule for finding in stored}
    upsert(connection, findings, finding_rows(run, ((f, origin) for f in new), rules), keep=True)
    counters.add(connection, counters.of_findings(new))
    if new:
        words: dict[str, set[str]] = {}
        restate_alarms(connection, [run_id], words)
        add_words(connection, words)
    return new


def add_first_findings(connection: Connection, new: Iterable[RunRow]) -> None:
    """Of runs that are not stored yet, so that nothing need be read back. Their rows and words are the caller's."""
    found = [run for run in new if run.verdict.findings]
    rows = [row for run in found for row in finding_rows(run, [(f, "engine") for f in run.verdict.findings], set())]
    upsert(connection, findings, rows, keep=True)
    save_occurrences(connection, {run.id: _occurrences(run, run.verdict.findings) for run in found}, alarms=True)


def restate_findings(connection: Connection, run: RunRow | RunSummary, current: Iterable[Finding]) -> None:
    """Make the engine's findings those of the present verdict. A late span can withdraw one as well as add one."""
    stored = run_findings(connection, run.id)
    marked = {item.finding.id for item in stored if item.false_alarm}
    kept: dict[str, tuple[Finding, Origin]] = {finding.id: (finding, "engine") for finding in current}
    kept |= {item.finding.id: (item.finding, item.origin) for item in stored if item.origin != "engine"}
    rows = [row | {"false_alarm": row["id"] in marked} for row in finding_rows(run, kept.values(), set())]
    connection.execute(delete(findings).where(findings.c.run_id == run.id))
    upsert(connection, findings, rows, keep=True)


def restate_alarms(connection: Connection, run_ids: Collection[str], words: dict[str, set[str]]) -> None:
    """Bring the lists of runs and of problems in line with the findings, and add the findings' words to ``words``."""
    if not run_ids:
        return
    held = select(runs.c.id, runs.c.seen_at, runs.c.source, runs.c.progress).where(runs.c.id.in_(run_ids))
    rows = connection.execute(held.order_by(runs.c.id).with_for_update()).all()
    alarms: dict[str, list[Finding]] = {row.id: [] for row in rows}
    stored = select(findings.c.run_id, findings.c.finding, findings.c.false_alarm).where(findings.c.run_id.in_(alarms))
    for run_id, finding, false_alarm in connection.execute(stored):
        words.setdefault(run_id, set()).update(words_in_findings([finding]))
        if not false_alarm:
            alarms[run_id].append(finding)
    if rows:
        listed = [{"run": run_id, **alarm_columns(found)} for run_id, found in alarms.items()]
        connection.execute(update(runs).where(runs.c.id == bindparam("run")), listed)
    save_occurrences(connection, {row.id: _occurrences(row, alarms[row.id]) for row in rows}, alarms=True)


def _occurrences(run: RunRow | Row[*tuple[Any, ...]], found: Iterable[Finding]) -> RunOccurrences:
    return RunOccurrences(
        alarm_occurrences(alarms_among(found), run.progress.losses), run.seen_at, run.source == "import"
    )


def mark_false_alarm(connection: Connection, run_id: str, finding_id: str, false_alarm: bool = True) -> StoredFinding:
    """A completed run whose alarms are all false counts as healthy for the next candidate profile."""
    this = (findings.c.run_id == run_id) & (findings.c.id == finding_id)
    row = connection.execute(select(findings).where(this).with_for_update()).first()
    if row is None:
        raise NotFound(f"the run {run_id!r} has no finding {finding_id!r}")
    if row.false_alarm != false_alarm:
        connection.execute(update(findings).where(this).values(false_alarm=false_alarm))
        if row.finding.severity > Severity.INFO:
            counters.add(connection, {(counters.FALSE_ALARMS, row.rule): 1 if false_alarm else -1})
            restate_alarms(connection, [run_id], {})
    return StoredFinding(row.finding, row.origin, false_alarm)


def standing_alarms(connection: Connection, run_id: str) -> list[Finding]:
    """Those that nobody has marked as false."""
    stored = run_findings(connection, run_id)
    return [item.finding for item in stored if item.finding.severity > Severity.INFO and not item.false_alarm]


def precision(connection: Connection) -> list[Precision]:
    """For every rule that has raised an alarm, least precise first."""
    counts = counters.read(connection)
    measured = []
    for (name, rule), alarms in counts.items():
        if name == counters.ALARMS and alarms > 0:
            wrong = min(counts.get((counters.FALSE_ALARMS, rule), 0), alarms)
            measured.append(Precision(rule, alarms, wrong, 1 - wrong / alarms))
    return sorted(measured, key=lambda item: (item.precision, item.rule))
