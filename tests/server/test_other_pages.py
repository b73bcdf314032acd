"""A page of another origin in a real browser, against a real server with no tokens."""

from playwright.sync_api import sync_playwright

from tests.outside import program
from tests.served import Served

SCRIPT = """async (server) => {
    const body = JSON.stringify({agent: "from-a-page", instance: "one", interval_s: 30});
    await fetch(`${server}/v1/heartbeats`, {method: "POST", mode: "no-cors", body}).catch(() => {});
    return fetch(`${server}/api/v1/agents`).then(() => "read", () => "refused");
}"""


def test_it_can_neither_read_nor_command(tmp_path):
    chromium = program("chromium")
    with Served(tmp_path) as server, sync_playwright() as playwright:
        rules = "--host-resolver-rules=MAP rebound.test 127.0.0.1, MAP * ~NOTFOUND, EXCLUDE 127.0.0.1"
        page = playwright.chromium.launch(executable_path=chromium, args=[rules, "--no-proxy-server"]).new_page()
        # The server under another name is both a rebound host and a foreign origin.
        assert page.goto(f"http://rebound.test:{server.port}/api/v1/agents").status == 403
        assert page.evaluate(SCRIPT, server.url) == "refused"
        assert server.get("/api/v1/agents")["items"] == []
        page.goto(f"{server.url}/api/v1/stats")
        assert page.evaluate(SCRIPT, server.url) == "read"
        assert len(server.get("/api/v1/agents")["items"]) == 1
