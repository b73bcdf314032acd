"""The Incidents page, and the page of one incident, which is where an alert's link leads."""

from typing import Any, get_args

from litestar import get
from litestar.params import FromPath
from sqlalchemy import Connection

from offrail.model.errors import InputError
from offrail.model.wire import Escalated
from offrail.server.dashboard.pages.frame import LIVE_S, Html, page, query
from offrail.server.dashboard.pages.runs import read_timeline, repairs
from offrail.server.dashboard.views.briefs import brief, worst_first
from offrail.server.dashboard.views.holds import hold_cards
from offrail.server.http.bodies import AnyRequest
from offrail.server.http.routing import TheService
from offrail.server.operations.halts import run_obstacle
from offrail.server.operations.incidents import list_mutes
from offrail.store.fleet import incidents
from offrail.store.fleet.incidents import StageFilter
from offrail.store.runs import findings, holds, runs

_MEMBERS_SHOWN = 10
_HOLDS_SHOWN = 20
_HOLDS_READ = 1000
_STEPS_BEFORE = 2


@get("/incidents", sync_to_thread=True)
def incidents_page(request: AnyRequest, service: TheService) -> Html:
    stage: Any = query(request, "stage") or "open"
    if stage not in get_args(StageFilter):
        raise InputError(f"stage must be one of {', '.join(get_args(StageFilter))}")
    agent = query(request, "agent")
    mutes = list_mutes(service, agent)
    with service.database.read() as connection:
        held = [hold for hold in _waiting(connection) if agent in (None, hold.agent)]
        found = incidents.list_incidents(connection, stage, agent, query(request, "cursor"))
        listed = found.items if stage == "resolved" else worst_first(found.items)
        values: dict[str, Any] = {
            "briefs": [brief(service, connection, incident) for incident in listed],
            "holds": hold_cards(connection, held[:_HOLDS_SHOWN], service.clock()),
            "mutes": mutes,
            "precision": findings.precision(connection),
        }
    return page(request, "fleet/incidents.html", LIVE_S, stage=stage, agent=agent, cursor=found.next, **values)


@get("/incidents/{incident_id:str}", sync_to_thread=True)
def incident_page(request: AnyRequest, service: TheService, incident_id: FromPath[str]) -> Html:
    with service.database.read() as connection:
        told = brief(service, connection, incidents.get_incident(connection, incident_id))
        incident = told.incident
        members = runs.get_runs(connection, incident.members[-_MEMBERS_SHOWN:])
        held = [hold for hold in _waiting(connection) if hold.id in incident.members]
        values: dict[str, Any] = {
            "members": sorted(members, key=lambda member: -member.started_at),
            "holds": hold_cards(connection, held[:_HOLDS_SHOWN], service.clock()),
            "precision": next((item for item in findings.precision(connection) if item.rule == incident.rule), None),
            "run": None,
        }
        # Its run may have expired since.
        for run in runs.get_runs(connection, [incident.run] if incident.run else []):
            timeline, notes = read_timeline(service, connection, run)
            step = timeline.step_of(told.finding) if told.finding else None
            end = step.index + 1 if step else len(timeline.steps)
            values |= {
                "run": run,
                "obstacle": run_obstacle(connection, run.id),
                "timeline": timeline,
                "shown": timeline.steps[max(end - 1 - _STEPS_BEFORE, 0) : end],
                "repairs": repairs(notes),
                "escalations": [note for note in notes if isinstance(note, Escalated)],
            }
    return page(request, "fleet/incident.html", LIVE_S, brief=told, incident=incident, **values)


def _waiting(connection: Connection) -> list[holds.Hold]:
    """Oldest first."""
    return holds.list_holds(connection, limit=_HOLDS_READ).items[::-1]
