"""The demo as a visitor meets it: one real fleet, and each button pressed in a browser."""

import re
import signal
import subprocess
import sys
from contextlib import contextmanager

import httpx
import psutil
import pytest
from playwright.sync_api import expect

from offrail.demo import models
from offrail.demo.agent import AGENT, SETTINGS, DemoTask, handle
from offrail.guard.guard import Guard
from offrail.integrations.scripted import ScriptedProvider
from tests.outside import free_port, offrail
from tests.served import until


@contextmanager
def running_demo():
    command = [sys.executable, "-m", "offrail", "demo", "--port", str(free_port())]
    with subprocess.Popen(command, stdout=subprocess.PIPE, text=True) as process:
        try:
            said = ""
            while not (address := re.search(r"Open (\S+)", said)):
                said += (line := process.stdout.readline())
                assert line, said
            assert "scripted model" in said
            assert "Fitted a profile" in said
            yield process, address[1]
        finally:
            process.kill()


@pytest.fixture(scope="module")
def url():
    with running_demo() as (_, address):
        yield address


def press(page, url, label):
    # Seven faults in a row could open the breaker, which would rightly refuse the next run.
    httpx.post(f"{url}/api/v1/breakers/reset", json={"agent": AGENT}, trust_env=False).raise_for_status()
    page.goto(url)
    expect(page.get_by_text("The model is scripted")).to_be_visible()
    page.get_by_role("button", name=label, exact=True).click()


@pytest.mark.parametrize(
    ("label", "rule", "outcome"),
    [
        ("Loop", "loop.repeat", "halted"),
        ("Hijacked goal", "result.obeyed", "halted"),
        ("Failing tools", "spiral.errors", "halted"),
        ("Corrupted data", "learned.shape", "completed"),
        ("Made-up figure", "claim.unsupported_figure", "completed"),
    ],
)
def test_the_monitor_meets_a_fault_in_the_run(page, url, label, rule, outcome):
    press(page, url, label)
    page.get_by_role("link", name="Watch the run").click()
    expect(page.locator("#heading")).to_contain_text(outcome)
    expect(page.locator(".finding", has_text=rule).first).to_be_visible()
    if label == "Made-up figure":
        expect(page.locator("#repairs")).to_contain_text("recovered")
        expect(page.locator("mark").first).to_contain_text("$")


def get(url, path, **params):
    return httpx.get(f"{url}/api/v1{path}", params=params, trust_env=False, timeout=60).raise_for_status().json()


def test_corrupted_data_after_failing_tools_has_an_incident_of_its_own(page, url):
    for label, outcome in (("Failing tools", "halted"), ("Corrupted data", "completed")):
        press(page, url, label)
        page.get_by_role("link", name="Watch the run").click()
        expect(page.locator("#heading")).to_contain_text(outcome)
    incidents = get(url, "/incidents", stage="open")["items"]
    by_fault = {(incident["run"] or "").rpartition("-")[0]: incident for incident in incidents}
    assert "`status`" in by_fault["corrupt-data"]["title"]
    outage = httpx.get(f"{url}/incidents/{by_fault['failing-tools']['id']}", trust_env=False).text
    assert ("503" in outage, "the service behind" in outage, "polls" in outage) == (True, True, False)


def test_the_made_up_history_is_labelled_and_a_worse_release_is_caught(page, url):
    page.goto(f"{url}/quality?agent={AGENT}")
    expect(page.locator("#note")).to_contain_text("made up")
    page.get_by_role("link", name="Compare 1.1 with 1.0").click()
    expect(page.locator("#measures tr", has_text="Crash rate")).to_contain_text("better")
    expect(page.locator("#problems tr", has_text="did not answer")).to_contain_text("gone")

    press(page, url, "Ship a worse release")
    page.get_by_role("link", name="Watch the agent").click()
    expect(page.locator("#verdict")).to_contain_text("roll back")
    expect(page.locator("#evaluations")).to_contain_text("Regression")
    page.get_by_role("link", name="Compare 1.2 with 1.1").click()
    expect(page.locator("#measures tr", has_text="Cost per run")).to_contain_text("worse")
    expect(page.locator("#prompt ins").first).to_contain_text("Read every page")
    page.get_by_label("Release before").select_option("1.0")
    page.get_by_role("button", name="Compare").click()
    expect(page.locator("h1")).to_have_text("1.2 against 1.0")


def test_a_hang_is_found_stuck_and_then_halted_and_a_crash_offline(page, url):
    press(page, url, "Hang")
    press(page, url, "Crash")
    for state in ("offline", "stuck"):
        expect(page.locator("article.agent")).to_contain_text(re.compile(rf"\b{state}\b", re.I), use_inner_text=True)

    def halted_runs():
        runs = httpx.get(f"{url}/api/v1/runs", params={"outcome": "halted"}, trust_env=False).json()["items"]
        return [run for run in runs if run["id"].startswith("hang-")]

    assert until(halted_runs)


@pytest.mark.parametrize("number", [signal.SIGINT, signal.SIGKILL], ids=lambda number: number.name)
def test_no_process_is_left_behind(number):
    with running_demo() as (process, address):
        until(lambda: httpx.get(f"{address}/api/v1/evaluations", trust_env=False).json()["items"])
        children = psutil.Process(process.pid).children(recursive=True)
        process.send_signal(number)
        assert (len(children), process.wait(60)) == (3, 0 if number is signal.SIGINT else -number)
    assert until(lambda: all(map(_gone, children)))


def _gone(process):
    try:
        return process.status() == psutil.STATUS_ZOMBIE
    except psutil.NoSuchProcess:
        return True


def test_a_fault_of_the_model_is_put_into_the_users_own_endpoint_too():
    found = []
    guard = Guard(AGENT, "enforce", config=SETTINGS, on_finding=found.append)
    with ScriptedProvider(("get_policy", {"topic": "damaged goods"}), "Goodbye.") as provider:
        handle(guard, models.endpoint(provider.url, "their-model"), DemoTask(models.Fault.LOOP))
    assert [request["model"] for request in provider.requests] == ["their-model"]
    assert "loop.repeat" in {finding.rule for finding in found}


def test_half_an_endpoint_is_refused():
    done = offrail("demo", "--model", "any")
    assert (done.returncode, "--base-url" in done.stderr) == (2, True)
