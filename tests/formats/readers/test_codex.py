"""Codex's logs. The captures are of Codex 0.177.3 with a scripted model, less the vendor's prompts."""

from pathlib import Path

import pytest
from hypothesis import given, settings
from hypothesis import strategies as st

from offrail.engine.engine import Engine
from offrail.formats.files import read_paths
from offrail.formats.parsing.javascript import literal_calls
from offrail.model.events import Data, Status, ToolResult
from tests.formats.readers.logs import calls, gaps, of_kind, read, said

CAPTURES = Path(__file__).parent / "captures"


def line(kind, second=0.0, **payload):
    return {"type": kind, "timestamp": 1_800_000_000 + second, "payload": payload}


def user(text, second=0.0):
    return line("response_item", second, type="message", role="user", content=[{"type": "input_text", "text": text}])


def step(name, output, second=0.0, total=1):
    counts = {"total_token_usage": {"input_tokens": total}, "last_token_usage": {"input_tokens": 100}}
    return [
        line("response_item", second, type="function_call", call_id=name, name=name, arguments="{}"),
        line("response_item", second, type="function_call_output", call_id=name, output=output),
        line("event_msg", second, type="token_count", info=counts),
    ]


def script(name, source, printed, *items):
    output = [{"type": "input_text", "text": text} for text in ("Script completed\nWall time 1 s\nOutput:\n", *printed)]
    return [
        line("response_item", type="custom_tool_call", call_id=name, name="exec", input=source),
        *(line("event_msg", type="item_completed", item=item) for item in items),
        line("response_item", type="custom_tool_call_output", call_id=name, output=output),
    ]


def test_scripts_read_as_the_calls_that_they_made():
    (recording,) = read_paths([CAPTURES / "codex-code-mode.jsonl"])
    made = [(tool, given.get("cmd"), status) for tool, given, status in calls(recording)]
    assert made == [
        ("exec_command", "cat missing.txt", Status.ERROR),
        ("exec_command", "cat missing.txt", Status.ERROR),
        ("exec_command", "echo one", None),
        ("exec_command", "echo two; exit 3", Status.ERROR),
        ("apply_patch", None, Status.OK),
        ("apply_patch", None, Status.ERROR),
        ("apply_patch", None, Status.OK),
        ("exec", None, None),
        ("update_plan", None, Status.ERROR),
        ("exec_command", "sleep 1; echo late; exit 2", None),
        ("exec", None, Status.ERROR),  # it waits for that command, by a computed id
        ("exec_command", "sleep 2; exit 4", Status.ERROR),
        ("wait", None, Status.OK),
    ]
    assert "*** Update File: /project/a.txt\n@@ -1 +1 @@\n-hello\n+bye\n" in calls(recording)[6][1]["input"]
    assert (said(recording), Engine().check(recording).input_tokens) == (["Tidy up."], 9100)


def test_a_failing_script_that_repeats_is_a_loop(tmp_path):
    item = {"type": "CommandExecution", "command": ["sh", "-c", "make"], "status": "failed", "exit_code": 2}
    lines = [part for n in range(8) for part in script(f"c{n}", "await run()", [], item | {"aggregated_output": "no"})]
    verdict = Engine().check(*read(tmp_path, user("Build it"), *lines))
    assert (verdict.tool_errors, verdict.alarm) == (8, True)


def test_older_scripts_are_read_from_their_source(tmp_path):
    source = "await Promise.all([tools.exec_command({cmd: 'ls'}), tools.exec_command({cmd: `make`, tty: true})])"
    (recording,) = read(tmp_path, *script("c", source, ["a.txt", '{"exit_code": 2, "output": "no"}']))
    assert calls(recording) == [
        ("exec_command", {"cmd": "ls"}, None),
        ("exec_command", {"cmd": "make", "tty": True}, Status.ERROR),
    ]


@pytest.mark.parametrize(
    ("source", "found"),
    [
        ('const p = "a\\nb"; tools.patch(p)', [("patch", "a\nb")]),
        ('const cmd = "ls"; tools.run({cmd, "n": [1, -2.5],})', [("run", {"cmd": "ls", "n": [1, -2.5]})]),
        ("tools.run({cmd: `rm ${x}`}); tools.run({cmd: 'a' + b})", [("run", None), ("run", None)]),
        ('// tools.run({})\ntext("tools.run({})")', []),
    ],
)
def test_literal_calls(source, found):
    assert literal_calls(source, "tools") == found


@settings(derandomize=True, max_examples=200, deadline=None)
@given(st.lists(st.sampled_from(["tools.a(", "const x =", "x", "1", *"{}[](),:;'\"`\\/* "])))
def test_any_source_can_be_read(pieces):
    assert len(literal_calls("".join(pieces), "tools")) <= pieces.count("tools.a(")


@pytest.mark.parametrize("told_by", ["ordinal", "turn id", "pause"])
def test_a_fork_is_checked_and_billed_for_its_own_steps(tmp_path, told_by):
    own, turns = "019d7e2f-0041-7310", ["019d7d08-f1d2-78a1", "019d7e2f-006a-78e0"]
    turns = turns if told_by == "turn id" else ["1", "2"]
    later = 5 if told_by == "pause" else 0
    start = {"subagent_history_start_ordinal": 7} if told_by == "ordinal" else {}
    lines = [line("session_meta", id=own, forked_from_id="parent", **start), line("session_meta", id="parent")]
    lines += [line("event_msg", type="task_started", turn_id=turns[0]), user("Never push"), *step("old", "ok")]
    lines += [line("event_msg", type="task_started", turn_id=turns[1]), user("Review"), step("old", "")[2]]
    lines += step("new", "ok", later, total=2)
    (recording,) = read(tmp_path, *(each | {"ordinal": n} for n, each in enumerate(lines)))
    verdict = Engine().check(recording)
    assert (verdict.id, verdict.steps, verdict.input_tokens, calls(recording)[0][0]) == (own, 1, 100, "new")
    assert (said(recording), said(recording, "system")) == (["Review"], ["Never push"])
    assert gaps(recording) == {Data.EARLIER_CALLS}


def test_a_fork_that_points_to_its_parent():
    (recording,) = read_paths([CAPTURES / "codex-fork.jsonl"])
    assert (len(calls(recording)), gaps(recording)) == (1, {Data.EARLIER_CALLS})


@pytest.mark.parametrize(
    ("output", "status"),
    [
        ("aborted by user after 3.2s", Status.DENIED),
        ("Wall time: 4.1 seconds\naborted by user", Status.DENIED),
        (
            'exec_command failed for `rm x`: CreateProcess { message: "Rejected(\\"rejected by user\\")" }',
            Status.DENIED,
        ),
        (f"Command: sh -c '{'x' * 300}\ny'\nChunk ID: 1\nWall time: 1\nProcess exited with code 2\n", Status.ERROR),
        ("Chunk ID: 1\nWall time: 1\nProcess exited with code 0\nOutput:\nExit code: 1", None),
    ],
)
def test_how_a_call_ended(tmp_path, output, status):
    (result,) = of_kind(*read(tmp_path, *step("c", output)), ToolResult)
    assert (result.status, "Wall time" in result.text) == (status, False)


def test_a_new_kind_of_call_is_not_passed_over_in_silence(tmp_path):
    (recording,) = read(tmp_path, *step("c", "ok"), line("response_item", type="teleport_call", call_id="t"))
    assert gaps(recording) == {Data.CALLS}
