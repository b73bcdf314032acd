"""Reports as single files that need no server, no script and no network."""

import heapq
import time
from base64 import b64encode
from hashlib import sha256
from pathlib import Path
from typing import Any

from markupsafe import Markup

from offrail.engine.engine import Engine
from offrail.engine.tally import VerdictCounts
from offrail.model.errors import InputError
from offrail.model.events import Recording
from offrail.model.findings import Verdict
from offrail.server.dashboard.rendering import asset, render
from offrail.server.dashboard.views.timeline import Timeline

_RUNS_TOLD = 50  # with their timelines
_RUNS_LISTED = 1000


def write_report(path: Path, template: str, **values: Any) -> None:
    style = asset("style.css")
    content = render(
        template,
        served=False,
        may_act=False,
        live_s=0,
        now=time.time(),
        style=Markup(style),
        style_digest=b64encode(sha256(style.encode()).digest()).decode(),
        **values,
    )
    try:
        path.write_bytes(content)
    except OSError as error:
        raise InputError(f"{path}: {error.strerror}") from None


class CheckReport:
    """Keeps only the worst runs, so its memory does not grow with the input."""

    def __init__(self, engine: Engine, tally: VerdictCounts, *, everything: bool) -> None:
        self._tally = tally
        self._engine = engine
        self._everything = everything
        self._listed: list[tuple[float, int, Verdict]] = []
        self._told: list[tuple[float, int, Recording]] = []

    def add(self, recording: Recording, verdict: Verdict) -> None:
        if verdict.alarm or self._everything:
            _keep(self._listed, (verdict.score, -self._tally.runs, verdict), _RUNS_LISTED)
            _keep(self._told, (verdict.score, -self._tally.runs, recording), _RUNS_TOLD)

    def write(self, path: Path, sources: list[str], unreadable: int) -> None:
        write_report(
            path,
            "runs/check.html",
            report=self._tally,
            sources=sources,
            unreadable=unreadable,
            checks=self._engine.checks,
            told=[(run.source, Timeline(self._engine, run)) for *_, run in sorted(self._told, reverse=True)],
            listed=[verdict for *_, verdict in sorted(self._listed, reverse=True)],
            left_out=(self._tally.runs if self._everything else self._tally.alarms) - len(self._listed),
        )


def _keep(heap: list[Any], entry: tuple[Any, ...], most: int) -> None:
    if len(heap) < most:
        heapq.heappush(heap, entry)
    else:
        heapq.heappushpop(heap, entry)
