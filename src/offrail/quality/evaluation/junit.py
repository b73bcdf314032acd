"""An evaluation as JUnit XML: a test for each case, and one for the verdict."""

import re
from xml.etree.ElementTree import Element, SubElement, indent, tostring

from offrail.model.evaluation import CaseResult, EvaluationReport

_NOT_XML = re.compile("[^\t\n\r\x20-\ud7ff\ue000-\ufffd\U00010000-\U0010ffff]")


def junit(report: EvaluationReport) -> bytes:
    current = report.current
    root = Element("testsuites")
    suite = SubElement(root, "testsuite", name=f"offrail eval {current.golden}")
    properties = SubElement(suite, "properties")
    for name in ("agent", "repeats", "pass_rate", "repeat_stdev", "judge_mean"):
        if (value := getattr(current, name)) is not None:
            SubElement(properties, "property", name=name, value=str(value))
    verdict = SubElement(suite, "testcase", classname="evaluation", name="verdict")
    worst = report.comparison.worst if report.comparison else []
    details = "\n".join(f"{c.id}: {c.before:.0%} → {c.after:.0%}: {'; '.join(c.failures)}" for c in worst)
    if not report.passed:
        SubElement(verdict, "failure" if report.conclusive else "error", message=report.summary).text = details
    SubElement(verdict, "system-out").text = f"{report.summary}\n{details}".strip()
    for case in current.cases:
        _add_case(suite, case)
    for total, path in (("tests", ""), ("failures", "/failure"), ("errors", "/error"), ("skipped", "/skipped")):
        suite.set(total, str(len(suite.findall(f"testcase{path}"))))
    indent(root)
    return _NOT_XML.sub("\ufffd", tostring(root, "unicode")).encode() + b"\n"


def _add_case(suite: Element, case: CaseResult) -> None:
    seconds = f"{sum(attempt.seconds for attempt in case.attempts):.3f}"
    test = SubElement(suite, "testcase", classname=case.task or "golden", name=case.id, time=seconds)
    failed = [attempt for attempt in case.attempts if attempt.result == "failed"]
    if failed:
        message = f"{len(failed)} of {len(case.attempts)} attempts failed: {failed[0].failures[0]}"
        outcome = SubElement(
            test, "error" if all(attempt.crashed for attempt in failed) else "failure", message=message
        )
        outcome.text = "\n".join([f"input: {case.input}", f"answer: {failed[0].answer}", *failed[0].failures])
    elif case.pass_rate is None:
        SubElement(test, "skipped", message=f"not checked: {case.attempts[0].not_checked[0]}")
