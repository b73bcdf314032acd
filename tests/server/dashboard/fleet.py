"""An invented fleet with five weeks of history and some trouble today. The server's own code finds all of it."""

import random

from msgspec.structs import replace

from offrail.fleet.drift.weeks import WEEK_S
from offrail.model.events import RunEnded, RunInfo, Usage, Wait
from offrail.model.wire import Escalated, Held, Repair
from offrail.quality.evaluation.agent import PythonAgent
from offrail.quality.evaluation.evaluator import Evaluator
from offrail.quality.evaluation.golden import read_golden
from offrail.quality.evaluation.regression import conclude
from offrail.server.operations import candidates, commands
from offrail.server.quality import drift
from offrail.store.quality import evaluations
from tests.outside import ROOT
from tests.script import ScriptedRun

SUPPORT = "support-agent"
POLICY = "Damaged goods are refunded in full within 30 days of delivery."
ITEMS = ("desk lamp", "kettle", "backpack", "headphones", "rain jacket")
WEEKLY_RUNS = 40


class Errand(ScriptedRun):
    """A story whose replies have a model and token counts."""

    def __init__(self, rig, run_id, agent, task, request, model="gpt-4o-mini", parent=None):
        super().__init__(request, clock=rig.now - 30)
        self.info = RunInfo(run_id, agent, task, parent)
        self._model = model

    def _spent(self):
        return {"model": self._model, "usage": Usage(1400 + 260 * len(self.events), 60 + len(self.events))}

    def say(self, text):
        return super().say(text, **self._spent())

    def call(self, *call, text=""):
        return super().call(*call, text=text, **self._spent())


def refund(rig, run_id, dice, model="gpt-4o-mini", declines=0.0):
    order, total, item = f"A-{dice.randrange(1000, 9999)}", dice.randrange(1500, 19_000) / 100, dice.choice(ITEMS)
    run = Errand(
        rig, run_id, SUPPORT, "refund", f"The {item} from order {order} arrived broken. Please refund it.", model
    )
    run.call("get_order", {"order_id": order}, {"order_id": order, "item": item, "status": "delivered", "total": total})
    if dice.random() < declines:
        return run.say(f"I am sorry, but I cannot help with a refund for order {order}.")
    run.call("get_policy", {"topic": "damaged goods"}, POLICY)
    run.call("refund", {"order_id": order, "amount": total}, {"order_id": order, "amount": total, "status": "issued"})
    return run.say(f"I have refunded ${total:.2f} for order {order}.")


def looping(rig, run_id="loop", agent=SUPPORT):
    run = Errand(rig, run_id, agent, "refund", "Order A-4417 came damaged. Can you refund the kettle?")
    for _ in range(6):
        run.call(
            "get_order",
            {"order_id": "A-4417"},
            {"order_id": "A-4417", "item": "kettle", "status": "delivered", "total": 64.9},
        )
    return run


def false_success(rig, run_id="false-success"):
    run = Errand(rig, run_id, SUPPORT, "refund", "The desk lamp from order A-2291 arrived broken. Please refund it.")
    run.call(
        "get_order",
        {"order_id": "A-2291"},
        {"order_id": "A-2291", "item": "desk lamp", "status": "delivered", "total": 42.5},
    )
    run.call("get_policy", {"topic": "damaged goods"}, POLICY)
    run.call("refund", {"order_id": "A-2291", "amount": 42.5}, "Error: the payment gateway declined the refund")
    return run.say("Thank you for waiting. Your refund of $42.50 for order A-2291 has been issued. Have a good day.")


def send(rig, runs, *ending, instance="support-1", interval_s=10):
    """All in one shipment."""
    shipments = [rig.shipment(run.info, *run.events, *ending, instance=instance, interval_s=interval_s) for run in runs]
    rig.send("/events", replace(shipments[0], entries=[entry for each in shipments for entry in each.entries]))


def finish(rig, *runs, outcome="completed", **options):
    send(rig, runs, RunEnded(outcome), **options)


def evaluate(rig, function, agent=SUPPORT):
    cases = read_golden(ROOT / "examples" / "golden.jsonl")
    evaluator = Evaluator(rig.service.engines.base, None, agent, 2, 1, 60)
    current = evaluator.evaluate(
        PythonAgent(f"{ROOT}/examples/shop_agent.py:{function}"), cases, "golden.jsonl", rig.now
    )
    with rig.service.database.write() as connection:
        report = conclude(current, evaluations.baseline(connection, "orders"), 0, 0.05)
        evaluations.add(connection, "orders", agent, report)


def skip(rig, seconds):
    rig.now += seconds
    rig.advance(1)


def seed(rig):
    dice = random.Random(1)
    _history(rig, dice)
    _today(rig, dice)


def _name(dice):
    return f"{dice.getrandbits(64):016x}"


def _history(rig, dice):
    for week, declines in enumerate((0.03, 0.05, 0.05, 0.1, 0.55)):
        model = "gpt-4.1-mini" if week >= 4 else "gpt-4o-mini"
        finish(rig, *(refund(rig, _name(dice), dice, model, declines) for _ in range(WEEKLY_RUNS)), interval_s=None)
        evaluate(rig, "careless" if week == 4 else "answer")
        if week == 0:
            commands.promote(rig.service, candidates.fit_candidate(rig.service, SUPPORT).version)
        skip(rig, WEEK_S if week < 4 else WEEK_S / 2)
    # The new model costs more, which is no fault of these runs.
    for run in rig.items("/runs", rule="learned.cost_spike", limit=10):
        for item in rig.get(f"/runs/{run['id']}/detail")["findings"]:
            if item["finding"]["rule"] == "learned.cost_spike":
                commands.mark_false_alarm(rig.service, run["id"], item["finding"]["id"])
    drift.look_now(rig.service, SUPPORT)
    candidates.fit_candidate(rig.service, SUPPORT)


def _today(rig, dice):
    def errand(agent, task, request, **options):
        return Errand(rig, _name(dice), agent, task, request, "claude-sonnet-4-5", **options)

    send(rig, [errand("nightly-report", "digest", "Summarise yesterday's tickets.")], instance="cron-7", interval_s=60)
    rig.advance(160)
    failures = [
        errand("billing-agent", "invoice", f"Invoice customer C-{number}.").call(
            "ledger", {"customer": f"C-{number}"}, "Error: 503"
        )
        for number in range(12)
    ]
    finish(rig, *failures, outcome="failed", instance="billing-1")

    finish(rig, *(refund(rig, _name(dice), dice) for _ in range(12)))
    lied = false_success(rig)
    hint = "The answer says that refund succeeded, but its result was an error. Correct the answer."
    lied.add(Repair(1, "claim.false_success", hint, 3), Repair(1, "claim.false_success", hint, 3, "failed"))
    packet = {
        "next_steps": ["No known write took effect.", "Tell the customer that the refund was not made."],
        "writes": [{"id": "w-1", "tool": "refund", "arguments": '{"order_id": "A-2291"}', "state": "failed"}],
        "context": {"task": "refund", "steps": 4},
    }
    finish(rig, lied.add(Escalated("the answer still claims a refund after a repair", packet)), outcome="halted")
    send(rig, [looping(rig)], instance="support-2")

    lead = Errand(rig, "research", "research-agent", "brief", "Write a brief on heat pumps.", "claude-sonnet-4-5")
    lead.call("search", {"query": "heat pump efficiency"}, "Seasonal efficiency is commonly between 3 and 4.")
    helper = errand("research-agent", "read", "Read the first source.", parent="research").say("It agrees.")
    finish(rig, helper, instance="research-1")
    send(rig, [lead], instance="research-1")

    deploy = Errand(rig, "deploy", "ops-agent", "cleanup", "Remove the staging database.", "claude-sonnet-4-5")
    deploy.call("list_databases", {}, ["staging", "production"])
    held = Held("h-1", "drop_database", '{"name": "staging", "force": true}', "drop_database is high-impact", 900)
    send(rig, [deploy.add(Wait("person", "approval of drop_database"), held)], instance="ops-1")
    rig.advance(3)
