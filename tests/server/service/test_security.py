import time

import pytest
from litestar import Litestar, Request, route
from litestar.testing import TestClient

from offrail.model.config.alerts import AccessSettings, Token
from offrail.model.errors import ConfigError
from offrail.server.service.security import COOKIE, SESSION_S, Access, AuthMiddleware

TOKENS = {f"OFFRAIL_{scope.upper()}_TOKEN": f"{scope}-0123456789abcdef" for scope in ("ingest", "read", "admin")}
OWN = "http://127.0.0.1:4318"  # only a header here: the test client opens no socket


@route(["/", "/{rest:path}"], http_method=["GET", "POST", "DELETE"], status_code=200)
async def anything(request: Request) -> str:
    caller = request.scope["state"]["caller"]
    return caller.name if caller else "nobody"


def client(host="127.0.0.1", environ=None, **settings):
    gate = AuthMiddleware(Litestar([anything]), Access(AccessSettings(**settings), host, environ or {}))
    return TestClient(gate, base_url=OWN)


def bearer(scope):
    return {"Authorization": f"Bearer {scope}-0123456789abcdef"}


@pytest.mark.parametrize("host", ["0.0.0.0", "::", "", "192.0.2.1", "localhost.example"])
def test_any_other_address_needs_tokens(host):
    with pytest.raises(ConfigError, match="needs tokens"):
        Access(AccessSettings(), host, {})


def test_a_proxy_name_needs_tokens_and_a_token_must_be_long():
    with pytest.raises(ConfigError, match="needs tokens"):
        client(hosts=("offrail.example",))
    with pytest.raises(ConfigError, match="OFFRAIL_READ_TOKEN must hold 16"):
        client(environ={"OFFRAIL_READ_TOKEN": "short"})
    with pytest.raises(ConfigError, match="UNSET must hold"):
        client(tokens={"ci": Token("UNSET", ("read",))})


@pytest.mark.parametrize(
    "headers",
    [
        {},
        {"Host": "LOCALHOST:9000"},
        {"Host": "[::1]:4318"},
        {"Origin": OWN, "Sec-Fetch-Site": "same-origin"},
    ],
)
def test_loopback_needs_no_token(headers):
    response = client().post("/api/v1/runs/a/halt", headers=headers)
    assert (response.text, response.headers["x-frame-options"]) == ("local", "DENY")


@pytest.mark.parametrize("method", ["GET", "POST"])
@pytest.mark.parametrize(
    "headers",
    [
        {"Host": "page.example:4318"},
        {"Host": "page.example:4318", "Origin": "http://page.example:4318", "Sec-Fetch-Site": "same-origin"},
        {"Host": "127.0.0.1.page.example"},
        {"Host": "page.example@localhost"},
        {"Host": ""},
        {"Origin": "https://page.example", "Content-Type": "text/plain"},
        {"Origin": "null"},
        {"Origin": "http://127.0.0.1:3000"},
        {"Sec-Fetch-Site": "cross-site", "Sec-Fetch-Dest": "script"},
        {"Sec-Fetch-Site": "same-site", "Sec-Fetch-Dest": "iframe"},
    ],
)
def test_another_page_can_neither_read_nor_command(method, headers):
    assert client().request(method, "/v1/heartbeats", headers=headers).status_code == 403


def test_a_link_in_an_alert_opens_but_a_form_does_not():
    headers = {"Sec-Fetch-Site": "cross-site", "Sec-Fetch-Dest": "document"}
    assert [client().request(method, "/", headers=headers).status_code for method in ("GET", "POST")] == [200, 403]


@pytest.mark.parametrize(
    ("scope", "expected"),
    [
        ("wrong", [401, 401, 401, 401, 200]),
        ("ingest", [200, 403, 403, 403, 200]),
        ("read", [403, 200, 200, 403, 200]),
        ("admin", [200, 200, 200, 200, 200]),
    ],
)
def test_scopes(scope, expected):
    http = client("0.0.0.0", TOKENS)
    routes = ["POST /v1/traces", "GET /api/v1/agents", "GET /metrics", "POST /api/v1/runs/a/halt", "GET /healthz"]
    assert [http.request(*line.split(), headers=bearer(scope)).status_code for line in routes] == expected


def test_configured_hosts_are_the_only_ones():
    http = client("0.0.0.0", TOKENS, hosts=("Offrail.example",))
    statuses = [
        http.get("/", headers={"Host": name, **bearer("read")}).status_code for name in ("offrail.example", "x")
    ]
    assert statuses == [200, 403]
    assert http.get("/readyz", headers={"Host": "192.0.2.1"}).status_code == 200
    assert http.post("/", headers={"Origin": "https://offrail.example", **bearer("admin")}).status_code == 200


def test_a_session_cookie():
    access, now = Access(AccessSettings(), "127.0.0.1", TOKENS), time.time()
    assert access.open_session("wrong", now) is access.open_session(TOKENS["OFFRAIL_INGEST_TOKEN"], now) is None
    cookie = access.open_session(TOKENS["OFFRAIL_ADMIN_TOKEN"], now)
    assert access.session(cookie, now + SESSION_S) is access.session(f"9{cookie}", now) is None
    http, headers = client(environ=TOKENS), {"Cookie": f"theme=dark; {COOKIE}={cookie}"}
    assert http.get("/", headers=headers).text == "admin"
    assert http.post("/", headers=headers).status_code == 401
    assert http.post("/", headers={"Origin": OWN, **headers}).text == "admin"


def test_a_browser_is_sent_to_the_login():
    response = client(environ=TOKENS).get("/runs/a?step=2", headers={"Accept": "text/html"}, follow_redirects=False)
    assert response.headers["location"] == "/login?next=%2Fruns%2Fa%3Fstep%3D2"
