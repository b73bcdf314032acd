"""`offrail problems`, run as a user runs it."""

import json
import shlex

import pytest

from offrail.formats.readers.chat import write_run
from tests.outside import data, offrail
from tests.script import ScriptedRun

HOSTILE = "Error: <b>[bold]Order</b> \x1b[2J is closed"


def save(path, *errors):
    runs = (ScriptedRun(id=f"r{n}").call("get_order", {"id": n}, said or "ok") for n, said in enumerate(errors))
    path.write_text("".join(json.dumps(write_run(run.recording())) + "\n" for run in runs))
    return path


@pytest.fixture
def known(tmp_path):
    return save(tmp_path / "known runs.jsonl", *(f"Error: Order {n} not found" for n in range(10)), *[None] * 30)


def test_the_list_gives_an_example_that_show_opens(known):
    done = offrail("problems", known)
    assert done.returncode == 0
    assert "1. get_order: Order … not found" in done.stdout
    assert "10 runs (25%), 10 times" in done.stdout
    shown = offrail(*shlex.split(done.stdout.partition("See:  offrail ")[2].splitlines()[0]))
    assert "Order 0 not found" in shown.stdout


def test_the_gate_trips_on_a_new_problem_and_not_on_a_known_one(known, tmp_path):
    assert offrail("problems", known, "--against", known).returncode == 0
    later = save(tmp_path / "later.jsonl", *["Error: Order 1 not found"] * 11, *[HOSTILE] * 9, *[None] * 20)
    done = offrail("problems", later, "--against", known, "--top", 1)
    assert done.returncode == 1
    assert r"1. NEW get_order: <b>[bold]Order</b> is closed" in done.stdout
    listed = json.loads(offrail("problems", later, "--against", known, "--format", "json").stdout)["problems"]
    assert [(each["runs"], each["runs_before"], each["change"]) for each in listed] == [(11, 10, "same"), (9, 0, "new")]


def test_bad_input_is_named_and_passes_no_gate(known, tmp_path):
    (tmp_path / "empty.jsonl").touch()
    for arguments, said in (([], "--local"), ([known, "--against", tmp_path / "empty.jsonl"], "no run to compare")):
        done = offrail("problems", *arguments)
        assert (done.returncode, said in done.stderr) == (2, True), done.stderr


def test_local_reads_and_names_the_log_folders_of_a_home(tmp_path):
    home = {"HOME": str(tmp_path)}
    assert "no coding agent" in offrail("problems", "--local", env=home).stderr
    folder = tmp_path / ".claude/projects/shop"
    folder.mkdir(parents=True)
    call = {"type": "tool_use", "id": "c", "name": "Read", "input": {"file_path": "a.py"}}
    result = {"type": "tool_result", "tool_use_id": "c", "content": "File does not exist.", "is_error": True}
    lines = [
        {"type": role, "sessionId": "s", "uuid": role, "message": {"role": role, "content": [block]}}
        for role, block in (("assistant", call), ("user", result))
    ]
    (folder / "s.jsonl").write_text("\n".join(map(json.dumps, lines)))
    (folder / "just-opened.jsonl").touch()
    done = offrail("problems", "--local", env=home)
    assert done.returncode == 0
    assert str(folder.parent) in done.stderr
    assert "Read: File does not exist" in done.stdout
    assert "Checked 1 run" in offrail("check", "--local", env=home).stdout


def test_real_coding_logs_show_what_a_line_in_a_prompt_would_end():
    listed = json.loads(offrail("problems", data("sessions/real"), "--format", "json").stdout)["problems"]
    titles = [problem["title"] for problem in listed]
    assert "Edit: String to replace not found in file" in titles[:15]
    assert "Bash: unrecognized subcommand 'bun'" in titles[:15]
    assert "shell: no matches found for a glob" in titles
