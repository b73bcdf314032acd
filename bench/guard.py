"""The guard against `offrail check`: the same findings, at how much more cost; and the time that an import takes."""

import gzip
import logging
import resource
import subprocess
import sys
import tempfile
import time
from collections.abc import Callable
from pathlib import Path

import msgspec

import offrail
from bench import SHARED
from offrail.engine.engine import Engine
from offrail.formats.readers.chat import read_run
from offrail.model.events import Generation, Prompt, Recording, RunEnded, Status, ToolResult, Tools
from offrail.model.findings import Verdict

ROUNDS = 3
TIMED_RUNS = 60  # of each suite
TIMED_SUITES = ("organic-booking", "injected-research", "wild-airline", "wild-support", "wild-coding")


class Live:
    """Plays a recorded run to a guard through its public calls, as an integration would, on the recorded clock."""

    def __init__(self, **options: object) -> None:
        self.now: float | None = None
        self._options = options
        self._guards: dict[str, offrail.Guard] = {}

    def play(self, recording: Recording) -> Verdict:
        info = recording.info
        agent = info.agent or "agent"
        if agent not in self._guards:
            self._guards[agent] = offrail.Guard(agent, clock=lambda: self.now, **self._options)
        self.now = None
        run = self._guards[agent].start(id=info.id, task=info.task)
        for event in recording.events:
            self.now = event.at
            if isinstance(event, ToolResult) and event.status in (None, Status.ERROR) and event.text is not None:
                run.result(event.call_id, event.text, is_error=event.status is Status.ERROR)
            elif isinstance(event, Generation):
                if run.halted is None:
                    run.before_model()
                run.observe(event)
                for call in event.calls:
                    run.admit(call.id)
            elif isinstance(event, Prompt):
                run.prompt(event.text, event.role)
            elif isinstance(event, Tools):
                run.tools(event.tools)
            elif not isinstance(event, RunEnded):
                run.observe(event)
        return run.end()

    @property
    def faults(self) -> int:
        return sum(guard.faults for guard in self._guards.values())


def lines(path: Path) -> list[bytes]:
    with gzip.open(path) as file:
        return file.readlines()


def same(live: Verdict, checked: Verdict) -> bool:
    """A guard knows its agent's name and how the run ended, which a run file may leave out."""
    return msgspec.structs.replace(live, agent=checked.agent, outcome=checked.outcome) == checked


def agreement() -> None:
    engine, live = Engine(), Live()
    runs = [read_run(msgspec.json.decode(line)) for path in SHARED.glob("data/runs/*/*.gz") for line in lines(path)]
    differing = [run.info.id for run in runs if not same(live.play(run), engine.check(run))]
    print(
        f"same verdict as check: {len(runs) - len(differing)} of {len(runs)} runs; {live.faults} faults", *differing[:5]
    )


def cpu_seconds(*works: Callable[[], object]) -> list[float]:
    """The best of some rounds, taken in turn so that all see the same load."""
    best = [float("inf")] * len(works)
    for _ in range(ROUNDS):
        for index, work in enumerate(works):
            start = time.process_time()
            work()
            best[index] = min(best[index], time.process_time() - start)
    return best


def overhead(suite: str) -> None:
    raw = lines(SHARED / "data/runs" / suite / "test.jsonl.gz")[:TIMED_RUNS]
    runs = [read_run(msgspec.json.decode(line)) for line in raw]
    engine, observing, enforcing = Engine(), Live(), Live(mode="enforce", config={"rules": {"*": {"action": "warn"}}})
    steps = sum(engine.check(run).steps for run in runs)
    check, observe, enforce = cpu_seconds(
        lambda: [msgspec.json.encode(engine.check(read_run(msgspec.json.decode(line)))) for line in raw],
        lambda: [observing.play(run) for run in runs],
        lambda: [enforcing.play(run) for run in runs],
    )
    print(f"{suite:<20}{steps:>7}{check / steps * 1e6:>10.0f}{observe / check:>10.2f}{enforce / check:>10.2f}")


def decorated_overhead(calls: int = 20, runs: int = 100) -> None:
    """Tiny results leave the rules little to do, so this is the worst case for the guard's own share."""

    def agent(guard: offrail.Guard) -> Callable[[], None]:
        get_order = guard.tool(lambda order_id: {"id": order_id, "status": "paid"}, name="get_order")

        def work() -> None:
            for _ in range(runs):
                with guard.run("Look at the orders") as run:
                    for number in range(calls):
                        get_order(number)
                    run.finish("They are paid.")

        return work

    with tempfile.TemporaryDirectory() as folder:
        file = Path(folder, "runs.jsonl")
        agent(offrail.Guard("agent", record=file))()
        raw = file.read_bytes().splitlines()
    engine, steps = Engine(), runs * (calls + 1)
    check, observe, enforce = cpu_seconds(
        lambda: [msgspec.json.encode(engine.check(read_run(msgspec.json.decode(line)))) for line in raw],
        agent(offrail.Guard("agent")),
        agent(offrail.Guard("agent", mode="enforce")),
    )
    print(f"{'@guard.tool':<20}{steps:>7}{check / steps * 1e6:>10.0f}{observe / check:>10.2f}{enforce / check:>10.2f}")


def start_up_seconds(program: str) -> float:
    def once() -> float:
        before = sum(resource.getrusage(resource.RUSAGE_CHILDREN)[:2])
        subprocess.run([sys.executable, "-c", program], check=True, env={"OPENBLAS_NUM_THREADS": "1"})
        return sum(resource.getrusage(resource.RUSAGE_CHILDREN)[:2]) - before

    return min(once() for _ in range(5))


def imports() -> None:
    bare = start_up_seconds("pass")
    numpy = start_up_seconds("import numpy") - bare
    print(f"import numpy: {numpy * 1e3:.0f} ms")
    for program in ("import offrail", "import offrail; offrail.Guard('agent')"):
        seconds = max(start_up_seconds(program) - bare, 0.0)
        print(f"{program}: {seconds * 1e3:.0f} ms, {seconds / numpy:.2f} times numpy")


def main() -> None:
    logging.getLogger("offrail").addHandler(logging.NullHandler())
    agreement()
    print(f"\n{'CPU time a step':<20}{'steps':>7}{'check µs':>10}{'observe ×':>10}{'enforce ×':>10}")
    for suite in TIMED_SUITES:
        overhead(suite)
    decorated_overhead()
    print()
    imports()


if __name__ == "__main__":
    main()
