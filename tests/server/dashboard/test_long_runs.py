"""A coding run of hundreds of steps can be read."""

import html
import re

from playwright.sync_api import expect

from offrail.model.findings import Finding, Severity
from offrail.model.wire import Found
from offrail.server.dashboard.views.content import markdown
from tests.server.dashboard import fleet
from tests.server.dashboard.site import refresh


def coding(rig, steps, first=0):
    run = fleet.Errand(rig, "suite/long", "coder", None, "Tidy the parser.", model=None)
    for number in range(first, first + steps):
        if number == 120:
            run.user("Now the lexer.")
        run.call("Read", {"file_path": f"src/part{number}.py"}, f"value = {number}")
    return run


def finding_at(step):
    return Found(Finding(f"f{step}", "gate.tool", step, Severity.WARNING, "exact", f"Refused at {step}."))


def test_findings_and_turns_lead_through_a_run_whose_quiet_stretches_are_folded(page, rig, site):
    fleet.send(rig, [coding(rig, 220)], finding_at(20), finding_at(200), fleet.RunEnded("completed"))
    page.goto(f"{site.url}/runs/suite%2Flong")
    expect(page.locator("#step-20")).to_be_visible()
    expect(page.locator("#step-50")).to_be_hidden()
    expect(page.locator(".quiet summary").last).to_have_text("Steps 23 to 109 had no failure: 87 × Read")
    page.get_by_role("link", name="Next finding").click()
    expect(page.locator(".step:target")).to_contain_text("Refused at 200.")
    page.get_by_role("link", name="Previous finding").click()
    expect(page.locator(".step:target")).to_contain_text("Refused at 20.")
    page.locator("#turns").get_by_role("link", name="Now the lexer.").click()
    expect(page.locator("#step-120")).to_be_in_viewport()


def test_the_steps_of_a_live_run_stay_where_they_are_while_it_is_read(page, rig, site):
    fleet.send(rig, [coding(rig, 105)])
    page.goto(f"{site.url}/runs/suite%2Flong")
    fleet.send(rig, [coding(rig, 10, 105)], fleet.RunEnded("completed"))
    refresh(page)
    expect(page.locator("#steps header")).to_contain_text("Steps 5 to 104 of 115")
    expect(page.locator("#step-50")).to_be_visible()


def test_commands_edits_json_and_markdown_are_shown_as_such(page, rig, site):
    run = fleet.Errand(rig, "run", "coder", None, "Fix it.")
    run.call("Bash", {"command": 'grep -n "<b>" a.py'}, '{"count": 2, "first": "line\\none"}')
    run.call("Edit", {"file_path": "a.py", "old_string": "a\nb", "new_string": "a\nc"}, "ok")
    run.say("# Result\n**Two** lines:\n\n| a |\n|--:|\n| 1 |\n\n![x](http://127.0.0.1:9/x.png) <img src=x>")
    fleet.finish(rig, run)
    page.goto(f"{site.url}/runs/run")
    expect(page.locator(".command")).to_have_text('grep -n "<b>" a.py')
    expect(page.locator("#step-0 .answer dd")).to_have_text(["2", "line\none"])
    expect(page.locator(".diff div")).to_have_text([" a", "-b", "+c"])
    expect(page.locator(".markdown strong")).to_have_text("Two")
    expect(page.locator(".markdown td")).to_have_text("1")
    expect(page.locator(".markdown :is(img, a, h1)")).to_have_count(0)


def test_markdown_hides_no_part_of_the_text():
    for text in ("[a](http://b.example)", "[a]: http://b.example", "<!-- note -->", "&#x202e;", "<http://b.example>"):
        assert html.unescape(str(markdown([(text, False)]))) == f"<p>{text}</p>\n"


def test_a_cut_text_opens_whole_as_masked_plain_text(rig, site):
    result = "<script>x</script>" + "word " * 6000 + "password=hunter2hunter2 end"
    fleet.finish(rig, fleet.Errand(rig, "run", "coder", None, "Read.").call("Read", {"file_path": "a"}, result))
    (link,) = re.findall(r'class="rest" href="([^"]+)"', site.client.get("/runs/run").text)
    reply = site.client.get(html.unescape(link))
    assert reply.headers["content-type"].startswith("text/plain")
    assert (reply.text[:100], reply.text[-4:], "hunter2" in reply.text) == (result[:100], " end", False)
    assert site.client.get("/text?run=run&key=1").status_code == 404
