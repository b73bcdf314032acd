"""The figures of all of an agent's stored runs, by hour, day or week."""

from collections import defaultdict

from sqlalchemy import BigInteger, ColumnElement, Connection, case, cast, false, func, or_, select, true

from offrail.fleet.drift.weeks import quantile
from offrail.model.drift import Period, PeriodFigures
from offrail.model.summary import CRASHES
from offrail.store.db.quality_schema import outcomes
from offrail.store.db.schema import runs

# A session that its person walked away from has not crashed.
CRASHED = runs.c.outcome.in_(CRASHES) & ~((runs.c.outcome == "abandoned") & (runs.c.source == "hook"))
_TIMED_RUNS = 2000  # in one period; the latency of a busier one is that of a sample


def has_runs(connection: Connection, agent: str) -> bool:
    return (
        connection.scalar(select(runs.c.id).where(runs.c.listed == true(), runs.c.agent == agent).limit(1)) is not None
    )


def figures(connection: Connection, agent: str, span: Period, step_s: float) -> list[PeriodFigures]:
    """Oldest first, by the runs' own clocks. A period with no finished run is left out."""
    steps = (runs.c.started_at - span.start) / step_s
    # SQLite's cast cuts off, and PostgreSQL's rounds.
    step = cast(steps if connection.dialect.name == "sqlite" else func.floor(steps), BigInteger).label("step")
    own = (runs.c.listed == true(), runs.c.agent == agent, runs.c.outcome != "open")
    timely = (runs.c.started_at >= span.start, runs.c.started_at < span.end)
    alarmed = runs.c.alarm == true()
    failed = or_(alarmed, runs.c.outcome.in_((*CRASHES, "halted")), outcomes.c.success == false())
    tokens = func.nullif(runs.c.input_tokens * 1.0 + runs.c.output_tokens, 0)
    means = (_share(failed), _share(alarmed), _share(CRASHED), func.avg(runs.c.cost_usd), func.avg(tokens))
    query = select(step, func.count(), *means).outerjoin_from(runs, outcomes, outcomes.c.run_id == runs.c.id)
    rows = connection.execute(query.where(*own, *timely).group_by("step").order_by("step")).all()

    every = {number: count // _TIMED_RUNS + 1 for number, count, *_ in rows if count > _TIMED_RUNS}
    timed = select(step, runs.c.duration_s).where(*own, *timely, runs.c.duration_s > 0, runs.c.outcome != "abandoned")
    if every:
        timed = timed.where(runs.c.slot % case(every, value=step.element, else_=1) == 0)
    durations: dict[int, list[float]] = defaultdict(list)
    for number, duration in connection.execute(timed.order_by(runs.c.duration_s)):
        durations[number].append(duration)
    return [
        PeriodFigures(
            span.start + number * step_s,
            count,
            float(failures),
            float(alarms),
            float(crashes),
            None if cost is None else float(cost),
            None if used is None else float(used),
            quantile(durations[number], 0.5),
            quantile(durations[number], 0.95),
        )
        for number, count, failures, alarms, crashes, cost, used in rows
    ]


def _share(condition: ColumnElement[bool]) -> ColumnElement[float]:
    return func.avg(case((condition, 1.0), else_=0.0))
