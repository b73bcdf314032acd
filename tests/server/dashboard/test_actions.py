"""Each button, pressed in a real browser."""

import os
import random
import re
import subprocess
import sys

from playwright.sync_api import expect

from offrail.fleet.drift.weeks import WEEK_S
from offrail.model.errors import InputError
from offrail.model.wire import Confirmed, Held
from offrail.server.service.panel import Button, Panel, Pressed
from tests.served import Served
from tests.server.dashboard import fleet
from tests.server.dashboard.site import press, refresh


def stages(rig):
    return [item["stage"] for item in rig.items("/incidents")]


def healthy(rig, count, name="healthy", **options):
    dice = random.Random(name)
    fleet.finish(rig, *(fleet.refund(rig, f"{name}-{n}", dice, **options) for n in range(count)), interval_s=None)


def test_an_incident_is_acknowledged_muted_and_resolved(page, rig, site):
    fleet.send(rig, [fleet.looping(rig)])
    page.goto(site.incident("loop.repeat"))
    press(page, "Acknowledge")
    expect(page.locator("#heading")).to_contain_text("acknowledged")
    press(page, "Mute")
    press(page, "1 day")
    expect(page.locator("#notices")).to_contain_text("loop.repeat is muted for this agent for 24")
    assert rig.items("/incidents")[0]["muted_until"] == rig.now + 86_400
    press(page, "Unmute")
    assert stages(rig) == ["acknowledged"]
    page.goto(f"{site.url}/incidents")
    press(page, "Resolve")
    expect(page.locator("#incidents")).to_contain_text("No incident is open.")
    assert stages(rig) == ["resolved"]


def test_held_calls_are_approved_and_denied_and_enter_does_neither(page, rig, site):
    rig.ship("deploy", Held("a", "drop_table", '{"name": "tmp"}'))
    rig.advance(1)
    rig.ship("deploy", Held("b", "drop_database", '{"name": "production"}'))
    page.goto(f"{site.url}/incidents")
    expect(page.locator(".hold .block")).to_have_text(['{"name": "tmp"}', '{"name": "production"}'])
    page.get_by_label("Reason").last.fill("not that one")
    page.keyboard.press("Enter")
    press(page, "Approve")
    expect(page.locator(".hold")).to_have_count(1)
    press(page, "Deny")
    answers = {each["hold"]: (each.get("approved", False), each.get("reason", "")) for each in rig.beat()}
    assert answers == {"a": (True, ""), "b": (False, "not that one")}


def test_a_halt_is_requested_until_the_agent_confirms(page, rig, site):
    run = fleet.looping(rig)
    fleet.send(rig, [run])
    page.goto(f"{site.url}/runs/loop")
    press(page, "Halt run")
    page.get_by_label("Reason").fill("it is looping")
    press(page, "Halt now")
    expect(page.locator("#heading")).to_contain_text("halt requested")
    [halt] = rig.beat(fleet.SUPPORT, "support-1")
    assert (halt["run"], halt["reason"]) == ("loop", "it is looping")
    rig.ship(run.info, Confirmed(halt["id"]), instance="support-1")
    expect(page.locator("#orders")).to_contain_text("confirmed")


def test_an_instance_is_halted_and_a_breaker_closed(page, rig, site):
    fleet.finish(rig, *(fleet.false_success(rig, f"bad-{number}") for number in range(10)), outcome="failed")
    page.goto(f"{site.url}/?agent={fleet.SUPPORT}")
    press(page, "Close breaker")
    expect(page.locator("article.agent")).to_contain_text("breaker closed")
    press(page, "Halt instance")
    press(page, "Halt now")
    assert [(each["type"], each.get("run")) for each in rig.beat(fleet.SUPPORT, "support-1")] == [("halt", None)]


def test_a_false_alarm_feeds_precision_and_the_next_candidate_which_is_promoted_and_rolled_back(page, rig, site):
    healthy(rig, 5, "few")
    page.goto(f"{site.url}/profiles")
    press(page, "Fit a candidate")
    expect(page.locator(".notice.failed")).to_contain_text("Not done:")
    healthy(rig, 20)
    fleet.finish(rig, fleet.false_success(rig), fleet.false_success(rig, "another"))
    page.goto(f"{site.url}/profiles?agent={fleet.SUPPORT}")
    press(page, "Fit a candidate")
    expect(page.locator("#heading")).to_contain_text("fitted on 25 healthy runs")
    press(page, "Promote version 1")
    expect(page.locator("#heading")).to_contain_text("active")

    page.goto(f"{site.url}/runs/false-success")
    press(page, "Mark as false alarm")
    expect(page.locator("#verdict")).to_contain_text("A person marked its alarms as false.")
    press(page, "It was real")
    assert rig.items("/precision")[0]["precision"] == 1
    press(page, "Mark as false alarm")
    page.goto(f"{site.url}/incidents")
    expect(page.locator("#precision tbody")).to_contain_text(re.compile(r"claim.false_success\s+2\s+1\s+50%"))

    page.goto(f"{site.url}/profiles?agent={fleet.SUPPORT}&version=1")
    press(page, "Fit a candidate")
    expect(page.locator("#heading")).to_contain_text("fitted on 26 healthy runs")
    expect(page.locator("#difference h2")).to_contain_text("version 1, which is active")
    press(page, "Promote version 2")
    press(page, "Roll back")
    press(page, "Roll back now")
    expect(page.locator("#notices")).to_contain_text("Rolled back to version 1.")
    assert [item["state"] for item in rig.items("/profiles")] == ["rolled_back", "active"]


def test_a_week_and_an_evaluation_become_baselines(page, rig, site):
    healthy(rig, 40, "first")
    fleet.evaluate(rig, "answer")
    fleet.evaluate(rig, "careless")
    fleet.skip(rig, WEEK_S + 60)
    healthy(rig, 40, "second", declines=0.8)
    fleet.skip(rig, 60)
    page.goto(f"{site.url}/quality?agent={fleet.SUPPORT}")
    press(page, "Review now")
    expect(page.locator("#verdict")).to_contain_text("high severity")
    press(page, "New baseline")
    press(page, "Accept the last week")
    fleet.skip(rig, WEEK_S)
    healthy(rig, 40, "third", declines=0.8)
    fleet.skip(rig, 60)
    press(page, "Review now")
    expect(page.locator("#verdict")).to_contain_text("No drift")
    page.get_by_role("link", name="Original baseline").click()
    expect(page.locator("#verdict")).to_contain_text("high severity")

    page.get_by_role("link", name="orders #2").click()
    press(page, "Make this the baseline")
    press(page, "Accept these results")
    assert [item["baseline"] for item in rig.items("/evaluations")] == [True, False]


def test_a_rate_over_its_objective_is_missed_until_its_alarms_are_marked_false(rig, site):
    healthy(rig, 6)
    fleet.finish(rig, *(fleet.false_success(rig, f"bad-{number}") for number in range(2)))
    assert re.search(r"Evidence</b>.*?missed.*?>25%<", site.client.get("/quality").text, re.S)
    for run in ("bad-0", "bad-1"):
        rig.post(f"/runs/{run}/findings/{rig.get(f'/runs/{run}')['findings'][0]['id']}")
    assert "missed" not in site.client.get("/quality").text


def test_a_panel_button_leads_to_its_run_before_that_has_arrived(page, rig, site):
    def refuse():
        raise InputError("every agent is busy")

    buttons = [Button("Loop", "It repeats itself.", lambda: Pressed("Injected.", "loop")), Button("No", "", refuse)]
    site.service.panel = Panel("Try it", "Press a button.", buttons)
    page.goto(site.url)
    press(page, "No")
    expect(page.locator("#notices")).to_contain_text("Not done: every agent is busy")
    press(page, "Loop")
    page.get_by_role("link", name="Watch the run").click()
    expect(page.locator("h1")).to_have_text("Waiting for the run")
    fleet.send(rig, [fleet.looping(rig)])
    refresh(page)
    expect(page.locator("#verdict")).to_contain_text("loop.repeat")


def test_a_keyboard_is_enough_and_its_focus_is_visible(page, rig, site):
    def tab_to(text):
        for _ in range(40):
            page.keyboard.press("Tab")
            assert page.evaluate("getComputedStyle(document.activeElement).outlineStyle") == "solid"
            if page.evaluate("document.activeElement.textContent").startswith(text):
                return page.keyboard.press("Enter")
        raise AssertionError(f"{text} cannot be reached")

    fleet.send(rig, [fleet.looping(rig)])
    page.goto(site.url)
    tab_to("Skip to the content")
    tab_to("get_order was called")
    page.wait_for_url(re.compile("/incidents/"))
    tab_to("Mute")
    page.keyboard.press("Escape")
    expect(page.locator("details[open]")).to_have_count(0)
    tab_to("Halt run")
    tab_to("Halt now")
    expect(page.locator("#verdict")).to_contain_text("halt requested")


def test_the_buttons_work_without_the_script(page, rig, site):
    fleet.send(rig, [fleet.looping(rig)])
    with page.context.browser.new_context(java_script_enabled=False) as context:
        page = context.new_page()
        page.goto(f"{site.url}/incidents?stage=open")
        page.get_by_role("button", name="Acknowledge").click()
        expect(page.locator("#notices")).to_contain_text("The incident is acknowledged.")
        assert page.url == f"{site.url}/incidents?stage=open"


AGENT = """
import contextlib, sys
import offrail
from offrail.testing import replay

guard = offrail.Guard("shop")

@guard.tool
def get_order(order_id):
    print("looked up")
    return {"order_id": order_id, "status": "shipped"}

with replay(sys.argv[1]) if sys.argv[1:] else contextlib.nullcontext():
    with guard.run("Where is A-1?", id="real/run 1") as run:
        status = get_order("A-1")["status"]
        run.finish(f"It has {status}.")
print(status)
"""


def test_a_real_guards_run_appears_by_itself_and_its_download_replays(page, tmp_path):
    def agent(*arguments, **variables):
        command = [sys.executable, "-c", AGENT, *arguments]
        return subprocess.run(command, env=os.environ | variables, stdout=subprocess.PIPE, text=True, check=True).stdout

    with Served(tmp_path) as server:
        page.goto(server.url)
        expect(page.locator("#connect")).to_contain_text(f"OTEL_EXPORTER_OTLP_ENDPOINT={server.url}")
        assert agent(OFFRAIL_SERVER=server.url) == "looked up\nshipped\n"
        page.get_by_role("link", name="shop", exact=True).click()
        page.get_by_role("link", name=re.compile(r"^\d runs?$")).click()
        page.get_by_role("link", name="real/run 1").click()
        expect(page.locator("#heading")).to_contain_text("completed")
        with page.expect_download() as download:
            page.get_by_role("link", name="Download run").click()
        assert download.value.suggested_filename == "run-real-run-1.jsonl"
        download.value.save_as(tmp_path / "run.jsonl")
        page.goto("about:blank")
    assert agent(tmp_path / "run.jsonl") == "shipped\n"
