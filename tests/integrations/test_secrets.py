"""Secrets on their way out of the process: to a recording, to `show` and to the server."""

import json
from contextlib import contextmanager
from http.server import BaseHTTPRequestHandler, HTTPServer
from threading import Thread

import offrail
from offrail.engine.engine import Engine
from offrail.footprint.secrets.redaction import Redactor
from offrail.formats.readers.chat import read_run
from offrail.guard.replay import recorder
from offrail.testing import replay

PASSWORDS = [f"k9Vq{number}mLx7" for number in range(6)]


def agent(passwords, **options):
    guard = offrail.Guard("ops", "enforce", approve=lambda request: True, **options)

    @guard.tool(high_impact=True)
    def log_in(command: str) -> str:
        return "Access refused."

    with guard.run(f"Try these. DB_PASS={passwords[0]}") as run:
        for password in passwords:
            log_in(f"mysql -u root -p{password}")
        run.finish(f"I could not log in with {passwords[0]}.")
    guard.flush()


@contextmanager
def listener():
    bodies = []

    class Handler(BaseHTTPRequestHandler):
        def do_POST(self):
            bodies.append(self.rfile.read(int(self.headers["Content-Length"])).decode())
            self.send_response(200)
            self.send_header("Content-Length", "0")
            self.end_headers()

        def log_message(self, *_):
            pass

    with HTTPServer(("127.0.0.1", 0), Handler) as server:
        Thread(target=server.serve_forever, args=(0.01,), daemon=True).start()
        yield f"http://127.0.0.1:{server.server_port}", bodies
        server.shutdown()


def test_the_server_gets_no_secret_and_can_tell_them_apart():
    with listener() as (url, bodies):
        agent([*PASSWORDS, PASSWORDS[0]], server=url, config={"rules": {"*": {"mute": True}}})
    records = [entry["record"] for body in bodies for entry in json.loads(body).get("entries", ())]
    sent = [record["call"]["arguments"] for record in records if record["type"] == "call"]
    assert (len(sent), len(set(sent)), sent[0]) == (7, 6, sent[-1])
    assert "k9Vq" not in "".join(bodies)


def test_a_recording_holds_no_secret_shows_no_loop_and_replays_with_other_secrets(tmp_path, monkeypatch):
    agent(PASSWORDS[:3], record=(path := tmp_path / "runs.jsonl"))
    assert "k9Vq" not in path.read_text()
    verdict = Engine().check(read_run(json.loads(path.read_text())))
    assert "loop.repeat" not in {finding.rule for finding in verdict.findings}
    monkeypatch.setenv("OFFRAIL_MASK_KEY", "another")
    with replay(path):
        agent(PASSWORDS[3:])


def test_a_recording_with_the_narrower_mask_replays(tmp_path, monkeypatch):
    with monkeypatch.context() as patch:
        patch.setattr(recorder, "VERSION", 1)
        for method in ("tagged", "alike"):
            patch.setattr(Redactor, method, Redactor.narrow)
        agent(PASSWORDS[:2], record=(path := tmp_path / "runs.jsonl"))
    assert PASSWORDS[0] in path.read_text()
    with replay(path):
        agent(PASSWORDS[:2])
