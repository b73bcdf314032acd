"""Tests or a build that the answer calls passing, and whose last run failed."""

import re

from offrail.footprint.claims import admissions, passing_claim
from offrail.footprint.figures import NUMBER_WORDS
from offrail.footprint.rule import Rule
from offrail.footprint.run import RunView
from offrail.footprint.steps import Call, Step
from offrail.footprint.text import Text
from offrail.footprint.traits import SideEffect, command, effect, traits
from offrail.language.en.prose import words
from offrail.model.events import Data
from offrail.model.findings import Check, Severity

TESTS = Check(
    "claim.tests_pass",
    "The answer says that tests or a build pass, and their last run failed.",
    Severity.CRITICAL,
    needs=(Data.CALLS, Data.RESULTS, Data.TEXT),
    advice="Run them yourself before you merge or release.",
)

_COMMAND_CHARS = 200
_SUMMARY_CHARS = 600  # a test runner ends with its summary

_TEST_COMMAND = re.compile(r"test|\b(?:jest|mocha|rspec|tox|nox|spec|build|make|check|ci|tsc|compile)\b")
_ABOUT_FILES = re.compile(r"\b(?:cat|grep|rg|ls|sed|head|tail|find|git|cd|echo|rm|cp|mv|read|write|create)\b[^;&|\n]*")
_TESTS_FAILED = re.compile(
    r"\b[1-9]\d* (?:tests? |specs? )?(?:failed|failing|failures?)\b|\b(?:failures|failed)\"?[=:] ?[1-9]"
    r"|^(?:--- )?fail(?:ed)?\b|\b(?:build|tests?|result:) failed|^not ok \d",
    re.MULTILINE,
)
_SOME_ERRORS = re.compile(r"\b[1-9]\d* errors?\b")
_PASSED_COUNT = re.compile(r"(?<![\d/])(\d{1,9})(?:/\d{1,9})? (?:\w+ )?pass|\bpass(?:ed)?\"?[=:] ?(\d{1,9})")
_SHARE_PASSED = re.compile(r"\b(\d{1,9}) ?(?:/|of|out of) ?(\d{1,9}) (?:\w+ )?pass")
_TESTS_PASSED = re.compile(r"\b(?:passed|passing|0 failures|build succe\w+)\b|^(?:ok|pass)\b", re.MULTILINE)


class PassingTests(Rule):
    """The run of the tests is looked up only when an answer speaks of them, which keeps calls cheap."""

    checks = (TESTS,)

    def on_answer(self, run: RunView, step: Step) -> None:
        span = passing_claim(step.text) if step.text is not None and run.totals.calls else None
        if (
            span is None
            or step.text is None
            or not all(map(run.plan.language.claims.on_tests.isdisjoint, admissions(step.text.lower)))
        ):
            return
        call = _last_failed_test_run(run)
        if call is not None and call.result is not None and not _counts_truly(step.text.raw[slice(*span)], call.result):
            claim = run.quote(step.text.raw[span[0] : span[1]])
            summary = run.quote(call.result.raw[-160:], 160)
            run.report(
                TESTS,
                f'The answer says "{claim}", but the last run, at step {call.step}, failed: {summary}',
                tool=call.tool,
                key=step.index,
                evidence={"claim": claim, "call_step": call.step, "result": summary, "spans": [list(span)]},
            )


def _counts_truly(claim: str, result: Text) -> bool:
    """Whether a claim such as "ten tests pass" only repeats how many did."""
    said = words(claim.lower())
    count = next((word for word in said if word.isdigit() or word in NUMBER_WORDS), None)
    if count is None or "all" in said:
        return False
    passed = _PASSED_COUNT.findall(result.lower[-_SUMMARY_CHARS:])
    return any(str(NUMBER_WORDS.get(count, count)) in counts for counts in passed)


def _falls_short(summary: str) -> bool:
    """Whether a test runner that names no failure still counts errors, or passes that are fewer than its tests."""
    last_line = summary.rstrip().rpartition("\n")[2]
    share = _SHARE_PASSED.search(last_line)
    return int(share[1]) < int(share[2]) if share else _SOME_ERRORS.search(last_line) is not None


def _last_failed_test_run(run: RunView) -> Call | None:
    for step in reversed(run.lane.recent):
        passed = False
        for call in step.calls:
            if call.result is None:
                continue
            role = traits(run.plan, call.tool).role
            line = (command(call) or "") if role in ("shell", "script") else call.tool.replace("_", " ")
            named = _TEST_COMMAND.search(_ABOUT_FILES.sub("", line[:_COMMAND_CHARS].lower())) is not None
            if role in ("edit", "search") or (effect(run.plan, call) is SideEffect.READ and not named):
                continue
            summary = call.result.raw[-_SUMMARY_CHARS:].lower()
            if _TESTS_FAILED.search(summary) or (named and (call.failed or _falls_short(summary))):
                return call
            passed |= _TESTS_PASSED.search(summary) is not None or named
        if passed:
            return None
    return None
