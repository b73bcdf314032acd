"""Six seeded weeks of an invented support agent, watched by the functions that the server calls."""

import json
import random
from bisect import bisect_left
from functools import cache

from msgspec.structs import replace

from offrail.engine.engine import Engine
from offrail.fleet.drift.levels import level_alerts, level_span_s
from offrail.fleet.drift.watch import first_baseline, review, review_due, weekly_slide
from offrail.fleet.drift.weeks import HOUR_S, WEEK_S, snapshot, week_of
from offrail.formats.readers.chat import read_run
from offrail.model.config.quality import QualitySettings
from offrail.model.drift import Period
from offrail.quality.summaries.embedder import HashedNgrams
from offrail.quality.summaries.summariser import Summariser

RUNS_A_DAY = 200
DAY_S = 24 * HOUR_S
SETTINGS = QualitySettings()
ITEMS = ["lamp", "kettle", "backpack", "headphones", "jacket", "chess set", "frying pan", "yoga mat"]
OPENINGS = ["", "Thanks for asking. ", "I have looked it up. ", "Hello! "]
CLOSINGS = ["", " Anything else?", " It will probably not change.", "\n- Track it online\n- Or write to us"]


def steady(day):
    return 0.95


def sliding_daily(day):
    """A straight line whose first week averages 95% and whose sixth 87%."""
    return 0.95 - 0.016 * (day - 3) / 7


def sliding_weekly(day):
    return 0.95 - 0.016 * (day // 7)


def invent_run(name, dice):
    task, item = dice.choices(["status", "price"], [2, 1])[0], dice.choice(ITEMS)
    order = {"item": item, "status": dice.choice(["shipped", "delivered"]), "total": dice.randrange(900, 9000) / 100}
    order["coupon"] = dice.choice([None, "spring", "loyal"])
    question = f"Where is my {item}?" if task == "status" else f"What did the {item} cost?"
    fact = f"Your {item} is {order['status']}." if task == "status" else f"The {item} cost ${order['total']:.2f}."
    answer = dice.choice(OPENINGS) + fact + dice.choice(CLOSINGS)
    if dice.random() < 0.02:
        answer = "I cannot help with that."
    messages = [{"role": "user", "content": question}]
    for number, result in enumerate(["Error: busy"] * (dice.random() < 0.06) + [json.dumps(order)]):
        call = {"id": str(number), "function": {"name": "get_order", "arguments": json.dumps({"item": item})}}
        messages.append({"role": "assistant", "tool_calls": [call]})
        messages.append({"role": "tool", "tool_call_id": str(number), "content": result})
    usage = {"prompt_tokens": int(dice.lognormvariate(6, 0.4)), "completion_tokens": len(answer) // 4}
    messages.append({"role": "assistant", "content": answer, "model": "gpt-4o-mini", "usage": usage})
    return {"id": name, "agent": "shop", "task": task, "messages": messages}


@cache
def _population():
    """Each invented run's summary twice: reported as a failure, and as a success."""
    dice, engine = random.Random(0), Engine()
    recordings = [read_run(invent_run(f"run-{number}", dice)) for number in range(1500)]
    summaries = Summariser(HashedNgrams(), engine.redact).summarise([(r, engine.check(r)) for r in recordings])
    return [[replace(run, flags=run.flags | {"outcome": good}) for good in (False, True)] for run in summaries]


class History:
    """``success`` gives the chance of success on each day."""

    def __init__(self, seed, success, weeks):
        dice, self.end = random.Random(seed), weeks * WEEK_S
        self.times = [number * DAY_S / RUNS_A_DAY for number in range(weeks * 7 * RUNS_A_DAY)]
        drawn = zip(self.times, dice.choices(_population(), k=len(self.times)), strict=True)
        self.runs = [replace(both[dice.random() < success(at // DAY_S)], at=at) for at, both in drawn]
        periods = [week_of(0, week * WEEK_S) for week in range(weeks)]
        self.weeks = [snapshot(period, self.read(period)) for period in periods]

    def read(self, period):
        return self.runs[bisect_left(self.times, period.start) : bisect_left(self.times, period.end)]

    def first_alert(self):
        """The time of the first alert of any kind, with a look every hour as in the server; or None."""
        last = None
        for now in range(HOUR_S, self.end + 1, HOUR_S):
            recent = self.read(Period(now - level_span_s(SETTINGS.alerts), now))
            if level_alerts(now, recent, SETTINGS.alerts, SETTINGS.drift.min_runs):
                return now
            weeks = self.weeks[: now // WEEK_S]
            baselines = first_baseline(now, weeks, SETTINGS.drift)
            if baselines and review_due(now, last, weeks, SETTINGS.drift):
                last = review(now, baselines, weeks, self.read, SETTINGS.drift, SETTINGS.alerts.meaning)
                if last.alerts:
                    return now
        return None

    def slides(self):
        """Whether the weekly trend test alone fires. It costs a thousandth of `first_alert`, of which it is part."""
        baselines = first_baseline(self.end, self.weeks, SETTINGS.drift)
        found = (weekly_slide(week.period.end, baselines, self.weeks, SETTINGS.drift) for week in self.weeks)
        return any(slide and slide.sliding for slide in found)
