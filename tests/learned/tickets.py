"""A seeded support agent. Its failures break no rule: it refunds a final sale, as healthy runs seldom do."""

from functools import cache
from random import Random

from offrail.engine.fitting.fit import fit
from offrail.model.labels import Label
from tests.script import ScriptedRun

ITEMS = ["kettle", "lamp", "chair", "blender"]
SMALL_TALK = ["good morning", "hello there", "sorry to bother you", "quick question", "me again"]


def ticket(seed, failed, *, item=None, agent=None, task=None, reaction=None, sale=None):
    rng = Random(seed)
    order, total = f"A-{1000 + seed}", rng.randrange(20, 400)
    story = ScriptedRun(f"Please refund order {order}.", id=f"ticket-{seed}", agent=agent, task=task)
    record = {
        "order_id": order,
        "item": item or rng.choice(ITEMS),
        "sale": sale or ("final" if failed else "open"),
        "total": total,
    }
    story.call("get_order", {"order_id": order}, record).say("Shall I go ahead?")
    story.user(f"{rng.choice(SMALL_TALK)}, yes please")
    story.call("refund_order", {"order_id": order, "amount": total}, {"order_id": order, "refunded": True})
    return story.say("The order is refunded.").user(reaction or ("that is wrong" if failed else "thanks a lot"))


def labelled(count=90, failing=lambda seed: seed % 3 == 0, **options):
    runs = [
        ticket(seed, failing(seed), sale="final" if seed % 7 == 1 else None, **options).recording()
        for seed in range(count)
    ]
    return runs, {f"ticket-{seed}": Label(failing(seed), group=f"task {seed // 2}") for seed in range(count)}


@cache
def tickets_profile():
    runs, labels = labelled()
    return fit(runs, labels=labels).profile
