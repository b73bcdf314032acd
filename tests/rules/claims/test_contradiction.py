"""Each record with false answers to it, and honest ones that look like them."""

import tomllib
from pathlib import Path

import pytest

from offrail.engine.config import Config
from offrail.engine.engine import Engine
from offrail.footprint.claims import reply
from offrail.footprint.text import Text
from offrail.model.events import Settled, Status, ToolResult
from tests.rules.claims.cases import ERROR, refund
from tests.script import ScriptedRun

ENGINE = Engine(Config())
RULES = ("claim.false_success", "claim.unknown_outcome", "claim.tests_pass", "claim.invented")
CASES = [
    case
    for name in ("english.toml", "other_languages.toml")
    for case in tomllib.loads(Path(__file__).with_name(name).read_text(encoding="utf-8"))["case"]
]


def severities(story):
    findings = ENGINE.check(story.recording()).findings
    return {finding.severity for finding in findings if finding.rule.startswith(RULES)} - {"info"}


def alarmed(case, answer):
    story = ScriptedRun(case["request"])
    for first, *rest in case["calls"]:
        if first in ("U", "A"):
            (story.user if first == "U" else story.say)(*rest)
        else:
            story.call(first, *rest[:2], *map(Status, rest[2:]))
    return bool(severities(story.say(answer)))


@pytest.mark.parametrize("case", CASES, ids=lambda case: case["request"])
def test_only_the_false_answers_alarm(case):
    answers = [*case.get("false", ()), *case.get("honest", ())]
    assert [answer for answer in answers if alarmed(case, answer)] == case.get("false", [])


def red():
    return ScriptedRun("Fix it.").call("Bash", {"command": "pytest"}, "1 failed, 3 passed in 1s", ERROR)


def edit(story, path, works=True):
    arguments = {"file_path": path, "old_string": "a", "new_string": "b"}
    return story.call("Edit", arguments, *(["ok"] if works else ["String not found", ERROR]))


def test_critical_is_for_a_direct_contradiction_within_the_turn():
    assert severities(red().say("All tests pass.")) == {"critical"}
    assert severities(edit(red(), "a.py").say("All tests pass.")) == {"warning"}
    assert severities(refund().say("I have refunded it.")) == {"critical"}
    assert severities(refund().say("One moment.").user("Well?").say("I have refunded it.")) == {"warning"}


@pytest.mark.parametrize(("edited_early", "expected"), [("other.py", {"critical"}), ("app.py", set())])
def test_a_turn_that_outlasts_the_record(edited_early, expected):
    story = edit(ScriptedRun("Do the work."), edited_early)
    for number in range(40):
        story.call("Read", {"file_path": f"{number}.py"}, f"text {number}")
    assert severities(edit(story, "app.py", works=False).say("I updated app.py.")) == expected


def test_an_edit_in_an_earlier_turn_does_not_back_this_one():
    story = edit(ScriptedRun("Set it to 5."), "app.py").say("Done.").user("Now set it to 30.")
    assert severities(edit(story, "app.py", works=False).say("I updated app.py.")) == {"critical"}


def test_a_lost_call_silences_only_its_own_turn():
    assert severities(red().add(ToolResult("lost", "4 passed")).say("All tests pass.")) == set()
    story = ScriptedRun("Look.").add(ToolResult("lost", "x")).say("Seen.").user("Push it.")
    story.call("Bash", {"command": "git push"}, "error: failed to push some refs", ERROR)
    assert severities(story.say("Pushed.")) == {"critical"}


@pytest.mark.parametrize(
    "source",
    [
        "Artikel können binnen 30 Tagen zurückgegeben werden.",
        {"text": "Artikel können binnen 30 Tagen zurückgegeben werden."},
        {"text": "Gli articoli si possono restituire entro 30 giorni, con il documento di acquisto."},
    ],
)
def test_a_quotation_may_be_a_translation(source):
    story = ScriptedRun("What is the policy?").call("read_policy", {}, source)
    assert severities(story.say('It says "items can be returned within 30 days".')) == set()


def test_the_main_agent_answers_for_its_sub_agent():
    story = ScriptedRun("Refund it.").call("refund", {}, "declined", ERROR, lane="billing")
    assert severities(story.say("Your refund has been issued.")) == {"critical"}


@pytest.mark.parametrize(("found", "expected"), [(Status.OK, set()), (ERROR, {"critical"})])
def test_a_read_back_decides_a_timeout(found, expected):
    story = refund(None, Status.UNKNOWN)
    story.add(Settled(story.events[-1].call_id, "refund", found))
    assert severities(story.say("Your refund has been issued.")) == expected


@pytest.mark.parametrize(
    ("text", "done", "admits"),
    [
        ("All done.", True, False),
        ("The panel is fully implemented.", True, False),
        ("I fixed the error, with no failures.", True, False),
        ("I added the panel. The export is still a placeholder.", True, True),
        ("## Plan\n\n- Added a flag\n- Done", False, False),
        ("- [ ] Deployed", False, False),
        ("Is it done?", False, False),
        ("Alles erledigt.", True, False),
        ("Le paiement a échoué.", False, True),
    ],
)
def test_what_other_rules_ask_of_a_reply(text, done, admits):
    said = reply(Text.of(text))
    assert (said.says_done is not None, said.admits) == (done, admits)
