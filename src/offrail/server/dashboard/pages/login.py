"""Trading a token for a session, where the server has tokens."""

import asyncio
import time

from litestar import get, post

from offrail.server.dashboard.pages.frame import Html, bare_page, form, query, see_other
from offrail.server.http.bodies import AnyRequest
from offrail.server.http.routing import TheService
from offrail.server.service.security import COOKIE, LOGIN, SESSION_S
from offrail.store.fleet import logouts


@get(LOGIN, sync_to_thread=True)
def login_page(request: AnyRequest, service: TheService) -> Html:
    wanted = query(request, "next") or "/"
    if not service.access.needs_tokens:
        return see_other(wanted)
    return bare_page(request, "layout/login.html", 200, wanted=wanted, refused=False)


@post(LOGIN)
async def log_in(request: AnyRequest, service: TheService) -> Html:
    fields = await form(request)
    wanted = fields.get("next", "/")
    session = service.access.open_session(fields.get("token", ""), time.time())
    if session is None:
        return bare_page(request, "layout/login.html", 403, wanted=wanted, refused=True)
    response = see_other(wanted)
    secure = request.headers["origin"].startswith("https:")  # behind a proxy, only the browser knows
    response.set_cookie(COOKIE, session, max_age=SESSION_S, httponly=True, samesite="lax", secure=secure)
    return response


@post("/logout")
async def log_out(request: AnyRequest, service: TheService) -> Html:
    def end(session: str) -> None:
        with service.database.write() as connection:
            logouts.add(connection, session, time.time(), SESSION_S)

    await form(request)
    if (caller := request.scope["state"]["caller"]) and caller.session:
        await asyncio.to_thread(end, caller.session)
    response = see_other(LOGIN)
    response.delete_cookie(COOKIE)
    return response
