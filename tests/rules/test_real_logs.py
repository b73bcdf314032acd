"""Quiet on real coding logs, and not deaf: the bars that every change of a rule has to hold."""

import json
import re
import shlex
import subprocess
import sys

import pytest

from tests.outside import SHARED, data, offrail


@pytest.mark.timeout(600)
def test_real_logs_are_quiet_and_a_fault_planted_in_them_is_heard(tmp_path):
    command = [sys.executable, SHARED / "bench" / "score_sessions.py", data("sessions"), "--list"]
    command += ["--command", shlex.join([sys.executable, "-m", "offrail"])]
    report = subprocess.run(command, cwd=tmp_path, capture_output=True, text=True, check=True).stdout
    alarmed, _, critical, _, heard, planted = map(int, re.findall(r"\d+", report.splitlines()[-1]))
    assert (alarmed <= 7, critical <= 2, heard >= 0.95 * planted > 0) == (True, True, True), report


@pytest.mark.parametrize(("suite", "missed"), [("field", 1), ("scenarios", 0)])
def test_the_cases_from_the_field_are_caught_with_no_false_alarm(suite, missed):
    labels = map(json.loads, data("runs", suite, "labels.jsonl").read_text().splitlines())
    failed = {label["id"] for label in labels if label["failed"]}
    verdicts = offrail("check", data("runs", suite, "test.jsonl.gz"), "--format", "jsonl").stdout.splitlines()
    alarmed = {verdict["id"] for verdict in map(json.loads, verdicts) if verdict["alarm"]}
    assert alarmed - failed == set()
    assert len(failed - alarmed) <= missed, failed - alarmed
