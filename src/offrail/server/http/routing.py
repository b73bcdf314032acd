"""What the routes of the JSON API share."""

from typing import Annotated, Any

from litestar import Controller
from litestar.di import NamedDependency, Provide
from litestar.params import FromQuery, QueryParameter

from offrail.server.http.bodies import AnyRequest, decode
from offrail.server.http.openapi import takes
from offrail.server.service.service import Service
from offrail.store.db.pages import MOST_PAGE_ITEMS

_LAST_TIME = 2.0**40

TheService = NamedDependency[Service]  # for a parameter named `service`
Text = FromQuery[str | None]
Limit = Annotated[int, QueryParameter(ge=1, le=MOST_PAGE_ITEMS)]
Moment = Annotated[float | None, QueryParameter(ge=0, le=_LAST_TIME, description="Seconds since the epoch.")]


def body(kind: type) -> dict[str, Any]:
    """Route options that hand the body to the dependency ``given``. An empty body stands for ``{}``."""

    async def read(request: AnyRequest) -> Any:
        return decode(await request.body() or b"{}", kind)

    return {"dependencies": {"given": Provide(read)}, "operation_class": takes(kind)}


def caller(request: AnyRequest) -> str:
    return str(request.scope["state"]["caller"].name)


async def _caught_up(request: AnyRequest) -> None:
    await request.app.state.service.caught_up()


class ApiController(Controller):
    path = "/api/v1"
    request_max_body_size = 2**20
    before_request = staticmethod(_caught_up)
