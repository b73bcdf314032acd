import json

import pytest
from hypothesis import given
from hypothesis import strategies as st

from offrail.footprint.redaction import Redactor
from offrail.formats.traces.span import redact_event
from offrail.model.config.settings import Redaction
from offrail.model.errors import ConfigError
from offrail.model.events import CallStarted, Generation, ToolCall

redact = Redactor(Redaction())
FILL = "aB3d" * 9  # keys are put together here, so that no scanner takes this file for a leak
SECRETS = [
    *(prefix + FILL for prefix in ("sk-", "sk-ant-api03-", "sk_live_", "ghp_", "github_pat_", "xoxb-", "hf_", "AIza")),
    "AKIA" + "A1B2" * 4,
    f"eyJ{FILL}.{FILL}.{FILL}",
    f"-----BEGIN RSA {'PRIVATE'} KEY-----\n{FILL}\n{FILL}==\n-----END RSA PRIVATE KEY-----",
    *("4111 1111 1111 1111", "4111-1111-1111-1111", "5555555555554444", "3782 822463 10005"),
]


@pytest.mark.parametrize("secret", SECRETS)
def test_a_secret_is_masked_in_prose_and_in_json(secret):
    assert redact(f"Use {secret}, please.") == "Use [redacted], please."
    assert json.loads(redact(json.dumps({"note": f"é\n{secret}\n"}))) == {"note": "é\n[redacted]\n"}


@pytest.mark.parametrize(
    "template",
    [
        *("Authorization: Bearer %s", "postgres://app:%s@db/x", '{"password": "%s"}', "DB_PASSWORD=%s next"),
        *('{\\"api_key\\":\\"%s\\"}', "/x?access_token=%s&page=2", "client_secret = '%s'", "X-Api-Key: %s"),
    ],
)
def test_a_secret_is_known_by_its_place(template):
    assert redact(template % "hunter2hunter2") == template % "[redacted]"


@pytest.mark.parametrize(
    "text",
    [
        *("order 4111111111111112", "at 1800000000000", "0.4111111111111111", "id-4111111111111111"),
        *('{"max_tokens": 100000, "password": null}', '{"next_page_token": "abc123456"}', "token = read_token2(path)"),
        *("task-manager-service-deployment-1", "sk-learn-compatible-estimators", "Basic understanding of it"),
        *("550e8400-e29b-41d4-a716-446655440000", "http://host:8080/a@b", "Enter your password: then press OK"),
    ],
)
def test_look_alikes_are_left(text):
    assert redact(text) == text


def test_own_patterns_and_the_switch():
    text = f"EMP-1234 {SECRETS[0]}"
    assert Redactor(Redaction(patterns=(r"EMP-\d+", "red|x*")))(text) == "[redacted] [redacted]"
    assert Redactor(Redaction(enabled=False, patterns=("EMP",)))(text) == text
    with pytest.raises(ConfigError, match=r"redact\.patterns"):
        Redactor(Redaction(patterns=("(",)))


def test_stored_text_keeps_secrets_apart_and_json_whole():
    stored = [redact.tagged(secret) for secret in SECRETS[:12]]
    assert len(set(stored)) == len(stored)
    assert {redact(text) for text in stored} == {"[redacted]"}
    card = json.loads(redact.tagged('{"card": 4111111111111111}'))["card"]
    assert isinstance(card, int)
    assert "1111111" not in str(card)


def test_events_are_masked():
    call = ToolCall("c", "pay", json.dumps({"key": SECRETS[0]}))
    for event in (CallStarted(call), Generation(SECRETS[0], (call,))):
        assert FILL not in repr(redact_event(event, redact))


@given(st.lists(st.sampled_from([*SECRETS, "password=", "Bearer ", "a1b2c3d4", '"', "\\", " ", "\n", ":"]), max_size=6))
def test_json_stays_json_and_masking_twice_changes_nothing(pieces):
    once = redact.tagged(json.dumps({"text": " ".join(pieces)}))
    assert set(json.loads(once)) == {"text"}
    assert redact.tagged(once) == once
