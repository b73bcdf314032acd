"""``python -m tests.releases.traffic URL``: a guard's day, in the terms of 0.1.0, so that any release can play it.

It prints the ids of the findings that the guard made in each run.
"""

import contextlib
import json
import sys
from concurrent.futures import ThreadPoolExecutor

import httpx

import offrail
from tests.served import until


def agent(guard, name, looks):
    @guard.tool
    def get_order(order_id: str) -> dict:
        return {"order_id": order_id, "status": "delivered"}

    with guard.run("Where is order A-1001?", id=name) as run:
        for _ in range(looks):
            get_order("A-1001")
        run.finish("Order A-1001 was delivered.")
    return run


def failing(guard):
    @guard.tool
    def refund(order_id: str) -> str:
        raise RuntimeError("the payment gateway is unreachable")

    with guard.run("Refund the marmalade, order A-1001", id="failing") as run:
        with contextlib.suppress(RuntimeError):
            refund("A-1001")
        run.finish("I have refunded order A-1001.")
    return run


def directed(guard, api):
    """A person approves a call, steers the run and then halts it."""
    wire = guard.tool(lambda account: "sent", name="wire", high_impact=True)
    with contextlib.suppress(offrail.Halted), guard.run("Pay account B-7", id="directed") as run:
        with ThreadPoolExecutor(1) as pool:
            held = pool.submit(until, lambda: api.get("/holds").json()["items"])
            held.add_done_callback(lambda done: api.post(f"/holds/{done.result()[0]['id']}/approve", json={}))
            assert wire("B-7") == "sent"
        api.post("/runs/directed/nudge", json={"text": "Wrap up."}).raise_for_status()
        assert until(run.take_hint) == "[offrail] Wrap up."
        api.post("/runs/directed/halt", json={"reason": "enough for today"}).raise_for_status()
        until(lambda: run.halted)
    until(lambda: api.get("/runs/directed/detail").json()["run"]["halt"] == "confirmed")
    return run


def stopped(guard, api):
    """A person halts the whole instance, which only its heartbeats have kept alive."""
    with contextlib.suppress(offrail.Halted), guard.run("Wait for the bank", id="stopped") as run:
        until(lambda: api.get("/runs/stopped").is_success)
        api.post("/instances/halt", json={"agent": guard.agent, "instance": "worker-1"}).raise_for_status()
        until(lambda: run.halted)
    return run


def main(url):
    observing, enforcing = offrail.Guard("order-agent", server=url), offrail.Guard("pay-agent", "enforce", server=url)
    runs = [agent(observing, f"healthy-{number}", 1) for number in range(20)]
    runs += [agent(observing, "looping", 4), failing(observing)]
    with httpx.Client(base_url=f"{url}/api/v1", timeout=60, trust_env=False) as api:
        runs += [directed(enforcing, api), stopped(enforcing, api)]
    assert observing.flush(60)
    assert enforcing.flush(60)
    assert observing.faults == enforcing.faults == 0
    print(json.dumps({run.id: [finding.id for finding in run.verdict.findings] for run in runs}))


if __name__ == "__main__":
    main(sys.argv[1])
