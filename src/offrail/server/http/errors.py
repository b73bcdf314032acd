"""Which status each of our errors gets."""

from typing import Any

from litestar import Response
from msgspec import Struct

from offrail.formats.parsing.limits import TooLarge
from offrail.model.errors import OffrailError
from offrail.server.http.bodies import AnyRequest, Overloaded
from offrail.store.db.columns import storable
from offrail.store.db.database import NotFound, StoreUnavailable

RETRY_AFTER_S = 1

# Exporters try again only after 429, 502, 503 and 504, so a busy or full database must never give 500.
_STATUSES: dict[type[OffrailError], int] = {NotFound: 404, TooLarge: 413, Overloaded: 429, StoreUnavailable: 503}


class Refusal(Struct, frozen=True):
    status_code: int
    detail: str


def status_of(error: OffrailError) -> int:
    return next((status for kind, status in _STATUSES.items() if isinstance(error, kind)), 400)


def retry_headers(status: int) -> dict[str, str]:
    return {"Retry-After": str(RETRY_AFTER_S)} if status in (429, 503) else {}


def refuse(request: AnyRequest, error: OffrailError) -> Response[Any]:
    status = status_of(error)
    return Response(Refusal(status, storable(str(error))), status_code=status, headers=retry_headers(status))
