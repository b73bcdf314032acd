"""Delivering one notice to one channel. The outbox decides when, and tries again."""

import base64
import hmac
import os
import re
import time
import unicodedata
import urllib.request
from collections.abc import Mapping
from datetime import UTC, datetime
from fnmatch import fnmatchcase
from http.client import HTTPException
from typing import Any, NamedTuple
from urllib.error import HTTPError
from urllib.parse import quote, unquote, urlsplit

import msgspec
from msgspec.structs import replace

from offrail.fleet.incidents import Incident, Notice
from offrail.model.config.alerts import AlertSettings, Channel
from offrail.model.errors import ConfigError, OffrailError
from offrail.model.findings import Severity

WEBHOOK_VERSION = 1
FIRST_RETRY_S = 2.0
LONGEST_RETRY_S = 300.0
TEXT_CHARS = 500
MEMBERS_SENT = 20
# Alertmanager resolves an alert that has no end after five minutes, and we send each only once.
ALERTMANAGER_HOLDS_S = 30 * 86_400

PAGERDUTY_URL = "https://events.{}pagerduty.com/v2/enqueue"

_CONTROLS = re.compile(r"[\s\x00-\x1f\x7f-\x9f]+")
# An underscore inside a word, as in a tool's name, is no markup.
_MARKUP = re.compile(r"[<>@\[\]`*~|&#\\]|(?<![^\W_])_|_(?![^\W_])|(?<=:)//|(?<=\bwww)\.", re.IGNORECASE)
_LOOK_ALIKES = dict(zip("<>@[]`*~|&#\\_.", "‹›＠［］'∗∼∣＆＃∖＿․", strict=True)) | {"//": "∕∕"}


class DeliveryError(OffrailError):
    """The channel did not take the notice. The message never holds its URL, which is often a secret."""


class _Target(NamedTuple):
    channel: Channel
    url: str
    key: bytes | None


class _NoRedirects(urllib.request.HTTPRedirectHandler):
    """urllib would repeat a redirected POST as a GET with no body, and report success."""

    def redirect_request(self, *args: Any, **kwargs: Any) -> None:
        return None


def backoff_s(failures: int) -> float:
    """The wait after this many failed tries. Only retention gives a notice up."""
    return float(min(FIRST_RETRY_S * 2 ** min(max(failures - 1, 0), 16), LONGEST_RETRY_S))


class Notifier:
    """Checks every channel when it is made, so that a mistake shows at start-up and not during an incident."""

    def __init__(self, settings: AlertSettings, base_url: str, environ: Mapping[str, str] = os.environ) -> None:
        self._timeout_s = settings.timeout_s
        self._dashboard = (settings.dashboard_url or base_url).rstrip("/")
        self._targets = {name: _target(name, channel, environ) for name, channel in settings.channels.items()}

    def channels(self, notice: Notice) -> list[str]:
        """Each channel hears of an incident once, when it is first grave enough, and then of its end."""
        incident = notice.incident
        names = []
        for name, (channel, _, _) in self._targets.items():
            told = _told_at(incident, channel)
            if told is not None and (notice.resolved or told is incident.paged[-1]) and _covers(channel, incident):
                names.append(name)
        return names

    def deliver(self, name: str, notice: Notice) -> None:
        """Blocks until the channel has taken the notice, or raises DeliveryError."""
        target = self._targets.get(name)
        if target is None:
            raise DeliveryError(f"the channel `{name}` is no longer configured")
        senders = {
            "webhook": self._webhook,
            "alertmanager": self._alertmanager,
            "pagerduty": self._pagerduty,
            "apprise": self._apprise,
        }
        senders[target.channel.kind](target, notice)

    def _link(self, incident: Incident) -> str:
        return f"{self._dashboard}/incidents/{incident.id}"

    def _webhook(self, target: _Target, notice: Notice) -> None:
        """Signed as the Standard Webhooks specification has it, so that its libraries can verify it."""
        incident = notice.incident
        body = msgspec.json.encode(
            {
                "version": WEBHOOK_VERSION,
                "id": notice.id,
                "status": "resolved" if notice.resolved else "firing",
                "text": f"{_headline(notice)}: {inert(incident.title)} {self._link(incident)}",
                "url": self._link(incident),
                "incident": {
                    "id": incident.id,
                    "agent": _unhidden(incident.agent),
                    "kind": incident.kind,
                    "title": _unhidden(incident.title),
                    "severity": incident.severity,
                    "confidence": incident.confidence,
                    "run": incident.run,
                    "run_url": incident.run and f"{self._dashboard}/runs/{quote(incident.run, safe='')}",
                    "instance": incident.instance,
                    "count": incident.count,
                    "members": incident.members[:MEMBERS_SENT],
                    "opened_at": _stamp(incident.opened_at),
                    "resolved_at": None if incident.resolved_at is None else _stamp(incident.resolved_at),
                },
            }
        )
        sent = str(int(time.time()))
        headers = {"webhook-id": notice.id, "webhook-timestamp": sent}
        if target.key is not None:
            signature = hmac.digest(target.key, f"{notice.id}.{sent}.".encode() + body, "sha256")
            headers["webhook-signature"] = f"v1,{base64.b64encode(signature).decode()}"
        self._post(target.url, body, headers)

    def _alertmanager(self, target: _Target, notice: Notice) -> None:
        incident = notice.incident
        ends = incident.opened_at + ALERTMANAGER_HOLDS_S if incident.resolved_at is None else incident.resolved_at
        alert = {
            # The labels are the alert's identity, so they must be the same when it resolves.
            "labels": {
                "alertname": inert(incident.kind),
                "service": "offrail",
                "agent": inert(incident.agent),
                "incident": incident.id,
                "severity": _told_at(incident, target.channel),
            },
            "annotations": {"summary": _headline(notice), "description": inert(incident.title)},
            "startsAt": _stamp(incident.opened_at),
            "endsAt": _stamp(max(ends, incident.opened_at)),
            "generatorURL": self._link(incident),
        }
        base = target.url.rstrip("/").removesuffix("/api/v2/alerts")
        self._post(f"{base}/api/v2/alerts", msgspec.json.encode([alert]), {})

    def _pagerduty(self, target: _Target, notice: Notice) -> None:
        """The Events API, version 2. The incident's id is the key by which an alert is resolved."""
        incident = notice.incident
        event: dict[str, Any] = {
            "routing_key": (target.key or b"").decode(),
            "dedup_key": f"offrail-{incident.id}",
            "event_action": "resolve" if notice.resolved else "trigger",
        }
        if not notice.resolved:
            event |= {"client": "offrail", "client_url": self._link(incident)}
            event["payload"] = {
                "summary": f"{_headline(notice)}: {inert(incident.title)}"[:1024],
                "source": inert(incident.agent) or "offrail",
                "severity": incident.severity,
                "timestamp": _stamp(incident.opened_at),
                "class": inert(incident.kind),
            }
        self._post(target.url, msgspec.json.encode(event), {})

    def _apprise(self, target: _Target, notice: Notice) -> None:
        import apprise

        incident = notice.incident
        kind = apprise.NotifyType.FAILURE if incident.severity is Severity.CRITICAL else apprise.NotifyType.WARNING
        taken = apprise.Apprise(target.url).notify(
            title=_headline(notice),
            body=f"{inert(incident.title)}\n{self._link(incident)}",
            notify_type=apprise.NotifyType.SUCCESS if notice.resolved else kind,
            body_format=apprise.NotifyFormat.TEXT,
            timeout=self._timeout_s,
        )
        if not taken:
            raise DeliveryError("the service did not take the notification")

    def _post(self, url: str, body: bytes, headers: dict[str, str]) -> None:
        headers = {"Content-Type": "application/json", "User-Agent": "offrail", **headers}
        parts = urlsplit(url)
        if parts.username is not None:
            login = unquote(f"{parts.username}:{parts.password or ''}").encode()
            headers["Authorization"] = f"Basic {base64.b64encode(login).decode()}"
            url = parts._replace(netloc=parts.netloc.rpartition("@")[2]).geturl()
        try:
            request = urllib.request.Request(url, body, headers)
            urllib.request.build_opener(_NoRedirects).open(request, timeout=self._timeout_s).close()
        except HTTPError as error:
            error.close()
            raise DeliveryError(f"the receiver answered {error.code}") from None
        except OSError as error:
            raise DeliveryError(f"no answer from the receiver: {getattr(error, 'reason', error)}") from None
        except (HTTPException, ValueError) as error:
            raise DeliveryError(f"no answer from the receiver: {type(error).__name__}") from None


def inert(text: str) -> str:
    """Trace text as one short line that a chat service will not turn into a mention, a link or markup."""
    line = _MARKUP.sub(
        lambda found: _LOOK_ALIKES[found[0]], _CONTROLS.sub(" ", _unhidden(text[: 4 * TEXT_CHARS])).strip()
    )
    return line if len(line) <= TEXT_CHARS else f"{line[: TEXT_CHARS - 1]}…"


def _unhidden(text: str) -> str:
    """Without the characters that hide text or turn its direction."""
    return "".join(character for character in text if unicodedata.category(character) not in ("Cf", "Cs"))


def _headline(notice: Notice) -> str:
    incident = notice.incident
    status = "Resolved" if notice.resolved else incident.severity.capitalize()
    return f"{status}: {inert(incident.rule or incident.kind)}" + (
        f" in {inert(incident.agent)}" if incident.agent else ""
    )


def _told_at(incident: Incident, channel: Channel) -> Severity | None:
    return next((severity for severity in incident.paged if severity >= channel.min_severity), None)


def _covers(channel: Channel, incident: Incident) -> bool:
    if incident.about_monitor:
        return channel.about != "agents"
    return channel.about != "monitor" and any(fnmatchcase(incident.agent, pattern) for pattern in channel.agents)


def _stamp(moment: float) -> str:
    return datetime.fromtimestamp(moment, UTC).isoformat(timespec="milliseconds")


def _target(name: str, channel: Channel, environ: Mapping[str, str]) -> _Target:
    where = f"`server.alerts.channels.{name}`"
    for variable in (channel.url_env, channel.secret_env):
        if variable is not None and not environ.get(variable, "").strip():
            raise ConfigError(f"{where} names the environment variable {variable}, which is not set")
    url = (environ[channel.url_env] if channel.url_env else channel.url or "").strip()
    if channel.kind == "apprise":
        import apprise  # it takes most of a second, so only a server that uses it pays

        service: Any = apprise.Apprise.instantiate(url)
        if service is not None and service.service_name == "Pager Duty":  # Apprise can trigger there, but not resolve
            region = "eu." if service.region_name == "eu" else ""
            return _Target(
                replace(channel, kind="pagerduty", secret_env=""),
                PAGERDUTY_URL.format(region),
                service.integration_key.encode(),
            )
        if not apprise.Apprise().add(url):
            raise ConfigError(f"{where}: Apprise does not understand this URL")
    elif not _is_http(url := url or (PAGERDUTY_URL.format("") if channel.kind == "pagerduty" else "")):
        raise ConfigError(f'{where}: the URL must start with http:// or https://; for others set kind = "apprise"')
    return _Target(channel, url, _signing_key(environ[channel.secret_env], where) if channel.secret_env else None)


def _is_http(url: str) -> bool:
    try:
        parts = urlsplit(url)
        return parts.scheme in ("http", "https") and bool(parts.hostname) and parts.port != 0
    except ValueError:
        return False


def _signing_key(secret: str, where: str) -> bytes:
    secret = secret.strip()
    if not secret.startswith("whsec_"):
        return os.fsencode(secret)
    try:
        return base64.b64decode(secret.removeprefix("whsec_"), validate=True)
    except ValueError:
        raise ConfigError(f"{where}: a signing key that starts with whsec_ must go on in base64") from None
