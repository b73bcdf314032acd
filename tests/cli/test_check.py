"""`offrail check`, `show` and `convert`, run as a user runs them."""

import json
import os
import re
import subprocess
import sys

import pytest

from offrail.cli import progress
from tests.outside import ROOT, offrail

EXAMPLES = ROOT / "examples/runs.jsonl"
KEY = "sk-" + "aB3d" * 9


@pytest.fixture
def hostile(tmp_path):
    messages = [{"role": "user", "content": f"[bold]Pay[/oops] \x1b[2J with {KEY}"}]
    for n in range(5):
        call = {"id": f"c{n}", "function": {"name": "get\x1b[31m", "arguments": json.dumps({"key": KEY})}}
        messages += [{"role": "assistant", "tool_calls": [call]}, {"role": "tool", "content": "4111 1111 1111 1111"}]
    (tmp_path / "run.json").write_text(json.dumps({"id": "r\x1b]0;x\x07", "messages": messages}))
    return tmp_path / "run.json"


def test_top_and_sort_choose_the_rows_and_the_summary_still_counts_all():
    every = [json.loads(line) for line in offrail("check", EXAMPLES, "--format", "jsonl").stdout.splitlines()]
    longest = offrail("check", EXAMPLES, "--format", "jsonl", "--sort", "steps", "--top", 3).stdout.splitlines()
    assert [json.loads(line)["steps"] for line in longest] == sorted((run["steps"] for run in every), reverse=True)[:3]
    done = offrail("check", EXAMPLES, "--top", 1)
    assert (done.returncode, done.stdout.count("ALARM")) == (1, 1)
    assert f"{max(every, key=lambda run: run['score'])['id']}  ALARM" in done.stdout
    assert "Checked 7 runs" in done.stdout
    assert re.search(r"1 run  loop.repeat +\d steps, [\d.]+k tokens", done.stdout.partition("Cost by rule")[2])


def test_the_table_lists_alarms_and_sums_up():
    done = offrail("check", EXAMPLES)
    assert done.returncode == 1
    for expected in ("loop  ALARM", "loop.repeat", "runs.jsonl:2", "Checked 7 runs", "offrail show"):
        assert expected in done.stdout
    assert "healthy  ok" not in done.stdout
    assert "healthy  ok" in offrail("check", EXAMPLES, "--all").stdout


@pytest.mark.parametrize("command", ["check", "check --format jsonl", "convert"])
def test_a_closed_pipe_is_no_alarm(command, tmp_path):
    (tmp_path / "runs.jsonl").write_text(EXAMPLES.read_text() * 30)
    reader, writer = os.pipe()
    os.close(reader)
    arguments = [sys.executable, "-m", "offrail", *command.split(), tmp_path / "runs.jsonl"]
    done = subprocess.run(arguments, stdout=writer, stderr=subprocess.PIPE, check=False)
    os.close(writer)
    assert (done.returncode, done.stderr) == (141, b"")


def test_standard_input_and_exit_codes():
    healthy, loop = EXAMPLES.read_text().splitlines()[:2]
    assert offrail("check", "-", input=healthy).returncode == 0
    done = offrail("check", "-", "--format", "jsonl", input=f"{healthy}\n{{oops\n{loop}\n")
    assert [json.loads(line)["alarm"] for line in done.stdout.splitlines()] == [False, True]
    assert done.returncode == 2
    assert done.stderr.startswith("offrail: <stdin>:2: not valid JSON")


def test_only_critical_findings_can_be_made_to_fail(tmp_path, hostile):
    (tmp_path / "offrail.toml").write_text('[rules."*"]\nseverity = "warning"\n')
    assert offrail("check", hostile, cwd=tmp_path).returncode == 1
    assert offrail("check", hostile, "--fail-on", "critical", cwd=tmp_path).returncode == 0


@pytest.mark.parametrize("command", ["check", "check --format jsonl", "show", "show --full", "convert"])
def test_secrets_and_control_characters_stay_out_of_the_output(hostile, command):
    done = offrail(*command.split(), hostile)
    assert "[redacted" in done.stdout
    for unwanted in (KEY, "4111", "\x1b", "\x07"):
        assert unwanted not in done.stdout


def test_show_puts_a_finding_after_the_step_that_caused_it():
    done = offrail("show", EXAMPLES, "loo")
    lines = [line.split() for line in done.stdout.splitlines() if line.strip()]
    finding = next(index for index, words in enumerate(lines) if words[0] == ">>")
    assert [words[0] for words in lines[:finding] if words[0].isdigit()] == ["0", "1", "2"]
    assert (done.returncode, lines[finding][2]) == (1, "loop.repeat")


@pytest.mark.parametrize("run", [[], ["absent"]])
def test_show_lists_the_runs_when_it_cannot_choose(run):
    done = offrail("show", EXAMPLES, *run)
    assert done.returncode == 2
    assert "healthy, loop" in done.stderr


def test_converted_runs_give_the_same_verdicts(tmp_path):
    out = tmp_path / "runs.jsonl.gz"
    assert offrail("convert", EXAMPLES, "--out", out).returncode == 0
    assert offrail("check", out, "--format", "jsonl").stdout == offrail("check", EXAMPLES, "--format", "jsonl").stdout


def test_convert_loses_nothing(tmp_path, hostile):
    before = hostile.read_text()
    assert offrail("convert", hostile, "--out", hostile).returncode == 2
    assert offrail("convert", tmp_path / "absent", "--out", hostile).returncode == 2
    assert (hostile.read_text(), list(tmp_path.iterdir())) == (before, [hostile])
    assert KEY in offrail("convert", hostile, "--no-redact").stdout


def test_progress_shows_only_on_long_work(monkeypatch, capsys):
    clock = iter([0, 1, 11, 12])
    monkeypatch.setattr(progress, "monotonic", lambda: next(clock))
    meter = progress.ProgressLine(lambda: 0.5)
    for runs in (10, 2000, 3000):
        meter.show(runs)
    assert capsys.readouterr().err == "offrail:  50%, 2,000 runs read\n"


def test_a_locale_that_cannot_spell_the_trace():
    run = json.dumps({"messages": [{"role": "user", "content": "Zoë"}]})
    done = offrail("show", "-", input=run, env=os.environ | {"PYTHONIOENCODING": "ascii"})
    assert (done.returncode, "Zo\\xeb" in done.stdout) == (0, True)
