"""What the judge has cost each UTC day, over all servers."""

from msgspec import Struct
from sqlalchemy import Connection, select

from offrail.store.db.database import upsert
from offrail.store.db.pages import as_records
from offrail.store.db.quality_schema import judge_days
from offrail.store.runs.spend import DAY_S


class JudgeDay(Struct, frozen=True):
    runs: int = 0  # handed to a model
    calls: int = 0
    usd: float = 0.0


def judge_day(connection: Connection, at: float) -> JudgeDay:
    rows = connection.execute(select(judge_days).where(judge_days.c.day == int(at // DAY_S))).all()
    return as_records(rows, JudgeDay)[0] if rows else JudgeDay()


def add(connection: Connection, at: float, runs: int = 0, calls: int = 0, usd: float = 0.0) -> JudgeDay:
    """Returns the day's totals, which stay locked until the transaction ends."""
    upsert(connection, judge_days, [{"day": int(at // DAY_S), "runs": runs, "calls": calls, "usd": usd}], add=True)
    return judge_day(connection, at)
