"""HTTP to an offrail server, by the standard library alone. It follows no redirect, so a token goes nowhere else."""

import encodings.idna  # noqa: F401  # or the first request would import it, and a child forked just then would hang
import os
from http.client import HTTPConnection, HTTPException, HTTPSConnection
from typing import NamedTuple
from urllib.parse import urlsplit

from offrail.model.errors import ConfigError
from offrail.model.wire import DEFAULT_SERVER

TIMEOUT_S = 5.0
REPLY_BYTES = 32 * 2**20


class Response(NamedTuple):
    status: int
    body: bytes
    retry_after_s: float


class Link:
    def __init__(self, server: str | None = None, token: str | None = None) -> None:
        self.url = (server or os.environ.get("OFFRAIL_SERVER") or DEFAULT_SERVER).strip().rstrip("/")
        try:
            parts = urlsplit(self.url)
            self._connect = {"http": HTTPConnection, "https": HTTPSConnection}[parts.scheme]
            self._host, self._port, self._prefix = parts.hostname or "", parts.port, parts.path
        except (KeyError, ValueError):
            self._host = ""
        if not self._host:
            raise ConfigError(f"the server's address must look like {DEFAULT_SERVER}, not {self.url!r}")
        self._headers = {"Content-Type": "application/json"}
        if token := (token or os.environ.get("OFFRAIL_TOKEN", "")).strip():
            if not (token.isascii() and token.isprintable()):
                raise ConfigError("the token holds characters that are not printable ASCII")
            self._headers["Authorization"] = f"Bearer {token}"

    def request(self, path: str, body: bytes | None = None, timeout_s: float = TIMEOUT_S) -> Response:
        """POST a body, or else GET. Raises OSError if no answer comes."""
        try:
            connection = self._connect(self._host, self._port, timeout=timeout_s)
            try:
                connection.request("GET" if body is None else "POST", self._prefix + path, body, self._headers)
                response = connection.getresponse()
                wait = response.getheader("Retry-After", "")
                return Response(response.status, response.read(REPLY_BYTES), float(wait) if wait.isdecimal() else 0.0)
            finally:
                connection.close()
        except (HTTPException, UnicodeError) as error:
            raise ConnectionError(f"no HTTP answer: {error!r}") from error
