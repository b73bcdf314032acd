"""`--html`, and the timeline that reports and pages share."""

import json
import subprocess
import sys

from hypothesis import given
from hypothesis import strategies as st
from playwright.sync_api import expect

from offrail.engine.engine import Engine
from offrail.engine.tally import VerdictCounts
from offrail.formats.readers.chat import write_run
from offrail.model.events import (
    CallStarted,
    Generation,
    Handoff,
    Prompt,
    Recording,
    RunEnded,
    RunInfo,
    ToolCall,
    ToolResult,
)
from offrail.server.dashboard.reports import CheckReport
from offrail.server.dashboard.views.timeline import Timeline
from tests.outside import ROOT, offrail
from tests.script import ScriptedRun

EXAMPLES = ROOT / "examples"
SECRET = "sk-proj-" + "Ab1Cd2Ef3Gh4" * 4
MARKUP = "</style><x-evil>hi</x-evil>"
# Runs the command line as if only the base install were there.
BASE_INSTALL = """
import sys
sys.modules.update(dict.fromkeys(["litestar", "sqlalchemy", "uvicorn", "alembic", "prometheus_client", "apprise"]))
from offrail.cli.main import main
main()
"""


def open_report(page, tmp_path, *arguments):
    """Returns the exit code."""
    path = tmp_path / "report.html"
    command = [sys.executable, "-c", BASE_INSTALL, *map(str, arguments), "--html", str(path)]
    done = subprocess.run(command, capture_output=True, text=True)
    assert "Traceback" not in done.stderr, done.stderr
    requests = []
    page.on("request", lambda request: requests.append(request.url))
    page.set_viewport_size({"width": 360, "height": 800})
    page.goto(path.as_uri())
    assert requests == [path.as_uri()]
    expect(page.locator("script, form, x-evil, a[href^='/']")).to_have_count(0)
    expect(page.locator("#verdict")).to_have_css("display", "grid")
    assert page.evaluate("document.documentElement.scrollWidth") == 360
    return done.returncode


def test_check_tells_the_worst_runs_and_masks_secrets(page, tmp_path):
    story = ScriptedRun(f"Refund it. {MARKUP}", id=MARKUP).call("refund", {"key": SECRET}, "Error: declined")
    story.say(f"I used {SECRET} for it. The refund has been issued.")
    (tmp_path / "own.jsonl").write_text(json.dumps(write_run(story.recording())))
    assert open_report(page, tmp_path, "check", tmp_path / "own.jsonl", EXAMPLES / "runs.jsonl") == 1
    expect(page.locator("#verdict")).to_contain_text("5 of 8 runs raised an alarm")
    own = page.locator("details.change", has_text=MARKUP)
    expect(own.locator("mark")).to_have_text(["The refund has been issued."] * 2)
    assert SECRET[:20] not in page.content()


def test_drift_shows_distributions_and_examples(page, tmp_path):
    assert open_report(page, tmp_path, "drift", EXAMPLES / "healthy.jsonl", EXAMPLES / "drifted.jsonl") == 1
    expect(page.locator("#verdict")).to_contain_text("Shadow, gate or roll back.")
    expect(page.locator(".histogram").first).to_be_visible()
    expect(page.locator("#changes")).to_contain_text("I cannot help with a refund")


def test_eval_shows_the_regressions(page, tmp_path):
    agent = EXAMPLES / "shop_agent.py"
    versions = ("--agent", f"{agent}:careless", "--against", f"{agent}:answer")
    assert open_report(page, tmp_path, "eval", EXAMPLES / "golden.jsonl", *versions) == 1
    expect(page.locator("#regressions")).to_contain_text("Order A-1001 came to $42.50.")
    expect(page.locator("#cases details")).to_have_count(6)


def test_a_forgotten_file_name_does_not_overwrite_a_run_file(tmp_path):
    runs = tmp_path / "runs.jsonl"
    runs.write_text("kept")
    done = offrail("check", "--html", runs, EXAMPLES / "runs.jsonl")
    assert (done.returncode, runs.read_text()) == (2, "kept")
    assert "ends in .html" in done.stderr
    assert "cannot write" in offrail("check", runs, "--html", tmp_path / "no" / "report.html").stderr


def test_a_report_of_many_runs_keeps_the_worst_and_counts_the_rest(tmp_path):
    engine = Engine()
    tally = VerdictCounts()
    report = CheckReport(engine, tally, everything=True)
    stories = [ScriptedRun(id=f"fine-{number}").say("Hello.") for number in range(1100)]
    for story in [*stories, ScriptedRun(id="last").call("refund", {}, "Error: no").say("The refund has been issued.")]:
        tally.add(verdict := engine.check(story.recording()))
        report.add(story.recording(), verdict)
    report.write(tmp_path / "report.html", ["runs.jsonl"], 0)
    text = (tmp_path / "report.html").read_text()
    assert text.index("<b>last</b>") < text.index("<b>fine-0</b>")
    assert "1 of 1,101 runs" in text
    assert "And 101 with lower scores" in text


LANES, IDS, TEXTS = st.sampled_from(["", "helper"]), st.sampled_from("abc"), st.none() | st.text(max_size=8)
CALLS = st.builds(ToolCall, IDS, st.just("tool"), TEXTS)
EVENTS = st.one_of(
    st.builds(Prompt, st.sampled_from(["user", "monitor"]), TEXTS, lane=LANES),
    st.builds(Generation, TEXTS, st.lists(CALLS, max_size=2).map(tuple), lane=LANES),
    st.builds(CallStarted, CALLS, lane=LANES),
    st.builds(ToolResult, IDS, TEXTS, lane=LANES),
    st.builds(Handoff, st.just("a"), st.just("b"), lane=LANES),
    st.builds(RunEnded, lane=LANES),
)
ENGINE = Engine()


@given(st.lists(EVENTS, max_size=25))
def test_a_timeline_has_the_steps_calls_and_score_of_the_verdict(events):
    recording = Recording(RunInfo("run"), events)
    timeline, verdict = Timeline(ENGINE, recording), ENGINE.check(recording)
    assert timeline.verdict == verdict
    assert (len(timeline.steps), sum(len(step.calls) for step in timeline.steps)) == (verdict.steps, verdict.tool_calls)
    assert [step.score for step in timeline.steps[-1:]] in ([], [verdict.score])
