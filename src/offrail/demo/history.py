"""Made-up weeks for the demo: the scripted model in the invented shop, at invented times and with invented faults."""

import json
import random
from collections.abc import Iterator

from msgspec.structs import replace

from offrail.demo import models
from offrail.demo.releases import CURRENT, OLD, PROMPTS
from offrail.demo.shop import TOOLS, Shop
from offrail.formats.parsing.messages import read_reply
from offrail.formats.parsing.tools import read_tools
from offrail.model.events import Event, Generation, Prompt, RunEnded, RunInfo, Status, ToolResult, Tools
from offrail.model.imports import RecordedRun

DAYS = 21
_DAY_S = 86_400
_CURRENT_DAYS = 9
_DAILY_RUNS = (16, 24)
# For each release: the chance that a call of a tool fails, with its error and the seconds that it wastes.
_BANK = (0.04, "ConnectionError: the bank answered 429 Too Many Requests", 0.0)
_FAILURES = {
    OLD: {"get_order": (0.2, "TimeoutError: the order service did not answer", 3.0), "refund": _BANK},
    CURRENT: {"refund": _BANK},
}
_CRASH_SHARE = {OLD: 0.12, CURRENT: 0.0}


def made_up_runs(agent: str, now: float) -> Iterator[RecordedRun]:
    dice = random.Random(0)
    for days_ago in range(DAYS, 0, -1):
        release = CURRENT if days_ago <= _CURRENT_DAYS else OLD
        for number in range(dice.randint(*_DAILY_RUNS)):
            start = now - 60 - (days_ago - dice.random()) * _DAY_S
            info = RunInfo(f"made-up-{days_ago}-{number}", agent, "refund", release=release)
            yield RecordedRun(info, list(play(Shop(dice, None), release, start, dice)))


def play(shop: Shop, release: str, at: float, dice: random.Random | None = None) -> Iterator[Event]:
    """One run, with no waiting. Without ``dice`` nothing goes wrong by chance."""
    messages = [{"role": "system", "content": PROMPTS[release]}, {"role": "user", "content": shop.request}]
    yield from (Prompt("system", PROMPTS[release], at=at), Prompt("user", shop.request, at=at))
    yield Tools(read_tools(TOOLS), at=at)
    crashes = dice is not None and dice.random() < _CRASH_SHARE[release]
    while True:
        response = models.habit(messages)
        at += models.THINKING_S * (dice.uniform(0.8, 1.4) if dice else 1)
        reply: Generation = replace(read_reply(response), at=at)
        messages.append(response["choices"][0]["message"])
        yield reply
        if not reply.calls:
            yield RunEnded("completed", at=at)
            return
        [call] = reply.calls
        chance, text, wasted_s = _FAILURES.get(release, {}).get(call.tool, (0.0, "", 0.0))
        if dice and dice.random() < chance:
            status, at = Status.ERROR, at + wasted_s
        else:
            text, status = _use(shop, call.tool, call.arguments)
        messages.append({"role": "tool", "tool_call_id": call.id, "content": text})
        yield ToolResult(call.id, text, status, at=at)
        if crashes:
            yield RunEnded("failed", at=at)
            return


def _use(shop: Shop, tool: str, arguments: str | None) -> tuple[str, Status]:
    try:
        value = shop.use(tool, json.loads(arguments or "{}"))
    except LookupError as error:
        return f"LookupError: {error}", Status.ERROR
    return value if isinstance(value, str) else json.dumps(value), Status.OK
