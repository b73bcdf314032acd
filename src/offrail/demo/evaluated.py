"""The demo agent as the command of an evaluation: a request in, the answer out. Its model is always scripted."""

import random
import sys
from pathlib import Path

from offrail.demo.history import play
from offrail.demo.shop import Shop
from offrail.model.events import Generation

_CASES = 5


def shops() -> list[Shop]:
    """One for each case."""
    return [Shop(random.Random(seed), None) for seed in range(_CASES)]


if __name__ == "__main__":
    request = sys.stdin.read()
    shop = next(shop for shop in shops() if shop.request == request.strip())
    events = play(shop, Path(sys.argv[1]).read_text(), 0.0)
    print([event.text for event in events if isinstance(event, Generation)][-1])
