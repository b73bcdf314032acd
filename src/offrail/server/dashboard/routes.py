"""Every address of the dashboard."""

from litestar import Router

from offrail.model.errors import OffrailError
from offrail.server.dashboard.pages import (
    actions,
    fleet,
    frame,
    incidents,
    login,
    problems,
    profiles,
    quality,
    releases,
    runs,
)

_FORM_BYTES = 64 * 1024

DASHBOARD = Router(
    "/",
    route_handlers=[
        fleet.fleet_page,
        problems.problems_page,
        problems.problem_page,
        runs.runs_page,
        runs.run_page,
        runs.download,
        runs.whole_text,
        incidents.incidents_page,
        incidents.incident_page,
        quality.quality_page,
        quality.evaluation_page,
        releases.comparison_page,
        profiles.profiles_page,
        actions.act,
        login.login_page,
        login.log_in,
        login.log_out,
        frame.static,
    ],
    exception_handlers={Exception: frame.error_page, OffrailError: frame.error_page},
    request_max_body_size=_FORM_BYTES,
    include_in_schema=False,
)
