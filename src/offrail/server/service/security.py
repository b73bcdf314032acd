"""Who may use the server.

On loopback no token is needed, and the danger is a web page in the operator's own browser. Such a page can send
requests to 127.0.0.1, which the Origin and Sec-Fetch-Site checks refuse, or point its own name there (DNS
rebinding), which the Host check refuses. On any other address every request needs a token.
"""

import asyncio
import hmac
import os
import secrets
import time
from collections.abc import Awaitable, Callable, Mapping, MutableMapping
from hashlib import sha256
from ipaddress import ip_address
from typing import Any, NamedTuple, get_args
from urllib.parse import quote, urlsplit

import msgspec

from offrail.model.config.alerts import AccessSettings, Scope
from offrail.model.errors import ConfigError, OffrailError

SCOPES: tuple[Scope, ...] = get_args(Scope)
TOKEN_CHARS = 16
COOKIE = "offrail_session"
SESSION_S = 12 * 3600
LOGIN = "/login"

_PROBES = ("/healthz", "/readyz")
_READING = ("GET", "HEAD", "OPTIONS")
_HARDENING = [
    (b"x-content-type-options", b"nosniff"),
    (b"x-frame-options", b"DENY"),
    (b"cross-origin-resource-policy", b"same-origin"),
    (b"referrer-policy", b"same-origin"),  # with no-referrer, browsers would post our own forms with `Origin: null`
]

_Message = MutableMapping[str, Any]
_Send = Callable[[_Message], Awaitable[None]]


class Caller(NamedTuple):
    """Handlers find this in ``request.scope["state"]["caller"]``. It is None on a route that needs no token."""

    name: str
    scopes: tuple[Scope, ...]
    session: str | None = None  # if it came with a cookie

    def may(self, scope: Scope) -> bool:
        return scope in self.scopes or "admin" in self.scopes


LOCAL = Caller("local", SCOPES)


class Access:
    """The tokens and host names of a server that listens on ``host``."""

    def __init__(self, settings: AccessSettings, host: str, environ: Mapping[str, str] = os.environ) -> None:
        self._loopback = is_loopback(host)
        self._hosts = {_host_name(name) or name for name in settings.hosts}
        self._tokens: list[tuple[bytes, Caller]] = []
        for scope in SCOPES:
            variable = f"OFFRAIL_{scope.upper()}_TOKEN"
            if environ.get(variable):
                self._add(environ[variable], variable, Caller(scope, (scope,)))
        for name, token in settings.tokens.items():
            self._add(environ.get(token.env, ""), token.env, Caller(name, token.scopes))
        if not self._tokens and (self._hosts or not self._loopback):
            reachable = f"listening on {host or 'every address'}" if not self._loopback else "`server.access.hosts`"
            raise ConfigError(
                f"{reachable} lets other machines in, so it needs tokens: "
                "set OFFRAIL_INGEST_TOKEN, OFFRAIL_READ_TOKEN and OFFRAIL_ADMIN_TOKEN"
            )

    @property
    def needs_tokens(self) -> bool:
        return bool(self._tokens)

    def answers_to(self, host_header: str) -> bool:
        name = _host_name(host_header)
        return is_loopback(name) or name in self._hosts or not (self._loopback or self._hosts)

    def is_own_origin(self, origin: str, host_header: str) -> bool:
        """A proxy may rewrite Host, so the configured names count as well, on their standard port."""
        scheme, _, host = origin.lower().partition("://")
        return scheme in ("http", "https") and (host == host_header.lower() or host in self._hosts)

    def bearer(self, token: str) -> Caller | None:
        return (self._match(token) or (b"", None))[1]

    def open_session(self, token: str, now: float) -> str | None:
        """The value of `COOKIE` for a login with this token. It holds no secret, and ends when the token changes."""
        found = self._match(token)
        if found is None or not found[1].may("read"):
            return None
        return _session(found[0], f"{int(now + SESSION_S)}.{secrets.token_hex(8)}")

    def session(self, cookie: str, now: float) -> Caller | None:
        ends, name = cookie.partition(".")[0], cookie.rpartition(".")[0]
        if not (cookie.isascii() and ends.isdecimal() and len(ends) < 20 and now < int(ends)):
            return None
        signers = (caller for key, caller in self._tokens if hmac.compare_digest(_session(key, name), cookie))
        return next((caller._replace(session=name) for caller in signers), None)

    def _match(self, token: str) -> tuple[bytes, Caller] | None:
        given = _key(token)
        return next((entry for entry in self._tokens if hmac.compare_digest(entry[0], given)), None)

    def _add(self, token: str, variable: str, caller: Caller) -> None:
        token = token.strip()
        if len(token) < TOKEN_CHARS or not (token.isascii() and token.isprintable()):
            raise ConfigError(
                f"{variable} must hold {TOKEN_CHARS} or more ASCII characters; `openssl rand -hex 24` makes a token"
            )
        if earlier := self._match(token):
            self._tokens.remove(earlier)
            caller = Caller(caller.name, earlier[1].scopes + caller.scopes)
        self._tokens.append((_key(token), caller))


class _Refusal(Exception):
    def __init__(self, status: int, message: str, *headers: tuple[bytes, bytes]) -> None:
        self.status, self.message, self.headers = status, message, headers


class AuthMiddleware:
    """Wraps the whole ASGI application, so that a route added later is covered without being listed."""

    def __init__(
        self, app: Callable[..., Awaitable[None]], access: Access, logged_out: Callable[[str], bool] | None = None
    ) -> None:
        self._app = app
        self._logged_out = logged_out
        self._access = access

    async def __call__(self, scope: _Message, receive: Callable[[], Awaitable[_Message]], send: _Send) -> None:
        if scope["type"] == "lifespan":
            return await self._app(scope, receive, send)
        if scope["type"] != "http":
            return await send({"type": "websocket.close"})

        async def hardened(message: _Message) -> None:
            if message["type"] == "http.response.start":
                headers = list(message.get("headers", ()))
                present = {name.lower() for name, _ in headers}
                message["headers"] = headers + [header for header in _HARDENING if header[0] not in present]
            await send(message)

        try:
            scope.setdefault("state", {})["caller"] = await self._admit(scope)
        except _Refusal as refusal:
            return await _refuse(refusal, hardened)
        return await self._app(scope, receive, hardened)

    async def _admit(self, scope: _Message) -> Caller | None:
        access, method, path = self._access, scope["method"], scope["path"]
        headers = {name.decode("latin-1"): value.decode("latin-1") for name, value in scope["headers"]}
        needed = required_scope(method, path)
        # A load balancer probes by address, and where there are tokens a probe tells nothing.
        if not access.answers_to(headers.get("host", "")) and not (access.needs_tokens and path in _PROBES):
            raise _Refusal(403, "this server does not answer to that host name; see `server.access.hosts`")
        following_link = method == "GET" and headers.get("sec-fetch-dest") == "document"
        foreign_site = headers.get("sec-fetch-site") in ("cross-site", "same-site") and not following_link
        if foreign_site or (
            "origin" in headers and not access.is_own_origin(headers["origin"], headers.get("host", ""))
        ):
            raise _Refusal(403, "requests from other web pages are refused")
        if not access.needs_tokens:
            return LOCAL
        caller = self._identify(method, headers)
        if caller and caller.session and self._logged_out and not path.startswith("/static/"):
            try:
                caller = None if await asyncio.to_thread(self._logged_out, caller.session) else caller
            except OffrailError as error:
                raise _Refusal(503, str(error)) from None
        if needed is None:
            return caller
        if caller is None:
            if method == "GET" and "text/html" in headers.get("accept", ""):
                wanted = address(scope)
                raise _Refusal(303, "log in first", (b"location", f"{LOGIN}?next={quote(wanted, safe='')}".encode()))
            message = f"this needs a token with the {needed} scope, sent as `Authorization: Bearer TOKEN`"
            raise _Refusal(401, message, (b"www-authenticate", b"Bearer"))
        if not caller.may(needed):
            raise _Refusal(403, f"this token lacks the {needed} scope")
        return caller

    def _identify(self, method: str, headers: Mapping[str, str]) -> Caller | None:
        scheme, _, token = headers.get("authorization", "").partition(" ")
        if scheme.lower() == "bearer":
            return self._access.bearer(token)
        # A browser adds the cookie by itself, so a command that relies on it must show where it comes from.
        if method not in _READING and "origin" not in headers:
            return None
        cookies = dict(part.strip().partition("=")[::2] for part in headers.get("cookie", "").split(";"))
        return self._access.session(cookies.get(COOKIE, ""), time.time())


def address(scope: Mapping[str, Any]) -> str:
    """As it was sent, so that an escaped slash stays escaped."""
    path, search = scope["raw_path"].partition(b"?")[0], scope["query_string"]
    return str((path + b"?" + search if search else path).decode("latin-1"))


def required_scope(method: str, path: str) -> Scope | None:
    plain = ".." not in path
    if path in (*_PROBES, LOGIN, "/logout") or (plain and method in _READING and path.startswith("/static/")):
        return None
    if plain and path.startswith("/v1/"):
        return "ingest"
    return "read" if method in _READING else "admin"


def is_loopback(name: str) -> bool:
    """By the name alone. Asking DNS is what rebinding relies on."""
    try:
        return ip_address(name).is_loopback
    except ValueError:
        return name.lower().removesuffix(".") == "localhost"


def _host_name(header: str) -> str:
    try:
        return "" if "@" in header else urlsplit(f"//{header}").hostname or ""
    except ValueError:
        return ""


def _key(token: str) -> bytes:
    return sha256(token.strip().encode(errors="replace")).digest()


def _session(key: bytes, name: str) -> str:
    return f"{name}.{hmac.digest(key, f'session {name}'.encode(), 'sha256').hex()}"


async def _refuse(refusal: _Refusal, send: _Send) -> None:
    body = msgspec.json.encode({"status_code": refusal.status, "detail": refusal.message})
    headers = [(b"content-type", b"application/json"), (b"content-length", b"%d" % len(body)), *refusal.headers]
    await send({"type": "http.response.start", "status": refusal.status, "headers": headers})
    await send({"type": "http.response.body", "body": body})
