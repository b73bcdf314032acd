"""Command lines: their parts, whose status is shown, what they printed, and how each part ended."""

import json
import random
import subprocess

import pytest

from offrail.engine.config import Config
from offrail.engine.engine import Engine
from offrail.footprint.edits import Edit, edits
from offrail.footprint.endings import endings, expected_failure, failed
from offrail.footprint.results import rate_limited, transient
from offrail.footprint.shell.summaries import read_reports
from offrail.footprint.shell.syntax import parse
from offrail.footprint.status import read_status
from offrail.footprint.steps import Call
from offrail.footprint.text import Text
from offrail.footprint.traits import kind
from tests.outside import program

PLAN = Engine().ruleset(None, None).plan


def call(tool, arguments, output="", flag=None):
    result = Text.of(output)
    return Call("1", tool, 0, Text.of(json.dumps(arguments)), None, result, read_status(result, flag), flag is not None)


def ran(command, output="", code=0):
    return call("shell", {"command": command}, f"Process exited with code {code}\nOutput:\n{output}")


def test_a_line_that_bash_calls_a_success_had_no_shown_part_fail():
    chance, lines = random.Random(7), []

    def line(depth=0):
        words = []
        for _ in range(chance.randint(1, 3)):
            if depth < 2 and chance.random() < 0.25:
                words.append(chance.choice(["( %s )", "{ %s; }"]) % line(depth + 1))
            else:
                words.append(chance.choice(["true", "true", "false"]) + chance.choice(["", " 2>&1", " >/dev/null"]))
            words.append(chance.choice(["&&", "&&", "||", "|", ";"]))
        return " ".join(words[:-1])

    lines = [line() for _ in range(300)]
    script = "".join(f"{text}\necho $?\n" for text in lines)
    codes = subprocess.run([program("bash")], input=script, text=True, capture_output=True).stdout.split()
    for text, code in zip(lines, codes, strict=True):
        shown = [part for part in parse(text) if part.shown and part.program == "false"]
        if code == "0":
            assert all(part.optional for part in shown), text
        else:
            assert shown, text


@pytest.mark.parametrize(
    ("line", "parts"),
    [
        ("cd web && npm run test:unit 2>&1 | tail -5", "neutral (test) read"),
        ("set -o pipefail; go vet ./... | tee out", "(neutral) lint write"),
        ("set -e\ncargo build\ncargo +nightly test", "neutral build test"),
        ("cat > a.py <<'EOF' && python -m pytest\nrm -rf /\nEOF", "read test"),
        ("(make; ./gradlew :app:testDebugUnitTest) || true", "(build) (test) neutral"),
        ("sudo env A=1 bash -lc 'git -C x push'", "push"),
        ('git commit -m "$(cat <<EOF\nfix; git push\nEOF\n)"', "(read) commit"),
        ("bundle exec rspec & wait", "(test) wait"),
        ("[ -f x ] && php artisan test", "compare test"),
        ("pytest --help", "read"),
    ],
)
def test_purposes_with_the_hidden_ones_in_brackets(line, parts):
    assert " ".join(part.purpose if part.shown else f"({part.purpose})" for part in parse(line)) == parts


def test_any_text_can_be_parsed():
    chance = random.Random(3)
    pieces = [
        *"|&;<>()$`\\\"'\n{}! \0é",
        "<<E",
        "\nE\n",
        "git",
        "sed -i",
        "s/a/b/",
        "rm",
        "env",
        "bash -c",
        "if",
        "for",
    ]
    lines = ["".join(chance.choices(pieces, k=chance.randint(0, 25))) for _ in range(1500)]
    for line in (*lines, "a|" * 20_000, "$(" * 5_000, "a && " * 5_000 + "b"):
        made = ran(line, "error", 1)
        assert len(endings(PLAN, made)) == len(parse(line))
        assert all(isinstance(edit.path, str) for edit in edits(PLAN, made))


RED = """\
test ==== 2 failed, 10 passed, 1 warning in 3.21s ====
test 1 error in 0.12s
test FAILED (failures=1, errors=2)
test === tests finished: 8 passed, 1 failed, in 0.09 seconds ===
test Tests:       1 failed, 2 skipped, 7 passed, 10 total
test \x1b[31m      Tests  1 failed | 90 passed (91)\x1b[0m
test      Errors  1 error
test   2 failing
test ℹ fail 2
test  3 fail
test --- FAIL: TestMerge (0.01s)
test FAIL\texample.com/shop\t0.012s
test test result: FAILED. 3 passed; 1 failed; 0 ignored
test      Summary [   0.021s] 14 tests run: 13 passed, 1 failed, 0 skipped
test [ERROR] Tests run: 12, Failures: 0, Errors: 1, Skipped: 0
test [ERROR] Failed to execute goal surefire:test on project shop: There are test failures.
test [info] *** 1 TEST FAILED ***
test error: 2 targets failed:
test 12 tests completed, 1 failed
test 14 examples, 2 failures, 1 pending
test 5 runs, 9 assertions, 0 failures, 1 errors, 0 skips
test Failed!  - Failed:     1, Passed:    11, Skipped:     0, Total:    12
test Tests: 4, Assertions: 4, Failures: 1.
test 80% tests passed, 1 tests failed out of 5
test [  FAILED  ] 1 test, listed below:
test 00:03 +4 -1: Some tests failed.
lint Found 3 errors in 2 files (checked 9 source files)
lint ✖ 4 problems (3 errors, 1 warning)
lint 12 files inspected, 3 offenses detected
lint  [ERROR] Found 2 errors
lint src/a.py:9:5: F821 undefined name 'os'
build src/a.ts(3,5): error TS2322: Type 'string' is not assignable
build src/a.ts:3:5 - error TS2322: Type 'string' is not assignable
build error: could not compile `shop` (lib) due to 2 previous errors
build ./main.go:12:2: undefined: tax
build main.c:3:1: error: expected ';'
build [INFO] BUILD FAILURE
build Build FAILED.
push  ! [rejected]        main -> main (fetch first)"""
GREEN = """\
10 passed, 1 xfailed in 3.21s
Tests:       7 passed, 7 total
test result: ok. 3 passed; 0 failed; 0 ignored
ok  \texample.com/errors\t0.012s
[INFO] Tests run: 12, Failures: 0, Errors: 0, Skipped: 0
14 examples, 0 failures
Passed!  - Failed:     0, Passed:    11
OK (4 tests, 4 assertions)
✖ 1 problem (0 errors, 1 warning)
Found 2 errors (2 fixed, 0 remaining).
    0 Error(s)
  ✓ retries after 3 failed attempts
3 failed logins were recorded
test_reports_failure PASSED"""


@pytest.mark.parametrize("line", RED.split("\n"))
def test_a_failing_summary(line):
    purpose, _, said = line.partition(" ")
    assert [(found.purpose, found.failed) for found in read_reports(f"noise\n{said}\r\n")] == [(purpose, True)]


@pytest.mark.parametrize("line", GREEN.split("\n"))
def test_no_failing_summary(line):
    assert not any(found.failed for found in read_reports(line))


@pytest.mark.parametrize(
    ("line", "output", "code", "ended", "went_wrong", "expected"),
    [
        ("cargo test | tail -3", "test result: FAILED. 1 passed; 1 failed", 0, "failed ok", True, True),
        ("cargo test | tail -3", "", 0, "unknown ok", False, False),
        ("git push 2>&1 | tail", "error: failed to push some refs", 0, "failed ok", True, False),
        ("npm run lint && npm test", "✖ 1 problem (1 error, 0 warnings)", 1, "failed unknown", True, True),
        ("npm run lint && npm test", "  1 failing", 1, "ok failed", True, True),
        ("cd nowhere && pytest", "bash: cd: nowhere: No such file", 1, "failed unknown", True, False),
        ("pytest", "bash: pytest: command not found", 127, "failed", True, False),
        ("go test ./... | grep FAIL", "", 1, "unknown ok", False, True),
        ("git ls-files | xargs grep old", "", 123, "unknown ok", False, True),
        ("diff a b", "1c1\n< error\n> fine", 1, "ok", False, True),
        ("grep x gone", "grep: gone: No such file or directory", 2, "failed", True, False),
        ("sleep 99", "^C", 130, "unknown", False, True),
        ("tail old.log", "2 failed, 1 passed", 0, "ok", False, True),
    ],
)
def test_how_a_line_ended(line, output, code, ended, went_wrong, expected):
    made = ran(line, output, code)
    assert " ".join(ending for _, ending in endings(PLAN, made)) == ended
    assert failed(PLAN, made) is went_wrong
    assert expected_failure(PLAN, made) is expected


@pytest.mark.parametrize(
    ("made", "expected"),
    [
        (call("MultiEdit", {"file_path": "a", "edits": [{"old_string": "x", "new_string": "y"}]}), Edit("a", "x", "y")),
        (call("file_editor", {"command": "create", "path": "a", "file_text": "y"}), Edit("a", "", "y", True)),
        (call("apply_patch", {"input": "*** Begin Patch\n*** Delete File: a\n*** End Patch"}), Edit("a", deleted=True)),
        (ran("git apply <<'E'\n--- a/a\n+++ b/a\n@@ -1 +1 @@\n-x\n+y\nE"), Edit("a", "x", "y")),
        (ran("sed -i '' -e 's|x|y|g' a"), Edit("a", "x", "y")),
        (ran("echo y | tee -a a"), Edit("a", "", "y")),
    ],
)
def test_edits_read_alike(made, expected):
    assert edits(PLAN, made) == (expected,)


def test_a_kind_depends_on_the_call_and_the_configuration():
    assert kind(PLAN, call("write_stdin", {"chars": ""})) == "wait"
    assert kind(PLAN, call("write_stdin", {"chars": "y\n"})) == "other"
    assert kind(PLAN, call("str_replace_editor", {"command": "view", "path": "a"})) == "read"
    plan = Engine(Config({"tools": {"sandbox": {"kind": "shell"}}})).ruleset(None, None).plan
    assert edits(plan, call("sandbox", {"cmd": "rm a"})) == (Edit("a", deleted=True),)


@pytest.mark.parametrize("text", ["Error: order 429 not found", "Error: 429 not found", "Error: no room 503"])
def test_a_number_is_no_status(text):
    assert not transient(call("get", {}, text))


@pytest.mark.parametrize("text", ["Error: 429", "HTTP 429", '{"status": 429}', "Error: request failed (429)"])
def test_a_status_is(text):
    assert rate_limited(call("get", {}, text))


@pytest.mark.parametrize(
    ("text", "status"),
    [
        ("Chunk ID: 1\nWall time: 0.1 seconds\nProcess exited with code 128\nOutput:\nfatal: no", "error"),
        ("Command: rg timeout\nProcess exited with code 1\nOutput:\n", "error"),
        ("Previous attempt failed, charged now", "ok"),
        ("Previous attempt failed, and this one too", "error"),
        ('{"charged": true, "error": "previous error cleared"}', "ok"),
    ],
)
def test_a_status_is_this_calls_own(text, status):
    assert call("tool", {}, text).status == status
