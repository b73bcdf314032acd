"""The Runs page, the Run page, and a run as a file."""

import re
from datetime import UTC, datetime
from typing import Any, get_args

import msgspec
from litestar import Response, get
from litestar.params import FromPath
from sqlalchemy import Connection

from offrail.formats.readers.chat import write_run
from offrail.model.errors import InputError
from offrail.model.wire import Escalated, Note, Repair
from offrail.server.dashboard.pages.frame import CALM_S, LIVE_S, Html, agent_names, page, query, whole_number
from offrail.server.dashboard.views.formatting import run_url, url
from offrail.server.dashboard.views.holds import hold_cards
from offrail.server.dashboard.views.timeline import MarkedFinding, Timeline
from offrail.server.http.bodies import AnyRequest
from offrail.server.http.routing import TheService
from offrail.server.operations.content import content_advice
from offrail.server.operations.halts import run_obstacle
from offrail.server.service.service import Service
from offrail.store.db import counters
from offrail.store.db.database import NotFound
from offrail.store.quality import labels, summaries
from offrail.store.runs import assembler, directives, findings, holds, runs
from offrail.store.runs.download import read_download
from offrail.store.runs.runs import RunFilter, RunOutcome, RunSummary

_FILTERS = ("search", "problem", "agent", "task", "rule", "outcome", "alarm", "within", "since", "until")
PERIODS = {"1h": ("Last hour", 3600), "24h": ("Last 24 hours", 86_400), "7d": ("Last 7 days", 7 * 86_400)}
_ALARMS = {"yes": True, "no": False}
_SETTLING_S = 60  # a run's last notes and its judge's findings arrive after its end


@get("/runs", sync_to_thread=True)
def runs_page(request: AnyRequest, service: TheService) -> Html:
    given = {name: query(request, name) for name in _FILTERS}
    wanted = _filter(given, service.clock())
    with service.database.read() as connection:
        found = runs.list_runs(connection, wanted, query(request, "cursor"))
        agents = agent_names(connection)
        rules = sorted(rule for name, rule in counters.read(connection) if name == counters.FINDINGS)
    return page(
        request,
        "runs/runs.html",
        LIVE_S,
        given=given,
        found=found,
        paged=query(request, "cursor") is not None,
        agents=agents,
        rules=rules,
        outcomes=get_args(RunOutcome),
        periods={key: label for key, (label, _) in PERIODS.items()},
    )


@get("/runs/{run_id:str}", sync_to_thread=True)
def run_page(request: AnyRequest, service: TheService, run_id: FromPath[str]) -> Html:
    with service.database.read() as connection:
        awaited = query(request, "wait") and not runs.get_runs(connection, [run_id])
    if awaited:
        return page(request, "fleet/awaited.html", LIVE_S, run_id=run_id)
    with service.database.read() as connection:
        run = runs.get_run(connection, run_id)
        timeline, notes = read_timeline(service, connection, run)
        children, held = runs.children(connection, run_id), holds.list_holds(connection, None, run_id).items
        values: dict[str, Any] = {
            "not_checked": runs.get_verdict(connection, run_id).not_checked,
            "children": children,
            "content_advice": content_advice(service, connection, [run_id]),
            "orders": directives.run_orders(connection, run_id),
            "holds": held,
            "cards": hold_cards(connection, held, service.clock()),
            "obstacle": run_obstacle(connection, run_id),
            "mark": labels.get_mark(connection, run_id),
            "quality": summaries.run_quality(connection, run_id),
        }
    moving = service.clock() - run.seen_at < _SETTLING_S or any(r.outcome == "open" for r in (run, *children))
    wanted = whole_number(query(request, "step"), "step")
    shown = timeline.window(wanted, whole_number(query(request, "start"), "start"))
    # What is being read must not slide or fold as the run goes on, so the page asks for the same view again.
    unfolded = run.outcome == "open" or query(request, "unfolded") is not None
    same_view = url(
        run_url(run_id), step=wanted, start=shown[0].index if shown else 0, unfolded=(unfolded and 1) or None
    )
    return page(
        request,
        "runs/run.html",
        LIVE_S if moving else CALM_S,
        run=run,
        timeline=timeline,
        shown=shown,
        wanted=wanted,
        unfolded=unfolded,
        here=same_view,
        repairs=repairs(notes),
        escalations=[note for note in notes if isinstance(note, Escalated)],
        **values,
    )


@get("/text", sync_to_thread=True)
def whole_text(request: AnyRequest, service: TheService) -> Response[bytes]:
    """A text that the run's page has cut."""
    key = query(request, "key") or ""
    with service.database.read() as connection:
        timeline, _ = read_timeline(service, connection, runs.get_run(connection, request.query_params.get("run", "")))
    text = timeline.whole_text(int(key)) if re.fullmatch(r"[0-9]{1,20}", key) else None
    if text is None:
        raise NotFound("the run has no such text")
    headers = {"Content-Security-Policy": "default-src 'none'", "Cache-Control": "no-store"}
    return Response(text.encode(errors="replace"), media_type="text/plain", headers=headers)


@get("/download", sync_to_thread=True)
def download(request: AnyRequest, service: TheService) -> Response[bytes]:
    run_id = request.query_params.get("run", "")
    with service.database.read() as connection:
        line = msgspec.json.encode(write_run(read_download(connection, run_id))) + b"\n"
    name = re.sub(r"[^A-Za-z0-9_-]+", "-", run_id)[:80]
    headers = {"Content-Disposition": f'attachment; filename="run-{name}.jsonl"', "Cache-Control": "no-store"}
    return Response(line, media_type="application/x-ndjson", headers=headers)


def read_timeline(service: Service, connection: Connection, run: RunSummary) -> tuple[Timeline, list[Note]]:
    recording, notes = assembler.read_with_notes(connection, run.id)
    found = [MarkedFinding(item.finding, item.false_alarm) for item in findings.run_findings(connection, run.id)]
    return Timeline(service.engines.get(run.profile), recording, found), notes


def repairs(notes: list[Note]) -> list[Repair]:
    """Each as it last stood."""
    return list({note.attempt: note for note in notes if isinstance(note, Repair)}.values())


def _filter(given: dict[str, Any], now: float) -> RunFilter:
    for name, choices in (("outcome", get_args(RunOutcome)), ("alarm", _ALARMS), ("within", PERIODS)):
        if given[name] is not None and given[name] not in choices:
            raise InputError(f"{name} must be one of {', '.join(choices)}")
    starts = [_moment(given["since"], "since"), given["within"] and now - PERIODS[given["within"]][1]]
    return RunFilter(
        search=given["search"],
        problem=given["problem"],
        agent=given["agent"],
        task=given["task"],
        rule=given["rule"],
        outcome=given["outcome"],
        alarm=_ALARMS.get(given["alarm"]),
        since=max((start for start in starts if start is not None), default=None),
        until=_moment(given["until"], "until"),
    )


def _moment(text: str | None, name: str) -> float | None:
    if text is None:
        return None
    try:
        moment = datetime.fromisoformat(text)
    except ValueError:
        raise InputError(f"{name} must be a time such as 2026-03-01T14:30, and {text[:40]!r} is not") from None
    return moment.replace(tzinfo=moment.tzinfo or UTC).timestamp()
