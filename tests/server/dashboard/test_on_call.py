"""A press does what was read, and a page promises only what can be done."""

import pytest
from playwright.sync_api import expect

from offrail.model.events import CallStarted, Prompt, ToolCall
from offrail.model.findings import Finding, Severity
from offrail.model.wire import Found, Held
from tests.server.dashboard.site import press, refresh
from tests.spans import healthy, trace_id

START = Prompt("user", "Do the task.")


def hold(rig, *tools):
    for tool in tools:
        rig.ship(tool, START, Held(tool, tool, "{}"), interval_s=10)
        rig.advance(1)


def alarm(rig, *rules):
    for rule in rules:
        rig.ship(rule, START, Found(Finding(rule, rule, 0, Severity.CRITICAL, "exact", f"{rule} fired")))
        rig.advance(1)


def waiting(rig):
    return sorted(item["tool"] for item in rig.items("/holds"))


def middle(locator):
    box = locator.bounding_box()
    return box["x"] + box["width"] / 2, box["y"] + box["height"] / 2


def click_twice(page, name):
    place = middle(page.get_by_role("button", name=name, exact=True).first)
    for _ in range(2):
        page.mouse.click(*place)
        page.wait_for_selector("body:not(.busy)", state="attached")


def test_a_second_click_approves_no_other_call(page, rig, site):
    hold(rig, "refund", "wire")
    page.goto(f"{site.url}/incidents")
    click_twice(page, "Approve")
    assert waiting(rig) == ["wire"]
    page.locator(".hold").get_by_role("button", name="Deny").click()
    expect(page.locator("#notices")).to_contain_text("The call of wire is denied.")


def test_a_second_click_resolves_no_other_incident_and_the_first_is_reopened(page, rig, site):
    alarm(rig, "loop.repeat", "spiral.errors")
    page.goto(f"{site.url}/incidents")
    click_twice(page, "Resolve")
    assert rig.incidents() == ["loop.repeat"]
    page.get_by_role("link", name="See or reopen it").click()
    press(page, "Reopen")
    press(page, "Reopen now")
    assert rig.incidents("firing") == ["loop.repeat", "spiral.errors"]


@pytest.mark.parametrize("change", ["answered elsewhere", "a new incident", "a new call"])
def test_a_refresh_moves_nothing_under_the_pointer(page, rig, site, change):
    hold(rig, "refund")
    alarm(rig, "loop.repeat")
    page.goto(f"{site.url}/incidents")
    button = page.locator(".incident", has_text="loop.repeat fired").get_by_role("button", name="Resolve")
    button.hover()
    place = middle(button)
    if change == "answered elsewhere":
        rig.post(f"/holds/{rig.items('/holds')[0]['id']}/deny")
    else:
        (alarm if change == "a new incident" else hold)(rig, "spiral.errors")
    for _ in range(2):
        refresh(page)
        assert middle(button) == pytest.approx(place, abs=1)


def test_the_focus_stays_near_and_passes_to_no_other_button(page, rig, site):
    alarm(rig, "loop.repeat", "spiral.errors")
    page.goto(f"{site.url}/incidents")
    page.get_by_role("button", name="Resolve").first.press("Enter")
    expect(page.locator(".incident", has_text="loop.repeat fired")).to_be_focused()
    refresh(page)
    expect(page.locator(".incident")).to_be_focused()


def test_an_action_that_gets_no_answer_does_not_leave_the_page_live(page, rig, site):
    alarm(rig, "loop.repeat")
    page.goto(f"{site.url}/incidents")
    page.evaluate("window.fetch = (_, { method }) => method ? new Promise(() => {}) : Promise.reject(); null")
    page.get_by_role("button", name="Resolve").click()
    expect(page.locator("#pulse")).to_have_text("Stale")
    expect(page.locator("#notices")).to_contain_text("may not have been done")


def test_on_a_phone_the_message_covers_only_the_bar(page, rig, site):
    alarm(rig, "loop.repeat", "spiral.errors", "loop.cycle", "loop.retry")
    page.set_viewport_size({"width": 375, "height": 600})
    page.goto(f"{site.url}/incidents")
    page.get_by_role("button", name="Acknowledge").last.click()
    notice, bar = page.locator(".notice").bounding_box(), page.locator(".top").bounding_box()
    assert bar["y"] == notice["y"] == 0
    assert notice["height"] <= bar["height"]


def test_a_dead_agents_call_comes_with_a_warning(rig, site):
    hold(rig, "wire")
    assert "Approve anyway" not in site.client.get("/incidents").text
    rig.advance(60)
    assert "The process that asked is offline." in site.client.get("/incidents").text


def test_a_halt_is_offered_only_where_it_works(rig, site):
    rig.ship("watched", START, instance="watching", halts=False)
    rig.ship("guarded", START, CallStarted(ToolCall("1", "wire", "{}")), instance="enforcing", halts=True)
    rig.traces([span for span in healthy(1) if span.get("parentSpanId")], instance="tracing")
    for run, why in (("watched", "only watches"), (trace_id(1), "OpenTelemetry only sends")):
        text = site.client.get(f"/runs/{run}").text
        assert why in text
        assert "Halt run" not in text
    assert "Halt run" in site.client.get("/runs/guarded").text
    assert site.client.get("/?agent=shop").text.count("Halt now") == 1
    rig.post("/runs/guarded/halt")
    assert "cannot be interrupted" in site.client.get("/runs/guarded").text


def test_an_unconfirmed_halt_of_an_instance_is_shown_and_withdrawn(page, rig, site):
    rig.ship("run", START, interval_s=10, halts=True)
    rig.post("/instances/halt", agent="shop", instance="one")
    page.goto(site.url)
    expect(page.locator(".instance[data-key=one]")).to_contain_text("halt requested")
    press(page, "Withdraw")
    assert rig.beat() == []


def test_the_fleet_page_counts_what_it_leaves_out_and_names_a_twin(rig, site):
    alarm(rig, "loop.repeat", "spiral.errors", "loop.cycle", "loop.retry", "loop.search")
    rig.traces(healthy(1), service="checkout", instance="one")
    text = site.client.get("/").text
    assert ">2 more<" in text
    assert "This instance also reports as <b>shop</b>" in text
