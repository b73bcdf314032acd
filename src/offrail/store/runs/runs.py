"""Stored runs: lists, verdicts and families."""

from collections.abc import Collection, Iterator, Sequence
from typing import Any, Literal

from msgspec import Struct, structs
from sqlalchemy import ColumnElement, Connection, Row, Select, and_, or_, select, true

from offrail.model.findings import Finding, Verdict
from offrail.store.db.database import NotFound
from offrail.store.db.pages import PAGE_ITEMS, Page, as_records, page_rows
from offrail.store.db.schema import findings, occurrences, runs
from offrail.store.runs.directives import HaltState, halt_state, halts
from offrail.store.runs.search import BY_START, holding, query_words

# "ended" is a run whose source said that it was over, but not how.
RunOutcome = Literal["open", "ended", "completed", "failed", "halted", "abandoned"]
RunSource = Literal["otlp", "guard", "hook", "import"]

FAMILY_RUNS = 1000  # most children that one read returns


class RunSummary(Struct, frozen=True):
    """One line of a list of runs. Times are seconds since the epoch: ``started_at`` is the run's own, if it has one.

    ``alarm``, ``rules`` and ``finding`` count a guard's and a judge's findings too, and none that is marked as false.
    """

    id: str
    agent: str
    task: str | None
    service: str  # the agent that its instance is listed under; a trace may name the two differently
    instance: str
    session: str | None
    parent: str | None
    source: RunSource
    outcome: RunOutcome
    started_at: float
    seen_at: float
    alarm: bool
    score: float
    steps: int
    tool_calls: int
    input_tokens: int
    output_tokens: int
    cost_usd: float | None
    duration_s: float | None
    rules: tuple[str, ...]  # those that raised an alarm
    profile: int | None  # the version that the run is checked against
    halt: HaltState | None = None
    request: str | None = None  # the start of the first user message
    finding: Finding | None = None  # the worst alarm, without its evidence


class RunFilter(Struct, frozen=True, kw_only=True):
    """Every field that is set must match. ``search`` is words, the start of a run id, or a whole session id."""

    agent: str | None = None
    task: str | None = None
    rule: str | None = None
    outcome: RunOutcome | None = None
    alarm: bool | None = None
    since: float | None = None
    until: float | None = None
    search: str | None = None
    problem: str | None = None
    received_since: float | None = None  # by the server's clock, as ``since`` is by the run's


EVERY_RUN = RunFilter()
_SUMMARY = [runs.c[name] for name in RunSummary.__struct_fields__ if name != "halt"]


def list_runs(
    connection: Connection, wanted: RunFilter = EVERY_RUN, cursor: str | None = None, limit: int = PAGE_ITEMS
) -> Page[RunSummary]:
    """Newest first."""
    query = select(*_SUMMARY)
    order: tuple[ColumnElement[Any], ...] = (runs.c.started_at, runs.c.id)
    if wanted.rule is not None:
        # Walk the rule's own index, so that a rare rule costs no more than a common one.
        order = (findings.c.run_started_at, findings.c.run_id)
        query = query.add_columns(*order).join_from(findings, runs, findings.c.run_id == runs.c.id)
        query = query.where(findings.c.rule == wanted.rule, findings.c.first)
        if wanted.agent is not None:
            query = query.where(findings.c.run_agent == wanted.agent)
    if wanted.problem is not None:
        query = query.where(runs.c.id.in_(select(occurrences.c.run_id).where(occurrences.c.problem == wanted.problem)))
    if text := (wanted.search or "").strip():
        begins = and_(runs.c.id >= text, runs.c.id <= text + "\U0010ffff")
        named = select(runs.c.id).where(or_(begins, runs.c.session == text)).correlate(None)
        keys = query.with_only_columns(*reversed(order))
        ways: list[tuple[Select[*tuple[Any, ...]], Sequence[ColumnElement[Any]]]]
        ways = [(holding(connection, keys, query_words(text)), order if wanted.rule else BY_START)]
        if connection.scalar(named.limit(1)) is not None:
            ways.append((keys.where(runs.c.id.in_(named)), order))
        # A page of each has a quick plan, which their union has not.
        pages = (page_rows(connection, _narrow(way, wanted, by[0]), by, cursor, limit + 1)[0] for way, by in ways)
        query = query.where(runs.c.id.in_({row[0] for rows in pages for row in rows}))
    elif wanted.rule is None and wanted.problem is None:  # else no index of all runs must tempt the planner
        query = query.where(runs.c.listed == true())
    rows, following = page_rows(connection, _narrow(query, wanted, order[0]), order, cursor, limit)
    return Page(_summaries(connection, rows), following)


def every_run(connection: Connection, wanted: RunFilter = EVERY_RUN) -> Iterator[RunSummary]:
    """All matching runs, newest first, read a page at a time."""
    page = list_runs(connection, wanted, None, 500)
    yield from page.items
    while page.next:
        page = list_runs(connection, wanted, page.next, 500)
        yield from page.items


def get_run(connection: Connection, run_id: str) -> RunSummary:
    found = get_runs(connection, [run_id])
    if not found:
        raise unknown_run(run_id)
    return found[0]


def get_runs(connection: Connection, run_ids: Collection[str]) -> list[RunSummary]:
    return _summaries(connection, connection.execute(select(*_SUMMARY).where(runs.c.id.in_(run_ids))).all())


def get_verdict(connection: Connection, run_id: str) -> Verdict:
    verdict: Verdict | None = connection.scalar(select(runs.c.verdict).where(runs.c.id == run_id))
    if verdict is None:
        raise unknown_run(run_id)
    return verdict


def children(connection: Connection, run_id: str) -> list[RunSummary]:
    """Oldest first."""
    query = select(*_SUMMARY).where(runs.c.parent == run_id).order_by(runs.c.started_at).limit(FAMILY_RUNS)
    return _summaries(connection, connection.execute(query).all())


def _narrow(
    query: Select[*tuple[Any, ...]], wanted: RunFilter, started_at: ColumnElement[Any]
) -> Select[*tuple[Any, ...]]:
    for name in ("agent", "task", "outcome", "alarm"):
        if (value := getattr(wanted, name)) is not None:
            query = query.where(runs.c[name] == value)
    if wanted.since is not None:
        query = query.where(started_at >= wanted.since)
    if wanted.received_since is not None:
        query = query.where(runs.c.received_at >= wanted.received_since)
    if wanted.until is not None:
        query = query.where(started_at < wanted.until)
    return query


def _summaries(connection: Connection, rows: Sequence[Row[*tuple[Any, ...]]]) -> list[RunSummary]:
    found = as_records(rows, RunSummary)
    orders = halts(connection, [run.id for run in found])
    return [
        structs.replace(run, halt=halt_state(orders[run.id], run.outcome, run.source)) if run.id in orders else run
        for run in found
    ]


def unknown_run(run_id: str) -> NotFound:
    return NotFound(f"no run has the id {run_id!r}")
