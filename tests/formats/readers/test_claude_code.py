"""Who spoke in a Claude Code transcript, and whose failure a result is."""

import pytest

from offrail.engine.engine import Engine
from offrail.formats.readers.injected import prompts
from offrail.model.events import Data, Status
from tests.formats.readers.logs import calls, gaps, read, said


def line(kind, content, **fields):
    return {"type": kind, "sessionId": "s", "message": {"role": kind, "content": content}, **fields}


def failed(text):
    use = {"type": "tool_use", "id": "t", "name": "Bash", "input": {}}
    result = {"type": "tool_result", "tool_use_id": "t", "content": text, "is_error": True}
    return line("assistant", [use]), line("user", [result])


@pytest.mark.parametrize(
    ("text", "fields"),
    [
        ("<task-notification>Done</task-notification>\nRead the output file.", {}),
        ("\n<system-reminder>Never push</system-reminder>", {}),
        ("<bash-input>ls</bash-input>", {}),
        ("<bash-stdout>a</bash-stdout><bash-stderr></bash-stderr>", {}),
        ("<command-name>/exit</command-name>\n<command-args></command-args>", {}),
        ("[Request interrupted by user]", {}),
        ("So far", {"isCompactSummary": True}),
        ("The build ended", {"origin": {"kind": "task-notification"}}),
    ],
)
def test_what_the_harness_adds_is_no_turn_but_stays_visible(tmp_path, text, fields):
    (recording,) = read(tmp_path, line("user", "Go"), line("user", text, **fields))
    assert (said(recording), said(recording, "system")) == (["Go"], [text])


@pytest.mark.parametrize(
    ("text", "own"),
    [
        ("<system-reminder>a</system-reminder>\nFix it\n<system-reminder>b</system-reminder>\n", "Fix it"),
        ("<ide_opened_file>a.py</ide_opened_file> Fix it", "Fix it"),
        ("<div>Fix it</div>", "<div>Fix it</div>"),
        ("Why is <system-reminder>a</system-reminder> shown?", "Why is <system-reminder>a</system-reminder> shown?"),
    ],
)
def test_a_persons_words_beside_it_are_a_turn(text, own):
    assert [prompt.text for prompt in prompts(text) if prompt.role == "user"] == [own]


def test_other_ways_in_which_a_person_speaks(tmp_path):
    command = line("user", "<command-message>ship</command-message>", uuid="c")
    expansion = line("user", "Push the branch", isMeta=True, parentUuid="c")
    queued = {"type": "attachment", "attachment": {"type": "queued_command", "prompt": "Wait", "commandMode": "prompt"}}
    memory = {"type": "attachment", "attachment": {"type": "nested_memory", "content": {"content": "Use tabs"}}}
    refusal = failed("The user doesn't want to proceed. To tell you how to proceed, the user said:\nUse main")
    (recording,) = read(tmp_path, command, expansion, queued, memory, *refusal)
    assert said(recording) == ["<command-message>ship</command-message>\nPush the branch", "Wait", "Use main"]
    assert said(recording, "system") == ["Use tabs"]


@pytest.mark.parametrize(
    ("text", "status"),
    [
        ("Exit code 137\n[Request interrupted by user for tool use]\npartial", Status.DENIED),
        ("<tool_use_error>Sibling tool call errored</tool_use_error>", Status.DENIED),
        ("This command requires approval", Status.DENIED),
        ("Exit code 1\nPermission denied", Status.ERROR),
        ("Exit code 128\nPermission for user git was denied by the host", Status.ERROR),
    ],
)
def test_a_call_that_was_stopped_did_not_fail(tmp_path, text, status):
    assert calls(*read(tmp_path, *failed(text))) == [("Bash", {}, status)]


def test_a_branch_is_checked_for_its_own_steps(tmp_path):
    copied = [each | {"forkedFrom": {"sessionId": "p"}} for each in (line("user", "Never push"), *failed("no"))]
    (recording,) = read(tmp_path, *copied, line("user", "Go"), line("assistant", "Gone"))
    assert (calls(recording), said(recording, "system"), gaps(recording)) == ([], ["Never push"], {Data.EARLIER_CALLS})


def test_the_streams_last_line_has_the_true_totals(tmp_path):
    replies = [line("assistant", text) for text in "abc"]
    replies[0]["message"]["usage"] = {"input_tokens": 5, "output_tokens": 1}
    models = {"m": {"inputTokens": 10, "cacheReadInputTokens": 90, "outputTokens": 50}}
    verdict = Engine().check(*read(tmp_path, *replies, {"type": "result", "modelUsage": models, "total_cost_usd": 0.5}))
    assert (verdict.input_tokens, verdict.output_tokens, verdict.cost_usd) == (100, 50, 0.5)


def test_copies_of_requests_are_bookkeeping_but_unknown_work_is_a_gap(tmp_path):
    use, _ = failed("no")
    assert gaps(*read(tmp_path, use, use | {"type": "api-request-blob"})) == set()
    assert gaps(*read(tmp_path, use, use | {"type": "helper"})) == {Data.CALLS}
