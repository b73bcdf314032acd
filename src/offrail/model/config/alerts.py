"""The tables of ``offrail.toml`` that say who is told of an incident, and who may use the server."""

from typing import Annotated, Literal

from msgspec import Meta

from offrail.model.config.section import Section
from offrail.model.findings import Severity

Scope = Literal["ingest", "read", "admin"]


class Channel(Section, frozen=True):
    """`[server.alerts.channels.NAME]`: one place that alerts go to."""

    kind: Annotated[Literal["webhook", "alertmanager", "pagerduty", "apprise"], Meta(description="How to deliver.")] = (
        "webhook"
    )
    url: Annotated[str | None, Meta(description="The webhook, Alertmanager's base address, or an Apprise URL.")] = None
    url_env: Annotated[str | None, Meta(description="An environment variable that holds the URL instead.")] = None
    secret_env: Annotated[
        str | None,
        Meta(description="A variable with a webhook's signing key or PagerDuty's routing key."),
    ] = None
    min_severity: Annotated[Severity, Meta(description="Lesser incidents are not sent here.")] = Severity.WARNING
    agents: Annotated[tuple[str, ...], Meta(description="Names or globs of the agents it covers.")] = ("*",)
    about: Annotated[
        Literal["all", "agents", "monitor"], Meta(description="Incidents of agents, of offrail itself, or both.")
    ] = "all"

    def __post_init__(self) -> None:
        if self.kind == "pagerduty" and self.secret_env is None:
            raise ValueError("give `secret_env`, which holds the routing key")
        if (self.url is None) == (self.url_env is None) and (self.url is not None or self.kind != "pagerduty"):
            raise ValueError("give either `url` or `url_env`")
        if self.secret_env is not None and self.kind not in ("webhook", "pagerduty"):
            raise ValueError("only a webhook and PagerDuty take `secret_env`")


class AlertSettings(Section, frozen=True):
    """`[server.alerts]`: how findings become incidents, and incidents alerts."""

    page_confidence: Annotated[float, Meta(ge=0, le=1, description="An incident less sure is only listed.")] = 0.6
    quiet_s: Annotated[float, Meta(gt=0, description="An incident of findings resolves after this with none.")] = 1800
    group_s: Annotated[float, Meta(ge=0, description="Instances that fail this close share an incident.")] = 300
    timeout_s: Annotated[float, Meta(gt=0, description="Time allowed for one delivery.")] = 10
    dashboard_url: Annotated[str | None, Meta(description="Where links in alerts point. Unset: the server.")] = None
    channels: dict[str, Channel] = {}


class Token(Section, frozen=True):
    """`[server.access.tokens.NAME]`: a token beyond the three that the environment can give."""

    env: Annotated[str, Meta(description="The environment variable that holds it.")]
    scopes: Annotated[tuple[Scope, ...], Meta(min_length=1, description="What it may do. `admin` includes all.")]


class AccessSettings(Section, frozen=True):
    """`[server.access]`: who may use the server."""

    hosts: Annotated[
        tuple[str, ...], Meta(description="Host names that it answers to besides loopback. They need tokens.")
    ] = ()
    tokens: dict[str, Token] = {}
