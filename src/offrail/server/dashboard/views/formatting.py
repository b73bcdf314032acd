"""Times, amounts and addresses as the templates write them. Every time is in UTC."""

from collections.abc import Iterable
from datetime import UTC, datetime
from typing import Any
from urllib.parse import quote, urlencode

import msgspec

from offrail.model.drift import Measure, Unit

_DAY_S = 86_400
_VALUE_CHARS = 2000


def duration(seconds: float) -> str:
    if seconds < 1:
        return f"{max(seconds, 0) * 1000:.0f} ms"
    return f"{seconds:.1f} s" if seconds < 10 else age(seconds)


def age(seconds: float) -> str:
    for unit, size_s, below_s in (("s", 1, 90), ("min", 60, 5400), ("h", 3600, 2 * _DAY_S)):
        if seconds < below_s:
            return f"{max(seconds, 0) / size_s:.0f}\N{NO-BREAK SPACE}{unit}"
    return f"{seconds / _DAY_S:,.0f}\N{NO-BREAK SPACE}days"


def moment(at: float, pattern: str = "%Y-%m-%d %H:%M:%S UTC") -> str:
    try:
        return datetime.fromtimestamp(at, UTC).strftime(pattern)
    except (OverflowError, OSError, ValueError):
        return "an impossible time"


def day(at: float) -> str:
    return moment(at, "%d %b").removeprefix("0")


def money(usd: float | None) -> str:
    if usd is None:
        return "–"
    return f"${usd:.4f}" if 0 < usd < 0.1 else f"${usd:,.2f}"


def number(value: int) -> str:
    return f"{value:,}"


def compact(value: int) -> str:
    for size, suffix in ((10**9, "B"), (10**6, "M"), (10**3, "k")):
        if value >= size:
            return f"{value / size:,.1f}{suffix}"
    return str(value)


def percent(share: float | None, digits: int = 1) -> str:
    return "–" if share is None else f"{share:.{digits}%}".replace(".0%", "%")


def amount(value: float | None, unit: Unit) -> str:
    """A drift metric's value."""
    from offrail.fleet.drift.measurement import show  # it loads numpy, which most pages can do without

    return "–" if value is None else show(value, unit)


def change(measure: Measure) -> str:
    from offrail.fleet.drift.conclusion import show_change  # as above

    return show_change(measure)


def counted(count: int, noun: str) -> str:
    return f"{count:,} {noun}" if count == 1 else f"{count:,} {noun}s"


def sentence(text: str) -> str:
    """With a capital, unless it opens with a name such as get_order."""
    first = text.partition(" ")[0].rstrip(":,")
    return text[:1].upper() + text[1:] if first.isalpha() and first.islower() else text


def plain(value: Any) -> str:
    """Any JSON value on one line."""
    text = value if isinstance(value, str) else msgspec.json.format(msgspec.json.encode(value), indent=0).decode()
    return text if len(text) <= _VALUE_CHARS else f"{text[:_VALUE_CHARS]}…"


def plainest_first(rules: Iterable[str]) -> list[str]:
    """A loop also departs from the profile in several ways, but "loop" says more."""
    return sorted(rules, key=lambda rule: rule.startswith("learned."))


def run_url(run_id: str) -> str:
    return f"/runs/{quote(run_id, safe='', errors='replace')}"


def url(path: str, /, **query: Any) -> str:
    given = {name: value for name, value in query.items() if value not in (None, "")}
    return f"{path}?{urlencode(given, errors='replace')}" if given else path
