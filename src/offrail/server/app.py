"""The ASGI application for one role."""

import logging
from collections.abc import AsyncIterator
from contextlib import asynccontextmanager, nullcontext
from typing import Any

from litestar import Litestar
from litestar.datastructures import State
from litestar.di import Provide
from litestar.exceptions import HTTPException
from litestar.types import ControllerRouterHandler

from offrail.model.errors import OffrailError
from offrail.server.api.fleet import FleetRoutes
from offrail.server.api.incidents import IncidentRoutes
from offrail.server.api.labels import LabelRoutes, OutcomeRoutes
from offrail.server.api.probes import Probes
from offrail.server.api.problems import ProblemRoutes
from offrail.server.api.profiles import ProfileRoutes
from offrail.server.api.quality import QualityRoutes
from offrail.server.api.runs import RunRoutes
from offrail.server.dashboard.pages.frame import not_found
from offrail.server.dashboard.routes import DASHBOARD
from offrail.server.http import openapi
from offrail.server.http.errors import refuse
from offrail.server.http.paths import hide_slashes, restore_slashes
from offrail.server.ingest.intake import Intake
from offrail.server.ingest.routes import Ingest
from offrail.server.jobs.background import on_duty
from offrail.server.service.security import AuthMiddleware
from offrail.server.service.service import Service
from offrail.store.fleet import logouts

log = logging.getLogger("offrail")

# What the roles "web" and "all" serve. A handler that has a parameter `service` is given the `Service`.
ROUTES: tuple[ControllerRouterHandler, ...] = (
    FleetRoutes,
    RunRoutes,
    ProblemRoutes,
    IncidentRoutes,
    ProfileRoutes,
    LabelRoutes,
    QualityRoutes,
    DASHBOARD,
)


def create_app(service: Service) -> AuthMiddleware:
    """The service's log must be open. The background duties run for the application's lifespan."""
    intake = Intake(service)

    @asynccontextmanager
    async def lifespan(_: Litestar) -> AsyncIterator[None]:
        # A process that only receives has no checks to hold up.
        with intake.decoder.child.allowed() if service.role == "all" else nullcontext():
            async with on_duty(service):
                yield

    async def the_service() -> Service:
        return service

    async def the_intake() -> Intake:
        return intake

    def logged_out(session: str) -> bool:
        with service.database.read() as connection:
            return logouts.holds(connection, session)

    app = Litestar(
        [
            Probes,
            openapi.document,
            *([Ingest, OutcomeRoutes] if service.role in ("all", "ingest") else []),
            *(ROUTES if service.role in ("all", "web") else []),
        ],
        dependencies={"service": Provide(the_service), "intake": Provide(the_intake)},
        state=State({"service": service}),
        lifespan=[lifespan],
        exception_handlers={OffrailError: refuse, 404: not_found},
        middleware=[restore_slashes],
        after_exception=[_log_fault],
        openapi_config=openapi.config(),
        logging_config=None,
    )
    return AuthMiddleware(hide_slashes(app), service.access, logged_out)


async def _log_fault(error: Exception, scope: Any) -> None:
    if not isinstance(error, OffrailError | HTTPException):
        log.error("%s %r failed", scope.get("method"), scope.get("path"), exc_info=error)
