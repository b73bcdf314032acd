"""What a step costs from reading to output, where that time goes, and how fitting grows with the number of runs."""

import gzip
import json
import os
import subprocess
import sys
import time
from collections.abc import Callable, Sequence
from itertools import cycle, islice
from typing import Any

os.environ.setdefault("OPENBLAS_NUM_THREADS", "1")

from msgspec.structs import replace

from bench import OFFRAIL, SHARED
from bench.learned import RUNS, runs
from offrail.engine.engine import Engine
from offrail.engine.fitting.fit import fit
from offrail.formats.labels import read_labels
from offrail.learned import LEARNED
from offrail.model.events import Generation, Recording

SUITE = "injected-research"
ROUNDS = 10
FIT_SIZES = (100, 1_000, 10_000)


def best_seconds(work: Callable[[Any], object], items: Sequence[Any]) -> float:
    """Each item's quickest round, so that a busy machine hardly shows."""
    best = [float("inf")] * len(items)
    for _ in range(ROUNDS):
        for index, item in enumerate(items):
            start = time.perf_counter()
            work(item)
            best[index] = min(best[index], time.perf_counter() - start)
    return sum(best)


def step_us(engine: Engine, recordings: Sequence[Recording]) -> float:
    steps = sum(isinstance(event, Generation) for recording in recordings for event in recording.events)
    return best_seconds(engine.check, recordings) / steps * 1e6


def main() -> None:
    print(f"By the shared scorer, on {SUITE}:", flush=True)
    subprocess.run([sys.executable, SHARED / "bench" / "speed.py", "--command", OFFRAIL, RUNS / SUITE], check=True)

    profile, recordings = fit(runs(SUITE, "fit")).profile, runs(SUITE, "test")
    labels = read_labels(RUNS / SUITE / "labels.jsonl")
    bare, learned = Engine(), Engine(profile=profile)
    bare.rules, learned.rules = (), LEARNED
    lines = gzip.decompress((RUNS / SUITE / "test.jsonl.gz").read_bytes()).splitlines()
    steps = sum(message["role"] == "assistant" for line in lines for message in json.loads(line)["messages"])
    monitor = step_us(bare, recordings)
    healthy = [recording for recording in recordings if not labels[recording.info.id].failed]
    parts = {
        "json.loads of the same bytes": best_seconds(json.loads, lines) / steps * 1e6,
        "the monitor, with no rule": monitor,
        "the built-in rules": step_us(Engine(), recordings) - monitor,
        "the learned checks": step_us(learned, recordings) - monitor,
        "all three": step_us(Engine(profile=profile), recordings),
        "all three, on healthy runs only": step_us(Engine(profile=profile), healthy),
    }
    print("\nMicroseconds a step, in one process, without reading and output:")
    for name, cost in parts.items():
        print(f"  {name:<32} {cost:6.1f}", flush=True)

    print("\nFitting, in CPU time, on copies of the suite's fit runs:")
    for size in FIT_SIZES:
        copies = enumerate(islice(cycle(runs(SUITE, "fit")), size))
        history = [Recording(replace(run.info, id=f"{number}"), run.events) for number, run in copies]
        start = time.process_time()
        fit(history)
        seconds = time.process_time() - start
        print(f"  {size:>6,} runs  {seconds:6.2f} s  {seconds / size * 1e3:.2f} ms a run", flush=True)


if __name__ == "__main__":
    main()
