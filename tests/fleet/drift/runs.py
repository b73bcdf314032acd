"""Invented runs for drift, as summaries."""

import random

from offrail.engine.engine import Engine
from offrail.fleet.drift.compare import compare
from offrail.model.config.quality import DriftSettings, MeaningRule
from offrail.quality.summaries.embedder import HashedNgrams
from offrail.quality.summaries.summariser import Summariser
from tests.script import ScriptedRun

ITEMS = ["lamp", "kettle", "backpack", "jacket", "chess set", "frying pan"]
CITIES = ["Oslo", "Lima", "Accra", "Hanoi", "Perth"]
ENGINE = Engine()


def shop(dice, *, task="shop", answer=None, record=(), without=None, start=(), **fields):
    item = dice.choice(ITEMS)
    order = {"item": item, "status": dice.choice(["shipped", "packed"]), "total": dice.randrange(10, 90)} | dict(record)
    order.pop(without, None)
    usual = f"{dice.choice(['Your', 'The'])} {item} is on its way{dice.choice(['.', ' now.', ' to you.'])}"
    story = ScriptedRun(None, id=f"run-{dice.getrandbits(32)}", task=task).add(*start).user(f"Where is my {item}?")
    return story.call("get_order", {"item": item}, order).say(answer or usual, **fields)


def weather(dice, *, task="weather"):
    city = dice.choice(CITIES)
    story = ScriptedRun(f"Tell me about the weather in {city} this season", id=f"run-{dice.getrandbits(32)}", task=task)
    return story.say(f"In {city} it might be:\n- {dice.choice(['dry', 'wet'])}\n- {dice.choice(['warm', 'cold'])}")


def summarise(stories, embedder=None, content=True):
    recordings = [story.recording() for story in stories]
    summariser = Summariser(embedder or HashedNgrams(), ENGINE.redact, content)
    return summariser.summarise([(recording, ENGINE.check(recording)) for recording in recordings])


def window(seed, count=100, make=shop, **options):
    dice = random.Random(seed)
    return summarise(make(dice, **options) for _ in range(count))


def report_of(reference, current, meaning=None, **settings):
    return compare(reference, current, DriftSettings(**settings), meaning or MeaningRule())


def drifted(report):
    return {result.metric: result for result in report.results if result.status == "drifted"}
