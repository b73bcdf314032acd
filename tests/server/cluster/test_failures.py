"""Two receivers and two workers on three NATS nodes and PostgreSQL, with one thing after another going wrong."""

import itertools
import signal
import threading
import time
from contextlib import ExitStack, suppress

import httpx
import pytest

from tests import spans
from tests.receiver import Receiver
from tests.served import Served, until
from tests.server.agreement import assert_agrees_with_check
from tests.servers import Nats, Postgres

pytestmark = [pytest.mark.cluster, pytest.mark.timeout(600)]


class Load(threading.Thread):
    """Sends as an exporter does: each request again, to any receiver, until it is acknowledged."""

    def __init__(self, urls):
        super().__init__(daemon=True)
        self.sent = []
        self.stopping = threading.Event()
        self._urls = itertools.cycle(urls)

    def run(self):
        with httpx.Client(trust_env=False, timeout=10) as client:
            for first in itertools.count(1, 12):
                if self.stopping.is_set():
                    return
                for body, count in spans.mixed_requests(12, first=first, seed=first):
                    self._post(client, "/v1/traces", content=body, headers={"Content-Type": spans.JSON})
                    self.sent.append((body, count))
                    time.sleep(0.4)

    def more(self, requests=6):
        wanted = len(self.sent) + requests
        until(lambda: len(self.sent) >= wanted, 120, "more requests are acknowledged")

    def _post(self, client, path, **options):
        while True:
            with suppress(httpx.TransportError):
                status = client.post(next(self._urls) + path, **options).status_code
                if status == 200:
                    return
                assert status in (429, 503)
            time.sleep(0.1)


def checks_go_on(web):
    """Every partition gets past the present moment."""
    moment = time.time()

    def passed():
        asked, reply = time.time(), web.client.get("/api/v1/health")
        return reply.is_success and asked - reply.json()["lag_s"] > moment + 1

    until(passed, 180, "the workers catch up")


def test_nothing_is_lost_or_doubled(tmp_path):
    with ExitStack() as stack:
        postgres, nats = stack.enter_context(Postgres()), stack.enter_context(Nats(tmp_path))
        pager = stack.enter_context(Receiver())
        config = f'[server.cluster]\npartitions = 4\n[server.alerts.channels.ops]\nurl = "{pager.url}"\n'
        roles = ["ingest", "ingest", "worker", "worker", "web"]
        servers = [
            Served(tmp_path, "--role", role, "--log", nats.urls, db=postgres.url(), config=config) for role in roles
        ]
        for server in servers:
            stack.push(server.launch())  # all at once, so that they race to migrate and to create the stream
        stack.callback(lambda: print(*(server.log.read_text() for server in servers), sep="\n"))  # shown on a failure
        for server in servers:
            until(server.ready)
        *receivers, first, second, web = servers
        assert receivers[0].client.get("/api/v1/runs").status_code == web.traces(b"").status_code == 404

        load = Load([receiver.url for receiver in receivers])
        stack.callback(load.stopping.set)
        load.start()
        until(lambda: web.get("/api/v1/runs")["items"])

        first.kill()
        checks_go_on(web)
        first.start()

        receivers[0].kill()
        load.more()
        receivers[0].start()

        nats.kill(nats.leader("offrail"))
        load.more()
        checks_go_on(web)

        second.process.send_signal(signal.SIGSTOP)
        checks_go_on(web)
        second.process.send_signal(signal.SIGCONT)
        load.more()

        postgres.stop()
        load.more()  # receivers need only the log
        postgres.start()
        until(web.ready)
        checks_go_on(web)

        load.stopping.set()
        load.join(120)
        assert_agrees_with_check(web, load.sent)

        receivers[1].post("/v1/heartbeats", {"agent": "mortal", "instance": "one", "interval_s": 0.5})
        until(lambda: web.get("/api/v1/incidents", agent="mortal", stage="firing")["items"])
        until(lambda: not web.get("/api/v1/health")["undelivered_alerts"])
        assert [incident["kind"] for incident in web.every("/api/v1/incidents", agent="mortal")] == ["agent.offline"]
        # Delivery is at least once, so a notice may repeat, but only under the same id.
        notices = {request.json["id"]: request.json["incident"]["kind"] for request in pager.requests}
        assert list(notices.values()).count("agent.offline") == 1
        assert not any("Traceback" in server.log.read_text() for server in servers)
