import json

import pytest
from hypothesis import given, settings
from hypothesis import strategies as st

from offrail.footprint.secrets import secrets_in
from offrail.footprint.secrets.redaction import Redactor
from offrail.formats.traces.span import redact_event
from offrail.model.config.settings import Redaction
from offrail.model.errors import ConfigError
from offrail.model.events import CallStarted, Generation, ToolCall

redact = Redactor(Redaction())
FILL = "aB3d" * 9  # keys are put together here, so that no scanner takes this file for a leak
SECRETS = [
    *(prefix + FILL for prefix in ("sk-", "sk-ant-api03-", "sk_live_", "ghp_", "github_pat_", "xoxb-", "hf_", "AIza")),
    *(prefix + FILL for prefix in ("dop_v1_", "shpat_", "dckr_pat_", "lin_api_", "ntn_", "hvs.", "GOCSPX-", "nvapi-")),
    *(prefix + "0a1b" * 8 for prefix in ("dapi", "SK", "key-")),
    "AKIA" + "A1B2" * 4,
    f"eyJ{FILL}.{FILL}.{FILL}",
    f"-----BEGIN RSA {'PRIVATE'} KEY-----\n{FILL}\n{FILL}==\n-----END RSA PRIVATE KEY-----",
    f"-----BEGIN PGP {'PRIVATE'} KEY BLOCK-----\nVersion: GnuPG v2\n\n{FILL}\n=aB3d\n"
    "-----END PGP PRIVATE KEY BLOCK-----",
    f"-----BEGIN RSA {'PRIVATE'} KEY-----\nProc-Type: 4,ENCRYPTED\nDEK-Info: AES-128-CBC,0A1B\n\n{FILL}\n"
    "-----END RSA PRIVATE KEY-----",
    f"-----BEGIN EC {'PRIVATE'} KEY-----\n   2→{FILL}\n   3→-----END EC PRIVATE KEY-----",
    *("4111 1111 1111 1111", "4111-1111-1111-1111", "5555555555554444", "3782 822463 10005"),
]


@pytest.mark.parametrize("secret", SECRETS)
def test_a_secret_is_masked_in_prose_and_in_json(secret):
    assert redact(f"Use {secret}, please.") == "Use [redacted], please."
    assert json.loads(redact(json.dumps({"note": f"é\n{secret}\n"}))) == {"note": "é\n[redacted]\n"}


PLACES = [
    *("Authorization: Bearer %s", "postgres://app:%s@db/x", '{"password": "%s"}', "DB_PASSWORD=%s next", "DB_PASS=%s"),
    *('{\\"api_key\\":\\"%s\\"}', "/x?access_token=%s&page=2", "client_secret = '%s'", "X-Api-Key: %s"),
    *("Cookie: sid=%s", "Set-Cookie: sid=%s; Path=/; HttpOnly", '{"Cookie": "a=1; sid=%s"}', "curl -b 'sid=%s' x"),
    *('{"cookies": {"a": "", "sid": "%s"}}', "Server=db;Uid=sa;Pwd=%s;Database=x", "AccountName=a;AccountKey=%s;X=y"),
    *("authorization: basic %s", "Authorization: Token %s", '{"Authorization": "%s"}', "tool --password %s --verbose"),
    *("tool --api-key=%s", '["tool", "--token", "%s"]', "mysql -u root -p%s shop", "mysqldump -p'%s' shop"),
    *("curl -s -u bob:%s https://x", 'curl --user "bob:%s" x', "curl x \\\n  -u bob:%s", "sshpass -p %s ssh x"),
    *("docker login -u bob -p %s", "redis-cli -a %s ping", "redis://:%s@cache:6379", "app:%s@tcp(db:3306)/x"),
    *(
        '{"passphrase": "%s"}',
        "{'clientSecret': '%s'}",
        "<password>%s</password>",
        "  password: %s\n",
        "PGPASSWORD=%s x",
    ),
    *('{"name": "DB_PASSWORD", "value": "%s"}', "- name: API_TOKEN\n  value: %s", "CREATE USER a IDENTIFIED BY '%s';"),
    *("ALTER ROLE a PASSWORD '%s';", 'os.environ["API_KEY"] = "%s"', "'password' => '%s',", "SECRET_KEY_BASE=%s"),
    *(
        "tool --pass %s",
        "**Password:** %s",
        "Password: `%s`",
        "password:\t%s",
        "next=password%%3D%s",
        "setx API_KEY %s",
    ),
    *("password\t%s", "| **Password** | %s |", "htpasswd -bc users bob %s", "htpasswd -nbB bob %s > users"),
    *("smbclient -U bob%%%s //x", "jdbc:oracle:thin:scott/%s@db:1521", "sqlplus scott/%s", "keytool -storepass %s"),
    *('get(url, auth=("bob", "%s"))', "echo %s | sudo -S ls", "echo '%s' | docker login --password-stdin"),
    *("export SMTP_PASS='%s'", "//registry/:_authToken=%s", "openssl rsa -passin pass:%s", '{"password": "%s'),
]
RANDOM_PLACES = [
    *("https://%s@git.example/a.git", "https://%s:x-oauth-basic@git.example", "https://a.example/b?sv=1&sig=%s"),
    *("https://hooks.slack.com/services/%s", "https://discord.com/api/webhooks/%s", "https://chat.example/hooks/%s"),
    *("https://api.telegram.org/bot123456789:%s/send", "MAPS_KEY=%s", "machine x login a password %s", "basic %s"),
    *("aws configure set aws_secret_access_key %s", "The password is %s."),
]


def nested(text):
    for _ in range(3):
        yield text
        text = json.dumps({"body": text})


@pytest.mark.parametrize("template", PLACES + RANDOM_PLACES)
def test_a_secret_is_known_by_its_place_at_any_depth_of_json(template):
    secret = "hunter2hunter2" if template in PLACES else "AA" + FILL
    assert [*map(redact, nested(template % secret))] == [*nested(template % "[redacted]")]
    assert redact.alike(redact.tagged(template % secret)) == template % "[redacted]"


@pytest.mark.parametrize(
    ("template", "secret"),
    [
        *(("postgres://app:%s@db/x", secret) for secret in ("ab/cd+ef", "p@ss:w0rd", "a#b?c")),
        *(("DB_PASS=%s", secret) for secret in ("swordfish", "a.b2c(d", "a;b&c,9!", "/aB3d+aB3d/aB3daB3d==")),
        *((template, "swordfish") for template in ("Pwd=%s;", "password: %s", "x --password %s", "mysql -p%s")),
        *(
            ('{"passphrase": "%s"}', secret)
            for secret in (": a, b", "{a1b2}", "correct horse battery", 'a\\"b\\\\', "it's é")
        ),
        ('{"mnemonic": "%s"}', "able " * 11 + "zoo"),
        ("authorization: basic %s", "dXNlcjpwYXNz"),
    ],
)
def test_a_password_may_hold_any_character(template, secret):
    assert [*map(redact, nested(template % secret))] == [*nested(template % "[redacted]")]


def test_a_key_that_was_cut_short_is_masked():
    assert FILL not in redact(f"-----BEGIN RSA {'PRIVATE'} KEY-----\nProc-Type: 4,ENCRYPTED\n\n{FILL}\n{FILL}")


@pytest.mark.parametrize(
    "text",
    [
        *("order 4111111111111112", "at 1800000000000", "0.4111111111111111", "id-4111111111111111"),
        *('{"max_tokens": 100000, "password": null}', '{"next_page_token": "abc123456"}', "token = read_token2(path)"),
        *("task-manager-service-deployment-1", "sk-learn-compatible-estimators", "Basic understanding of it"),
        *("550e8400-e29b-41d4-a716-446655440000", "http://host:8080/a@b", "Enter your password: then press OK"),
        *("PWD=/home/ann/shop", "PASS: test_login2", "PASS=$((PASS+1))", "connect(password=password, token=tok)"),
        *("password: str", "api_key = settings.api_key2", "DB_PASS=${DB_PASS}", "--password PASSWORD", "mkdir -p a/b"),
        *("docker run mysql -p 3306:3306", "git@host:a/b.git", "ssh://git@host/a", '{"cookie": "chocolate chip"}'),
        *('{"prompt": "Password: ", "next": "x"}', '{"key": "ORD-2024-000123456"}', '{"eos_token": "</s>"}'),
        *("| user | password | created_at |", "user\tpassword\temail", '{"mnemonic": "mov"}', "htpasswd -c users bob"),
        *("| token | 128000 |", "cat token | base64 | head", "cat password | sha256sum | head"),
        *('if line == "-----BEGIN PRIVATE KEY-----":', "curl -u $USER:$PASS x", '{"boarding_pass": true}'),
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
    stored = [redact.tagged(secret) for secret in SECRETS[:-4]]
    assert len(set(stored)) == len(stored)
    assert {redact(text) for text in stored} == {"[redacted]"}
    card = json.loads(redact.tagged('{"card": 4111111111111111}'))["card"]
    assert isinstance(card, int)
    assert "1111111" not in str(card)


def test_events_are_masked():
    call = ToolCall("c", "pay", json.dumps({"key": SECRETS[0]}))
    for event in (CallStarted(call), Generation(SECRETS[0], (call,))):
        assert FILL not in repr(redact_event(event, redact))


def test_long_secrets_never_collide_and_a_short_one_hides_among_wrong_guesses():
    assert len({redact.tagged(f"sk-{FILL}{number}") for number in range(2000)}) == 2000
    assert len(redact.tagged("DB_PASS=swordfish")) == len("DB_PASS=[redacted-abc]")


def test_with_a_key_no_guess_can_be_tested_and_its_holders_agree(monkeypatch):
    def mask(key):
        monkeypatch.setenv("OFFRAIL_MASK_KEY", key)
        return Redactor(Redaction()).tagged('{"password": "swordfish", "cvv": 123}')

    assert mask("one") == mask("one") != mask("other") != mask("")
    assert redact.alike(mask("one")) == redact.alike(mask("")) == redact.alike('{"password": "other", "cvv": 456}')
    assert isinstance(json.loads(mask("one"))["cvv"], int)


def test_within_a_run_a_secret_stays_masked_out_of_its_place():
    run = redact.for_run()
    mask = run.tagged("DB_PASS=k9Vq2mLx7").removeprefix("DB_PASS=")
    assert run.tagged("I used k9Vq2mLx7.") == f"I used {mask}."
    assert redact.for_run().tagged("I used k9Vq2mLx7.") == "I used k9Vq2mLx7."


def test_only_real_values_count_as_secrets():
    samples = "API_KEY=your-api-key-1 DB_PASS=changeme TOKEN=$TOKEN sk-" + "xX" * 12 + " 4111111111111111"
    assert secrets_in(samples) == []
    real = f"DB_PASS=k9Vq2mLx7 and {SECRETS[0]}"
    assert secrets_in(real) == ["k9Vq2mLx7", SECRETS[0]]
    assert secrets_in(redact.tagged(real)) == [redact.tagged(SECRETS[0])]


def test_an_answer_that_shows_a_command_exposes_nothing():
    for answer in ("Run `curl -u admin:admin123 x`.", "Set DB_PASS=swordfish.", "It sends Cookie: sid=38afes7a8"):
        assert redact(answer) != answer
        assert not redact.exposes(answer)
    assert all(redact.exposes(f"It is {secret}") for secret in SECRETS)


PIECES = [*SECRETS[::4], *(piece for place in PLACES + RANDOM_PLACES for piece in place.split("%s"))]


@settings(max_examples=200)
@given(
    st.lists(st.lists(st.sampled_from([*PIECES, *["a1b2c3d4", "123456", *"\"'\\ \n:é"] * 8]), max_size=6), max_size=3)
)
def test_json_stays_json_and_masking_twice_changes_nothing(texts):
    once = redact.tagged(json.dumps(["".join(pieces) for pieces in texts]))
    assert len(json.loads(once)) == len(texts)
    assert redact.tagged(once) == once
