"""Running the demo: the server in this process, and beside it the warm-up, the fit and the buttons."""

import os
import socket
from collections.abc import Callable
from functools import partial
from pathlib import Path
from tempfile import TemporaryDirectory
from threading import Event, Thread
from typing import Any

import msgspec

from offrail.client.link import Link
from offrail.demo.agent import AGENT, SETTINGS, DemoTask
from offrail.demo.faults import BUTTONS, Fault
from offrail.demo.processes import INSTANCES, AgentProcesses
from offrail.engine.config import Config
from offrail.engine.engine import Engine
from offrail.model.errors import InputError, OffrailError
from offrail.server.process import serve
from offrail.server.service.panel import Button, Panel, Pressed

HOST = "127.0.0.1"
WARM_UP_RUNS = 14  # for each worker
_POLL_S = 0.1
_FIT_TIMEOUT_S = 60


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
        self._endpoint = endpoint
        self._say = say
        self._pace = _REAL if endpoint else _SCRIPTED
        self._link = Link(f"http://{HOST}:{port}")
        self._crew = AgentProcesses([self._link.url, *(endpoint or ())], self._pace.pause_s)
        self._ready = Event()
        self._stopped = Event()

    def run(self) -> None:
        """Until Ctrl-C. Nothing is kept."""
        with TemporaryDirectory(prefix="offrail-demo-") as folder:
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
        return Config(SETTINGS | {"server": server}, "the demo's configuration")

    def _panel(self) -> Panel:
        model = f"The model is {self._endpoint[1]}" if self._endpoint else "The model is scripted"
        explanation = (
            f"{model} and the shop is invented. The {len(INSTANCES)} agent processes, their guards and this monitor"
            " are real. Press a button to give the next run a fault."
        )
        buttons = [Button(label, about, partial(self._inject, fault)) for fault, (label, about) in BUTTONS.items()]
        return Panel("Demo: break something", explanation, buttons)

    def _inject(self, fault: Fault) -> Pressed:
        if not self._ready.is_set():
            raise InputError("The agents are still doing their healthy runs. Try again in a few seconds.")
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
        if not self._wait(lambda: not self._ask("/api/v1/stats")["backlog"]):
            return
        try:
            profile = self._ask("/api/v1/profiles", {"agent": AGENT})
            self._ask(f"/api/v1/profiles/{profile['version']}/promote", {})
            self._say(f"Fitted a profile from {profile['runs']} healthy runs.")
        except (OSError, OffrailError) as error:
            self._say(f"Going on with the built-in rules alone, as no profile could be fitted: {error}")
        self._crew.start()
        self._ready.set()
        self._say(f"\n    Open {self._link.url} and press a button. Ctrl-C stops everything.\n")

    def _wait(self, condition: Callable[[], bool]) -> bool:
        while not self._stopped.wait(_POLL_S):
            try:
                if condition():
                    return True
            except (OSError, OffrailError):
                continue
        return False

    def _ask(self, path: str, body: dict[str, Any] | None = None) -> Any:
        response = self._link.request(path, None if body is None else msgspec.json.encode(body), _FIT_TIMEOUT_S)
        if response.status >= 300:
            raise OffrailError(response.body.decode(errors="replace"))
        return msgspec.json.decode(response.body)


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
