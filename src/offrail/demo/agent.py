"""One guarded agent process. It takes orders as JSON lines, prints a line after each, and ends with its input."""

import logging
import os
import queue
import random
import sys
from concurrent.futures import ThreadPoolExecutor
from threading import Thread

import msgspec

from offrail.demo import models
from offrail.demo.faults import Fault
from offrail.demo.releases import CURRENT, PROMPTS
from offrail.demo.shop import TOOLS, Shop
from offrail.formats.parsing.messages import read_reply
from offrail.guard.guard import Guard
from offrail.guard.run import Run
from offrail.guard.serializer import error_text, parse
from offrail.guard.stops import Halted
from offrail.model.events import ToolCall

AGENT = "refund-agent"
SETTINGS = {
    "budget": {"steps": 14},
    "tools": {"refund": {"writes": True}, "send_email": {"writes": True}},
    # An invented price, so that the dashboard has spending to show.
    "models": {"scripted": {"input_usd_per_mtok": 3, "output_usd_per_mtok": 15, "context_window": 128_000}},
}


class DemoTask(msgspec.Struct, frozen=True):
    """One run with a fault, or several healthy ones at once."""

    fault: Fault | None = None
    run_id: str | None = None
    runs: int = 1
    release: str = CURRENT


def handle(guard: Guard, model: models.Model, order: DemoTask) -> None:
    try:
        with guard.run(id=order.run_id, task="refund") as run:
            shop = Shop(random.Random(), order.fault, lambda: run.halted is not None)
            _converse(run, models.with_fault(model, order.fault), shop, PROMPTS[order.release])
    except Halted:
        pass  # the guard has told the server, and the dashboard shows it
    except (OSError, ValueError, LookupError) as error:
        print(f"offrail: the model's endpoint failed: {error!r}", file=sys.stderr)


def _converse(run: Run, model: models.Model, shop: Shop, system: str) -> None:
    messages: list[models.Json] = [{"role": "system", "content": system}, {"role": "user", "content": shop.request}]
    run.prompt(system, "system")
    run.prompt(shop.request)
    run.tools(TOOLS)
    while True:
        if hint := run.take_hint():
            messages.append({"role": "user", "content": hint})
        run.before_model()
        response = model(messages)
        reply = read_reply(response)
        run.observe(reply)
        messages.append(response["choices"][0]["message"])
        for call in reply.calls:
            messages.append({"role": "tool", "tool_call_id": call.id, "content": _call(run, shop, call)})
        if not reply.calls:
            review = run.review(reply.text)
            if not review.repair:
                return
            messages.append({"role": "user", "content": review.hint})


def _call(run: Run, shop: Shop, call: ToolCall) -> str:
    admission = run.admit(call.id)
    if not admission.allowed:
        return admission.text
    try:
        value = shop.use(call.tool, parse(call.arguments))
    except (OSError, LookupError, TypeError) as error:
        run.error(call.id, error)
        return error_text(error)
    run.result(call.id, value)
    return value if isinstance(value, str) else msgspec.json.encode(value).decode()


def _read(orders: "queue.Queue[DemoTask]") -> None:
    for line in sys.stdin:
        orders.put(msgspec.json.decode(line, type=DemoTask))
    os._exit(0)  # the demo is gone, even if it was killed, and a hung run must not keep this process


def main(server: str, *endpoint: str) -> None:
    logging.getLogger("offrail").setLevel(logging.ERROR)
    guard = Guard(AGENT, "enforce", config=SETTINGS, server=server)
    model = models.endpoint(*endpoint) if endpoint else models.scripted
    orders: queue.Queue[DemoTask] = queue.Queue()
    Thread(target=_read, args=(orders,), daemon=True).start()
    while order := orders.get():
        guard._release = order.release  # a real agent is restarted for a release; the demo spares you the wait
        with ThreadPoolExecutor(order.runs) as pool:
            for future in [pool.submit(handle, guard, model, order) for _ in range(order.runs)]:
                future.result()
        guard.flush()
        print("done", flush=True)


if __name__ == "__main__":
    main(*sys.argv[1:])
