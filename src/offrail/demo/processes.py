"""The demo's agent processes: started, kept busy, given faults, restarted after a crash, and stopped."""

import os
import queue
import random
import subprocess
import sys
from collections.abc import Sequence
from contextlib import suppress
from threading import Event, Lock, Thread

import msgspec
from msgspec.structs import replace

from offrail.demo.agent import DemoTask
from offrail.demo.releases import CURRENT

INSTANCES = ("worker-1", "worker-2", "worker-3")
RESTART_S = 20  # long enough to see the instance offline
_EXIT_S = 3


class AgentProcess:
    def __init__(self, name: str, arguments: Sequence[str], stopping: Event) -> None:
        self.name = name
        self._arguments = arguments
        self._stopping = stopping
        self._lock = Lock()
        self._process: subprocess.Popen[bytes] | None = None

    def carry_out(self, order: DemoTask) -> bool:
        """Blocks until the process is done with it. False if the process died."""
        with self._lock:
            if self._stopping.is_set():
                return False
            process = self._process = self._process or self._start()
        assert process.stdin is not None
        assert process.stdout is not None
        with suppress(OSError, ValueError):
            process.stdin.write(msgspec.json.encode(order) + b"\n")
            if process.stdout.readline():
                return True
        self.stop()
        return False

    def stop(self) -> None:
        with self._lock:
            process, self._process = self._process, None
        if process is not None:
            process.terminate()
            process.wait(_EXIT_S)

    def _start(self) -> "subprocess.Popen[bytes]":
        return subprocess.Popen(
            [sys.executable, "-m", "offrail.demo.agent", *self._arguments],
            stdin=subprocess.PIPE,
            stdout=subprocess.PIPE,
            bufsize=0,
            env=os.environ | {"OFFRAIL_INSTANCE": self.name, "OFFRAIL_HEARTBEAT_S": "1"},
            start_new_session=True,  # Ctrl-C is for the demo, which stops its workers in order
        )


class AgentProcesses:
    """``arguments`` are those of `agent.main`. Between faults, each worker rests about ``pause_s`` after a run."""

    def __init__(self, arguments: Sequence[str], pause_s: float) -> None:
        self.release = CURRENT  # of the runs that begin from now on
        self._stopping = Event()
        self._pause_s = pause_s
        self._orders: queue.Queue[DemoTask] = queue.Queue()
        self._workers = [AgentProcess(name, arguments, self._stopping) for name in INSTANCES]

    def warm_up(self, runs_each: int) -> None:
        threads = [Thread(target=w.carry_out, args=(DemoTask(runs=runs_each),), daemon=True) for w in self._workers]
        for thread in threads:
            thread.start()
        for thread in threads:
            thread.join()

    def start(self) -> None:
        for worker in self._workers:
            Thread(target=self._work, args=(worker,), daemon=True).start()

    def give(self, order: DemoTask) -> None:
        """The next worker that is free takes it."""
        self._orders.put(order)

    def rush(self, runs_each: int) -> None:
        """Blocks until a burst of healthy runs is over, and any fault that was given before it."""
        for _ in self._workers:
            self.give(DemoTask(runs=runs_each))
        self._orders.join()

    def stop(self) -> None:
        self._stopping.set()
        for worker in self._workers:
            worker.stop()

    def _work(self, worker: AgentProcess) -> None:
        while not self._stopping.is_set():
            try:
                order = self._orders.get(timeout=self._pause_s * random.uniform(0.5, 1.5))
            except queue.Empty:
                order = None
            alive = worker.carry_out(replace(order or DemoTask(), release=self.release))
            if order is not None:
                self._orders.task_done()
            if not alive:
                self._stopping.wait(RESTART_S)
