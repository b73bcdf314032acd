"""The verdicts that test runners, compilers, linters and git print, which no pipe can hide."""

import re
from itertools import compress

from msgspec import Struct

from offrail.footprint.shell.programs import Purpose
from offrail.language.cues import cues_in, finder
from offrail.language.patterns import regex

_ENDING_CHARS = 4_000
_VERDICT_CHARS = 1_000
_FAILURE_CUES = ("fail", "err", "issue", "problem", "offens", "***", "rejected", "not ok", ".go:", ".py:", "reformat")
_LINE_CHARS = 240
_COLOUR = regex(r"\x1b\[[\d;]*[A-Za-z]")
# A line with none of these is no verdict, and most output has few lines that do.
_CUES = (
    "fail", "pass", "error", "err!", "ok", "succe", "problem", "issue", "offence", "offense", "***", "rejected",
    "conflict", "fatal", "panic", "abort", " -> ", ".go:", "would ", "warn", "nothing", "finished", "built",
    "violation", ".py:",
)  # fmt: skip
_N = r"[1-9]\d{0,8}"
_COUNTS = r"(?:\d+ [a-z]+(?: [a-z]+)?(?:[,;]| \|)? +){0,6}"
_HEADING = (
    r"(?:(?:tests?(?: finished)?|test suites|test files|specs?|results?|summary \[[^\]]*\] \d+ tests? run"
    r"|ran \d+ tests?)[:,]? +)?"
)

# Each pattern reads one line in lower case, from its first letter or digit. The first that matches counts.
# "hint" marks a failure that a passing run may print too, so a later success of the same kind overrules it.
_VERDICTS: tuple[tuple[Purpose, str, str], ...] = (
    ("build", "failed", r"fail\s+\S+ \[(?:build|setup) failed\]"),
    (
        "test",
        "failed",
        # pytest, Jest, Vitest, Mocha, Playwright, Bun, Pest, nextest
        rf"{_HEADING}{_COUNTS}{_N} (?:tests? |specs? )?(?:failed|failing|fail$|failures?\b)(?! (?!in )[a-z])"
        rf"|{_COUNTS}{_N} errors?(?:, [^=]*)? in \d[\d.]*s|errors +{_N} errors?$|interrupted: {_N} errors?"
        r"|failed +\] |vitest caught \d+ unhandled|failed \S+::|failed \((?:failures|errors)=|failed \| \d+ passed"
        # Go, Rust, TAP and Node
        rf"|fail(?:$|\t|: \w| +\S+(?:\.\w+\b|\s+[\d.]+s$))|test result: failed"
        rf"|error: (?:test (?:run )?|\d+ targets? )failed|(?:info\] \W+)\d+ tests? failed|error\] failed tests:"
        rf"|not ok \d+(?!.*# todo)|(?:ℹ )?fail {_N}$|done \d+ tests.*, {_N} (?:failure|error)"
        # RSpec, Minitest, ExUnit, Jasmine, XCTest, Gradle, CTest
        rf"|(?:executed )?\d+ (?:examples?|runs?|tests?|specs?|doctests?)\b.*\b{_N} (?:failures?|errors?|failed)\b"
        rf"|\d+% tests passed, {_N}|(?:\d+:\d+ [-+~\d ]+: )?some tests failed|test failed \*\*"
        # Maven, PHPUnit, sbt, .NET
        rf"|(?:\w+\] )?(?:tests(?: run)?:|test summary:|failed[!:]).*\b(?:failures|errors|failed):? +{_N}"
        r"|(?:failures|errors)!$|test run failed|(?:error\] .*)?there (?:are|were) (?:test failures|failing tests)"
        r"|(?:execution failed for )?task '?\S*:test(?:'| failed)",
    ),
    (
        "test",
        "passed",
        rf"{_HEADING}{_COUNTS}\d+ (?:tests? )?(?:passed|passing|pass$)|ok(?:$| \(| \| \d|\s+\S+\s+(?:[\d.]+s|\(cached))"
        r"|pass$|test result: ok|(?:ℹ )?fail 0$|(?:executed )?\d+ (?:examples?|runs?|tests?|specs?)\b.*\b0 failures"
        r"|100% tests passed|(?:\w+\] )?tests run: \d+, failures: 0|passed! |test run successful|ok, but "
        r"|test summary:.*failed: 0|(?:\d+:\d+ [-+~\d ]+: )?all tests passed",
    ),
    (
        "lint",
        "failed",
        rf"found {_N} (?:errors?|issues?|problems?|violations?)\b(?!.*\b0 remaining)|{_N} issues?(?::| found|\.?$)"
        rf"|\d+ problems? \({_N} errors?|\d+ files? inspected, {_N} offen[cs]es? detected(?!.*corrected$)"
        rf"|(?:error\] )?found \d+ warnings? and {_N} errors?|error\] found {_N} errors?|{_N} errors?, \d+ warnings?"
        rf"|{_N} files? would be reformatted|warn\] code style issues|[\w -]+\.{{5,}}failed$"
        r"|eslint found too many warnings|\S+\.py:\d+:\d+: [a-z]{1,4}\d{3,4} ",
    ),
    (
        "lint",
        "passed",
        r"all checks passed|success: no issues|0 issues|0 errors, |found 0 errors|\d+ files? inspected, no offen"
        r"|ok\] no errors|no (?:issues|problems|errors) found",
    ),
    (
        "build",
        "failed",
        r"(?:\w+\] )?build fail(?:ed|ure)|failure: build failed|error: (?:could not compile|aborting due to)"
        rf"|failed to compile|(?:error\] )?compilation (?:error|fail)|{_N} errors?(?: generated\.|\(s\))?$"
        r"|error during build|ninja: build stopped|webpack .*compiled with \d+ errors?",
    ),
    (
        "build",
        "hint",
        r"\S+(?::\d+:\d+|:\d+|\(\d+,\d+\))(?::| -) (?:fatal )?error\b|error(?:\[e\d+\]:| ts\d+:)|\S+\.go:\d+:\d+: "
        r"|e: \S+\.kts?:|(?:php )?(?:parse|fatal) error: |collect2: error",
    ),
    (
        "build",
        "passed",
        r"(?:\w+\] )?build succe|finished .*target\(s\) in|compiled successfully|built in \d|0 error\(s\)",
    ),
    ("push", "failed", r"error: failed to push|(?:remote )?rejected\] |error: src refspec|fatal: .*no upstream branch"),
    ("push", "passed", r"(?:new (?:branch|tag)\]|[0-9a-f]{7,}\.{2,3}[0-9a-f]{7,}) +\S+ -> (?!origin/)"),
    ("merge", "failed", r"automatic merge failed|conflict \([\w/]+\): |error: could not apply"),
    ("commit", "failed", r"husky - \S+ (?:hook|script) (?:exited|failed)|aborting commit"),
    ("install", "failed", r"error: (?:no matching distribution|could not (?:find a version|install))"),
    # A task runner says that its task failed, whatever that was.
    (
        "other",
        "failed",
        r"g?make(?:\[\d+\])?: \*\*\* |npm (?:err!|error) |elifecycle |error command failed with exit code"
        r"|error: (?:recipe|script) .* (?:failed|exited)|[\w:-]+\] error task failed|task: failed to run|rake aborted",
    ),
)
_VERDICT = regex(r"[\W_]*+(?:" + "|".join(f"({pattern})" for _, _, pattern in _VERDICTS) + ")")
_PASSED = regex(r"(?<![\d/])(\d{1,9})(?:/\d+)? (?:tests? )?pass|\bpass(?:ed)?:? +(\d{1,9})")
_FAILING = regex(
    r"\b(?:failures|errors|failed)[=:] *(\d{1,9})|(\d{1,9}) (?:tests? )?(?:fail|error|issue|offen[cs]e|violation)"
)
_SKIPPED = regex(r"\b(?:skipped|ignored)[=:] *(\d{1,9})|(\d{1,9}) (?:skip|ignored|pending|deselected|xfailed)")


class Report(Struct, frozen=True):
    """What a program said of its own run. A count is None where its closing line gives none."""

    purpose: Purpose
    failed: bool
    line: str

    @property
    def passed(self) -> int | None:
        return self._count(_PASSED)

    @property
    def failing(self) -> int | None:
        return self._count(_FAILING)

    @property
    def skipped(self) -> int | None:
        return self._count(_SKIPPED)

    def _count(self, pattern: re.Pattern[str]) -> int | None:
        counts = [int(first or second) for first, second in pattern.findall(self.line.lower())]
        return sum(counts) if counts else None


def may_tell_of_failure(lower: str) -> bool:
    """A quick test on the last lines, where a program gives its verdict."""
    return bool(cues_in(lower[-_VERDICT_CHARS:], _FAILURE_CUES))


def read_reports(output: str) -> list[Report]:
    """One report for each purpose that the end of some output gives a verdict on, in the order of their last lines."""
    ending = output if len(output) <= _ENDING_CHARS else output[-_ENDING_CHARS:].partition("\n")[2]
    if "\x1b" in ending:
        ending = _COLOUR.sub("", ending)
    found: dict[Purpose, tuple[str, str]] = {}
    lines = ending.splitlines()
    for line in compress(lines, map(finder(_CUES), map(str.lower, lines))):
        verdict = _VERDICT.match(line[:_LINE_CHARS].lower().rstrip())
        if verdict is None or verdict.lastindex is None:
            continue
        purpose, said, _ = _VERDICTS[verdict.lastindex - 1]
        # Linters name their findings as compilers do.
        if (said == "passed") != (purpose == "lint") and found.get("build", ("",))[0] == "hint":
            del found["build"]
        if said == "failed" or found.get(purpose, ("",))[0] != "failed":
            found.pop(purpose, None)
            found[purpose] = said, line[:_LINE_CHARS].strip()
    return [Report(purpose, said != "passed", line) for purpose, (said, line) in found.items()]
