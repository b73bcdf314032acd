import base64
import hmac

import pytest

from offrail.fleet.incidents import Incidents, Symptom
from offrail.model.config.alerts import AlertSettings, Channel
from offrail.model.errors import ConfigError
from offrail.model.findings import Severity
from offrail.server.service import notify
from offrail.server.service.notify import DeliveryError, Notifier, backoff_s
from tests.receiver import Receiver

NOW = 1_800_000_000.0
MARKUP = "<!channel> @everyone [click](https://page.example)\n\x1b[2J"


@pytest.fixture
def receiver():
    with Receiver() as started:
        yield started


def notices(*severities, kind="agent.stuck", agent="support"):
    """One incident from its start, through these severities, to its end."""
    incidents = Incidents(agent)
    for severity in severities or [Severity.CRITICAL]:
        incidents.report(Symptom(kind, "one", MARKUP, severity, run="run/1"), NOW, AlertSettings())
    incidents.clear(kind, "one", NOW + 60)
    return incidents.drain()[1]


def notifier(environ=None, **channels):
    return Notifier(AlertSettings(channels=channels), "https://offrail.example/", environ or {})


def send(sender, told):
    for notice in told:
        for name in sender.channels(notice):
            sender.deliver(name, notice)


@pytest.mark.parametrize("secret", ["key", "whsec_a2V5"])
def test_a_webhook_is_signed_and_links_to_the_dashboard(receiver, secret):
    send(notifier({"KEY": secret}, hook=Channel(url=receiver.url, secret_env="KEY")), notices())
    assert [body["status"] for body in receiver.taken()] == ["firing", "resolved"]
    request = receiver.requests[0]
    signed = f"{request.headers['webhook-id']}.{request.headers['webhook-timestamp']}.".encode() + request.body
    assert (
        request.headers["webhook-signature"] == "v1," + base64.b64encode(hmac.digest(b"key", signed, "sha256")).decode()
    )
    incident = request.json["incident"]
    assert request.json["url"] == f"https://offrail.example/incidents/{incident['id']}"
    assert (incident["title"], incident["run_url"]) == (MARKUP, "https://offrail.example/runs/run%2F1")


def test_alertmanager_gets_the_same_labels_to_the_end(receiver):
    channel = Channel("alertmanager", receiver.url.replace("//", "//user:pass@"))
    send(notifier(am=channel), notices(Severity.WARNING, Severity.CRITICAL))
    ([firing], [resolved]) = receiver.taken("/api/v2/alerts")
    assert firing["labels"] == resolved["labels"]
    assert firing["startsAt"] < resolved["endsAt"] < firing["endsAt"]
    assert receiver.requests[0].headers["authorization"] == "Basic dXNlcjpwYXNz"


def test_apprise_gets_trace_text_as_text(receiver):
    send(notifier(chat=Channel("apprise", f"json://127.0.0.1:{receiver.port}/")), notices())
    firing, resolved = receiver.taken()
    assert (firing["title"], resolved["type"]) == ("Critical: agent.stuck in support", "success")
    text, link = firing["message"].splitlines()
    assert not any(markup in text for markup in ("<", "@", "](", "://", "\x1b"))
    assert link.startswith("https://offrail.example/incidents/")


def test_each_channel_hears_once_when_the_incident_is_grave_enough(receiver):
    sender = notifier(
        chat=Channel(url=receiver.url),
        pager=Channel(url=receiver.url, min_severity=Severity.CRITICAL),
        billing=Channel(url=receiver.url, agents=("billing-*",), about="agents"),
        operators=Channel(url=receiver.url, about="monitor"),
    )
    growing = notices(Severity.WARNING, Severity.CRITICAL)
    assert [sender.channels(notice) for notice in growing] == [["chat"], ["pager"], ["chat", "pager"]]
    assert sender.channels(notices(Severity.WARNING, agent="billing-eu")[0]) == ["chat", "billing"]
    assert sender.channels(notices(Severity.WARNING, kind="monitor.backlog", agent="")[0]) == ["chat", "operators"]


@pytest.mark.parametrize(
    ("kind", "status"), [("webhook", 500), ("webhook", 302), ("alertmanager", 400), ("apprise", 500)]
)
def test_a_failure_is_raised_without_the_url(receiver, kind, status):
    receiver.answer = lambda request: status
    url = f"{'json' if kind == 'apprise' else 'http'}://127.0.0.1:{receiver.port}/secret"
    with pytest.raises(DeliveryError) as raised:
        send(notifier(one=Channel(kind, url)), notices())
    assert "secret" not in str(raised.value)
    assert len(receiver.requests) == 1


@pytest.mark.parametrize(
    ("channel", "cause"),
    [
        (Channel(url_env="UNSET"), "UNSET, which is not set"),
        (Channel(url="slack://a/b/c"), "must start with http"),
        (Channel("apprise", "nonsense"), "does not understand"),
    ],
)
def test_mistakes_show_at_start_up(channel, cause):
    with pytest.raises(ConfigError, match=cause):
        notifier(one=channel)


def test_backoff_doubles_up_to_five_minutes():
    assert [backoff_s(failures) for failures in (1, 2, 3, 9, 10**6)] == [2, 4, 8, 300, 300]


def test_pagerduty_is_triggered_once_and_resolved_by_the_same_key(receiver):
    channel = Channel("pagerduty", f"{receiver.url}/v2/enqueue", secret_env="KEY")
    send(notifier({"KEY": "routing"}, pager=channel), notices(Severity.WARNING, Severity.CRITICAL))
    trigger, resolve = receiver.taken("/v2/enqueue")
    assert resolve == {"routing_key": "routing", "dedup_key": trigger["dedup_key"], "event_action": "resolve"}
    assert (trigger["event_action"], trigger["payload"]["source"]) == ("trigger", "support")
    assert trigger["payload"]["severity"] in ("critical", "error", "warning", "info")


def test_an_apprise_url_of_pagerduty_is_resolved_too(receiver, monkeypatch):
    monkeypatch.setattr(notify, "PAGERDUTY_URL", receiver.url + "/{}enqueue")
    send(notifier(pager=Channel("apprise", "pagerduty://routing@token?region=eu")), notices())
    events = [(event["event_action"], event["routing_key"]) for event in receiver.taken("/eu.enqueue")]
    assert events == [("trigger", "routing"), ("resolve", "routing")]


def test_trace_text_keeps_no_markup_and_no_direction():
    line = notify.inert("*a* _b_ ~c~ ||d|| &lt; # get_order www.page.example \u202eevil\u200f\u2067\U000e0041")
    assert line == "∗a∗ ＿b＿ ∼c∼ ∣∣d∣∣ ＆lt; ＃ get_order www․page.example evil"
