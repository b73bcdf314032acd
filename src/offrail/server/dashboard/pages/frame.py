"""What all served pages share: their headers, their frame, and the message left by the last action."""

from base64 import urlsafe_b64decode, urlsafe_b64encode
from collections.abc import Sequence
from hashlib import blake2b
from http import HTTPStatus
from typing import Any
from urllib.parse import parse_qsl, quote

import msgspec
from litestar import Response, get
from litestar.exceptions import HTTPException, NotFoundException, PermissionDeniedException
from litestar.exceptions.responses import create_exception_response
from litestar.params import FromPath
from sqlalchemy import Connection

from offrail.model.errors import InputError, OffrailError
from offrail.server.dashboard.rendering import asset, render
from offrail.server.http.bodies import AnyRequest
from offrail.server.http.errors import status_of
from offrail.server.service.security import address
from offrail.server.service.service import Service
from offrail.store.db.pages import PAGE_ITEMS
from offrail.store.fleet.incidents import MONITOR_AGENT, open_counts
from offrail.store.fleet.instances import agent_circuits

Html = Response[bytes]

# How often a page asks for itself again, in seconds.
LIVE_S = 2
CALM_S = 15

_HEADERS = {
    "Content-Security-Policy": "default-src 'none'; script-src 'self'; style-src 'self'; img-src 'self'; "
    "connect-src 'self'; form-action 'self'; base-uri 'none'; frame-ancestors 'none'",
    "Cache-Control": "no-store",
}
_ASSETS = {
    "style.css": "text/css",
    "live.js": "text/javascript",
    "pointer.js": "text/javascript",
    "icon.svg": "image/svg+xml",
}
_ASSETS_VERSION = blake2b("".join(map(asset, _ASSETS)).encode(), digest_size=6).hexdigest()
_NOTICE = "offrail_notice"
_NOTICE_S = 30
_NOTICE_CHARS = 300  # a cookie holds 4 KB
_MOST_FIELDS = 20


class Flash(msgspec.Struct, frozen=True, array_like=True):
    """What came of an action, with a page of ours to look at."""

    text: str
    failed: bool = False
    link: str | None = None


def page(request: AnyRequest, template: str, live_s: int, /, status: int = 200, **values: Any) -> Html:
    service: Service = request.app.state.service
    with service.database.read() as connection:
        incidents = sum(open_counts(connection).values())
    return bare_page(request, template, status, live_s=live_s, open_incidents=incidents, **values)


def bare_page(request: AnyRequest, template: str, status: int, /, **values: Any) -> Html:
    """One that does not need the database."""
    service: Service = request.app.state.service
    caller = request.scope["state"].get("caller")
    # A refresh in the background must not take the message that is meant for the page after an action.
    notice = None if "offrail-refresh" in request.headers else _notice(request)
    frame = {
        "served": True,
        "now": service.clock(),
        "here": address(request.scope),
        "caller": caller if service.access.needs_tokens else None,
        "may_read": caller is not None,
        "may_act": caller is not None and caller.may("admin"),
        "assets": _ASSETS_VERSION,
        "notice": notice,
        "note": service.panel.note if service.panel else "",
        "live_s": 0,
        "open_incidents": 0,
    }
    response = Response(
        render(template, **frame | values), status_code=status, media_type="text/html", headers=_HEADERS
    )
    if notice is not None:
        response.delete_cookie(_NOTICE)
    return response


def see_other(wanted: str, notice: Flash | None = None) -> Html:
    response = Response(b"", status_code=303, media_type="text/html", headers={"Location": local(wanted), **_HEADERS})
    if notice is not None:
        short = Flash(notice.text[:_NOTICE_CHARS].encode(errors="replace").decode(), notice.failed, notice.link)
        value = urlsafe_b64encode(msgspec.json.encode(short)).decode().rstrip("=")
        response.set_cookie(_NOTICE, value, max_age=_NOTICE_S, httponly=True, samesite="strict")
    return response


def local(wanted: str) -> str:
    """The address if it is one on this server, or else the front page."""
    wanted = quote(wanted, safe="/?&=%#+:", errors="replace")
    return wanted if wanted.startswith("/") and not wanted.startswith("//") else "/"


async def form(request: AnyRequest) -> dict[str, str]:
    """A foreign Origin has been refused. Browsers send one with every form, so one without is refused too."""
    if "origin" not in request.headers:
        raise PermissionDeniedException("A form must come from one of this server's pages. Programs use /api/v1.")
    try:
        return dict(parse_qsl((await request.body()).decode(errors="replace"), max_num_fields=_MOST_FIELDS))
    except ValueError:
        raise InputError("the form has too many fields") from None


def query(request: AnyRequest, name: str) -> str | None:
    return str(request.query_params.get(name, "")).strip() or None


def whole_number(text: str | None, name: str) -> int | None:
    if text is not None and not (text.isascii() and text.isdecimal() and len(text) < 10):
        raise InputError(f"{name} must be a whole number, and {text[:40]!r} is not")
    return None if text is None else int(text)


def some_of(request: AnyRequest, items: Sequence[Any]) -> dict[str, Any]:
    """One page of a list that is held whole, and the ``start`` of the next."""
    start = whole_number(query(request, "start"), "start") or 0
    stop = start + PAGE_ITEMS
    return {"listed": items[start:stop], "following": stop if stop < len(items) else None}


def agent_names(connection: Connection) -> list[str]:
    return [agent for agent in agent_circuits(connection) if agent != MONITOR_AGENT]


def error_page(request: AnyRequest, error: Exception) -> Html:
    if isinstance(error, OffrailError):
        status, detail = status_of(error), str(error)
    elif isinstance(error, HTTPException):
        status, detail = error.status_code, "There is no such page." if error.status_code == 404 else error.detail
    else:
        status, detail = 500, "This page could not be made. The server's log says why."
    passing = status == HTTPStatus.SERVICE_UNAVAILABLE and request.method == "GET"
    title = HTTPStatus(status).phrase.capitalize()
    return bare_page(
        request, "layout/error.html", status, code=status, title=title, detail=detail, live_s=LIVE_S * passing
    )


def not_found(request: AnyRequest, error: Exception) -> Response[Any]:
    """For an address that no route has: a page for a browser, and JSON for a program."""
    wants_page = "text/html" in request.headers.get("accept", "") and request.app.state.service.role in ("all", "web")
    return error_page(request, error) if wants_page else create_exception_response(request, error)


@get("/static/{name:str}")
async def static(name: FromPath[str]) -> Response[str]:
    if name not in _ASSETS:
        raise NotFoundException
    return Response(asset(name), media_type=_ASSETS[name], headers=_HEADERS | {"Cache-Control": "max-age=86400"})


def _notice(request: AnyRequest) -> Flash | None:
    try:
        notice = msgspec.json.decode(urlsafe_b64decode(request.cookies.get(_NOTICE, "") + "=="), type=Flash)
    except (ValueError, msgspec.DecodeError):
        return None
    return Flash(notice.text, notice.failed, notice.link and local(notice.link))
