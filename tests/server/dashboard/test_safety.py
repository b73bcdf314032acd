"""Trace text stays text, and only the right person, on one of our own pages, can act."""

import pytest
from playwright.sync_api import expect

from offrail.fleet.drift.weeks import WEEK_S
from offrail.model.events import Data, Gap, Handoff, Prompt, RunEnded, RunInfo, ToolResult, Wait
from offrail.model.findings import Finding, Severity
from offrail.model.wire import Escalated, Found, Held, Repair
from offrail.server.dashboard.views.formatting import run_url, url
from tests.script import ScriptedRun
from tests.server.dashboard import fleet
from tests.server.dashboard.site import Site, press, refresh

READ, ADMIN, INGEST = "read-token-0123456789", "admin-token-0123456789", "ingest-token-0123456789"


def markup(field):
    return f"\"'></title></select><x-evil id=evil onclick=alert(1)>{field}</x-evil><script>alert(1)</script>{{{{7*7}}}}"


def marked_run(run_id, answer="answer", model="model"):
    story = ScriptedRun(markup("prompt")).add(Prompt("system", markup("system")))
    story.info = RunInfo(run_id, markup("agent"), markup("task"), markup("parent"), markup("session"))
    story.call(
        markup("tool"), {markup("key"): markup("argument")}, {"`<x-evil>`": markup("result")}, model=markup(model)
    )
    return story.say(markup(answer), model=markup(model))


def test_markup_in_every_field_shows_as_text_on_every_page(page, rig, site):
    agent, run_id = markup("agent"), markup("run")
    fleet.finish(rig, *(marked_run(f"old-{number}") for number in range(35)), interval_s=None)
    rig.post("/profiles", agent=agent)
    fleet.skip(rig, WEEK_S + 60)
    later = (marked_run(f"new-{number}", "I cannot help with that request", "newer") for number in range(35))
    fleet.finish(rig, *later, interval_s=None)
    fleet.skip(rig, 60)
    rig.post("/drift/reviews", agent=agent)
    evidence = {markup("name"): markup("evidence"), "closest": markup("closest"), "spans": [[2, 30], "x", [9, 1]]}
    story = marked_run(run_id).add(
        Wait("person", markup("wait")),
        Handoff(markup("source"), markup("target")),
        Gap(Data.LOGPROBS, markup("gap")),
        ToolResult("unasked", markup("orphan")),
        Found(
            Finding(markup("id"), markup("rule"), 1, Severity.CRITICAL, "exact", markup("message"), evidence=evidence)
        ),
        Repair(1, markup("repaired"), markup("hint"), 1),
        Held(markup("hold"), markup("held"), markup("arguments"), markup("why")),
        Escalated(markup("reason"), {markup("part"): [{"a": markup("packet")}], "next_steps": markup("next")}),
    )
    fleet.send(rig, [story.say("Hello.", lane=markup("lane"))], instance=markup("instance"))

    paths = ["/", "/runs", "/incidents", "/quality", "/profiles", run_url(run_id), url(run_url(markup("x")), wait=1)]
    paths += [url(path, agent=agent) for path in ("/", "/runs", "/incidents", "/quality", "/compare", "/profiles")]
    paths += [url("/runs", search=markup("search"), task=markup("task"), rule=markup("other"))]
    paths += [f"/incidents/{item['id']}" for item in rig.items("/incidents", stage="open")]
    shown = ""
    for path in paths:
        assert page.goto(site.url + path).ok, path
        expect(page.locator("x-evil, body script")).to_have_count(0)
        shown += page.locator("main").text_content()
    fields = "agent task run session instance prompt system tool model answer lane wait source target gap orphan rule "
    fields += "message name evidence closest repaired hint held arguments why reason packet next"
    assert [field for field in fields.split() if markup(field) not in shown] == []
    assert markup("result") in shown
    assert "<x-evil>" not in site.client.get(run_url(markup("missing"))).text

    page.goto(site.url + run_url(run_id))
    press(page, "Mark as false alarm")
    expect(page.locator("#notices")).to_contain_text(markup("rule"))
    expect(page.locator("x-evil")).to_have_count(0)


@pytest.mark.parametrize("run_id", ["a/b//c/", "50% of ?x=1#y", "día 😀", "../up", " padded "])
def test_any_run_id_has_a_page_and_a_download(rig, site, run_id):
    rig.ship(run_id, Prompt("user", "Hello there."), RunEnded("completed"))
    assert "Hello there." in site.client.get(run_url(run_id)).text
    assert site.client.get(url("/download", run=run_id)).json()["id"] == run_id


def test_the_policy_stops_a_script_or_style_that_did_get_in(page, site):
    page.goto(site.url)
    page.evaluate("""() => {
        document.body.append(Object.assign(document.createElement("script"), {textContent: "window.ran = true"}));
        document.body.append(Object.assign(document.createElement("style"), {textContent: "main {display: none}"}));
    }""")
    assert page.evaluate("window.ran") is None
    expect(page.locator("main")).to_be_visible()
    assert len(page.errors) == 2
    assert all("Content Security Policy" in error for error in page.errors)
    page.errors.clear()


@pytest.fixture
def locked(rig, monkeypatch):
    fleet.send(rig, [fleet.looping(rig)])
    for scope, token in (("READ", READ), ("ADMIN", ADMIN), ("INGEST", INGEST)):
        monkeypatch.setenv(f"OFFRAIL_{scope}_TOKEN", token)
    with Site(rig) as site:
        yield site


def log_in(page, token):
    page.get_by_label("Token").fill(token)
    page.keyboard.press("Enter")


def test_a_link_leads_through_the_login_and_only_an_admin_can_act(page, rig, locked):
    incident = locked.incident("loop.repeat")
    page.goto(incident)
    assert "support-agent" not in page.content()
    log_in(page, INGEST)
    expect(page.locator(".banner")).to_contain_text("not a read or admin token")
    log_in(page, READ)
    expect(page).to_have_url(incident)
    expect(page.locator("#verdict")).to_contain_text("loop.repeat")
    expect(page.locator("main form")).to_have_count(0)
    assert page.evaluate("document.cookie") == ""
    assert page.evaluate("fetch('/actions/halt', {method: 'POST', body: 'run=loop'}).then((r) => r.status)") == 403
    assert ["403" in error for error in page.errors] == [True, True]
    page.errors.clear()

    cookies = page.context.cookies()
    page.get_by_role("button", name="Log out").click()
    expect(page.locator("h1")).to_have_text("Log in")
    page.context.add_cookies(cookies)
    fleet.send(rig, [fleet.looping(rig, "suite/case")])
    step = incident.partition("/incidents")[0] + "/runs/suite%2Fcase#step-3"
    page.goto(step)
    log_in(page, READ)
    expect(page).to_have_url(step)
    expect(page.locator(".step:target")).to_be_visible()
    page.context.clear_cookies()
    page.goto(incident)
    log_in(page, ADMIN)
    press(page, "Acknowledge")
    assert rig.items("/incidents")[0]["by"] == "admin"
    page.context.clear_cookies()
    refresh(page)
    expect(page.locator("#lost")).to_contain_text("Your session has ended.")


@pytest.mark.parametrize(
    "wanted", ["//other.invalid/", "http://other.invalid/", "/\\other.invalid", "/\t/other.invalid"]
)
def test_the_login_sends_nobody_to_another_site(locked, wanted):
    reply = locked.client.post("/login", data={"token": READ, "next": wanted}, headers={"Origin": locked.url})
    assert reply.headers["location"] in ("/", "/%5Cother.invalid", "/%09/other.invalid")


def test_a_form_on_another_site_cannot_act(page, rig, site):
    fleet.send(rig, [fleet.looping(rig)])
    with Site(rig) as other:
        page.route(
            f"{other.url}/trap",
            lambda route: route.fulfill(
                content_type="text/html",
                body=f'<link rel=icon href="data:,"><form method=post action="{site.url}/actions/halt">'
                "<button name=run value=loop>Win</button></form>",
            ),
        )
        page.goto(f"{other.url}/trap")
        with page.expect_response("**/actions/halt") as answered:
            page.get_by_role("button").click()
        assert answered.value.status == 403
        page.goto("about:blank")
    page.errors.clear()
    assert site.client.post("/actions/halt", data={"run": "loop"}).status_code == 403, "a form needs an Origin"
    assert site.client.get("/actions/halt?run=loop").status_code == 405
    assert rig.summary("loop")["halt"] is None


@pytest.mark.parametrize(
    ("action", "fields", "text"),
    [
        ("halt", {}, "the form lacks the field run"),
        ("resolve", {"incident": "gone"}, "no incident has the id"),
        ("promote", {"version": "9" * 30}, "version must be a whole number"),
        ("press", {"button": "0"}, "there is no such button"),
    ],
)
def test_a_wrong_form_changes_nothing_and_says_why(site, action, fields, text):
    reply = site.client.post(f"/actions/{action}", data=fields, headers={"Origin": site.url}, follow_redirects=True)
    assert f"Not done: {text}" in reply.text
    assert "Not done" not in site.client.get("/").text
