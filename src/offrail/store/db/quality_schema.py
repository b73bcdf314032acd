"""The tables of drift, judges and evaluation. They outlive the runs that they describe."""

from sqlalchemy import Boolean, Column, Double, Index, Integer, Table, text

from offrail.model.drift import Alert, Baselines, Review, Snapshot
from offrail.model.evaluation import EvaluationReport, Grade
from offrail.model.summary import DriftSummary
from offrail.store.db.columns import Name, OutsideText, Packed, Serial
from offrail.store.db.schema import metadata as metadata

_WAITING, _PICKED = text("summary IS NULL"), text("picked")

summaries = Table(
    "summaries",
    metadata,
    Column("run_id", Name, primary_key=True),
    Column("agent", Name, nullable=False),
    Column("at", Double, nullable=False),  # when the run started
    Column("draw", Double, nullable=False),  # uniform from 0 to 1; every sample takes the lowest
    Column("changed_at", Double, nullable=False),
    Column("picked", Boolean, nullable=False),  # for a model, which has yet to see it
    Column("summary", Packed(DriftSummary)),  # null until the run is over
    # Text is kept apart from the summary, so that it can be erased with the run.
    Column("request", OutsideText),
    Column("answer", OutsideText),
    Column("grade", Packed(Grade)),
    Column("not_checked", Packed(list[str])),
    Index("summaries_by_agent", "agent", "at"),
    Index("summaries_by_change", "agent", "changed_at"),
    Index("summaries_waiting", "at", sqlite_where=_WAITING, postgresql_where=_WAITING),
    Index("summaries_picked", "at", sqlite_where=_PICKED, postgresql_where=_PICKED),
)

outcomes = Table(
    "outcomes",
    metadata,
    Column("run_id", Name, primary_key=True),
    Column("success", Boolean, nullable=False),
    Column("at", Double, nullable=False),
    Column("task_group", Name),
)

run_marks = Table(
    "run_marks",
    metadata,
    Column("run_id", Name, primary_key=True),
    Column("failed", Boolean, nullable=False),
    Column("note", OutsideText, nullable=False),
    Column("marked_by", OutsideText, nullable=False),
    Column("marked_at", Double, nullable=False),
)

watches = Table(
    "watches",
    metadata,
    Column("agent", Name, primary_key=True),
    Column("origin", Double, nullable=False),  # when its first week began
    Column("drawn_to", Double, nullable=False),  # runs that started earlier have been considered
    Column("looked_at", Double),
    Column("baselines", Packed(Baselines)),
    Column("original", Packed(Snapshot)),
    Column("active", Packed(Snapshot)),
    Column("review", Packed(Review)),
    Column("alerts", Packed(list[tuple[float, Alert]]), nullable=False),  # each with when it last held
)

weeks = Table(
    "weeks",
    metadata,
    Column("agent", Name, primary_key=True),
    Column("start", Double, primary_key=True),
    Column("snapshot", Packed(Snapshot), nullable=False),
)

judge_days = Table(
    "judge_days",
    metadata,
    Column("day", Integer, primary_key=True, autoincrement=False),
    Column("runs", Integer, nullable=False),
    Column("calls", Integer, nullable=False),
    Column("usd", Double, nullable=False),
)

evaluations = Table(
    "evaluations",
    metadata,
    Column("id", Serial, primary_key=True),
    Column("name", Name, nullable=False),
    Column("agent", Name, nullable=False),
    Column("at", Double, nullable=False),
    Column("baseline", Boolean, nullable=False),
    Column("passed", Boolean, nullable=False),
    Column("conclusive", Boolean, nullable=False),
    Column("pass_rate", Double),
    Column("judge_mean", Double),
    Column("summary", OutsideText, nullable=False),
    Column("report", Packed(EvaluationReport), nullable=False),
    Index("evaluations_by_name", "name", "id"),
    sqlite_autoincrement=True,
)
