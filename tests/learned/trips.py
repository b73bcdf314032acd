"""A seeded travel agent, with a switch for each way in which a run can differ from the healthy ones."""

from functools import cache
from random import Random

from offrail.engine.fitting.fit import fit
from offrail.model.events import Status, Usage
from tests.script import ScriptedRun

CITIES = ["Lisbon", "Prague", "Osaka", "Cusco", "Bergen", "Tunis", "Hanoi", "Quito", "Perth", "Turin"]
SIGHTS = ["harbour", "old town", "market", "castle", "museum", "river"]
OUTAGE = "Error: service unavailable (HTTP 503)"


def trip(seed, *, skip=(), results=None, stray=None, off_by=0, retry=False, extra=(), pause=0, wait=0, tokens=1,
         doubt=1, model="small-1", agent=None, task=None, order=None):  # fmt: skip
    """``results`` replaces each result of a tool by a text, or by a function of the usual one."""
    rng = Random(seed)
    home, first, second = rng.sample(CITIES, 3)
    fares, rate = [rng.randrange(100, 900) for _ in range(2)], rng.randrange(40, 300)
    story = ScriptedRun(
        f"Book a trip from {home} to {first} and {second}, with 2 nights in {second}.",
        id=f"trip-{seed}", agent=agent, task=task, clock=1.7e9,
    )  # fmt: skip
    total = sum(fares) + 2 * rate
    guide = f"The {rng.choice(SIGHTS)} of {second} is best seen in the morning, and the walk to it is short."
    calls = {
        "flight": [("get_flight", {"origin": home, "to": first}, f"${fares[0]}"),
                   ("get_flight", {"origin": first, "to": stray or second}, f"${fares[1]}")],
        "hotel": [("get_hotel", {"city": second}, {"name": f"Hotel {seed}", "state": "open", "rate": rate})],
        "guide": [("search_guide", {"query": f"sights in {second}"}, guide)],
        "weather": [("get_weather", {"city": second}, rng.choice(["sunny", "rainy"]))],
        "book": [("book_trip", {"city": second}, f"Booked as TR-{rng.randrange(1000, 9999)}.")],
    }  # fmt: skip

    def fields():
        logprobs = [-doubt * rng.expovariate(10) for _ in range(20)]
        return {"usage": Usage(tokens * rng.randrange(200, 260), 20), "logprobs": logprobs, "model": model}

    for name in order or calls:
        for tool, arguments, usual in () if name in skip else calls[name]:
            if retry and name == "hotel":
                story.call(tool, arguments, OUTAGE, Status.ERROR, **fields())
            result = (results or {}).get(name, usual)
            story.call(tool, arguments, result(usual) if callable(result) else result, **fields())
    for tool, arguments, result in extra:
        story.call(tool, arguments, result, **fields())
    if wait:
        story.say("Shall I send the summary?", **fields()).pause(wait).user("Yes, please.")
    return story.pause(pause).say(f"Your trip comes to ${total + off_by}.", **fields())


def healthy(count=60, start=0, **options):
    return [trip(seed, **options).recording() for seed in range(start, start + count)]


@cache
def trips_profile():
    return fit(healthy()).profile
