"""The summaries of runs that drift compares, with what users and judges said of those runs later."""

from collections.abc import Iterable, Sequence

from msgspec import Struct
from msgspec.structs import replace
from sqlalchemy import ColumnElement, Connection, and_, delete, exists, func, not_, or_, select, text, true, update

from offrail.footprint.text import digest
from offrail.model.drift import Period
from offrail.model.evaluation import Grade
from offrail.model.summary import DriftSummary
from offrail.store.db.database import upsert
from offrail.store.db.quality_schema import outcomes, summaries
from offrail.store.db.schema import runs
from offrail.store.quality.trends import CRASHED
from offrail.store.runs.findings import standing_alarms
from offrail.store.runs.runs import get_run, get_verdict


class RunQuality(Struct, frozen=True):
    """What was learned of a run after it ended. None is unknown: most runs are never picked for a model."""

    success: bool | None  # as a user reported it
    grade: Grade | None
    grounded: bool | None
    not_checked: list[str]


class EnteredRun(Struct, frozen=True):
    id: str
    agent: str
    at: float
    draw: float
    imported: bool
    crashed: bool


def _within(agent: str, period: Period) -> ColumnElement[bool]:
    return and_(summaries.c.agent == agent, summaries.c.at >= period.start, summaries.c.at < period.end)


def next_start(connection: Connection, agent: str, since: float) -> float | None:
    """When the agent's first live run from this time on arrived."""
    own = (runs.c.listed == true(), runs.c.agent == agent, runs.c.source != "import", runs.c.received_at >= since)
    first: float | None = connection.scalar(select(func.min(runs.c.received_at)).where(*own))
    return first


def started(connection: Connection, agent: str, period: Period) -> dict[str, float]:
    """The agent's live runs that arrived in a period, with their times."""
    own = (runs.c.listed == true(), runs.c.agent == agent, runs.c.source != "import")
    timely = (runs.c.received_at >= period.start, runs.c.received_at < period.end)
    return dict(connection.execute(select(runs.c.id, runs.c.received_at).where(*own, *timely)).all())


def count(connection: Connection, agent: str, period: Period) -> int:
    """Of live runs."""
    query = select(func.count()).join_from(summaries, runs, runs.c.id == summaries.c.run_id)
    return connection.scalar(query.where(_within(agent, period), runs.c.source != "import")) or 0


def enter(connection: Connection, drawn: Iterable[tuple[str, str, float]], *, anew: bool = False) -> None:
    """Note runs, each with its agent and time, to be summarised once they are over; ``anew`` even if they have been."""
    rows = [
        {"run_id": run_id, "agent": agent, "at": at, "draw": _uniform(run_id), "changed_at": at, "picked": False}
        | ({"summary": None} if anew else {})
        for run_id, agent, at in drawn
    ]
    upsert(connection, summaries, rows, keep=not anew)


def _uniform(run_id: str) -> float:
    """From 0 to 1, and independent of the hash by which the run was drawn."""
    return digest(f"draw {run_id}") / 2**56


def waiting(connection: Connection, quiet_since: float, limit: int) -> list[EnteredRun]:
    """Those that are over and have no summary yet. Newest first, so that live runs never wait for an import."""
    imported = runs.c.source == "import"
    query = select(summaries.c.run_id, summaries.c.agent, summaries.c.at, summaries.c.draw, imported, CRASHED)
    query = query.join(runs, runs.c.id == summaries.c.run_id)
    over = query.where(summaries.c.summary.is_(None), runs.c.outcome != "open", runs.c.seen_at <= quiet_since)
    return [EnteredRun(*row) for row in connection.execute(over.order_by(summaries.c.at.desc()).limit(limit))]


def save(connection: Connection, run_id: str, summary: DriftSummary, picked: bool, now: float) -> None:
    apart = {"summary": replace(summary, request="", answer=""), "request": summary.request, "answer": summary.answer}
    unsaved = update(summaries).where(summaries.c.run_id == run_id, summaries.c.summary.is_(None))
    connection.execute(unsaved.values(picked=picked, changed_at=now, **apart))


def restate_alarms(connection: Connection, run_id: str, now: float) -> None:
    """Make a run's summary count only the alarms that nobody has marked as false."""
    this = summaries.c.run_id == run_id
    summary: DriftSummary | None = connection.scalar(select(summaries.c.summary).where(this))
    if summary is not None:
        verdict = get_verdict(connection, run_id)
        standing = {finding.id for finding in standing_alarms(connection, run_id)}
        summary.count_alarms([finding.rule for finding in verdict.findings if finding.id in standing], verdict.outcome)
        connection.execute(update(summaries).where(this).values(summary=summary, changed_at=now))


def leave_out(connection: Connection, run_id: str) -> None:
    """An entered run of which no summary can be made."""
    connection.execute(delete(summaries).where(summaries.c.run_id == run_id, summaries.c.summary.is_(None)))


def read(connection: Connection, agent: str, period: Period, limit: int) -> list[DriftSummary]:
    """Oldest first; an even sample if there are more than ``limit``."""
    names = ("run_id", "at", "summary", "request", "answer")
    query = select(*(summaries.c[name] for name in names), outcomes.c.success)
    query = query.outerjoin(outcomes, outcomes.c.run_id == summaries.c.run_id)
    query = query.where(_within(agent, period), summaries.c.summary.is_not(None)).order_by(summaries.c.draw)
    found = []
    for row in sorted(connection.execute(query.limit(limit)), key=lambda row: row.at):
        if row.success is not None:
            row.summary.flags["outcome"] = row.success
        whole = {
            "id": row.run_id,
            "agent": agent,
            "at": row.at,
            "request": row.request or "",
            "answer": row.answer or "",
        }
        found.append(replace(row.summary, **whole))
    return found


def earliest_change(connection: Connection, agent: str, since: float) -> float | None:
    """The time of the oldest run whose summary, outcome or marks have changed since then."""
    changed = (summaries.c.agent == agent, summaries.c.changed_at >= since)
    oldest: float | None = connection.scalar(select(func.min(summaries.c.at)).where(*changed))
    return oldest


def take_picked(connection: Connection, limit: int) -> Sequence[str]:
    """Runs for a model. Each is handed out once, so that a crash cannot make it cost twice."""
    oldest = select(summaries.c.run_id).where(text("picked")).order_by(summaries.c.at).limit(limit)
    taken = connection.scalars(oldest.with_for_update(skip_locked=True)).all()
    connection.execute(update(summaries).where(summaries.c.run_id.in_(taken)).values(picked=False))
    return taken


def save_judgement(connection: Connection, run_id: str, judged: RunQuality, now: float) -> None:
    this = summaries.c.run_id == run_id
    summary: DriftSummary | None = connection.scalar(select(summaries.c.summary).where(this))
    if summary is None:
        return
    if judged.grade is not None:
        summary.numbers["judge"] = judged.grade.mean
    if judged.grounded is not None:
        summary.flags["ungrounded"] = not judged.grounded
    values = {"summary": summary, "grade": judged.grade, "not_checked": judged.not_checked, "changed_at": now}
    connection.execute(update(summaries).where(this).values(values))


def run_quality(connection: Connection, run_id: str) -> RunQuality:
    success = connection.scalar(select(outcomes.c.success).where(outcomes.c.run_id == run_id))
    row = connection.execute(select(summaries).where(summaries.c.run_id == run_id)).first()
    if row is None or row.summary is None:
        get_run(connection, run_id)
        return RunQuality(success, None, None, [])
    ungrounded = row.summary.flags.get("ungrounded")
    return RunQuality(success, row.grade, None if ungrounded is None else not ungrounded, row.not_checked or [])


def thin(connection: Connection, agent: str, period: Period, keep: int) -> None:
    """Delete what no sample of this size from the period would take."""
    edge = select(summaries.c.draw).where(_within(agent, period)).order_by(summaries.c.draw).offset(keep).limit(1)
    if (draw := connection.scalar(edge)) is not None:
        connection.execute(delete(summaries).where(_within(agent, period), summaries.c.draw >= draw))


def expire(connection: Connection, agent: str, before: float, text_before: float, spared: Sequence[Period]) -> None:
    own = summaries.c.agent == agent
    outside = [not_(_within(agent, period)) for period in spared]
    never_ended = and_(summaries.c.summary.is_(None), ~exists().where(runs.c.id == summaries.c.run_id))
    connection.execute(delete(summaries).where(own, or_(and_(summaries.c.at < before, *outside), never_ended)))
    quoted = update(summaries).where(own, summaries.c.at < text_before, summaries.c.answer.is_not(None))
    connection.execute(quoted.values(request=None, answer=None, grade=None))


def expire_outcomes(connection: Connection, before: float) -> None:
    """Those that no summary or stored run needs."""
    unused = ~exists().where(summaries.c.run_id == outcomes.c.run_id) & ~exists().where(runs.c.id == outcomes.c.run_id)
    connection.execute(delete(outcomes).where(outcomes.c.at < before, unused))
