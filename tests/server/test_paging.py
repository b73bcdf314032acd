"""From a fault to a delivered alert, through a real server."""

import subprocess

import httpx
import pytest

from tests.outside import free_port, offrail, program
from tests.receiver import Receiver
from tests.served import Served, until

CRASH = {"agent": "worker", "instance": "one", "interval_s": 3600, "exited": True, "exit_code": 3}
BACK = {"agent": "worker", "instance": "one", "interval_s": 3600}


def test_alerts_survive_a_failing_channel_and_a_killed_server(tmp_path):
    with Receiver(lambda request: 500) as hook, Receiver() as chat:
        config = f"""
            [server.alerts.channels]
            hook = {{ url = "{hook.url}", secret_env = "KEY", about = "agents" }}
            chat = {{ url = "json://127.0.0.1:{chat.port}", kind = "apprise", about = "agents" }}
            [server.alerts]
            timeout_s = 3
        """
        with Served(tmp_path, config=config, env={"KEY": "key"}) as server:
            server.post("/v1/heartbeats", CRASH)
            until(lambda: hook.requests and chat.requests)
            server.post("/v1/heartbeats", BACK)
            server.kill()
            hook.answer = lambda request: 200
            server.start()
            until(lambda: len(hook.taken()) == 2)
    assert [alert["status"] for alert in hook.taken()] == ["firing", "resolved"]
    assert hook.taken()[0]["id"] == hook.requests[0].json["id"]
    assert hook.requests[-1].headers["webhook-signature"].startswith("v1,")
    assert chat.taken()[0]["title"] == "Critical: agent.crashed in worker"
    assert f"{server.url}/incidents/" in chat.taken()[0]["message"]


def test_an_overdue_program_is_retried_once_and_then_stopped_for_good(tmp_path):
    with Served(tmp_path, config='[server]\nmode = "enforce"\ntick_s = 0.1\noverdue.deadline_s = 1') as server:
        options = ["--server", server.url, "--interval", 0.2, "--retries", 5]
        done = offrail("run", *options, "sh", "-c", "echo up; sleep 300", timeout=120)
        assert (done.returncode, done.stdout) == (1, "up\nup\n")
        until(lambda: [run["outcome"] for run in server.every("/api/v1/runs")] == ["halted", "halted"])


def test_clients_with_tokens(tmp_path, monkeypatch):
    tokens = {"OFFRAIL_INGEST_TOKEN": "i" * 16, "OFFRAIL_READ_TOKEN": "r" * 16}
    with Served(tmp_path, env=tokens) as server:
        monkeypatch.setenv("OFFRAIL_SERVER", server.url)
        monkeypatch.setenv("OFFRAIL_TOKEN", "i" * 16)
        assert offrail("run", "true").stderr == ""
        assert "read scope" in offrail("status").stderr
        monkeypatch.setenv("OFFRAIL_TOKEN", "r" * 16)
        assert "1 exited cleanly" in offrail("status").stdout


@pytest.mark.cluster
def test_a_real_alertmanager_fires_and_resolves(tmp_path):
    (tmp_path / "alertmanager.yml").write_text("route: {receiver: none}\nreceivers: [{name: none}]\n")
    address = f"127.0.0.1:{free_port()}"
    command = [program("prometheus-alertmanager"), f"--config.file={tmp_path / 'alertmanager.yml'}"]
    command += [f"--storage.path={tmp_path}", f"--web.listen-address={address}", "--cluster.listen-address="]
    config = f'[server.alerts.channels.pager]\nkind = "alertmanager"\nurl = "http://{address}"\nabout = "agents"'

    def alerts():
        try:
            return httpx.get(f"http://{address}/api/v2/alerts", trust_env=False).json()
        except httpx.TransportError:
            return None

    with Served(tmp_path, config=config) as server, subprocess.Popen(command) as alertmanager:
        try:
            server.post("/v1/heartbeats", CRASH)
            (alert,) = until(alerts)
            assert (alert["labels"]["alertname"], alert["labels"]["severity"]) == ("agent.crashed", "critical")
            server.post("/v1/heartbeats", BACK)
            until(lambda: alerts() == [])
        finally:
            alertmanager.terminate()
