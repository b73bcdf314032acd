"""What live state costs: the server's time for each heartbeat, and an agent's for each event that it ships."""

import random
import time

import msgspec

from offrail.client.backlog import SendQueue
from offrail.fleet.breaker import Breaker
from offrail.fleet.liveness import Instance, State
from offrail.fleet.step_durations import StepDurations
from offrail.model.config.fleet import LivenessSettings
from offrail.model.events import RunInfo, ToolResult
from offrail.model.wire import Heartbeat

INSTANCES = 10_000
INTERVAL_S = 30.0
ROUNDS = 10
LOST_SHARE = 0.01
EVENTS = 20_000
STRETCHES = 1000
TASKS = 200


def main() -> None:
    _heartbeats()
    _queueing()
    _breaker()


def _heartbeats() -> None:
    """On a simulated clock. Each instance is looked at just before its next beat, when it has been silent longest."""
    rng, pace, settings = random.Random(0), StepDurations(), LivenessSettings()
    fleet = [Instance("agent", str(number)) for number in range(INSTANCES)]
    beats = offline = 0
    started = time.process_time()
    for turn in range(1, ROUNDS + 1):
        for instance in fleet:
            now = turn * INTERVAL_S + rng.uniform(0, 5)
            if instance.next_deadline is not None and instance.next_deadline <= now:
                offline += instance.assess(now, pace, settings).state is State.OFFLINE
            if rng.random() >= LOST_SHARE:
                instance.heartbeat(Heartbeat("agent", instance.instance, INTERVAL_S), now)
                instance.assess(now, pace, settings)
                beats += 1
    each_us = (time.process_time() - started) / beats * 1e6
    size = len(msgspec.msgpack.encode(fleet)) / INSTANCES
    print(f"{INSTANCES} instances, {beats} heartbeats with {LOST_SHARE:.0%} lost: {offline} false OFFLINE")
    print(f"{each_us:.0f} µs of CPU for a heartbeat and its assessment; {size:.0f} bytes of state an instance")


def _queueing() -> None:
    backlog, run, event = SendQueue(), RunInfo("run", "agent"), ToolResult("call", "x" * 1000)
    started = time.process_time()
    for _ in range(EVENTS):
        backlog.add(event, run)
    print(f"{(time.process_time() - started) / EVENTS * 1e6:.1f} µs of CPU to encode and queue a 1 kB event")


def _breaker() -> None:
    rng = random.Random(0)
    for rate in (0.1, 0.2, 0.5):
        trips = 0
        for _ in range(STRETCHES):
            breaker = Breaker()
            trips += any(breaker.record(rng.random() >= rate, 0) for _ in range(TASKS))
        print(f"failing {rate:.0%} of tasks opens the breaker in {trips} of {STRETCHES} {TASKS}-task stretches")


if __name__ == "__main__":
    main()
