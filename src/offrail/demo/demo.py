"""Running the demo: the server in this process, and beside it the warm-up, the fit, the history and the buttons."""

import os
import shlex
import socket
import sys
import time
from collections.abc import Callable
from functools import partial
from pathlib import Path
from tempfile import TemporaryDirectory
from threading import Event, Thread
from typing import Any

import msgspec

from offrail.client.link import Link
from offrail.demo.agent import AGENT, SETTINGS, DemoTask
from offrail.demo.evaluated import shops
from offrail.demo.faults import BUTTONS, Fault
from offrail.demo.history import DAYS, made_up_runs
from offrail.demo.processes import INSTANCES, AgentProcesses
from offrail.demo.releases import CURRENT, OLD, WORSE
from offrail.engine.config import Config
from offrail.engine.engine import Engine
from offrail.model.errors import InputError, OffrailError
from offrail.model.imports import ImportRequest
from offrail.server.process import serve
from offrail.server.service.panel import Button, Panel, Pressed

HOST = "127.0.0.1"
WARM_UP_RUNS = 14  # for each worker
_EVALUATION = "refund-answers"
_POLL_S = 0.1
_ANSWER_TIMEOUT_S = 120


class DemoTimings(msgspec.Struct, frozen=True):
    """The real limits are minutes. These are seconds, so that nobody has to wait for a hang."""

    pause_s: float  # between a worker's healthy runs
    stall_s: float
    overdue_s: float


_SCRIPTED = DemoTimings(pause_s=4, stall_s=8, overdue_s=12)
_REAL = DemoTimings(pause_s=60, stall_s=60, overdue_s=90)  # each run costs the user money


class Demo:
    def __init__(self, port: int, endpoint: tuple[str, str] | None, say: Callable[[str], object]) -> None:
        self._port = port
        self._started_at = time.time()
        self._endpoint = endpoint
        self._say = say
        self._pace = _REAL if endpoint else _SCRIPTED
        self._link = Link(f"http://{HOST}:{port}")
        self._crew = AgentProcesses([self._link.url, *(endpoint or ())], self._pace.pause_s)
        self._ready = Event()
        self._stopped = Event()
        self._scratch = TemporaryDirectory(prefix="offrail-demo-")
        self._release_file = Path(self._scratch.name, "release")  # for the evaluation's command

    def run(self) -> None:
        """Until Ctrl-C. Nothing is kept."""
        with self._scratch as folder:
            self._release_file.write_text(CURRENT)
            Thread(target=self._prepare, daemon=True).start()
            try:
                serve(Engine(self._config()), HOST, self._port, str(Path(folder, "demo.db")), panel=self._panel())
            finally:
                self._stopped.set()
                self._crew.stop()

    def _config(self) -> Config:
        pace = self._pace
        server = {
            "mode": "enforce",
            "tick_s": 0.25,
            "liveness": {"stall_s": {AGENT: pace.stall_s}},
            "overdue": {"deadline_s": pace.overdue_s, "floor_s": pace.overdue_s},
            "breaker": {"cooldown_s": 10},
            "limits": {"abandon_after_s": 3 * pace.overdue_s},
        }
        quality = {"evaluations": {_EVALUATION: self._evaluation()}}
        return Config(SETTINGS | {"server": server, "quality": quality}, "the demo's configuration")

    def _evaluation(self) -> dict[str, Any]:
        golden = Path(self._scratch.name, "golden.jsonl")
        cases = ({"id": f"case-{n}", "input": shop.request, "pattern": r"R-\d+"} for n, shop in enumerate(shops(), 1))
        golden.write_bytes(msgspec.json.Encoder().encode_lines(cases))
        command = shlex.join([sys.executable, "-m", "offrail.demo.evaluated", str(self._release_file)])
        return {"golden": str(golden), "command": command, "agent": AGENT, "repeats": 1, "false_alarms": 0.05}

    def _panel(self) -> Panel:
        model = f"The model is {self._endpoint[1]}" if self._endpoint else "The model is scripted"
        explanation = (
            f"{model} and the shop is invented. The {len(INSTANCES)} agent processes, their guards and this monitor"
            " are real. Press a button to give the next run a fault."
        )
        buttons = [Button(label, about, partial(self._inject, fault)) for fault, (label, about) in BUTTONS.items()]
        buttons += [
            Button("Ship a worse release", f"Release {WORSE} has a new prompt.", partial(self._ship, WORSE)),
            Button("Roll back", f"Release {CURRENT} serves again.", partial(self._ship, CURRENT)),
        ]
        note = (
            f"This is a demo. The last {DAYS} days of releases {OLD} and {CURRENT} are made up, as their runs' ids"
            " say. All runs since the demo started did happen. Drift and quality compares the releases."
        )
        return Panel("Demo: break something", explanation, buttons, note)

    def _require_ready(self) -> None:
        if not self._ready.is_set():
            raise InputError("The agents are still doing their healthy runs. Try again in a few seconds.")

    def _ship(self, release: str) -> Pressed:
        self._require_ready()
        if self._crew.release == release:
            raise InputError(f"release {release} is already in service.")
        self._ready.clear()
        self._crew.release = release
        self._release_file.write_text(release)
        Thread(target=self._try_release, daemon=True).start()
        return Pressed(
            f"Release {release} is out. Its first runs are reviewed in seconds.", agent=AGENT, page="/quality"
        )

    def _try_release(self) -> None:
        """What a server does within the hour, at once."""
        try:
            self._ask("/api/v1/breakers/reset", {"agent": AGENT})
            self._crew.rush(WARM_UP_RUNS)
            self._ask("/api/v1/evaluations/runs", {"name": _EVALUATION})
            if self._all_checked():
                self._ask("/api/v1/drift/reviews", {"agent": AGENT})
        except (OSError, OffrailError) as error:
            self._say(f"The release could not be reviewed: {error}")
        finally:
            self._ready.set()

    def _inject(self, fault: Fault) -> Pressed:
        self._require_ready()
        run_id = f"{fault}-{os.urandom(4).hex()}"
        self._crew.give(DemoTask(fault, run_id))
        label, about = BUTTONS[fault]
        if fault in (Fault.HANG, Fault.CRASH):
            return Pressed(f"{label}: {about} Watch the instances below; only a timer can notice this.", agent=AGENT)
        return Pressed(f"{label}: {about}", run=run_id)

    def _prepare(self) -> None:
        if not self._wait(lambda: self._ask("/readyz") is not None):
            return
        model = self._endpoint[1] if self._endpoint else "a scripted model"
        self._say(f"Starting {len(INSTANCES)} guarded agents on {model}, and watching their first healthy runs...")
        self._crew.warm_up(WARM_UP_RUNS)
        if not self._all_checked():
            return
        try:
            # The profile neither learns from the made-up runs nor judges them.
            try:
                profile = self._ask("/api/v1/profiles", {"agent": AGENT})
            finally:
                self._add_history()
            self._ask(f"/api/v1/profiles/{profile['version']}/promote", {})
            self._say(f"Fitted a profile from {profile['runs']} healthy runs.")
        except (OSError, OffrailError) as error:
            self._say(f"Going on with the built-in rules alone, as no profile could be fitted: {error}")
        self._crew.start()
        self._ready.set()
        self._say(f"\n    Open {self._link.url} and press a button. Ctrl-C stops everything.\n")

    def _add_history(self) -> None:
        try:
            self._ask("/v1/imports", ImportRequest(list(made_up_runs(AGENT, self._started_at))))
            if self._all_checked():
                self._ask("/api/v1/drift/baselines", {"agent": AGENT, "release": CURRENT})
                self._say(f"Added {DAYS} days of made-up history, with releases {OLD} and {CURRENT}.")
        except (OSError, OffrailError) as error:
            self._say(f"Going on without the made-up history: {error}")

    def _all_checked(self) -> bool:
        return self._wait(lambda: not self._ask("/api/v1/stats")["backlog"])

    def _wait(self, condition: Callable[[], bool]) -> bool:
        while not self._stopped.wait(_POLL_S):
            try:
                if condition():
                    return True
            except (OSError, OffrailError):
                continue
        return False

    def _ask(self, path: str, body: object = None) -> Any:
        response = self._link.request(path, None if body is None else msgspec.json.encode(body), _ANSWER_TIMEOUT_S)
        if response.status >= 300:
            raise OffrailError(response.body.decode(errors="replace"))
        return msgspec.json.decode(response.body or b"null")


def usable_port(wanted: int | None, usual: int) -> int:
    """The demo must never talk to another server, so it makes sure of its port before anything starts."""
    for port in (usual, 0) if wanted is None else (wanted,):
        try:
            with socket.create_server((HOST, port)) as probe:
                found: int = probe.getsockname()[1]
                return found
        except OSError as error:
            cause = error
    raise InputError(f"cannot listen on port {port}: {os.strerror(cause.errno or 0)}; choose another --port")
