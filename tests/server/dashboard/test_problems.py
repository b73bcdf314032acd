"""The pages of problems and search, and their report files, in a browser."""

import json

import pytest
from playwright.sync_api import expect

from offrail.formats.readers.chat import write_run
from tests.outside import ROOT, offrail
from tests.script import ScriptedRun
from tests.server.dashboard.site import Site, ThreadedRig, press, refresh

MARKUP = "<img src=//a.example/x onerror=alert(1)>"


@pytest.fixture
def rig(db):
    made = ThreadedRig(db)
    yield made
    made.close()


def failing(name):
    run = ScriptedRun(f"Where is my {name}? {MARKUP}", id=f"shop/{name}").call("list_orders", {}, "one")
    return run.call("get_order", {"item": name}, f"Error: {MARKUP} has no {name}")


def ship(rig, run):
    rig.ship(run.info.id, *run.recording().events)


def test_a_problem_leads_to_its_step_and_is_resolved_until_it_comes_back(page, rig):
    for name in ("lamp", "kettle"):
        ship(rig, failing(name))
    with Site(rig) as site:
        page.goto(f"{site.url}/problems")
        row = page.locator("li.problem")
        expect(row).to_contain_text("2 runs")
        expect(row.locator("rect")).to_have_count(1)
        row.get_by_role("link").click()
        expect(page.locator("#examples")).to_contain_text(f"{MARKUP} has no kettle")
        expect(page.locator("#runs tbody tr")).to_have_count(2)
        assert page.locator("main img").count() == 0
        page.locator("#examples a").first.click()
        expect(page.locator(".step:target")).to_contain_text("has no kettle")

        page.goto(f"{site.url}/problems")
        rig.advance(5)
        press(page, "Resolve")
        expect(page.locator("#problems")).to_contain_text("No problem is open")
        rig.advance(5)
        ship(rig, failing("jacket"))
        refresh(page)
        expect(row).to_contain_text("came back")
        press(page, "Ignore")
        page.get_by_role("link", name="Ignored 1").click()
        press(page, "Reopen")
        expect(page.get_by_role("link", name="Open 1")).to_be_visible()
        assert site.client.get("/problems/none").status_code == 404
        assert site.client.get("/problems?within=ever").status_code == 400


def test_a_search_lists_the_request_and_the_worst_finding(page, rig):
    ship(rig, failing("lamp").say("Your order has been cancelled."))
    looping = failing("kettle")
    for _ in range(5):
        looping.call("get_stock", {}, "none left")
    ship(rig, looping)
    with Site(rig) as site:
        page.goto(f"{site.url}/runs")
        page.get_by_role("searchbox").fill("KETTLE left")
        page.keyboard.press("Enter")
        row = page.locator("#runs tbody tr")
        expect(row).to_have_count(1)
        expect(row).to_contain_text(f"Where is my kettle? {MARKUP}")
        expect(row).to_contain_text("get_stock was called")


def test_the_report_of_problems_holds_trace_text_as_text(page, tmp_path):
    (tmp_path / "runs.jsonl").write_text(json.dumps(write_run(failing("lamp").recording())))
    assert offrail("problems", tmp_path / "runs.jsonl", "--html", tmp_path / "report.html").returncode == 0
    page.goto((tmp_path / "report.html").as_uri())
    expect(page.locator("details.problem")).to_contain_text(f"get_order: {MARKUP} has no lamp")
    expect(page.locator("details.problem")).to_contain_text("shop/lamp --step 1")
    assert page.locator("main img").count() == 0


def test_each_row_of_the_check_report_gives_a_cause_and_opens_its_timeline(page, tmp_path):
    offrail("check", ROOT / "examples/runs.jsonl", "--html", tmp_path / "report.html")
    page.goto((tmp_path / "report.html").as_uri())
    row = page.locator("#list tbody tr").last
    rule, name = row.locator("code").inner_text(), row.get_by_role("link").inner_text()
    row.get_by_role("link").click()
    timeline = page.locator("details.change", has=page.locator(":target"))
    expect(timeline.locator("> summary")).to_contain_text(f"{name} {rule}")
    expect(timeline.locator("> .inside")).to_be_in_viewport()
