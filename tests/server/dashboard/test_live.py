"""Pages follow the server without disturbing the person, and say when they cannot."""

import re

from playwright.sync_api import expect

from offrail.fleet.incidents import Symptom
from offrail.model.wire import Held
from offrail.server.service.fleet_transaction import FleetTransaction
from offrail.store.fleet.incidents import MONITOR_AGENT
from tests.server.dashboard import fleet
from tests.server.dashboard.site import press, refresh


def test_an_empty_fleet_says_how_to_connect_and_then_fills_by_itself(page, rig, site):
    for path in ("/runs", "/incidents", "/quality", "/profiles", "/"):
        assert page.goto(site.url + path).ok
    expect(page.locator("#connect")).to_contain_text(f'offrail.Guard("my-agent", server="{site.url}",')
    page.evaluate("window.sameDocument = true")
    rig.beat()
    expect(page.locator("article.agent")).to_contain_text("IDLE")
    rig.advance(120)
    expect(page.locator("article.agent")).to_contain_text("OFFLINE")
    expect(page.locator("#sections")).to_contain_text("Incidents1 open")
    assert page.evaluate("window.sameDocument")


def test_an_update_keeps_typing_focus_and_open_menus(page, rig, site):
    fleet.send(rig, [fleet.false_success(rig)])
    rig.ship("deploy", Held("a", "drop_table"))
    page.goto(f"{site.url}/incidents")
    page.get_by_label("Reason").click()
    page.keyboard.type("not to")
    rig.advance(1)
    fleet.send(rig, [fleet.looping(rig)])
    refresh(page)
    page.keyboard.type("day")
    expect(page.get_by_label("Reason")).to_have_value("not today")

    row = page.locator(".incident", has_text="claim.false_success")
    row.locator("summary").click()
    rig.advance(1)
    fleet.send(rig, [fleet.looping(rig, "other", "newer-agent")])
    refresh(page)
    expect(page.locator(".incident").first).to_contain_text("newer-agent")
    expect(row.locator("summary")).to_be_focused()
    expect(row.get_by_role("button", name="1 hour")).to_be_visible()


def test_a_page_that_has_lost_the_server_looks_stale_until_it_is_back(page, rig, site):
    fleet.send(rig, [fleet.looping(rig)])
    page.goto(site.url)
    expect(page.locator("#pulse")).to_have_text("Live")
    site.stop()
    expect(page.get_by_role("alert")).to_contain_text(re.compile(r"cannot be reached. What you see is from \d\d:"))
    expect(page).to_have_title(re.compile("^Stale"))
    expect(page.locator("main")).to_have_css("filter", "grayscale(1)")
    press(page, "Acknowledge")
    expect(page.locator("#notices")).to_contain_text("may not have been done")
    site.start()
    expect(page.locator("#pulse")).to_have_text("Live")
    expect(page.locator("#lost")).to_be_empty()
    assert all("net::ERR_" in error for error in page.errors)  # the browser's own note of each failed request
    page.errors.clear()


def test_the_monitors_own_trouble_stands_apart(page, rig, site):
    rig.beat()
    with rig.service.database.write() as connection, FleetTransaction(connection, rig.service, rig.now) as transaction:
        transaction.report(MONITOR_AGENT, Symptom("monitor.deliveries", "pager", "Alerts do not reach pager"))
    rig.now += 300  # with no tick, as when the checks are behind
    page.goto(site.url)
    expect(page.locator("#unwell")).to_contain_text("Its checks are 5 min behind")
    expect(page.locator("article.agent .instance.stale")).to_contain_text("IDLE")
    expect(page.locator("#attention")).to_have_count(0)
    page.locator("#monitor").get_by_role("link", name="Alerts do not reach pager").click()
    expect(page.locator("h1")).to_have_text("offrail itself")


def test_a_long_run_opens_at_its_alarm_and_pages_through_its_steps(page, rig, site):
    run = fleet.Errand(rig, "long", "reader", None, "Read the chapters.")
    for number in range(260):
        chapter = 150 if 150 <= number < 156 else number
        run.call("read", {"chapter": chapter}, f"Chapter {chapter} has {chapter * 7} lines.")
    fleet.finish(rig, run)
    page.goto(f"{site.url}/runs/long")
    expect(page.locator(".step")).to_have_count(100)
    page.locator("#verdict a").click()
    expect(page.locator(".step:target .finding").first).to_contain_text("loop.repeat")
    page.get_by_role("link", name="Later steps").click()
    expect(page.locator("#step-259")).to_be_visible()
    page.get_by_role("link", name="Earlier steps").click()
    expect(page.locator("#steps header")).to_contain_text("Steps 60 to 159 of 260")
