"""Every table. A change here needs a migration; a test compares the two.

Times are seconds since the epoch. Each list that a page shows has an index in its own order.
"""

from typing import Any

from sqlalchemy import BigInteger, Boolean, Column, Double, Index, Integer, LargeBinary, MetaData, Table, Text, text

from offrail.fleet.incidents import Incident, Notice
from offrail.fleet.liveness import Instance
from offrail.fleet.problems.occurrences import Occurrence
from offrail.model.findings import Finding, Verdict
from offrail.model.wire import Approval, Halt, Nudge, Probe
from offrail.store.db.columns import Amount, Name, OutsideText, Packed, Serial
from offrail.store.db.state import AgentState, RunProgress

metadata = MetaData()


def _key(name: str, kind: Any) -> Column[Any]:
    return Column(name, kind, primary_key=True, autoincrement=False)


def _required(name: str, kind: Any) -> Column[Any]:
    return Column(name, kind, nullable=False)


def _partial(name: str, *columns: str, where: str) -> Index:
    return Index(name, *columns, sqlite_where=text(where), postgresql_where=text(where))


records = Table(
    "records",
    metadata,
    Column("id", Serial, primary_key=True),
    _required("slot", Integer),
    Column("run_id", Name),
    _required("at", Double),
    _required("spans", Integer),
    _required("items", Integer),
    _required("queued", Boolean),
    _required("content", LargeBinary),
    Index("records_by_run", "run_id", "id"),
    sqlite_autoincrement=True,  # an id is a position, so it must never be used twice
)

partitions = Table(
    "partitions",
    metadata,
    _key("name", Text),
    _required("position", BigInteger),
    _required("spans", BigInteger),
    Column("checked_to", Double),
    _required("outages", Packed(tuple[tuple[float, float], ...])),
)

runs = Table(
    "runs",
    metadata,
    _key("id", Name),
    _required("agent", Name),
    Column("task", Name),
    _required("service", Name),
    _required("instance", Name),
    Column("session", Name),
    Column("parent", Name),
    _required("source", Text),
    _required("outcome", Text),
    _required("started_at", Double),  # by the run's own clock
    _required("received_at", Double),
    _required("seen_at", Double),
    Column("request", OutsideText),
    Column("finding", Packed(Finding)),
    Column("unindexed", Boolean),  # stored before there were search and problems, and not yet read for them
    _required("alarm", Boolean),
    _required("score", Double),
    _required("steps", Amount),
    _required("tool_calls", Amount),
    _required("input_tokens", Amount),
    _required("output_tokens", Amount),
    Column("cost_usd", Double),
    Column("duration_s", Double),
    _required("rules", Packed(tuple[str, ...])),
    Column("profile", Integer),
    _required("listed", Boolean),  # false for a trace that has nothing to do with an agent
    _required("spans", Integer),
    _required("slot", Integer),
    Column("due_at", Double),  # when a timer must look at it; null once it is over
    _required("progress", Packed(RunProgress)),
    _required("verdict", Packed(Verdict)),
    Index("runs_by_time", "listed", "started_at", "id"),
    Index("runs_by_receipt", "listed", "agent", "received_at"),
    _partial("runs_unindexed", "started_at", where="unindexed"),
    Index("runs_by_agent", "listed", "agent", "started_at", "id"),
    _partial("runs_by_agent_task", "listed", "agent", "task", "started_at", "id", where="task IS NOT NULL"),
    Index("runs_by_outcome", "listed", "outcome", "started_at", "id"),
    Index("runs_by_alarm", "listed", "alarm", "started_at", "id"),
    _partial("runs_by_task", "listed", "task", "started_at", "id", where="task IS NOT NULL"),
    _partial("runs_by_parent", "parent", where="parent IS NOT NULL"),
    _partial("runs_by_session", "session", where="session IS NOT NULL"),
    _partial("runs_due", "due_at", where="due_at IS NOT NULL"),
)

snapshots = Table("snapshots", metadata, _key("run_id", Name), _required("content", LargeBinary))

findings = Table(
    "findings",
    metadata,
    _key("run_id", Name),
    _key("id", Name),
    _required("rule", Name),
    _required("run_agent", Name),
    _required("run_started_at", Double),
    _required("first", Boolean),  # of its rule in its run, so that a list by rule holds each run once
    _required("origin", Text),
    _required("false_alarm", Boolean),
    _required("finding", Packed(Finding)),
    Index("findings_by_rule", "rule", "run_started_at", "run_id"),
    Index("findings_by_agent", "run_agent", "rule", "run_started_at", "run_id"),
)

occurrences = Table(
    "occurrences",
    metadata,
    _key("run_id", Name),
    _key("problem", Name),
    _required("heard_at", Double),  # when it last happened, by the server's clock
    _required("occurrence", Packed(Occurrence)),
    Index("occurrences_by_problem", "problem", "run_id"),
)

problem_marks = Table(
    "problem_marks", metadata, _key("problem", Name), _required("state", Text), _required("marked_at", Double)
)

run_words = Table(
    "run_words",
    metadata,
    Column("number", Serial, primary_key=True),
    _required("run_id", Name),
    _required("words", Text),
    _required("started_at", Double),  # the run's, so that matches are put in order without reading `runs`
    Index("run_words_by_run", "run_id", unique=True),
    Index("run_words_by_time", "started_at", "run_id"),
)

# Whoever changes an agent's instances or incidents first locks its row here.
agents = Table(
    "agents",
    metadata,
    _key("name", Name),
    _required("circuit", Text),
    Column("due_at", Double),
    _required("ledger", Packed(AgentState)),
    Index("agents_by_circuit", "circuit"),
    _partial("agents_due", "due_at", where="due_at IS NOT NULL"),
)

instances = Table(
    "instances",
    metadata,
    _key("agent", Name),
    _key("instance", Name),
    _required("state", Text),
    _required("rank", Integer),
    Column("due_at", Double),
    _required("excused_to", Double),
    Column("stream", Name),
    _required("seq", BigInteger),
    _required("liveness", Packed(Instance)),
    Index("instances_by_rank", "rank", "agent", "instance"),
    _partial("instances_due", "due_at", where="due_at IS NOT NULL"),
)

incidents = Table(
    "incidents",
    metadata,
    _key("id", Name),
    _required("agent", Name),
    _required("stage", Text),
    _required("open", Boolean),
    _required("opened_at", Double),
    Column("resolved_at", Double),
    _required("incident", Packed(Incident)),
    Index("incidents_by_time", "opened_at", "id"),
    Index("incidents_by_agent", "agent", "opened_at", "id"),
    Index("incidents_by_openness", "open", "opened_at", "id"),
)

outbox = Table(
    "outbox",
    metadata,
    Column("id", Serial, primary_key=True),
    _required("channel", Text),
    _required("incident_id", Name),
    _required("created_at", Double),
    _required("due_at", Double),
    _required("attempts", Integer),
    _required("error", OutsideText),
    _required("notice", Packed(Notice)),
    Index("outbox_by_incident", "channel", "incident_id", "id"),
    sqlite_autoincrement=True,
)

directives = Table(
    "directives",
    metadata,
    _key("id", Name),
    _required("agent", Name),
    _required("instance", Name),
    Column("run_id", Name),
    _required("halt", Boolean),
    _required("issued_at", Double),
    Column("confirmed_at", Double),
    _required("detail", OutsideText),
    _required("directive", Packed(Probe | Nudge | Halt | Approval)),
    Index("directives_by_run", "run_id"),
    _partial("directives_unconfirmed", "issued_at", where="confirmed_at IS NULL"),
)

holds = Table(
    "holds",
    metadata,
    _key("id", Name),
    _required("run_id", Name),
    _required("name", Name),
    _required("agent", Name),
    _required("instance", Name),
    _required("tool", Name),
    Column("arguments", OutsideText),
    _required("reason", OutsideText),
    _required("held_at", Double),
    Column("expires_at", Double),
    _required("state", Text),
    Index("holds_by_state", "state", "held_at", "id"),
    Index("holds_by_run", "run_id"),
)

profiles = Table(
    "profiles",
    metadata,
    Column("version", Integer, primary_key=True),
    _required("agent", Name),
    _required("state", Text),
    _required("runs", Integer),
    _required("created_at", Double),
    Column("promoted_at", Double),
    _required("content", LargeBinary),
    Index("profiles_by_agent", "agent", "version"),
    Index("profiles_by_state", "state"),
    sqlite_autoincrement=True,
)

spend = Table(
    "spend",
    metadata,
    _key("day", Integer),
    _key("agent", Name),
    _required("runs", BigInteger),
    _required("alarms", BigInteger),
    _required("input_tokens", BigInteger),
    _required("output_tokens", BigInteger),
    _required("cost_usd", Double),
)

counters = Table(
    "counters",
    metadata,
    _key("name", Text),
    _key("label", Name),
    _key("shard", Integer),
    _required("value", BigInteger),
)

logouts = Table("logouts", metadata, _key("session", Text), _required("at", Double))

jobs = Table("jobs", metadata, _key("name", Text), _required("due_at", Double))
