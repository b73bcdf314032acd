"""A model's price and context window: from the configuration, else from genai-prices.

A minor version that is too new for the list is priced as the one before it.
"""

import re
from datetime import UTC, datetime
from functools import lru_cache
from typing import Any

from msgspec import Struct
from msgspec.structs import replace

from offrail.footprint.plan import Plan, matching
from offrail.model.events import Usage

_MINOR_VERSION = re.compile(r"^(.{1,100}[a-z]-\d{1,2}[-.])(\d)(?:-\d{8})?$")
_DAY_S = 86_400
_LAST_DAY = 100_000  # later than any dated price, so that an undated run gets the newest without reading a clock

Tiers = tuple[tuple[int, float], ...]  # (above this many input tokens, dollars a million tokens), ascending


class ModelFacts(Struct, frozen=True):
    window: int | None = None
    input: Tiers = ()
    output: Tiers = ()
    cache_read: Tiers = ()
    cache_write: Tiers = ()

    def cost(self, usage: Usage) -> float | None:
        if not self.input:
            return None
        size = usage.input_tokens
        fresh = max(size - usage.cache_read_tokens - usage.cache_write_tokens, 0)
        return (
            fresh * _rate(self.input, size)
            + usage.cache_read_tokens * _rate(self.cache_read or self.input, size)
            + usage.cache_write_tokens * _rate(self.cache_write or self.input, size)
            + usage.output_tokens * _rate(self.output, size)
        ) / 1e6


def model_facts(plan: Plan, model: str | None, at: float | None) -> ModelFacts:
    day = int(at // _DAY_S) if at is not None and 0 <= at < _LAST_DAY * _DAY_S else _LAST_DAY
    return plan.derive(_facts, (model or "", day))


def _rate(tiers: Tiers, size: int) -> float:
    rate = 0.0
    for start, price in tiers:
        if size > start:
            rate = price
    return rate


def _facts(plan: Plan, key: tuple[str, int]) -> ModelFacts:
    facts = _listed(*key) if key[0] else ModelFacts()
    if not facts.input and (version := _MINOR_VERSION.search(key[0])):
        # An agent's default model is often newer than the list, and a budget must still hold.
        earlier = (_listed(f"{version[1]}{minor}", key[1]) for minor in reversed(range(int(version[2]))))
        facts = next((replace(known, window=None) for known in earlier if known.input), facts)
    for entry in matching(plan.settings.models, key[0]):
        window = entry.context_window or facts.window
        if entry.input_usd_per_mtok is None:
            facts = ModelFacts(window, facts.input, facts.output, facts.cache_read, facts.cache_write)
        else:
            facts = ModelFacts(window, _tiers(entry.input_usd_per_mtok), _tiers(entry.output_usd_per_mtok))
    return facts


@lru_cache(maxsize=1024)
def _listed(model: str, day: int) -> ModelFacts:
    # Rates are taken out once because the library's own calculation costs about 90 µs a call.
    from genai_prices.data_snapshot import get_snapshot

    for name in dict.fromkeys((model, model.rpartition("/")[2], model.rpartition(":")[2])):
        try:
            _, info = get_snapshot().find_provider_model(name.lower(), None, None, None)
        except LookupError:
            continue
        prices = info.get_prices(datetime.fromtimestamp(day * _DAY_S, UTC))
        kinds = ("input_mtok", "output_mtok", "cache_read_mtok", "cache_write_mtok")
        return ModelFacts(info.context_window, *(_tiers(getattr(prices, kind, None)) for kind in kinds))
    return ModelFacts()


def _tiers(price: Any) -> Tiers:
    if price is None:
        return ()
    if hasattr(price, "tiers"):
        return ((-1, float(price.base)), *((tier.start, float(tier.price)) for tier in price.tiers))
    return ((-1, float(price)),)
