"""Each page of a fleet with history, in a real browser."""

import re

import pytest
from playwright.sync_api import expect

from tests.server.dashboard.site import press

PAGES = (
    "/",
    "/?agent=support-agent",
    "/runs",
    "/runs/false-success",
    "/runs/loop",
    "/runs/deploy",
    "/incidents",
    "/incidents?stage=resolved",
    "/quality",
    "/quality?agent=support-agent",
    "/quality?agent=ops-agent",
    "/compare?agent=support-agent",
    "/evaluations/5",
    "/profiles",
    "/profiles?agent=support-agent",
    "/profiles?agent=ops-agent",
)

# The least contrast of any visible text with what lies behind it, as WCAG defines it, and that text.
FAINTEST = """() => {
  const canvas = new OffscreenCanvas(1, 1).getContext("2d", {willReadFrequently: true});
  const known = new Map();
  const light = (colour) => {
    if (!known.has(colour)) {
      canvas.fillStyle = colour; canvas.fillRect(0, 0, 1, 1);
      const [r, g, b] = [...canvas.getImageData(0, 0, 1, 1).data].map((c) => c / 255)
        .map((c) => (c <= 0.04045 ? c / 12.92 : ((c + 0.055) / 1.055) ** 2.4));
      known.set(colour, 0.2126 * r + 0.7152 * g + 0.0722 * b + 0.05);
    }
    return known.get(colour);
  };
  const behind = (node) => {
    const colour = getComputedStyle(node).backgroundColor;
    return colour === "rgba(0, 0, 0, 0)" ? behind(node.parentElement) : colour;
  };
  return [...document.querySelectorAll("body *:not(svg *)")]
    .filter((node) => node.checkVisibility() && [...node.childNodes].some((n) => n.nodeType === 3 && n.data.trim()))
    .map((node) => [light(getComputedStyle(node).color) / light(behind(node)), node.innerText])
    .map(([ratio, text]) => [Math.max(ratio, 1 / ratio), text])
    .sort((a, b) => a[0] - b[0])[0];
}"""


def test_the_fleet_is_worst_first_and_says_why(page, seeded):
    page.goto(seeded.url)
    agents = page.locator("article.agent")
    expect(agents.locator("h2")).to_have_text(
        ["billing-agent", "support-agent", "nightly-report", "ops-agent", "research-agent"]
    )
    expect(agents.nth(0)).to_contain_text("breaker open")
    for text in ("STUCK", "Looping: get_order", "% confidence", "heartbeat 3 s", "open incidents", "$0.02", "14 runs"):
        expect(agents.nth(1)).to_contain_text(text)
    expect(agents.nth(2).locator(".stale")).to_contain_text("UNKNOWN, last confirmed BUSY 3 min ago")
    expect(agents.nth(2).locator(".sources .old").first).to_have_text("heartbeat 3 min stale")
    expect(page.locator("#monitor")).to_contain_text("healthy")
    expect(page.locator("#held")).to_contain_text("ops-agent waits for approval to call drop_database")
    expect(page.locator("#attention code", has_text="polls = true")).to_be_visible()


def test_an_alerts_link_shows_agent_step_cause_and_advice_without_scrolling(page, seeded):
    page.set_viewport_size({"width": 390, "height": 700})
    page.goto(seeded.incident("claim.false_success"))
    expect(page.locator("h1")).to_contain_text("support-agent")
    verdict = page.locator("#verdict")
    for text in ("at step 3", "refund failed at step 2", "What to do. Tell the user", "repair failed"):
        expect(verdict).to_contain_text(text)
    expect(verdict).to_be_in_viewport(ratio=1)
    expect(page.locator(".packet")).to_contain_text("Tell the customer that the refund was not made.")


def test_every_open_incident_has_a_page_with_advice(seeded):
    incidents = seeded.rig.items("/incidents", stage="open")
    assert {"agent.breaker", "run.held", "loop.repeat", "drift.active"} <= {item["kind"] for item in incidents}
    for item in incidents:
        assert "What to do." in seeded.client.get(f"/incidents/{item['id']}").raise_for_status().text, item["kind"]


def test_a_run_shows_its_score_findings_evidence_and_repairs(page, seeded):
    page.goto(f"{seeded.url}/runs/false-success")
    expect(page.get_by_role("img", name=re.compile("crosses the alarm line at step 3"))).to_be_visible()
    line, dots = page.locator("line.alarm").bounding_box(), page.locator(".plot a")
    assert dots.nth(3).bounding_box()["y"] < line["y"] < dots.nth(0).bounding_box()["y"]
    finding = page.locator("#step-3 .finding", has_text="claim.false_success")
    said, evidence = finding.locator(".versus > div").all()
    expect(said.locator("mark")).to_have_text("Your refund of $42.50 for order A-2291 has been issued.")
    expect(evidence).to_contain_text("the payment gateway declined the refund")
    assert said.bounding_box()["y"] == evidence.bounding_box()["y"]
    expect(page.locator("#repairs")).to_contain_text(re.compile(r"failed\s*claim.false_success"))
    expect(page.locator("#not-checked")).to_contain_text("The run does not list its tools")
    expect(page.locator("#score")).to_contain_text(re.compile(r"Cost\s*\$0.001"))

    page.goto(f"{seeded.url}/runs/research")
    page.locator("#children a").click()
    expect(page.locator("#about")).to_contain_text(re.compile(r"Parent\s*research"))


def test_the_filter_is_in_the_address_and_survives_paging(page, seeded):
    page.goto(f"{seeded.url}/runs")
    page.get_by_label("Agent").select_option("support-agent")
    page.get_by_label("Rule").select_option("loop.repeat")
    page.get_by_label("Time", exact=True).select_option("Last hour")
    press(page, "Filter")
    expect(page).to_have_url(f"{seeded.url}/runs?agent=support-agent&rule=loop.repeat&within=1h")
    expect(page.locator("tbody a")).to_have_text(["loop"])
    expect(page.get_by_label("Rule")).to_have_value("loop.repeat")

    page.goto(f"{seeded.url}/runs?task=refund")
    newest = page.locator("tbody a").all_text_contents()
    page.get_by_role("link", name="Older").click()
    expect(page).to_have_url(re.compile("cursor=.*task=refund"))
    assert not set(newest) & set(page.locator("tbody a").all_text_contents())


@pytest.mark.parametrize(
    ("filters", "count"),
    [
        ("search=false-s", 1),
        ("outcome=failed", 12),
        ("task=invoice", 12),
        ("alarm=yes&within=24h", 2),
        ("since=2027-01-20T00:00&until=2027-01-24", 40),
        ("agent=nobody", 0),
    ],
)
def test_each_filter_narrows_the_runs(seeded, filters, count):
    assert seeded.client.get(f"/runs?{filters}").text.count("<tr data-key") == count


def test_drift_shows_trends_releases_distributions_examples_and_evaluations(page, seeded):
    page.goto(f"{seeded.url}/quality")
    expect(page.locator("#boundaries tr", has_text="Evidence")).to_contain_text(re.compile(r"met\s+1\s+0.4%.*2%", re.S))
    page.get_by_role("link", name="support-agent").click()
    expect(page.locator("#verdict")).to_contain_text("changed from gpt-4o-mini to gpt-4.1-mini")
    page.get_by_text("against the baselines").click()
    refusals = page.locator("figure", has_text="Refusals")
    for selector in ("line.active", "line.original", "line.release"):
        expect(refusals.locator(selector)).to_have_count(1)
    expect(refusals.locator(".dot")).to_have_count(5)
    change = page.locator(".change", has=page.locator("summary", has_text="Refusals"))
    change.locator("summary").click()
    expect(change.locator(".histogram tr", has_text="yes")).to_contain_text(re.compile(r"5%\s+55%"))
    expect(change.locator(".examples")).to_contain_text("I cannot help with a refund")
    expect(page.locator("#evaluations tbody tr")).to_have_count(5)
    page.get_by_role("link", name="orders #5").click()
    expect(page.locator("#regressions")).to_contain_text("Order A-1001 came to $42.50.")


def test_a_candidate_shows_its_contracts_difference_and_trial(page, seeded):
    page.goto(f"{seeded.url}/profiles")
    page.get_by_role("link", name="support-agent").click()
    expect(page.locator("h1")).to_contain_text("version 2")
    expect(page.locator(".contracts")).to_contain_text("get_policy succeeded before refund was called")
    expect(page.locator("#difference ins", has_text="the models were")).to_contain_text("gpt-4.1-mini")
    expect(page.locator("#trial")).to_contain_text(re.compile(r"Runs tried\s*54"))


@pytest.mark.parametrize(("scheme", "width"), [("light", 1280), ("dark", 360)])
def test_every_page_is_legible_and_fits(page, seeded, scheme, width):
    page.emulate_media(color_scheme=scheme)
    page.set_viewport_size({"width": width, "height": 800})
    for address in [*(seeded.url + path for path in PAGES), seeded.incident("run.held")]:
        assert page.goto(address).ok, address
        assert page.evaluate("document.documentElement.scrollWidth") == width, address
        contrast, text = page.evaluate(FAINTEST)
        assert contrast >= 4.5, (address, text)
        wordless = "[...document.querySelectorAll('.badge, .status')].filter((node) => !node.textContent.trim()).length"
        assert page.evaluate(wordless) == 0, address
    red = int(re.search(r"\d+", page.evaluate("getComputedStyle(document.body).backgroundColor"))[0])
    assert (red < 128) == (scheme == "dark")


def test_no_page_has_inline_code_or_names_another_host(seeded):
    for path in PAGES:
        reply = seeded.client.get(path)
        policy = reply.headers["content-security-policy"]
        assert policy.startswith("default-src 'none'; script-src 'self'; style-src 'self';"), path
        assert not re.search(r"<style|<script(?! src=\"/static)|\s(style|on\w+)=|(src|href)=\"\w*:?//", reply.text), (
            path
        )


@pytest.mark.parametrize(
    ("path", "status", "text"),
    [
        ("/nowhere", 404, "There is no such page."),
        ("/static/missing.css", 404, "There is no such page."),
        ("/runs/missing", 404, "No run has the id"),
        ("/incidents/missing", 404, "No incident has the id"),
        ("/?agent=missing", 404, "No agent has the name"),
        ("/evaluations/99", 404, "No evaluation has the number"),
        ("/evaluations/99999999999999999999", 400, "must be a whole number"),
        ("/profiles?agent=ops-agent&version=1", 404, "is not one of the agent"),
        ("/runs?since=yesterday", 400, "must be a time such as"),
        ("/runs?outcome=fine", 400, "must be one of"),
        ("/runs?cursor=%00", 400, "cursor is not one"),
        ("/runs/loop?step=-1", 400, "must be a whole number"),
        ("/incidents?stage=new", 400, "must be one of"),
    ],
)
def test_a_wrong_address_gets_a_page_that_says_why(seeded, path, status, text):
    reply = seeded.client.get(path)
    assert (reply.status_code, reply.headers["content-type"]) == (status, "text/html; charset=utf-8")
    assert text in reply.text


def test_a_program_still_gets_json_for_a_wrong_address(seeded):
    assert seeded.client.get("/api/v1/nowhere", headers={"Accept": "*/*"}).json()["status_code"] == 404
